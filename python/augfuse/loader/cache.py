"""Decoding once: fills a store from a dataset, and reads samples back from it."""

import contextlib
import errno
import hashlib
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.loader import agreement, workers
from augfuse.loader.columns import Loaded
from augfuse.loader.corrections import may_have_been_misread
from augfuse.loader.filling import LABELLED_SIZE, Filler
from augfuse.loader.graph import Graph
from augfuse.loader.producer import Producer, spread_ids
from augfuse.loader.reading import Reader
from augfuse.loader.samples import BadSample, Sample
from augfuse.loader.schema import Schema
from augfuse.loader.store import Entry, Failure, Store, open_or_build
from augfuse.sources import Source
from augfuse.transforms import Resize

# Caches without this note are of release 0.1.0, which misread some kinds of file.
READING = {"reading": 2}


def _opening_resize(producer: Producer) -> list[Resize]:
    """The recipe runs whole on cached pixels too, and skips the resize that they have had."""
    step = producer.reader.maker.recipe.opening_step
    return [step] if isinstance(step, Resize) else []


def _fingerprint(producer: Producer, key: str | None) -> str:
    """Released caches are found by this, so a new setting joins it only if it is given."""
    source, maker = producer.reader.dataset, producer.reader.maker
    resizes = _opening_resize(producer)
    sizes = [(*np.ravel(step.size or 0).tolist(), 0)[:2] for step in resizes]
    identity = source.fingerprint() if isinstance(source, Source) else len(source)
    facts: list[Any] = [
        identity,
        key,
        sizes,
        producer.dtype,
        maker.reading.channels,
        producer.gpu is not None,
    ]
    for step in resizes:
        if (step.interpolation, step.max_size) != ("bilinear", None):
            facts.append((step.interpolation, step.max_size))
    if maker.reading.exif == "ignore":
        facts.append("exif ignored")
    if images := sorted(name for name, role in maker.recipe.field_roles.items() if role == "image"):
        facts.append(images)
    return hashlib.sha256(repr(tuple(facts)).encode()).hexdigest()


class CachedReader(Reader):
    def __init__(self, reader: Reader, stores: "_Stores") -> None:
        super().__init__(reader.dataset, reader.maker)
        self._stores, self.is_fixed = stores, True

    def _read_together(self, ids: list[int]) -> list[Any]:
        return []

    def load(self, index: int, item: Any = None) -> Loaded:
        fields = self._stores[index]
        if isinstance(fields, Failure):
            return BadSample(fields.cause)
        size = fields.pop(LABELLED_SIZE, None)
        return self.maker.make(fields, None if size is None else (int(size[-2]), int(size[-1])))


class _Stores:
    """A cache, and the samples that were decoded again because an earlier release misread them."""

    def __init__(self, store: Store, corrections: Store | None = None) -> None:
        self.store, self.corrections = store, corrections
        ids = corrections.notes["ids"] if corrections else []
        self.corrected = {index: row for row, index in enumerate(ids)}

    def __getitem__(self, index: int) -> Entry:
        if self.corrections and index in self.corrected:
            return self.corrections[self.corrected[index]]
        return self.store[index]


