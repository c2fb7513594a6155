import numpy as np
import pytest
import torch
from scipy import ndimage, stats

import augfuse as af
from detection.painting import columns_of, rows_of, scene
from helpers import assert_close, noise, waves

SIDE, FILL, IDS = 40, (10, 120, 250), np.arange(6)
SIZES = [(40, 31), (23, 40), (40, 40), (80, 50), (9, 20), (1, 40)]


def numbered(count, size=(8, 8)):
    return [np.full((*size, 3), index + 1, np.uint8) for index in range(count)]


def partners_in(recipe, ids, epoch=0):
    """By quarter, from the sample's own on."""
    result = recipe([numbered(max(ids) + 1)[i] for i in ids], ids=ids, epoch=epoch)
    found = []
    for image, ((_, drawn), *_) in zip(
        result, recipe.draws((8, 8), ids=ids, epoch=epoch), strict=True
    ):
        x, y = int(drawn["x"]), int(drawn["y"])
        around = image[y - 1 : y + 1, x - 1 : x + 1, 0].ravel().astype(int) - 1
        found.append(np.roll(around, -int(drawn["quarter"])).tolist())
    return found


def canvases(images, fill, epoch=0):
    """Built by hand from the drawn point and partners."""
    recipe, scale = af.Compose([af.Mosaic(SIDE)]), af.Resize(None, max_size=SIDE)
    chosen = partners_in(af.Compose([af.Mosaic(8)]), IDS, epoch)
    for ((_, drawn),), four in zip(recipe.draws((8, 8), ids=IDS, epoch=epoch), chosen, strict=True):
        room = np.full((4 * SIDE, 4 * SIDE, images[0].shape[2]), fill, images[0].dtype)
        x, y = int(drawn["x"]) + SIDE, int(drawn["y"]) + SIDE
        for turn, index in enumerate(four):
            image, quarter = scale(images[index]), (int(drawn["quarter"]) + turn) % 4
            top, left = y - len(image) * (quarter < 2), x - image.shape[1] * (quarter % 2 == 0)
            room[top : top + len(image), left : left + image.shape[1]] = image
        yield room[SIDE:-SIDE, SIDE:-SIDE]


def test_it_lays_four_scaled_images_around_a_point(call, rng):
    images = [noise(rng, (*size, 3)) for size in SIZES]
    result = call(af.Compose([af.Mosaic(SIDE, fill=FILL)]), {"image": images}, IDS)["image"]
    for actual, expected in zip(result, canvases(images, FILL), strict=True):
        assert_close(actual, expected, 1)  # CUDA's resize rounds in its own way


@pytest.mark.parametrize("degrees", [0, 25])
@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.float32, 3), (np.uint16, 1)])
def test_a_warp_samples_the_images_as_it_would_their_canvas(call, rng, degrees, dtype, channels):
    images = [noise(rng, (*size, channels), dtype) for size in (SIZES[:3] + SIZES[5:]) * 2][:6]
    fill = 0.5 if dtype == np.float32 else 100
    warp = af.RandomAffine(degrees, 0.1, (0.5, 1.5), padding_mode="fill", fill_value=fill / 2, p=1)
    recipe = af.Compose([af.Mosaic(SIDE, fill=fill), warp, af.CenterCrop(60)])
    result = call(recipe, {"image": images}, IDS)["image"]
    draws = recipe.draws((8, 8), ids=IDS, epoch=0)
    for actual, canvas, (_, (_, drawn), _) in zip(
        result, canvases(images, fill), draws, strict=True
    ):
        angle = np.radians(drawn["angle"])
        back = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        points = np.stack(np.meshgrid(*[np.arange(60) - 29.5] * 2), -1)
        x, y = np.moveaxis((points - [drawn["translate_x"], drawn["translate_y"]]) @ back.T, -1, 0)
        where = np.array([y, x]) / drawn["scale_x"] + SIDE - 0.5
        planes = [
            ndimage.map_coordinates(plane, where, float, 1, "grid-constant", fill / 2)
            for plane in np.moveaxis(canvas, -1, 0)
        ]
        tolerance = {np.uint8: 0.55, np.uint16: 1.5, np.float32: 2e-5}[dtype]
        assert_close(actual, np.stack(planes, -1), tolerance)


