import subprocess
import sys
from pathlib import Path

import numpy as np

from reference.operators import pixel_grid, white

ROOT = Path(__file__).parents[1]
POSITION_TOLERANCE = 1 / 32


def noise(rng, shape, dtype=np.uint8):
    if np.issubdtype(dtype, np.integer):
        return rng.integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.random(shape).astype(dtype)


def waves(shape, dtype, rng):
    *leading, height, width, channels = shape
    y, x = np.mgrid[:height, :width][..., None]
    phases = rng.uniform(0, 6, (2, *leading, 1, 1, channels))
    values = 0.5 + 0.2 * np.sin(x / 14 + phases[0]) + 0.2 * np.sin(y / 15 + phases[1])
    return (values * white(dtype)).astype(dtype)


def coordinate_image(size):
    """Sampling this bilinearly gives back the position sampled."""
    return pixel_grid(size).astype(np.float32)


def lattice(size, count):
    xs, ys = np.linspace(0, size[1] - 1, count), np.linspace(0, size[0] - 1, count)
    return np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)


def rounding_tolerance(dtype, top=None):
    """Half a step of the type at white, plus 1e-5 of the range (1e-6 for integers)."""
    top = top or white(dtype)
    if np.issubdtype(dtype, np.integer):
        return 0.5 + 1e-6 * top
    return top * (1e-5 + np.finfo(dtype).eps / 2 * (dtype == np.float16))


def assert_close(actual, expected, tolerance):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance)


def assert_same_bytes(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


def run_python(*arguments, **options):
    """Runs a fresh interpreter and returns what it printed."""
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
