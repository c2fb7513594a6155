"""Tiles, merging, and the way back from a recipe's output."""

import functools
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import torch
from monai.inferers import sliding_window_inference
from nvidia.dali import fn

import augfuse as af
import augfuse.numpy
import augfuse.torch
from benchmarks.dali_operators import in_dali
from benchmarks.harness import FLOOR, OURS, Case, Contender, Figure
from benchmarks.inputs import as_float_planes, copy_of, one, photos
from benchmarks.memory import mebibytes_and_seconds

OVERLAP = 0.25
BEYOND_INPUT_AND_OUTPUT = """
import numpy as np, augfuse.numpy as an
given = np.ones({shape}, np.float32)
start()
held = an.{call}.nbytes
"""


def tiling(side: int, tile: int) -> Iterator[Case]:
    """The floor is a copy of the tiles, which have more bytes than the image."""
    batch = photos(1, side, side)
    for front, module, image in (
        ("uint8 HWC", augfuse.numpy, batch[0]),
        ("float32 CHW", augfuse.torch, as_float_planes(batch)[0]),
    ):
        run = functools.partial(module.tile, image, tile, overlap=OVERLAP)
        contenders = {OURS: Contender(run), FLOOR: copy_of(np.asarray(run()), 1 / 1.3)}
        yield Case(f"tile {side}x{side} {front} by {tile}", 1, contenders)
    tiles = augfuse.numpy.tile(batch, tile, overlap=OVERLAP)
    contenders = {
        OURS: Contender(
            in_dali(lambda x: fn.augfuse.tile(x, size=tile, overlap=OVERLAP), batch).run
        ),
        FLOOR: Contender(in_dali(fn.copy, tiles.reshape(1, -1, tile, 3)).run, mark=1 / 1.3),
    }
    yield Case(f"tile {side}x{side} uint8 in DALI by {tile}", 1, contenders)


def there_and_back(side: int, tile: int, window: Any) -> Case:
    image = as_float_planes(photos(1, side, side))

    def ours() -> Any:
        tiles = augfuse.torch.tile(image, tile, overlap=OVERLAP)
        return augfuse.torch.merge(tiles, (side, side), overlap=OVERLAP, window=window)

    def monai() -> Any:
        return sliding_window_inference(image, tile, 4, lambda x: x, OVERLAP, window)

    contenders = {OURS: Contender(ours, one), "MONAI": Contender(monai, one, 3)}
    name = f"tile and merge {side}x{side} float32 by {tile}, {window}"
    return Case(name, 1, contenders, (1e-5, 1e-6))


def letterboxed_back(size: tuple[int, int] = (1080, 1920)) -> Iterator[Case]:
    """No library inverts a recipe, so the peers are what users write for this one step."""
    recipe, scores = af.Letterbox((640, 640)), as_float_planes(photos(1, 640, 640))[0]
    mask, boxes = photos(1, 640, 640)[0, ..., 0] // 32, np.tile([100.0, 200, 300, 400], (100, 1))

    def resized() -> Any:
        return torch.nn.functional.interpolate(scores[None, :, 140:500], size, mode="bilinear")[0]

    by_hand = {
        "map": (scores, "interpolate", resized),
        "mask": (
            mask,
            "OpenCV",
            lambda: cv2.resize(mask[140:500], size[::-1], interpolation=cv2.INTER_NEAREST_EXACT),
        ),
        "boxes": (boxes, "NumPy", lambda: ((boxes - (0, 140, 0, 140)) * 3).clip(0, size[::-1] * 2)),
    }
    for role, (value, peer, run) in by_hand.items():
        ours = functools.partial(recipe.invert, size, **{role: value})
        contenders = {
            OURS: Contender(ours, lambda back, role=role: [back[role]]),
            f"{peer}, by hand": Contender(run, one),
        }
        yield Case(f"invert a letterbox to 1080x1920: {role}", 1, contenders, (1e-4, 1e-6))


def cases() -> Iterator[Case | Figure]:
    for side, tile in ((4096, 512), (1000, 96)):
        yield from tiling(side, tile)
        for window in ("constant", "gaussian"):
            yield there_and_back(side, tile, window)
    yield from letterboxed_back()
    for name, shape, call in (
        ("tile", (4096, 4096, 3), "tile(given, 512, overlap=0.25)"),
        (
            "merge",
            (121, 512, 512, 3),
            "merge(given, (4096, 4096), overlap=0.25, window='gaussian')",
        ),
    ):
        extra = mebibytes_and_seconds(BEYOND_INPUT_AND_OUTPUT.format(shape=shape, call=call))[0]
        yield Figure(f"{name} at 4096x4096: memory beyond input and output", extra, "MiB", 32)
