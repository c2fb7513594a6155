"""Fills what lies between `<!-- name -->` and `<!-- end -->` with the table of that name."""

import re
import statistics
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from benchmarks.harness import FLOOR, OURS

Record = dict[str, Any]
PLACE = re.compile(r"^<!-- ([\w ]+) -->\n.*?^<!-- end -->$", re.DOTALL | re.MULTILINE)
NO_PEERS = (OURS, FLOOR, "our")
# The README's rows, and the case of each.
HEADLINES = {
    "JPEG files: crop, flip, normalise": "load 500x375: crop, flip, normalise",
    "JPEG files: the same with RandAugment": "load 500x375: RandAugment",
    "the first, from packed shards": "packed 500x375: crop, flip, normalise",
    "COCO: YOLO's recipe, with its mosaic": "files: yolo",
    "volumes: nnU-Net's recipe, 128 cubed": "nnU-Net, 128 cubed, 1 channel",
    "arrays: crop, flip, normalise": "crop, flip, normalise, uncached, from 375x500 uint8",
    "arrays: the same with jitter, grey, blur, solarize": (
        "jitter, grey, blur, solarize, from 375x500 uint8"
    ),
    "arrays: the same with RandAugment": "RandAugment, from 375x500 uint8",
    "thin-plate spline": "spline, uint8 HWC, 4x4 points",
}


def rounded(value: float) -> str:
    """To two digits, which is more than a noisy machine can promise."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def peers_of(case: Record) -> list[tuple[str, float]]:
    """Each one's time over ours, the strongest first."""
    peers = {name: row["ratio"] for name, row in case["contenders"].items()}
    return sorted((x for x in peers.items() if not x[0].startswith(NO_PEERS)), key=lambda x: x[1])


def title_of(case: Record) -> str:
    return re.sub(
        r"^load (labelled |small, )?|^converted: |, from 375x500 uint8|, NumPy.*", "", case["name"]
    )


def cases_in(record: Record, *suites: str) -> list[Record]:
    return [case for suite in suites for case in record["results"] if case["suite"] == suite]


