"""Fake kernels: the outputs' shapes and strides, for `torch.compile` and meta tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from augfuse.torch._axes import Axes, grid_parts
from augfuse.torch._library import library


def empty_output(
    image: Tensor,
    axes: Axes,
    size: Sequence[int],
    tiles: int = 0,
    dtype: torch.dtype | None = None,
    image_axes: str | None = None,
) -> Tensor:
    """What the native library allocates for `image`: see `Arrays::allocate`."""
    extents = {"C": 1, **dict(zip(axes.letters, image.shape, strict=True))}
    extents["H"], extents["W"] = size
    leading = [*image.shape[: axes.leading], *([tiles] if tiles else [])]
    letters = image_axes or axes.letters[axes.leading :]
    interleaved = (
        image_axes is None
        and letters == "CHW"
        and extents["C"] > 1
        and image.stride(-3) == 1
        and image.stride(-1) > 1
    )
    shape = [*leading, *(extents[letter] for letter in ("HWC" if interleaved else letters))]
    output = image.new_empty(shape, dtype=dtype)
    if not interleaved:
        return output
    moved = output.movedim(-1, -3)
    return image.new_empty_strided(moved.shape, moved.stride(), dtype=dtype)


def split_sizes(
    image_size: tuple[int, int],
    rows: int,
    cols: int,
    size: Sequence[int] | None,
    include_whole: bool,
) -> list[Sequence[int]]:
    return [
        size or (bottom - top, right - left)
        for top, bottom, left, right in grid_parts(image_size, rows, cols, include_whole)
    ]


@torch.library.register_fake("augfuse::gamma", lib=library)
def _gamma(
    image: Tensor, gamma: Tensor, gain: Tensor, max_value: float | None, layout: str | None
) -> Tensor:
    axes = Axes.of(image, layout)
    return empty_output(image, axes, axes.size(image))


@torch.library.register_fake("augfuse::grid_split", lib=library)
def _grid_split(
    image: Tensor,
    rows: int,
    cols: int,
    size: list[int] | None,
    include_whole: bool,
    stack: bool,
    layout: str | None,
) -> list[Tensor]:
    axes = Axes.of(image, layout)
    sizes = split_sizes(axes.size(image), rows, cols, size, include_whole)
    if stack:
        return [empty_output(image, axes, sizes[0], len(sizes))]
    return [empty_output(image, axes, tile) for tile in sizes]


@torch.library.register_fake("augfuse::thin_plate_spline", lib=library)
def _thin_plate_spline(image: Tensor, *arguments: Any) -> Tensor:
    *_, size, _normalized, _interpolation, _border, layout = arguments
    axes = Axes.of(image, layout)
    return empty_output(image, axes, size or axes.size(image))
