"""Where a dataset's code runs: on this thread, in other threads or in other processes."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import augfuse.numpy
from augfuse import _install
from augfuse.loader import seeding
from augfuse.loader.digest import digest_of

Pending = Callable[[], Any]  # waits for a result


class Inline:
    """Runs `reader.method(*arguments)` when its result is asked for."""

    count = 1

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._owner = os.getpid()  # a forked child leaves its parent's workers alone

    def start_epoch(self, seed: int) -> None:
        self._reader.rewind()

    def submit(self, worker: int, method: str, *arguments: Any) -> Pending:
        return lambda: getattr(self._reader, method)(*arguments)

    def can_be_reused(self) -> bool:
        return self._owner == os.getpid()

    def close(self) -> None:
        pass


class Threads(Inline):
    def __init__(self, reader: Any, count: int) -> None:
        super().__init__(reader)
        self.count = count
        self._pool = ThreadPoolExecutor(count, "augfuse-reader")

    def submit(self, worker: int, method: str, *arguments: Any) -> Pending:
        return self._pool.submit(getattr(self._reader, method), *arguments).result

    def close(self) -> None:
        # The garbage collector may be the caller, while a lock that joining needs is held.
        if self._owner == os.getpid():
            self._pool.shutdown(wait=False, cancel_futures=True)


class Processes(Inline):
    """Each process has its own copy of the reader, and answers calls in order."""

    def __init__(self, reader: Any, count: int) -> None:
        super().__init__(reader)
        loky = _install.require("loky", "num_workers", "loky")
        self.count, self._state = count, digest_of(reader.dataset)
        self._executors = [
            loky.ProcessPoolExecutor(
                1, context=multiprocessing.get_context(), initializer=_adopt, initargs=(reader,)
            )
            for _ in range(count)
        ]

    def start_epoch(self, seed: int) -> None:
        for worker, executor in enumerate(self._executors):
            executor.submit(_start_epoch, worker, self.count, seed + worker)

    def submit(self, worker: int, method: str, *arguments: Any) -> Pending:
        result: Pending = (
            self._executors[worker % self.count].submit(_call, method, *arguments).result
        )
        return result

    def can_be_reused(self) -> bool:
        """Not once the dataset has changed, since the workers' copies would not have."""
        is_known = super().can_be_reused() and self._state is not None
        return is_known and self._state == digest_of(self._reader.dataset)

    def close(self) -> None:
        for executor in self._executors if self._owner == os.getpid() else ():
            executor.shutdown(wait=False, kill_workers=True)  # a dataset may block for ever


# The rest runs in a worker process.
_reader: Any


def _adopt(reader: Any) -> None:
    global _reader
    _reader = reader
    gc.freeze()  # collecting a DALI pipeline of the parent's, without its threads, would hang
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    threading.Thread(target=_end_with_parent, daemon=True).start()
    augfuse.numpy.set_num_threads(1)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)


def _start_epoch(worker: int, count: int, seed: int) -> None:
    seeding.seed_all(seed)
    _reader.rewind()
    # Datasets shard themselves by their framework's `get_worker_info()`, which has no setter.
    facts = {"id": worker, "num_workers": count, "seed": seed, "dataset": _reader.dataset}
    for name in ("torch.utils.data._utils.worker", "paddle.io.dataloader.worker"):
        if (module := sys.modules.get(name)) is not None:
            vars(module)["_worker_info"] = module.WorkerInfo(**facts)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_reader, method)(*arguments)
