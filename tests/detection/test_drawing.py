"""Draws that read labels or the epoch, sizes that vary, and the way back from them."""

import json

import numpy as np
import pytest
import torch

import augfuse as af
import augfuse.torch
from detection.painting import PRESETS, columns_of, rows_of, scene
from helpers import assert_close
from loading.data import encode

IDS = np.arange(60)


def crops(call, step, mask, count=60, **options):
    columns = {"image": [np.zeros((*mask.shape, 3), np.uint8)] * count, "mask": [mask] * count}
    return np.stack(call(af.Compose(step, **options), columns, np.arange(count))["mask"])


def test_a_crop_is_drawn_again_while_one_class_fills_too_much(call):
    mask = np.repeat([[1, 1, 2, 2]], 10, 1).repeat(10, 0).astype(np.int64)
    steps = [af.Resize((20, 80)), af.RandomCrop(20, max_class_share=0.75)]
    shares = (crops(call, steps, mask, 300) == 1).mean((1, 2))
    # 11 of its 61 places suit, and it has 11 tries.
    assert abs((np.abs(shares - 0.5) > 0.25).mean() - (50 / 61) ** 11) < 0.05


def test_the_ignored_class_does_not_count_as_another():
    mask = np.repeat([[255, 1, 2]], 10, 1).repeat(10, 0).astype(np.uint8)
    step = af.RandomCrop(10, max_class_share=0.9)
    found = af.Compose([step], mask_fill=255)([mask] * 60, mask=[mask] * 60, ids=IDS, epoch=0)[
        "mask"
    ]
    assert not np.equal(found, 255).any()


def test_a_share_of_crops_is_centred_on_the_foreground(call):
    mask = np.zeros((200, 300), np.uint8)
    mask[50, 70], mask[199, 1], mask[100:120] = 3, 4, 255
    steps = [af.RandomHorizontalFlip(1), af.RandomCrop(9, foreground=0.5)]
    found = crops(call, steps, mask, 200, mask_fill=255)
    for share in ((found[:, 4, 4] == 3).mean(), (found[:, 8, 7] == 4).mean()):
        assert abs(share - 0.25) < 0.1


def test_an_empty_mask_leaves_the_crop_to_chance():
    recipe, mask = af.Compose([af.RandomCrop(9, foreground=1)]), np.zeros((50, 50), np.uint8)
    draws = recipe.draws((50, 50), ids=IDS, epoch=0, labels={"mask": mask})
    assert len({drawn[0][1]["left"] for drawn in draws}) > 20
    with pytest.raises(ValueError, match="needs the sample's mask"):
        recipe(mask)
    with pytest.raises(ValueError, match="pass labels="):
        recipe.draws((50, 50), ids=IDS, epoch=0)


def test_a_letterbox_has_three_positions(front):
    images = np.ones((40, 10, 20, 1), np.uint8)
    for position, tops in (("center", {5}), ("top_left", {0}), ("random", set(range(11)))):
        recipe = af.Compose([af.Letterbox(20, position=position)])
        result = front.recipe(recipe, images, ids=np.arange(40), epoch=1)
        found = set(result[:, :, 0, 0].argmax(1).tolist())
        assert found <= tops and len(found) > len(tops) - 2 and (result.sum((1, 2, 3)) == 200).all()
    assert recipe.for_evaluation().steps[0].position == "center"


def test_steps_run_only_in_their_epochs(front):
    early, late = (
        af.Compose([af.RandomInvert(1)], epochs=(1, 3)),
        af.Compose([af.RandomGamma(2, p=1)], epochs=(4, None)),
    )
    images = np.full((6, 2, 2, 1), 51, np.uint8)
    result = front.recipe(
        af.Compose([early, late]), images, ids=np.zeros(6, int), epoch=np.arange(6)
    )
    assert result[:, 0, 0, 0].tolist() == [51, 204, 204, 51, 10, 10]


def test_epochs_change_no_other_draw_and_must_be_given():
    image, flip = np.arange(4, dtype=np.uint8).reshape(2, 2), af.RandomHorizontalFlip()
    plain, timed = (
        af.Compose([af.Compose([flip], epochs=x), af.RandomVerticalFlip()]) for x in (None, (0, 5))
    )
    assert all(
        np.array_equal(plain(image, ids=i, epoch=4), timed(image, ids=i, epoch=4)) for i in range(9)
    )
    with pytest.raises(ValueError, match="pass ids= and epoch="):
        timed(image)


def test_a_size_by_epoch_is_one_size_and_evaluation_takes_the_last():
    small, large = (
        af.Compose([af.Resize((4, 4))], epochs=(0, 2)),
        af.Compose([af.Resize((6, 6))], epochs=(2, None)),
    )
    recipe, images = af.Compose([small, large]), np.zeros((3, 9, 9, 3), np.uint8)
    assert [recipe(images, ids=IDS[:3], epoch=x).shape[1] for x in range(4)] == [4, 4, 6, 6]
    assert recipe.for_evaluation()(images).shape == (3, 6, 6, 3)


