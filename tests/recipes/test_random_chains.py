"""Random chains of steps, beside their meaning in float64."""

import numpy as np
import pytest

import augfuse as af
import fronts
from helpers import assert_close, assert_same_bytes, noise, waves
from recipes.chains import BLUR, FLIPS, JITTER, NEWER
from reference import chain, operators

SIZE, IDS = (41, 58), np.arange(3)


def steps_for(white, channels):
    fill = [white * share for share in (0.25, 0.5, 1)[:channels]]
    return [
        *FLIPS,
        JITTER,
        BLUR,
        af.GaussianBlur(75, (5, 20)),
        af.RandomHsv(0.3, 0.6, 0.4),
        af.RandomGrayscale(0.5),
        af.RandomInvert(),
        af.RandomAdjustSharpness(1.5, 0.8),
        af.RandomLowResolution((0.3, 1), 0.8),
        af.RandomErasing(0.9, value=fill),
        af.RandomContrast(0.3),
        af.RandomCrop((30, 37), 4, pad_if_needed=True, fill=fill),
        af.CenterCrop((25, 44)),
        af.Resize((33, 47)),
        af.RandomAffine(15, padding_mode="fill", fill_value=fill, p=0.8),
        af.RandomPerspective(0.2, fill=fill),
    ]


def random_recipe(seed, dtype, channels):
    rng, steps = np.random.default_rng(seed), steps_for(operators.white(dtype), channels)
    chosen = [steps[index] for index in rng.integers(len(steps), size=5)]
    if seed % 4 == 0:
        chosen.insert(rng.integers(2), af.RandomAutocontrast(0.8))
    if seed % 3 == 0:
        chosen += [af.Grayscale(4 - channels), steps[rng.integers(10)]]
    # Wrapped, the first step cannot round its result.
    return af.Compose([af.RandomInvert(0), *chosen], seed=seed)


def expected_of(recipe, images):
    draws = recipe.draws(images.shape[1:3], ids=IDS, epoch=0)
    return np.stack([chain.augment(*each) for each in zip(images, draws, strict=True)])


@pytest.mark.parametrize("seed", range(24))
def test_floats(front, seed, rng):
    channels = 1 if seed % 5 == 0 else 3
    recipe = random_recipe(seed, np.float32, channels)
    images = noise(rng, (3, *SIZE, channels), np.float32)
    assert_close(front.recipe(recipe, images, ids=IDS, epoch=0), expected_of(recipe, images), 2e-4)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
@pytest.mark.parametrize("seed", range(24, 32))
def test_integers(front, seed, dtype, rng):
    """Each of up to six passes may round by half a level, which later steps may double. Those
    errors are independent, so on average they come to under three roundings' quarter of a level."""
    recipe, images = random_recipe(seed, dtype, 3), waves((3, *SIZE, 3), dtype, rng)
    error = np.abs(front.recipe(recipe, images, ids=IDS, epoch=0) - expected_of(recipe, images))
    assert error.max() <= 3 + 2e-4 * operators.white(dtype) and error.mean() <= 0.75


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 2), (7, 1), (3, 600), (300, 5)])
@pytest.mark.parametrize("channels", [1, 2, 3, 5])
def test_filters_and_statistics_on_odd_shapes(numpy_front, size, channels, rng):
    steps = [
        af.RandomAutocontrast(1),
        af.GaussianBlur(41, 9),
        *FLIPS,
        af.RandomAdjustSharpness(2, 1),
    ]
    recipe, images = af.Compose(steps), noise(rng, (3, *size, channels), np.float32)
    result = numpy_front.recipe(recipe, images, ids=IDS, epoch=0)
    assert_close(result, expected_of(recipe, images), 2e-5)


@pytest.mark.parametrize("name", [name for name in NEWER if name not in ("mixing", "views")])
def test_instruction_sets_threads_and_layouts_give_the_same_bytes(name, dtype, rng):
    recipe = af.Compose([NEWER[name]], max_value=255)
    images = noise(rng, (8, 70, 300, 3)).astype(dtype)
    results = [
        fronts.NumpyFront(isa).recipe(recipe, images, ids=range(8), epoch=0) for isa in fronts.ISAS
    ]
    results.append(fronts.TorchFront("cpu").recipe(recipe, images, ids=range(8), epoch=0))
    for result in results[1:]:
        assert_same_bytes(result, results[0])


def test_each_frame_of_a_clip_has_its_own_statistics(front, rng):
    recipe = af.Compose([JITTER, af.RandomEqualize(0.7), BLUR])
    clips = noise(rng, (3, 2, *SIZE, 3)) // np.uint8([1, 3])[:, None, None, None]
    frames = [front.recipe(recipe, clips[:, t], ids=IDS, epoch=0) for t in range(2)]
    assert_same_bytes(front.recipe(recipe, clips, ids=IDS, epoch=0), np.stack(frames, 1))


@pytest.mark.parametrize(
    "step", [af.RandomEqualize(1), af.ColorJitter(contrast=0.9), BLUR, af.GaussianNoise()]
)
def test_a_later_crop_changes_nothing_that_it_keeps(front, step, rng):
    images, before = waves((3, *SIZE, 3), np.uint8, rng), [af.Resize((40, 60)), step]
    whole = front.recipe(af.Compose(before), images, ids=IDS, epoch=0)
    after = [af.CenterCrop(20), af.RandomHorizontalFlip(1), af.RandomVerticalFlip(1)]
    cropped = front.recipe(af.Compose([*before, *after]), images, ids=IDS, epoch=0)
    # A GPU adds a mirrored filter's taps in another order.
    assert_close(cropped, whole[:, 29:9:-1, 39:19:-1], step is BLUR)


def test_a_blur_spreads_nan_only_as_far_as_its_taps(front):
    images = np.zeros((1, 20, 30, 3), np.float32)
    images[0, 9, 14, 1] = np.nan
    rows, cols, channels = np.nonzero(
        np.isnan(front.recipe(af.Compose([af.GaussianBlur(3, 1)]), images)[0])
    )
    assert (set(rows), set(cols), set(channels)) == ({8, 9, 10}, {13, 14, 15}, {1})


def test_black_and_white_scale_every_colour_step(front, rng):
    steps = [JITTER, af.RandomHsv(), af.RandomInvert(), af.RandomAutocontrast(), af.GaussianNoise()]
    images = noise(rng, (3, *SIZE, 3), np.float32)
    unit = front.recipe(af.Compose(steps), images, ids=IDS, epoch=0)
    shifted = af.Compose(steps, min_value=10, max_value=14)
    assert_close((front.recipe(shifted, 10 + 4 * images, ids=IDS, epoch=0) - 10) / 4, unit, 2e-5)
