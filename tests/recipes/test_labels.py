import numpy as np
import pytest
import torch

import augfuse as af
import augfuse.numpy
import augfuse.torch
from fronts import ERRORS
from helpers import assert_close, assert_same_bytes, lattice, noise
from recipes.chains import AFFINE, CHAINS, FLIPS, ROLL
from reference import chain, operators

SIZE, IDS = (48, 70), np.arange(6)
IMAGES = np.zeros((6, *SIZE, 3), np.uint8)
WITHOUT_ROLL = [name for name in CHAINS if "roll" not in name]


def run(front, recipe, images=IMAGES, **labels):
    return front.recipe(recipe, images, ids=IDS[: len(images)], epoch=0, **labels)


@pytest.mark.parametrize("name", CHAINS)
def test_masks_follow_the_geometry_alone(front, name, rng):
    recipe, masks = af.Compose(CHAINS[name], mask_fill=-1), rng.integers(0, 2**62, (6, *SIZE))
    result = run(front, recipe, mask=masks)["mask"]
    for got, given, drawn in zip(result, masks, recipe.draws(SIZE, ids=IDS, epoch=0), strict=True):
        expected, undecided = chain.mask(given, drawn, -1)
        assert undecided.mean() < 0.6
        assert_same_bytes(got[~undecided], expected[~undecided])
        assert np.isin(got, [-1, *given.ravel()]).all()


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint64, np.float32, float]
)
@pytest.mark.parametrize("steps", [[], FLIPS, [AFFINE, af.Resize((20, 33))]])
def test_masks_of_any_type_with_channels(front, dtype, steps, rng):
    recipe, masks = (
        af.Compose(steps, mask_fill=1),
        rng.integers(0, 2 if dtype is bool else 99, (6, *SIZE, 2)),
    )
    planes = [run(front, recipe, mask=masks[..., c])["mask"] for c in range(2)]
    assert_same_bytes(
        run(front, recipe, mask=masks.astype(dtype))["mask"], np.stack(planes, -1).astype(dtype)
    )


@pytest.mark.parametrize("size", [(24, 35), (16, 21), (96, 210), (7, 100)])
def test_resized_masks_take_the_pixel_under_each_centre(front, size, rng):
    masks = noise(rng, (6, *SIZE))
    y, x = (
        (2 * np.arange(out) + 1) * full // (2 * out) for out, full in zip(size, SIZE, strict=True)
    )
    assert_same_bytes(
        run(front, af.Compose([af.Resize(size)]), mask=masks)["mask"], masks[:, y][..., x]
    )


def test_video_masks_are_split_with_their_frames(front, rng):
    clips = noise(rng, (2, 3, *SIZE, 1))
    result = run(front, af.Compose([*FLIPS, ROLL, af.GridSplit()]), clips, mask=clips[..., 0])
    for image, mask in zip(result["image"], result["mask"], strict=True):
        assert_same_bytes(mask, image[..., 0])


@pytest.mark.parametrize("name", CHAINS)
def test_keypoints_are_the_true_inverse(front, name, rng):
    recipe, points = af.Compose(CHAINS[name]), rng.uniform(0, [69, 47], (6, 40, 2))
    result = run(front, recipe, keypoints=points)
    assert np.isfinite(result["keypoints"]).all() and result["keypoints_visible"].mean() > 0.1
    for i, drawn in enumerate(recipe.draws(SIZE, ids=IDS, epoch=0)):
        moves = chain.all_moves(drawn, SIZE)
        # A point is visible if it lies in every frame on its way back.
        position, inside = result["keypoints"][i], np.ones(40, bool)
        for move in reversed(moves):
            inside &= ((position >= -0.5) & (position <= np.array(move.size[::-1]) - 0.5)).all(-1)
            position = move.back(position)
        returned = np.linalg.norm(position - points[i], axis=-1) < 1e-3
        np.testing.assert_array_equal(result["keypoints_visible"][i], inside & returned)
        assert returned.all() or "roll" in name  # which does not wrap a point that has left