def test_a_batch_of_random_sizes_is_a_list(call):
    recipe, ids = af.Compose([af.RandomResize(10, 30)]), IDS[:6]
    columns = columns_of([scene(1, 1, (40, 80))] * 6, ["image", "mask"])
    result = rows_of(call(recipe, columns, ids))
    for sample, ((_, drawn),) in zip(result, recipe.draws((40, 80), ids=ids, epoch=0), strict=True):
        assert (
            sample["image"].shape[:2] == sample["mask"].shape == (drawn["size"], 2 * drawn["size"])
        )
    stacked = recipe(np.stack(columns["image"]), mask=np.stack(columns["mask"]), ids=ids, epoch=0)
    assert [x.shape for x in stacked["mask"]] == [sample["mask"].shape for sample in result]
    assert recipe(columns["image"][0], ids=3, epoch=0).shape == result[3]["image"].shape


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_saved_replayed_and_evaluated(name):
    recipe = getattr(af.presets, name)(*[] if name == "detr" else [64])
    again = af.from_dict(json.loads(json.dumps(recipe.to_dict())))
    columns, who = columns_of([scene(index) for index in range(4)]), {"ids": IDS[:4], "epoch": 2}
    result = recipe(columns, **who)
    np.testing.assert_equal(again(columns, **who), result)
    decoded = recipe.decode(list(map(encode, columns.pop("image"))), **columns, **who)
    np.testing.assert_equal(decoded["image"], result["image"])
    module, image = augfuse.torch.Augment(recipe).eval(), torch.rand(3, 50, 70)
    assert again == recipe and torch.equal(module(image), module(image))


def test_a_lambda_before_a_crop_that_reads_labels_changes_no_draw():
    given, crop = (
        scene(4),
        [af.RandomIoUCrop(), af.RandomCrop(30, pad_if_needed=True, foreground=1)],
    )
    plain, with_lambda = (
        af.Compose([first, *crop], drop_hidden=True)
        for first in (af.Compose([]), af.Lambda(lambda x, _: x))
    )
    for index in range(8):
        np.testing.assert_equal(
            with_lambda(given, ids=index, epoch=0), plain(given, ids=index, epoch=0)
        )
    with pytest.raises(ValueError, match="cannot follow a Lambda that follows"):
        af.Compose([af.Pad(1), af.Lambda(lambda x, _: x), *crop])


def test_a_compiled_module_leaves_objects_to_the_list_call():
    module, given = augfuse.torch.Augment(af.presets.ssd(32)), scene(4)
    sample = {
        "image": torch.tensor(given["image"]).movedim(-1, 0),
        "boxes": torch.tensor(given["boxes"]),
    }
    compiled = torch.compile(module, backend="eager")
    torch.testing.assert_close(compiled(sample, ids=1, epoch=0), module(sample, ids=1, epoch=0))


@pytest.mark.parametrize(
    "recipe",
    [
        af.presets.ssd(200),
        af.presets.detr(),
        af.presets.large_scale_jitter(200),
        af.presets.ade20k(100),
        af.presets.yolo(200, mosaic_until=0),
        af.presets.yolo(200).for_evaluation(),
    ],
    ids=range(6),
)
def test_predictions_go_back_to_their_objects(recipe):
    scenes, who = [scene(index, 4, (80, 120)) for index in range(6)], {"ids": IDS[:6], "epoch": 1}
    columns = columns_of(scenes, ["image", "boxes", "box_labels", "mask", "masks", "polygons"])
    result = recipe(columns, **who)
    predicted = {name: list(result[name]) for name in ("boxes", "masks", "polygons")}
    back = recipe.invert(
        (80, 120), **predicted, **who, labels={x: columns[x] for x in ("boxes", "mask")}
    )
    whole = 0
    for row, given in enumerate(scenes):
        for i, number in enumerate(result["box_labels"][row]):
            own = given["box_labels"].tolist().index(number)
            box, (low, high) = back["boxes"][row][i], given["boxes"][own].reshape(2, 2)
            if not result["boxes_visible"][row][i]:
                continue
            assert (box[:2] > low - 1e-3).all() and (box[2:] < high + 1e-3).all()
            if np.allclose(box, given["boxes"][own], atol=1e-3):
                whole += 1
                assert_close(back["polygons"][row][i][0], given["polygons"][own][0], 1e-3)
                assert (back["masks"][row][i] != given["masks"][own]).sum() < 150
    assert whole > 0


def test_there_is_no_way_back_from_a_mosaic():
    with pytest.raises(ValueError, match="for_evaluation"):
        af.presets.yolo().invert((80, 120), boxes=[[1, 1, 50, 50]], ids=0, epoch=0)


def test_evaluation_keeps_small_objects():
    recipe = af.presets.yolo(64).for_evaluation()
    assert len(recipe(np.zeros((640, 640, 3), np.uint8), boxes=[[9, 9, 17, 17]])["boxes"]) == 1


def test_a_collate_function_may_pass_its_tuples():
    batch = [(x.pop("image"), x) for x in map(scene, range(4))]
    images, targets = af.presets.yolo(64)(*zip(*batch, strict=True))
    assert images.shape == (4, 64, 64, 3) and len(targets) == 4
