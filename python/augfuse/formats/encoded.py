"""An image that is decoded only when a native thread takes up its sample."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse import _native
from augfuse.formats import files
from augfuse.formats.header import Header
from augfuse.formats.orientation import TURNS, UPRIGHT, Turn, is_transposed

BYTES = np.dtype(np.uint8)
NATIVE_CHANNELS = (1, 3) if _native.LIBJPEG_VERSION else ()
# Past this, the faster inflating of imagecodecs is worth the way through Python.
MOST_NATIVE_PNG_PIXELS = 128 * 128 if _native.LIBPNG_VERSION else 0


class EncodedImage(NamedTuple):
    # A file that the native library decodes, or else a function that gives all the upright pixels.
    content: bytes | Callable[[], NDArray[Any]]
    shape: tuple[int, ...]  # HWC or THWC, once upright
    dtype: np.dtype[Any] = BYTES
    turn: Turn = TURNS[UPRIGHT]  # that a JPEG still needs

    @classmethod
    def of(cls, data: bytes, header: Header, channels: int, orientation: int) -> "EncodedImage":
        size = header.height, header.width
        shape = (*(size[::-1] if is_transposed(orientation) else size), channels)
        if header.is_ordinary_jpeg and channels in NATIVE_CHANNELS:
            return cls(data, shape, BYTES, TURNS[orientation])
        if orientation == UPRIGHT and _is_small_png(header, channels):
            return cls(data, shape)
        return cls(partial(_by_library, data, orientation, channels), shape, np.dtype(header.dtype))

    @classmethod
    def of_bare_jpeg(cls, data: bytes, channels: int, max_pixels: int) -> "EncodedImage | None":
        """The commonest file, in a tenth of the time that `read_header` takes. None for others."""
        height, width = _native.bare_jpeg_size(data)
        is_allowed = 0 < height * width <= max_pixels and max(height, width) <= files.MAX_SIDE
        return (
            cls(data, (height, width, channels))
            if is_allowed and channels in NATIVE_CHANNELS
            else None
        )

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def nbytes(self) -> int:
        """That it holds until it is decoded."""
        return _bytes_held_by(self.content)


def _is_small_png(header: Header, channels: int) -> bool:
    is_small = header.height * header.width <= MOST_NATIVE_PNG_PIXELS
    needs_no_luma = channels == 3 or (channels == 1 and header.bands <= 2)
    return header.is_ordinary_png and is_small and needs_no_luma


def _bytes_held_by(value: object) -> int:
    if isinstance(value, (partial, list)):
        return sum(map(_bytes_held_by, value.args if isinstance(value, partial) else value))
    return len(value) if isinstance(value, bytes) else getattr(value, "nbytes", 0)


Pixels = NDArray[Any] | EncodedImage


def _by_library(data: bytes, orientation: int, channels: int) -> NDArray[Any]:
    return files.decode(data).turned(orientation).as_image(channels)


def decoded(pixels: Pixels) -> NDArray[Any]:
    """Raises ValueError for a damaged file."""
    if not isinstance(pixels, EncodedImage):
        return pixels
    if not isinstance(pixels.content, bytes):
        return pixels.content()
    whole = np.empty(pixels.shape, pixels.dtype)
    for cause in _native.copy_regions([pixels], [(0, 0)], [whole], 1).values():
        raise ValueError(cause)
    return whole


def damage_of(pixels: Pixels) -> str | None:
    try:
        decoded(pixels)
    except ValueError as error:
        return str(error)
    return None
