"""Where the samples of a tar file lie. Nothing is extracted."""

import io
import re
import tarfile
from collections import Counter
from collections.abc import Iterable, Iterator

from augfuse.sources.indexed import SourceChanged
from augfuse.sources.walking import is_hidden

BLOCK, CHUNK = 512, 1 << 20
# The name of a sample ends at the first dot after the last slash.
MEMBER_NAME = re.compile(r"((?:.*/)?[^./]+)\.([^/]+)", re.DOTALL)
# What tarfile raises for a damaged header.
DAMAGE = (tarfile.TarError, ValueError, OverflowError, OSError, IndexError, RecursionError)

Members = dict[str, tuple[int, int]]  # by the ending of its name, each one's offset and length


class _Headers(io.BufferedReader):
    """tarfile reads as many bytes of long names and attributes as a header asks for."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= CHUNK:
            raise ValueError(f"a header says that it goes on for {size} bytes")
        return super().read(size)


def _members_of(
    path: str, opened: io.RawIOBase, buffer_size: int
) -> Iterator[tuple[str, int, int]]:
    """The name, offset and length of each file in it."""
    places: dict[str, tuple[int, int]] = {}
    with _Headers(opened, buffer_size) as file:
        try:
            archive = tarfile.TarFile(fileobj=file)
        except SourceChanged:
            raise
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
        except SourceChanged:
            raise
        except DAMAGE as error:
            raise ValueError(f"{path} cannot be read: {error}") from None

        # tarfile takes a broken header for the end, where there must be only zeros.
        file.seek(archive.offset)
        is_whole = file.read(BLOCK) == bytes(BLOCK)
        if not is_whole or any(x.strip(b"\0") for x in iter(lambda: file.read(CHUNK), b"")):
            raise ValueError(
                f"{path} is truncated, damaged or joined to another at byte {archive.offset}"
            )


def _neighbours(files: Iterable[tuple[str, int, int]]) -> list[tuple[str, Members]]:
    """Each run of files that share a name, and differ in their endings."""
    runs: list[tuple[str, Members]] = []
    for member, offset, length in files:
        parts = MEMBER_NAME.fullmatch(member)
        if not parts or any(is_hidden(x) for x in member.split("/") if x not in (".", "..")):
            continue
        name, key = parts[1], parts[2].lower()
        if not runs or runs[-1][0] != name or key in runs[-1][1]:
            runs.append((name, {}))
        runs[-1][1][key] = offset, length
    return runs


def samples_in(
    path: str, opened: io.RawIOBase, buffer_size: int = io.DEFAULT_BUFFER_SIZE
) -> list[tuple[str, Members]]:
    """A sample's files may lie apart, unless its name is used again: then only neighbours join."""
    runs = _neighbours(_members_of(path, opened, buffer_size))
    uses = Counter((name, key) for name, members in runs for key in members)
    reused = {name for (name, _), count in uses.items() if count > 1}
    samples: dict[str | int, tuple[str, Members]] = {}
    for place, (name, members) in enumerate(runs):
        samples.setdefault(place if name in reused else name, (name, {}))[1].update(members)
    return list(samples.values())
