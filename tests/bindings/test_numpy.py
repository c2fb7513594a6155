import functools
import os
import threading

import numpy as np
import pytest

import augfuse.numpy
import fronts
from helpers import assert_same_bytes, lattice, noise, run_python


def test_importing_augfuse_imports_no_framework():
    script = (
        "import sys, augfuse, augfuse.numpy; print({'torch', 'nvidia.dali'} & set(sys.modules))"
    )
    assert run_python("-c", script).strip() == "set()"


def test_big_endian_and_misaligned_arrays(rng):
    image = noise(rng, (9, 11), np.uint16)
    misaligned = np.frombuffer(b"\0" + image.tobytes(), np.uint16, offset=1).reshape(image.shape)
    for variant in (image.astype(">u2"), misaligned):
        assert_same_bytes(augfuse.numpy.gamma(variant, 2), augfuse.numpy.gamma(image, 2))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((8, 16, 16), {}, "grey batch; pass layout="),
        ((16,), {}, "2 to 5 axes"),
        ((4, 4, 3), {"layout": "NHWC"}, "has 4 axes, but image has 3"),
        ((4, 4, 3), {"layout": "WHC"}, "must be HW, HWC or CHW"),
        ((2, 4, 4, 3), {"gain": [1, 1, 1]}, r"gain must have shape \(\) or \(2,\)"),
        ((4, 4, 3), {"gain": [1, 1, 1]}, "for a batch of 1"),
        ((4, 4, 3), {"gain": "loud"}, "gain must hold real numbers"),
    ],
)
def test_bad_shapes(shape, options, message):
    with pytest.raises(ValueError, match=message):
        augfuse.numpy.gamma(np.zeros(shape, np.uint8), 2, **options)


def test_other_threads_run_during_a_call():
    script = """
import sys, threading, time, numpy as np, augfuse.numpy
sys.setswitchinterval(1000)  # a thread now gives up the GIL only by choice
image, state = np.zeros((4000, 4000), np.float32), ["calling"]
def call():
    augfuse.numpy.gamma(image, 0.5)
    state[0] = "done"
threading.Thread(target=call).start()
print(state[0])
"""
    assert run_python("-c", script).strip() == "calling"


def test_many_threads_at_once(rng):
    images, dst = noise(rng, (4, 200, 200, 3)), lattice((200, 200), 3)
    expected = [augfuse.numpy.thin_plate_spline(images, dst + i, dst) for i in range(8)]
    matches = []

    def work(i):
        for _ in range(10):
            result = augfuse.numpy.thin_plate_spline(images, dst + i, dst)
            matches.append(np.array_equal(result, expected[i]))

    threads = [threading.Thread(target=work, args=(i,)) for i in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert matches == [True] * 80


@pytest.mark.parametrize("cores", [1, 2])
def test_more_threads_than_cores_leave_the_callers_affinity_alone(cores):
    script = f"""
import os, numpy as np, augfuse.numpy
allowed = set(sorted(os.sched_getaffinity(0))[:{cores}])
os.sched_setaffinity(0, allowed)
augfuse.numpy.set_num_threads(8)
result = augfuse.numpy.gamma(np.full((2000, 2000), 0.25, np.float32), 0.5)
print(np.allclose(result, 0.5), os.sched_getaffinity(0) == allowed)
"""
    assert run_python("-c", script).split() == ["True", "True"]


def test_fork_after_threaded_use():
    script = """
import os, numpy as np, augfuse.numpy
augfuse.numpy.set_num_threads(4)
image = np.random.default_rng(0).random((2000, 2000), np.float32)
expected = augfuse.numpy.gamma(image, 0.5)
if os.fork() == 0:
    os._exit(int(not np.array_equal(augfuse.numpy.gamma(image, 0.5), expected)))
print(os.wait()[1])
"""
    assert run_python("-c", script).strip() == "0"


def test_the_environment_picks_the_instruction_set():
    script = "from augfuse import _native; print(_native.active_isa())"
    assert run_python("-c", script).strip() == fronts.ISAS[-1]
    environment = {**os.environ, "AUGFUSE_ISA": "portable"}
    assert run_python("-c", script, env=environment).strip() == "portable"


@pytest.mark.parametrize("channels", [1, 3])
def test_torchs_layout_is_not_warped_along_its_channels(channels):
    images, dst = np.zeros((2, channels, 20, 30), np.uint8), lattice((20, 30), 2)
    for move in (
        functools.partial(augfuse.numpy.grid_split, rows=1),
        functools.partial(augfuse.numpy.thin_plate_spline, src=dst, dst=dst),
        augfuse.RandomHorizontalFlip(),
    ):
        with pytest.raises(ValueError, match='30 channels; pass layout="NCHW"'):
            move(images)
        assert len(move(images, layout="NHWC")) == len(move(images, layout="NCHW")) == 2
    assert augfuse.numpy.gamma(images, 2).shape == images.shape
