"""What RecordIO and TFRecord share: files of records laid end to end, found by their offsets."""

import os
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from augfuse.sources.base import Parts, Paths, Source, path_list


def read_exactly(file: BinaryIO, count: int) -> bytes:
    """Refuses a length past the end before allocating it."""
    if file.tell() + count > os.fstat(file.fileno()).st_size:
        raise ValueError("the file ends in mid-record; it is truncated")
    return file.read(count)


class RecordFiles(Source):
    OFFSET_COLUMN: int  # of an index file

    def __init__(self, paths: Paths) -> None:
        self._paths = path_list(paths)
        self._offsets = []
        for path in self._paths:
            with open(path, "rb") as file:
                self._offsets.append(self._samples(file, self._find_records(path, file)))
        self._parts = Parts(map(len, self._offsets))
        if not self._parts:
            raise ValueError(f"{self._paths[0]} holds no records")

    @abstractmethod
    def _skip(self, file: BinaryIO) -> None:
        """Checks the record that starts here, as cheaply as possible, and seeks to its end."""

    @abstractmethod
    def _read(self, file: BinaryIO) -> dict[str, Any]: ...

    def _samples(self, file: BinaryIO, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
        """Which of the records are samples."""
        return offsets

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
        with open(self._paths[part], "rb") as file:
            file.seek(self._offsets[part][record])
            return self._read(file)

    def name(self, index: int) -> str:
        part, record = self._parts[index]
        return f"{self._paths[part]}, record {record} at byte {self._offsets[part][record]}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        return self._paths, {key: value for key, value in vars(self).items() if key[0] != "_"}
