"""`Lambda(fields=True)`, `AsTensor`, and a recipe as code."""

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
import fronts
from helpers import assert_same_bytes, noise
from recipes.chains import CHAINS, NEWER

IDS = np.arange(4)
RING = [[2.0, 3], [12, 3], [12, 9]]


def without_top_rows(sample, generator):
    """As `Crop(3, 0, height - 3, width)` does, on arrays with their channels last."""
    moved = {name: sample[name][3:] for name in ("image", "mask")}
    moved["boxes"] = sample["boxes"] - np.float32([0, 3, 0, 3])
    moved["polygons"] = [ring - [0, 3] for ring in sample["polygons"]]
    return sample | moved | {"label": sample["label"] + 1}


def around(middle):
    return af.Compose(
        [af.Resize((20, 24)), middle, af.RandomHorizontalFlip(1), af.Resize((34, 48))]
    )


@pytest.fixture
def samples(rng):
    return [
        {
            "image": noise(rng, (20, 24, 3)),
            "mask": noise(rng, (20, 24)),
            "boxes": np.float32([[4, 5, 10, 15]]),
            "polygons": [np.float32(RING)],
            "label": index,
        }
        for index in range(4)
    ]


def assert_same_sample(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected.keys() - {"label"}:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-4, err_msg=name)
    assert np.array_equal(actual["label"], np.add(expected["label"], 1))


def test_a_function_moves_pixels_and_labels_in_every_kind_of_call(samples):
    recipes = around(af.Lambda(without_top_rows, fields=True)), around(af.Crop(3, 0, 17, 24))
    assert_same_sample(*(recipe(samples[0]) for recipe in recipes))
    lists = {name: [sample[name] for sample in samples] for name in samples[0]}
    assert_same_sample(*(recipe(**lists) for recipe in recipes))
    arrays = lists | {name: np.array(lists[name]) for name in ("image", "mask", "boxes", "label")}
    assert_same_sample(*(recipe(**arrays) for recipe in recipes))
    assert_same_sample(*(next(iter(af.Loader(samples, 4, x, framework="numpy"))) for x in recipes))


def test_it_draws_by_sample_and_may_stand_beside_a_function_of_the_image(rng):
    def brighter(sample, generator):
        return sample | {"image": sample["image"] + int(generator.integers(1, 99))}

    doubled = af.Lambda(lambda image, _: image * 2)
    recipe = af.Compose([af.Lambda(brighter, fields=True, p=0.5), doubled])
    images = torch.zeros(16, 3, 4, 4, dtype=torch.uint8)
    result = recipe(images, ids=range(16), epoch=0)
    levels = result[:, 0, 0, 0]
    assert 3 < (levels == 0).sum() < 13 and len(levels.unique()) > 4 and not (levels % 2).any()
    assert torch.equal(recipe(images[5], ids=5, epoch=0), result[5])


def test_a_mosaics_partners_are_not_changed_by_it(samples):
    def blank(sample, generator):
        sample["image"][:] = 7
        return sample

    dataset = [{"image": x["image"], "boxes": x["boxes"]} for x in samples * 2]
    batches = [
        list(af.Loader(dataset, 2, [af.Mosaic(24), step], framework="numpy"))
        for step in (af.Lambda(blank, fields=True), af.RandomInvert(0))
    ]
    for ours, plain in zip(*batches, strict=True):
        assert (ours["image"] == 7).all()
        np.testing.assert_equal(ours["boxes"], plain["boxes"])


def test_a_bad_sample_does_not_reach_it(samples):
    seen = []
    step = af.Lambda(lambda sample, _: seen.append(sample["label"]) or sample, fields=True)
    dataset = [{"image": x["image"], "label": x["label"]} for x in samples]
    dataset[1]["image"] = dataset[1]["image"][:5]
    (batch,) = af.Loader(dataset, 4, [af.RandomCrop(9), step], on_error="skip")
    assert batch["valid"].tolist() == [True, False, True, True] and 1 not in seen


def test_what_it_cannot_do_is_an_error(samples):
    for function, message in (
        (lambda sample, _: sample["image"], "must return a dict"),
        (lambda sample, _: {"image": sample["image"]}, "with the keys"),
        (lambda sample, _: sample | {"image": sample["image"][0]}, "must stay HWC"),
        (lambda sample, _: sample | {"image": sample["image"][3:]}, "mask"),
    ):
        with pytest.raises(ValueError, match=message):
            af.Lambda(function, fields=True)(samples[0])
    recipe = af.Compose([af.Lambda(without_top_rows, fields=True)])
    with pytest.raises(ValueError, match="cannot undo"):
        recipe.invert((9, 9), boxes=[[0, 0, 1, 1]], ids=0, epoch=0)
    with pytest.raises(fronts.ERRORS, match="does not run in DALI"):
        fronts.DaliFront("cpu").recipe(recipe, samples[0]["image"][None], ids=[0], epoch=0)


def test_as_tensor_gives_planes_whatever_it_is_given(rng):
    image, recipe = noise(rng, (9, 12, 3)), af.Compose([af.RandomVerticalFlip(1), af.AsTensor()])
    expected = torch.from_numpy(image[::-1].copy()).permute(2, 0, 1)
    results = [recipe(given) for given in (image, Image.fromarray(image), expected.flip(1))]
    results += [
        recipe(image[None])[0],
        recipe([image, image[:4]])[0],
        recipe({"image": image})["image"],
    ]
    results.append(next(iter(af.Loader([image], 1, recipe)))["image"][0])
    for result in results:
        assert type(result) is torch.Tensor and torch.equal(result, expected)
    assert af.from_dict(recipe.to_dict()) == recipe
    moved = recipe(image[..., 0], mask=image[..., 1], boxes=np.float32([[0, 0, 2, 2]]))
    assert torch.equal(moved["image"], expected[:1]) and torch.equal(moved["mask"], expected[1])
    assert_same_bytes(moved["boxes"], np.float32([[0, 7, 2, 9]]))


def test_a_recipe_prints_as_code():
    presets = [af.presets.yolo(), af.presets.dino(), af.presets.deit(), af.presets.ade20k()]
    for recipe in (*NEWER.values(), *map(af.Compose, CHAINS.values()), *presets):
        for each in (recipe, recipe.for_evaluation()):
            assert eval(repr(each), {"af": af}) == each
    shown = repr(af.Compose([af.Pad(2, 0), af.RandomInvert(0.5)], seed=3))
    assert shown == "af.Compose([\n    af.Pad(2, fill=0),\n    af.RandomInvert(),\n], seed=3)"
