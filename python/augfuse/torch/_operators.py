from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from augfuse import _native
from augfuse._arguments import (
    Border,
    Interpolation,
    MergeWindow,
    merge_window,
    size_list,
    size_pair,
    tile_size,
)
from augfuse.torch import _library  # noqa: F401 (defines torch.ops.augfuse)

Parameter = Tensor | ArrayLike

CPU = torch.device("cpu")


def _are_numbers(values: Sequence[Any]) -> bool:
    return len(values) > 0 and all(isinstance(value, (int, float)) for value in values)


def on_host(values: Parameter) -> Tensor:
    """A parameter as a CPU tensor that keeps its precision and its gradient."""
    if isinstance(values, Tensor):
        return values.cpu()
    # Compiled, a product keeps a Python number variable, where a constructor would fix its value.
    if isinstance(values, (int, float)):
        if torch.compiler.is_compiling():
            return torch.ones((), dtype=torch.float64, device=CPU) * values
        return torch.scalar_tensor(values, dtype=torch.float64, device=CPU)
    if torch.compiler.is_compiling() and isinstance(values, (list, tuple)) and _are_numbers(values):
        return torch.stack([on_host(value) for value in values])
    if isinstance(values, np.ndarray):
        values = values.copy()  # torch takes neither read-only nor reversed NumPy arrays
    return torch.as_tensor(values, dtype=torch.float64, device=CPU)


def gamma(
    image: Tensor,
    gamma: Parameter,
    gain: Parameter = 1.0,
    *,
    min_value: float | None = None,
    max_value: float | None = None,
    layout: str | None = None,
) -> Tensor:
    """Gamma correction: `clamp(gain * max(x, 0) ** gamma, 0, 1)`.

    The formula is on the scale where `min_value` is 0 and `max_value` is 1. By default they are 0
    and 255 for uint8, 0 and 65535 for uint16, and 0 and 1 for floats. Floats that are plainly on
    another scale are refused unless `max_value` is given.

    Gradients reach `image`, `gamma` and `gain`.
    """
    result: Tensor = torch.ops.augfuse.gamma.default(
        image, on_host(gamma), on_host(gain), min_value, max_value, layout
    )
    return result


def grid_split(
    image: Tensor,
    rows: int = 2,
    cols: int = 2,
    *,
    size: Sequence[int] | None = None,
    include_whole: bool = False,
    stack: bool = False,
    layout: str | None = None,
) -> Any:
    """Cuts each image into a list of `rows * cols` contiguous tiles, in row-major order.

    Edges fall at `i * height // rows`. `include_whole` puts the whole image first. `size` resizes
    every output to (height, width), bilinearly with antialiasing. `stack` returns one tensor, with
    a tile axis before the image axes, and needs equal tiles. Gradients reach `image`.
    """
    tiles = torch.ops.augfuse.grid_split.default(
        image, rows, cols, size_list(size), include_whole, stack, layout
    )
    return tiles[0] if stack else tiles


def tile(
    image: Tensor,
    size: int | Sequence[int],
    *,
    overlap: float = 0,
    fill: float = 0,
    layout: str | None = None,
) -> Tensor:
    """Cuts each image into overlapping tiles of one `size`, which is (height, width) or one side.

    The tile axis comes just before the image axes, and runs in row-major order. An `overlap` below
    1 is a share of the tile, so that tiles start `floor(size * (1 - overlap))` apart, and a whole
    number is in pixels. The last tile of a row or column moves back inside. An image that is
    smaller than a tile is padded with `fill` on both sides. Gradients reach `image`.
    """
    tiles: Tensor = torch.ops.augfuse.tile.default(image, tile_size(size), overlap, fill, layout)
    return tiles


def tile_origins(
    image_size: Sequence[int], size: int | Sequence[int], *, overlap: float = 0
) -> Tensor:
    """The top-left pixel of each of `tile`'s tiles, as (T, 2) integers in (x, y) order.

    Add one to what a model found in that tile to place it in the image. It is negative where the
    image was padded.
    """
    image_size = size_pair(image_size, "image_size")
    return torch.from_numpy(_native.tile_origins(image_size, tile_size(size), overlap))


def merge(
    tiles: Tensor,
    image_size: Sequence[int],
    *,
    overlap: float = 0,
    window: MergeWindow = "constant",
    layout: str | None = None,
) -> Tensor:
    """Puts tiles together again, into an image whose (height, width) is `image_size`.

    The tiles lie as `tile` gives them for the same `overlap`, but may have any number of channels.
    Each pixel is the mean of the tiles over it. The "gaussian" window trusts a tile's middle most,
    with a sigma of an eighth of its side. `layout` names the axes without the tile axis.
    Gradients reach `tiles`.
    """
    size = size_pair(image_size, "image_size")
    image: Tensor = torch.ops.augfuse.merge.default(
        tiles, size, overlap, merge_window(window), layout
    )
    return image


def thin_plate_spline(
    image: Tensor,
    src: Parameter,
    dst: Parameter,
    *,
    size: Sequence[int] | None = None,
    normalized: bool = False,
    smoothing: Parameter = 0.0,
    interpolation: Interpolation = "bilinear",
    border: Border = "constant",
    fill: Parameter = 0,
    layout: str | None = None,
) -> Tensor:
    """Warps each image so that what lies at `src[i]` moves to `dst[i]`.

    Points have shape (K, 2) or (N, K, 2) and are (x, y) in pixels, with the centre of the top-left
    pixel at (0, 0); with `normalized`, the image's edges are at -1 and 1 instead, as in Kornia.
    `size` is the output's (height, width). Every sampled position is within 1/32 px of SciPy's
    `RBFInterpolator(dst, src, kernel="thin_plate_spline", smoothing=smoothing)`. Gradients reach
    `image`, `src`, `dst`, `smoothing` and `fill`.
    """
    result: Tensor = torch.ops.augfuse.thin_plate_spline.default(
        image,
        on_host(src),
        on_host(dst),
        on_host(smoothing),
        on_host(fill),
        size_list(size),
        normalized,
        interpolation,
        border,
        layout,
    )
    return result


def warp_points(
    points: Parameter, src: Parameter, dst: Parameter, *, smoothing: Parameter = 0.0
) -> Tensor:
    """Where `thin_plate_spline(image, src, dst)` moves the (x, y) `points` of the image.

    This is the true inverse of the sampling map, which swapping `src` and `dst` only approximates.
    Points have shape (P, 2) or (N, P, 2), in the frame of `src`. It is not differentiable.
    """
    inputs = [on_host(values) for values in (points, src, dst, smoothing)]
    if torch.is_grad_enabled() and any(values.requires_grad for values in inputs):
        raise ValueError("warp_points is not differentiable; detach its arguments")
    result: Tensor = torch.ops.augfuse.warp_points.default(*inputs)
    return result.to(points.device) if isinstance(points, Tensor) else result
