import numpy as np
import pytest
import torch

from fronts import ERRORS
from helpers import assert_close, assert_same_bytes, noise, rounding_tolerance
from reference import operators as reference


def column(values, dtype):
    return np.array(values, dtype).reshape(1, 1, -1, 1)


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_matches_the_formula_with_one_value_per_sample(front, dtype, channels, rng):
    images = noise(rng, (3, 37, 53, channels), dtype)
    gammas, gains = [0.4, 1.0, 2.7], [1.3, 0.6, 1.0]
    result = front.gamma(images, gammas, gains)
    assert result.dtype == dtype
    expected = [reference.gamma(*each) for each in zip(images, gammas, gains, strict=True)]
    assert_close(result, np.stack(expected), rounding_tolerance(dtype))


@pytest.mark.parametrize("gamma", [1e-3, 0.45, 2.2, 40.0, 5000.0])
def test_every_level_of_every_narrow_type(front, gamma):
    levels = np.arange(65536, dtype=np.uint16).reshape(1, 256, 256, 1)
    halves = np.nan_to_num(levels.view(np.float16))
    for images in (levels, levels.astype(np.uint8), halves):
        with np.errstate(over="ignore"):
            expected = reference.gamma(images, gamma, 1.1)
        result = front.gamma(images, gamma, 1.1, max_value=float(reference.white(images.dtype)))
        assert_close(result, expected, rounding_tolerance(images.dtype))


@pytest.mark.parametrize("gamma", [1e-3, 0.02, 3000.0, 1e6])
def test_floats_near_black_and_white(front, gamma):
    values = np.concatenate([np.logspace(-45, 0, 500), 1 - np.logspace(-7.5, -1, 500)]) * 255
    images = column(values, np.float32)
    expected = reference.gamma(images, gamma, max_value=255)
    assert_close(front.gamma(images, gamma, max_value=255.0), expected, 1e-5 * 255)


def test_gamma_one_changes_nothing(front, dtype, rng):
    images = column(range(256), dtype) if dtype == np.uint8 else noise(rng, (1, 9, 70, 3), dtype)
    assert_same_bytes(front.gamma(images, 1.0), images)


def test_known_values(front):
    assert front.gamma(column([1000], np.uint16), 2.0).item() == 15
    twelve_bit = front.gamma(column([0, 1024, 4095, 9000], np.uint16), 0.5, max_value=4095.0)
    assert twelve_bit.ravel().tolist() == [0, 2048, 4095, 4095]
    special = front.gamma(
        column([-0.1, 0, 4, np.inf, -np.inf, np.nan], np.float32), 0.5, max_value=1.0
    )
    np.testing.assert_array_equal(special.ravel(), [0, 0, 1, 1, 0, np.nan])
    assert not front.gamma(column([0.5, 1], np.float32), 0.5, 0.0).any()


def test_agrees_with_kornia(front, rng):
    kornia = pytest.importorskip("kornia")
    images = noise(rng, (2, 20, 30, 3), np.float32)
    expected = kornia.enhance.adjust_gamma(torch.from_numpy(images), 0.6, 1.2).numpy()
    assert_close(front.gamma(images, 0.6, 1.2), expected, 1e-5)


@pytest.mark.parametrize(
    ("name", "value"),
    [("gamma", bad) for bad in (np.nan, 0.0, -1.0, np.inf)]
    + [("gain", bad) for bad in (np.nan, -1.0, np.inf)],
)
def test_bad_parameter_names_its_sample(front, name, value):
    with pytest.raises(ERRORS, match=f"{name} of sample 1 must be"):
        front.gamma(np.zeros((2, 4, 4, 3), np.uint8), **{"gamma": 2.0, name: [1.0, value]})


@pytest.mark.parametrize("max_value", [0.0, -1.0, np.nan, 4095.0])
def test_bad_max_value(front, max_value):
    with pytest.raises(ERRORS, match="max_value must be"):
        front.gamma(np.zeros((1, 4, 4, 3), np.uint8), 2.0, max_value=max_value)
