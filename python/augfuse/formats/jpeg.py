"""JPEG. DALI takes the ordinary kinds, Pillow the other 8-bit ones, and imagecodecs the rest."""

import struct
from typing import NamedTuple

from augfuse import _native
from augfuse.formats import orientation, pillow
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

# The markers of a frame, by its coding.
HUFFMAN, ARITHMETIC, LOSSLESS = {0xC0, 0xC1, 0xC2}, {0xC9, 0xCA}, {0xC3}
DALI_CHANNELS = (1, 3)
FRAME = struct.Struct(">BHHB")


class Segments(NamedTuple):
    """What comes before the first scan."""

    coding: int
    frame: bytes
    exif: list[bytes]
    xmp: bytes
    has_scan: bool
    is_complete: bool
    is_ordinary: bool  # of the kinds that DALI decodes


def _segments(data: bytes) -> Segments:
    segments = Segments(*_native.jpeg_segments(data))
    if not segments.has_scan:
        raise EOFError
    if not segments.frame:
        raise ValueError("it has no frame header")
    return segments


def read_header(data: bytes) -> Header:
    coding, frame, exif, xmp, _, _, is_ordinary = _segments(data)
    bits, height, width, bands = FRAME.unpack_from(frame)
    in_exif, exif_type = orientation.exif_entry(exif[0]) if exif else (None, orientation.SHORT)
    tag = orientation.read_tag(in_exif, xmp)
    if not is_ordinary:
        _require_supported(coding, height, frame[7::3])
    # DALI knows nothing of XMP, and a second EXIF block can crash it.
    dali_turns_it_alike = (
        len(exif) <= 1
        and exif_type == orientation.SHORT
        and tag in (in_exif, None, orientation.UPRIGHT)
    )
    dali_channels = DALI_CHANNELS if is_ordinary and dali_turns_it_alike else ()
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
