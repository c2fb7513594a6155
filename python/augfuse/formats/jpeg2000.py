"""JPEG 2000, by imagecodecs, or by Pillow where the components differ in size or depth."""

import io
import re
import struct
from typing import NamedTuple

import numpy as np

from augfuse.formats import pillow
from augfuse.formats.boxes import boxes
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

CODESTREAM = b"\xff\x4f\xff\x51"
SIGNATURE = re.compile(rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ")
SIZES = struct.Struct(">8x8IH")
CODING_STYLE = 0xFF52
# The decoder takes some kilobytes for each component of each tile, however small it is.
FEW_TILES, LEAST_TILE_PIXELS = 4096, 1024
CMYK = b"\0\0\0\x0c"  # among the enumerated colour spaces


class Layout(NamedTuple):
    start: int  # of the codestream
    height: int
    width: int
    components: list[tuple[int, int, int]]  # each one's depth code and subsampling
    described: dict[bytes, bytes]  # the boxes of the JP2 header


def bits_of(depth_code: int) -> int:
    return (depth_code & 0x7F) + 1


def layout_of(data: bytes) -> Layout:
    file, start, described = io.BytesIO(data), 0, dict[bytes, bytes]()
    if not data.startswith(CODESTREAM):
        for kind, start, stop in boxes(file, 0, len(data)):
            if kind == b"jp2h":
                described = {name: data[a:b] for name, a, b in boxes(file, start, stop)}
            elif kind == b"jp2c":
                break
        else:
            raise EOFError
    right, bottom, left, top, *tile, tiles_left, tiles_top, count = SIZES.unpack_from(data, start)
    tiles = -((tiles_left - right) // max(tile[0], 1)) * -((tiles_top - bottom) // max(tile[1], 1))
    if tiles * count > max(FEW_TILES, (right - left) * (bottom - top) * count // LEAST_TILE_PIXELS):
        raise NotImplementedError(f"it has {tiles:,} tiles of {count:,} components")
    at = start + SIZES.size
    components = list(struct.iter_unpack("3B", data[at : at + 3 * count]))
    return Layout(start, bottom - top, right - left, components, described)


def has_colour_transform(codestream: bytes) -> bool:
    """Whether the decoder itself turns luma and chroma into RGB."""
    at = 2
    while int.from_bytes(codestream[at : at + 2]) != CODING_STYLE:
        at += 2 + struct.unpack_from(">H", codestream, at + 2)[0]
    return bool(codestream[at + 8])


def read_header(data: bytes) -> Header:
    _, height, width, components, described = layout_of(data)
    bands, code = described[b"pclr"][2:4] if b"pclr" in described else (0, max(components)[0])
    dtype = image_dtype(bits_of(code), "i" if code & 0x80 else "u")
    return Header("JPEG 2000", height, width, max(bands, len(components)), dtype)


def decode(data: bytes) -> Raster:
    start, _, _, components, described = layout_of(data)
    decoder, bits = library("imagecodecs").jpeg2k_decode, bits_of(max(components)[0])
    if table := described.get(b"pclr"):
        entries, columns, code = struct.unpack_from(">HBB", table)
        stored = np.dtype("u1" if bits_of(code) <= 8 else ">u2")
        palette = np.frombuffer(table, stored, entries * columns, 3 + columns)
        indices = np.atleast_3d(decoder(data[start:]))  # the bare codestream has no palette
        white = 2 ** bits_of(code) - 1
        return Raster(indices, "palette", white=white, palette=palette.reshape(entries, columns))
    if len(set(components)) > 1 and bits <= 8:
        return pillow.decode("JPEG 2000", data)
    samples, white = decoder(data, planar=False), 2**bits - 1
    if described.get(b"colr", b"")[3:] == CMYK and samples.shape[2] == 4:
        return Raster(samples, "cmyk", white=white)
    return Raster.usual(samples, white)
