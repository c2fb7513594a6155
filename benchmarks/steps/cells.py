"""One case for each step, front, type, size and choice of labels."""

import contextlib
import functools
import itertools
import re
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from nvidia.dali import fn

import augfuse.numpy
import augfuse.torch
from benchmarks.dali_operators import in_dali
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import photos
from benchmarks.steps import peers
from benchmarks.steps.task import Task
from benchmarks.steps.work import Work, all_work

FRONTS = ("NumPy", "torch planar", "torch channels-last", "DALI")
TYPES = (np.uint8, np.uint16, np.float32)
SIZES = ((32, 32), (224, 224), (375, 500), (1081, 1919), (3000, 4000))
SECONDS = 0.05  # there are some 3,000 cells
NEED_ALL_CHANNELS = (
    *("Normalize", "ColorJitter", "RandomHsv", "Grayscale", "RandomGrayscale", "CLAHE", "JPEG"),
    *("RandomHsvShift", "RandomChannelShift", "RandomChannelPermutation", "ChannelDropout"),
)
# From 224x224 up, a cell is to be as fast as its peer, nearly, unless it is close to a copy.
LEAST_RATIO, MOST_COPIES, LEAST_SIDE = 0.9, 1.3, 224
# Peers round in other ways, and treat borders and the filter's ends differently.
MEAN_DIFFERENCE = 0.012


