"""Fake kernels: the outputs' shapes and strides, for `torch.compile` and meta tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from augfuse import _native
from augfuse.fields.native import FACTS_OF_NUMBER, NATIVE_ROLES
from augfuse.torch._axes import Axes
from augfuse.torch._library import library
from augfuse.transforms.program import Program


def empty_output(
    image: Tensor,
    axes: Axes,
    size: Sequence[int],
    tiles: int = 0,
    dtype: torch.dtype | None = None,
    image_axes: str | None = None,
    channels: int | None = None,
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
    extents["C"] = channels or extents["C"]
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
    parts = _native.grid_edges(*image_size, rows, cols, include_whole)
    sizes = [size or (bottom - top, right - left) for top, bottom, left, right in parts]
    if stack:
        return [empty_output(image, axes, sizes[0], len(sizes), **options)]
    return [empty_output(image, axes, tile, **options) for tile in sizes]


@torch.library.register_fake("augfuse::gamma", lib=library)
def _gamma(image: Tensor, *arguments: Any) -> Tensor:
    axes = Axes.of(image, arguments[-1])
    return empty_output(image, axes, axes.size(image))


@torch.library.register_fake("augfuse::grid_split", lib=library)
def _grid_split(image: Tensor, *arguments: Any) -> list[Tensor]:
    *grid, layout = arguments
    axes = Axes.of(image, layout)
    return _tiles(image, axes, axes.size(image), *grid)


@torch.library.register_fake("augfuse::tile", lib=library)
def _tile(image: Tensor, size: list[int], overlap: float, fill: float, layout: Any) -> Tensor:
    axes = Axes.of(image, layout)
    origins = _native.tile_origins(list(map(int, axes.size(image))), size, overlap)
    return empty_output(image, axes, size, len(origins))


@torch.library.register_fake("augfuse::merge", lib=library)
def _merge(tiles: Tensor, image_size: list[int], *arguments: Any) -> Tensor:
    axes, first = Axes.of_tiles(tiles, arguments[-1])
    return empty_output(first, axes, image_size)


@torch.library.register_fake("augfuse::thin_plate_spline", lib=library)
def _thin_plate_spline(image: Tensor, *arguments: Any) -> Tensor:
    *_, size, _normalized, _interpolation, _border, layout = arguments
    axes = Axes.of(image, layout)
    return empty_output(image, axes, size or axes.size(image))


def _recipe_outputs(source: Tensor, axes: Axes, program: Program, is_image: bool) -> list[Tensor]:
    size = axes.size(source)
    if not program.keeps_size:
        # A size that follows from the input's, as Resize(256) gives, cannot stay symbolic.
        found = program.size_for(list(map(int, size)))
        if found is None:
            raise ValueError("a recipe whose size varies by draw cannot be compiled")
        size = found
    options: dict[str, Any] = {}
    if is_image and program.dtype:
        options["dtype"] = getattr(torch, program.dtype)
    if is_image and program.channels_first is not None:
        options["image_axes"] = "CHW" if program.channels_first else "HWC"
    if is_image and program.reads_channels:
        given = int(source.shape[axes.letters.index("C")]) if "C" in axes.letters else 1
        options["channels"] = _native.recipe_channels(program.text, given)
    if program.grid is None:
        return [empty_output(source, axes, size, **options)]
    return _tiles(source, axes, size, *program.grid, **options)


def _moved_type(rows: Tensor) -> torch.dtype:
    return torch.float64 if rows.dtype == torch.float64 else torch.float32


@torch.library.register_fake("augfuse::recipe_alone", lib=library)
def _recipe_alone(image: Tensor, text: str, *arguments: Any) -> list[Tensor]:
    program = Program.read(text)
    return _recipe_outputs(image, Axes.of(image, arguments[-1]), program, True)


@torch.library.register_fake("augfuse::recipe", lib=library)
def _recipe(
    image: Tensor,
    fields: list[Tensor],
    roles: list[int],
    owners: list[int],
    channels_first: list[int],
    flips: list[int],
    text: str,
    *arguments: Any,
) -> list[Tensor]:
    program, axes = Program.read(text), Axes.of(image, arguments[-1])
    results = _recipe_outputs(image, axes, program, True)
    for field, index, owner, is_first in zip(fields, roles, owners, channels_first, strict=True):
        role, facts = NATIVE_ROLES[index], FACTS_OF_NUMBER[index]
        if facts is None:
            continue
        if facts.columns is None:
            leading = axes.letters[: axes.leading].removeprefix("N" if owner >= 0 else "")
            own = "HW" if field.ndim == len(leading) + 2 else "CHW" if is_first else "HWC"
            results += _recipe_outputs(field, Axes(leading + own), program, role == "image")
        else:
            shape = (*field.shape, facts.columns) if field.shape[-1] == 0 else field.shape
            results.append(field.new_empty(shape, dtype=_moved_type(field)))
            results.append(field.new_empty(shape[:-1], dtype=torch.bool))
    return results


@torch.library.register_fake("augfuse::mix", lib=library)
def _mix(image: Tensor, label: Tensor, valid: Any, text: str, *arguments: Any) -> list[Tensor]:
    axes, classes = Axes.of(image, arguments[-1]), Program.read(text).classes or label.shape[-1]
    soft = label.new_empty((label.shape[0], classes), dtype=torch.float32)
    return [empty_output(image, axes, axes.size(image)), soft]


@torch.library.register_fake("augfuse::warp_points", lib=library)
def _warp_points(points: Tensor, src: Tensor, dst: Tensor, smoothing: Tensor) -> Tensor:
    batch = torch.broadcast_shapes(points.shape[:-2], src.shape[:-2], dst.shape[:-2])
    return points.new_empty((*batch, *points.shape[-2:]), dtype=_moved_type(points))
