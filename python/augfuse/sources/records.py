"""What RecordIO and TFRecord share: files of records laid end to end, found by their offsets."""

import io
import os
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from augfuse.sources.base import Parts, Paths, SpanSource, path_list
from augfuse.sources.indexed import IndexedFile

Integers = NDArray[np.int64]
LARGE_READ = 1 << 24


def read_exactly(file: BinaryIO, count: int) -> bytes:
    """Refuses a length far past the end before allocating it."""
    if count > LARGE_READ:
        start, end = file.tell(), file.seek(0, os.SEEK_END)
        data = file.read(count) if file.seek(start) + count <= end else b""
    else:
        data = file.read(count)
    if len(data) < count:
        raise ValueError("the file ends in mid-record; it is truncated")
    return data


class RecordFiles(SpanSource):
    OFFSET_COLUMN: int  # of an index file

    def __init__(self, paths: Paths) -> None:
        self._paths = path_list(paths)
        self._encoded_paths = list(map(os.fsencode, self._paths))
        self._indexed = list(map(IndexedFile, self._paths))
        self._offsets, self._lengths = [], []
        for path in self._paths:
            with open(path, "rb") as file:
                offsets = self._find_records(path, file)
                lengths = np.diff(offsets, append=os.fstat(file.fileno()).st_size)
                are_samples = self._are_samples(file, offsets, lengths)
            self._offsets.append(offsets[are_samples])
            self._lengths.append(lengths[are_samples])
        self._parts = Parts(map(len, self._offsets))
        if not self._parts:
            raise ValueError(f"{self._paths[0]} holds no records")

    @abstractmethod
    def _skip(self, file: BinaryIO) -> None:
        """Checks the record that starts here, as cheaply as possible, and seeks to its end."""

    @abstractmethod
    def _read(self, file: BinaryIO) -> dict[str, Any]: ...

    def _are_samples(
        self, file: BinaryIO, offsets: Integers, lengths: Integers
    ) -> NDArray[np.bool_]:
        return np.ones(len(offsets), bool)

    def _find_records(self, path: str, file: BinaryIO) -> NDArray[np.int64]:
        """From the index beside the file if it spans exactly this file, and else by walking it."""
        size = os.fstat(file.fileno()).st_size
        for index_path in (os.path.splitext(path)[0] + ".idx", path + ".idx"):
            try:
                if not os.path.getsize(index_path):
                    continue
                offsets = np.unique(np.loadtxt(index_path, np.int64, usecols=self.OFFSET_COLUMN))
                if offsets[0] == 0 and self._spot_check(file, np.append(offsets, size)):
                    return offsets
            except (OSError, ValueError, IndexError):
                continue

        found = []
        file.seek(0)
        while (offset := file.tell()) < size:
            found.append(offset)
            try:
                self._skip(file)
                if file.tell() > size:
                    raise ValueError("the file ends in mid-record; it is truncated")
            except ValueError as error:
                raise ValueError(
                    f"{path}, record {len(found) - 1} at byte {offset}: {error}"
                ) from None
        return np.array(found, np.int64)

    def _spot_check(self, file: BinaryIO, edges: NDArray[np.int64]) -> bool:
        for i in np.linspace(0, len(edges) - 2, 64).astype(int):
            file.seek(int(edges[i]))
            self._skip(file)
            if file.tell() != edges[i + 1]:
                return False
        return True

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        part, record = self._parts[index]
        with self._as_indexed([index]), open(self._paths[part], "rb") as file:
            file.seek(self._offsets[part][record])
            return self._read(file)

    def _indexed_for(self, ids: list[int]) -> Iterable[IndexedFile]:
        return [self._indexed[part] for part in self._parts.holding(ids)]

    def _spans(self, ids: list[int]) -> list[tuple[bytes, int, int]]:
        parts, records = self._parts.of_each(ids)
        return [
            (self._encoded_paths[part], self._offsets[part].item(i), self._lengths[part].item(i))
            for part, i in zip(parts, records, strict=True)
        ]

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        try:
            return self._read(io.BytesIO(content))
        except ValueError:  # a wrong entry in the index may have cut it short
            return self[index]

    def name(self, index: int) -> str:
        part, record = self._parts[index]
        return f"{self._paths[part]}, record {record} at byte {self._offsets[part][record]}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        return self._paths, {key: value for key, value in vars(self).items() if key[0] != "_"}