LATER_STEPS = {
    "flip, then warp": [
        af.RandomHorizontalFlip(1),
        af.RandomVerticalFlip(1),
        af.RandomAffine(30, p=1),
    ],
    "crop, then warp": [af.RandomCrop(50), af.RandomAffine(30, padding_mode="reflection", p=1)],
    "two warps": [af.RandomThinPlateSpline(p=1), af.RandomPerspective(p=1, fill=(1, 2, 3))],
    "nearest": [af.RandomRotate90(1), af.Pad(3, fill=7)],
    "crop and values": [
        af.RandomCrop(50),
        af.RandomHorizontalFlip(),
        af.RandomCutout(p=1),
        af.RandomHsv(),
    ],
    "resize": [af.RandomResizedCrop(30), af.Normalize(0, 1, dtype="uint8")],
    "measure": [af.RandomCrop(50), af.RandomAutocontrast(1)],
    "blur": [af.GaussianBlur(5)],
    "roll": [af.RandomRoll(p=1), af.RandomAffine(9, p=1)],
    "grey": [af.Grayscale()],
}


@pytest.mark.parametrize("name", LATER_STEPS)
def test_any_later_step_sees_the_canvas_and_so_do_masks_and_maps(call, rng, name):
    images = [waves((*size, 3), np.uint8, rng) for size in SIZES[:3] * 2]
    masks = [(image[..., 0] // 16).astype(np.int64) for image in images]
    columns = {"image": images, "mask": masks, "depth": [x.astype(np.float32) for x in masks]}
    options = {"mask_fill": 99, "roles": {"depth": "map"}}
    result = call(
        af.Compose([af.Mosaic(SIDE, fill=FILL), *LATER_STEPS[name]], **options), columns, IDS
    )
    planes = [x[..., None].astype(np.float32) for x in masks]
    stored = {
        "image": list(canvases(images, FILL)),
        "mask": [x[..., 0].astype(np.int64) for x in canvases(planes, 99)],
        "depth": [x[..., 0] for x in canvases(planes, 0)],
    }
    expected = af.Compose([af.Compose([]), *LATER_STEPS[name]], **options)(stored, ids=IDS, epoch=0)
    assert_close(np.stack(result["image"]), np.stack(expected["image"]), 1)
    assert (np.stack(result["mask"]) != expected["mask"]).mean() < 1e-3
    assert_close(np.stack(result["depth"]), np.stack(expected["depth"]), 0.1)


def test_the_frames_of_clips_share_one_mosaic(rng):
    clips = noise(rng, (6, 2, 20, 40, 3))
    recipe = af.Compose([af.Mosaic(SIDE), af.RandomAffine(10, p=1)])
    result = recipe(clips, ids=IDS, epoch=0)
    assert np.array_equal(result[:, 1], recipe(clips[:, 1], ids=IDS, epoch=0))


def test_the_point_quarter_and_partners_are_even():
    recipe, ids = af.Compose([af.Mosaic(8)]), np.arange(3000)
    drawn = [own[0][1] for own in recipe.draws((8, 8), ids=ids, epoch=0)]
    for name, values in (("x", range(4, 13)), ("y", range(4, 13)), ("quarter", range(4))):
        found, counts = np.unique([each[name] for each in drawn], return_counts=True)
        assert found.tolist() == list(values) and stats.chisquare(counts).pvalue > 1e-3
    fours = np.array([partners_in(recipe, np.arange(8), epoch) for epoch in range(200)])
    assert (fours[..., 0] == np.arange(8)).all() and (np.diff(np.sort(fours)) > 0).all()
    assert stats.chisquare(np.bincount(fours[:, 0, 1:].ravel())[1:]).pvalue > 1e-3


def test_a_sample_with_just_its_partners_picks_them_again():
    recipe = af.Compose([af.Mosaic(8)])
    for own, *partners in partners_in(recipe, np.arange(20)):
        assert partners_in(recipe, [*sorted(partners), own])[-1] == [own, *partners]


def test_a_small_batch_repeats_its_samples():
    recipe = af.Compose([af.Mosaic(8)])
    assert partners_in(recipe, [0, 1, 1]) == [[0, 1, 1, 1], [1, 0, 0, 0], [1, 0, 0, 0]]


def test_a_row_that_is_not_valid_is_no_partner(call):
    valid = [np.array(index != 2) for index in range(5)]
    result = call(af.Compose([af.Mosaic(8)]), {"image": numbered(5), "valid": valid}, np.arange(5))
    assert [3 in image for image in result["image"]] == [False, False, True, False, False]


@pytest.mark.parametrize(
    "recipe",
    [
        af.Compose([af.Mosaic(SIDE, fill=9, p=0)]),
        af.Compose([af.Mosaic(SIDE, fill=9, p=1e-9)]),
        af.Compose([af.Compose([af.Mosaic(SIDE, fill=9)], epochs=(1, 5))]),
        af.Compose([af.Compose([af.Mosaic(SIDE, fill=9)], p=0.5)]).for_evaluation(),
    ],
)
def test_when_it_is_not_drawn_the_image_lies_in_the_centre(call, recipe):
    columns = {"image": numbered(2, (10, 20)), "boxes": [np.float32([[0, 0, 20, 10]])] * 2}
    result = call(recipe, columns, np.arange(2))
    expected = np.pad(np.ones((20, 40, 3)), [(30, 30), (20, 20), (0, 0)], constant_values=9)
    assert np.array_equal(result["image"][0], expected)
    assert result["boxes"][0].tolist() == [[20, 30, 60, 50]]


def test_yolo_in_evaluation_is_a_letterbox(rng):
    image = noise(rng, (90, 150, 3))
    letterbox = af.Compose([af.Letterbox(64, fill=114), af.Normalize(0, 1)])
    assert np.array_equal(af.presets.yolo(64).for_evaluation()(image), letterbox(image))


def test_yolo_stops_its_mosaic_and_keeps_its_zoom():
    recipe, images = af.presets.yolo(32, mosaic_until=3), numbered(4, (24, 32))
    boxes = [np.float32([[8, 8, 24, 16]])] * 4
    for epoch, most in ((2, range(2, 5)), (3, [1])):
        result = recipe(images, boxes=boxes, ids=np.arange(4), epoch=epoch)
        assert max(map(len, result["boxes"])) in most and result["image"].shape == (4, 32, 32, 3)
    assert recipe(images[0], ids=0, epoch=3).shape == (32, 32, 3)


def test_a_stacked_batch_and_files_give_what_a_list_does():
    from loading.data import encode

    scenes = [scene(index, 2, (80, 120)) for index in range(5)]
    recipe, who = af.presets.yolo(64), {"ids": np.arange(5), "epoch": 1}
    listed = columns_of(scenes, ["image", "boxes", "box_labels", "masks"])
    expected = recipe(listed, **who)
    stacked = recipe({name: np.stack(values) for name, values in listed.items()}, **who)
    decoded = recipe.decode(list(map(encode, listed.pop("image"))), **listed, **who)
    for result in (stacked, decoded):
        assert result["image"].shape == (5, 64, 64, 3) and type(result["masks"]) is list
        np.testing.assert_equal(result, expected)


def test_a_lambda_sees_the_finished_mosaic():
    columns = columns_of([scene(index) for index in range(5)])
    steps, who = [af.Mosaic(60), af.RandomCrop(70)], {"ids": np.arange(5), "epoch": 0}
    plain = af.Compose(steps, drop_hidden=True)(columns, **who)
    result = af.Compose([*steps, af.Lambda(lambda x, _: ~x)], drop_hidden=True)(columns, **who)
    np.testing.assert_equal(result, plain | {"image": ~plain["image"]})


def test_values_of_any_kind_follow_their_objects():
    columns = columns_of([scene(index) for index in range(5)], ["image", "boxes", "box_labels"])
    columns["names"] = [[f"object {x}" for x in own] for own in columns["box_labels"]]
    columns["pairs"] = [[[x, -x] for x in own.tolist()] for own in columns["box_labels"]]
    columns["path"] = [f"{index}.jpg" for index in range(5)]
    roles = {"names": "object", "pairs": "object"}
    recipe = af.Compose([af.Mosaic(60), af.RandomCrop(70)], drop_hidden=True, roles=roles)
    for index, sample in enumerate(rows_of(recipe(columns, ids=np.arange(5), epoch=0))):
        assert sample["names"] == [f"object {x}" for x in sample["box_labels"]] != []
        assert sample["pairs"].tolist() == [[x, -x] for x in sample["box_labels"]]
        assert sample["path"] == f"{index}.jpg"


def test_images_without_objects_may_give_empty_lists():
    empty = dict.fromkeys(["boxes", "box_labels", "masks", "polygons", "keypoints"], ())
    scenes = [scene(0) | {name: [] for name in empty}, scene(3)]
    first, _ = rows_of(af.Compose([af.Mosaic(50)], drop_hidden=True)(columns_of(scenes)))
    assert set(first["box_labels"].tolist()) <= {31, 32, 33} and first["keypoints"].shape[1:] == (
        2,
        3,
    )
    nothing, _ = rows_of(af.presets.yolo(32)(columns_of(scenes[:1] * 2)))
    assert (nothing["boxes"].shape, nothing["masks"].shape) == ((0, 4), (0, 32, 32))


@pytest.mark.parametrize("image", [np.zeros((9, 9, 3), np.uint8), torch.zeros(3, 9, 9)])
def test_one_image_is_an_error_that_says_what_to_do(image):
    with pytest.raises(ValueError, match=r"Loader, or call it on a list of images"):
        af.Mosaic(8)(image)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"labels": [np.array([1]), np.array([2])]}, r'roles=\{"labels": "object"\}'),
        ({"names": [["cat"], ["dog"]]}, r'roles=\{"names": "object"\}'),
        ({"label": [3, 4]}, "'label' would not follow"),
        ({"box_labels": [[1, 2], [3]]}, "there are 2 for 1 boxes"),
        ({"mask": [np.zeros((8, 8), np.uint8), None]}, "need the same fields"),
        ({"mask": [np.zeros((8, 8), np.uint8), np.zeros((8, 8), int)]}, "cannot be joined"),
        ({"keypoints": [np.ones((1, 3, 2)), np.ones((1, 4, 2))]}, "cannot be joined"),
        ({"keypoints": [np.ones((1, 2))] * 2}, r"\(objects, points, 2 or 3\)"),
        ({"objects": [[{"bbox": [1, 1, 5, 5]}]] * 2}, "'objects' would not follow"),
    ],
)
def test_a_field_that_cannot_be_joined_is_an_error_that_says_what_to_do(labels, message):
    recipe = af.Compose([af.Mosaic(8)], drop_hidden=True, roles={"objects.bbox": "boxes"})
    with pytest.raises(ValueError, match=message):
        recipe(numbered(2), boxes=[[[0, 0, 8, 8]]] * 2, **labels)


@pytest.mark.parametrize(
    "steps",
    [
        lambda: [af.RandomHorizontalFlip(), af.Mosaic(8)],
        lambda: [af.OneOf([af.Mosaic(8), af.Resize((16, 16))])],
        lambda: [af.Mosaic(8), af.Mosaic(8)],
        lambda: [af.Mosaic(8), af.Views([af.Resize(4)])],
    ],
)
def test_it_must_open_the_recipe(steps):
    with pytest.raises(ValueError, match="Mosaic"):
        af.Compose(steps())
