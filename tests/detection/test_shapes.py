"""Polygons and rotated boxes."""

import cv2
import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional

import augfuse as af
from detection.painting import inside
from helpers import assert_close

IMAGE = np.zeros((60, 80, 3), np.uint8)
TRIANGLE, FLIP = [[10, 10], [30, 10], [20, 40]], af.RandomHorizontalFlip(1)
MIRRORED = [[70, 10], [50, 10], [60, 40]]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ([TRIANGLE], [MIRRORED]),
        (np.array([TRIANGLE] * 2), [MIRRORED] * 2),
        ([np.ravel(TRIANGLE).tolist()], [MIRRORED]),
        ([[np.ravel(TRIANGLE).tolist()] * 2], [[MIRRORED] * 2]),
        ([np.array(TRIANGLE)[:, None]], [MIRRORED]),
        ([[np.array(TRIANGLE)], []], [[MIRRORED], []]),
        ([torch.tensor(TRIANGLE)], [MIRRORED]),
        ([], []),
    ],
)
def test_polygons_come_in_the_forms_that_tools_write(given, expected):
    result = FLIP(IMAGE, polygons=given)
    np.testing.assert_equal([np.asarray(each).tolist() for each in result["polygons"]], expected)
    assert result["polygons_visible"].tolist() == [len(each) > 0 for each in expected]


def test_a_stacked_batch_has_a_list_of_polygons_for_each_sample():
    result = FLIP(torch.zeros(2, 3, 60, 80), polygons=[[TRIANGLE], []])
    assert result["image"].shape == (2, 3, 60, 80)
    assert [[ring.tolist() for ring in own] for own in result["polygons"]] == [[MIRRORED], []]


@pytest.mark.parametrize(
    ("polygons", "message"),
    [
        (np.array(TRIANGLE), "for each object, a ring"),
        ([[1, 2, 3, 4, 5]], "for each object, a ring"),
        ([[[0.1, 0.1], [0.9, 0.2], [0.5, 0.8]]], "look normalised"),
        ([[[0, 0], [np.inf, 2], [5, 8]]], "must be finite"),
        ([[[0, 0], [np.nan, 2], [5, 8], [9, 9]]], "must be finite"),
    ],
)
def test_polygons_that_cannot_be_right_are_refused(polygons, message):
    with pytest.raises(ValueError, match=message):
        FLIP(IMAGE, polygons=polygons)


def test_a_polygon_is_clipped_to_the_image(rng):
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)[:, None] - (0, np.pi / 2)
    for index in range(20):
        star = (40, 30) + rng.uniform(3, 45, (30, 1)) * np.cos(angles)
        result = af.RandomCrop(30)(
            IMAGE, mask=inside([star], (60, 80)), polygons=[star], ids=index, epoch=0
        )
        (ring,) = result["polygons"]
        assert ((ring > -1e-9) & (ring < 30 + 1e-9)).all()
        assert np.array_equal(inside([ring], (30, 30)), result["mask"])


def test_polygon_masks_cover_the_centres_that_their_rings_do(rng):
    polygons = [[rng.uniform(-10, 90, (3, 2)) for _ in range(count)] for count in (1, 3, 0, 2)]
    expected = [inside(rings, (60, 80)) for rings in polygons]
    assert np.array_equal(af.PolygonMasks(polygons, (60, 80)), expected)
    flipped = FLIP(torch.zeros(3, 60, 80), masks=af.PolygonMasks(polygons))["masks"]
    assert np.array_equal(flipped.numpy()[..., ::-1], expected)


def corners_of(boxes):
    return functional.convert_bounding_box_format(
        torch.tensor(boxes), "CXCYWHR", "XYXYXYXY"
    ).numpy()


ROTATED = np.float32([[30, 25, 20, 8, 30], [50, 35, 6, 18, -100], [40, 30, 10, 10, 0]])


@pytest.mark.parametrize("format", ["CXCYWHR", "XYXYXYXY"])
@pytest.mark.parametrize(
    ("step", "function"),
    [
        (af.RandomHorizontalFlip(1), functional.horizontal_flip),
        (af.RandomVerticalFlip(1), functional.vertical_flip),
        (af.Resize((120, 160)), lambda x: functional.resize(x, (120, 160))),
        (af.RandomAffine((20, 20), p=1), lambda x: functional.rotate(x, -20)),
        (af.Pad(4), lambda x: functional.pad(x, [4])),
    ],
)
def test_rotated_boxes_move_as_torchvisions_do(format, step, function):
    given = ROTATED if format == "CXCYWHR" else corners_of(ROTATED)
    boxes = tv_tensors.BoundingBoxes(given, format=format, canvas_size=(60, 80), clamping_mode=None)
    _, target = step(torch.zeros(3, 60, 80), {"boxes": boxes})
    actual, expected = target["boxes"], function(boxes)
    assert (actual.format, actual.canvas_size) == (expected.format, tuple(expected.canvas_size))
    for a, b in zip(actual.numpy(), expected.numpy(), strict=True):
        a, b = (x if format == "XYXYXYXY" else corners_of(x) for x in (a, b))
        assert np.abs(a.reshape(4, 1, 2) - b.reshape(4, 2)).max(2).min(0).max() < 1e-3


def test_a_rotated_box_keeps_its_own_width_and_angle():
    assert_close(af.Pad(0)(IMAGE, rotated_boxes=ROTATED)["rotated_boxes"], ROTATED, 1e-4)
    expected = ROTATED * [-1, 1, 1, 1, -1] + [80, 0, 0, 0, 0]
    assert_close(FLIP(IMAGE, rotated_boxes=ROTATED)["rotated_boxes"], expected, 1e-4)
    corners = corners_of(ROTATED).reshape(3, 4, 2)[:, ::-1]
    assert_close(af.Pad(0)(IMAGE, rotated_boxes=corners)["rotated_boxes"], corners, 1e-4)


def test_after_a_shear_it_is_the_least_rectangle_around_its_corners(call):
    recipe = af.Compose([af.RandomAffine(60, shear=35, scale=(0.6, 1, 0.6, 1), p=1)])
    corners = corners_of(ROTATED).reshape(3, 4, 2)
    columns = {
        "image": [IMAGE] * 5,
        "rotated_boxes": [ROTATED] * 5,
        "keypoints": [corners - 0.5] * 5,
    }
    result = call(recipe, columns, np.arange(5))
    for boxes, points in zip(result["rotated_boxes"], result["keypoints"], strict=True):
        for box, moved in zip(boxes, points + 0.5, strict=True):
            assert box[2] * box[3] == pytest.approx(np.prod(cv2.minAreaRect(moved)[1]), 1e-3)
            around = corners_of(box).reshape(4, 2)
            assert min(cv2.pointPolygonTest(around, x.tolist(), True) for x in moved) > -1e-3


def test_a_rotated_box_is_hidden_by_how_much_of_it_is_left():
    boxes = [[24, 30, 20, 6, 45], [17, 30, 20, 6, 45], [5, 30, 9, 6, 45]]
    result = af.Compose([af.CenterCrop(40)], min_visibility=0.5)(IMAGE, rotated_boxes=boxes)
    assert result["rotated_boxes_visible"].tolist() == [True, False, False]
    assert_close(result["rotated_boxes"][1], [-3, 20, 20, 6, 45], 1e-4)
