"""Writes a source as shards whose JPEGs let a decoder skip what a crop does not need."""

import collections
import contextlib
import fcntl
import json
import os
import shutil
import sys
import tarfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from augfuse import _install, _native
from augfuse._files import replacing
from augfuse.formats import read_header
from augfuse.sources import packed_fields
from augfuse.sources.base import PathLike, Source
from augfuse.sources.indexed import SourceChanged
from augfuse.sources.shard_index import DESCRIPTION, TABLE, UNFINISHED, Index, Member
from augfuse.sources.shards import BLOCK
from augfuse.sources.web_dataset import PROBES, WebDataset

SHARD_BYTES = 1 << 29
WEIGHED_SAMPLES, AHEAD_BYTES = 64, 1 << 28


class _Packed(NamedTuple):
    files: dict[str, bytes]
    fault: str | None = None  # with files, it is stored all the same


def _packed(source: Source, index: int) -> _Packed:
    try:
        sample = source[index]
        if not isinstance(image := sample["image"], bytes):
            raise TypeError(f"pack takes a source of image files, not {type(source).__name__}")
        fault = None
        try:
            if read_header(image).is_ordinary_jpeg:
                sample = sample | {"image": _native.jpeg_with_restart_markers(image) or image}
            elif image.startswith(b"\xff\xd8") and not _native.jpeg_segments(image)[5]:
                fault = "it is damaged and cannot be decoded: it is truncated"
        except ValueError as error:
            fault = str(error)
        return _Packed(packed_fields.files_of(sample), fault)
    except SourceChanged:
        raise
    except (ValueError, FileNotFoundError, IsADirectoryError) as error:
        return _Packed({}, str(error))


