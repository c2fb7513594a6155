"""Where the samples of a tar file lie. Nothing is extracted."""

import io
import os
import re
import tarfile
from array import array
from collections import Counter
from collections.abc import Collection, Iterator

from augfuse.sources.indexed import IndexedFile
from augfuse.sources.walking import is_hidden

BLOCK, CHUNK = 512, 1 << 20
# The name of a sample ends at the first dot after the last slash.
MEMBER_NAME = re.compile(r"((?:.*/)?[^./]+)\.([^/]+)", re.DOTALL)
# What tarfile raises for a damaged header.
DAMAGE = (tarfile.TarError, ValueError, OverflowError, OSError, IndexError, RecursionError)
MOST_LINKS = 16  # from one sample to the same bytes, each of which is read

Members = dict[str, tuple[int, int]]  # by the ending of its name, each one's offset and length


class _Headers(io.BufferedReader):
    """tarfile reads as many bytes of long names and attributes as a header asks for."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= CHUNK:
            raise ValueError(f"a header says that it goes on for {size} bytes")
        return super().read(size)


def _members_of(path: str) -> Iterator[tuple[str, int, int]]:
    """The name, offset and length of each file in it."""
    places: dict[str, tuple[int, int]] = {}
    with _Headers(io.FileIO(path)) as file:
        try:
            archive = tarfile.TarFile(fileobj=file)
        except DAMAGE:
            raise ValueError(
                f"{path} is damaged, or not an uncompressed tar file; if it is compressed, which "
                "rules out random access, unpack it to a .tar"
            ) from None
        try:
            for member in iter(archive.next, None):
                member.pax_headers = {}  # tarfile keeps each member, with a copy of the global ones
                if member.islnk() and member.linkname in places:
                    places[member.name] = places[member.linkname]
                elif member.isreg() and not member.issparse() and member.size >= 0:
                    places[member.name] = member.offset_data, member.size
                elif member.isdir():
                    continue
                else:
                    raise ValueError(f"{member.name!r} is a link or a special file")
                yield member.name, *places[member.name]
        except DAMAGE as error:
            raise ValueError(f"{path} cannot be read: {error}") from None

        # tarfile takes a broken header for the end, where there must be only zeros.
        file.seek(archive.offset)
        is_whole = file.read(BLOCK) == bytes(BLOCK)
        if not is_whole or any(x.strip(b"\0") for x in iter(lambda: file.read(CHUNK), b"")):
            raise ValueError(
                f"{path} is truncated, damaged or joined to another at byte {archive.offset}"
            )


def _neighbours(path: str) -> list[tuple[str, Members]]:
    """Each run of files that share a name, and differ in their endings."""
    runs: list[tuple[str, Members]] = []
    for member, offset, length in _members_of(path):
        parts = MEMBER_NAME.fullmatch(member)
        if not parts or any(is_hidden(x) for x in member.split("/") if x not in (".", "..")):
            continue
        name, key = parts[1], parts[2].lower()
        if not runs or runs[-1][0] != name or key in runs[-1][1]:
            runs.append((name, {}))
        runs[-1][1][key] = offset, length
    return runs


def _samples(path: str) -> list[tuple[str, Members]]:
    """A sample's files may lie apart, unless its name is used again: then only neighbours join."""
    runs = _neighbours(path)
    uses = Counter((name, key) for name, members in runs for key in members)
    reused = {name for (name, _), count in uses.items() if count > 1}
    samples: dict[str | int, tuple[str, Members]] = {}
    for place, (name, members) in enumerate(runs):
        samples.setdefault(place if name in reused else name, (name, {}))[1].update(members)
    return list(samples.values())


class Shard:
    """Its samples, with those of their files that end in one of `keys`."""

    def __init__(self, path: str, keys: Collection[str] | None) -> None:
        self.file, self._encoded_path = IndexedFile(path), os.fsencode(path)
        self.names: list[str] = []
        self.keys: list[tuple[str, ...]] = []
        self._starts, self._places = array("q"), array("q")
        kinds: dict[tuple[str, ...], tuple[str, ...]] = {}  # samples share their equal keys
        for name, members in _samples(path):
            own = tuple(sorted(key for key in members if keys is None or key in keys))
            if sum(members[key][1] for key in own) > MOST_LINKS * self.file.state.size:
                raise ValueError(f"{path}, sample {name}: it is many links to the same files")
            self.names.append(name)
            self.keys.append(kinds.setdefault(own, own))
            self._starts.append(len(self._places))
            self._places.extend(number for key in own for number in members[key])

    def spans(self, sample: int) -> list[tuple[bytes, int, int]]:
        """The path, offset and length of each of its files, in the order of its keys."""
        start, places = self._starts[sample], self._places
        ends = range(start, start + 2 * len(self.keys[sample]), 2)
        return [(self._encoded_path, places[i], places[i + 1]) for i in ends]
