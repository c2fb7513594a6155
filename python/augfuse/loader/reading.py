"""Reads batches of samples ahead of the pipeline."""

import contextlib
import itertools
import re
import traceback
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.fields.lookalikes import LeftBehind
from augfuse.loader import seeding, workers
from augfuse.loader.exif import AmbiguousOrientation
from augfuse.loader.order import Rows
from augfuse.loader.samples import BadSample, Sample, SampleMaker
from augfuse.sources import Source

BATCHES_AHEAD = 2

Loaded = Sample | BadSample
Taken = Sample | str | ValueError  # from a stream, before it has an id
SETTINGS_AT_FAULT = (AmbiguousOrientation, LeftBehind)


@dataclass
class Batch:
    rows: Rows
    samples: list[Loaded]

    def __post_init__(self) -> None:
        """Faults come back from workers as values, so this is the first place to raise one."""
        for sample in self.samples:
            if isinstance(sample, BadSample) and not sample.is_skippable:
                raise sample


def is_iterable(dataset: Any) -> bool:
    """Torch's and Paddle's iterable datasets also inherit a `__getitem__`, which only raises."""
    return is_framework_iterable(dataset) or not (
        hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")
    )


def is_framework_iterable(dataset: Any) -> bool:
    return any(base.__name__ == "IterableDataset" for base in type(dataset).__mro__)


def stated_length(dataset: Any) -> int | None:
    """An iterable dataset's `__len__` may be there only to raise."""
    try:
        return len(dataset)
    except (TypeError, RuntimeError):
        return None


def name_of(dataset: Any, index: int) -> str:
    """Looks through the subset and concatenation wrappers for a source that knows the name."""
    if isinstance(dataset, Source):
        return dataset.name(index)
    if type(dataset).__name__ == "Subset":
        return name_of(dataset.dataset, int(dataset.indices[index]))
    if type(dataset).__name__ == "ConcatDataset":
        part = int(np.searchsorted(dataset.cumulative_sizes, index, "right"))
        return name_of(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])
    return f"sample {index} of {type(dataset).__name__}"


class Reader:
    """The part that runs in a worker."""

    def __init__(self, dataset: Any, maker: SampleMaker) -> None:
        self.dataset, self.maker = dataset, maker
        self._stream: Iterator[Any] | None = None
        self.is_fixed = isinstance(dataset, Source)  # an id always gives the same bytes

    def name(self, index: int) -> str:
        return name_of(self.dataset, index)

    def bad(self, index: int, error: Any) -> BadSample:
        is_in_settings = isinstance(error, SETTINGS_AT_FAULT)
        is_ours = is_in_settings or isinstance(error, (str, OSError)) or type(error) is ValueError
        # The native library knew the sample only as the first of a batch of one.
        cause = re.sub(r" of sample 0\b|\bsample 0: ", "", str(error)) if is_ours else repr(error)
        failure = BadSample(f"{self.name(index)}: {cause}")
        failure.is_skippable = not is_in_settings
        if not is_ours:  # a note, unlike a cause, survives the way back from a worker
            failure.add_note("".join(traceback.format_exception(error)))
        return failure

    def load(self, index: int) -> Loaded:
        try:
            return self.maker.make(self.dataset[index])
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            failure = self.bad(index, error)
            failure.is_unread = True
            return failure

    def load_many(self, ids: list[int], seed: int | None = None) -> list[Loaded]:
        with contextlib.nullcontext() if seed is None else seeding.seeded(seed):
            return list(map(self.load, ids))

    def take(self, count: int) -> list[Taken]:
        """The next items of an iterable dataset, or what is wrong with each."""
        self._stream = self._stream or iter(self.dataset)
        taken: list[Taken] = []
        for item in itertools.islice(self._stream, count):
            try:
                taken.append(self.maker.make(item))
            except SETTINGS_AT_FAULT as error:
                taken.append(error)
            except (ValueError, OSError, TypeError) as error:
                taken.append(str(error))
        return taken


def read_steps(pool: workers.Inline, steps: Iterable[tuple[Rows, int]]) -> Iterator[Batch]:
    """`steps` gives each step's rows, and the seed for any randomness inside the dataset."""
    pending: deque[tuple[Rows, list[workers.Pending]]] = deque()
    shares_batches = isinstance(pool, workers.Threads)
    ahead = BATCHES_AHEAD * (1 if shares_batches else pool.count)

    def collect() -> Batch:
        rows, parts = pending.popleft()
        return Batch(rows, [sample for part in parts for sample in part()])

    for number, (rows, seed) in enumerate(steps):
        if shares_batches:
            parts = [
                pool.submit(0, "load_many", ids.tolist())
                for ids in np.array_split(rows.ids, pool.count)
            ]
        else:
            parts = [pool.submit(number, "load_many", rows.ids.tolist(), seed)]
        pending.append((rows, parts))
        if len(pending) > ahead:
            yield collect()
    while pending:
        yield collect()


def _stream(pool: workers.Inline, chunk: int) -> Iterator[Taken]:
    pending = deque((worker, pool.submit(worker, "take", chunk)) for worker in range(pool.count))
    while pending:
        worker, result = pending.popleft()
        taken = result()
        if len(taken) == chunk:
            pending.append((worker, pool.submit(worker, "take", chunk)))
        yield from taken


def read_stream(
    pool: workers.Inline, reader: Reader, batch_size: int, drop_last: bool, ids: Iterator[int]
) -> Iterator[Batch]:
    numbered = zip(_stream(pool, batch_size), ids, strict=False)
    length, count = stated_length(reader.dataset), 0
    while taken := list(itertools.islice(numbered, batch_size)):
        if length is not None and count <= length < count + len(taken):
            warnings.warn(
                f"{type(reader.dataset).__name__} has a length of {length}, but yields more. With "
                "num_workers, each worker must yield only its share; see get_worker_info()",
                stacklevel=2,
            )
        count += len(taken)
        if len(taken) == batch_size or not drop_last:
            samples = [
                item if isinstance(item, Sample) else reader.bad(i, item) for item, i in taken
            ]
            yield Batch(Rows.of([i for _, i in taken]), samples)
