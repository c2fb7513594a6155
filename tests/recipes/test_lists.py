"""Calls on a list of images of different sizes."""

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from helpers import assert_close, assert_same_bytes, noise, run_python

SIZES = [(30, 41), (52, 33), (27, 27)]
IDS = [7, 2, 90]
CROP = [af.RandomResizedCrop((12, 15)), af.RandomHorizontalFlip()]
RECIPES = {
    "crop": af.Compose([*CROP, af.ColorJitter(0.3, 0.3), af.Normalize(0.4, 0.2)]),
    "any size": af.Compose([af.RandomAffine(30, p=1), af.RandomGamma(p=1)]),
    "function": af.Compose([af.RandomVerticalFlip(), af.Lambda(lambda x, _: 255 - x), *CROP]),
    "policy": af.Compose([*CROP, af.TrivialAugmentWide()]),
}


@pytest.fixture
def images(rng):
    return [noise(rng, (*size, 3)) for size in SIZES]


def labels_for(images):
    return {
        "mask": [image[..., 0] // 64 for image in images],
        "boxes": [np.float32([[2, 3, 20, 22]] * count).reshape(-1, 4) for count in (2, 0, 1)],
    }


@pytest.mark.parametrize("name", RECIPES)
def test_a_list_gives_what_single_calls_do(name, images):
    recipe, labels = RECIPES[name], labels_for(images)
    batch = recipe(images, **labels, ids=IDS, epoch=1)
    assert isinstance(batch["image"], list if name == "any size" else np.ndarray)
    for row, image in enumerate(images):
        own = {key: values[row] for key, values in labels.items()}
        for key, expected in recipe(image, **own, ids=IDS[row], epoch=1).items():
            assert_same_bytes(batch[key][row], expected)


@pytest.mark.parametrize("name", RECIPES)
def test_tensors(name, images, device):
    tensors = [torch.from_numpy(image).permute(2, 0, 1).to(device) for image in images]
    results = RECIPES[name](tensors, ids=IDS, epoch=1)
    for row, tensor in enumerate(tensors):
        assert results[row].equal(RECIPES[name](tensor, ids=IDS[row], epoch=1))


def test_pillow_images_stay_pillow_images(images):
    recipe = af.Compose(CROP)
    results = recipe(list(map(Image.fromarray, images)), ids=IDS, epoch=0)
    assert all(isinstance(result, Image.Image) for result in results)
    assert_same_bytes(np.stack(results), recipe(images, ids=IDS, epoch=0))


def test_targets_as_detection_code_gives_them(images):
    flip = af.RandomHorizontalFlip(1)
    targets = [{"boxes": np.float32([[2, 3, 10, 12]]), "labels": [row]} for row in range(3)]
    flipped, moved = flip(images, targets)
    for row, (_, width) in enumerate(SIZES):
        assert_same_bytes(flipped[row], images[row][:, ::-1])
        assert moved[row]["boxes"].tolist() == [[width - 10, 3, width - 2, 12]]
        assert moved[row]["labels"] == [row]
    assert targets[0]["boxes"].tolist() == [[2, 3, 10, 12]]


def test_views_tiles_and_mixing(images):
    small, who = af.Compose([af.Resize((8, 8))]), {"ids": IDS, "epoch": 0}
    views = af.Views([af.Compose(CROP), small])
    for row, image in enumerate(images):
        alone = views(image, ids=IDS[row], epoch=0)
        for view, expected in zip(views(images, **who), alone, strict=True):
            assert_same_bytes(view[row], expected)
    tiles = af.Compose([af.Resize((8, 8)), af.GridSplit(2, 2)])(images)
    assert_same_bytes(tiles[3], small(images)[:, 4:, 4:])
    mixup = af.MixUp(num_classes=3)
    mixed = af.Compose([af.Resize((8, 8)), mixup])(images, label=np.arange(3), **who)
    stacked = af.Compose([af.Resize((8, 8)), mixup])(small(images), label=np.arange(3), **who)
    assert_same_bytes(mixed["image"], stacked["image"])
    assert_close(mixed["label"], stacked["label"], 0)


def test_faults_name_their_sample(images):
    with pytest.raises(ValueError, match="mask has 2 entries for 3 images"):
        af.Resize(8)(images, mask=labels_for(images)["mask"][:2])
    with pytest.raises(ValueError, match="sample 2"):
        af.RandomCrop(29)(images)
    with pytest.raises(ValueError, match="empty"):
        af.Resize(8)([])


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_a_large_result_is_reused_only_once_it_is_dropped(kind):
    resize = af.Resize((700, 700))

    def call(value):
        return resize([kind(np.full((3, 3, 3), value, np.uint8))] * 2)

    row = call(1)[1]  # a view holds all of it
    others = [call(value) for value in range(2, 7)]
    del others[:3]
    assert (call(9) == 9).all() and (row == 1).all()
    assert [int(batch.max()) for batch in others] == [5, 6]


def test_large_tensors_cross_from_a_worker():
    images = [torch.full((3, 3, 3), value, dtype=torch.uint8) for value in range(6)]
    loader = torch.utils.data.DataLoader(images, 2, collate_fn=af.Resize((700, 700)), num_workers=1)
    assert torch.cat(list(loader)).amax((1, 2, 3)).tolist() == list(range(6))


HOARD = """
import numpy as np, augfuse as af
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
recipe, images = af.Resize((2000, 2000)), [np.ones((2, 2, 3), np.uint8)] * 4
before = resident()
held = [recipe(images) for _ in range(24)]
print(resident() - before)
del held
print(resident() - before)
del recipe
print(resident() - before)
"""


def test_the_memory_that_is_kept_is_bounded_and_goes_with_the_recipe():
    held, kept, left = map(int, run_python("-c", HOARD).split())
    assert held > 1000 and kept < 256 + 5 * 48 + 16 and left < 16
