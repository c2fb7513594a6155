"""Each of Albumentations' steps beside its conversion."""

import random

import albumentations as A
import cv2
import numpy as np
import pytest
from comparing import (
    assert_alike,
    assert_same_draws,
    distance_of_draws,
    photo,
    ramps,
    rebuilt,
    traits,
)

import augfuse as af
from augfuse.converting.albumentations_steps import TABLE

pytestmark = pytest.mark.filterwarnings("ignore:ShiftScaleRotate is a special case")
CUBIC, MIRROR = {"interpolation": cv2.INTER_CUBIC}, {"border_mode": cv2.BORDER_REFLECT_101}
EXACT, ROUNDED, WARPED = {"most": 0}, {"most": 1}, {"most": 2, "mean": 0.5}

BUT_FOR_THE_RIM = {"most": 2, "share": 0.03}


def at(value):
    return value, value


FIXED = [
    (A.NoOp(), EXACT),
    (A.HorizontalFlip(), EXACT),
    (A.VerticalFlip(), EXACT),
    (A.Transpose(), EXACT),
    (A.Crop(5, 9, 60, 41), EXACT),
    (A.CenterCrop(40, 50), EXACT),
    (A.CenterCrop(90, 50, pad_if_needed=True, fill=7), EXACT),
    (A.RandomCrop(75, 101), EXACT),
    (A.Pad((1, 2, 3, 4), fill=(9, 8, 7)), EXACT),
    *((A.PadIfNeeded(90, 120, border_mode=mode), EXACT) for mode in (0, 1, 2, 4)),
    *(
        (A.PadIfNeeded(None, None, 32, 16, position=position), EXACT)
        for position in ("center", "top_left", "top_right", "bottom_left", "bottom_right")
    ),
    (A.Resize(40, 64), ROUNDED),
    (A.Resize(130, 170), ROUNDED),
    (A.Resize(40, 170, **CUBIC), BUT_FOR_THE_RIM),
    (A.LongestMaxSize(64), ROUNDED),
    (A.LongestMaxSize(max_size_hw=(50, None)), ROUNDED),
    (A.SmallestMaxSize(51), ROUNDED),
    (A.SmallestMaxSize(max_size_hw=(50, 90)), ROUNDED),
    (A.RandomScale(at(-0.3)), ROUNDED),
    (A.RandomSizedCrop(at(75), (30, 40), w2h_ratio=1.35), ROUNDED),
    (A.Affine(scale=at(1.2), rotate=at(17), translate_px=at(4), fill=99), WARPED),
    (A.Affine(scale={"x": at(0.8), "y": at(1.1)}, shear={"x": at(9), "y": at(-14)}), WARPED),
    (A.Affine(rotate=at(-40), translate_percent={"x": at(0.1), "y": at(-0.2)}, **MIRROR), WARPED),
    (A.Affine(rotate=at(25), fit_output=True), WARPED),
    (A.Affine(rotate=at(25), **CUBIC), BUT_FOR_THE_RIM),
    (A.Affine(rotate=at(25), **CUBIC, **MIRROR), BUT_FOR_THE_RIM),
    (A.Affine(rotate=at(25), interpolation=cv2.INTER_NEAREST), {"most": 0, "share": 0.002}),
    (A.ShiftScaleRotate(at(0.05), at(0.1), at(30), border_mode=cv2.BORDER_REFLECT), WARPED),
    (A.Rotate(at(33), border_mode=cv2.BORDER_REPLICATE), WARPED),
    (A.Rotate(at(12), crop_border=True), WARPED),
    (A.Perspective(at(0)), WARPED),
    (A.GridDistortion(4, at(0.2)), WARPED),
    (A.GridDistortion(4, at(-0.2), normalized=False), WARPED),
    (A.OpticalDistortion(at(0.4)), WARPED),
    (A.OpticalDistortion(at(-0.2), mode="fisheye"), WARPED),
    (A.RandomBrightnessContrast(at(0.1), at(-0.2)), ROUNDED),
    (A.RandomBrightnessContrast(at(-0.15), at(0.3), brightness_by_max=False), ROUNDED),
    (A.RandomBrightnessContrast(at(0.2), at(0.3), ensure_safe_range=True), ROUNDED),
    (A.RandomGamma(at(130)), ROUNDED),
    (A.ColorJitter(at(1.2), at(1), at(1), at(0)), ROUNDED),
    (A.ColorJitter(at(1), at(0.7), at(1), at(0)), ROUNDED),
    (A.ColorJitter(at(1), at(1), at(1.4), at(0)), ROUNDED),
    # OpenCV keeps a hue in 180 steps.
    (A.ColorJitter(at(1), at(1), at(1), at(0.1)), {"most": 4, "mean": 0.7}),
    (A.HueSaturationValue(at(14), at(-20), at(9)), {"most": 4, "mean": 0.7}),
    (A.RGBShift(at(12), at(-20), at(3)), ROUNDED),
    (A.ToGray(), ROUNDED),
    (A.ToGray(1), ROUNDED),
    (A.InvertImg(), EXACT),
    (A.Solarize(at(0.6)), EXACT),
    (A.Posterize(3), EXACT),
    (A.Equalize(), EXACT),
    (A.MultiplicativeNoise(at(1.2)), ROUNDED),
    (A.GaussNoise(at(0), at(0.1)), ROUNDED),
    (A.Blur(at(5)), EXACT),
    (A.MedianBlur(at(3)), EXACT),
    (A.MedianBlur(at(5)), EXACT),
    (A.MedianBlur(at(9)), EXACT),
    (A.MotionBlur(at(9), False, at(30), at(0)), ROUNDED),
    (A.MotionBlur(at(7), False, at(115), at(0.5)), ROUNDED),
    (A.GaussianBlur(at(7), at(1.5)), ROUNDED),
    (A.GaussianBlur(0, at(1.2)), ROUNDED),
    (A.Defocus(at(4), at(0.3)), ROUNDED),
    (A.Defocus(at(10), at(0.5)), {"most": 3}),
    (A.Sharpen(at(0.3), at(0.8)), ROUNDED),
    (A.Emboss(at(0.4), at(0.5)), ROUNDED),
    (A.ImageCompression(quality_range=at(40)), EXACT),
    (A.Downscale(at(0.4)), EXACT),
    (A.Downscale(at(0.6), {"downscale": 1, "upscale": 2}), BUT_FOR_THE_RIM),
    (A.Normalize(), {"most": 1e-5}),
    (A.Normalize(127.5, 127.5, max_pixel_value=1), {"most": 1e-5}),
    (A.ToFloat(), {"most": 1e-6}),
    (A.ToFloat(100), {"most": 1e-6}),
    (A.ToTensorV2(), EXACT),
]
TONES = [
    A.InvertImg(p=0.3),
    A.RandomGamma((60, 70), p=0.9),
    A.RGBShift(at(50), at(0), at(0), p=0.6),
]
RANDOM = [
    A.HorizontalFlip(p=0.3),
    A.RandomRotate90(p=0.7),
    A.D4(),
    A.SquareSymmetry(p=0.5),
    A.RandomCrop(20, 30),
    A.RandomCrop(50, 30, pad_if_needed=True, pad_position="random"),
    A.RandomResizedCrop((24, 24), (0.2, 0.9)),
    A.RandomSizedCrop((15, 35), (24, 24), 1.2),
    A.RandomScale((-0.4, 0.3)),
    A.LongestMaxSize([30, 44, 60]),
    A.Affine((0.7, 1.4), (-0.1, 0.2), rotate=(-30, 10), shear=(-10, 20), p=0.9),
    A.Affine((0.5, 2), translate_px=(-3, 6), keep_ratio=True, balanced_scale=True, p=1),
    A.ShiftScaleRotate(0.1, 0.2, 25, shift_limit_y=0.3),
    A.Rotate(40, crop_border=True, p=1),
    A.Perspective((0.05, 0.15), p=1),
    A.Perspective(keep_size=False, p=1),
    A.Perspective(fit_output=True, p=1),
    A.ElasticTransform(300, 6, p=1),
    A.ElasticTransform(150, 8, noise_distribution="uniform", same_dxdy=True, p=1, **MIRROR),
    A.GridDistortion(4, p=1),
    A.OpticalDistortion(0.8, p=1),
    A.RandomBrightnessContrast(0.3, (-0.1, 0.4)),
    A.RandomGamma((60, 160)),
    A.ColorJitter(0.3, 0.3, 0.3, 0.1, p=0.8),
    A.HueSaturationValue(p=1),
    A.RGBShift(30, 10, (0, 40)),
    A.Solarize((0.3, 0.8)),
    A.Posterize((2, 5)),
    A.ChannelShuffle(),
    A.ChannelDropout((1, 2), 30),
    A.MultiplicativeNoise((0.6, 1.3), p=1),
    A.MultiplicativeNoise((0.6, 1.3), per_channel=True, p=1),
    A.MultiplicativeNoise((0.6, 1.3), elementwise=True, p=1),
    A.MultiplicativeNoise((0.6, 1.3), per_channel=True, elementwise=True, p=1),
    A.GaussNoise((0.05, 0.2), (-0.1, 0.05), p=1),
    A.GaussNoise(per_channel=False, p=1),
    A.CoarseDropout((1, 6), (0.1, 0.4), (0.2, 0.3), p=1),
    A.CoarseDropout((2, 3), (4, 16), (8, 20), fill="random", p=1),
    A.CoarseDropout((2, 3), (4, 16), (8, 20), fill="random_uniform", p=1),
    A.Blur(8, p=1),
    A.MedianBlur(p=1),
    A.MotionBlur((3, 11), p=1),
    A.GaussianBlur((3, 8), p=1),
    A.GaussianBlur(p=1),
    A.Defocus((1, 4), p=1),
    A.Sharpen(p=1),
    A.Emboss((0.1, 0.9), p=1),
    A.CLAHE(6, (2, 2), p=1),
    A.ImageCompression(quality_range=(5, 60), p=1),
    A.Downscale((0.2, 0.9), p=1),
    A.OneOf(TONES, p=0.8),
    A.OneOrOther(*TONES[:2], p=0.2),
    A.SomeOf(TONES, 2, p=0.9),
    A.SomeOf(TONES, 3, replace=True),
    A.RandomOrder(TONES, 3),
    A.Sequential(TONES, p=0.6),
    A.OneOf([A.Compose(TONES, p=0.1), A.SomeOf(TONES, 2, p=0.3)], p=1),
]


