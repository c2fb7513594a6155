"""The second stage: reads the samples of each step, ahead of their turn."""

import contextlib
import itertools
import re
import traceback
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augfuse.fields.lookalikes import LeftBehind
from augfuse.loader import seeding, workers
from augfuse.loader.columns import Columns, Loaded, bad_rows, joined
from augfuse.loader.exif import AmbiguousOrientation
from augfuse.loader.order import Rows
from augfuse.loader.samples import BadSample, Sample, SampleMaker
from augfuse.sources import Source

PIECES_AHEAD = 2
# A step of large images is read and decoded in pieces of about this many decoded bytes.
PIECE_BYTES = 192 << 20
# Joining pieces copies the batch, so a step of files up to this many pieces is not cut. Sizes are
# estimated, so it leaves room below the two that `augmenting` takes at once.
UNCUT_PIECES = 1.75
FIRST_PIECE_ROWS = 8  # before any sizes are known

Taken = Sample | str | ValueError  # from a stream, before it has an id
SETTINGS_AT_FAULT = (AmbiguousOrientation, LeftBehind)


@dataclass
class Piece:
    """The samples of a step, or of some of its rows."""

    rows: Rows
    samples: Sequence[Loaded]
    starts_step: bool = True
    ends_step: bool = True

    @property
    def is_whole_step(self) -> bool:
        return self.starts_step and self.ends_step

    def __post_init__(self) -> None:
        """Faults come back from workers as values, so this is the first place to raise one."""
        for fault in bad_rows(self.samples).values():
            if not fault.is_skippable:
                raise fault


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

    def _read_together(self, ids: list[int]) -> list[Any]:
        """Empty at any hitch, which reading each sample alone will then name."""
        if isinstance(self.dataset, Source):
            with contextlib.suppress(ValueError, OSError):
                return self.dataset.read_many(ids)
        return []

    def _as_columns(self, items: list[Any]) -> Columns | None:
        return Columns.of(items, self.maker)

    def load(self, index: int, item: Any = None) -> Loaded:
        try:
            return self.maker.make(self.dataset[index] if item is None else item)
        except (ImportError, MemoryError):
            raise
        except Exception as error:
            failure = self.bad(index, error)
            failure.is_unread = True
            return failure

    def load_many(self, ids: list[int], seed: int | None = None) -> Sequence[Loaded]:
        with contextlib.nullcontext() if seed is None else seeding.seeded(seed):
            items = self._read_together(ids)
            return self._as_columns(items) or list(map(self.load, ids, items or [None] * len(ids)))

    def rewind(self) -> None:
        self._stream = None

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


class Cutter:
    """Cuts steps into pieces by the size of the samples that were read last."""

    def __init__(self, threads: int) -> None:
        self._rows, self._threads = max(FIRST_PIECE_ROWS, threads), threads
        self._most_uncut = 0

    def learn_from(self, samples: Sequence[Loaded]) -> None:
        some = samples[:: len(samples) // 16 + 1]
        if sizes := [sample.decoded_bytes for sample in some if isinstance(sample, Sample)]:
            fitting = PIECE_BYTES * len(sizes) // sum(sizes)
            self._rows = max(fitting // self._threads * self._threads, self._threads)
            # Other samples may wait in the queues as pixels, so their pieces must stay small.
            self._most_uncut = int(UNCUT_PIECES * fitting) if isinstance(samples, Columns) else 0

    def pieces(self, rows: Rows) -> Iterator[Piece]:
        """Without their samples."""
        start = 0
        while start < len(rows):
            end = len(rows) if len(rows) <= self._most_uncut else start + self._rows
            yield Piece(rows[start:end], [], start == 0, end >= len(rows))
            start = end


def read_steps(
    pool: workers.Inline, steps: Iterable[tuple[Rows, int]], cutter: Cutter
) -> Iterator[Piece]:
    """`steps` gives each step's rows, and the seed for any randomness inside the dataset."""
    pending: deque[tuple[Piece, list[workers.Pending]]] = deque()
    # Threads share each piece. A dataset of the user's is seeded for a step, and so reads it whole.
    shares = isinstance(pool, workers.Threads)

    def started() -> Iterator[tuple[Piece, list[workers.Pending]]]:
        for number, (rows, seed) in enumerate(steps):
            if not shares:
                yield Piece(rows, []), [pool.submit(number, "load_many", rows.ids.tolist(), seed)]
                continue
            for piece in cutter.pieces(rows):
                parts = np.array_split(piece.rows.ids, pool.count)
                yield piece, [pool.submit(0, "load_many", ids.tolist()) for ids in parts]

    def collect() -> Piece:
        piece, parts = pending.popleft()
        samples = joined([part() for part in parts])
        cutter.learn_from(samples)
        return replace(piece, samples=samples)

    for entry in started():
        pending.append(entry)
        if len(pending) > PIECES_AHEAD * (1 if shares else pool.count):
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
) -> Iterator[Piece]:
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
            yield Piece(Rows.of([i for _, i in taken]), samples)
