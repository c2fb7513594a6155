"""Runs an epoch's steps through the stages, ahead of the caller.

Steps are read by a pool, augmented on one thread of the loader's and collated on another. A bad
sample travels through them as a value, and is raised or logged only when its batch is due.
"""

import contextlib
import copy
import itertools
import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augfuse.calls.samples import Sample
from augfuse.calls.stages import mixes_label, require_mixable
from augfuse.loader import seeding
from augfuse.loader.batches.augmenting import Augmented, Augmenter
from augfuse.loader.batches.collating import Batch, collate
from augfuse.loader.batches.frameworks import Leaf, Numpy
from augfuse.loader.batches.schema import Schema, Wishes, needs_more_samples
from augfuse.loader.blocks import Blocks, Started, start_of_block
from augfuse.loader.faults import BadSample, Tally, commonest_cause
from augfuse.loader.order.ranks import Comparison
from augfuse.loader.order.steps import Order, Rows
from augfuse.loader.reading.pools import Distant, Inline, Read, Threads
from augfuse.loader.reading.reader import Loaded, Reader
from augfuse.loader.reading.streams import read_stream, require_own_share
from augfuse.loader.reading.workers import Processes
from augfuse.sources import Source

logger = logging.getLogger("augfuse")

STEPS_AHEAD = 2
MOST_SPARES = 1000
EXAMPLES, EXAMPLE_VOLUMES = 32, 3  # a volume may take seconds and a gigabyte
Collated = tuple[Augmented, Batch | None, Any]  # with the framework's mark


def spread_ids(count: int, reader: Reader) -> list[int]:
    """A few ids from the first to the last."""
    most = EXAMPLE_VOLUMES if reader.maker.recipe.program.takes_volumes else EXAMPLES
    ids: list[int] = np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
    return ids


