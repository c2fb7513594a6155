"""JPEG 2000, by imagecodecs, or by Pillow where the components differ in size or depth."""

import io
import struct
from typing import NamedTuple

import numpy as np

from augfuse.formats import pillow
from augfuse.formats.boxes import boxes
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

CODESTREAM = b"\xff\x4f\xff\x51"
SIZES = struct.Struct(">8x4I16xH")
CMYK = b"\0\0\0\x0c"  # among the enumerated colour spaces


class Layout(NamedTuple):
    start: int  # of the codestream
    height: int
    width: int
    components: list[tuple[int, int, int]]  # each one's depth code and subsampling
    described: dict[bytes, bytes]  # the boxes of the JP2 header


def _bits(depth_code: int) -> int:
    return (depth_code & 0x7F) + 1


def _layout(data: bytes) -> Layout:
    file, start, described = io.BytesIO(data), 0, dict[bytes, bytes]()
    if not data.startswith(CODESTREAM):
        for kind, start, stop in boxes(file, 0, len(data)):
            if kind == b"jp2h":
                described = {name: data[a:b] for name, a, b in boxes(file, start, stop)}
            elif kind == b"jp2c":
                break
        else:
            raise EOFError
    right, bottom, left, top, count = SIZES.unpack_from(data, start)
    at = start + SIZES.size
    components = list(struct.iter_unpack("3B", data[at : at + 3 * count]))
    return Layout(start, bottom - top, right - left, components, described)


def read_header(data: bytes) -> Header:
    _, height, width, components, described = _layout(data)
    code = described[b"pclr"][3] if b"pclr" in described else max(components)[0]
    dtype = image_dtype(_bits(code), "i" if code & 0x80 else "u")
    return Header("JPEG 2000", height, width, len(components), dtype)


def decode(data: bytes) -> Raster:
    start, _, _, components, described = _layout(data)
    decoder, bits = library("imagecodecs").jpeg2k_decode, _bits(max(components)[0])
    if table := described.get(b"pclr"):
        entries, columns, code = struct.unpack_from(">HBB", table)
        stored = np.dtype("u1" if _bits(code) <= 8 else ">u2")
        palette = np.frombuffer(table, stored, entries * columns, 3 + columns)
        indices = np.atleast_3d(decoder(data[start:]))  # the bare codestream has no palette
        white = 2 ** _bits(code) - 1
        return Raster(indices, "palette", white=white, palette=palette.reshape(entries, columns))
    if len(set(components)) > 1 and bits <= 8:
        return pillow.decode("JPEG 2000", data)
    samples, white = decoder(data, planar=False), 2**bits - 1
    if described.get(b"colr", b"")[3:] == CMYK and samples.shape[2] == 4:
        return Raster(samples, "cmyk", white=white)
    return Raster.usual(samples, white)
