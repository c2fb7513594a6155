"""Opens a DICOM file, with or without its preamble, and inflates no more than its pixels need."""

import io
import itertools
import math
import operator
import zlib
from typing import Any

from augfuse.formats.libraries import library

PREAMBLE, PREFIX = 128, b"DICM"
# Old scanners write no preamble, or no group of file information either.
BARE_SIGNATURE = rb"(?:DICM)?\x02\0[\0-\x03\x10]\0|\x08\0[\0-\x18]\0|\0\x08\0[\0-\x18][A-Z]{2}"
FILE_INFORMATION = 2  # its group
FIRST_PIXEL_TAG = 0x7FE00008
IMPLICIT, EXPLICIT = "1.2.840.10008.1.2", "1.2.840.10008.1.2.1"
BIG_ENDIAN, DEFLATED = "1.2.840.10008.1.2.2", "1.2.840.10008.1.2.1.99"
MOST_INFLATED = 2 << 20  # beside the pixels; parsed, it may take a hundred times as much


def _inflated_header(packed: bytes) -> tuple[Any, int]:
    """The elements before the pixels, and where they end."""
    body = io.BytesIO(zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, MOST_INFLATED))
    file = library("pydicom").filereader.read_dataset(
        body, False, True, stop_when=lambda tag, *_: tag >= FIRST_PIXEL_TAG
    )
    if body.tell() >= MOST_INFLATED:
        raise NotImplementedError(f"it is deflated, with over {MOST_INFLATED:,} bytes of header")
    return file, body.tell()


def _inflated(packed: bytes, with_pixels: bool) -> Any:
    file, start = _inflated_header(packed)
    if with_pixels:
        sides = map(operator.index, (file.Rows, file.Columns, file.SamplesPerPixel))
        size = math.prod(sides) * -(-min(file.BitsAllocated, 64) // 8)
        # With room for the element's own header, and a byte of padding.
        body = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, start + size + 13)
        (stream := io.BytesIO(body)).seek(start)
        reader = library("pydicom").filereader
        for element in itertools.islice(reader.data_element_generator(stream, False, True), 1):
            file[element.tag] = element
    return file


def opened(data: bytes, with_pixels: bool) -> Any:
    """Unless it is deflated, large elements are read from `data` only when they are asked for."""
    pydicom, stream = library("pydicom"), io.BytesIO(data)
    if data.startswith(PREFIX, PREAMBLE):
        stream.seek(PREAMBLE + len(PREFIX))
    information = pydicom.filereader.read_dataset(
        stream, False, True, stop_when=lambda tag, *_: tag.group != FILE_INFORMATION
    )
    if information.get("TransferSyntaxUID") == DEFLATED:
        file = _inflated(data[stream.tell() :], with_pixels)
        file.file_meta = pydicom.dataset.FileMetaDataset(information)
        return file

    file = pydicom.dcmread(
        io.BytesIO(data), defer_size="64 KB", stop_before_pixels=not with_pixels, force=True
    )
    if not file.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little_endian = file.original_encoding
        syntax = IMPLICIT if is_implicit else EXPLICIT if is_little_endian else BIG_ENDIAN
        file.file_meta.TransferSyntaxUID = syntax
    return file


def with_preamble(data: bytes) -> bytes:
    """Gives one to a file that has only the prefix, which pydicom cannot read."""
    is_cut = data.startswith(PREFIX) and not data.startswith(PREFIX, PREAMBLE)
    return bytes(PREAMBLE) + data if is_cut else data
