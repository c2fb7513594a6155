"""The files that a source reads once, when it is made, and whether they have changed since."""

import hashlib
import os
from typing import NamedTuple


class SourceChanged(ValueError):
    """What the source knows of its files is out of date. No sample is at fault."""


class FileState(NamedTuple):
    size: int = 0
    modified: int = 0
    changed: int = 0  # which also moves when a copy keeps the old modification time
    access: tuple[int, ...] = ()  # its mode, owners and number of links

    @classmethod
    def of(cls, path: str) -> "FileState":
        """MISSING if it cannot be reached."""
        try:
            status = os.stat(path)
        except OSError:
            return MISSING
        access = status.st_mode, status.st_uid, status.st_gid, status.st_nlink
        return cls(status.st_size, status.st_mtime_ns, status.st_ctime_ns, access)

    @property
    def version(self) -> tuple[int, int, int]:
        return self.size, self.modified, self.changed

    def differs_only_in_access(self, other: "FileState") -> bool:
        """Then that is what moved its change time."""
        is_as_written = (self.size, self.modified) == (other.size, other.modified)
        return is_as_written and self.access != other.access


MISSING = FileState()


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


class IndexedFile:
    """Make it before reading the file, so that a change in the meantime shows."""

    def __init__(self, path: str) -> None:
        self.path, self.state, self.digest = path, FileState.of(path), ""

    def read(self) -> bytes:
        """A file that was read whole may later be written again with the same content."""
        data = read_file(self.path)
        self.digest = hashlib.sha256(data).hexdigest()
        return data

    def require_unchanged(self) -> None:
        """One that is gone has no new content; reading it says that it is gone."""
        now = FileState.of(self.path)
        if now in (self.state, MISSING):
            return
        if not (self._has_its_digest() if self.digest else now.differs_only_in_access(self.state)):
            raise SourceChanged(
                f"{self.path} has changed since the source was made; make the source again"
            )
        self.state = now

    def _has_its_digest(self) -> bool:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.digest
