"""AVIF: by Pillow at 8 bits, and by imagecodecs above, which Pillow would reduce.

Pillow reports the rotation and mirror boxes as EXIF. Neither library applies them.
"""

from augfuse.formats import pillow
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

IS_DEEP, HAS_TWELVE_BITS = 0x40, 0x20  # in the third byte of the codec's configuration


def _bits(data: bytes) -> int:
    flags = data[data.index(b"av1C") + 6]
    return 8 if not flags & IS_DEEP else 12 if flags & HAS_TWELVE_BITS else 10


def read_header(data: bytes) -> Header:
    return pillow.read_header("AVIF", data)._replace(dtype=image_dtype(_bits(data)))


def decode(data: bytes) -> Raster:
    bits = _bits(data)
    if bits == 8:
        return pillow.decode("AVIF", data)
    return Raster.usual(library("imagecodecs").avif_decode(data, index=0), 2**bits - 1)
