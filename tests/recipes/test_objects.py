"""Instance masks, sides of keypoints, and coordinates that cannot be right."""

import numpy as np
import pytest
import torch
from torchvision import tv_tensors

import augfuse as af
import fronts
from helpers import run_python

IMAGES = np.zeros((2, 40, 60, 3), np.uint8)
FLIP = af.RandomHorizontalFlip(1)
PADDED = af.Compose([af.Pad(2)], mask_fill=255)


def test_instance_masks_are_padded_with_0(front):
    ones = np.ones((2, 40, 60, 2), np.uint8)
    result = front.recipe(PADDED, IMAGES, masks=ones, mask=ones)
    assert np.array_equal(result["masks"], np.pad(ones, [(0, 0), (2, 2), (2, 2), (0, 0)]))
    assert (result["mask"][:, 0] == 255).all()


def test_torchvisions_instance_masks_are_padded_with_0():
    _, target = PADDED(torch.zeros(3, 8, 9), {"masks": tv_tensors.Mask(torch.ones(2, 8, 9))})
    assert type(target["masks"]) is tv_tensors.Mask and target["masks"].unique().tolist() == [0, 1]


def test_a_batch_of_class_maps_called_masks_is_not_padded_with_class_0():
    with pytest.raises(ValueError, match="no axis for objects"):
        PADDED(IMAGES, masks=IMAGES[..., 0])


def test_each_field_of_keypoints_may_have_its_own_flip(front):
    flips = {"keypoints": [1, 0], "hand": [0, 2, 1]}
    recipe = af.Compose([FLIP], keypoint_flip=flips, roles={"hand": "keypoints"})
    points = np.tile(np.float32([[10, 5], [20, 5], [30, 5]]), (2, 1, 1))
    for each in (recipe, af.from_dict(recipe.to_dict())):
        result = front.recipe(each, IMAGES, keypoints=points[:, :2], hand=points)
        assert result["keypoints"][1, :, 0].tolist() == [39, 49]
        assert result["hand"][1, :, 0].tolist() == [49, 29, 39]


def test_a_flip_by_field_is_undone_and_cannot_be_misspelt():
    recipe = af.Compose([FLIP], keypoint_flip={"pose": [1, 2, 0]}, roles={"pose": "keypoints"})
    points = np.float32([[10, 5], [20, 5], [30, 5]])
    moved = recipe(IMAGES[0], pose=points)["pose"]
    assert np.array_equal(recipe.invert((40, 60), keypoints=moved)["keypoints"], points)
    with pytest.raises(ValueError, match="names 'pose', which the sample lacks"):
        recipe(IMAGES[0], keypoints=points)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("boxes", [[0.1, 0.1, 0.5, 1.001]]),
        ("boxes", [[-0.002, 0.1, 0.5, 0.9], [0, 0, 1.04, 1]]),
        ("keypoints", [[0.2, 0.3], [1.003, 0.6]]),
        ("keypoints", [[0.5, 0.5, 2], [7, 9, 0], [np.nan, np.nan, 1]]),
        ("keypoints", [[-0.8, 0.3], [0.9, -0.6]]),
    ],
)
def test_normalised_coordinates_are_refused(front, name, rows):
    with pytest.raises(fronts.ERRORS, match="look normalised"):
        front.recipe(af.Compose([FLIP]), IMAGES, **{name: np.float32([rows] * 2)})


@pytest.mark.parametrize("rows", [[[0, 0], [1, 1]], [[-0.5, -0.5]], [[0.5, 0.5], [9, 0.2]]])
def test_keypoints_near_the_corner_pass(rows):
    assert FLIP(IMAGES[0], keypoints=rows)["keypoints"][0, 0] == 59 - rows[0][0]


@pytest.mark.parametrize(("size", "distortion"), [((48, 80), 0.8), ((90, 20), 1)])
def test_a_box_holds_its_object_under_a_strong_perspective(size, distortion):
    ones, whole = np.ones((1500, *size), np.uint8), [[[0, 0, size[1], size[0]]]] * 1500
    result = af.RandomPerspective(distortion, 1)(
        ones, mask=ones, boxes=np.array(whole), ids=np.arange(1500), epoch=0, layout="NHW"
    )
    for mask, (box,) in zip(result["mask"], result["boxes"], strict=True):
        for centres, low, high in zip(np.nonzero(mask)[::-1], box[:2], box[2:], strict=True):
            assert np.all((centres + 0.5 >= low - 0.01) & (centres + 0.5 <= high + 0.01))


def test_a_box_through_folding_splines_stays_in_the_image():
    recipe = af.Compose([af.RandomThinPlateSpline(2, grid=(5, 5), p=1)] * 12)
    (box,) = recipe(np.zeros((200, 200), np.uint8), boxes=[[0, 0, 200, 200]], ids=0, epoch=0)[
        "boxes"
    ]
    assert ((box >= 0) & (box <= 200)).all()


def test_the_detection_preset_hides_what_is_mostly_cut_off():
    preset, ids = af.presets.detection(64), np.arange(300)
    boxes = np.tile(np.float32([0, 20, 9, 29]), (300, 1, 1))
    result = preset(np.zeros((300, 64, 64, 3), np.uint8), boxes=boxes, ids=ids, epoch=0)
    zooms = np.array([drawn[1][1]["scale_x"] for drawn in preset.draws((64, 64), ids=ids, epoch=0)])
    sides = result["boxes"][:, 0, 2:] - result["boxes"][:, 0, :2]
    expected = (sides.prod(1) >= 0.1 * (9 * zooms) ** 2) & (sides.min(1) >= 2)
    assert np.array_equal(result["boxes_visible"][:, 0], expected) and not expected.all()


def test_an_image_by_keyword_comes_back_in_a_dict_with_a_field_called_view():
    assert FLIP(image=IMAGES[0]).keys() == {"image"}
    assert FLIP(image=IMAGES[0], view=2)["view"] == 2


def test_a_sample_is_not_mixed_with_its_own_repeat(front):
    ids = np.array([4, 4, 4, 1, 1, 2, 4])
    recipe = af.Compose([af.MixUp(alpha=50, num_classes=5)])
    images = np.zeros((7, 4, 4, 3), np.uint8)
    soft = front.recipe(recipe, images, label=ids, ids=ids, epoch=0, view=np.arange(7))["label"]
    soft[np.arange(7), ids] = 0
    assert soft.argmax(1).tolist() == [2, 2, 2, 4, 4, 1, 2] and soft.max(1).min() > 0.2


def test_passes_share_their_memory():
    script = """
import numpy as np, augfuse as af
image, recipe = np.ones((2000, 2000, 3), np.float32), af.Compose([af.GaussianBlur(3, 1)] * 12)
peak = lambda: int(next(x for x in open("/proc/self/status") if "VmHWM" in x).split()[1]) * 1024
before = peak()
recipe(image)
print((peak() - before) / image.nbytes)
"""
    assert float(run_python("-c", script)) < 3.3
