"""Where a dataset's code runs: on this thread, in other threads or in other processes."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import augfuse.numpy
from augfuse.loader import seeding

Pending = Callable[[], Any]  # waits for a result

_reader: Any = None  # a worker process's own


class Inline:
    """Runs `reader.method(*arguments)` when its result is asked for."""

    count = 1

    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def submit(self, worker: int, method: str, *arguments: Any) -> Pending:
        return lambda: getattr(self._reader, method)(*arguments)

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
        self._pool.shutdown(cancel_futures=True)


class Processes(Inline):
    """Each process has its own copy of the reader, and takes its calls in order."""

    def __init__(self, reader: Any, count: int, seed: int) -> None:
        self.count = count
        self._pools = [
            ProcessPoolExecutor(1, initializer=_start, initargs=(reader, worker, count, seed))
            for worker in range(count)
        ]
        self._pids = [pool.submit(os.getpid) for pool in self._pools]

    def submit(self, worker: int, method: str, *arguments: Any) -> Pending:
        return self._pools[worker % self.count].submit(_call, method, *arguments).result

    def close(self) -> None:
        # A dataset may block for ever, so its work is interrupted rather than awaited.
        for pid in self._pids:
            _interrupt(pid)
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)


class _Interrupted(BaseException):
    pass


_is_working = _is_closing = False


def _interrupt(pid: Future[int]) -> None:
    if pid.exception() is None:
        try:
            os.kill(pid.result(), signal.SIGUSR1)
        except ProcessLookupError:
            return


def _on_interrupt(*_: Any) -> None:
    # Only inside the dataset's code: dying in mid-reply would leave the pool waiting for the rest.
    global _is_closing
    _is_closing = True
    if _is_working:
        raise _Interrupted


def _call(method: str, *arguments: Any) -> Any:
    global _is_working
    try:
        _is_working = True
        return None if _is_closing else getattr(_reader, method)(*arguments)
    finally:
        _is_working = False


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent is not None:
        parent.join()
        os._exit(1)


def _start(reader: Any, worker: int, count: int, seed: int) -> None:
    global _reader
    _reader = reader
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGUSR1, _on_interrupt)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    seeding.seed_all(seed + worker)
    augfuse.numpy.set_num_threads(1)

    # Datasets shard themselves by their framework's `get_worker_info()`.
    facts = {"id": worker, "num_workers": count, "seed": seed + worker, "dataset": reader.dataset}
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    for name in ("torch.utils.data._utils.worker", "paddle.io.dataloader.worker"):
        if (module := sys.modules.get(name)) is not None:
            vars(module)["_worker_info"] = module.WorkerInfo(**facts)
