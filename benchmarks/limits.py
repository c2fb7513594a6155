"""Against the machine: a copy of the same bytes, more pixels, more threads and an empty call."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

import augfuse as af
import augfuse.numpy
import augfuse.torch
from augfuse import _native
from benchmarks.dali_operators import in_dali
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import copy_of, landmarks, photos, scans

RECIPE = af.standard_recipe()


def spline(images: Any, points: int = 16) -> Callable[[], Any]:
    src, dst = landmarks(len(images), points)
    return lambda: augfuse.numpy.thin_plate_spline(images, src, dst, normalized=True)


def operators(images: Any) -> dict[str, Callable[[], Any]]:
    return {
        "gamma": lambda: augfuse.numpy.gamma(images, 0.7),
        "grid split": lambda: augfuse.numpy.grid_split(images),
        "stacked grid split": lambda: augfuse.numpy.grid_split(images, stack=True),
        **{f"spline, {points} points": spline(images, points) for points in (5, 16, 68)},
        "recipe": lambda: RECIPE(images),
    }


def beside_the_copy() -> Iterator[Case]:
    batches = {
        "112x112x3": lambda: photos(512, 112, 112),
        "224x224x3": lambda: photos(256, 224, 224),
        "512x512x3": lambda: photos(32, 512, 512),
        "2048x2048x1 uint16": lambda: scans(8),
    }
    for shape, make in batches.items():
        images = make()
        for name, run in operators(images).items():
            has_table = (
                name == "gamma"
                and images.dtype == np.uint8
                and _native.active_isa() == "avx512vbmi"
            )
            mark = 1 / 1.5 if has_table or name.endswith("grid split") else None
            contenders = {OURS: Contender(run), FLOOR: copy_of(images, mark)}
            yield Case(f"{name}, {len(images)} of {shape}", len(images), contenders)

    sides = np.random.default_rng(0).integers(100, 700, (32, 2))
    ragged = [photos(1, *map(int, size))[0] for size in sides]
    contenders = {
        OURS: Contender(in_dali(RECIPE, ragged).run),
        FLOOR: Contender(lambda: [x.copy() for x in ragged]),
    }
    yield Case("recipe in DALI, ragged batch of 100 to 700 px", 32, contenders)


def ten_times_the_pixels() -> Iterator[Case]:
    small, large = operators(photos(8, 512, 512)), operators(photos(8, 1619, 1619))
    for name in ("gamma", "spline, 16 points"):
        contenders = {OURS: Contender(small[name]), "ten times the pixels": Contender(large[name])}
        yield Case(f"{name}, 512x512x3 and 1619x1619x3", 8, contenders)


def on_threads(count: int, run: Callable[[], Any]) -> Callable[[], Any]:
    def threaded() -> None:
        augfuse.numpy.set_num_threads(count)
        run()
        augfuse.numpy.set_num_threads(1)

    return threaded


def two_threads() -> Iterator[Case]:
    for name, images in (
        ("8 of 512x512x3", photos(8, 512, 512)),
        ("one 2048x2048x3", photos(1, 2048, 2048)),
    ):
        run = spline(images)
        contenders = {
            OURS: Contender(on_threads(2, run)),
            "on one thread": Contender(run, mark=1.8),
        }
        yield Case(f"spline on two threads, {name}", len(images), contenders)


def two_threads_control() -> Case:
    """What two threads gain on this machine for work that shares nothing."""
    data, pool = bytes(1 << 21), ThreadPoolExecutor(2)
    contenders = {
        OURS: Contender(lambda: list(pool.map(hashlib.sha512, [data, data]))),
        "on one thread": Contender(lambda: list(map(hashlib.sha512, [data, data]))),
    }
    return Case("control: SHA-512, not augfuse, on two threads", 2, contenders)


def fixed_costs() -> Iterator[Case]:
    tiny = torch.rand(1, 3, 4, 4)
    for name, run in (
        ("gamma", functools.partial(augfuse.torch.gamma, tiny, 0.7)),
        ("recipe", lambda: RECIPE(tiny)),
    ):
        yield Case(
            f"torch call on 4x4 pixels, {name}", 1, {OURS: Contender(run), FLOOR: copy_of(tiny)}
        )


def cases() -> Iterator[Case]:
    yield from beside_the_copy()
    yield from ten_times_the_pixels()
    if len(os.sched_getaffinity(0)) > 1:
        yield from two_threads()
        yield two_threads_control()
    yield from fixed_costs()
