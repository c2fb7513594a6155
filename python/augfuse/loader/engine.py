"""Runs batches through the pipeline, and finds, names and replaces bad samples.

DALI loses a whole batch, and the pipeline with it, to one image that does not decode. So after a
failure each sample of that batch is tried alone, and a new pipeline takes up where the old stopped.
"""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augfuse import formats
from augfuse.loader.graph import Graph
from augfuse.loader.labels import Slot
from augfuse.loader.order import Rows
from augfuse.loader.reading import Batch, Reader
from augfuse.loader.runaway import commonest_cause
from augfuse.loader.runner import Runner
from augfuse.loader.samples import BadSample, Sample

logger = logging.getLogger("augfuse")


@dataclass
class Result:
    """A batch with its substitutes in place, and DALI's outputs by key."""

    rows: Rows
    samples: list[Sample]
    outputs: dict[Slot, list[Any]]
    faults: list[BadSample] = field(default_factory=list)  # of the rows that were to be valid


def _cause(error: Exception) -> str:
    """DALI's message without the frames around it."""
    text = str(error).rpartition("encountered:")[2].partition("Current pipeline object")[0]
    text = text.partition("C++ context")[0].partition("Stacktrace")[0]
    return " ".join(text.split())


def _why_undecodable(sample: Sample, cause: str) -> str:
    """DALI fails alike on damage and on what it lacks, so the format's library tells which."""
    try:
        for picture in sample.images.values():
            for data in () if picture.kind == "video" or picture.is_decoded else picture.image:
                formats.decode(data)
    except ValueError as error:
        return str(error)
    return f"it cannot be decoded by DALI ({cause})"


