"""Draws each row beside its strongest peer: python -m benchmarks.chart RESULTS.json CHART.png"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib import pyplot

from benchmarks.harness import FLOOR, OURS

WITHOUT_PEERS = ("limits", "steps")
NO_PEERS = (OURS, FLOOR, "our")


def beside_the_strongest(results: list[dict[str, Any]]) -> dict[str, float]:
    ratios = {}
    for case in results:
        peers = {name: row["ratio"] for name, row in case["contenders"].items()}
        peers = {name: ratio for name, ratio in peers.items() if not name.startswith(NO_PEERS)}
        if peers and case["suite"] not in WITHOUT_PEERS:
            strongest = min(peers, key=peers.__getitem__)
            ratios[f"{case['name']}\nbeside {strongest}"] = peers[strongest]
    return ratios


def main(results: str, output: str) -> None:
    record = json.loads(Path(results).read_text())
    rows = beside_the_strongest(record["results"])
    figure, axes = pyplot.subplots(figsize=(9, 0.45 * len(rows) + 1), layout="constrained")
    ratios = list(rows.values())
    bars = axes.barh(list(rows), [ratio - 1 for ratio in ratios], 0.6, left=1, color="#3572a5")
    axes.bar_label(bars, [f"{ratio:.3g}x" for ratio in ratios], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    limits = (min(1, 0.35 * min(ratios)), 2 * max(ratios))
    axes.set(xscale="log", xlim=limits, xlabel="the strongest peer's time over augfuse's")
    axes.set_title(f"{record['machine']['cpu']}, {record['machine']['instruction_set']}")
    axes.tick_params(axis="y", labelsize=8)
    axes.invert_yaxis()
    figure.savefig(output, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
