"""Fake kernels: the outputs' shapes and strides, for `torch.compile` and meta tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from augfuse import _native
from augfuse.torch._axes import Axes, grid_parts
from augfuse.torch._library import library
from augfuse.transforms.output import DTYPES, LAYOUTS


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


def _tiles(
    image: Tensor,
    axes: Axes,
    image_size: tuple[int, int],
    rows: int,
    cols: int,
    size: Sequence[int] | None,
    include_whole: bool,
    stack: bool,
    **options: Any,
) -> list[Tensor]:
    parts = grid_parts(image_size, rows, cols, include_whole)
    sizes = [size or (bottom - top, right - left) for top, bottom, left, right in parts]
    if stack:
        return [empty_output(image, axes, sizes[0], len(sizes), **options)]
    return [empty_output(image, axes, tile, **options) for tile in sizes]


@torch.library.register_fake("augfuse::gamma", lib=library)
def _gamma(
    image: Tensor, gamma: Tensor, gain: Tensor, max_value: float | None, layout: str | None
) -> Tensor:
    axes = Axes.of(image, layout)
    return empty_output(image, axes, axes.size(image))


@torch.library.register_fake("augfuse::grid_split", lib=library)
def _grid_split(image: Tensor, *arguments: Any) -> list[Tensor]:
    *grid, layout = arguments
    axes = Axes.of(image, layout)
    return _tiles(image, axes, axes.size(image), *grid)


@torch.library.register_fake("augfuse::thin_plate_spline", lib=library)
def _thin_plate_spline(image: Tensor, *arguments: Any) -> Tensor:
    *_, size, _normalized, _interpolation, _border, layout = arguments
    axes = Axes.of(image, layout)
    return empty_output(image, axes, size or axes.size(image))


def _recipe_size(program: str, size: tuple[int, int]) -> tuple[int, int]:
    """Stays symbolic, unless a `Resize` of the shorter side makes the input's size matter."""
    probes = [(101, 211), (307, 103)]
    results = [_native.recipe_size(program, probe) for probe in probes]
    if results == probes:
        return size
    if results[0] == results[1]:
        return results[0]
    return _native.recipe_size(program, (int(size[0]), int(size[1])))


def _output_line(program: str, step: str) -> list[float] | None:
    lines = [line.split() for line in program.splitlines()]
    return next(([float(word) for word in words[1:]] for words in lines if words[0] == step), None)


def _recipe_outputs(source: Tensor, axes: Axes, program: str, **options: Any) -> list[Tensor]:
    size = _recipe_size(program, axes.size(source))
    grid = _output_line(program, "GridSplit")
    if grid is None:
        return [empty_output(source, axes, size, **options)]
    rows, cols, height, width, include_whole, stack = map(int, grid)
    tile = (height, width) if height else None
    return _tiles(source, axes, size, rows, cols, tile, bool(include_whole), bool(stack), **options)


@torch.library.register_fake("augfuse::recipe_image", lib=library)
def _recipe_image(image: Tensor, program: str, *arguments: Any) -> list[Tensor]:
    normalize, layout = _output_line(program, "Normalize"), _output_line(program, "Layout")
    return _recipe_outputs(
        image,
        Axes.of(image, arguments[-1]),
        program,
        dtype=normalize and getattr(torch, DTYPES[int(normalize[0])]),
        image_axes=layout and LAYOUTS[int(layout[0])],
    )


@torch.library.register_fake("augfuse::recipe_mask", lib=library)
def _recipe_mask(mask: Tensor, image: Tensor, program: str, *arguments: Any) -> list[Tensor]:
    letters = Axes.of(image, arguments[-1]).letters
    axes = Axes(letters if mask.ndim == image.ndim else letters.replace("C", ""))
    return _recipe_outputs(mask, axes, program)


def _moved_type(rows: Tensor) -> torch.dtype:
    return torch.float64 if rows.dtype == torch.float64 else torch.float32


@torch.library.register_fake("augfuse::recipe_rows", lib=library)
def _recipe_rows(tables: list[Tensor], ragged: bool, columns: int, *arguments: Any) -> list[Tensor]:
    results = []
    for table in tables:
        shape = table.shape[:-1] or table.shape
        results.append(table.new_empty((*shape, columns), dtype=_moved_type(table)))
        results.append(table.new_empty(shape, dtype=torch.bool))
    return results


@torch.library.register_fake("augfuse::warp_points", lib=library)
def _warp_points(points: Tensor, src: Tensor, dst: Tensor, smoothing: Tensor) -> Tensor:
    batch = torch.broadcast_shapes(points.shape[:-2], src.shape[:-2], dst.shape[:-2])
    return points.new_empty((*batch, *points.shape[-2:]), dtype=_moved_type(points))
