"""Processes that each run a copy of the reader, and answer calls in order."""

import contextlib
import functools
import gc
import multiprocessing.connection
import os
import pickle
import queue
import signal
import socket
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Callable
from typing import Any

import augfuse.numpy
from augfuse.loader import seeding
from augfuse.loader.reading.pools import Inline
from augfuse.loader.reading.reader import Reader

LENGTH_BYTES = 8
# A dead worker's children may hold its socket open, so silence is checked this often, in seconds.
PULSE = 0.2
_STARTED: weakref.WeakSet[Any] = weakref.WeakSet()


def _disown_workers() -> None:
    """Or a forked child would terminate them as it exits."""
    vars(multiprocessing.process)["_children"].difference_update(_STARTED)


os.register_at_fork(after_in_child=_disown_workers)


def _send(channel: socket.socket, message: bytes) -> None:
    channel.sendall(len(message).to_bytes(LENGTH_BYTES))
    channel.sendall(message)


def _receive(channel: socket.socket, is_alive: Callable[[], bool]) -> bytearray:
    """Raises EOFError if the other side is gone, even in the middle of a message."""

    def exactly(count: int) -> bytearray:
        data, done = bytearray(count), 0
        while done < count:
            if not multiprocessing.connection.wait([channel], PULSE):
                if is_alive():
                    continue
                raise EOFError
            if not (received := channel.recv_into(memoryview(data)[done:])):
                raise EOFError
            done += received
        return data

    return exactly(int.from_bytes(exactly(LENGTH_BYTES)))


class _Worker:
    def __init__(self, reader: Reader) -> None:
        self._channel, theirs = socket.socketpair()
        self._replies: queue.SimpleQueue[bytearray | BaseException] = queue.SimpleQueue()
        self._asked, self._taken = 0, 0
        self._early: dict[int, bytearray] = {}  # replies that came before the one waited for
        with theirs:
            self.process = multiprocessing.Process(
                target=_serve, args=(reader, theirs), daemon=True
            )
            self.process.start()
        _STARTED.add(self.process)

    def listen(self) -> None:
        """Takes replies as they come, so that the worker never waits to send one."""
        try:
            while True:
                self._replies.put(_receive(self._channel, self.process.is_alive))
        except (EOFError, OSError):
            self.process.join(5)
            code = self.process.exitcode
            how = (
                f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
            )
            self._replies.put(RuntimeError(f"a worker of the loader {how}"))
        except BaseException as error:
            self._replies.put(error)

    def ask(self, *request: Any) -> Callable[[], Any]:
        number, self._asked = self._asked, self._asked + 1
        with contextlib.suppress(OSError):  # waiting for the reply reports its death
            _send(self._channel, pickle.dumps(request))
        return lambda: self._reply(number)

    def _reply(self, number: int) -> Any:
        while number not in self._early:
            if isinstance(reply := self._replies.get(), BaseException):
                self._replies.put(reply)
                raise reply
            self._early[self._taken], self._taken = reply, self._taken + 1
        result = pickle.loads(self._early.pop(number))  # from our own child, not from a file
        if isinstance(result, BaseException):
            raise result
        return result


def _stop(processes: list[Any], owner: int) -> None:
    for process in processes if owner == os.getpid() else ():
        process.kill()  # a dataset may block for ever
        process.join()


class Processes(Inline):
    def __init__(self, reader: Reader, count: int) -> None:
        super().__init__(reader)
        self.count, self._workers = count, list[_Worker]()
        processes: list[Any] = []
        self._stop = weakref.finalize(self, _stop, processes, os.getpid())
        for _ in range(count):
            self._workers.append(_Worker(reader))
            processes.append(self._workers[-1].process)
        for worker in self._workers:
            threading.Thread(target=worker.listen, name="augfuse-listener", daemon=True).start()

    def start_epoch(self, seed: int, epoch: int | None) -> None:
        asked = [
            worker.ask(None, number, self.count, seed + number, epoch)
            for number, worker in enumerate(self._workers)
        ]
        for wait in asked:
            wait()

    def submit(self, worker: int, method: str, *arguments: Any) -> Callable[[], Any]:
        return self._workers[worker % self.count].ask(method, *arguments)

    def close(self) -> None:
        self._stop()


# The rest runs in a worker.
def _serve(reader: Reader, channel: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    multiprocessing.current_process().daemon = False  # so that the dataset may start processes
    gc.freeze()  # what the parent left for the collector is not ours to finalise
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()
    augfuse.numpy.set_num_threads(1)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            method, *arguments = pickle.loads(_receive(channel, lambda: True))
            _send(channel, _answer(reader, method, arguments))


def _answer(reader: Reader, method: str | None, arguments: list[Any]) -> bytes:
    try:
        call = getattr(reader, method) if method else functools.partial(_start_epoch, reader)
        return pickle.dumps(call(*arguments), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        trace = f"In a worker of the loader:\n{traceback.format_exc()}"
        error.add_note(trace)
        try:
            pickle.loads(message := pickle.dumps(error))
        except Exception:  # many exceptions do not survive pickling
            return pickle.dumps(RuntimeError(trace))
        return message


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PULSE)
    os._exit(1)


def _start_epoch(reader: Reader, worker: int, count: int, seed: int, epoch: int | None) -> None:
    seeding.seed_all(seed)
    reader.rewind(epoch)
    # Datasets shard themselves by their framework's `get_worker_info()`, which has no setter.
    facts = {"id": worker, "num_workers": count, "seed": seed, "dataset": reader.dataset}
    for name in ("torch.utils.data._utils.worker", "paddle.io.dataloader.worker"):
        if (module := sys.modules.get(name)) is not None:
            vars(module)["_worker_info"] = module.WorkerInfo(**facts)