class Engine:
    def __init__(
        self,
        graph: Graph,
        reader: Reader,
        skips: bool,
        threads: int,
        gpu: int | None,
        skipped: dict[int, BadSample],
    ) -> None:
        self._graph, self._reader, self.skips = graph, reader, skips
        self._threads, self._gpu = threads, gpu
        self._idle: Runner | None = None
        self._probe: Runner | None = None
        self._undecodable: dict[int, BadSample] = {}
        self.skipped = skipped

    def close(self) -> None:
        for runner in filter(None, (self._idle, self._probe)):
            runner.close()
        self._idle = self._probe = None

    def _fault(self, rows: Rows, sample: Sample, epoch: int) -> BadSample | None:
        """Runs one sample alone."""
        feeds = self._graph.feeds(rows, [sample], epoch)
        runner = (self._probe and self._probe.if_alive()) or Runner(
            self._graph, list(feeds), 1, 1, self._gpu
        )
        runner.feeder.next, self._probe = iter([feeds]).__next__, None
        try:
            runner.run()
        except (RuntimeError, ValueError) as error:
            runner.close()
            index, cause = int(rows.ids[0]), _cause(error)
            if "decoders." not in str(error).partition("which")[0]:
                return self._reader.bad(index, cause)
            fault = self._reader.bad(index, _why_undecodable(sample, cause))
            if self._reader.is_fixed:
                self._undecodable[index] = fault
            return fault
        with contextlib.suppress(StopIteration):
            runner.run()
        runner.pipeline.reset()
        self._probe = runner
        return None

    def _find_faults(self, batch: Batch, epoch: int) -> bool:
        """Marks the samples that fail alone. Returns whether there were any."""
        found = False
        for row, sample in enumerate(batch.samples):
            if isinstance(sample, Sample) and (
                fault := self._fault(batch.rows[row : row + 1], sample, epoch)
            ):
                batch.samples[row], found = fault, True
                if not self.skips:
                    break
        return found

    def _conform(self, batch: Batch) -> None:
        for row, sample in enumerate(batch.samples):
            if self.skips and (fault := self._undecodable.get(batch.rows.ids[row])):
                batch.samples[row] = fault
            elif isinstance(sample, Sample):
                try:
                    batch.samples[row] = self._graph.schema.conform(sample)
                except ValueError as error:
                    batch.samples[row] = self._reader.bad(int(batch.rows.ids[row]), error)

    def _substitute(self, batch: Batch, spares: Iterator[Batch], epoch: int) -> Result:
        """Puts the batch's first good sample, or else a spare, in place of each bad one."""
        faults = [sample for sample in batch.samples if isinstance(sample, BadSample)]
        good = [(row, s) for row, s in enumerate(batch.samples) if isinstance(s, Sample)]
        if not faults:
            return Result(batch.rows, [sample for _, sample in good], {})
        if not self.skips:
            raise faults[0]
        if good:
            rows, stand_in = batch.rows[good[0][0] : good[0][0] + 1], good[0][1]
        else:
            rows, stand_in = self._first_good(spares, epoch, faults)
        # It keeps its own draw too, since another might fail where this one did not.
        is_bad = np.array([isinstance(sample, BadSample) for sample in batch.samples])
        ids = np.where(is_bad, rows.ids, batch.rows.ids)
        views = np.where(is_bad, rows.views, batch.rows.views)
        samples = [sample if isinstance(sample, Sample) else stand_in for sample in batch.samples]
        return Result(Rows(ids, views, batch.rows.valid & ~is_bad), samples, {})

    def _first_good(
        self, spares: Iterator[Batch], epoch: int, faults: list[BadSample]
    ) -> tuple[Rows, Sample]:
        for spare in spares:
            self._conform(spare)
            (sample,) = spare.samples
            if isinstance(sample, Sample) and not self._fault(spare.rows, sample, epoch):
                return spare.rows, sample
        raise BadSample(
            f"no sample could stand in for a whole batch of bad ones; {commonest_cause(faults)}"
        )

    def _report(self, batch: Batch, result: Result) -> None:
        for row, sample in enumerate(batch.samples):
            if isinstance(sample, BadSample) and batch.rows.valid[row]:
                self.skipped[int(batch.rows.ids[row])] = sample
                result.faults.append(sample)
                logger.warning("skipped %s", sample)

    def run(
        self,
        batches: Iterator[Batch],
        epoch: int,
        batch_size: int,
        spares: Callable[[], Iterator[Batch]],
        stream: Callable[[], Any] = lambda: None,
    ) -> Iterator[Result]:
        """Yields every batch before the first that fails, although the pipeline reads ahead."""
        waiting: deque[Batch] = deque()  # to be fed again
        fed: deque[tuple[Batch, Result, dict[str, Any]]] = deque()
        failures: list[Exception] = []

        def prepare() -> dict[str, Any]:
            try:
                batch = waiting.popleft() if waiting else next(iter(()) if failures else batches)
                self._conform(batch)
                result = self._substitute(batch, spares(), epoch)
            except StopIteration:
                raise
            except Exception as error:
                failures[:] = [error]
                waiting.clear()
                raise StopIteration from None
            fed.append((batch, result, self._graph.feeds(result.rows, result.samples, epoch)))
            return fed[-1][2]

        runner, self._idle = self._idle and self._idle.if_alive(), None
        try:
            while True:
                if runner is None or runner.batch_size < batch_size:
                    try:
                        names = list(prepare())
                    except StopIteration:
                        break
                    waiting.appendleft(fed.pop()[0])
                    runner = Runner(self._graph, names, batch_size, self._threads, self._gpu)
                runner.feeder.next = prepare
                try:
                    outputs = runner.run(stream())
                except StopIteration:
                    runner.pipeline.reset()
                    runner.feeder.next = None
                    self._idle, runner = runner, None
                    break
                except (RuntimeError, ValueError):
                    runner.close()
                    runner = None
                    # The error may come from a batch that was read ahead.
                    if not any(self._find_faults(entry[0], epoch) for entry in fed):
                        raise
                    waiting.extendleft(entry[0] for entry in reversed(fed))
                    fed.clear()
                    continue
                batch, result, _ = fed.popleft()
                self._report(batch, result)
                result.outputs = outputs
                yield result
        finally:
            if runner is not None:
                runner.close()
        if failures:
            raise failures.pop()
