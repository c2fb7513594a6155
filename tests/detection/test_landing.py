"""Every label lands on its own object, through random chains with mosaics and pastes."""

import numpy as np
import pytest

import augfuse as af
from detection.callers import in_numpy
from detection.painting import assert_labels_land, columns_of, inside, rows_of, scene

SCENES = [scene(index) for index in range(8)]
MOVES = [
    af.RandomHorizontalFlip(),
    af.RandomVerticalFlip(),
    af.RandomAffine(40, 0.1, (0.8, 1.3), 10, p=1),
    af.RandomAffine(0, 0.1, (0.7, 1.4), p=1),
    af.RandomPerspective(0.3, p=1),
    af.RandomThinPlateSpline(0.1, p=1),
    af.RandomElastic(40, 6, p=1),
    af.RandomRotate90(p=1),
    af.RandomZoomOut(side_range=(1, 1.5)),
    af.RandomSizeCrop(70, 150),
    af.RandomCrop(90, pad_if_needed=True, max_class_share=0.8, foreground=0.3),
    af.Pad(5),
]
ZOOMED = af.Compose([af.ScaleJitter(150, (0.9, 1.3)), af.CenterCrop(110)])  # up to fivefold
SIZES = [
    af.CenterCrop(96),
    af.RandomCrop((80, 100), pad_if_needed=True),
    af.Letterbox((130, 150), position="random"),
    ZOOMED,
]


def chain(seed):
    rng = np.random.default_rng(seed)
    steps = [af.Mosaic(int(rng.integers(90, 130)), p=0.8)] if seed % 3 else []
    steps += [MOVES[i] for i in rng.integers(len(MOVES), size=rng.integers(3))]
    steps += [SIZES[rng.integers(len(SIZES))], *[af.CopyPaste(0.8)] * (seed % 2)]
    return af.Compose(steps, drop_hidden=bool(rng.integers(2)), tight_boxes=bool(rng.integers(2)))


def check(call, seed):
    recipe = chain(seed)
    samples = rows_of(call(recipe, columns_of(SCENES), np.arange(8), seed))
    for sample in samples:
        assert_labels_land(sample, 7 if ZOOMED in recipe.steps else 3)
        assert sample["boxes_visible"].all() or not recipe.drop_hidden
    return sum(sample["boxes_visible"].sum() for sample in samples)


@pytest.mark.parametrize("seed", range(40))
def test_through_random_chains(seed):
    assert check(in_numpy(), seed) > 3


@pytest.mark.parametrize("seed", [101, 103, 104])
def test_in_every_front(call, seed):
    assert check(call, seed) > 3


def test_the_check_fails_on_swapped_labels():
    sample = rows_of(in_numpy()(chain(1), columns_of(SCENES), np.arange(8)))[4]
    sample["box_labels"] = sample["box_labels"][::-1]
    with pytest.raises(AssertionError):
        assert_labels_land(sample)


def test_masks_that_are_drawn_after_the_geometry_fit_their_polygons(call):
    columns = columns_of(SCENES, ["image", "boxes", "box_labels", "polygons"])
    steps = [af.Mosaic(100), af.RandomAffine(30, p=1), af.CenterCrop(120)]
    recipe = af.Compose(steps, drop_hidden=True, roles={"masks": "polygon_masks"})
    for sample in rows_of(call(recipe, columns | {"masks": columns["polygons"]}, np.arange(8))):
        assert_labels_land(sample)
        for mask, rings in zip(sample["masks"], sample["polygons"], strict=True):
            assert mask.dtype == np.uint8 and np.array_equal(mask, inside(rings, (120, 120)))


@pytest.mark.parametrize("shapes", ["masks", "polygons"])
def test_tight_boxes_touch_their_objects(call, shapes):
    recipe = af.Compose([af.RandomAffine((45, 45), p=1), af.CenterCrop(70)], tight_boxes=True)
    columns = columns_of(SCENES, ["image", "boxes", "box_labels", shapes])
    seen = 0
    for sample in rows_of(call(recipe, columns, np.arange(8))):
        for row in np.flatnonzero(sample["boxes_visible"]):
            own, seen = sample[shapes][row], seen + 1
            points = np.concatenate(own) if shapes == "polygons" else np.argwhere(own)[:, ::-1]
            bounds = [*points.min(0), *points.max(0) + (shapes == "masks")]
            np.testing.assert_allclose(sample["boxes"][row], bounds, atol=1e-4)
    assert seen > 5


@pytest.mark.parametrize("border", ["zeros", "reflection", "border"])
@pytest.mark.parametrize("dtype", [np.uint8, bool, np.float32, np.int64])
def test_masks_moved_as_patches_equal_masks_moved_whole(border, dtype):
    steps = [af.RandomAffine(30, 0.2, (0.6, 1.2), padding_mode=border, p=1), af.RandomCrop(70)]
    given = scene(4)
    for masks in (
        given["masks"].astype(dtype),
        np.moveaxis(given["masks"], 0, -1).astype(dtype, "C"),
    ):
        shown = 0
        for index in range(6):
            whole, patched = (
                af.Compose(steps, tight_boxes=is_by_object)(
                    given["image"], masks=masks, ids=index, epoch=0
                )["masks"]
                for is_by_object in (False, True)
            )
            assert (whole.dtype, whole.shape) == (patched.dtype, patched.shape)
            assert (whole != patched).sum() <= 1  # a position may lie on a tie
            shown += np.count_nonzero(whole)
        assert shown > 1000
