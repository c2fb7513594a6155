"""The operators on NumPy arrays.

The rank picks the layout (HW, HWC, NHWC or NTHWC) and `layout=` overrides it. Images are uint8,
uint16, float16 or float32, with any strides. A parameter is one value for the batch or one per
sample. Calls release the GIL and use up to `get_num_threads()` threads.
"""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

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
from augfuse.numpy._arrays import readable

__all__ = [
    "gamma",
    "get_num_threads",
    "grid_split",
    "merge",
    "set_num_threads",
    "thin_plate_spline",
    "tile",
    "tile_origins",
    "warp_points",
]


def get_num_threads() -> int:
    """The most threads that a call uses: at first OMP_NUM_THREADS, or else one per core."""
    return _native.get_num_threads()


def set_num_threads(count: int) -> None:
    """Sets the most threads that a call on NumPy arrays uses."""
    _native.set_num_threads(count)


def _default_threads() -> int:
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return (requested.isdecimal() and int(requested)) or len(os.sched_getaffinity(0))


set_num_threads(_default_threads())


def gamma(
    image: NDArray[Any],
    gamma: ArrayLike,
    gain: ArrayLike = 1.0,
    *,
    min_value: float | None = None,
    max_value: float | None = None,
    layout: str | None = None,
) -> NDArray[Any]:
    """Gamma correction: `clamp(gain * max(x, 0) ** gamma, 0, 1)`.

    The formula is on the scale where `min_value` is 0 and `max_value` is 1. By default they are 0
    and 255 for uint8, 0 and 65535 for uint16, and 0 and 1 for floats. Floats that are plainly on
    another scale are refused unless `max_value` is given.
    """
    return _native.gamma(
        readable(image), readable(gamma), readable(gain), min_value, max_value, layout
    )


def grid_split(
    image: NDArray[Any],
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
    every output to (height, width), bilinearly with antialiasing. `stack` returns one array, with
    a tile axis before the image axes, and needs equal tiles.
    """
    tiles = _native.grid_split(
        readable(image), rows, cols, size_list(size), include_whole, stack, layout
    )
    return tiles[0] if stack else tiles


def tile(
    image: NDArray[Any],
    size: int | Sequence[int],
    *,
    overlap: float = 0,
    fill: float = 0,
    layout: str | None = None,
) -> NDArray[Any]:
    """Cuts each image into overlapping tiles of one `size`, which is (height, width) or one side.

    The tile axis comes just before the image axes, and runs in row-major order. An `overlap` below
    1 is a share of the tile, so that tiles start `floor(size * (1 - overlap))` apart, and a whole
    number is in pixels. The last tile of a row or column moves back inside. An image that is
    smaller than a tile is padded with `fill` on both sides.
    """
    return _native.tile(readable(image), tile_size(size), overlap, fill, layout)


def tile_origins(
    image_size: Sequence[int], size: int | Sequence[int], *, overlap: float = 0
) -> NDArray[Any]:
    """The top-left pixel of each of `tile`'s tiles, as (T, 2) integers in (x, y) order.

    Add one to what a model found in that tile to place it in the image. It is negative where the
    image was padded.
    """
    return _native.tile_origins(size_pair(image_size, "image_size"), tile_size(size), overlap)


def merge(
    tiles: NDArray[Any],
    image_size: Sequence[int],
    *,
    overlap: float = 0,
    window: MergeWindow = "constant",
    layout: str | None = None,
) -> NDArray[Any]:
    """Puts tiles together again, into an image whose (height, width) is `image_size`.

    The tiles lie as `tile` gives them for the same `overlap`, but may have any number of channels.
    Each pixel is the mean of the tiles over it. The "gaussian" window trusts a tile's middle most,
    with a sigma of an eighth of its side. `layout` names the axes without the tile axis.
    """
    size = size_pair(image_size, "image_size")
    return _native.merge(readable(tiles), size, overlap, merge_window(window), layout)


def thin_plate_spline(
    image: NDArray[Any],
    src: ArrayLike,
    dst: ArrayLike,
    *,
    size: Sequence[int] | None = None,
    normalized: bool = False,
    smoothing: ArrayLike = 0.0,
    interpolation: Interpolation = "bilinear",
    border: Border = "constant",
    fill: ArrayLike = 0,
    layout: str | None = None,
) -> NDArray[Any]:
    """Warps each image so that what lies at `src[i]` moves to `dst[i]`.

    Points have shape (K, 2) or (N, K, 2) and are (x, y) in pixels, with the centre of the top-left
    pixel at (0, 0); with `normalized`, the image's edges are at -1 and 1 instead. `size` is the
    output's (height, width). Every sampled position is within 1/32 px of SciPy's
    `RBFInterpolator(dst, src, kernel="thin_plate_spline", smoothing=smoothing)`.
    """
    return _native.thin_plate_spline(
        readable(image),
        readable(src),
        readable(dst),
        readable(smoothing),
        readable(fill),
        size_list(size),
        normalized,
        interpolation,
        border,
        layout,
    )


def warp_points(
    points: ArrayLike, src: ArrayLike, dst: ArrayLike, *, smoothing: ArrayLike = 0.0
) -> NDArray[Any]:
    """Where `thin_plate_spline(image, src, dst)` moves the (x, y) `points` of the image.

    This is the true inverse of the sampling map, which swapping `src` and `dst` only approximates.
    Points have shape (P, 2) or (N, P, 2), in the frame of `src`.
    """
    return _native.warp_points(*map(readable, (points, src, dst, smoothing)))