@functools.lru_cache(maxsize=1)
def _photo(size: tuple[int, int], dtype: Any) -> Any:
    image = photos(1, *size)[0]
    return (
        image / np.float32(255)
        if dtype == np.float32
        else image.astype(dtype) * (np.iinfo(dtype).max // 255)
    )


def _labels(work: Work, size: tuple[int, int]) -> dict[str, Any]:
    corners = np.sort(np.random.default_rng(0).uniform(0, min(size), (17, 4)).astype(np.float32))
    labels = {
        "mask": _photo(size, np.uint8)[..., 0] // 32,
        "keypoints": corners[:, :2].copy(),
        "boxes": corners[:7],
    }
    return {name: labels[name] for name in work.label_names()}


def _flat(result: Any) -> list[Any]:
    """The images among a result, as HWC arrays."""
    result = result["image"] if isinstance(result, dict) else result
    if isinstance(result, torch.Tensor):
        return [result.permute(1, 2, 0).numpy()]
    if isinstance(result, (list, tuple)):
        return [image for part in result for image in _flat(part)]
    return [np.array(result.as_array()[0] if hasattr(result, "as_array") else result)]


def _with_mask(run: Callable[[], Any], task: Task, labels: dict[str, Any]) -> Callable[[], Any]:
    if not labels:
        return run
    move, mask = (
        next(iter(peers.on_arrays(replace(task, dtype=np.uint8, is_mask=True)).values())),
        labels["mask"],
    )
    return lambda: (move(mask), peers.move_rows(labels, task.size), run())[2]


def _by_plane(peer: Callable[[Any], Any], planes: Any) -> Any:
    results = [_as_list(peer(plane)) for plane in planes]
    return [torch.from_numpy(np.stack(parts)) for parts in zip(*results, strict=True)]


def _as_list(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]


def _dense_runs(
    work: Work, task: Task, front: str, image: Any, labels: dict[str, Any]
) -> dict[str, Any]:
    tensor, who = torch.from_numpy(image).permute(2, 0, 1), {"ids": 0, "epoch": 0}
    if front == "torch planar":
        tensor = tensor.contiguous()
        planes = tensor.numpy()
        theirs = {
            f"{name}, by plane": functools.partial(_by_plane, peer, planes)
            for name, peer in peers.on_arrays(task).items()
            if task.name not in NEED_ALL_CHANNELS
        }
    else:
        theirs = {
            name: functools.partial(peer, image) for name, peer in peers.on_arrays(task).items()
        }
    theirs |= {
        name: functools.partial(peer, tensor) for name, peer in peers.on_tensors(task).items()
    }
    if front == "NumPy":
        ours, copy = functools.partial(work.on(augfuse.numpy, who), image, **labels), image.copy
    else:
        tensors = {name: torch.from_numpy(label) for name, label in labels.items()}
        ours, copy = functools.partial(work.on(augfuse.torch, who), tensor, **tensors), tensor.clone
    if labels:
        copy = functools.partial(lambda image: (labels["mask"].copy(), image()), copy)
    return {OURS: ours, FLOOR: copy} | {
        name: _with_mask(run, task, labels) for name, run in theirs.items()
    }


def _dali_runs(work: Work, task: Task, image: Any, labels: dict[str, Any]) -> dict[str, Any]:
    zero = np.zeros(1, np.int64)
    batches = [
        label[None, ..., None] if name == "mask" else label[None] for name, label in labels.items()
    ]

    def ours(images: Any, ids: Any, *nodes: Any) -> Any:
        run = work.on(fn.augfuse, {"ids": ids, "epoch": ids}, max_value=task.white)
        result = run(images, **dict(zip(labels, nodes, strict=True)))
        return list(result.values()) if labels else result

    def theirs(peer: Callable[[Any], Any], images: Any, *masks: Any) -> list[Any]:
        moved = [peers.on_nodes(replace(task, is_mask=True))["DALI"](mask) for mask in masks]
        return [node for result in (peer(images), *moved) for node in _as_list(result)]

    runs = {
        OURS: in_dali(ours, image[None], zero, *batches).run,
        FLOOR: in_dali(fn.copy, image[None]).run,
    }
    for name, peer in peers.on_nodes(task).items():
        runs[name] = in_dali(functools.partial(theirs, peer), image[None], *batches[:1]).run
    return runs


def _case(name: str, work: Work, front: str, image: Any, labels: dict[str, Any]) -> Case:
    task = Task(
        work.name,
        work.parameters(image.shape[:2]),
        image.shape[:2],
        image.dtype.type,
        step=work.recipe and work.recipe.steps[0],
    )
    runs = (
        _dali_runs(work, task, image, labels)
        if front == "DALI"
        else _dense_runs(work, task, front, image, labels)
    )

    def images(result: Any) -> list[Any]:
        return list(map(np.atleast_3d, _flat(result)[: 1 if labels else None]))

    contenders = {OURS: Contender(runs.pop(OURS), images), FLOOR: Contender(runs.pop(FLOOR))}
    seconds = {}
    for peer, run in runs.items():
        with contextlib.suppress(Exception):  # it lacks this type or layout
            first = timeit.timeit(run, number=1)
            seconds[peer] = min(timeit.repeat(run, number=1, repeat=1 if first > 0.02 else 5))
    if seconds:
        best = min(seconds, key=seconds.__getitem__)
        contenders[best] = Contender(runs[best], images)
    scale = {"Normalize": 1 / min(peers.STD), "Window": 1}.get(work.name, task.white)
    slack = 4 if min(task.size) < LEAST_SIDE else 1  # a small image is mostly border
    if work.name == "RandomEqualize":
        slack = 10  # OpenCV and DALI do the same work by another rule than Pillow's
    return Case(name, 1, contenders, (np.inf, slack * MEAN_DIFFERENCE * scale), seconds=SECONDS)


def cases(only: str = "") -> Iterator[Case]:
    for size, dtype in itertools.product(SIZES, TYPES):
        white = 1 if dtype == np.float32 else np.iinfo(dtype).max
        for work, front in itertools.product(all_work(white), FRONTS):
            height, width = own = work.fit(size)
            for has_labels in (False, True)[: 1 + bool(work.label_names())]:
                name = f"{work.name}, {front}, {np.dtype(dtype)}, {height}x{width}"
                name += ", labels" * has_labels
                if re.search(only, name):
                    labels = _labels(work, own) if has_labels else {}
                    yield _case(name, work, front, _photo(own, dtype), labels)


def summary(results: list[dict[str, Any]]) -> str:
    """The worst cells first: those that trail their peer and are far from a copy."""
    rows = []
    for result in results:
        others = dict(result["contenders"])
        ours, copies = others.pop(OURS)["ms_per_image"], 1 / others.pop(FLOOR)["ratio"]
        peer, ratio = next(((name, row["ratio"]) for name, row in others.items()), ("none", np.inf))
        is_held = int(re.findall(r"(\d+)x\d+", result["name"])[-1]) >= LEAST_SIDE
        is_missed = is_held and ratio < LEAST_RATIO and copies > MOST_COPIES
        cells = (
            result["name"],
            f"{ours:g}",
            f"{copies:.2f}",
            peer,
            f"{ratio:g}",
            "MISSED" * is_missed,
        )
        rows.append(((not is_missed, not is_held, ratio), f"| {' | '.join(cells)} |"))
    missed = sum(not key[0] for key, _ in rows)
    header = (
        "| Cell | ms | Copies | Fastest peer | Its time / ours | Mark |\n|---|--:|--:|---|--:|---|"
    )
    return "\n".join(
        [
            f"{missed} of {len(rows)} cells miss their mark.\n",
            header,
            *(row for _, row in sorted(rows)),
        ]
    )