def test_a_keypoint_lands_on_its_dot(front):
    # Large, so that the warp is nearly affine across the dot and keeps its centroid.
    points = np.tile([[[360.0, 270.0]]], (6, 1, 1))
    dot = np.exp(-np.square(operators.pixel_grid((600, 780)) - points[0]).sum(-1) / 8)
    images = np.tile(dot[..., None], (6, 1, 1, 1)).astype(np.float32)
    steps = [
        *FLIPS,
        af.Resize((450, 720)),
        af.RandomThinPlateSpline(0.25, p=1),
        AFFINE,
        af.RandomRoll(0.1),
    ]
    result = run(front, af.Compose(steps), images, keypoints=points)
    for image, (point,) in zip(result["image"], result["keypoints"], strict=True):
        centroid = (image * operators.pixel_grid((450, 720))).sum((0, 1)) / image.sum()
        assert np.linalg.norm(centroid - point) < 0.05


def test_keypoint_flip_swaps_rows_after_an_odd_number_of_mirrorings(front):
    points = np.tile([[10, 5], [20, 5], [15, 90]], (6, 1, 1))
    for steps, expected, visible in (
        ([af.RandomHorizontalFlip(1)], [[49, 5], [54, 90], [59, 5]], [True, False, True]),
        (
            [af.RandomHorizontalFlip(1), af.RandomVerticalFlip(1)],
            [[59, 42], [49, 42], [54, -43]],
            [True, True, False],
        ),
    ):
        result = run(front, af.Compose(steps, keypoint_flip=[1, 2, 0]), keypoints=points)
        assert result["keypoints"].dtype == np.float32
        assert result["keypoints"][0].tolist() == expected
        assert result["keypoints_visible"][0].tolist() == visible


@pytest.mark.parametrize("name", WITHOUT_ROLL)
def test_boxes_cover_what_they_held_and_no_more(front, name):
    # Ten times finer, so that a mask's extent shows the outline well.
    sizing = (af.Resize, af.CenterCrop, af.RandomCrop, af.RandomResize, af.Letterbox)
    steps = [step for step in CHAINS[name] if not isinstance(step, sizing)]
    steps += [af.CenterCrop(700)] * (name == "turns")
    steps = [step for step in steps if getattr(step, "padding_mode", "") != "reflection"]
    images, masks = np.zeros((2, 6, 480, 700, 1), np.uint8)
    masks[:, 170:300, 230:460] = 1
    result = run(
        front,
        af.Compose(steps),
        images,
        mask=masks,
        boxes=np.tile([[230, 170, 460, 300]], (6, 1, 1)),
    )
    assert result["boxes_visible"].all()
    for (box,), mask in zip(result["boxes"], result["mask"], strict=True):
        y, x, _ = mask.nonzero()
        slack = (np.array([x.min(), y.min(), x.max(), y.max()]) + 0.5 - box) * [1, 1, -1, -1]
        assert slack.min() > -0.05 and slack.max() < 3


def test_boxes_cover_the_bulge_between_their_corners(front):
    recipe, size = af.Compose([af.RandomThinPlateSpline(0.3, grid=(5, 5), p=1)]), (400, 600)
    along = np.linspace(0, 1, 800)[:, None]
    corners = np.array([[80, 60], [520, 60], [520, 340], [80, 340]]) - 0.5
    outline = np.concatenate(
        [a + along * (b - a) for a, b in zip(corners, np.roll(corners, -1, 0), strict=True)]
    )
    labels = {
        "keypoints": np.tile(outline, (6, 1, 1)),
        "boxes": np.tile([[80.0, 60, 520, 340]], (6, 1, 1)),
    }
    result = run(front, recipe, np.zeros((6, *size, 1), np.uint8), **labels)
    moved = result["keypoints"] + 0.5
    assert_close(result["boxes"][:, 0], np.c_[moved.min(1), moved.max(1)], 0.05)
    assert np.abs(moved[:, ::800].min(1) - moved.min(1)).max() > 5


def test_boxes_through_size_steps_are_clipped_and_flagged(front):
    boxes = np.tile([[0, 0, 70, 48], [20, 10, 40, 20], [0, 0, 10, 10], [0, 0, 0, 0]], (6, 1, 1))
    steps = [af.CenterCrop((40, 40)), af.Resize((20, 80)), af.RandomHorizontalFlip(1)]
    result = run(front, af.Compose(steps), boxes=boxes)
    assert result["boxes"][0].tolist() == [
        [0, 0, 80, 20],
        [30, 3, 70, 8],
        [80, 0, 80, 3],
        [80, 0, 80, 0],
    ]
    assert result["boxes_visible"][0].tolist() == [True, True, False, False]