class _Opening:
    def __init__(self, producer: Producer, root: Path, key: str | None) -> None:
        self.reader, self.filler = producer.reader, Filler(producer, _opening_resize(producer))
        self.count, self.fingerprint = len(self.reader.dataset), _fingerprint(producer, key)
        self.folder = root / f"augfuse-{self.fingerprint[:24]}"
        self.selection = agreement.selection_of(self.reader.dataset)
        self.has_built = False

    def _fill(self, ids: Sequence[int]) -> Iterator[Entry]:
        """States the size first, and refuses at once what the disk cannot hold."""
        self.has_built = True
        if not ids:
            return
        tqdm = _install.require("tqdm", "The cache", "tqdm").tqdm
        examples = self.filler.trial([ids[i] for i in spread_ids(len(ids))])
        sizes = [sum(np.asarray(x).nbytes for x in entry.values()) for entry in examples.values()]
        needed, free = np.mean(sizes or [0]) * len(ids), shutil.disk_usage(self.folder).free
        size, room = (tqdm.format_sizeof(count, "B") for count in (needed, free))
        if needed > free:
            advice = "open the recipe with a Resize, or use another disk"
            raise OSError(errno.ENOSPC, f"it needs about {size}, but {room} is free; {advice}")
        print(
            f"augfuse: caching {len(ids):,} samples, about {size}, in {self.folder}",
            file=sys.stderr,
        )
        yield from tqdm(self.filler.entries(ids), total=len(ids), unit=" samples")

    def _is_readable(self, index: int) -> bool:
        return isinstance(self.reader.load(index), Sample)

    def _is_misread(self, store: Store, index: int) -> bool:
        if index in store.failures:
            return self._is_readable(index)
        return may_have_been_misread(self.reader, index, store.names)

    def _require_agreement(
        self, stores: _Stores, ids: Sequence[int], doubtful: Collection[int] = ()
    ) -> None:
        """Of the `doubtful` samples, only the fields that were never decoded are compared."""
        is_other_part = stores.store.notes.get("selection", self.selection) != self.selection
        cached = {index: entry for index in ids if not isinstance(entry := stores[index], Failure)}
        for index in cached.keys() & set(doubtful):
            cached[index] = {k: v for k, v in cached[index].items() if k not in ("image", "mask")}
        fault = "its subset's indices differ"
        if not is_other_part:
            fault = agreement.mismatch(cached, self.filler, are_whole=not doubtful)
        if fault:
            raise ValueError(
                f"the cache in {self.folder} is of other data: {fault}. Give each dataset, and "
                "each fold, a cache_key of its own, and change the key whenever the samples change"
            )

    def _corrected(self, store: Store) -> _Stores:
        """Leaves the old files as they are, and stores what differs in a folder beside them."""
        # Another dataset's samples must not get into the corrections, so this comes first.
        probes = spread_ids(self.count)
        self._require_agreement(
            _Stores(store), probes, [i for i in probes if self._is_misread(store, i)]
        )
        ids: list[int] = []

        def plan() -> tuple[dict[str, Any], int, Iterator[Entry]]:
            ids.extend(index for index in range(self.count) if self._is_misread(store, index))
            return READING | {"ids": ids}, len(ids), self._fill(ids)

        folder = self.folder / "corrections"
        try:
            corrections = open_or_build(folder, self.fingerprint, plan, lambda _: False)
        except OSError as error:
            # A cache that others keep may be read-only, and needs nothing written if all is right.
            if error.errno not in (errno.EROFS, errno.EACCES) or plan()[1]:
                raise
            return _Stores(store)
        stores, ids = _Stores(store, corrections), corrections.notes["ids"]
        if not self.has_built:
            self._require_agreement(stores, [ids[i] for i in spread_ids(len(ids))])
        return stores

    def stores(self) -> _Stores:
        def plan() -> tuple[dict[str, Any], int, Iterator[Entry]]:
            return (
                READING | {"selection": self.selection},
                self.count,
                self._fill(range(self.count)),
            )

        with contextlib.closing(self.filler):
            store = open_or_build(self.folder, self.fingerprint, plan, self._is_readable)
            if "reading" not in store.notes:
                return self._corrected(store)
            if not self.has_built:
                self._require_agreement(_Stores(store), spread_ids(self.count))
            return _Stores(store)


def cached(producer: Producer, root: Path, key: str | None) -> Producer:
    """A producer that reads from the cache, which `producer` first fills if it has to."""
    opening = _Opening(producer, root, key)
    reader = CachedReader(producer.reader, opening.stores())
    # A store holds bare arrays. The dataset's own samples say what kind of label each was.
    fresh = opening.filler.schema()
    if fresh is not None:
        roles = {path: label.role for path, label in fresh.labels.items()}
        reader.maker = reader.maker.with_roles(roles | dict.fromkeys(fresh.images, "image"))

    def graph(schema: Schema) -> Graph:
        made = producer.make_graph(schema if fresh is None else schema.with_types_of(fresh))
        return replace(made, is_resized=bool(_opening_resize(producer)))

    return replace(
        producer,
        reader=reader,
        make_graph=graph,
        make_pool=lambda reader: workers.Threads(reader, 1),
    )