def _stored_size(files: dict[str, bytes]) -> int:
    return sum(BLOCK + -(-len(data) // BLOCK) * BLOCK for data in files.values())


def _in_order(
    work: Callable[[int], _Packed], ids: range, threads: int, ahead: int
) -> Iterator[_Packed]:
    pending = collections.deque[Future[_Packed]]()
    with ThreadPoolExecutor(threads) as pool:
        for index in ids:
            pending.append(pool.submit(work, index))
            if len(pending) > ahead:
                yield pending.popleft().result()
        yield from (each.result() for each in pending)


def _append(tar: IO[bytes], name: str, files: dict[str, bytes]) -> dict[str, Member]:
    checksum = _install.require("google_crc32c", "augfuse pack", "google-crc32c").value
    members = {}
    for key, data in sorted(files.items()):
        header = tarfile.TarInfo(f"{name}.{key}")
        header.size = len(data)
        tar.write(header.tobuf())
        members[key] = tar.tell(), len(data), checksum(data)
        tar.write(data)
        tar.write(bytes(-len(data) % BLOCK))
    return members


def _facts_of(source: Source) -> dict[str, Any]:
    """What a loader asks of a source beside its samples."""
    refusals = {}
    for name, recipe in PROBES.items():
        try:
            source.check_recipe(recipe)
        except ValueError as error:
            refusals[name] = str(error)
    lists = {name: getattr(source, name, None) for name in ("classes", "category_ids")}
    return {
        **{name: list(values) for name, values in lists.items() if values},
        "roles": dict(source.roles),
        "ragged": list(source.ragged),
        "box_format": source.box_format,
        "keypoint_flip": {name: list(map(int, x)) for name, x in source.keypoint_flip.items()},
        "refusals": refusals,
    }


class _Packing:
    """Each finished shard has a note of its own beside it, so that a later run can go on."""

    def __init__(self, source: Source, folder: Path, threads: int) -> None:
        self.source, self.folder, self.threads = source, folder, threads
        self.tqdm = _install.require("tqdm", "augfuse pack", "tqdm").tqdm
        ids = np.linspace(0, len(source) - 1, min(len(source), WEIGHED_SAMPLES)).astype(int)
        with ThreadPoolExecutor(threads) as pool:
            sizes = list(pool.map(lambda i: _stored_size(_packed(source, i).files), ids.tolist()))
        self.sample_bytes = max(int(np.mean(sizes)), BLOCK)

    def plan(self, shard_bytes: int) -> list[range]:
        wanted = {"source": self.source.fingerprint(), "samples": len(self.source)}
        marker = self.folder / UNFINISHED
        if marker.exists():
            plan = json.loads(marker.read_bytes())
            if {name: plan[name] for name in wanted} != wanted:
                raise ValueError(
                    f"{self.folder} was begun from another source, or this one has changed since; "
                    "empty the folder to start again"
                )
        elif set(os.listdir(self.folder)) - {f"{UNFINISHED}.partial"}:
            raise ValueError(f"{self.folder} is not empty")
        else:
            plan = wanted | {"samples_in_a_shard": max(shard_bytes // self.sample_bytes, 1)}
            with replacing(marker) as file:
                file.write(json.dumps(plan).encode())
        ids, each = range(len(self.source)), plan["samples_in_a_shard"]
        return [ids[start : start + each] for start in ids[::each]]

    def shard(self, number: int) -> Path:
        return self.folder / f"shard-{number:06}.tar"

    def note(self, number: int) -> Path:
        return self.shard(number).with_suffix(".done")

    def announce(self, samples: int) -> None:
        needed, free = samples * self.sample_bytes, shutil.disk_usage(self.folder).free
        size, room = (self.tqdm.format_sizeof(count, "B") for count in (needed, free))
        if needed > free:
            raise OSError(f"packing needs about {size}, but {self.folder} has {room} free")
        print(
            f"augfuse: packing {samples:,} samples, about {size}, into {self.folder}",
            file=sys.stderr,
        )

    def write(self, number: int, ids: range, progress: Any) -> None:
        ahead = min(4 * self.threads, max(AHEAD_BYTES // self.sample_bytes, self.threads))
        samples, faults = [], {}
        with replacing(self.shard(number)) as tar:
            results = _in_order(lambda i: _packed(self.source, i), ids, self.threads, ahead)
            for index, (files, fault) in zip(ids, results, strict=True):
                samples.append(_append(tar, f"{index:09}", files))
                if fault:
                    faults[index] = f"{self.source.name(index)}: {fault}"
                progress.update()
            tar.write(bytes(2 * BLOCK))
        with replacing(self.note(number)) as file:
            file.write(json.dumps({"samples": samples, "faults": faults}).encode())

    def finish(self, count: int) -> None:
        indices, faults, shards = [], dict[str, str](), []
        for number in range(count):
            note, path = json.loads(self.note(number).read_bytes()), self.shard(number)
            indices.append(Index.of(note["samples"], str(path)))
            faults |= note["faults"]
            shards.append(
                {"name": path.name, "bytes": path.stat().st_size, "samples": len(indices[-1])}
            )
        description, table = Index.joined(indices).stored(
            shards=shards, bad=faults, **_facts_of(self.source)
        )
        for name, content in ((TABLE, table), (DESCRIPTION, description)):
            with replacing(self.folder / name) as file:
                file.write(content)
        (self.folder / UNFINISHED).unlink()
        for number in range(count):
            self.note(number).unlink()


@contextlib.contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another process is packing into {folder}") from None
        yield
    finally:
        os.close(handle)


def pack(
    source: Source, folder: PathLike, *, shard_bytes: int = SHARD_BYTES, threads: int | None = None
) -> WebDataset:
    """Writes a source of image files into `folder` as WebDataset shards, and opens those.

    Order, classes and labels are kept, and so is every pixel: JPEGs are only transcoded, so that
    the loader can skip what a crop does not need. Bad samples keep their ids, and the result's
    `bad` names them. A run that was stopped goes on where it was.

    shard_bytes: about how large a shard is. threads: by default, one for each core.
    """
    folder = Path(folder).expanduser()
    packing = _Packing(source, folder, threads or len(os.sched_getaffinity(0)))
    with _alone_in(folder):
        shards = packing.plan(shard_bytes)
        left = {n: ids for n, ids in enumerate(shards) if not packing.note(n).exists()}
        count = sum(map(len, left.values()))
        packing.announce(count)
        with packing.tqdm(
            total=len(source), initial=len(source) - count, unit=" samples"
        ) as progress:
            for number, ids in left.items():
                packing.write(number, ids, progress)
        packing.finish(len(shards))
    return WebDataset(folder)
