"""The three operators on one CPU thread, beside NumPy, OpenCV, torch and their libraries."""

from collections.abc import Iterator
from typing import Any

import albumentations
import cv2
import kornia
import numpy as np
import torch
from torchvision.transforms.v2 import functional as tv

import augfuse.numpy
import augfuse.torch
from augfuse import _native
from augfuse.cli import python_operators
from benchmarks import peers
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import as_float_planes, copy_of, gammas, landmarks, one, photos

BATCH, SIDE, TILE = 8, 512, (224, 224)
# A position 1/32 px off, at an edge from black to white in both directions, and a rounding.
SPLINE_LEVELS = 255 * 2**0.5 / 32 + 1


def spline_uint8(name: str, mark: float) -> Case:
    images, (src, dst) = photos(BATCH, SIDE, SIDE), landmarks(BATCH)
    maps = [python_operators.spline_maps(*pair, SIDE, SIDE) for pair in zip(src, dst, strict=True)]
    jobs = list(zip(images, maps, strict=True))
    theirs = albumentations.ThinPlateSpline(scale_range=(0.05, 0.05), num_control_points=4, p=1)
    contenders = {
        OURS: Contender(
            lambda: augfuse.numpy.thin_plate_spline(images, src, dst, normalized=True), one
        ),
        "cv2.remap, map ready": Contender(
            lambda: [cv2.remap(image, *xy, cv2.INTER_LINEAR) for image, xy in jobs], one, mark
        ),
        "Albumentations": Contender(lambda: [theirs(image=image) for image in images]),
        FLOOR: copy_of(images),
    }
    return Case(name, BATCH, contenders, (SPLINE_LEVELS, 0.1))


def spline_float32() -> Case:
    images = as_float_planes(photos(BATCH, SIDE, SIDE))
    src, dst = map(torch.from_numpy, landmarks(BATCH))
    grid = peers.spline_grid(src, dst, SIDE, SIDE)
    contenders = {
        OURS: Contender(
            lambda: augfuse.torch.thin_plate_spline(images, src, dst, normalized=True), one
        ),
        "Kornia": Contender(lambda: peers.kornia_spline(images, src, dst), one, 40),
        "grid_sample, grid ready": Contender(
            lambda: torch.nn.functional.grid_sample(images, grid, align_corners=False), one, 2
        ),
        FLOOR: copy_of(images),
    }
    return Case("spline, float32 CHW, 4x4 points", BATCH, contenders, (SPLINE_LEVELS / 255, 2e-4))


def gamma_uint8(name: str) -> Case:
    images, exponents = photos(BATCH, SIDE, SIDE), gammas(BATCH)
    tables = np.rint(255 * (np.arange(256) / 255) ** exponents[:, None]).astype(np.uint8)
    tensors = torch.from_numpy(images).permute(0, 3, 1, 2)
    has_vbmi = _native.active_isa() == "avx512vbmi"

    def each(function: Any, *columns: Any) -> Any:
        return lambda: list(map(function, *columns))

    contenders = {
        OURS: Contender(lambda: augfuse.numpy.gamma(images, exponents), one),
        "cv2.LUT, table ready": Contender(each(cv2.LUT, images, tables), one, 2 if has_vbmi else 1),
        "Albumentations": Contender(
            each(albumentations.augmentations.pixel.functional.gamma_transform, images, exponents),
            one,
        ),
        "torchvision": Contender(
            each(tv.adjust_gamma, tensors, exponents.tolist()),
            lambda results: [torch.stack(results).permute(0, 2, 3, 1)],
        ),
        FLOOR: copy_of(images, 1 / 1.5 if has_vbmi else None),
    }
    # Albumentations and torchvision round down.
    return Case(name, BATCH, contenders, (1, 0.6))


def gamma_float32() -> Case:
    images, exponents = as_float_planes(photos(BATCH, SIDE, SIDE)), torch.from_numpy(gammas(BATCH))
    contenders = {
        OURS: Contender(lambda: augfuse.torch.gamma(images, exponents), one),
        "Kornia": Contender(lambda: kornia.enhance.adjust_gamma(images, exponents), one, 2.5),
        "torchvision": Contender(
            lambda: list(map(tv.adjust_gamma, images, exponents.tolist())),
            lambda results: [torch.stack(results)],
            2,
        ),
        FLOOR: copy_of(images),
    }
    return Case("gamma, float32 CHW", BATCH, contenders, (1e-5, 1e-6))


def split() -> Case:
    images = photos(BATCH, SIDE, SIDE)
    contenders = {
        OURS: Contender(lambda: augfuse.numpy.grid_split(images), list),
        "NumPy slices": Contender(
            lambda: list(map(python_operators.quarters, images)),
            lambda results: list(zip(*results, strict=True)),
        ),
        FLOOR: copy_of(images, 1 / 1.5),
    }
    return Case("grid split, uint8 HWC", BATCH, contenders)


def split_and_resize() -> Case:
    images = torch.from_numpy(photos(BATCH, 480, 640)).permute(0, 3, 1, 2)
    # Torch is at its best on channels-last tiles that are already contiguous.
    tiles = [
        part.contiguous(memory_format=torch.channels_last)
        for part in peers.whole_and_quarters(images)
    ]
    contenders = {
        OURS: Contender(
            lambda: augfuse.torch.grid_split(images, size=TILE, include_whole=True), list
        ),
        "interpolate, tiles ready": Contender(
            lambda: [peers.resize(x, TILE) for x in tiles], list, 1.5
        ),
        "torchvision": Contender(
            lambda: [tv.resize(x, TILE) for x in peers.whole_and_quarters(images)], list
        ),
        FLOOR: copy_of(images),
    }
    return Case("640x480 uint8 to whole and 2x2 tiles of 224x224", BATCH, contenders, (1, 0.3))


def cases() -> Iterator[Case]:
    yield spline_uint8("spline, uint8 HWC, 4x4 points", 2)
    yield spline_float32()
    yield gamma_uint8("gamma, uint8 HWC")
    yield gamma_float32()
    yield split()
    yield split_and_resize()
