"""Opens shards, on a disk or in a store, with the index that lies beside them or one made anew."""

import contextlib
import fcntl
import hashlib
import io
import os
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from augfuse import _install, _native
from augfuse._files import replacing
from augfuse.sources import remote
from augfuse.sources.base import Parts, Paths, local_files, urls_in
from augfuse.sources.indexed import MISSING, IndexedFile, SourceChanged, read_file
from augfuse.sources.shard_index import DESCRIPTION, TABLE, UNFINISHED, Index, read_description
from augfuse.sources.shards import BLOCK, samples_in

Span = tuple[int, int, int]  # a member's block, length and checksum
Wanted = tuple[int, list[Span]]  # a shard, and some members of one sample
MOST_LINKS = 16  # from one sample to the same bytes, each of which is read
LARGEST_GAP = 1 << 16  # between two members that one request fetches
INDEXED_AT_ONCE, INDEXING_BYTES = 16, 4 << 20


@dataclass
class Shards:
    files: Sequence[IndexedFile] | Sequence[remote.File]
    parts: Parts
    index: Index
    names: Sequence[str] = ()  # of the samples, if their shards were read here
    facts: dict[str, Any] = field(default_factory=dict)  # that `augfuse pack` wrote


class OnDisk(Shards):
    files: Sequence[IndexedFile]

    def read(self, wanted: Sequence[Wanted]) -> list[bytes]:
        spans = [
            (path, block * BLOCK, length)
            for shard, members in wanted
            for path in [os.fsencode(self.files[shard].path)]
            for block, length, _ in members
        ]
        contents = _native.read_spans(spans)
        if any(data is None and span[2] for data, span in zip(contents, spans, strict=True)):
            raise OSError("it can no longer be read; has the shard been moved?")
        return [data or b"" for data in contents]


class InStore(Shards):
    files: Sequence[remote.File]

    def read(self, wanted: Sequence[Wanted]) -> list[bytes]:
        checksum = _checksum()
        runs = [(self.files[shard], run) for shard, members in wanted for run in _runs(members)]
        places = [_bounds(run) for _, run in runs]
        fetched = remote.together(
            file.read(start, end - start)
            for (file, _), (start, end) in zip(runs, places, strict=True)
        )
        contents = []
        for (file, run), (start, _), data in zip(runs, places, fetched, strict=True):
            for block, length, expected in run:
                contents.append(bytes(data[block * BLOCK - start :][:length]))
                if file.version is None and checksum(contents[-1]) != expected:
                    raise file.changed()
        return contents


def _checksum() -> Any:
    return _install.require("google_crc32c", "A packed shard", "google-crc32c").value


def _bounds(members: list[Span]) -> tuple[int, int]:
    return min(x[0] for x in members) * BLOCK, max(x[0] * BLOCK + x[1] for x in members)


def _runs(members: list[Span]) -> list[list[Span]]:
    """A sample's files are nearly always neighbours, and are then one request."""
    start, end = _bounds(members) if members else (0, 0)
    gaps = end - start - sum(length for _, length, _ in members)
    return [members] if members and gaps <= LARGEST_GAP else [[each] for each in members]


def _indexed(path: str, size: int, *opened: Any) -> tuple[Index, list[str]]:
    samples = samples_in(path, *opened)
    for name, members in samples:
        if sum(length for _, length in members.values()) > MOST_LINKS * size:
            raise ValueError(f"{path}, sample {name}: it is many links to the same files")
    tables = ({key: (*place, 0) for key, place in own.items()} for _, own in samples)
    return Index.of(tables, path), [name for name, _ in samples]


def _unfinished(folder: str) -> ValueError:
    return ValueError(f"{folder} is not fully packed; run the same `augfuse pack` again to finish")


def _listed_shards(description: dict[str, Any], folder: str) -> list[tuple[str, int, int]]:
    """The name, size and number of samples of each."""
    with contextlib.suppress(KeyError, TypeError, ValueError):
        shards = [(x["name"], int(x["bytes"]), int(x["samples"])) for x in description["shards"]]
        are_within = all(os.path.basename(name) == name and count >= 0 for name, _, count in shards)
        if are_within and sum(count for *_, count in shards) == description["samples"]:
            return shards
    raise ValueError(f"the index in {folder} is damaged")


