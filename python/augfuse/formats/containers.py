"""Whether a video file is shorter than its container says. FFmpeg just plays what is left."""

import os
import re
import struct
from typing import BinaryIO

from augfuse.formats.boxes import boxes

MATROSKA = b"\x1a\x45\xdf\xa3"
MP4_BOXES = (b"mdat", b"moov", b"moof")  # anything else may be junk after the end
UNKNOWN_RIFF_SIZE = 0xFFFFFFFF  # of a file that was written to a pipe
FLV_SIZE = re.compile(rb"FLV.*?\0\x08filesize\0(.{8})", re.DOTALL)
# The identifiers of the header and of its file properties, and 24 bytes of other fields.
ASF_SIZE = re.compile(rb"\x30\x26\xb2\x75.*?\xa1\xdc\xab\x8c.{12}.{24}(.{8})", re.DOTALL)
# Streams state only the size of each packet or page.
TRANSPORT_SYNC, TRANSPORT_PACKETS = b"G", {188: 0, 192: 4}  # their sizes, and where each has it
PACK, OGG_PAGE = b"\0\0\1\xba", b"OggS\0"
PROGRAM_PACKET = re.compile(rb"\0\0\x01[\xbb-\xff](..)", re.DOTALL)
OPENING_BYTES, CLOSING_BYTES = 4096, 1 << 17


def _matroska_size(file: BinaryIO) -> int:
    """The end of its second element, which holds everything but the header."""
    end = 0
    for _ in range(2):
        file.seek(end + 4)
        first = file.read(1)
        length = 9 - int.from_bytes(first).bit_length()  # the first 1 bit marks the length
        unknown = (1 << 7 * length) - 1
        size = int.from_bytes(first + file.read(length - 1)) & unknown
        if size == unknown:  # of a live recording
            return 0
        end = file.tell() + size
    return end


def _avi_size(file: BinaryIO) -> int:
    end = 0
    while True:
        file.seek(end + end % 2)
        kind, size = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        if kind != b"RIFF" or size == UNKNOWN_RIFF_SIZE:
            return end
        end = file.tell() + size


def _ends_within_transport(opening: bytes, closing: bytes, size: int) -> bool:
    for length, sync in TRANSPORT_PACKETS.items():
        if set(opening[sync::length]) == set(TRANSPORT_SYNC) and (begun := size % length):
            return closing[-begun:].startswith(TRANSPORT_SYNC, sync)
    return False


def _ends_within_a_pack(closing: bytes) -> bool:
    end, packet = 0, PROGRAM_PACKET.search(closing, max(closing.rfind(PACK), 0))
    while packet:
        end = packet.end() + int.from_bytes(packet[1])
        packet = PROGRAM_PACKET.match(closing, end)
    return end > len(closing)


def _ends_within_a_page(closing: bytes) -> bool:
    page, table_at = closing[max(closing.rfind(OGG_PAGE), 0) :], 27
    count = int.from_bytes(page[table_at - 1 : table_at])
    end = table_at + count + sum(page[table_at : table_at + count])
    return page.startswith(OGG_PAGE) and end > len(page)


def ends_within_a_packet(path: str) -> bool:
    """Whether an MPEG stream or an Ogg file was cut off, as a recording often is."""
    with open(path, "rb") as file:
        size, opening = os.fstat(file.fileno()).st_size, file.read(OPENING_BYTES)
        file.seek(max(size - CLOSING_BYTES, 0))
        closing = file.read()
    if opening.startswith(PACK):
        return _ends_within_a_pack(closing)
    if opening.startswith(OGG_PAGE):
        return _ends_within_a_page(closing)
    return _ends_within_transport(opening, closing, size)


def missing_bytes(path: str) -> int:
    """MPEG streams and Ogg state no size, so nothing is ever missing from them."""
    with open(path, "rb") as file:
        size, opening = os.fstat(file.fileno()).st_size, file.read(OPENING_BYTES)
        if opening.startswith(MATROSKA):
            stated = _matroska_size(file)
        elif opening.startswith(b"RIFF"):
            stated = _avi_size(file)
        elif found := FLV_SIZE.match(opening):
            (stated,) = struct.unpack(">d", found[1])
        elif found := ASF_SIZE.match(opening):
            (stated,) = struct.unpack("<Q", found[1])
        else:
            ends = [stop for kind, _, stop in boxes(file, 0, size) if kind in MP4_BOXES]
            stated = max(ends, default=0)
    return int(stated - size) if size < stated < 2**63 else 0
