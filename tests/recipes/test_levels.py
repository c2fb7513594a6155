"""Floats on another scale than 0 to 1."""

import numpy as np
import pytest
import torch

import augfuse as af
import augfuse.numpy
import augfuse.torch
import fronts
from helpers import assert_close, assert_same_bytes, noise

SCALES = [(0, 255), (-3, 3), (-1, 1), (-1000, -200)]
CLAMPING = [
    af.RandomGamma((0.5, 2), (0.8, 1.3)),
    af.RandomGamma(1, (0.8, 1.3)),
    af.RandomContrast(0.5),
    af.RandomBrightness(0.3),
    af.Normalize(0, 1, dtype="uint8"),
]
WHO = {"ids": np.arange(3), "epoch": 0}


@pytest.mark.parametrize("step", [*CLAMPING, af.OneOf([af.RandomContrast(p=0.01)])], ids=repr)
@pytest.mark.parametrize(("low", "high"), SCALES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_steps_that_clamp_refuse_them(step, low, high, dtype, rng):
    images = rng.uniform(low, high, (3, 40, 50, 3)).astype(dtype)
    for given in (images, images[0], torch.from_numpy(images).permute(0, 3, 1, 2)):
        with pytest.raises(ValueError, match=r"holds .* max_value and min_value"):
            step(given)


def test_the_gamma_operator_refuses_them_and_names_the_sample(rng):
    images = noise(rng, (9, 100, 100, 1), np.float32)
    images[7] *= 255
    with pytest.raises(ValueError, match=r"sample 7 holds .* max_value and min_value"):
        augfuse.numpy.gamma(images, 2)
    with pytest.raises(ValueError, match="max_value"):
        augfuse.torch.gamma(torch.from_numpy(images).movedim(-1, 1), 2, min_value=0)


def test_a_bright_object_on_a_dark_scan_is_seen():
    scan = np.zeros((512, 512), np.float32)
    scan[300:380, 40:120] = 900
    with pytest.raises(ValueError, match="holds 900"):
        af.RandomGamma(2)(scan)


def test_what_does_not_clamp_or_is_nearly_in_range_passes():
    wide = np.linspace(-300, 300, 64, dtype=np.float32).reshape(8, 8)
    steps = [af.RandomHorizontalFlip(1), af.RandomCutout(0), af.Normalize(0, 1)]
    assert_same_bytes(af.Compose(steps)(wide), wide[:, ::-1])
    overshoot = np.float32([[-0.5, 2, np.inf, -np.inf]])
    assert af.RandomContrast()(overshoot).tolist() == [[0, 1, 1, 0]]
    assert af.Compose([af.RandomContrast()], max_value=1)(wide).max() == 1


@pytest.mark.parametrize("step", [*CLAMPING, af.Normalize((0.1, 0.5, 0.9), 0.5)], ids=repr)
@pytest.mark.parametrize(("low", "high"), SCALES)
def test_a_given_range_is_the_unit_one_stretched(front, step, low, high, rng):
    unit = noise(rng, (3, 9, 20, 3), np.float32) * 0.98 + 0.01
    expected = step(unit, **WHO).astype(np.float64)
    recipe = af.Compose([step], min_value=low, max_value=high)
    result = front.recipe(recipe, low + unit * (high - low), **WHO)
    if not isinstance(step, af.Normalize):
        result = (result - low) / (high - low)
    assert_close(result, expected, 1 if result.dtype == np.uint8 else 1e-5)


def test_the_gamma_operator_takes_a_range(front):
    images = np.float32([-9, -1, 0, 1, 9]).reshape(1, 1, 5, 1)
    result = front.gamma(images, 2.0, min_value=-1.0, max_value=1.0)
    assert_close(result.ravel(), [-1, -1, -0.5, 1, 1], 1e-6)
    with pytest.raises(fronts.ERRORS, match="max_value must be above min_value"):
        front.gamma(images, 2.0, min_value=1.0, max_value=1.0)


def test_the_gradient_follows_the_range():
    image = torch.tensor([[-0.5, 0.0, 0.5]], requires_grad=True)
    gain = torch.tensor(1.0, requires_grad=True)
    augfuse.torch.gamma(image, 2, gain, min_value=-1, max_value=1).sum().backward()
    torch.testing.assert_close(image.grad, torch.tensor([[0.5, 1.0, 1.5]]))
    torch.testing.assert_close(gain.grad, torch.tensor(2 * (0.25**2 + 0.5**2 + 0.75**2)))


def test_on_a_gpu_only_the_first_calls_wait_and_later_images_are_still_caught(rng):
    import host_cuda

    front, good = fronts.HostCudaFront(), noise(rng, (2, 8, 8, 3), np.float32)
    recipe = af.Compose([af.RandomContrast(0.125)], seed=4242)
    with pytest.raises(ValueError, match="an image holds"):
        front.recipe(recipe, good * 255)
    for _ in range(3):
        front.recipe(recipe, good)
    host_cuda.take_counters()
    for _ in range(200):
        front.recipe(recipe, good)
    with pytest.raises(ValueError, match="an earlier image on the GPU holds"):
        for _ in range(128):
            front.recipe(recipe, good * 255)
    assert host_cuda.take_counters()["waits"] == 0
