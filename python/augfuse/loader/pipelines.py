"""The DALI pipelines of one loader. Each runs one batch at a time, and reads nothing ahead."""

import contextlib
import ctypes
import os
import threading
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

from augfuse.loader.graph import Feeds, Graph, Outputs, Route
from augfuse.loader.order import Rows
from augfuse.loader.samples import Sample

_built: weakref.WeakSet[Any] = weakref.WeakSet()


class _ForkGate:
    """Makes a fork wait until no thread is inside DALI, whose locks the child would find held."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed, self._inside = threading.Condition(), 0

    def __enter__(self) -> None:
        with self._changed:
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._inside -= 1
            self._changed.notify_all()

    def close(self) -> None:
        self._changed.acquire()
        self._changed.wait_for(lambda: not self._inside)

    def open(self) -> None:
        self._changed.release()


_gate = _ForkGate()
os.register_at_fork(before=_gate.close, after_in_parent=_gate.open, after_in_child=_gate.reset)


def _abandon_inherited_pipelines() -> None:
    """A forked child has none of their threads. Running, stopping or freeing one, as DALI does on
    exit, would wait for those threads for ever, and it has no public way to let go of one."""
    for pipeline in _built:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pipeline._pipe))
        pipeline._pipe = None


os.register_at_fork(after_in_child=_abandon_inherited_pipelines)


class Pipelines:
    """Builds one when a batch finds none idle for its route. Several threads may use it at once."""

    def __init__(self, graph: Graph, threads: int, gpu: int | None) -> None:
        self._graph, self._threads, self._gpu = graph, threads, gpu
        self._idle: dict[Route, list[tuple[Any, dict[Any, range]]]] = {}
        self.batch_size = 1  # the largest to expect
        # They are read in place, and a GPU may still be at it when `run` returns.
        self._recent_feeds: deque[Feeds] = deque(maxlen=0 if gpu is None else 2)

    def run(self, route: Route, rows: Rows, samples: Sequence[Sample], epoch: int) -> Outputs:
        with _gate:
            return self._run(route, rows, samples, epoch)

    def _run(self, route: Route, rows: Rows, samples: Sequence[Sample], epoch: int) -> Outputs:
        feeds = self._graph.feeds(route, rows, samples, epoch)
        self._recent_feeds.append(feeds)
        # An error ruins a pipeline, so it is put back only after a success.
        idle, pipeline = self._idle.setdefault(route, []), None
        with contextlib.suppress(IndexError):
            pipeline, numbers = idle.pop()
        if pipeline is None or pipeline.max_batch_size < len(samples):
            size = max(self.batch_size, len(samples))
            pipeline, numbers = self._graph.build(
                route, list(feeds), size, self._threads, self._gpu
            )
            _built.add(pipeline)
        for number, batch in enumerate(feeds.values()):
            pipeline.feed_input(str(number), batch)
        outputs = pipeline.run()
        idle.append((pipeline, numbers))
        return {slot: [outputs[i] for i in own] for slot, own in numbers.items()}
