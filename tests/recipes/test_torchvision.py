"""Each of torchvision's steps, beside its own functions with the same parameters."""

import numpy as np
import pytest
import torch

import augfuse as af
from benchmarks.as_torchvision import function_for
from helpers import assert_close, assert_same_bytes, noise, waves

SIZE = (37, 53)
COLOUR = (0.2, 0.5, 0.9)
ON_FLOATS = [
    af.ColorJitter(0.6, 0.6, 0.6, 0.5),
    af.Grayscale(1),
    af.Grayscale(3),
    af.RandomGrayscale(1),
    af.RandomInvert(1),
    af.RandomSolarize(0.4, 1),
    af.RandomPosterize(3, 1),
    af.RandomAutocontrast(1),
    af.RandomEqualize(1),
    af.GaussianBlur(9),
    af.GaussianBlur((3, 51), (2, 30)),
    af.RandomAdjustSharpness(0.2, 1),
    af.RandomAdjustSharpness(2.5, 1),
    af.RandomLowResolution((0.2, 0.9), 1),
    af.RandomErasing(1, value=0.3),
    af.Resize((20, 70), "bicubic"),
    af.Resize(9, "bicubic"),
    af.Resize(31, max_size=40),
    af.Resize(None, max_size=25),
    af.Resize((21, 101), "nearest"),
    af.Letterbox((40, 41), 0.5),
    *(af.Pad((1, 2, 3, 4), 0, mode) for mode in ("constant", "edge", "reflect", "symmetric")),
    af.RandomCrop(40, 6, fill=0.5),
    af.RandomCrop((30, 60), pad_if_needed=True, padding_mode="reflect"),
    af.RandomPerspective(0.6, 1),
    af.Compose([af.RandomResize(20, 60), af.CenterCrop(20)]),
    af.Compose([af.RandomRotate90(1), af.CenterCrop(31)]),
]
IN_COLOUR = [
    af.Pad((5, 2), COLOUR),
    af.RandomCrop(60, pad_if_needed=True, fill=COLOUR),
    af.RandomErasing(1, value=COLOUR),
    af.Letterbox(30, COLOUR),
]


def both(front, step, images):
    recipe, ids = af.Compose([step]), np.arange(len(images))
    expected = []
    for image, drawn in zip(images, recipe.draws(SIZE, ids=ids, epoch=0), strict=True):
        tensor = torch.from_numpy(image).permute(2, 0, 1)
        for each, values in drawn:
            tensor = function_for(each, values)(tensor)
        expected.append(tensor.permute(1, 2, 0).numpy())
    return front.recipe(recipe, images, ids=ids, epoch=0), np.stack(expected)


def on_levels_of_bytes(images):
    """torchvision equalises floats as bytes, and so can tell no others apart."""
    return np.rint(images * 255) / np.float32(255)


def name_of(step):
    return type(step).__name__


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("step", ON_FLOATS, ids=name_of)
def test_on_floats(front, step, channels, rng):
    images = 0.1 + 0.8 * noise(rng, (8, *SIZE, channels), np.float32) ** 2
    images = on_levels_of_bytes(images) if isinstance(step, af.RandomEqualize) else images
    tolerance = 2e-4 if isinstance(step, af.RandomPerspective) else 2e-5
    assert_close(*both(front, step, images), tolerance)


@pytest.mark.parametrize("step", IN_COLOUR, ids=name_of)
def test_a_fill_for_each_channel(front, step, rng):
    assert_close(*both(front, step, noise(rng, (4, *SIZE, 3), np.float32)), 2e-5)


@pytest.mark.parametrize(
    "step",
    [
        *(af.RandomSolarize(threshold, 1) for threshold in (0, 128, 178.5, 255)),
        *(af.RandomPosterize(bits, 1) for bits in (0, 1, 4, 7, 8)),
        af.RandomEqualize(1),
        af.RandomInvert(1),
        af.Pad(3, (7, 99, 255)),
    ],
    ids=name_of,
)
def test_exactly_on_bytes(front, step, rng):
    images = np.concatenate([noise(rng, (1, *SIZE, 3)), waves((3, *SIZE, 3), np.uint8, rng)])
    images[2, 3:], images[3, ..., 1] = 200, 7  # too few others to spread, and none at all
    assert_same_bytes(*both(front, step, images))


@pytest.mark.parametrize(
    ("step", "tolerance"),
    [(af.RandomEqualize(1), 0), (af.RandomAutocontrast(1), 1), (af.Pad((3, 20), (7, 99, 255)), 0)],
    ids=["equalize", "autocontrast", "pad"],
)
def test_images_large_enough_for_tables_and_bands(front, step, tolerance, rng):
    images = noise(rng, (1, 307, 301, 3)) // np.uint8([2, 3, 5]) + np.uint8([9, 120, 40])
    assert_close(*both(front, step, images), tolerance)  # torchvision's autocontrast rounds down


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_each_operation_of_a_policy(front, interpolation, rng):
    images = on_levels_of_bytes(waves((96, *SIZE, 3), np.float32, rng))
    ours, theirs = both(front, af.TrivialAugmentWide(interpolation=interpolation), images)
    # A position exactly half way between two pixels may take either.
    assert (np.abs(ours - theirs) > 2e-4).mean((1, 2, 3)).max() <= 0.06 * (
        interpolation == "nearest"
    )