def _table(titles: str, rows: Iterable[Iterable[str]]) -> str:
    lines = [titles.split(", "), ["---"] * len(titles.split(", ")), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _beside_peers(suites: tuple[str, ...], record: Record) -> str:
    def row(case: Record) -> list[str]:
        (strongest, ratio), *others = peers_of(case)
        ours = rounded(case["contenders"][OURS]["ms_per_image"])
        rest = "; ".join(f"{name}: {rounded(ratio)}x" for name, ratio in others)
        return [title_of(case), ours, strongest, f"**{rounded(ratio)}x**", rest]

    cases = filter(peers_of, cases_in(record, *suites))
    return _table("Work, Our ms an image, Strongest peer, Speed-up, Other peers", map(row, cases))


def _converted(record: Record) -> str:
    cases = cases_in(record, "converted")
    ratios = [peers_of(case)[0][1] for case in cases]
    rows = [
        [title_of(case), rounded(case["contenders"][OURS]["ms_per_image"]), f"{rounded(ratio)}x"]
        for case, ratio in zip(cases, ratios, strict=True)
    ]
    median = ["**median**", "", f"**{rounded(statistics.median(ratios))}x**"]
    return _table("Pipeline, Our ms an image, Speed-up", [*rows, median])


def _interface_cases(record: Record, *kinds: str) -> list[Record]:
    return [case for case in cases_in(record, "interfaces") if case["name"].startswith(kinds)]


def _by_interface(kinds: tuple[str, ...], columns: dict[str, str], record: Record) -> str:
    """`columns` has the title of each of our contenders."""

    def row(case: Record) -> list[str]:
        (peer, ratio), *_ = peers_of(case) or [("", None)]
        cells = []
        for own in map(case["contenders"].get, columns):
            gain = f" ({rounded(ratio / own['ratio'])}x)" if own and ratio else ""
            cells.append(rounded(own["ms_per_image"]) + gain if own else "")
        return [case["name"].partition(": ")[2], *cells, peer]

    titles = ", ".join(["Work", *columns.values(), "Strongest peer"])
    return _table(titles, map(row, _interface_cases(record, *kinds)))


def _converted_by_size(record: Record) -> str:
    by_size: dict[str, dict[str, float]] = {}
    for case in _interface_cases(record, "converted"):
        name, _, size = title_of(case).rpartition(", ")
        by_size.setdefault(size, {})[name] = peers_of(case)[0][1]
    rows = []
    for size, ratios in by_size.items():
        worst, median = min(ratios, key=ratios.__getitem__), statistics.median(ratios.values())
        rows.append([size, f"{rounded(median)}x", f"{worst}: {rounded(ratios[worst])}x"])
    return _table("Size, Median speed-up, The least", rows)


def _headlines(record: Record) -> str:
    cases = {case["name"]: case for case in record["results"]}
    strongest = {title: peers_of(cases[name])[0] for title, name in HEADLINES.items()}
    rows = ([title, peer, f"{rounded(ratio)}x"] for title, (peer, ratio) in strongest.items())
    return _table("Work, Strongest peer, Speed-up", rows)


def _copies(case: Record) -> str:
    return rounded(1 / case["contenders"][FLOOR]["ratio"])


def _single_steps(record: Record) -> str:
    def row(case: Record) -> list[str]:
        (peer, ratio), ours = peers_of(case)[0], case["contenders"][OURS]["ms_per_image"]
        return [title_of(case), rounded(1000 * ours), _copies(case), peer, f"{rounded(ratio)}x"]

    rows = map(row, cases_in(record, "single_steps"))
    return _table("Step, Our µs, Copies, Strongest peer, Speed-up", rows)


def _beside_a_copy(record: Record) -> str:
    by_batch: dict[str, dict[str, str]] = {}
    for case in cases_in(record, "limits"):
        found = re.fullmatch(r"(.*), (\d+ of \S+(?: uint16)?)", case["name"])
        if found and FLOOR in case["contenders"]:
            by_batch.setdefault(found[1], {})[found[2]] = _copies(case)
    batches = next(iter(by_batch.values()))
    rows = ([work, *cells.values()] for work, cells in by_batch.items())
    return _table(", ".join(["Work", *batches]), rows)


def _figures(record: Record) -> str:
    rows = [[x["name"], f"{rounded(x['value'])} {x['unit']}"] for x in record["figures"]]
    for case in cases_in(record, "tiles"):
        if FLOOR in case["contenders"]:
            rows.append([case["name"], f"{_copies(case)} copies of the tiles"])
    others = {
        "on one thread": "times as fast as on one",
        "ours from 600 frames": "times as fast as from 600",
        "ours unchecked": "times as fast as without the check",
        "ours from the source itself": "times as fast as from the source itself",
        "ours from the plain files": "times as fast as from the plain files",
        "ours from local shards": "times as fast as from local shards",
        "ours with 5,000": "times as long with 5,000",
        "ten times the pixels": "times as long for ten times the pixels",
    }
    for case in record["results"]:
        for name in others.keys() & case["contenders"].keys():
            ratio = rounded(case["contenders"][name]["ratio"])
            rows.append([title_of(case), f"{ratio} {others[name]}"])
    return _table("What, Measured", rows)


def _machine(record: Record) -> str:
    machine = record["machine"]
    packages = ", ".join(f"{name} {version}" for name, version in machine["packages"].items())
    return (
        f"The machine has {machine['cores']} cores of an {machine['cpu']}, with the instruction "
        f"set `{machine['instruction_set']}`.\nIt ran Python {machine['python']}, {packages}."
    )


TABLES: dict[str, Callable[[Record], str]] = {
    "headlines": _headlines,
    "files": partial(_beside_peers, ("loading",)),
    "arrays": partial(_beside_peers, ("ordinary", "presets")),
    "converted": _converted,
    "shards": partial(_beside_peers, ("shards",)),
    "detection": partial(_beside_peers, ("detection",)),
    "volumes": partial(_beside_peers, ("volumes",)),
    "fronts": partial(
        _by_interface,
        ("arrays", "volumes"),
        {OURS: "NumPy", "ours in torch": "torch", "ours in DALI": "DALI"},
    ),
    "routes": partial(
        _by_interface,
        ("files",),
        {OURS: "Loader", "ours in a DataLoader": "`decode` in workers", "ours in DALI": "DALI"},
    ),
    "converted by size": _converted_by_size,
    "tiles": partial(_beside_peers, ("tiles",)),
    "operators": partial(_beside_peers, ("operators", "dali_operators", "recipes")),
    "steps": _single_steps,
    "copies": _beside_a_copy,
    "figures": _figures,
    "machine": _machine,
}


def filled(page: str, record: Record) -> str:
    return PLACE.sub(lambda x: f"<!-- {x[1]} -->\n\n{TABLES[x[1]](record)}\n\n<!-- end -->", page)
