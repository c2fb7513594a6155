"""Reads an iterable dataset, which has no ids to ask for."""

import hashlib
import itertools
import pickle
import warnings
from collections import deque
from collections.abc import Iterator, Sequence

from augfuse.calls.samples import Sample
from augfuse.loader.order.ranks import Comparison
from augfuse.loader.order.steps import Order, Rows
from augfuse.loader.reading.pools import Inline, Read
from augfuse.loader.reading.reader import Taken, stated_length


def _taken(pool: Inline, chunk: int) -> Iterator[Taken]:
    pending = deque((worker, pool.submit(worker, "take", chunk)) for worker in range(pool.count))
    while pending:
        worker, wait = pending.popleft()
        taken = wait()
        if len(taken) == chunk:
            pending.append((worker, pool.submit(worker, "take", chunk)))
        yield from taken


def read_stream(pool: Inline, order: Order) -> Iterator[Read]:
    reader, size = pool.reader, order.batch_size
    numbered = zip(_taken(pool, size), itertools.count(order.rank, order.world_size))
    length, count = stated_length(reader.dataset), 0
    while taken := list(itertools.islice(numbered, size)):
        if length is not None and count <= length < count + len(taken):
            warnings.warn(
                f"{type(reader.dataset).__name__} has a length of {length}, but yields more. With "
                "num_workers, each worker must yield only its share; see get_worker_info()",
                stacklevel=2,
            )
        count += len(taken)
        if len(taken) == size or not order.drop_last:
            samples = [x if isinstance(x, Sample) else reader.bad(i, x) for x, i in taken]
            yield Read.of(Rows.of([i for _, i in taken]), samples)


def require_own_share(comparison: Comparison, opening: Sequence[Sample]) -> None:
    """Raises if every rank's stream opens with the same samples, unless those are all alike."""
    digests = [hashlib.sha256(pickle.dumps(_content(sample))).hexdigest() for sample in opening]
    comparison.tell(digests)
    answers = comparison.answers()
    if answers and answers.count(digests) == len(answers) and len(set(digests)) > 1:
        raise ValueError(
            "every rank gets the same samples from this iterable dataset, which must take its own "
            "share, as itertools.islice(samples, rank, None, world_size) does. If each rank is to "
            "see all of it, pass world_size=1"
        )


def _content(sample: Sample) -> object:
    numbers = [value for value in sample.record.values() if isinstance(value, (int, float, str))]
    return sample.image, numbers
