"""Where the members of a tar file lie. Nothing is extracted."""

import tarfile
from collections.abc import Iterator

BLOCK, CHUNK = 512, 1 << 20


def members_of(path: str) -> Iterator[tuple[str, int, int]]:
    """The name, offset and length of each file in it."""
    places: dict[str, tuple[int, int]] = {}
    with open(path, "rb") as file:
        try:
            archive = tarfile.TarFile(fileobj=file)
        except (tarfile.TarError, ValueError):
            raise ValueError(
                f"{path} is not an uncompressed tar file; if it is compressed, which rules out "
                "random access, unpack it to a .tar"
            ) from None
        try:
            for member in archive:
                if member.islnk() and member.linkname in places:
                    places[member.name] = places[member.linkname]
                elif member.isreg() and not member.issparse() and member.size >= 0:
                    places[member.name] = member.offset_data, member.size
                elif member.isdir():
                    continue
                else:
                    raise ValueError(f"{member.name!r} is a link or a special file")
                yield member.name, *places[member.name]
        except (tarfile.TarError, ValueError) as error:
            raise ValueError(f"{path} cannot be read: {error}") from None

        # tarfile takes a broken header for the end, where there must be only zeros.
        file.seek(archive.offset)
        is_whole = file.read(BLOCK) == bytes(BLOCK)
        if not is_whole or any(x.strip(b"\0") for x in iter(lambda: file.read(CHUNK), b"")):
            raise ValueError(
                f"{path} is truncated, damaged or joined to another at byte {archive.offset}"
            )
