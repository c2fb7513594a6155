import numpy as np
import pytest

import augfuse as af
from detection.painting import colour_of, columns_of, inside, rows_of, scene
from helpers import assert_close

SCENES, IDS = [scene(index, size=(80, 120)) for index in range(6)], np.arange(6)
# Off the grid of the first, so that pasted objects cover parts of others.
for each in SCENES[1::2]:
    each.update(af.Compose([af.Pad((15, 9, 0, 0)), af.Resize((80, 120))])(each))
    for name in ("boxes", "keypoints", "polygons"):
        del each[f"{name}_visible"]


def test_mixup_blends_the_images_and_joins_their_objects(call):
    recipe = af.Compose([af.MixUp(alpha=8, p=0.5)])
    columns = columns_of(SCENES, [name for name in SCENES[0] if name != "mask"])
    draws = recipe.draws((80, 120), ids=IDS, epoch=0)
    assert 0 < sum(map(len, draws)) < 6
    for row, sample in enumerate(rows_of(call(recipe, columns, IDS))):
        own, other = SCENES[row], SCENES[row - 1]
        share = draws[row][0][1]["lam"] if draws[row] else 1
        assert_close(sample["image"], share * own["image"] + (1.0 - share) * other["image"], 0.51)
        for name in ("boxes", "box_labels", "masks", "keypoints"):
            parts = [own[name], other[name]][: 1 + len(draws[row])]
            assert_close(sample[name], np.concatenate(parts), 1e-4)


def test_copy_paste_equals_pasting_by_hand(call):
    recipe, covered = af.Compose([af.CopyPaste(1)], min_size=0), 0
    for row, sample in enumerate(rows_of(call(recipe, columns_of(SCENES), IDS))):
        own, other = SCENES[row], SCENES[row - 1]
        count = len(own["boxes"])
        chosen = np.isin(other["box_labels"], sample["box_labels"][count:])
        assert chosen.any() or not len(chosen)
        pasted = other["masks"][chosen].any(0)
        assert np.array_equal(
            sample["image"], np.where(pasted[..., None], other["image"], own["image"])
        )
        assert np.array_equal(sample["mask"], np.where(pasted, other["mask"], own["mask"]))
        masks = np.concatenate([own["masks"] * ~pasted, other["masks"][chosen]])
        assert np.array_equal(sample["masks"], masks)
        assert_close(sample["boxes"][count:], other["boxes"][chosen], 1e-4)
        for i in range(count):
            assert sample["boxes_visible"][i] == masks[i].any()
            drawn = inside(own["polygons"][i], (80, 120)) & ~pasted
            assert np.array_equal(inside(sample["polygons"][i], (80, 120)), drawn)
            if masks[i].any() and (masks[i] != own["masks"][i]).any():
                points, covered = np.argwhere(masks[i])[:, ::-1], covered + 1
                assert sample["boxes"][i].tolist() == [*points.min(0), *points.max(0) + 1]
            x, y = np.rint(own["keypoints"][i, :, :2]).astype(int).T
            assert np.array_equal(sample["keypoints_visible"][i], ~pasted[y, x])
    assert covered > 1


def test_a_polygon_with_a_hole_pasted_into_it_leaves_that_out():
    images = [np.full((30, 30, 3), colour_of(number)) for number in (1, 2)]
    square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    result = af.CopyPaste(1)(images, polygons=[[2 + 26 * square], [10 + 5 * square]])
    rings, pasted = result["polygons"][0]
    expected = inside([2 + 26 * square], (30, 30)) & ~inside([pasted], (30, 30))
    assert np.array_equal(inside(rings, (30, 30)), expected)
    assert result["polygons_visible"][1].tolist() == [False, True]


def test_about_two_in_three_are_pasted():
    columns = columns_of([scene(1, 6, (80, 120)), scene(0, 0, (80, 120))], ["image", "masks"])
    counts = [len(af.CopyPaste(1)(columns, ids=[0, 1], epoch=x)["masks"][1]) for x in range(300)]
    assert min(counts) >= 1 and abs(np.mean(counts) - 6 * (1 - (5 / 6) ** 6)) < 0.15


def test_a_row_that_is_not_valid_is_not_pasted_from(call):
    columns = columns_of(SCENES, ["image", "boxes", "box_labels", "masks"])
    columns["valid"] = [np.array(row != 3) for row in IDS]
    labels = call(af.Compose([af.CopyPaste(1)]), columns, IDS)["box_labels"]
    assert set(labels[4] // 10) == {4, 2} and set(labels[3] // 10) == {3}


@pytest.mark.parametrize(
    ("step", "names", "message"),
    [
        (af.CopyPaste(), ["boxes"], "needs instance masks or polygons"),
        (af.MixUp(), ["boxes", "mask"], "MixUp cannot mix 'mask'"),
        (af.CutMix(), ["boxes"], "CutMix cannot mix 'boxes'"),
        (af.MixUp(num_classes=9), ["boxes", "label"], "either classes or objects"),
    ],
)
def test_what_cannot_be_mixed_is_refused(step, names, message):
    with pytest.raises(ValueError, match=message):
        step(columns_of([each | {"label": 1} for each in SCENES], ["image", *names]))
