"""The processes that run a dataset of the user's."""

import multiprocessing
import os
import socket
import threading

import numpy as np
import pytest
from torch.utils import data

import augfuse as af
from augfuse.loader.reading import workers
from helpers import run_python

IMAGE = np.zeros((4, 4, 3), np.uint8)


class Reporting:
    def __init__(self, state=0):
        self.state, self.label = state, 0

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return {"image": IMAGE, "label": self.label, "process": os.getpid()}


def epoch_of(loader, name):
    return {value for batch in loader for value in batch[name].tolist()}


def test_workers_start_anew_each_epoch():
    loader = af.Loader(Reporting(), num_workers=2)
    assert not epoch_of(loader, "process") & epoch_of(loader, "process")


def test_persistent_workers_are_kept():
    loader = af.Loader(Reporting(), num_workers=2, persistent_workers=True)
    first = epoch_of(loader, "process")
    assert len(first - {os.getpid()}) == 2 and epoch_of(loader, "process") == first
    loader.close()
    assert not epoch_of(loader, "process") & first


@pytest.mark.parametrize(
    "state",
    [0, threading.Lock(), np.broadcast_to(0, 10**12)],
    ids=["plain", "unpicklable", "huge"],
)
def test_a_change_to_the_dataset_reaches_the_next_epoch(state):
    dataset = Reporting(state)
    loader = af.Loader(dataset, num_workers=2)
    for dataset.label in range(3):
        assert epoch_of(loader, "label") == {dataset.label}


class Seeds(data.IterableDataset):
    def __iter__(self):
        yield {"image": IMAGE, "seed": data.get_worker_info().seed, "drawn": np.random.rand()}


def test_kept_workers_draw_as_new_ones_do():
    kept, new = (
        af.Loader(Seeds(), num_workers=2, persistent_workers=True),
        af.Loader(Seeds(), num_workers=2),
    )
    first = epoch_of(kept, "drawn")
    new.set_epoch(1)
    assert epoch_of(kept, "drawn") == epoch_of(new, "drawn") != first
    assert len(epoch_of(kept, "seed")) == 2


STUCK = """
import os, signal, sys, threading, time, numpy as np, augfuse as af
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
class Stuck:
    def __len__(self): return 8
    def __getitem__(self, index):
        if index == 6:
            print(os.getpid(), flush=True)
            {then}
            time.sleep(600)
        return np.zeros((4, 4, 3), np.uint8)
main = os.getpid()
try:
    list(af.Loader(Stuck(), 2, num_workers=2, framework="numpy"))
except BaseException as error:
    print(repr(error))
"""


@pytest.mark.parametrize(
    ("then", "outcome"),
    [
        ("os.kill(main, signal.SIGINT)", "KeyboardInterrupt"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by signal 9"),
    ],
)
def test_ctrl_c_and_a_dead_worker_stop_the_loop_and_leave_no_process(then, outcome):
    worker, error = run_python("-c", STUCK.format(then=then)).splitlines()
    assert outcome in error and not os.path.exists(f"/proc/{worker}")


def test_a_death_in_the_middle_of_a_message_is_noticed():
    ours, theirs = socket.socketpair()
    with ours, theirs:  # which stays open, as a child of the worker may keep it
        theirs.sendall((100).to_bytes(workers.LENGTH_BYTES) + b"half")
        with pytest.raises(EOFError):
            workers._receive(ours, lambda: False)


def test_a_dataset_may_start_processes_of_its_own():
    class Starting(Reporting):
        def __getitem__(self, index):
            (child := multiprocessing.Process(target=int)).start()
            child.join()
            return IMAGE, child.exitcode

    assert epoch_of(af.Loader(Starting(), num_workers=1), "label") == {0}
