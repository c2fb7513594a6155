"""Runs the stages in their order: the steps' rows are read, augmented and gathered into results.

Reading happens in a pool of workers, augmenting on the loader's own threads, and gathering on the
caller's. A bad sample travels through them as a value.
"""

import contextlib
import copy
import itertools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from augfuse.loader import seeding, workers
from augfuse.loader.ahead import ahead
from augfuse.loader.augmenting import Augmented, Augmenter
from augfuse.loader.columns import Loaded
from augfuse.loader.gathering import Result, by_step, gather
from augfuse.loader.graph import Graph
from augfuse.loader.order import Rows
from augfuse.loader.pipelines import Pipelines
from augfuse.loader.reading import (
    PIECES_AHEAD,
    Cutter,
    Piece,
    Reader,
    read_steps,
    read_stream,
)
from augfuse.loader.runaway import Tally, commonest_cause
from augfuse.loader.samples import BadSample, Sample
from augfuse.loader.schema import Schema, needs_more_samples

logger = logging.getLogger("augfuse")

MOST_SPARES = 1000
EXAMPLES = 32


def spread_ids(count: int) -> list[int]:
    """A few ids from the first to the last."""
    ids: list[int] = np.linspace(0, count - 1, min(count, EXAMPLES)).round().astype(int).tolist()
    return ids


def _load(pool: workers.Inline, ids: list[int], seed: int) -> Piece:
    # The global generators cannot be seeded for one thread.
    own_seed = None if isinstance(pool, workers.Threads) else seed
    return Piece(Rows.of(ids), pool.submit(0, "load_many", ids, own_seed)())


