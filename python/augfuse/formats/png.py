"""PNG. Pillow takes palettes and under 8 bits, and imagecodecs, which is faster, the rest."""

import struct
import zlib
from collections.abc import Iterator

from augfuse.formats import orientation, pillow
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHUNK, IMAGE_HEADER = struct.Struct(">I4s"), struct.Struct(">IIBB")
GREY, PALETTE = 0, 3  # colour types
BANDS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
PIXEL_CHUNKS = {b"IHDR", b"PLTE", b"IDAT", b"IEND"}
TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt"}
XMP_KEY, EXIF_KEY = b"XML:com.adobe.xmp", b"Raw profile type exif"
LARGEST_METADATA = 4 << 20


def chunks_of(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's kind, and where its content starts and stops."""
    at, kind = len(SIGNATURE), b""
    while kind != b"IEND" and at + CHUNK.size <= len(data):
        length, kind = CHUNK.unpack_from(data, at)
        yield kind, at + 8, at + 8 + length
        at += length + 12


def _text(kind: bytes, content: bytes) -> bytes:
    """Of a text chunk, after its keyword. Broken metadata says nothing."""
    if kind == b"iTXt":
        is_packed, text = content[:1] == b"\1", content[2:].split(b"\0", 2)[-1]
    else:
        is_packed, text = kind == b"zTXt", content[kind == b"zTXt" :]
    try:
        return zlib.decompressobj().decompress(text, LARGEST_METADATA) if is_packed else text
    except zlib.error:
        return b""


def image_header(data: bytes) -> tuple[int, int, int, int]:
    """Width, height, bits and colour type."""
    if data[12:16] == b"CgBI":
        raise NotImplementedError("it is Apple's CgBI variant")
    if len(data) < 16 + IMAGE_HEADER.size:
        raise EOFError
    width, height, bits, colour_type = IMAGE_HEADER.unpack_from(data, 16)
    if data[12:16] != b"IHDR" or colour_type not in BANDS:
        raise ValueError("its header is not valid")
    return width, height, bits, colour_type


def is_grey(start: bytes, bits: int) -> bool:
    """Whether a file that starts so is a grey PNG of this depth."""
    return start.startswith(SIGNATURE) and start[24:26] == bytes([bits, GREY])


def read_header(data: bytes) -> Header:
    width, height, bits, colour_type = image_header(data)
    exif, texts, kinds = b"", {}, set()
    for kind, start, stop in chunks_of(data):
        kinds.add(kind)
        if (
            kind == b"IHDR" and start > len(SIGNATURE) + CHUNK.size
        ):  # Pillow would take the last one's size
            raise ValueError("it has two headers")
        if kind == b"eXIf":
            exif = data[start:stop]
        elif kind in TEXT_CHUNKS and data.startswith((XMP_KEY, EXIF_KEY), start):
            key, _, content = data[start:stop].partition(b"\0")
            texts[key] = _text(kind, content)
    if not exif and EXIF_KEY in texts:
        exif = orientation.exif_from_text(texts[EXIF_KEY].decode("latin-1"))
    tag = orientation.read_tag(orientation.exif_entry(exif)[0], texts.get(XMP_KEY, b""))

    is_ordinary = bits == 8 and colour_type != PALETTE and b"IEND" in kinds and b"acTL" not in kinds
    bands, dtype = BANDS[colour_type], image_dtype(bits)
    return Header("PNG", height, width, bands, dtype, tag, is_ordinary_png=is_ordinary)


def decode(data: bytes) -> Raster:
    _, _, bits, colour_type = image_header(data)
    # Metadata could only make a library refuse the file, or show a frame of an animation.
    kept = PIXEL_CHUNKS | {b"tRNS"} if colour_type == PALETTE else PIXEL_CHUNKS
    chunks = [data[start - 8 : stop + 4] for kind, start, stop in chunks_of(data) if kind in kept]
    bare = b"".join([SIGNATURE, *chunks])
    if bits >= 8 and colour_type != PALETTE:
        return Raster.usual(library("imagecodecs").png_decode(bare))
    raster = pillow.decode("PNG", bare)
    if colour_type == GREY and bits in (2, 4):  # Pillow has spread these levels over a byte
        white = 2**bits - 1
        return Raster.usual(raster.samples // (255 // white), white)
    return raster