def _spares(pool: Inline, seed: int) -> Iterator[Read]:
    """The first samples, and then some spread over the rest."""
    count = len(pool.reader.dataset)
    spread = range(MOST_SPARES // 10, count, max(count // MOST_SPARES, 1))
    for index in itertools.chain(range(min(count, MOST_SPARES // 10)), spread):
        yield Read.of(Rows.of([index]), pool.load([index], seed))


def require_skippable(faults: Iterable[Loaded], skips: bool) -> None:
    for fault in faults:
        if isinstance(fault, BadSample) and not (skips and fault.is_skippable):
            raise fault


def _examples(
    opening: Iterable[Loaded], more: Callable[[], list[Loaded]], skips: bool
) -> list[Sample]:
    """The first good sample, and if need be some more."""
    faults = []
    for first in opening:
        if isinstance(first, Sample):
            others = more() if needs_more_samples(first) else []
            require_skippable(others, skips=True)
            return [first, *(sample for sample in others if isinstance(sample, Sample))]
        require_skippable([first], skips)
        faults.append(first)
    raise BadSample(f"none of the samples tried could be loaded; {commonest_cause(faults)}")


def examples_of(pool: Inline, skips: bool) -> list[Sample]:
    """Of a map-style dataset. They do not depend on the rank, the epoch or the seed."""
    opening = (read.samples()[0] for read in _spares(pool, 0))
    ids = spread_ids(len(pool.reader.dataset), pool.reader)
    return _examples(opening, lambda: pool.load(ids, 0), skips)


def make_pool(reader: Reader, num_workers: int, threads: int) -> Inline:
    own = Reader(reader.dataset, reader.maker)  # two loops over a stream must not share its place
    if isinstance(reader.dataset, Source):
        return Distant(own) if reader.dataset.rows_ahead else Threads(own, threads)
    return Processes(own, num_workers) if num_workers else Inline(own)


@dataclass
class Stages:
    reader: Reader
    framework: Numpy
    wishes: Wishes
    skips: bool
    threads: int
    num_workers: int
    keeps_workers: bool
    gives_repeats: bool
    skipped: dict[int, BadSample]
    schema: Schema | None = None
    _idle_pool: Inline | None = field(default=None, init=False)

    def close(self) -> None:
        pool, self._idle_pool = self._idle_pool, None
        if pool is not None:
            pool.close()

    @contextlib.contextmanager
    def _pool(self, seed: int, epoch: int | None = None) -> Iterator[Inline]:
        """Each loop has one of its own, which may be kept if the loop leaves it no work."""
        pool, self._idle_pool = self._idle_pool, None
        if pool is None or pool.is_inherited:
            pool = make_pool(self.reader, self.num_workers, self.threads)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(pool.close)
            pool.start_epoch(seed, epoch)
            yield pool
            if self.keeps_workers:
                self.close()
                cleanup.pop_all()
                self._idle_pool = pool

    def from_steps(
        self, steps: list[Rows], first_step: int, epoch: int, seed: int, is_shuffled: bool
    ) -> Iterator[Any]:
        """`seed` is for any randomness inside the dataset."""
        if first_step >= len(steps):
            return
        with self._pool(seed) as pool:
            self.schema = self.schema or Schema(examples_of(pool, self.skips), self.wishes)
            program = self.framework.recipe.in_epoch(epoch).program
            block = program.mosaic[1] if program.mosaic and program.draws_mosaic else 0
            first_read, first_row = (
                start_of_block(steps, first_step, block) if block else (first_step, 0)
            )
            seeds = (seeding.derive(seed, step) for step in itertools.count(first_read))
            reads = pool.read(zip(steps[first_read:], seeds, strict=False), block)
            tally = Tally(sum(map(len, steps)), is_shuffled)
            loop = _Loop(self, epoch, lambda: _spares(pool, seed), tally)
            yield from loop.batches(reads, first_row, first_step - first_read)

    def from_stream(self, order: Order, epoch: int, seed: int, told: int | None) -> Iterator[Any]:
        """`told` is the epoch that the dataset was set to, which kept workers must hear too."""
        with self._pool(seed, told) as pool:
            reads = read_stream(pool, order)
            # There is no random access, so the first samples are kept as spares and examples.
            opening: list[Read] = []
            spares: list[tuple[Rows, Loaded]] = []
            for read in itertools.islice(reads, MOST_SPARES):
                opening.append(read)
                good = [(i, x) for i, x in enumerate(read.samples()) if isinstance(x, Sample)]
                for row, sample in good[: EXAMPLES - len(spares)] if self.skips else ():
                    spares.append((read.rows[row : row + 1], copy.deepcopy(sample)))
                if not self.skips or len(spares) == EXAMPLES:
                    break
            if not opening:
                return

            def so_far() -> list[Loaded]:
                return [sample for read in opening for sample in read.samples()]

            def more() -> list[Loaded]:
                opening.extend(itertools.islice(reads, EXAMPLES // order.batch_size))
                return so_far()[-2 * EXAMPLES :]

            if self.schema is None:
                comparison = Comparison(type(self.reader.dataset).__name__)
                if comparison.is_due(order.world_size):
                    require_own_share(comparison, [x for x in more() if isinstance(x, Sample)])
                self.schema = Schema(_examples(so_far(), more, self.skips), self.wishes)

            def spare_reads() -> Iterator[Read]:
                return (Read.of(rows, [copy.deepcopy(sample)]) for rows, sample in spares)

            loop = _Loop(self, epoch, spare_reads, Tally(None, False))
            yield from loop.batches(itertools.chain(opening, reads))


class _Loop:
    def __init__(
        self, stages: Stages, epoch: int, spares: Callable[[], Iterator[Read]], tally: Tally
    ) -> None:
        assert stages.schema is not None
        self._stages, self._epoch, self._spares, self._tally = stages, epoch, spares, tally
        self._framework, self._schema = stages.framework, stages.schema
        recipe, engine = stages.framework.recipe.in_epoch(epoch), stages.framework.engine
        self._augmenter = Augmenter(engine, recipe, self._schema, stages.reader, epoch)
        if recipe.program.mixes:
            require_mixable(mixes_label(recipe, self._schema.stacking), self._schema.mixes_objects)

    def _working(self, work: Callable[..., Any], *arguments: Any) -> Any:
        with self._framework.working():
            return work(*arguments)

    def _augment(self, read: Read) -> Augmented:
        try:
            with self._framework.working():
                return self._augmenter.run(read.rows, read.samples())
        finally:
            read.release()

    def _collate(self, step: Augmented) -> Collated:
        require_skippable((step.faults[row] for row in sorted(step.faults)), self._stages.skips)
        if not step.images:
            return step, None, None
        with self._framework.working():
            name = self._stages.reader.name
            batch = collate(step, self._schema, self._augmenter.recipe, self._epoch, name)
            if self._stages.gives_repeats:
                batch.setdefault("repeat", Leaf(step.rows.views.copy()))
            return step, batch, self._framework.mark()

    def _with_spare(self, step: Augmented) -> Augmented:
        for spare in map(self._augment, self._spares()):
            if spare.images:
                with self._framework.working():
                    return step.with_stand_in(spare, 0)
        cause = commonest_cause(step.faults.values())
        raise BadSample(f"no sample could stand in for a whole batch of bad ones; {cause}")

    def _deliver(self, rows: Rows, result: Future[Collated]) -> Any:
        step, batch, mark = result.result()
        if batch is None:
            step, batch, mark = self._collate(self._with_spare(step))
        assert batch is not None
        faults = {
            int(rows.ids[row]): x for row, x in sorted(step.faults.items()) if rows.valid[row]
        }
        self._stages.skipped.update(faults)
        for fault in faults.values():
            logger.warning("skipped %s", fault)
        self._tally.add(int(rows.valid.sum()), list(faults.values()))
        return self._framework.deliver(batch, mark)

    def batches(
        self, reads: Iterator[Read], first_row: int = 0, unwanted: int = 0
    ) -> Iterator[Any]:
        """An error in `reads` is raised only after all the batches before it. The other arguments
        are for `Blocks`."""
        augmenter = ThreadPoolExecutor(1, "augfuse-augmenter")
        collator = ThreadPoolExecutor(1, "augfuse-collator")
        unused: list[Read] = []

        def submit(work: Callable[..., Any], *arguments: Any) -> Future[Any]:
            return augmenter.submit(self._working, work, *arguments)

        def noted(read: Read) -> Read:
            unused[:] = [x for x in unused if not x.is_released.is_set()] + [read]
            return read

        steps: Iterator[Started] = (
            (read.rows, augmenter.submit(self._augment, read)) for read in map(noted, reads)
        )
        if self._augmenter.recipe.program.draws_mosaic:
            steps = Blocks(self._augmenter, submit, first_row, unwanted).steps(map(noted, reads))
        started: deque[tuple[Rows, Future[Collated]]] = deque()
        process, failure = os.getpid(), None
        try:
            while True:
                while failure is None and len(started) <= STEPS_AHEAD:
                    try:
                        rows, augmented = next(steps)
                    except Exception as error:
                        failure = error
                        break
                    started.append((rows, collator.submit(self._collate_when_done, augmented)))
                    del augmented
                if not started:
                    break
                yield self._deliver(*started[0])
                started.popleft()
            augmenter.submit(self._framework.finish).result()
        finally:
            if process == os.getpid():  # a forked child may find their locks held
                for executor in (augmenter, collator):
                    executor.shutdown(wait=False, cancel_futures=True)
                for read in unused:
                    read.release()
        if failure is not None and not isinstance(failure, StopIteration):
            raise failure
        self._tally.finish()

    def _collate_when_done(self, augmented: Future[Augmented]) -> Collated:
        return self._collate(augmented.result())
