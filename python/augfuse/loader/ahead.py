"""Lets one stage of the loader work while the next is busy."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import TypeVar

Item = TypeVar("Item")
Done = TypeVar("Done")


def ahead(
    start: Callable[[Item], Future[Done]], items: Iterable[Item], depth: int
) -> Generator[Done, None, None]:
    """The results in order. An error in `items` is raised only after all the results before it."""
    started: deque[Future[Done]] = deque()
    remaining = iter(items)
    try:
        while True:
            try:
                item = next(remaining)
            except Exception as error:
                while started:
                    yield started.popleft().result()
                if isinstance(error, StopIteration):
                    return
                raise
            started.append(start(item))
            del item  # it may be large
            if len(started) > depth:
                yield started.popleft().result()
    finally:
        for future in started:
            future.cancel()
