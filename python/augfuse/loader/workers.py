"""Where a dataset's code runs: on this thread, in other threads or in other processes."""

import gc
import multiprocessing
import os
import queue
import signal
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import ForkingPickler
from typing import Any

import augfuse.numpy
from augfuse.loader import seeding

Pending = Callable[[], Any]  # waits for a result

_started: weakref.WeakSet[Any] = weakref.WeakSet()
# On its exit, a forked child would terminate its parent's workers.
os.register_at_fork(
    after_in_child=lambda: vars(multiprocessing.process)["_children"].difference_update(_started)
)


class Inline:
    """Runs `reader.method(*arguments)` when its result is asked for."""

    count = 1

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._owner = os.getpid()  # a forked child leaves its parent's workers alone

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
        # The garbage collector may be the caller, while a lock that joining needs is held.
        if self._owner == os.getpid():
            self._pool.shutdown(wait=False, cancel_futures=True)


class _Process:
    """Answers calls in order. It alone holds its end of the pipe, so its death is always seen."""

    def __init__(self, *setting: Any) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.Process(target=_serve, args=(theirs, *setting), daemon=True)
        self._process.start()
        _started.add(self._process)
        theirs.close()
        self._sent = self._received = 0
        self._replies: dict[int, tuple[Any, str]] = {}

    def _died(self) -> RuntimeError:
        self._process.join(5)
        return RuntimeError(
            f"a loader's worker process ended with exit code {self._process.exitcode} (-9 often "
            "means that memory ran out); num_workers=0 shows an error in the dataset directly"
        )

    def submit(self, *call: Any) -> Pending:
        try:
            self._pipe.send(call)
        except OSError:
            raise self._died() from None
        ticket, self._sent = self._sent, self._sent + 1
        return lambda: self._reply(ticket)

    def _reply(self, ticket: int) -> Any:
        while ticket not in self._replies:
            try:
                if self._pipe not in wait([self._pipe, self._process.sentinel]):
                    raise EOFError
                self._replies[self._received] = self._pipe.recv()
            except (EOFError, OSError):
                raise self._died() from None
            self._received += 1
        result, failure = self._replies.pop(ticket)
        if failure:
            raise RuntimeError(f"in a loader's worker process:\n{failure}")
        return result

    def close(self) -> None:
        self._process.kill()  # a dataset may block for ever, and holds nothing of ours
        self._process.join()
        self._pipe.close()


class Processes(Inline):
    """Each process has its own copy of the reader."""

    def __init__(self, reader: Any, count: int, seed: int) -> None:
        super().__init__(reader)
        self.count = count
        self._processes = [_Process(reader, worker, count, seed) for worker in range(count)]

    def submit(self, worker: int, method: str, *arguments: Any) -> Pending:
        return self._processes[worker % self.count].submit(method, *arguments)

    def close(self) -> None:
        for process in self._processes if self._owner == os.getpid() else ():
            process.close()


def _become_worker(dataset: Any, worker: int, count: int, seed: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    seeding.seed_all(seed + worker)
    augfuse.numpy.set_num_threads(1)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    # Datasets shard themselves by their framework's `get_worker_info()`.
    facts = {"id": worker, "num_workers": count, "seed": seed + worker, "dataset": dataset}
    for name in ("torch.utils.data._utils.worker", "paddle.io.dataloader.worker"):
        if (module := sys.modules.get(name)) is not None:
            vars(module)["_worker_info"] = module.WorkerInfo(**facts)


def _serve(pipe: Connection, reader: Any, *setting: int) -> None:
    gc.freeze()  # collecting a DALI pipeline of the parent's, without its threads, would hang
    _become_worker(reader.dataset, *setting)
    # Threads empty and fill the pipe, so that neither side ever waits for the other to read.
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    replies: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def forward(take: Callable[[], Any], give: Callable[[Any], None]) -> None:
        try:
            while True:
                give(take())
        finally:
            os._exit(1)

    parent: Any = multiprocessing.parent_process()
    for ends in ((pipe.recv, calls.put), (replies.get, pipe.send_bytes), (parent.join, sys.exit)):
        threading.Thread(target=forward, args=ends, daemon=True).start()
    while True:
        method, *arguments = calls.get()
        try:
            replies.put(ForkingPickler.dumps((getattr(reader, method)(*arguments), "")))
        except Exception:
            replies.put(ForkingPickler.dumps((None, traceback.format_exc())))
