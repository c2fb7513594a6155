"""Checks that contenders agree, then times them in turns."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

OURS, FLOOR = "augfuse", "copy"
MIN_ROUNDS, MAX_ROUNDS, SLICE_SECONDS = 5, 25, 0.02


@dataclass
class Contender:
    run: Callable[[], Any]
    # Turns the result into arrays laid out like ours. None if it cannot be compared.
    arrays: Callable[[Any], list[Any]] | None = None
    # The least that this contender's time, divided by ours, should be.
    mark: float | None = None


@dataclass
class Case:
    name: str
    images: int
    contenders: dict[str, Contender]
    # How far a peer's output may be from ours: at the worst element, and on average.
    tolerance: tuple[float, float] = (0, 0)
    on_gpu: bool = False
    # For random work: every contender runs this many rounds, and means replace medians.
    draws: int = 0
    seconds: float | None = None  # for each contender, where the usual would take too long


@dataclass
class Figure:
    """What is measured by itself, with no peer beside it."""

    name: str
    value: float
    unit: str
    mark: float | None = None  # the most that it should be


@dataclass
class Missing:
    """A peer that is not installed. The cases that it belongs to go on without it."""

    what: str


def _as_float(array: Any) -> Any:
    if isinstance(array, torch.Tensor):
        array = array.cpu().numpy()
    return np.asarray(array, np.float32)


def require_agreement(case: Case) -> list[str]:
    """Returns the peers that were compared."""
    ours = case.contenders[OURS]
    if ours.arrays is None:
        return []
    expected = list(map(_as_float, ours.arrays(ours.run())))
    compared = []
    for name, peer in case.contenders.items():
        if peer.arrays is None or name == OURS:
            continue
        for actual, wanted in zip(map(_as_float, peer.arrays(peer.run())), expected, strict=True):
            if actual.shape != wanted.shape:
                raise AssertionError(
                    f"{case.name}: {name} gives {actual.shape}, not {wanted.shape}"
                )
            error = np.abs(actual - wanted)
            if not (error.max() <= case.tolerance[0] and error.mean() <= case.tolerance[1]):
                raise AssertionError(
                    f"{case.name}: {name} differs by up to {error.max()}, {error.mean()} on average"
                )
        compared.append(name)
    return compared


def _seconds_per_call(run: Callable[[], Any], calls: int, on_gpu: bool) -> float:
    wait = torch.cuda.synchronize if on_gpu else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        run()
    wait()
    return (time.perf_counter() - start) / calls


def measure(case: Case, seconds: float) -> dict[str, Any]:
    """Gives each contender about `seconds`, in rounds. Ratios are medians over the rounds."""
    compared = require_agreement(case)
    calls, rounds = {}, MAX_ROUNDS
    # All start before any warms up: one that forks makes the others' memory copy-on-write.
    for contender in case.contenders.values():
        contender.run()
    for name, contender in case.contenders.items():
        once = _seconds_per_call(contender.run, 1, case.on_gpu)
        calls[name] = max(round(min(SLICE_SECONDS, seconds / 10) / once), 1)
        rounds = min(rounds, max(round(seconds / (once * calls[name])), MIN_ROUNDS))

    rounds = case.draws or rounds
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, contender in case.contenders.items():
            if calls[name] > 1:
                contender.run()  # the one before has emptied the caches
            times[name].append(_seconds_per_call(contender.run, calls[name], case.on_gpu))

    rows = {}
    for name, contender in case.contenders.items():
        if case.draws:
            typical = statistics.mean(times[name])
            ratio = typical / statistics.mean(times[OURS])
        else:
            typical = statistics.median(times[name])
            ratio = statistics.median(np.divide(times[name], times[OURS]).tolist())
        rows[name] = {
            "ms_per_image": float(f"{typical / case.images * 1e3:.4g}"),
            "ratio": float(f"{ratio:.3g}"),
            "agrees": name in compared or None,
            "mark": contender.mark and round(contender.mark, 3),
            "met": contender.mark and ratio >= contender.mark,
        }
    return {"name": case.name, "rounds": rounds, "contenders": rows}
