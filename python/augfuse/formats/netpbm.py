"""PBM, PGM, PPM, PAM and PFM, by netpbmfile."""

import io
import re
from typing import Any

from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

BITMAPS = ("P1", "P4")  # in which 1 is black
# A comment may stand anywhere among a header's numbers, where netpbmfile expects it in few places.
GAP = rb"(?:\s|#[^\r\n]*[\r\n])"
NUMBERS = re.compile(rb"(?:P[14]|P[2356]%b+\d+)(?:%b+\d+){2}%b" % (GAP, GAP, GAP))
COMMENT = re.compile(rb"#[^\r\n]*")


def _open(data: bytes) -> Any:
    if (header := NUMBERS.match(data)) and b"#" in header[0]:
        data = COMMENT.sub(b"", header[0]) + data[header.end() :]
    return library("netpbmfile").NetpbmFile(io.BytesIO(data))


def read_header(data: bytes) -> Header:
    file = _open(data)
    dtype = image_dtype(8 * file.dtype.itemsize, file.dtype.kind)
    return Header("Netpbm", file.height, file.width, file.depth, dtype)


def decode(data: bytes) -> Raster:
    file = _open(data)
    if file.dtype.kind == "f":  # netpbmfile would take a first byte of 10 for a blank line
        size = file.height * file.width * file.depth * file.dtype.itemsize
        if len(file.header.rstrip()) < len(data) - size < file.dataoffset:
            file.dataoffset = len(data) - size
    samples = file.asarray().reshape(-1, file.height, file.width, file.depth)[0]
    if file.magicnumber in BITMAPS:
        return Raster.usual(~samples)
    if samples.dtype.kind == "f":  # these rows run from the bottom up
        return Raster.usual(samples[::-1])
    if file.maxval < 1:
        raise ValueError("its white is 0")
    return Raster.usual(samples, file.maxval)
