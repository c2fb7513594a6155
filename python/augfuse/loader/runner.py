"""One DALI pipeline, which can serve epoch after epoch."""

import ctypes
import os
import weakref
from collections.abc import Callable
from typing import Any

from augfuse.loader.graph import Feeds, Graph
from augfuse.loader.labels import Slot

_pipelines: weakref.WeakSet[Any] = weakref.WeakSet()


def _abandon_inherited_pipelines() -> None:
    """A forked child has none of their threads. Running, stopping or freeing one, as DALI does on
    exit, would wait for those threads for ever."""
    for pipeline in _pipelines:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(pipeline._pipe))
        pipeline._pipe = None


os.register_at_fork(after_in_child=_abandon_inherited_pipelines)


class _Feeder:
    """The pipeline's one source, which each epoch points at its own batches."""

    def __init__(self) -> None:
        self.next: Callable[[], Feeds] | None = None

    def __call__(self) -> list[Any]:
        assert self.next is not None
        return list(self.next().values())


class Runner:
    def __init__(
        self, graph: Graph, keys: list[Any], batch_size: int, threads: int, gpu: int | None
    ) -> None:
        self.batch_size, self.feeder, self._process = batch_size, _Feeder(), os.getpid()
        feeder = self.feeder
        self.pipeline, self._numbers = graph.build(keys, lambda: feeder(), batch_size, threads, gpu)
        self.pipeline.build()
        _pipelines.add(self.pipeline)

    def if_alive(self) -> "Runner | None":
        return self if self._process == os.getpid() else None

    def run(self, stream: Any = None) -> dict[Slot, list[Any]]:
        outputs = self.pipeline.run(stream)
        return {slot: [outputs[i] for i in numbers] for slot, numbers in self._numbers.items()}

    def close(self) -> None:
        """Waits for the work in flight, which reads the arrays that were fed."""
        self.pipeline._shutdown()
