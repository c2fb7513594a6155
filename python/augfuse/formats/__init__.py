"""Image files: what their headers say, and their pixels.

The native library decodes ordinary JPEGs. Every other file is decoded by the one library that its
format's module names, into a `Raster` of the samples as stored, which then serves as an image or as
a mask. No such library turns anything: `orient` does.
"""

from augfuse.formats.encoded import EncodedImage, Pixels, damage_of, decoded
from augfuse.formats.files import (
    IMAGE_SUFFIXES,
    MAX_PIXELS,
    decode,
    read_header,
    read_image,
    starts_as_image,
)
from augfuse.formats.header import Header
from augfuse.formats.orientation import UPRIGHT, is_transposed, orient
from augfuse.formats.pillow import from_pillow, is_pillow_image
from augfuse.formats.raster import Raster

__all__ = [
    "IMAGE_SUFFIXES",
    "MAX_PIXELS",
    "UPRIGHT",
    "EncodedImage",
    "Header",
    "Pixels",
    "Raster",
    "damage_of",
    "decode",
    "decoded",
    "from_pillow",
    "is_pillow_image",
    "is_transposed",
    "orient",
    "read_header",
    "read_image",
    "starts_as_image",
]
