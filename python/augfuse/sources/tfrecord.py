import os
import struct
from typing import Any, BinaryIO

import numpy as np

from augfuse import _install
from augfuse.sources import messages
from augfuse.sources.base import Paths
from augfuse.sources.records import RecordFiles, read_exactly

GZIP_MAGIC, ZLIB_MAGIC = b"\x1f\x8b", b"\x78"


class MissingKey(ValueError):
    pass


def _matches(data: bytes, checksum: bytes) -> bool:
    crc = _install.require("google_crc32c", "TFRecord", "google-crc32c").value(data)
    return checksum == struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _read_length(file: BinaryIO) -> int:
    header = read_exactly(file, 12)
    if not _matches(header[:8], header[8:]):
        if file.tell() == 12 and header.startswith((GZIP_MAGIC, ZLIB_MAGIC)):
            raise ValueError("the file is compressed, which rules out random access; unpack it")
        raise ValueError("the checksum of its length is wrong; the file or its .idx is damaged")
    return int.from_bytes(header[:8], "little")


class TFRecord(RecordFiles):
    """Uncompressed files of `tf.train.Example`, with every checksum verified.

    `image_key` names the encoded image, and `label_key` the label (None for no label). A `.idx`
    from DALI's `tfrecord2idx` beside each file is used if it matches, and is not needed.
    """

    OFFSET_COLUMN = 0

    def __init__(
        self,
        paths: Paths,
        image_key: str = "image/encoded",
        label_key: str | None = "image/class/label",
    ) -> None:
        self.image_key, self.label_key = image_key, label_key
        super().__init__(paths)
        try:
            self[0]
        except MissingKey as error:
            raise ValueError(f"{self.name(0)}: {error}") from None
        except ValueError:
            pass  # a damaged first record is reported when it is loaded, like any other

    def _skip(self, file: BinaryIO) -> None:
        file.seek(min(_read_length(file), 2**40) + 4, os.SEEK_CUR)

    def _read(self, file: BinaryIO) -> dict[str, Any]:
        data = read_exactly(file, _read_length(file))
        if not _matches(data, read_exactly(file, 4)):
            raise ValueError("its checksum is wrong; the file is damaged")
        entries = messages.parse("Example", data).features.entries
        features = {entry.key.decode(errors="replace"): entry.value for entry in entries}
        for key in filter(None, (self.image_key, self.label_key)):
            if key not in features:
                raise MissingKey(f"it has no key {key!r}; its keys are {sorted(features)}")

        images = features[self.image_key].bytes_list.value
        if len(images) != 1:
            raise ValueError(
                f"{self.image_key!r} must hold one encoded image, but has {len(images)}"
            )
        if not self.label_key:
            return {"image": images[0]}
        label = features[self.label_key]
        numbers = np.array(label.int64_list.value or np.array(label.float_list.value, np.float32))
        if not len(numbers):
            raise ValueError(f"{self.label_key!r} holds no numbers")
        return {"image": images[0], "label": numbers[0] if len(numbers) == 1 else numbers}
