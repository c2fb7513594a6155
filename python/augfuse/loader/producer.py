"""Joins a dataset, its workers and the engine into a stream of results."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from augfuse.loader import seeding, workers
from augfuse.loader.engine import Engine, Result
from augfuse.loader.graph import Graph
from augfuse.loader.order import Rows
from augfuse.loader.reading import Batch, Loaded, Reader, read_steps, read_stream
from augfuse.loader.runaway import Tally, commonest_cause
from augfuse.loader.samples import BadSample, Sample
from augfuse.loader.schema import Schema, needs_more_samples

MOST_SPARES = 1000
EXAMPLES = 32


def spread_ids(count: int) -> list[int]:
    """A few ids from the first to the last."""
    ids: list[int] = np.linspace(0, count - 1, min(count, EXAMPLES)).round().astype(int).tolist()
    return ids


def _load(pool: workers.Inline, ids: list[int], seed: int) -> Batch:
    # The global generators cannot be seeded for one thread.
    own_seed = None if isinstance(pool, workers.Threads) else seed
    return Batch(Rows.of(ids), pool.submit(0, "load_many", ids, own_seed)())


def _spares(pool: workers.Inline, count: int, seed: int) -> Iterator[Batch]:
    """The first samples, and then some spread over the rest."""
    spread = range(MOST_SPARES // 10, count, max(count // MOST_SPARES, 1))
    for index in itertools.chain(range(min(count, MOST_SPARES // 10)), spread):
        yield _load(pool, [index], seed)


def _counted(results: Iterator[Result], tally: Tally) -> Iterator[Result]:
    with contextlib.closing(results):  # type: ignore[type-var]
        for result in results:
            tally.add(int(result.rows.valid.sum()) + len(result.faults), result.faults)
            yield result
    tally.finish()


@dataclass
class Producer:
    reader: Reader
    make_graph: Callable[[Schema], Graph]
    make_pool: Callable[[Reader, int], workers.Inline]  # the int is a seed
    dtype: str | None
    skips: bool
    threads: int
    gpu: int | None
    stream: Callable[[], Any] = lambda: None
    skipped: dict[int, BadSample] = field(default_factory=dict)
    _schema: Schema | None = field(default=None, init=False)
    _engine: Engine | None = field(default=None, init=False)

    def close(self) -> None:
        if self._engine is not None:
            self._engine.close()

    def _schema_from(self, opening: Iterable[Loaded], more: Callable[[], list[Loaded]]) -> Schema:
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

    def _engine_for(self, schema: Schema) -> Engine:
        if self._engine is None:
            graph = self.make_graph(schema)
            self._engine = Engine(
                graph, self.reader, self.skips, self.threads, self.gpu, self.skipped
            )
        self._engine.skips = self.skips
        return self._engine

    def from_steps(
        self, steps: list[Rows], first_step: int, epoch: int, seed: int, is_shuffled: bool = False
    ) -> Iterator[Result]:
        """`seed` is for any randomness inside the dataset."""
        if first_step >= len(steps):
            return
        with contextlib.closing(self.make_pool(self.reader, seed)) as pool:
            engine = self._engine_for(self.schema(pool))
            seeds = (seeding.derive(seed, step) for step in itertools.count(first_step))
            batches = read_steps(pool, zip(steps[first_step:], seeds, strict=False))
            spares = partial(_spares, pool, len(self.reader.dataset), seed)
            results = engine.run(batches, epoch, max(map(len, steps)), spares, self.stream)
            yield from _counted(results, Tally(sum(map(len, steps)), is_shuffled))

    def from_stream(
        self, batch_size: int, drop_last: bool, ids: Iterator[int], epoch: int, seed: int
    ) -> Iterator[Result]:
        # Each loop has a stream of its own.
        with contextlib.closing(self.make_pool(copy.copy(self.reader), seed)) as pool:
            batches = read_stream(pool, self.reader, batch_size, drop_last, ids)
            # There is no random access, so the first samples are kept as spares and examples.
            opening: list[Batch] = []
            for batch in itertools.islice(batches, MOST_SPARES):
                opening.append(batch)
                if not self.skips or any(isinstance(sample, Sample) for sample in batch.samples):
                    break
            if not opening:
                return
            kept = [
                Batch(batch.rows[i : i + 1], [sample]) for i, sample in enumerate(batch.samples)
            ]

            def examples() -> list[Loaded]:
                opening.extend(itertools.islice(batches, EXAMPLES // batch_size))
                return [sample for batch in opening for sample in batch.samples][-2 * EXAMPLES :]

            if self._schema is None:
                self._schema = self._schema_from(
                    [x for batch in opening for x in batch.samples], examples
                )
            engine = self._engine_for(self._schema)
            results = engine.run(
                itertools.chain(opening, batches), epoch, batch_size, kept.__iter__, self.stream
            )
            yield from _counted(results, Tally(None, False))
