"""Image files: what their headers say, and their pixels.

`read_header` tells whether DALI's decoder is known to get a file right. Every other file is decoded
by the one library that its format's module names, into a `Raster` of the samples as stored, which
then serves as an image or as a mask. No decoder turns anything: `orient` does.
"""

from augfuse.formats.files import (
    IMAGE_SUFFIXES,
    MAX_PIXELS,
    decode,
    plain_sizes,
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
    "Header",
    "Raster",
    "decode",
    "from_pillow",
    "is_pillow_image",
    "is_transposed",
    "orient",
    "plain_sizes",
    "read_header",
    "read_image",
    "starts_as_image",
]
