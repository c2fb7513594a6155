"""Against the machine: a copy of the same bytes, more pixels, more threads and an empty call."""

import functools
import os
from collections.abc import Callable, Iterator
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
            mark = 1 / 25 if (name, shape) == ("spline, 68 points", "224x224x3") else mark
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
    """Both batches exceed the caches, or the small one would be quick for that reason."""
    small, large = operators(photos(64, 512, 512)), operators(photos(64, 1619, 1619))
    for name in ("gamma", "grid split", "spline, 16 points", "recipe"):
        contenders = {OURS: Contender(small[name]), "ten times the pixels": Contender(large[name])}
        yield Case(f"{name}, 64 of 512x512x3 and of 1619x1619x3", 64, contenders)


def on_two_threads(set_num_threads: Callable[[int], None], run: Callable[[], Any]) -> None:
    set_num_threads(2)
    run()
    set_num_threads(1)


def two_threads(name: str, images: Any) -> Iterator[Case]:
    tensor, src, dst = map(torch.from_numpy, (images, *landmarks(len(images))))
    in_torch = functools.partial(
        augfuse.torch.thin_plate_spline, tensor.permute(0, 3, 1, 2), src, dst, normalized=True
    )
    for front, set_num_threads, run in (
        ("NumPy", augfuse.numpy.set_num_threads, spline(images)),
        ("torch", torch.set_num_threads, in_torch),
    ):
        contenders = {
            OURS: Contender(functools.partial(on_two_threads, set_num_threads, run)),
            "on one thread": Contender(run, mark=1.8),
        }
        yield Case(f"{front} spline on two threads, {name}", len(images), contenders)


def fixed_costs() -> Iterator[Case]:
    tiny = torch.rand(1, 3, 4, 4)
    for name, run in (
        ("gamma", functools.partial(augfuse.torch.gamma, tiny, 0.7)),
        ("recipe", lambda: RECIPE(tiny)),
    ):
        yield Case(
            f"torch call on 4x4 pixels, {name}", 1, {OURS: Contender(run), FLOOR: copy_of(tiny)}
        )


def range_checks() -> Iterator[Case]:
    """Giving `max_value` turns the check off."""
    image = photos(1, 375, 500)[0] / np.float32(255)
    for name, steps in {
        "gamma": [af.RandomGamma(0.7)],
        "normalise": [af.Normalize(0.4, 0.2)],
        "crop, normalise": [af.RandomResizedCrop(224), af.Normalize(0.4, 0.2)],
    }.items():
        checked, unchecked = (
            functools.partial(af.Compose(steps, max_value=white), image, ids=1, epoch=0)
            for white in (None, 1)
        )
        contenders = {OURS: Contender(checked), "ours unchecked": Contender(unchecked, mark=0.95)}
        yield Case(f"range check in {name}, 375x500 float32", 1, contenders)


def cases() -> Iterator[Case]:
    yield from beside_the_copy()
    yield from ten_times_the_pixels()
    if len(os.sched_getaffinity(0)) > 1:
        yield from two_threads("8 of 512x512x3", photos(8, 512, 512))
        yield from two_threads("one 2048x2048x3", photos(1, 2048, 2048))
    yield from range_checks()
    yield from fixed_costs()
