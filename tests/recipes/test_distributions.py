"""What the steps draw, beside what torchvision and timm draw. Every seed is fixed."""

import collections
import itertools
import random

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision.transforms import v2

import augfuse as af
from augfuse.transforms.policies import OPERATIONS
from helpers import assert_close

SIZE, COUNT, UNLIKELY = (60, 80), 3000, 1e-4
IMAGE = torch.zeros(3, *SIZE, dtype=torch.uint8)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    np.random.seed(0)
    random.seed(0)


def ours(step, count=COUNT):
    return [drawn[0][1] for drawn in af.Compose([step]).draws(SIZE, ids=range(count), epoch=0)]


def theirs(transform):
    return [transform.make_params([IMAGE]) for _ in range(COUNT)]


def assert_alike(first, second):
    """Each column of two tables of draws."""
    for a, b in zip(np.transpose(first), np.transpose(second), strict=True):
        assert stats.ks_2samp(a.round(5), b.round(5), method="asymp").pvalue > UNLIKELY


def test_jitter():
    names, arguments = ("brightness", "contrast", "saturation", "hue"), (1.2, 0.4, (0.5, 2), 0.1)
    drawn = ours(af.ColorJitter(*arguments))
    assert_alike(
        [[x[name] for name in names] for x in drawn],
        [[x[f"{name}_factor"] for name in names] for x in theirs(v2.ColorJitter(*arguments))],
    )
    orders = collections.Counter(tuple(x["order"][0]) for x in drawn)
    assert stats.chisquare([orders[x] for x in itertools.permutations(range(4))]).pvalue > UNLIKELY


def test_erasing():
    blocks = np.array([x["blocks"][0] for x in ours(af.RandomErasing(1)) if x])
    blocks[:, 2:] -= blocks[:, :2]
    assert_alike(blocks, [[x[key] for key in "jiwh"] for x in theirs(v2.RandomErasing())])


@pytest.mark.parametrize("arguments", [(40,), (60, (3, 5)), ((70, 50), 2, True)])
def test_crop(arguments):
    corners = [
        [x["left"] - x["padding"][0], x["top"] - x["padding"][1]]
        for x in theirs(v2.RandomCrop(*arguments))
    ]
    assert_alike([[x["left"], x["top"]] for x in ours(af.RandomCrop(*arguments))], corners)


def test_resize_and_blur():
    recipe = af.Compose([af.RandomResize(20, 26), af.GaussianBlur(5), af.CenterCrop(9)])
    drawn = recipe.draws(SIZE, ids=range(COUNT), epoch=0)
    pairs = zip(theirs(v2.RandomResize(20, 26)), theirs(v2.GaussianBlur(5)), strict=True)
    assert_alike(
        [[x[0][1]["size"], x[1][1]["sigma"]] for x in drawn],
        [[a["size"][0], b["sigma"][0]] for a, b in pairs],
    )


def test_perspective():
    from torchvision.transforms import RandomPerspective

    corners = [np.ravel(RandomPerspective.get_params(*SIZE[::-1], 0.5)[1]) for _ in range(COUNT)]
    assert_alike([x["corners"].ravel() for x in ours(af.RandomPerspective(0.5, 1))], corners)


@pytest.mark.parametrize("alpha", [0.01, 0.2, 1.0, 8.0])
def test_mixing(alpha):
    shares = [x["lam"] for x in ours(af.MixUp(alpha=alpha))]
    assert_alike(np.c_[shares], np.c_[np.random.beta(alpha, alpha, COUNT)])
    assert_alike(
        [[*x["blocks"][0], x["lam"]] for x in ours(af.CutMix(alpha=max(alpha, 0.2)))],
        [
            [*map(int, x["box"]), x["lam_adjusted"]]
            for x in theirs(v2.CutMix(alpha=max(alpha, 0.2)))
        ],
    )


