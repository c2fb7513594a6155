"""Inputs made from the bundled photos, and the conversions that the suites share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

import augfuse
from benchmarks.harness import Contender

PHOTOS = sorted(Path(augfuse.__file__).with_name("photos").glob("*.jpg"))
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def photos(count: int, height: int, width: int) -> Any:
    """A uint8 NHWC batch."""
    resized = [
        cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), (width, height)) for path in PHOTOS
    ]
    return np.stack([resized[i % len(resized)] for i in range(count)])


def as_float_planes(images: Any, device: str = "cpu") -> torch.Tensor:
    return (torch.from_numpy(images).to(device).permute(0, 3, 1, 2) / 255).contiguous()


def landmarks(count: int, points: int = 16) -> tuple[Any, Any]:
    """(src, dst) in the normalized frame. Both differ by sample, as real landmarks do.

    5 are the corners and centre, moved up to 12.5% of the side; 16 are a 4x4 lattice, moved up to
    5%; any other number are scattered at random and moved up to 1%.
    """
    rng = np.random.default_rng(0)
    if points == 5:
        dst, movement = np.array([[-1, -1], [1, -1], [-1, 1], [1, 1], [0, 0]]), 0.125
    elif points == 16:
        dst, movement = np.stack(np.meshgrid(*[np.linspace(-1, 1, 4)] * 2), -1).reshape(-1, 2), 0.05
    else:
        dst, movement = rng.uniform(-1, 1, (count, points, 2)), 0.01
    dst = dst + rng.uniform(-0.01, 0.01, (count, points, 2))
    src = dst + 2 * rng.uniform(-movement, movement, dst.shape)
    return src.astype(np.float32), dst.astype(np.float32)


def gammas(count: int) -> Any:
    return np.random.default_rng(0).uniform(0.5, 1.5, count).astype(np.float32)


def on_each(function: Callable[[Any], Any], samples: Any) -> Callable[[], Any]:
    """One sample a call, as in a `Dataset`. It gives the last result."""

    def run() -> Any:
        for sample in samples:
            last = function(sample)
        return last

    return run


def one(result: Any) -> list[Any]:
    return [result]


def copy_of(images: Any, mark: float | None = None) -> Contender:
    """The floor: a fresh copy of the same bytes."""
    return Contender(images.clone if isinstance(images, torch.Tensor) else images.copy, mark=mark)


def scans(count: int) -> Any:
    """A uint16 batch of 2048x2048x1."""
    return np.ascontiguousarray(photos(count, 2048, 2048)[..., 1:2]).astype(np.uint16) * 257