def _packed_on_disk(folder: str) -> OnDisk:
    description = read_description(read_file(os.path.join(folder, DESCRIPTION)), folder)
    index = Index.from_stored(description, read_file(os.path.join(folder, TABLE)), folder)
    shards = _listed_shards(description, folder)
    files = [IndexedFile(os.path.join(folder, name)) for name, _, _ in shards]
    for file, (_, size, _) in zip(files, shards, strict=True):
        if file.state.size != size:
            fault = "is missing" if file.state == MISSING else "has changed since it was packed"
            raise SourceChanged(f"{file.path} {fault}")
    return OnDisk(files, Parts(count for *_, count in shards), index, facts=description)


def _on_disk(tars: Paths) -> OnDisk:
    one = os.path.abspath(os.path.expanduser(tars)) if isinstance(tars, (str, os.PathLike)) else ""
    paths = local_files(tars, ".tar")
    for folder in filter(None, {one, *map(os.path.dirname, paths)}):
        if os.path.exists(os.path.join(folder, UNFINISHED)):
            raise _unfinished(folder)
    if one and os.path.exists(os.path.join(one, DESCRIPTION)):
        return _packed_on_disk(one)
    files = list(map(IndexedFile, paths))
    found = [_indexed(x.path, x.state.size, io.FileIO(x.path)) for x in files]
    indices = [index for index, _ in found] or [Index.of([], "")]
    names = [name for _, own in found for name in own]
    return OnDisk(files, Parts(map(len, indices)), Index.joined(indices), names)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock dies with its holder."""
    with path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _kept_index(file: remote.File, home: Path) -> Index:
    """Of the processes that share `home`, one reads the shard while the others wait."""
    name = hashlib.sha256(repr((file.path, file.size, file.version)).encode()).hexdigest()[:32]
    description, table = (home / f"{name}.{ending}" for ending in ("json", "bin"))
    with _locked(home / f"{name}.lock"):
        with contextlib.suppress(OSError, ValueError):
            facts = read_description(description.read_bytes(), str(home))
            return Index.from_stored(facts, table.read_bytes(), str(home))
        index, _ = _indexed(file.path, file.size, file.open(), INDEXING_BYTES)
        for path, content in zip((description, table), index.stored(), strict=True):
            with replacing(path) as target:
                target.write(content)
        return index


def _in_store(urls: list[str], options: remote.Options) -> InStore:
    if len(urls) == 1 and not remote.Folder.holding(urls[0], options)[1].lower().endswith(".tar"):
        folder = remote.Folder.at(urls[0], options)
        if folder.read(UNFINISHED) is not None:
            raise _unfinished(folder.name)
        if (text := folder.read(DESCRIPTION)) is not None:
            description = read_description(text, folder.name)
            index = Index.from_stored(description, folder.read(TABLE), folder.name)
            shards = _listed_shards(description, folder.name)
            files = [remote.File(folder, name, size, None) for name, size, _ in shards]
            return InStore(files, Parts(count for *_, count in shards), index, facts=description)

    files = remote.files_at(urls, ".tar", options)
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "augfuse" / "shards"
    home.mkdir(parents=True, exist_ok=True)
    # Each process takes them in an order of its own, so that the ranks share the work.
    turns = random.Random(os.getpid()).sample(range(len(files)), len(files))
    with ThreadPoolExecutor(INDEXED_AT_ONCE) as pool:
        found = dict(
            zip(turns, pool.map(lambda i: _kept_index(files[i], home), turns), strict=True)
        )
    indices = [found[number] for number in range(len(files))] or [Index.of([], "")]
    return InStore(files, Parts(map(len, indices)), Index.joined(indices))


def open_shards(tars: Paths, options: remote.Options) -> OnDisk | InStore:
    urls = urls_in(tars)
    return _in_store(urls, options) if urls else _on_disk(tars)
