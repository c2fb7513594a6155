"""JPEG. DALI takes the ordinary kinds, Pillow the other 8-bit ones, and imagecodecs the rest."""

import re
import struct
from typing import NamedTuple

from augfuse.formats import orientation, pillow
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

SCAN, APP1, ADOBE = 0xDA, 0xE1, 0xEE
# The markers of a frame, by its coding.
HUFFMAN, ARITHMETIC, LOSSLESS = {0xC0, 0xC1, 0xC2}, {0xC9, 0xCA}, {0xC3}
FRAMES = HUFFMAN | ARITHMETIC | LOSSLESS | {0xC5, 0xC6, 0xC7, 0xCB, 0xCD, 0xCE, 0xCF}
NEXT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
END = b"\xff\xd9"
XMP_PREFIX = b"http://ns.adobe.com/xap/1.0/\0"
# Each component's sampling factors: grey, 4:4:4, 4:2:2, 4:4:0, 4:2:0 and 4:1:1.
USUAL_SAMPLING = {
    b"\x11",
    b"\x22",
    *(bytes([luma, 0x11, 0x11]) for luma in (0x11, 0x21, 0x12, 0x22, 0x41)),
}
FRAME = struct.Struct(">BHHB")


class Segments(NamedTuple):
    """What comes before the first scan."""

    coding: int
    frame: bytes
    exif: list[bytes]
    xmp: bytes
    is_rgb: bool  # by Adobe's marker
    has_stray_bytes: bool
    is_complete: bool


def _segments(data: bytes) -> Segments:
    """Every sample of an epoch comes this way, and Pillow would take twenty times as long."""
    coding, frame, xmp, is_rgb, has_stray_bytes = 0, b"", b"", False, False
    exif: list[bytes] = []
    at, last = 2, len(data) - 4
    while at <= last:
        marker = data[at + 1]
        if data[at] != 0xFF or not 0xC0 <= marker < 0xFF:
            found = NEXT_MARKER.search(data, at)
            at, has_stray_bytes = found.start() if found else len(data), True
            continue
        if marker == SCAN:
            if not frame:
                raise ValueError("it has no frame header")
            is_complete = data.rfind(END, at) >= 0
            return Segments(coding, frame, exif, xmp, is_rgb, has_stray_bytes, is_complete)
        start, at = at + 4, at + 2 + (data[at + 2] << 8 | data[at + 3])
        if marker in FRAMES:
            coding, frame = marker, data[start:at]
        elif marker == APP1:
            if data.startswith(orientation.EXIF_PREFIX, start):
                exif.append(data[start:at])
            elif data.startswith(XMP_PREFIX, start):
                xmp = data[start:at]
        elif marker == ADOBE:
            is_rgb = data.startswith(b"Adobe", start) and data[start + 11 : start + 12] == b"\0"
    raise EOFError


def read_header(data: bytes) -> Header:
    coding, frame, exif, xmp, is_rgb, has_stray_bytes, is_complete = _segments(data)
    bits, height, width, bands = FRAME.unpack_from(frame)
    in_exif, exif_type = orientation.exif_entry(exif[0]) if exif else (None, orientation.SHORT)
    tag = orientation.read_tag(in_exif, xmp)
    names, sampling = frame[6::3], frame[7::3]

    # A GPU's decoder might pad a truncated file without a word.
    is_ordinary = (
        coding in HUFFMAN
        and bits == 8
        and sampling in USUAL_SAMPLING
        and (bands == 1 or not (is_rgb or names == b"RGB"))
        and height > 0
        and is_complete
        and not has_stray_bytes
    )
    if not is_ordinary:
        _require_supported(coding, height, sampling)
    # DALI knows nothing of XMP, and a second EXIF block can crash it.
    dali_turns_it_alike = (
        len(exif) <= 1
        and exif_type == orientation.SHORT
        and tag in (in_exif, None, orientation.UPRIGHT)
    )
    dali_channels = (1, 3) if is_ordinary and dali_turns_it_alike else ()
    return Header("JPEG", height, width, bands, image_dtype(bits), tag, dali_channels)


def _require_supported(coding: int, height: int, sampling: bytes) -> None:
    if coding not in HUFFMAN | ARITHMETIC | LOSSLESS:
        raise NotImplementedError("it is hierarchical, or both lossless and arithmetic")
    if height == 0:
        raise NotImplementedError("its height is given only after its pixels")
    if len(sampling) not in (1, 3, 4):
        raise NotImplementedError(f"it has {len(sampling)} components")
    for factors in zip(*(divmod(both, 16) for both in sampling), strict=True):
        if any(max(factors) % factor for factor in factors):
            raise NotImplementedError("its components are subsampled by a fraction")


def decode(data: bytes) -> Raster:
    segments = _segments(data)
    bits = segments.frame[0]
    if bits == 8 and segments.coding not in LOSSLESS:
        return pillow.decode("JPEG", data)
    if not segments.is_complete:  # imagecodecs would pad it
        raise EOFError
    samples, white = library("imagecodecs").jpeg8_decode(data), 2**bits - 1
    if samples.shape[2:] == (4,):  # Adobe stores inks inverted
        return Raster(white - samples, "cmyk", white=white)
    return Raster.usual(samples, white)
