import pickle

import numpy as np
import pytest

import augfuse as af
from recipes.chains import AFFINE, CHAINS, FLIPS, GAMMA

NORMALIZE = af.Normalize(0.5, 0.5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: af.RandomHorizontalFlip(p=1.5), "RandomHorizontalFlip: p must be"),
        (lambda: af.RandomVerticalFlip(p=np.nan), "RandomVerticalFlip: p must be"),
        (lambda: af.RandomAffine((10, -10)), r"RandomAffine: degrees must be \(least, most\)"),
        (lambda: af.RandomAffine(-5), "RandomAffine: degrees"),
        (lambda: af.RandomAffine(0, translate=2), "RandomAffine: translate"),
        (lambda: af.RandomAffine(0, scale=(0, 1)), "RandomAffine: scale"),
        (lambda: af.RandomAffine(0, scale=0.2), "RandomAffine: scale"),
        (lambda: af.RandomAffine(0, shear=90), "RandomAffine: shear"),
        (lambda: af.RandomAffine(0, shear=(1, 2, 3)), "RandomAffine: shear"),
        (lambda: af.RandomAffine(0, resample="lanczos"), "RandomAffine: resample"),
        (lambda: af.RandomAffine(0, padding_mode="border", fill_value=3), "padding_mode"),
        (lambda: af.RandomThinPlateSpline(-0.1), "RandomThinPlateSpline: scale"),
        (lambda: af.RandomThinPlateSpline(grid=(1, 4)), "RandomThinPlateSpline: grid"),
        (lambda: af.RandomRoll(20), "RandomRoll: shift"),
        (lambda: af.Resize(0), "Resize: size"),
        (lambda: af.Resize(0.5), "Resize: size"),
        (lambda: af.CenterCrop((1, 2, 3)), "CenterCrop: size"),
        (lambda: af.RandomResizedCrop(8, scale=(0, 2)), "RandomResizedCrop: scale"),
        (lambda: af.RandomGamma((0, 1)), "RandomGamma: gamma must be a finite number above 0"),
        (lambda: af.RandomContrast("high"), "RandomContrast: contrast"),
        (lambda: af.RandomBrightness((1, 3)), "RandomBrightness: brightness"),
        (lambda: af.RandomCutout(1.5), "RandomCutout: blocks"),
        (lambda: af.RandomCutout(size=(8, 16)), "RandomCutout: size"),
        (lambda: af.Normalize([123.7, 116.3, 103.5], 0.2), "Normalize: mean .*divide .* by 255"),
        (lambda: af.Normalize(0.5, 0), "Normalize: std"),
        (lambda: af.Normalize([0.5] * 3, [0.5] * 2), "Normalize: std"),
        (lambda: af.Normalize(0.5, 0.5, dtype=np.float64), "Normalize: dtype"),
        (lambda: af.Normalize(0.5, 0.5, dtype=float), "Normalize: dtype"),
        (lambda: af.GridSplit(0), "GridSplit: rows"),
        (lambda: af.OneOf([]), "OneOf: steps"),
        (lambda: af.OneOf([af.Compose([NORMALIZE])]), "cannot be within a OneOf"),
        (lambda: af.Compose([NORMALIZE], p=0.5), "or a Compose whose p is below 1"),
        (lambda: af.ColorJitter(hue=0.6), "ColorJitter: hue"),
        (lambda: af.Grayscale(2), "Grayscale: num_output_channels must be 1 or 3"),
        (lambda: af.RandomPosterize(9), "RandomPosterize: bits"),
        (lambda: af.GaussianBlur(4), "GaussianBlur: kernel_size must be odd"),
        (lambda: af.GaussianBlur(3, 0), "GaussianBlur: sigma"),
        (lambda: af.RandomErasing(value="noise"), "RandomErasing: value must be one of random"),
        (lambda: af.RandomElastic(10, 4.1), "RandomElastic: magnitude .* could fold"),
        (lambda: af.Pad((1, 2, 3)), "Pad: padding"),
        (lambda: af.Resize(8, max_size=8), "Resize: max_size"),
        (lambda: af.Resize(8, align_corners=True), "Resize: align_corners"),
        (lambda: af.RandomResize(8, 8), "RandomResize: max_size"),
        (lambda: af.RandAugment(magnitude=31), "RandAugment: magnitude"),
        (lambda: af.RandAugment.from_timm("rand-m9-tweights"), "'tweights' .* is not supported"),
        (lambda: af.Window(5, 5), "Window: high must be above low"),
        (lambda: af.OneOf([af.Window(0, 1), GAMMA]), "OneOf: only some .* change their type"),
        (lambda: af.Compose([af.MixUp(), af.CutMix()]), "mixed only once"),
        (lambda: af.Compose([af.MixUp(), af.RandomErasing()]), "cannot follow MixUp"),
        (lambda: af.OneOf([af.MixUp(num_classes=2), af.CutMix()]), "same num_classes"),
        (lambda: af.OneOf([af.Views([GAMMA])]), "OneOf: steps must be without Views"),
        (lambda: af.Views([GAMMA, NORMALIZE]), "Views: all recipes must end in the same type"),
        (lambda: af.Lambda(3), "Lambda: function must be callable"),
        (lambda: af.OneOf(FLIPS, [0, 0]), "OneOf: weights"),
        (lambda: af.OneOf(FLIPS, [1]), "OneOf: weights"),
        (
            lambda: af.Compose([af.Compose([NORMALIZE]), GAMMA]),
            "RandomGamma cannot follow Normalize",
        ),
        (lambda: af.Compose([NORMALIZE, NORMALIZE]), "at most one Normalize"),
        (lambda: af.Compose([np.sqrt]), "Compose: each step .* augfuse.Lambda"),
        (lambda: af.Compose([], keypoint_flip=[0, 0]), "Compose: keypoint_flip"),
        (lambda: af.Compose([], max_value=0), "Compose: max_value"),
        (lambda: af.Compose([af.Compose([], seed=1)], seed=2), "Compose: seed must be the same"),
    ],
)
def test_bad_steps_fail_when_built(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_a_nested_recipes_options_hold():
    nested = af.Compose([af.Compose([af.RandomBrightness((2, 2))], max_value=4095)])
    assert nested(np.zeros((1, 1), np.uint16)).item() == 4095


@pytest.mark.parametrize(
    ("steps", "passes"),
    [
        (
            af.standard_recipe().steps,
            [
                "RandomHorizontalFlip, RandomVerticalFlip, RandomAffine, "
                "RandomThinPlateSpline, RandomGamma, RandomContrast, RandomBrightness"
            ],
        ),
        (
            [af.RandomResizedCrop(8), FLIPS[0], NORMALIZE],
            ["RandomResizedCrop, RandomHorizontalFlip, Normalize"],
        ),
        (
            [GAMMA, FLIPS[0], AFFINE, AFFINE],
            ["RandomGamma, RandomHorizontalFlip", "RandomAffine, RandomAffine"],
        ),
        ([af.Resize(64), AFFINE, af.GridSplit(size=8)], ["Resize", "RandomAffine", "GridSplit"]),
        ([], ["copy"]),
    ],
)
def test_explain(steps, passes, capsys):
    text = af.Compose(steps).explain()
    assert text.splitlines() == [f"pass {i + 1}: {names}" for i, names in enumerate(passes)]
    assert capsys.readouterr().out == text + "\n"


def test_recipes_pickle_and_compare():
    for steps in CHAINS.values():
        recipe = af.Compose(steps, seed=3)
        assert pickle.loads(pickle.dumps(recipe)) == recipe != af.Compose(steps)


def test_other_inputs_are_refused():
    with pytest.raises(
        TypeError,
        match="a NumPy array, a Pillow image, a list of one of those or a DALI node, not list",
    ):
        GAMMA([[0]])
