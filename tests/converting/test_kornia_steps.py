"""Each of Kornia's steps beside its conversion."""

import kornia.augmentation as K
import pytest
import torch
from comparing import assert_alike, assert_same_draws, photo, ramps, rebuilt

import augfuse as af
from augfuse.converting.kornia_steps import TABLE


def at(value):
    return value, value


def floats(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1) / 255


FIXED = [
    K.RandomHorizontalFlip(p=1),
    K.RandomVerticalFlip(p=1, keepdim=True),
    K.RandomAffine(at(20), None, at(1.1), at(8), p=1),
    K.RandomAffine(at(-35), padding_mode="border", align_corners=True, p=1),
    K.RandomAffine(0, None, at(1.3), resample="bicubic", padding_mode="reflection", p=1),
    K.RandomRotation(at(25), p=1),
    K.Resize((40, 130)),
    K.Resize(50, align_corners=False),
    K.CenterCrop((40, 50)),
    K.RandomGamma(at(1.4), at(0.9)),
    K.RandomContrast(at(1.2)),
    K.RandomBrightness(at(0.9)),
    K.ColorJitter(saturation=at(1.5)),
    K.RandomGrayscale(p=1),
    K.RandomInvert(p=1),
    K.RandomGaussianBlur((3, 7), at(1.5), p=1),
    K.RandomBoxBlur((5, 5), p=1),
    K.RandomSharpness(at(1.8), p=1),
    K.Normalize((0.5, 0.4, 0.3), 0.25),
]
TONES = [K.RandomInvert(p=0.7), K.RandomGamma(at(2.0)), K.RandomBrightness(at(1.3))]
RANDOM = [
    K.RandomAffine(20, (0.1, 0.2), (0.8, 1.2), 10, p=0.8),
    K.RandomAffine(0, 0.2, (0.8, 1.2, 1.0, 1.5), (0, 9, -20, 5), p=1),
    K.RandomRotation(40),
    K.RandomThinPlateSpline(0.3, p=1),
    K.RandomResizedCrop((24, 30), (0.3, 1.0)),
    K.RandomCrop((30, 30), 4),
    K.ColorJitter(0.3, 0.3, 0.3, 0.1, p=0.8),
    K.RandomChannelShuffle(),
    K.RandomRGBShift(0.2, 0.1, 0.3),
    K.RandomGaussianNoise(0.1, 0.2),
    K.RandomSharpness(3.0),
    K.ImageSequential(*TONES, random_apply=1, random_apply_weights=[1, 3, 2]),
    K.AugmentationSequential(*TONES, random_apply=(1, 3)),
    K.ImageSequential(*TONES, random_apply=True),
]


def name_of(step):
    return type(step).__name__


def test_every_step_of_the_table_is_tested():
    assert set(map(name_of, FIXED + RANDOM)) == TABLE.keys()


@pytest.mark.parametrize("step", FIXED, ids=name_of)
def test_fixed_parameters_give_the_same_pixels(step):
    recipe, image = af.convert(step), floats(photo())
    assert_alike(recipe(image), step(image), 1e-3)
    assert rebuilt(recipe) == recipe == af.from_dict(recipe.to_dict())


@pytest.mark.parametrize("step", RANDOM, ids=name_of)
def test_draws_have_the_same_distribution(step):
    recipe, image = af.convert(step), floats(ramps())
    assert_same_draws(lambda: recipe(image) * 255, lambda: step(image) * 255)


@pytest.mark.parametrize(
    "step",
    [K.RandomHorizontalFlip(p=1), K.RandomAffine(at(10), p=1), K.CenterCrop((64, 81))],
    ids=name_of,
)
def test_labels_come_in_the_order_of_data_keys(step):
    keys = ["input", "mask", "bbox_xyxy", "bbox_xywh", "keypoints", "class"]
    original = K.AugmentationSequential(step, data_keys=keys)
    images = floats(photo()).expand(2, -1, -1, -1)
    boxes = torch.tensor([[[30.0, 20, 60, 45]], [[40, 30, 45, 35]]])
    inputs = (
        images,
        (images[:, :1] > 0.5).float(),
        boxes,
        boxes / 2 + 9,
        boxes[..., :2],
        torch.arange(2),
    )
    ours, theirs = af.convert(original)(*inputs), original(*inputs)
    assert type(ours) is type(theirs)
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    assert (ours[1] != theirs[1]).float().mean() < 0.002
    # Kornia turns the centres of a box's corner pixels, and we its outline.
    for index, tolerance in ((0, 1e-3), (2, 0.1), (3, 0.2), (4, 1e-3), (5, 0)):
        assert (ours[index] - theirs[index]).abs().max() <= tolerance


def test_what_kornia_cannot_be_followed_in_is_listed():
    original = K.AugmentationSequential(
        K.RandomHorizontalFlip(same_on_batch=True),
        K.RandomPlanckianJitter(),
        data_keys=["input", "bbox"],
    )
    with pytest.raises(ValueError, match=r"(?s)data_keys.*same_on_batch.*RandomPlanckianJitter"):
        af.convert(original)


def test_other_steps_fall_back():
    original = torch.nn.Sequential(K.RandomHorizontalFlip(p=1), K.RandomMedianBlur((3, 5), p=1))
    images = floats(photo()).expand(2, -1, -1, -1)
    assert torch.equal(af.convert(original, fallback=True)(images), original(images))
