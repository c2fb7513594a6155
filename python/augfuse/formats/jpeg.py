"""JPEG. The native library takes the ordinary kinds, Pillow the other 8-bit ones, and
imagecodecs the rest."""

import struct
from typing import NamedTuple

from augfuse import _native
from augfuse.formats import orientation, pillow
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

# The markers of a frame, by its coding.
HUFFMAN, ARITHMETIC, LOSSLESS = {0xC0, 0xC1, 0xC2}, {0xC9, 0xCA}, {0xC3}
PROGRESSIVE, END, JUNK = 0xC2, b"\xff\xd9", bytes(range(255)) * 4
GREYS = (127, 128)  # the first for inks, which are stored inverted
FRAME = struct.Struct(">BHHB")


class Segments(NamedTuple):
    """What comes before the first scan."""

    coding: int
    frame: bytes
    exif: list[bytes]
    xmp: bytes
    has_scan: bool
    is_complete: bool
    is_ordinary: bool  # of the kinds that the native decoder and a GPU's both take


def read_segments(data: bytes) -> Segments:
    segments = Segments(*_native.jpeg_segments(data))
    if not segments.has_scan:
        raise EOFError
    if not segments.frame:
        raise ValueError("it has no frame header")
    return segments


def read_header(data: bytes) -> Header:
    coding, frame, exif, xmp, _, _, is_ordinary = read_segments(data)
    bits, height, width, bands = FRAME.unpack_from(frame)
    tag = orientation.read_tag(orientation.exif_entry(exif[0])[0] if exif else None, xmp)
    if not is_ordinary:
        _require_supported(coding, height, frame[7::3])
    return Header("JPEG", height, width, bands, image_dtype(bits), tag, is_ordinary)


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


def _require_whole_scan(data: bytes, raster: Raster, coding: int) -> None:
    """Pillow paints the rest of a scan that ends early grey, or leaves it blurred."""
    if _native.LIBJPEG_VERSION:
        return _native.require_sound_jpeg(data)
    if coding != PROGRESSIVE and raster.samples[-1, -1].tolist()[0] not in GREYS:
        return None
    # A whole scan ignores what follows it, and only a short one takes that for more pixels.
    scan, end, rest = data.rpartition(END)
    if (pillow.decode("JPEG", scan + JUNK + end + rest).samples != raster.samples).any():
        raise EOFError


def decode(data: bytes) -> Raster:
    segments = read_segments(data)
    bits = segments.frame[0]
    if bits == 8 and segments.coding not in LOSSLESS:
        raster = pillow.decode("JPEG", data)
        if segments.coding in HUFFMAN:
            _require_whole_scan(data, raster, segments.coding)
        return raster
    if not segments.is_complete:  # imagecodecs would pad it
        raise EOFError
    samples, white = library("imagecodecs").jpeg8_decode(data), 2**bits - 1
    if samples.shape[2:] == (4,):  # Adobe stores inks inverted
        return Raster(white - samples, "cmyk", white=white)
    return Raster.usual(samples, white)
