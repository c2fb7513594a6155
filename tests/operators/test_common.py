"""What holds for every operator."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import augfuse.numpy
import augfuse.torch
import fronts
from helpers import assert_close, assert_same_bytes, lattice, noise, rounding_tolerance, run_python
from reference import operators as reference

DST = lattice((40, 60), 3)
SRC = DST + np.random.default_rng(2).uniform(-4, 4, DST.shape)
OPERATORS = {
    "gamma": lambda api, x, **options: api.gamma(x, 0.75, 1.125, **options),
    "split": lambda api, x, **options: api.grid_split(x, 1, 1, **options)[0],
    "resize": lambda api, x, **options: api.grid_split(x, 1, 1, size=(37, 19), **options)[0],
    "spline": lambda api, x, **options: api.thin_plate_spline(x, SRC, DST, **options),
    "nearest": lambda api, x, **options: api.thin_plate_spline(
        x, SRC, DST, interpolation="nearest", border="reflect", **options
    ),
}


@pytest.fixture(params=OPERATORS)
def operator(request):
    return OPERATORS[request.param]


@fronts.needs_dali
def test_cpu_fronts_and_instruction_sets_give_the_same_bytes(operator, dtype, rng):
    images = noise(rng, (2, 70, 301, 3), dtype)
    expected = operator(fronts.TorchFront("cpu"), images)
    for front in (fronts.DaliFront("cpu"), *map(fronts.NumpyFront, fronts.ISAS)):
        assert_same_bytes(operator(front, images), expected)


def test_batch_and_video_equal_single_images_and_leave_the_input(front, operator, rng):
    clips = noise(rng, (2, 3, 40, 60, 3))
    before = clips.copy()
    singles = np.stack([[operator(front, frame[None])[0] for frame in clip] for clip in clips])
    assert_same_bytes(operator(front, clips), singles)
    assert_same_bytes(operator(front, clips[0]), singles[0])
    assert_same_bytes(clips, before)


def test_empty_batch(dense_front, operator):
    empty = operator(dense_front, np.zeros((0, 40, 60, 3), np.uint8))
    assert empty.shape == (0, *operator(dense_front, np.zeros((1, 40, 60, 3), np.uint8)).shape[1:])


def test_thread_count_does_not_change_the_bytes(operator, rng):
    image, before = noise(rng, (1500, 900, 3), np.float32), augfuse.numpy.get_num_threads()
    results = []
    for threads in (1, 7):
        augfuse.numpy.set_num_threads(threads)
        results.append(operator(augfuse.numpy, image))
    augfuse.numpy.set_num_threads(before)
    assert_same_bytes(*results)


@st.composite
def strided_images(draw):
    shape = [draw(st.integers(1, most)) for most in (2, 45, 70, 5)]
    steps = [draw(st.sampled_from([1, 1, 1, -1, 2, -3, 0])) for _ in shape]
    order = draw(st.sampled_from([(0, 1, 2, 3), (0, 3, 1, 2), (0, 2, 1, 3), (3, 2, 1, 0)]))
    dtype = draw(st.sampled_from([np.uint8, np.uint16, np.float16, np.float32]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    stored = [extent * abs(step) or 1 for extent, step in zip(shape, steps, strict=True)]
    memory = noise(rng, [stored[axis] for axis in order], dtype).transpose(np.argsort(order))
    return np.broadcast_to(memory[tuple(slice(None, None, step or 1) for step in steps)], shape)


@given(images=strided_images())
def test_any_shape_strides_and_type(numpy_front, images):
    tolerance, image = rounding_tolerance(images.dtype), images[-1]
    gamma, split, resize, spline, nearest = (f(numpy_front, images) for f in OPERATORS.values())
    assert_close(gamma[-1], reference.gamma(image, 0.75, 1.125), tolerance)
    assert_same_bytes(split, images.copy())
    assert_close(resize[-1], reference.resize(image, (37, 19)), tolerance)
    # Mirrored strides mirror the positions, which moves them by a rounding.
    packed = OPERATORS["spline"](numpy_front, images.copy())
    assert_close(spline, packed, 2 * tolerance + 1e-5 * reference.white(images.dtype))
    assert_same_bytes(nearest, OPERATORS["nearest"](numpy_front, images.copy()))


@pytest.mark.parametrize("layout", ["HW", "NHW", "CHW", "HWC", "NCHW", "THWC", "FCHW", "NTHW"])
def test_layout_overrides_the_rank(operator, layout, rng):
    letters = layout.replace("F", "T")
    extents = {"N": 2, "T": 3, "H": 20, "W": 30, "C": 6}
    full = noise(rng, [extents[axis] if axis in letters else 1 for axis in "NTHWC"])

    def arrange(array):
        absent = [axis for axis in "NTHWC" if axis not in letters]
        moved = array.transpose(["NTHWC".index(axis) for axis in (*absent, *letters)])
        return np.ascontiguousarray(moved.reshape(moved.shape[len(absent) :]))

    expected = arrange(operator(augfuse.numpy, full))
    assert_same_bytes(operator(augfuse.numpy, arrange(full), layout=layout), expected)
    tensor = torch.from_numpy(arrange(full))
    assert_same_bytes(operator(augfuse.torch, tensor, layout=layout).numpy(), expected)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        ((1, 4, 4, 3), np.float64, "image must have type .* but has float64"),
        ((1, 4, 4, 3), np.int32, "but has int32"),
        ((1, 0, 4, 3), np.uint8, "image of sample 0 has shape"),
        ((1, 1, 32769, 1), np.uint8, "1 to 32768 pixels a side"),
    ],
)
def test_bad_images(front, operator, shape, dtype, message):
    with pytest.raises(fronts.ERRORS, match=f"{message}|needs max_value"):
        operator(front, np.zeros(shape, dtype))


@pytest.mark.parametrize("shape", [(5, 1, 21000, 21000), (1, 3, 27000, 27000)])
def test_more_than_two_to_the_31_elements(device, shape):
    images = torch.zeros(shape, dtype=torch.uint8, device=device)
    assert images.numel() > 2**31
    images[-1, -1, -64:, -64:] = 128
    corner = np.array([[0, 0], [8, 0], [0, 8.0]])
    warped = augfuse.torch.thin_plate_spline(images, corner + shape[-1] - 8.5, corner, size=(8, 8))
    assert warped[-1, -1].eq(128).all() and warped.sum() == 128 * 64
    last_tile = augfuse.torch.grid_split(images[..., -128:, -128:], size=(5, 5))[-1]
    assert last_tile[-1, -1].eq(128).all() and last_tile.sum() == 128 * 25
    darker = augfuse.torch.gamma(images, 2.0)
    assert darker[-1, -1, -64:, -64:].eq(64).all() and darker.count_nonzero() == 64 * 64


@pytest.mark.parametrize(
    "call",
    [
        "augfuse.numpy.thin_plate_spline(images, dst + 3 * np.sin(dst), dst)",
        "augfuse.standard_recipe()(images)",
    ],
)
def test_one_pass_needs_under_32_mib_beyond_input_and_output(call):
    script = f"""
import resource, numpy as np, augfuse.numpy
images = np.ones((8, 2048, 2048, 1), np.float32)
dst = np.random.default_rng(0).uniform(0, 2047, (8, 16, 2))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
{call}
print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024 - 128)
"""
    # A second interpreter, since one started from here inherits this process's peak.
    launcher = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {script!r}])"
    assert -8 < float(run_python("-c", launcher)) < 32
