"""Finds a dataset's cache, or builds it, and makes sure that it is of that dataset."""

import contextlib
import errno
import hashlib
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.calls.samples import Sample, SampleMaker
from augfuse.loader.batches.schema import Schema
from augfuse.loader.cache import agreement
from augfuse.loader.cache.corrections import READING, may_have_been_misread
from augfuse.loader.cache.filling import Filler
from augfuse.loader.cache.store import Entry, Failure, Plan, Store, open_or_build
from augfuse.loader.faults import BadSample
from augfuse.loader.reading.pools import Threads
from augfuse.loader.reading.reader import Reader
from augfuse.loader.stages import Stages, examples_of, make_pool, spread_ids
from augfuse.sources import Source
from augfuse.sources.wrappers import name_of, selection_of


def _fingerprint(stages: Stages, dataset: Any, key: str | None, filler: Filler) -> str:
    """Released caches are found by this, so a new setting joins it only if it is given."""
    maker = stages.reader.maker
    sizes = [(*np.ravel(step.size or 0).tolist(), 0)[:2] for step in filler.resizes]
    is_source = isinstance(dataset, Source) or key is None
    identity = stages.reader.dataset.fingerprint() if is_source else len(dataset)
    on_gpu = stages.framework.decodes_on_gpu
    facts = [identity, key, sizes, stages.wishes.dtype, maker.reading.channels, on_gpu]
    for step in filler.resizes:
        if (step.interpolation, step.max_size) != ("bilinear", None):
            facts.append((step.interpolation, step.max_size))
        if not step.antialias:
            facts.append(("aliased", step.align_corners))
    if maker.reading.exif == "ignore":
        facts.append("exif ignored")
    if maker.recipe.program.takes_volumes:
        facts.append("volumes")
    if images := sorted(name for name, role in maker.recipe.field_roles.items() if role == "image"):
        facts.append(images)
    return hashlib.sha256(repr(tuple(facts)).encode()).hexdigest()


class Cached(Source):
    """A store, and the samples that were decoded again because an earlier release misread them."""

    def __init__(self, dataset: object, store: Store, corrections: Store | None = None) -> None:
        self._dataset, self.store, self._corrections = dataset, store, corrections
        ids = corrections.notes["ids"] if corrections else []
        self.corrected = {index: row for row, index in enumerate(ids)}

    def __len__(self) -> int:
        return self.store.samples

    def entry(self, index: int) -> Entry:
        if self._corrections and index in self.corrected:
            return self._corrections[self.corrected[index]]
        return self.store[index]

    def __getitem__(self, index: int) -> dict[str, Any]:
        if isinstance(entry := self.entry(index), Failure):
            raise BadSample(entry.cause)
        return entry

    def name(self, index: int) -> str:
        return name_of(self._dataset, index)

    def _identity(self) -> tuple[Iterable[str], Any]:
        return (), self.store.fingerprint


class _Opening:
    def __init__(
        self, stages: Stages, dataset: Any, root: Path, key: str | None, filler: Filler
    ) -> None:
        self.dataset, self.reader, self.filler = dataset, stages.reader, filler
        self.count, self.fingerprint = len(dataset), _fingerprint(stages, dataset, key, filler)
        self.folder = root / f"augfuse-{self.fingerprint[:24]}"
        self.selection = selection_of(dataset)
        self.has_built = False

    def _fill(self, ids: Sequence[int]) -> Iterator[Entry]:
        """States the size first, and refuses at once what the disk cannot hold."""
        self.has_built = True
        if not ids:
            return
        tqdm = _install.require("tqdm", "The cache", "tqdm").tqdm
        examples = self.filler.trial([ids[i] for i in spread_ids(len(ids), self.reader)])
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
        if index in store.failures and not store.notes:
            return self._is_readable(index)
        return may_have_been_misread(self.reader, index, store)

    def _require_agreement(
        self, stores: Cached, ids: Sequence[int], doubtful: Collection[int] = ()
    ) -> None:
        """Of the `doubtful` samples, only the fields that were never decoded are compared."""
        is_other_part = stores.store.notes.get("selection", self.selection) != self.selection
        cached = {
            index: entry for index in ids if not isinstance(entry := stores.entry(index), Failure)
        }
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

    def _corrected(self, store: Store) -> Cached:
        """Leaves the old files as they are, and stores what differs in a folder beside them."""
        # Another dataset's samples must not get into the corrections, so this comes first.
        probes = spread_ids(self.count, self.reader)
        self._require_agreement(
            Cached(self.dataset, store), probes, [i for i in probes if self._is_misread(store, i)]
        )
        ids: list[int] = []

        def plan() -> Plan:
            ids.extend(index for index in range(self.count) if self._is_misread(store, index))
            return Plan({"reading": READING, "ids": ids}, len(ids), self._fill(ids))

        folder = self.folder / "corrections"
        try:
            corrections = open_or_build(
                folder, self.fingerprint, plan, lambda x: x.notes["reading"] >= READING
            )
        except OSError as error:
            # A cache that others keep may be read-only, and needs nothing written if all is right.
            if error.errno not in (errno.EROFS, errno.EACCES) or plan().samples:
                raise
            return Cached(self.dataset, store)
        stores, ids = Cached(self.dataset, store, corrections), corrections.notes["ids"]
        if not self.has_built:
            self._require_agreement(stores, [ids[i] for i in spread_ids(len(ids), self.reader)])
        return stores

    def stores(self) -> Cached:
        def plan() -> Plan:
            notes = {"reading": READING, "selection": self.selection}
            return Plan(notes, self.count, self._fill(range(self.count)))

        def is_current(store: Store) -> bool:
            """A read that failed once, on a network drive say, is not held against its sample. In a
            cache without notes, such samples are tried again among its corrections."""
            failures = store.failures.items() if store.notes else ()
            return not any(why.is_unread and self._is_readable(index) for index, why in failures)

        store = open_or_build(self.folder, self.fingerprint, plan, is_current)
        if store.notes.get("reading", 1) < READING:
            return self._corrected(store)
        if not self.has_built:
            self._require_agreement(
                Cached(self.dataset, store), spread_ids(self.count, self.reader)
            )
        return Cached(self.dataset, store)


def cached(stages: Stages, dataset: Any, root: Path, key: str | None) -> Stages:
    """The same stages, but reading from the cache, which is first filled if it has to be."""
    with contextlib.closing(make_pool(stages.reader, stages.num_workers, stages.threads)) as pool:
        filler = Filler(stages, pool)
        source = _Opening(stages, dataset, root, key, filler).stores()
        examples = filler.examples
    # A store holds bare arrays. The dataset's own samples say what kind of label each was.
    roles = {field.path: field.role for sample in examples for field in sample.fields}
    roles |= {str(sample.key): "image" for sample in examples}
    recipe = stages.wishes.recipe.changed(roles=roles)
    reader = Reader(source, SampleMaker(recipe, stages.reader.maker.reading))
    examples = examples or examples_of(Threads(reader, 1), stages.skips)
    return replace(
        stages, reader=reader, schema=Schema(examples, stages.wishes, has_axes_last=True)
    )