def test_a_turned_box_is_bounded_by_what_stays_in_the_image(front):
    box, masks = [10, 5, 390, 45], np.zeros((6, 300, 400), np.uint8)
    masks[:, 5:45, 10:390] = 1
    recipe = af.Compose([af.RandomAffine((25, 60), p=1)])
    result = run(front, recipe, masks[..., None], mask=masks, boxes=np.tile([box], (6, 1, 1)))
    for (moved,), mask in zip(result["boxes"], result["mask"], strict=True):
        y, x = np.nonzero(mask)
        assert_close(moved, [x.min(), y.min(), x.max() + 1, y.max() + 1], 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [True, True, True, False]),
        ({"min_size": 0}, [True, True, True, True]),
        ({"min_size": 5}, [True, True, False, False]),
        ({"min_visibility": 0.5}, [True, True, False, False]),
        ({"min_visibility": 0.51}, [True, False, False, False]),
    ],
)
@pytest.mark.parametrize("later", [[], [af.Pad(9)]])
def test_how_much_of_a_box_must_stay(front, options, expected, later):
    # The crop starts at x = 20, and leaves of each: all, half, 2 px and 0.1 px.
    boxes = [[25, 10, 35, 30], [10, 10, 30, 30], [10, 10, 22, 30], [10, 10, 20.1, 30]]
    recipe = af.Compose([af.CenterCrop((48, 30)), *later], **options)
    result = run(front, recipe, boxes=np.tile(boxes, (6, 1, 1)))
    assert result["boxes_visible"][0].tolist() == expected


def test_a_cropped_box_does_not_return(front):
    steps = [af.CenterCrop(20), af.RandomAffine(0, scale=(0.25, 0.25), p=1)]
    result = run(
        front, af.Compose(steps), boxes=np.tile([[0, 0, 70, 48], [15, 14, 24, 30]], (6, 1, 1))
    )
    assert_close(result["boxes"][0, 0], [7.5, 7.5, 12.5, 12.5], 1e-5)
    assert result["boxes_visible"][0].tolist() == [True, False]


def test_a_roll_moves_boxes_unless_it_cuts_one(front):
    recipe = af.Compose([af.RandomRoll(p=1)])
    result = run(front, recipe, boxes=np.tile([[30, 20, 31, 21], [0, 0, 70, 48]], (6, 1, 1)))
    for boxes, ((_, values),) in zip(
        result["boxes"], recipe.draws(SIZE, ids=IDS, epoch=0), strict=True
    ):
        x, y = (30 + values["shift_x"]) % 70, (20 + values["shift_y"]) % 48
        assert boxes.tolist() == [[x, y, x + 1, y + 1], [0, 0, 70, 48]]
    with pytest.raises(ERRORS, match=r"boxes of sample 0: RandomRoll cuts box 0 in two"):
        run(front, recipe, boxes=np.tile([[1, 1, 69, 47]], (6, 1, 1)))


def test_ragged_labels(front, rng):
    recipe, counts = af.Compose(CHAINS["one-warp"]), [0, 3, 1, 5, 0, 2]
    dense = {
        "keypoints": rng.uniform(0, 40, (6, 5, 2)),
        "boxes": np.sort(rng.uniform(0, 40, (6, 5, 4))),
    }
    ragged = {
        key: [table[:n] for table, n in zip(value, counts, strict=True)]
        for key, value in dense.items()
    }
    expected, result = run(front, recipe, **dense), run(front, recipe, **ragged)
    for key in expected.keys() - {"image"}:
        for i, count in enumerate(counts):
            assert_same_bytes(result[key][i], expected[key][i, :count])


def test_one_image_takes_labels_without_a_batch_axis():
    flip = af.RandomHorizontalFlip(1)
    for image in (IMAGES[0], torch.zeros(3, *SIZE)):
        result = flip(image, keypoints=[[1, 2]], boxes=[])
        assert result["keypoints"].tolist() == [[68, 2]] and result["boxes"].shape == (0, 4)


