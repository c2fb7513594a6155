import hashlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class Source(ABC):
    """Samples by id, from 0 to `len(source) - 1`. Reading is safe from many threads at once."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> dict[str, Any]: ...

    @abstractmethod
    def name(self, index: int) -> str:
        """The path or record of a sample."""

    @abstractmethod
    def _identity(self) -> tuple[Iterable[str], Any]:
        """The files that the samples come from, and any other facts that decide them."""

    def fingerprint(self) -> str:
        """Changes whenever a sample may have changed."""
        files, facts = self._identity()
        digest = hashlib.sha256(repr((type(self).__name__, len(self), facts)).encode())
        for path in files:
            try:
                status = os.stat(path)
                # The change time also moves when a copy keeps the old modification time.
                state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            except OSError:
                state = 0, 0, 0
            digest.update(repr((path, state)).encode())
        return digest.hexdigest()


class Parts:
    """Maps an id to a file and an item in it."""

    def __init__(self, counts: Iterable[int]) -> None:
        self._starts = np.cumsum([0, *counts])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> tuple[int, int]:
        index = range(len(self))[index]
        part = int(np.searchsorted(self._starts, index, "right")) - 1
        return part, index - int(self._starts[part])


def path_list(paths: Paths) -> list[str]:
    given = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    if not given:
        raise ValueError("the list of files is empty")
    return [os.path.abspath(os.path.expanduser(path)) for path in given]


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()
