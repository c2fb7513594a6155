"""Finds the files under some folders, and each only once however many links lead to it."""

import os
import re
from collections import deque
from collections.abc import Sequence
from typing import Any

LITTER = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found")


def is_hidden(name: str) -> bool:
    """Dot files, and the folders that archivers and file servers leave among data."""
    return name.startswith(".") or name in LITTER


def is_dangling(entry: os.DirEntry[str]) -> bool:
    return entry.is_symlink() and not os.path.exists(entry.path)


def is_folder(entry: os.DirEntry[str]) -> bool:
    return not is_dangling(entry) and entry.is_dir()  # which would raise for a circle of links


def _identity(path: str) -> tuple[int, int] | str:
    try:
        status = os.stat(path)
    except OSError:  # it stays in the list, to be reported as a bad sample
        return path
    return status.st_dev, status.st_ino


class Walk:
    """What is reached both directly and through a link belongs where it really lies."""

    def __init__(
        self, tops: Sequence[str], suffixes: tuple[str, ...], keeps_linked_files: bool = False
    ) -> None:
        self.repeats: list[str] = []  # links to what is read anyway
        self.dangling: list[str] = []  # links that may have been folders
        self.others: list[str] = []  # files with other suffixes
        self._suffixes = suffixes
        self._seen_folders: set[str] = set()
        self._linked_files: set[str] = set()
        self._found: list[list[tuple[str, list[str]]]] = [[] for _ in tops]
        self._pending = deque(sorted(enumerate(tops), key=lambda top: os.path.islink(top[1])))
        while self._pending:
            top, folder = self._pending.popleft()
            self._enter(top, folder, os.path.realpath(folder))

        self.files = [
            [os.path.join(folder, name) for folder, names in sorted(found) for name in names]
            for found in self._found
        ]
        """For each of `tops`, in torchvision's order."""
        if self._linked_files and not keeps_linked_files:
            self._drop_repeated_files()

    def _enter(self, top: int, folder: str, real: str) -> None:
        if real in self._seen_folders:
            self.repeats.append(folder)
            return
        self._seen_folders.add(real)
        names = []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if is_hidden(entry.name):
                continue
            if not is_folder(entry):
                if entry.name.lower().endswith(self._suffixes):
                    names.append(entry.name)
                    if entry.is_symlink():
                        self._linked_files.add(entry.path)
                else:
                    (self.dangling if is_dangling(entry) else self.others).append(entry.path)
            elif not entry.is_symlink():
                self._enter(top, entry.path, os.path.join(real, entry.name))
            elif leads_upwards(entry.path):
                self.repeats.append(entry.path)
            else:
                self._pending.append((top, entry.path))
        self._found[top].append((folder, names))

    def _drop_repeated_files(self) -> None:
        paths = [path for files in self.files for path in files]
        seen = {_identity(path) for path in paths if path not in self._linked_files}
        repeats = set()
        for link in filter(self._linked_files.__contains__, paths):
            if (target := _identity(link)) in seen:
                repeats.add(link)
            seen.add(target)
        self.files = [[path for path in files if path not in repeats] for files in self.files]
        self.repeats += sorted(repeats)


def leads_upwards(link: str) -> bool:
    """Whether it leads to a folder that holds it, by its real path or by the way that was taken."""
    target, folder = os.path.realpath(link), link
    while folder != (folder := os.path.dirname(folder)):
        if os.path.commonpath([target, os.path.realpath(folder)]) == target:
            return True
    return False


def numeric_order(name: str) -> list[Any]:
    """A sort key under which 2 comes before 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]
