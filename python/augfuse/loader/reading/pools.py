"""Where a reader runs: on the caller's thread, on threads of its own, or in `workers`."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from augfuse.calls.samples import Sample
from augfuse.loader.order.steps import Rows
from augfuse.loader.reading.reader import Loaded, Reader

MOST_THREADS = 8  # more would only queue for the GIL
MOST_WAITING_THREADS = 32
# The next step is not read while one of more than this many bytes waits to be augmented.
AHEAD_BYTES = 128 << 20
WEIGHED_SAMPLES = 4


@dataclass
class Read:
    """The samples of a step, which may still be on their way."""

    rows: Rows
    parts: list[Future[list[Loaded]]]
    is_released: threading.Event = field(default_factory=threading.Event)

    @classmethod
    def of(cls, rows: Rows, samples: list[Loaded]) -> "Read":
        done: Future[list[Loaded]] = Future()
        done.set_result(samples)
        return cls(rows, [done])

    def samples(self) -> list[Loaded]:
        return [sample for part in self.parts for sample in part.result()]

    def bytes_at_hand(self) -> int:
        """Of the samples that have arrived."""
        parts = [part for part in self.parts if part.done() and not part.exception()]
        return sum(_bytes_of(x) for part in parts for x in part.result() if isinstance(x, Sample))

    def release(self) -> None:
        """Its samples have been used, or never will be."""
        parts, self.parts = self.parts, []
        for part in parts:
            part.cancel()
        self.is_released.set()


def _bytes_of(sample: Sample) -> int:
    arrays = [sample.image, *(each.value for each in sample.fields)]
    return sum(array.nbytes for array in arrays)


class Inline:
    """A dataset of the user's draws from the global generators, so it gets no thread of ours."""

    count = 1

    def __init__(self, reader: Reader) -> None:
        self.reader, self._owner = reader, os.getpid()

    @property
    def is_inherited(self) -> bool:
        """A forked child has none of its parent's threads, and leaves its workers alone."""
        return self._owner != os.getpid()

    def start_epoch(self, seed: int, epoch: int | None) -> None:
        """An `epoch` is for the `set_epoch` of any copies of the dataset."""
        self.reader.rewind(None)

    def submit(self, worker: int, method: str, *arguments: Any) -> Callable[[], Any]:
        """Returns a function that waits for `reader.method(*arguments)`."""
        return lambda: getattr(self.reader, method)(*arguments)

    def load(self, ids: list[int], seed: int) -> list[Loaded]:
        samples: list[Loaded] = self.submit(0, "load_many", ids, seed)()
        return samples

    def read(self, steps: Iterable[tuple[Rows, int]], at_once: int = 0) -> Iterator[Read]:
        """Takes each step's rows, and the seed for any randomness inside the dataset. The caller
        may ask for `at_once` rows before it uses any."""
        pending: deque[tuple[Rows, Callable[[], list[Loaded]]]] = deque()
        for number, (rows, seed) in enumerate(steps):
            pending.append((rows, self.submit(number, "load_many", rows.ids.tolist(), seed)))
            if len(pending) > 2 * self.count:
                rows, wait = pending.popleft()
                yield Read.of(rows, wait())
        for rows, wait in pending:
            yield Read.of(rows, wait())

    def close(self) -> None:
        pass


class Threads(Inline):
    """For a source. The threads share each step."""

    def __init__(self, reader: Reader, count: int) -> None:
        super().__init__(reader)
        self.count = min(count, MOST_THREADS)
        self._pool = ThreadPoolExecutor(self.count, "augfuse-reader")

    def load(self, ids: list[int], seed: int) -> list[Loaded]:
        return self.reader.load_many(ids)

    def _load_after(self, previous: Read | None, ids: list[int], at_once: int) -> list[Loaded]:
        if previous is not None and (parts := previous.parts) and not parts[0].exception():
            some = [x for x in parts[0].result()[:WEIGHED_SAMPLES] if isinstance(x, Sample)]
            rows = max(len(previous.rows), at_once)
            is_large = sum(map(_bytes_of, some)) * rows > AHEAD_BYTES * len(some)
            del parts, some
            if is_large:
                previous.is_released.wait()
        return self.reader.load_many(ids)

    def read(self, steps: Iterable[tuple[Rows, int]], at_once: int = 0) -> Iterator[Read]:
        previous = None
        for rows, _ in steps:
            ids, length = rows.ids.tolist(), -(-len(rows) // self.count)
            shares = [ids[start : start + length] for start in range(0, len(ids), length)]
            previous = Read(
                rows, [self._pool.submit(self._load_after, previous, x, at_once) for x in shares]
            )
            yield previous

    def close(self) -> None:
        # The garbage collector may be the caller, while a lock that joining needs is held.
        if not self.is_inherited:
            self._pool.shutdown(wait=False, cancel_futures=True)


class Distant(Threads):
    """For a source that mostly waits. Several steps are on their way at once."""

    def __init__(self, reader: Reader) -> None:
        super().__init__(reader, 1)
        self._pool = ThreadPoolExecutor(MOST_WAITING_THREADS, "augfuse-reader")

    def read(self, steps: Iterable[tuple[Rows, int]], at_once: int = 0) -> Iterator[Read]:
        ahead, pending = self.reader.dataset.rows_ahead, deque[Read]()
        for rows, _ in steps:
            pending.append(
                Read(rows, [self._pool.submit(self.reader.load_many, rows.ids.tolist())])
            )
            if sum(len(read.rows) for read in pending) > ahead:
                yield pending.popleft()
        yield from pending
