"""Holds a converted recipe to its original from the outside: by its pixels, or by its draws."""

import functools
import random

import numpy as np
import torch
from PIL import Image
from scipy.stats import wasserstein_distance
from sklearn.datasets import load_sample_image


@functools.cache
def photo(height=75, width=101):
    """scikit-learn's sample of a temple (danielbuechele, CC BY 2.0)."""
    whole = Image.fromarray(load_sample_image("china.jpg"))
    return np.array(whole.resize((width, height), Image.BICUBIC))


@functools.cache
def ramps(height=40, width=52):
    """Red and green tell where a pixel was, and blue is a ripple that blurs would flatten."""
    y, x = np.mgrid[:height, :width]
    ripple = 128 + 60 * np.sin(x * 1.1) * np.cos(y * 0.9)
    return np.dstack([30 + x * 190 / width, 40 + y * 170 / height, ripple]).round().astype(np.uint8)


def as_pixels(value):
    """HWC floats, from an array, a Pillow image or a CHW tensor."""
    if torch.is_tensor(value):
        value = value.reshape(value.shape[-3:]).movedim(0, -1).float()
    return np.atleast_3d(np.asarray(value, float))


def assert_alike(ours, theirs, most, mean=None, share=0.0):
    """All but that `share` of the values differ by `most` at most, and on average by `mean`."""
    assert type(ours) is type(theirs)
    assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None)
    assert np.shape(ours) == np.shape(theirs)
    errors = np.abs(as_pixels(ours) - as_pixels(theirs))
    assert (errors > most).mean() <= share, (
        f"by {errors.max()}, {(errors > most).mean():.2%} of all"
    )
    assert mean is None or errors.mean() <= mean


def traits(image):
    """Its sides, its colours at five places, and how its values spread and change."""
    pixels = as_pixels(image)
    height, width, _ = pixels.shape
    places = [(0.5, 0.5), (0.2, 0.2), (0.2, 0.8), (0.8, 0.2), (0.8, 0.8)]
    colours = [pixels[int(y * height), int(x * width), [0, 1 % pixels.shape[2]]] for y, x in places]
    changes = [np.abs(np.diff(pixels, axis=axis)).mean() for axis in (0, 1)]
    spread = [*pixels.mean((0, 1)), pixels.std(), 255 * (pixels == 0).mean()]
    return [height, width, *np.ravel(colours), *spread, *changes]


def seed_all(seed=0):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def distance_of_draws(ours, theirs, slack, count, traits=traits):
    """Over all traits, the largest earth mover's distance past `slack`, in standard deviations."""
    seed_all()
    samples = [np.array([traits(draw()) for _ in range(count)]).T for draw in (ours, theirs)]
    return max(
        (wasserstein_distance(a, b) - slack) / max(b.std(), 1e-9)
        for a, b in zip(*samples, strict=True)
    )


def assert_same_draws(ours, theirs, slack=1.0, **options):
    """`slack` allows for rounding, in levels. Chance may fail a small sample, but not both."""
    distances = (distance_of_draws(ours, theirs, slack, count, **options) for count in (500, 3000))
    assert any(distance < 0.15 for distance in distances)


def rebuilt(recipe):
    import augfuse as af

    return eval(repr(recipe), {"af": af})
