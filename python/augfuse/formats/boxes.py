"""The boxes that JPEG 2000, AVIF and MP4 files are made of."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

TO_THE_END, HAS_LONG_SIZE = 0, 1


def boxes(file: BinaryIO, start: int, stop: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's kind, and where its content starts and claims to stop."""
    while start + 8 <= stop:
        file.seek(start)
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        content = start + (16 if size == HAS_LONG_SIZE else 8)
        size = {TO_THE_END: stop - start, HAS_LONG_SIZE: long_size}.get(size, size)
        if start + size < content:
            return
        yield kind, content, start + size
        start += size
