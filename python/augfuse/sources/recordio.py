import contextlib
import os
import struct
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from augfuse.sources.base import Paths
from augfuse.sources.records import Integers, RecordFiles, read_exactly

MAGIC = struct.pack("<I", 0xCED7230A)
# How many labels follow (0 for the one here), a label, and two ids.
HEADER = struct.Struct("<IfQQ")
PART_HEADER = struct.Struct("<4sI")
WHOLE, LAST_PART = 0, 3
PROBED_LABELS = 1000


def _part_header(file: BinaryIO) -> tuple[int, bool]:
    """The length of a record's next part, and whether it is the last."""
    magic, word = PART_HEADER.unpack(read_exactly(file, 8))
    if magic != MAGIC:
        raise ValueError("the RecordIO magic number is missing; the file or its .idx is damaged")
    return word & (1 << 29) - 1, word >> 29 in (WHOLE, LAST_PART)


def _read_record(file: BinaryIO) -> bytes:
    """The writer cuts a record wherever it holds the magic number."""
    parts, is_last = [], False
    while not is_last:
        length, is_last = _part_header(file)
        parts.append(read_exactly(file, length))
        file.seek(-length % 4, os.SEEK_CUR)
    return MAGIC.join(parts)


class RecordIO(RecordFiles):
    """MXNet `.rec` files. A `.idx` beside each is used if it matches, and is not needed.

    The face-recognition layout is recognised: its header and identity records are left out, and
    the label is the identity. Labels are stored as floats; by default they become int64 if a spread
    of 1000 are all whole. `integer_labels` decides that instead.
    """

    OFFSET_COLUMN = 1

    def __init__(self, paths: Paths, *, integer_labels: bool | None = None) -> None:
        self.holds_faces = self.integer_labels = False
        super().__init__(paths)
        if integer_labels is None:
            integer_labels = True
            for index in range(0, len(self), -(-len(self) // PROBED_LABELS)):
                with contextlib.suppress(ValueError):  # reported when the sample is loaded
                    integer_labels &= all(map(_is_whole, np.ravel(self[index]["label"]).tolist()))
        self.integer_labels = integer_labels

    def _skip(self, file: BinaryIO) -> None:
        is_last = False
        while not is_last:
            length, is_last = _part_header(file)
            file.seek(length + -length % 4, os.SEEK_CUR)

    def _are_samples(
        self, file: BinaryIO, offsets: Integers, lengths: Integers
    ) -> NDArray[np.bool_]:
        # A face header or identity is two labels and no image, which shows in its length alone.
        bare: NDArray[np.bool_] = lengths == 8 + HEADER.size + 8
        for offset in offsets[bare]:
            file.seek(offset + 8)
            count, _, key, _ = HEADER.unpack(read_exactly(file, HEADER.size))
            if (count, key) == (2, 0):
                self.holds_faces = True
                return ~bare
        return np.ones(len(offsets), bool)

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        """Nearly every record is in one part, which needs no walk through it."""
        magic, word = PART_HEADER.unpack_from(content.ljust(8))
        if magic == MAGIC and word <= len(content) - 8 and word >> 29 == WHOLE:
            return self._sample(content, 8, 8 + word)
        return super().sample_from(index, content)

    def _read(self, file: BinaryIO) -> dict[str, Any]:
        data = _read_record(file)
        return self._sample(data, 0, len(data))

    def _sample(self, data: bytes, start: int, end: int) -> dict[str, Any]:
        label: Any
        try:
            count, label, _, _ = HEADER.unpack_from(data, start)
            start += HEADER.size
            if count:
                labels = struct.unpack_from(f"<{count}f", data, start)
                label = labels[0] if self.holds_faces or count == 1 else labels
                start += 4 * count
        except struct.error:
            start = end + 1
        if start > end:
            raise ValueError("the record is shorter than its header says")
        if not self.integer_labels:
            return {"image": data[start:end], "label": np.float32(label)}
        if not (_is_whole(label) if type(label) is float else all(map(_is_whole, label))):
            raise ValueError(
                f"its label is {np.float32(label)}, not whole; pass integer_labels=False"
            )
        return {"image": data[start:end], "label": np.int64(label)}


def _is_whole(label: float) -> bool:
    return label.is_integer() and abs(label) < 2**63
