"""Images of any depth or range give the same picture, and odd values stay where they are."""

import itertools

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
import fronts
from detection.painting import PRESETS as DETECTION
from helpers import assert_close, assert_same_bytes, noise, waves

WHO = {"ids": np.arange(2), "epoch": 0}
SEEDS = itertools.count()  # on a GPU, only a new recipe waits for its range check
PADDING = [
    af.CenterCrop(12),
    af.Pad(2),
    af.RandomCrop(16, pad_if_needed=True),
    af.Letterbox((8, 20)),
    af.RandomAffine((45, 45), p=1),
    af.RandomPerspective(0.9, 1),
    af.RandomCutout(p=1),
    af.RandomErasing(1),
]


@pytest.mark.parametrize("name", [name for name in af.presets.__all__ if name != "nnunet"])
@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1)])
def test_presets_give_the_same_picture_in_every_type(name, dtype, white, rng):
    recipe = getattr(af.presets, name)(
        *{"dino": (32, 16, 1), "segmentation": (48, 30), "detr": ()}.get(name, [32])
    )
    image = waves((40, 56, 3), np.uint8, rng)
    deep = (image * (white / 255)).astype(dtype)
    labels = {"boxes": [np.float32([[5, 5, 40, 30]])] * 2, "mask": [image[..., 0] // 64] * 2}

    def run(each, index):
        if name in DETECTION:
            return recipe([each] * 2, **labels, ids=[index, 99], epoch=0)["image"][0]
        return recipe(each, ids=index, epoch=0)

    for index in range(20 if name in DETECTION else 60):
        results = [run(each, index) for each in (image, deep)]
        for ours, theirs in zip(*(x if recipe.views else [x] for x in results), strict=True):
            # Posterizing, solarizing and equalising jump where bytes have been rounded.
            assert np.median(np.abs(ours - theirs)) < 0.08, index


@pytest.mark.parametrize(
    ("dtype", "levels", "expected"),
    [
        (np.uint8, {}, 51),
        (np.uint16, {}, 13107),
        (np.uint16, {"max_value": 4095}, 819),
        (np.float32, {"min_value": -1, "max_value": 1}, -0.6),
    ],
)
def test_units_scale_fills_and_thresholds(front, dtype, levels, expected):
    recipe = af.Compose([af.Pad(1, 51), af.RandomSolarize(52, 1)], units=255, **levels)
    result = front.recipe(recipe, np.zeros((1, 2, 2, 1), dtype))
    assert result[0, 0, 0, 0] == pytest.approx(expected)


def test_units_do_not_reach_past_normalize():
    recipe = af.Compose([af.Normalize(0.5, 0.5), af.RandomErasing(1, value=3)], units=255)
    assert recipe(np.zeros((20, 20), np.uint8)).max() == 3


@pytest.mark.parametrize("step", PADDING, ids=repr)
def test_a_fill_that_is_not_given_is_black(front, step):
    scan = np.full((2, 8, 8, 1), 40, np.int16)
    given = af.Compose([step], min_value=-1000, max_value=400)
    assert front.recipe(given, scan, **WHO).min() == -1000
    windowed = af.Compose([step, af.Window(-1000, 400)])
    assert front.recipe(windowed, scan, **WHO).min() == 0


def test_a_given_fill_of_0_stays_0_also_when_saved():
    scan = np.full((4, 4), 40, np.float32)
    for step, expected in ((af.Pad(1, 0), 0), (af.Pad(1), -9), (af.Pad(1, None), -9)):
        recipe = af.Compose([step], min_value=-9, max_value=99)
        assert recipe(scan)[0, 0] == af.from_dict(recipe.to_dict())(scan)[0, 0] == expected


@pytest.mark.parametrize(
    "steps",
    [
        [af.RandomContrast((0.9, 0.9))],
        [af.RandomGamma(2)],
        [af.Normalize(0.5, 0.2)],
        [af.RandomHorizontalFlip(1), af.Normalize(0.5, 0.2, layout="CHW")],
        [af.RandomAutocontrast(1)],
        [af.RandomAdjustSharpness(2, 1)],
        [af.Resize((30, 50), "bicubic"), af.RandomInvert(1)],
        [af.RandomAffine(0, p=1), af.RandomInvert(0.01)],
    ],
    ids=repr,
)
@pytest.mark.parametrize(("dtype", "odd"), [(np.float32, 90), (np.float16, -9), (np.int16, -1000)])
@pytest.mark.parametrize("channels", [3, 6])
def test_one_value_on_another_scale_is_seen_anywhere(steps, dtype, odd, channels, rng):
    for front in (each.values[0] for each in fronts.NUMPY_FRONTS):
        for place in [(0, 0, 0, 0), (1, 36, 70, -1), tuple(rng.integers((2, 37, 71, channels)))]:
            images = np.zeros((2, 37, 71, channels), dtype)
            recipe = af.Compose(steps, seed=next(SEEDS))
            front.recipe(recipe, images, **WHO)
            images[place] = odd
            with pytest.raises(ValueError, match="max_value"):
                front.recipe(recipe, images, **WHO)


@pytest.mark.parametrize("first", [af.RandomAdjustSharpness(50, 1), af.Resize(30, "bicubic")])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_overshoot_is_no_other_scale(front, first, dtype, rng):
    images = (noise(rng, (2, 19, 21, 3), np.float32) > 0.5).astype(dtype)
    images *= dtype(4000 if dtype == np.int16 else 1)
    front.recipe(af.Compose([first, af.RandomInvert(1)]), images, **WHO)


def test_a_fill_on_another_scale_is_refused():
    with pytest.raises(ValueError, match="114, or is filled with it"):
        af.Compose([af.Pad(2, 114), af.Normalize(0.5, 0.5)])(np.zeros((4, 4), np.float32))


def shares_below(values):
    return np.searchsorted(np.sort(values.ravel()), values) / values.size


@pytest.mark.parametrize(
    ("dtype", "low", "high", "white"),
    [(np.uint16, 29500, 29700, 65535), (np.int16, 900, 1400, 32767), (np.float32, 0.45, 0.453, 1)],
)
def test_equalize_spreads_a_narrow_deep_image_past_outliers(front, dtype, low, high, white, rng):
    images = rng.uniform(low, high, (2, 150, 131, 3)).astype(dtype)
    images[:, 0, 0], images[:, 1, 1] = white, 0
    result = front.recipe(af.Compose([af.RandomEqualize(1)]), images)
    for sample, channel in np.ndindex(2, 3):
        expected = shares_below(images[sample, ..., channel])
        assert_close(result[sample, ..., channel] / white, expected, 0.012)


def test_equalize_gives_deep_bytes_the_levels_of_bytes(front, rng):
    images, recipe = waves((2, 40, 50, 3), np.uint8, rng), af.Compose([af.RandomEqualize(1)])
    assert_same_bytes(
        front.recipe(recipe, images * np.uint16(257)), recipe(images) * np.uint16(257)
    )


@pytest.mark.parametrize(
    "step", [af.ColorJitter(contrast=(0.6, 0.6)), af.RandomAutocontrast(1), af.RandomEqualize(1)]
)
@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf])
def test_what_is_not_finite_stays_out_of_statistics(front, step, odd, rng):
    finite = 0.25 + 0.5 * noise(rng, (2, 30, 41, 3), np.float32)
    images = np.concatenate([finite, np.full((2, 25, 41, 3), odd, np.float32)], 1)
    recipe = af.Compose([step])
    assert_close(front.recipe(recipe, images, **WHO)[:, :30], recipe(finite, **WHO), 1e-6)


@pytest.mark.parametrize("channels", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("width", [3, 21, 32, 63, 200])
def test_every_layout_gives_the_same_bytes(numpy_front, channels, width, rng):
    recipe = af.Compose([af.RandomResizedCrop((40, 33)), af.RandomHorizontalFlip()])
    images = noise(rng, (2, 70, width, channels))
    planar = np.moveaxis(np.moveaxis(images, -1, 1).copy(), 1, -1)
    strided = images.repeat(2, 2)[:, :, ::2]
    expected = numpy_front.recipe(recipe, images, **WHO)
    for other in (planar, strided, np.asfortranarray(images)):
        assert_same_bytes(numpy_front.recipe(recipe, other, **WHO), expected)


def test_torchvisions_other_ordinary_arguments():
    assert af.Resize(8, Image.BICUBIC) == af.Resize(8, "bicubic")
    assert af.Resize(8, Image.Resampling.NEAREST) == af.Resize(8, Image.NEAREST)
    image = torch.rand(3, 20, 20)
    assert torch.equal(af.Normalize(0.5, 0.5, True)(image), af.Normalize(0.5, 0.5)(image))
    assert af.RandomResizedCrop(8, scale=(0.8, 1.2))(image).shape == (3, 8, 8)
