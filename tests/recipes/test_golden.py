"""What release 0.1.0 drew and gave for every step. Saved runs resume on these draws."""

from pathlib import Path

import numpy as np
import pytest

import augfuse as af
from helpers import assert_close, assert_same_bytes
from recipes.chains import RELEASED_CHAINS

RECORD = Path(__file__).with_name("golden") / "0.1.0.npz"
SIZE, WHO = (17, 23), {"ids": [0, 5, 2**40], "epoch": 3, "view": 1}
STEPS = {
    "horizontal-flip": af.RandomHorizontalFlip(),
    "vertical-flip": af.RandomVerticalFlip(),
    "affine": af.RandomAffine(30, 0.2, (0.7, 1.3), 15, p=1),
    "affine-nearest": af.RandomAffine(30, resample="nearest", padding_mode="border", p=1),
    "spline": af.RandomThinPlateSpline(0.25, fill_value=0.5, p=1),
    "spline-grid": af.RandomThinPlateSpline(0.2, grid=(3, 5), padding_mode="reflection", p=1),
    "roll": af.RandomRoll((0.2, 0.5), p=1),
    "resize": af.Resize((9, 30)),
    "resize-shorter": af.Resize(11),
    "center-crop": af.CenterCrop((10, 12)),
    "center-pad": af.CenterCrop((20, 12)),
    "resized-crop": af.RandomResizedCrop((8, 10)),
    "resized-crop-evaluation": af.Compose([af.RandomResizedCrop((8, 9))]).for_evaluation(),
    "gamma": af.RandomGamma((0.5, 2), (0.8, 1.2)),
    "contrast": af.RandomContrast(0.5),
    "brightness": af.RandomBrightness(0.3),
    "cutout": af.RandomCutout((1, 3), fill=1, p=1),
    "normalize": af.Normalize((0.4, 0.5, 0.6), (0.2, 0.3, 0.4), dtype="float16", layout="CHW"),
    "grid-split": af.GridSplit(2, 3, size=(4, 5), include_whole=True, stack=True),
    "one-of": af.OneOf([af.RandomRoll(p=1), af.RandomContrast(0.5)], [1, 2], p=0.9),
    "standard": af.standard_recipe(),
}
RECIPES = {
    **{name: af.Compose([step], seed=7, mask_fill=9) for name, step in STEPS.items()},
    **{f"chain-{name}": af.Compose(steps, seed=-2) for name, steps in RELEASED_CHAINS.items()},
    "bare-step": STEPS["affine"],
}
# The release resized bytes in floats, and grouped a spline's far knots in another way. A few
# results may round to the other side, within the level allowed; a later gain may double it.
MAY_ROUND_OTHERWISE = {"resize": 1, "resize-shorter": 1, "chain-spline-affine": 1}
MAY_ROUND_OTHERWISE |= {"chain-two-splines": 1, "chain-resize-crop": 2, "chain-resize-warp": 2}
MAY_ROUND_OTHERWISE |= {"chain-flip-resized-crop": 1}


def results_of(name):
    recipe, rng = RECIPES[name], np.random.RandomState(0)
    images = rng.randint(256, size=(3, *SIZE, 3)).astype(np.uint8)
    labels = {"mask": images[..., 0] // 32}
    if name != "grid-split":
        labels["keypoints"] = rng.uniform(-1, 20, (3, 5, 2))
    if name != "grid-split" and "roll" not in repr(recipe).lower():
        labels["boxes"] = np.sort(rng.uniform(0, 22, (3, 4, 4)))
    results = recipe(images, **labels, **WHO)
    results["floats"] = recipe(images[1] / np.float32(255), **WHO | {"ids": 5})
    if isinstance(recipe, af.Compose):
        for sample, drawn in enumerate(recipe.draws(SIZE, **WHO)):
            names = " ".join(f"{type(step).__name__}{sorted(values)}" for step, values in drawn)
            numbers = [np.ravel(values[key]) for _, values in drawn for key in sorted(values)]
            results[f"steps{sample}"] = np.frombuffer(names.encode(), np.uint8)
            results[f"draws{sample}"] = np.concatenate([np.zeros(0), *numbers])
    return results


def assert_same_boxes(boxes, released, size):
    """The release bounded an outline before clipping it, so a box on the edge may be tighter."""
    is_inside = (released[..., :2] > 0).all(-1) & (released[..., 2:] < size[::-1]).all(-1)
    assert_close(boxes[is_inside], released[is_inside], 1e-9)
    assert ((boxes - released) * [1, 1, -1, -1] > -1e-9).all()


@pytest.mark.parametrize("name", RECIPES)
def test_draws_and_pixels_are_those_of_the_release(name):
    with np.load(RECORD) as record:
        expected = {key.split("/")[1]: record[key] for key in record if key.startswith(f"{name}/")}
    results = results_of(name)
    assert results.keys() == expected.keys()
    for key, value in results.items():
        if key == "keypoints":  # float64, through the C library's sine and cosine
            assert_close(value, expected[key], 1e-9)
        elif key == "boxes":
            assert_same_boxes(value, expected[key], np.shape(results["mask"])[-2:])
        elif key == "boxes_visible":  # the release had no `min_size`
            sides = results["boxes"][..., 2:] - results["boxes"][..., :2]
            assert_same_bytes(value, expected[key] & (sides >= 1).all(-1))
        elif key == "image" and name in MAY_ROUND_OTHERWISE:
            assert_close(value, expected[key], MAY_ROUND_OTHERWISE[name])
            assert (value != expected[key]).mean() < 0.01
        elif key == "floats" and "spline" in name:
            assert_close(value, expected[key], 1e-5)
        else:
            assert_same_bytes(value, expected[key])