def _spares(pool: workers.Inline, count: int, seed: int) -> Iterator[Piece]:
    """The first samples, and then some spread over the rest."""
    spread = range(MOST_SPARES // 10, count, max(count // MOST_SPARES, 1))
    for index in itertools.chain(range(min(count, MOST_SPARES // 10)), spread):
        yield _load(pool, [index], seed)


class _Lanes:
    """The threads that drive the pipelines, which are kept between epochs.

    A pipeline's threads wait for its slowest image, and then for Python. So on the CPU, two
    pipelines share the threads, and take the pieces in turn.
    """

    def __init__(self, graph: Graph, reader: Reader, threads: int, gpu: int | None) -> None:
        self.process, self.cutter = os.getpid(), Cutter(threads)
        count = 2 if gpu is None and threads % 2 == 0 else 1
        self.pipelines = Pipelines(graph, threads // count, gpu)
        self._augmenter = Augmenter(graph, reader, self.pipelines)
        self._executor = ThreadPoolExecutor(count, "augfuse-augmenter")

    def start(self, epoch: int, piece: Piece) -> Future[Augmented]:
        return self._executor.submit(self._augmenter.run, piece, epoch)


@dataclass
class Producer:
    reader: Reader
    make_graph: Callable[[Schema], Graph]
    make_pool: Callable[[Reader], workers.Inline]
    dtype: str | None
    skips: bool
    threads: int
    gpu: int | None
    skipped: dict[int, BadSample] = field(default_factory=dict)
    _schema: Schema | None = field(default=None, init=False)
    _lanes: _Lanes | None = field(default=None, init=False)
    _idle_pool: workers.Inline | None = field(default=None, init=False)

    def close(self) -> None:
        if self._idle_pool is not None:
            self._idle_pool.close()
        self._lanes = self._idle_pool = None

    @contextlib.contextmanager
    def _pool(self, seed: int) -> Iterator[workers.Inline]:
        """Each loop has one of its own. It is kept for the next only if it has no work left."""
        pool, self._idle_pool = self._idle_pool, None
        if pool is not None and not pool.can_be_reused():
            pool.close()
            pool = None
        pool = pool or self.make_pool(copy.copy(self.reader))
        try:
            pool.start_epoch(seed)
            yield pool
        except BaseException:
            pool.close()
            raise
        self._idle_pool = pool

    def _schema_from(
        self, opening: Iterable[Loaded], more: Callable[[], Iterable[Loaded]]
    ) -> Schema:
        """The first good sample, and if need be some more, set it once for all epochs."""
        faults = []
        for first in opening:
            if isinstance(first, Sample):
                break
            if not self.skips:
                raise first
            faults.append(first)
        else:
            raise BadSample(f"none of the samples tried could be loaded; {commonest_cause(faults)}")
        others = [x for x in more() if isinstance(x, Sample)] if needs_more_samples(first) else []
        return Schema.of([first, *others], self.reader.maker.recipe, self.dtype)

    def schema(self, pool: workers.Inline | None = None) -> Schema:
        """Of a map-style dataset. It does not depend on the rank, the epoch or the seed."""
        if self._schema is None:
            reader, count = pool or workers.Inline(self.reader), len(self.reader.dataset)
            opening = (batch.samples[0] for batch in _spares(reader, count, 0))
            self._schema = self._schema_from(
                opening, lambda: _load(reader, spread_ids(count), 0).samples
            )
        return self._schema

    def _lanes_for(self, schema: Schema, batch_size: int) -> _Lanes:
        if self._lanes is None or self._lanes.process != os.getpid():
            graph = self.make_graph(schema)
            self._lanes = _Lanes(graph, self.reader, self.threads, self.gpu)
        self._lanes.pipelines.batch_size = batch_size
        return self._lanes

    def _results(
        self,
        start: Callable[[Piece], Future[Augmented]],
        pieces: Iterable[Piece],
        spares: Callable[[], Iterable[Piece]],
        tally: Tally,
    ) -> Iterator[Result]:
        with contextlib.closing(ahead(start, pieces, PIECES_AHEAD + 1)) as augmented:
            for step in by_step(augmented):
                result = gather(step, self.skips, lambda: (start(x).result() for x in spares()))
                for index, fault in result.faults:
                    self.skipped[index] = fault
                    logger.warning("skipped %s", fault)
                faults = [fault for _, fault in result.faults]
                tally.add(int(result.rows.valid.sum()) + len(faults), faults)
                yield result
        tally.finish()

    def from_steps(
        self, steps: list[Rows], first_step: int, epoch: int, seed: int, is_shuffled: bool = False
    ) -> Iterator[Result]:
        """`seed` is for any randomness inside the dataset."""
        if first_step >= len(steps):
            return
        with self._pool(seed) as pool:
            lanes = self._lanes_for(self.schema(pool), max(map(len, steps)))
            seeds = (seeding.derive(seed, step) for step in itertools.count(first_step))
            pieces = read_steps(pool, zip(steps[first_step:], seeds, strict=False), lanes.cutter)
            spares = partial(_spares, pool, len(self.reader.dataset), seed)
            tally = Tally(sum(map(len, steps)), is_shuffled)
            yield from self._results(partial(lanes.start, epoch), pieces, spares, tally)

    def from_stream(
        self, batch_size: int, drop_last: bool, ids: Iterator[int], epoch: int, seed: int
    ) -> Iterator[Result]:
        with self._pool(seed) as pool:
            batches = read_stream(pool, self.reader, batch_size, drop_last, ids)
            # There is no random access, so the first samples are kept as spares and examples.
            opening: list[Piece] = []
            for batch in itertools.islice(batches, MOST_SPARES):
                opening.append(batch)
                if not self.skips or any(isinstance(sample, Sample) for sample in batch.samples):
                    break
            if not opening:
                return
            kept = [
                Piece(batch.rows[i : i + 1], [sample]) for i, sample in enumerate(batch.samples)
            ]

            def examples() -> list[Loaded]:
                opening.extend(itertools.islice(batches, EXAMPLES // batch_size))
                return [sample for batch in opening for sample in batch.samples][-2 * EXAMPLES :]

            if self._schema is None:
                self._schema = self._schema_from(
                    [x for batch in opening for x in batch.samples], examples
                )
            start = partial(self._lanes_for(self._schema, batch_size).start, epoch)
            pieces = itertools.chain(opening, batches)
            yield from self._results(start, pieces, lambda: kept, Tally(None, False))