def assert_same_operations(policy, recorded, count):
    amounts = collections.defaultdict(list)
    for drawn in ours(policy, count):
        for index, amount in drawn.get("operations", []):
            amounts[OPERATIONS[int(index)]].append(amount)
    assert amounts.keys() == recorded.keys()
    counts = [[len(table[name]) for name in amounts] for table in (amounts, recorded)]
    assert stats.chi2_contingency(counts).pvalue > UNLIKELY
    assert abs(sum(counts[0]) / sum(counts[1]) - 1) < 0.05
    for name in amounts:
        assert_alike(np.c_[amounts[name]], np.c_[recorded[name]])


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("RandAugment", ()), ("RandAugment", (3, 8, 11)), ("TrivialAugmentWide", ())],
)
def test_torchvisions_policies(name, arguments):
    recorded = collections.defaultdict(list)

    class Recording(getattr(v2, name)):
        def _apply_image_or_video_transform(self, image, operation, magnitude, **_):
            is_factor = operation in ("Brightness", "Color", "Contrast", "Sharpness")
            amount = int(magnitude) if "Translate" in operation else magnitude + is_factor
            recorded[operation].append(amount)
            return image

    policy = Recording(*arguments)
    for _ in range(COUNT):
        policy(IMAGE)
    assert_same_operations(getattr(af, name)(*arguments), recorded, COUNT)


@pytest.mark.parametrize(
    "config", ["rand-m9-mstd0.5-inc1", "rand-m7-n3-p0.8", "rand-m12-mstd101-mmax15-inc1"]
)
def test_timms_policy(config):
    from timm.data import rand_augment_transform

    recorded, policy = collections.defaultdict(list), rand_augment_transform(config)
    units = {
        "TranslateX": SIZE[1],
        "TranslateY": SIZE[0],
        "Solarize": 1 / 255,
        "SolarizeAdd": 1 / 255,
    }
    for operation in policy.ops:
        name = operation.name.removesuffix("Increasing").removesuffix("Rel")

        def record(image, amount=0, *, name=name, **_):
            amount = max(amount, 0) if name == "Posterize" else amount
            recorded[name].append(amount * units.get(name, 1))

        operation.aug_fn = record
    for _ in range(2 * COUNT):
        policy(None)
    assert_same_operations(af.RandAugment.from_timm(config), recorded, 2 * COUNT)


def test_timms_operations_give_its_pixels(rng):
    from timm.data.auto_augment import NAME_TO_OP

    from helpers import waves

    policy = af.Compose([af.RandAugment.from_timm("rand-m6-n1-p1-inc1")])
    images = waves((90, *SIZE, 3), np.uint8, rng)
    results, seen = policy(images, ids=range(90), epoch=0), set()
    for image, result, drawn in zip(
        images, results, policy.draws(SIZE, ids=range(90), epoch=0), strict=True
    ):
        ((index, amount),) = drawn[0][1]["operations"]
        seen.add(name := OPERATIONS[int(index)])
        amount = {
            "Solarize": round(255 * amount),
            "SolarizeAdd": round(255 * amount),
            "Posterize": int(amount),
        }.get(name, -amount if "Translate" in name else amount)
        arguments = () if name in ("AutoContrast", "Equalize", "Invert") else (amount,)
        options = {"fillcolor": (128,) * 3, "resample": Image.Resampling.BILINEAR}
        expected = np.asarray(NAME_TO_OP[name](Image.fromarray(image), *arguments, **options))
        # Pillow truncates, and does not blend the fill into a warp's outermost pixels.
        assert (np.abs(result.astype(int) - expected) > 2).mean() < 0.06 * (index <= 5) + 1e-9, name
    assert len(seen) == 15


def test_noise_is_normal_and_independent(front):
    recipe = af.Compose([af.GaussianNoise(0.1, 0.5, clip=False)], max_value=1)
    clips = front.recipe(recipe, np.zeros((2, 2, 90, 100, 3), np.float32), ids=[0, 1], epoch=0)
    numbers = (clips.astype(float) - 0.1) / 0.5
    assert stats.kstest(numbers.ravel(), "norm").pvalue > UNLIKELY and numbers.max() > 3.8
    for axis in range(5):
        along = np.moveaxis(numbers, axis, 0)
        assert abs(np.mean(along[1:] * along[:-1])) < 4 / along[1:].size ** 0.5
    assert_close(clips, recipe(np.zeros_like(clips), ids=[0, 1], epoch=0), 2e-5)


def test_erasing_after_normalize_is_in_its_units(front):
    images = np.full((4, *SIZE, 3), 255, np.uint8)
    for value, deviation in ((0, 0), ("random", 1)):
        recipe = af.Compose([af.Normalize(0.5, 0.05), af.RandomErasing(1, (0.3, 0.3), value=value)])
        result = front.recipe(recipe, images, ids=range(4), epoch=0)
        is_erased = np.abs(result - 10) > 1e-4
        assert abs(is_erased.mean() - 0.3) < 0.02
        assert (
            abs(result[is_erased].mean()) < 0.05 and abs(result[is_erased].std() - deviation) < 0.05
        )