def name_of(value):
    return "" if isinstance(value, dict) else type(value).__name__


def test_every_step_of_the_table_is_tested():
    tested = {type(step).__name__ for step in [*(step for step, _ in FIXED), *RANDOM]}
    assert tested | {"Compose"} == TABLE.keys()


@pytest.mark.parametrize(("step", "tolerance"), FIXED, ids=name_of)
def test_fixed_parameters_give_the_same_pixels(step, tolerance):
    step.p = 1
    recipe = af.convert(A.Compose([step]))
    assert_alike(recipe(image=photo())["image"], step(image=photo())["image"], **tolerance)
    assert rebuilt(recipe) == recipe == af.from_dict(recipe.to_dict())


@pytest.mark.parametrize("step", RANDOM, ids=name_of)
def test_draws_have_the_same_distribution(step):
    original = A.Compose([step])
    recipe = af.convert(original)
    # With `seed=`, nested steps would each get a copy of one generator.
    original.set_random_state(np.random.default_rng(0), random.Random(0))
    assert_same_draws(
        lambda: recipe(image=ramps())["image"], lambda: original(image=ramps())["image"]
    )
    assert rebuilt(recipe) == recipe


def test_a_range_that_is_a_third_too_wide_would_be_noticed():
    recipe, original = af.convert(A.Rotate(40, p=1)), A.Compose([A.Rotate(30, p=1)], seed=0)
    draws = (lambda each=each: each(image=ramps())["image"] for each in (recipe, original))
    assert distance_of_draws(*draws, slack=1, count=1000) > 0.3


