import numpy as np
import pytest
import torch

import augfuse as af
import fronts
from helpers import assert_close, noise, rounding_tolerance
from loading.data import encode

SIZE, IDS, LABELS = (21, 34), np.arange(8), np.array([0, 1, 2, 3, 3, 2, 1, 0])
EITHER = af.OneOf([af.MixUp(num_classes=4), af.CutMix(num_classes=4)], p=0.8)


def mixed(recipe, images, labels, ids=IDS, partners=None, size=SIZE):
    """`images` have their channels last, and have been through the other steps."""
    partners = np.roll(range(len(ids)), 1) if partners is None else partners
    results, rows = images.astype(float), np.eye(4)[labels] if labels.ndim == 1 else labels
    soft = rows.astype(float)
    for row, drawn in enumerate(recipe.draws(size, ids=ids, epoch=0)):
        values = drawn[-1][1] if drawn else {}
        share, partner = values.get("lam", 1), images[partners[row]].astype(float)
        soft[row] = share * rows[row] + (1 - share) * rows[partners[row]]
        if "lam" in values and "blocks" in values:
            left, top, right, bottom = values["blocks"][0].astype(int)
            results[row, ..., top:bottom, left:right, :] = partner[..., top:bottom, left:right, :]
        else:
            results[row] = share * results[row] + (1 - share) * partner
    return results, soft


def run(front, recipe, images, labels):
    if isinstance(front, fronts.TorchFront):
        tensors = front.to_torch(images), torch.from_numpy(labels).to(front.device)
        image, soft = recipe(*tensors, ids=IDS, epoch=0)
        return front.to_numpy(image), soft.cpu().numpy()
    result = front.recipe(recipe, images, label=labels, ids=IDS, epoch=0)
    return result["image"], result["label"]


@pytest.mark.parametrize("frames", [(), (2,)])
def test_images_and_labels_are_mixed_alike(front, dtype, frames, rng):
    recipe, images = af.Compose([EITHER]), noise(rng, (8, *frames, *SIZE, 3), dtype)
    (image, soft), expected = run(front, recipe, images, LABELS), mixed(recipe, images, LABELS)
    assert (image.dtype, soft.dtype) == (dtype, np.float32)
    assert_close(image, expected[0], rounding_tolerance(dtype))
    assert_close(soft, expected[1], 1e-6)
    assert (soft.max(1) < 1).any()


def test_after_normalize_with_soft_labels(front, rng):
    steps = [af.RandomHorizontalFlip(), af.Normalize(0.5, 0.25)]
    recipe = af.Compose([*steps, af.OneOf([af.MixUp(), af.CutMix()])])
    images, labels = noise(rng, (8, *SIZE, 3)), rng.dirichlet([1] * 5, 8)
    expected = mixed(recipe, af.Compose(steps)(images, ids=IDS, epoch=0), labels)
    for actual, wanted in zip(run(front, recipe, images, labels), expected, strict=True):
        assert_close(actual, wanted, 1e-5)


def test_invalid_rows_stay_out(rng):
    images, valid = noise(rng, (8, *SIZE, 3), np.float32), np.isin(IDS, [1, 2, 5, 6])
    recipe = af.Compose([EITHER])
    result = recipe({"image": images, "label": LABELS, "valid": valid}, ids=IDS, epoch=0)
    expected = mixed(recipe, images, LABELS, partners=[0, 6, 1, 3, 4, 2, 5, 7])
    assert_close(result["image"], expected[0], 1e-6)
    assert_close(result["label"], expected[1], 1e-6)
    assert result["valid"] is valid


@pytest.mark.parametrize(
    ("step", "sample", "message"),
    [
        (EITHER, {}, 'need the batch\'s "label"'),
        (EITHER, {"target": LABELS}, 'need the batch\'s "label"'),
        (EITHER, {"label": LABELS, "mask": np.zeros((8, *SIZE))}, "cannot mix 'mask'"),
        (EITHER, {"label": LABELS, "boxes": np.zeros((8, 1, 4))}, "cannot mix 'boxes'"),
        (EITHER, {"label": LABELS + 1}, "label of sample 3 is 4, but num_classes is 4"),
        (EITHER, {"label": LABELS - 1}, "label of sample 0 is -1"),
        (EITHER, {"label": LABELS * 0.5}, "must be a whole class index"),
        (EITHER, {"label": np.eye(8)}, "a row with a share for each class"),
        (EITHER, {"label": LABELS[:7]}, "7 labels for a batch of 8"),
        (af.MixUp(), {"label": LABELS}, "give the step num_classes"),
        (EITHER, {"label": 1, "image": np.zeros((*SIZE, 3), np.uint8)}, "need a batch"),
    ],
)
def test_what_cannot_be_mixed_is_refused(step, sample, message):
    with pytest.raises(ValueError, match=message):
        step({"image": np.zeros((8, *SIZE, 3), np.uint8), **sample})


@pytest.mark.parametrize("framework", ["numpy", "torch", "paddle"])
def test_a_loader_mixes_around_its_bad_samples(framework, rng):
    images = noise(rng, (8, *SIZE, 3))
    dataset = [(encode(image), label) for image, label in zip(images, LABELS, strict=True)]
    dataset[3] = (dataset[3][0][:-40], 3)
    steps = [af.Normalize(0, 1, layout="HWC"), EITHER]
    loader = af.Loader(dataset, 8, steps, on_error="skip", framework=framework, device="cpu")
    (batch,) = loader
    expected = mixed(loader.recipe, images / 255, LABELS, partners=[7, 0, 1, 3, 2, 4, 5, 6])
    valid = np.asarray(batch["valid"])
    assert valid.tolist() == (IDS != 3).tolist()
    assert_close(np.asarray(batch["image"])[valid], expected[0][valid], 1e-6)
    assert_close(np.asarray(batch["label"])[valid], expected[1][valid], 1e-6)
    with pytest.raises(ValueError, match="either classes or objects"):
        list(af.Loader([{"image": images[0], "mask": images[0, ..., 0], "label": 0}], 1, steps))
