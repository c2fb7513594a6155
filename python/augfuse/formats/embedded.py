"""Compressed pictures inside DICOM and TIFF files, whose decoders trust their own headers."""

import re
import struct
from typing import NamedTuple

from augfuse.formats import jpeg2000, pillow, png

JPEG_MARKER = re.compile(rb"\xff[^\0\xff\x01\xd0-\xd9]")  # those that a length follows
LERC = b"Lerc2 "
JPEG_LS_FRAME = 0xF7
JPEG_FRAMES = {*range(0xC0, 0xD0), JPEG_LS_FRAME} - {0xC4, 0xC8, 0xCC}


class Frame(NamedTuple):
    height: int
    width: int
    bands: int
    bits: int


def _jpeg_frame(data: bytes) -> Frame:
    """Of any coding, JPEG-LS too."""
    at = 0
    while marker := JPEG_MARKER.search(data, at):
        at = marker.end()
        if marker[0][1] in JPEG_FRAMES:
            bits, height, width, bands = struct.unpack_from(">2xBHHB", data, at)
            return Frame(height, width, bands, bits)
        at += int.from_bytes(data[at : at + 2])
    raise ValueError("its compressed pixels have no header")


def _lerc_frame(data: bytes) -> Frame:
    """Version 3 added a checksum before the size, and version 4 the bands after it."""
    (version,) = struct.unpack_from("<I", data, len(LERC))
    height, width, bands = struct.unpack_from("<3I", data, len(LERC) + (8 if version > 2 else 4))
    return Frame(height, width, bands if version > 3 else 1, 32)


def frame_of(data: bytes) -> Frame:
    """Of a JPEG, JPEG-LS, JPEG 2000, PNG, WebP or LERC stream."""
    if jpeg2000.SIGNATURE.match(data):
        _, height, width, components, _ = jpeg2000.layout_of(data)
        return Frame(height, width, len(components), jpeg2000.bits_of(max(components)[0]))
    if data.startswith(png.SIGNATURE):
        width, height, bits, colour_type = png.image_header(data)
        return Frame(height, width, png.BANDS[colour_type], bits)
    if data.startswith(b"RIFF"):
        header = pillow.read_header("WebP", data)
        return Frame(header.height, header.width, header.bands, 8)
    return _lerc_frame(data) if data.startswith(LERC) else _jpeg_frame(data)
