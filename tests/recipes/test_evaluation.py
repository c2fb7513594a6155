"""What remains of a recipe in evaluation."""

import itertools

import pytest

import augfuse as af

FIXED = [
    af.RandomEqualize(1),
    af.RandomAutocontrast(1),
    af.RandomInvert(1),
    af.RandomGrayscale(1),
    af.RandomSolarize(100, 1),
    af.RandomPosterize(4, 1),
    af.RandomAdjustSharpness(2, 1),
    af.RandomVerticalFlip(1),
    af.RandomGamma(0.5),
    af.RandomContrast((1.2, 1.2)),
    af.ColorJitter(brightness=(0.5, 0.5)),
    af.GaussianBlur(5, 1),
    af.RandomLowResolution(0.5, 1),
    af.RandomAffine((90, 90), p=1),
]
DRAWING = [
    af.RandomEqualize(0.9),
    af.RandomGamma((0.5, 0.6)),
    af.RandomContrast(0.2),
    af.ColorJitter((0.5, 0.5), (2, 2)),
    af.GaussianBlur(5),
    af.RandomAffine(0, 0.1, p=1),
    af.GaussianNoise(),
    af.RandomRotate90(1),
    af.Compose([af.RandomInvert(1)], p=0.5),
    af.OneOf([af.RandomInvert(1), af.RandomEqualize(1)]),
]


def remains(*steps):
    drawn = af.Compose(steps).for_evaluation().draws((80, 80), ids=[0], epoch=0)[0]
    return [step for step, _ in drawn]


@pytest.mark.parametrize("step", FIXED, ids=repr)
def test_a_step_that_draws_nothing_stays(step):
    assert remains(step) == remains(af.OneOf([step])) == [step]


@pytest.mark.parametrize("step", DRAWING, ids=repr)
def test_a_step_that_draws_goes(step):
    assert remains(step) == []


def test_a_choice_of_sizes_takes_the_middle_one_in_any_order():
    for sizes in itertools.permutations([8, 64, 120]):
        choice, crop = af.OneOf([af.Resize(x) for x in sizes]), af.CenterCrop(8)
        assert remains(choice, crop) == [af.Resize(64), crop]


def test_a_choice_of_sizes_takes_the_likeliest():
    choice = af.OneOf([af.Resize(x) for x in (8, 64, 120)], [1, 1, 2])
    assert remains(choice, af.CenterCrop(8))[0] == af.Resize(120)