@pytest.mark.parametrize("kind", ["grey", "one channel", "float"])
@pytest.mark.parametrize(
    "step",
    [
        A.MedianBlur(at(5), p=1),
        A.Blur(at(3), p=1),
        A.Sharpen(at(0.3), at(0.8), p=1),
        A.Rotate(at(10), p=1),
        A.RandomBrightnessContrast(at(0.1), at(0.2), p=1),
        A.ImageCompression(quality_range=at(70), p=1),
        A.Normalize(0.5, 0.2),
        A.ToTensorV2(),
    ],
    ids=name_of,
)
def test_grey_and_float_images(step, kind):
    images = {"grey": photo()[..., 0], "one channel": photo()[..., :1]}
    image = images.get(kind, photo() / np.float32(255)).copy()
    level = 1 / 255 if kind == "float" else 1
    ours, theirs = af.convert(step)(image=image)["image"], step(image=image)["image"]
    assert_alike(ours, theirs, 2 * level)


@pytest.mark.parametrize("size", [(75, 101), (72, 96), (375, 500)])
def test_clahe_of_a_grey_image(size):
    step, image = A.CLAHE(at(3), (4, 3), p=1), photo(*size)[..., 1].copy()
    assert_alike(af.convert(step)(image=image)["image"], step(image=image)["image"], 1)


def test_clahe_of_colours_differs_only_as_opencvs_bytes_of_lab_do():
    step, image = A.CLAHE(at(3), p=1), photo(375, 500)
    assert_alike(af.convert(step)(image=image)["image"], step(image=image)["image"], 8, 2, 0.01)


def test_an_approximate_elastic_field_is_as_strong_though_smoother():
    original = A.Compose([A.ElasticTransform(200, 20, approximate=True, p=1)], seed=0)
    draws = [
        lambda each=each: each(image=ramps())["image"] for each in (af.convert(original), original)
    ]
    assert_same_draws(*draws, traits=lambda image: traits(image)[:-2])
