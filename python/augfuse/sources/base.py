import hashlib
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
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


def is_hidden(name: str) -> bool:
    """Dot files, and the folders that archivers and file servers leave among data."""
    return name.startswith(".") or name in (
        "__MACOSX",
        "__pycache__",
        "@eaDir",
        "$RECYCLE.BIN",
        "lost+found",
    )


def numeric_order(name: str) -> list[Any]:
    """A sort key under which 2 comes before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def folders_with_files(root: str, suffixes: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    """Each folder under `root` that holds such files, with their names, in torchvision's order."""

    def refuse(error: OSError) -> None:
        raise error

    found = []
    for folder, children, names in os.walk(root, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder) + os.sep
        children[:] = [
            child
            for child in children
            if not is_hidden(child)
            and not real.startswith(os.path.realpath(os.path.join(folder, child)) + os.sep)
        ]
        names = sorted(n for n in names if n.lower().endswith(suffixes) and not is_hidden(n))
        if names:
            found.append((folder, names))
    return iter(sorted(found))
