"""Joins a dataset, its workers and the engine into a stream of results."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from augfuse.loader import seeding, workers
from augfuse.loader.engine import Engine, Result
from augfuse.loader.graph import Graph
from augfuse.loader.order import Rows
from augfuse.loader.reading import Batch, Reader, read_steps, read_stream
from augfuse.loader.samples import BadSample, Format, Sample

MOST_SPARES = 1000


@dataclass
class Producer:
    reader: Reader
    make_graph: Callable[[Format], Graph]
    make_pool: Callable[[Reader, int], workers.Inline]  # the int is a seed
    dtype: str | None
    may_rescale: bool
    skips: bool
    threads: int
    gpu: int | None
    stream: Callable[[], Any] = lambda: None
    skipped: dict[int, BadSample] = field(default_factory=dict)
    _engine: Engine | None = None

    def close(self) -> None:
        if self._engine is not None:
            self._engine.close()

    def _engine_for(self, batches: Iterator[Batch]) -> Engine:
        """The first good sample sets the format, once for all epochs."""
        if self._engine is None:
            first_fault = None
            for sample in (sample for batch in batches for sample in batch.samples):
                if isinstance(sample, Sample):
                    break
                if not self.skips:
                    raise sample
                first_fault = first_fault or sample
            else:
                raise BadSample(f"none of the samples tried could be loaded, such as {first_fault}")
            graph = self.make_graph(Format.of(sample, self.dtype, self.may_rescale))
            self._engine = Engine(
                graph, self.reader, self.skips, self.threads, self.gpu, self.skipped
            )
        return self._engine

    def from_steps(
        self, steps: list[Rows], first_step: int, epoch: int, seed: int
    ) -> Iterator[Result]:
        """`seed` is for any randomness inside the dataset."""
        if first_step >= len(steps):
            return
        with contextlib.closing(self.make_pool(self.reader, seed)) as pool:

            def spares() -> Iterator[Batch]:
                """The first samples, and then some spread over the rest."""
                count = len(self.reader.dataset)
                spread = range(MOST_SPARES // 10, count, max(count // MOST_SPARES, 1))
                for index in itertools.chain(range(min(count, MOST_SPARES // 10)), spread):
                    yield Batch(
                        Rows.of([index]),
                        pool.submit(
                            0,
                            "load_many",
                            [index],
                            None if isinstance(pool, workers.Threads) else seed,
                        )(),
                    )

            engine = self._engine_for(spares())
            seeds = (seeding.derive(seed, step) for step in itertools.count(first_step))
            batches = read_steps(pool, zip(steps[first_step:], seeds, strict=False))
            yield from engine.run(batches, epoch, max(map(len, steps)), spares, self.stream)

    def from_stream(
        self, batch_size: int, drop_last: bool, ids: Iterator[int], epoch: int, seed: int
    ) -> Iterator[Result]:
        # Each loop has a stream of its own.
        with contextlib.closing(self.make_pool(copy.copy(self.reader), seed)) as pool:
            batches = read_stream(pool, self.reader, batch_size, drop_last, ids)
            # There is no random access, so the first good samples are kept as spares.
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
            engine = self._engine_for(iter(kept))
            yield from engine.run(
                itertools.chain(opening, batches), epoch, batch_size, kept.__iter__, self.stream
            )