@pytest.mark.parametrize(
    ("recipe", "labels", "message"),
    [
        ([], {"mask": np.zeros((6, 48, 71), np.uint8)}, "mask of sample 0 has 1 frame.* of 48x71"),
        (
            [],
            {"mask": np.zeros((6, *SIZE), bool)},
            "mask_fill is 255, which a bool mask cannot hold",
        ),
        ([], {"keypoints": np.zeros((6, 4, 4))}, r"keypoints must have shape \(\.\.\., 2\)"),
        ([], {"keypoints": np.zeros((6, 3, 2))}, "keypoint_flip has 2 entries"),
        ([], {"keypoints": np.full((6, 2, 2), np.inf)}, "keypoints of sample 0: .* must be finite"),
        ([], {"boxes": np.tile([[30, 30, 5, 5]], (6, 1, 1))}, "boxes must be XYXY"),
        ([], {"boxes": np.tile([[0.1, 0.2, 0.5, 1]], (6, 1, 1))}, "look normalised"),
        ([af.GridSplit()], {"boxes": np.zeros((6, 1, 4))}, "GridSplit has no meaning for boxes"),
    ],
)
def test_bad_labels(front, recipe, labels, message):
    with pytest.raises(ERRORS, match=message):
        run(front, af.Compose(recipe, mask_fill=255, keypoint_flip=[1, 0]), **labels)


@pytest.mark.parametrize("smoothing", [0.0, 500.0])
def test_warp_points_inverts_the_spline(smoothing, device, rng):
    dst = lattice((300, 400), 4)
    src, points = dst + rng.uniform(-25, 25, (2, 16, 2)), rng.uniform(0, 300, (2, 50, 2))
    moved = augfuse.numpy.warp_points(points, src, dst, smoothing=smoothing)
    for i in range(2):
        assert_close(operators.spline(src[i], dst, moved[i], smoothing), points[i], 1e-4)
        assert np.abs(operators.spline(dst, src[i], points[i], smoothing) - moved[i]).max() > 0.5
    tensor = augfuse.torch.warp_points(
        torch.tensor(points, device=device), src, dst, smoothing=smoothing
    )
    assert_same_bytes(tensor.cpu().numpy(), moved)
    assert_close(augfuse.numpy.warp_points(src[0], src[0], dst), dst, 1e-4)


def test_an_image_without_objects_has_no_instance_masks(front):
    recipe = af.Compose([af.RandomResizedCrop((20, 30)), AFFINE])
    result = run(front, recipe, mask=np.zeros((6, *SIZE, 0), np.uint8))
    assert result["mask"].shape == (6, 20, 30, 0)


@pytest.mark.parametrize("factor", [1, 3, 5])
@pytest.mark.parametrize("flips", [0, 1])
def test_a_shrunk_mask_takes_the_pixel_under_each_centre(front, factor, flips, rng):
    masks = rng.integers(256, size=(1, 7 * factor, 53 * factor), dtype=np.uint8)
    recipe = af.Compose([af.RandomHorizontalFlip(flips), af.Resize((7, 53))])
    result = run(front, recipe, masks[..., None], mask=masks)["mask"]
    expected = masks[:, factor // 2 :: factor, factor // 2 :: factor]
    assert_same_bytes(result, expected[..., ::-1] if flips else expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.int64])
@pytest.mark.parametrize("lay", [np.ascontiguousarray, np.asfortranarray])
def test_instance_masks_may_have_their_objects_last(dtype, lay, rng):
    masks = np.zeros((4, *SIZE), dtype)
    for number, mask in enumerate(masks[:3]):
        mask[5 * number : 30 + 5 * number, 9 * number : 50] = rng.integers(2, size=50 - 9 * number)
    recipe = af.Compose([af.RandomAffine(30, 0.2, p=1), af.RandomCrop(44)], drop_hidden=True)
    for index in IDS:
        expected = recipe(IMAGES[0], masks=masks, ids=index, epoch=0)["masks"]
        result = recipe(IMAGES[0], masks=lay(masks.transpose(1, 2, 0)), ids=index, epoch=0)
        assert expected.any()
        assert_same_bytes(result["masks"].transpose(2, 0, 1), expected)
