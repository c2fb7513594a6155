import itertools

import numpy as np
import pytest
import torch

import augfuse as af
from augfuse import volumes as v
from reference import volumes as reference
from reference.volumes import blobs

WARPS = {
    "rotation": [v.RandomRotation(40)],
    "zoom": [v.RandomZoom((0.6, 1.6))],
    "elastic": [v.RandomElastic(0.15, (8, 20))],
    "all three": [v.RandomZoom(0.3), v.RandomElastic(0.15, 12), v.RandomRotation(25)],
    "patch": [v.RandomRotation(), v.RandomZoom(of_view=True), v.RandomPatch((9, 12, 21))],
    "larger patch": [v.RandomRotation(), v.RandomPatch((25, 10, 40))],
}


def check(run, recipe, sample, index=0, fill=0):
    result = run(recipe, sample, index)
    draws = recipe.draws(sample["image"].shape, ids=[index], epoch=0, labels=sample)[0]
    places = reference.places_of(draws, sample["mask"].shape, sample.get("spacing", (1, 1, 1)))
    expected = np.stack([reference.sampled(each, places, fill) for each in sample["image"]])
    assert result["image"].dtype == np.float32 and result["mask"].dtype == sample["mask"].dtype
    assert np.abs(result["image"] - expected).max() <= 5e-5 * np.abs(expected).max()
    winners, is_clear = reference.voted(sample["mask"], places, recipe.mask_fill)
    assert is_clear.mean() > 0.98 and (result["mask"] == winners)[is_clear].all()


@pytest.mark.parametrize("name", WARPS)
@pytest.mark.parametrize("spacing", [(1, 1, 1), (5, 0.7, 0.8)], ids=["cubes", "thick slices"])
def test_warps_are_scipys(run, name, spacing, rng):
    image, mask = blobs((2, 14, 19, 27), 6, rng, 1.5)
    sample = {"image": image, "mask": mask, "spacing": np.array(spacing, np.float32)}
    for index in range(2):
        check(run, af.Compose(WARPS[name]), sample, index)


@pytest.mark.parametrize(
    ("pixels", "classes"),
    [
        (np.int16, np.int8),
        (np.uint8, np.int64),
        (np.float16, np.int16),
        (np.float64, np.float32),
        (np.int32, np.int32),
    ],
)
@pytest.mark.parametrize("shape", [(9, 10, 19), (1, 7, 3), (5, 1, 1), (2, 3, 300)])
def test_types_thin_volumes_and_fills(run, pixels, classes, shape, rng):
    image, mask = blobs((1, *shape), 4, rng, 1)
    sample = {"image": (100 + 30 * image).astype(pixels), "mask": mask.astype(classes)}
    recipe = af.Compose([v.RandomRotation(20, fill=-1000), v.RandomZoom((0.8, 1))], mask_fill=99)
    check(run, recipe, sample, fill=-1000)


def test_strides_do_not_matter(rng):
    image, mask = blobs((2, 12, 13, 20), 4, rng)
    recipe = af.presets.nnunet((8, 15, 9))
    for index in range(40):
        expected = recipe(image, mask=mask, ids=index, epoch=0)
        for lay in (np.asfortranarray, lambda x: np.flip(np.flip(x).copy())):
            result = recipe(lay(image), mask=lay(mask), ids=index, epoch=0)
            assert all((result[name] == expected[name]).all() for name in expected)
        last = recipe(
            np.moveaxis(image, 0, -1).copy(), mask=mask, layout="DHWC", ids=index, epoch=0
        )
        assert (np.moveaxis(last["image"], -1, 0) == expected["image"]).all()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
@pytest.mark.parametrize("axes", [(0, 1), (0, 2), (1, 2)], ids=str)
@pytest.mark.parametrize("types", [(np.float32, np.uint8), (np.float64, np.int16)], ids=["4", "8"])
def test_turns_are_numpys_in_any_order_of_memory(run, order, axes, types, rng):
    def stored(array):
        return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))

    image, mask = (rng.integers(99, size=(19, 35, 22)).astype(dtype) for dtype in types)
    sample = {"image": stored(image), "mask": stored(mask)}
    recipe, seen = af.Compose([v.RandomRotate90(axes), v.CenterPatch(39)]), set()
    for index in range(5):
        result = run(recipe, sample, index)
        for turns in range(4):
            margins = [((39 - n) // 2, (40 - n) // 2) for n in np.rot90(mask, turns, axes).shape]
            if (result["mask"] == np.pad(np.rot90(mask, turns, axes), margins)).all():
                assert (result["image"] == np.pad(np.rot90(image, turns, axes), margins)).all()
                seen.add((index, turns % 2))
    assert len(seen) == 5 and any(is_odd for _, is_odd in seen)


def test_a_ball_in_thick_slices_stays_a_ball():
    spacing = np.array([4, 1, 1])
    radii = np.linalg.norm((reference.voxels_of((21, 81, 81)) - (10, 40, 40)) * spacing, axis=-1)
    turn = af.Compose([v.RandomRotation((0, 0, 60, 60, 0, 0))])
    inside = radii < 30
    assert np.abs(turn(radii, spacing=spacing)["image"] - radii)[inside].mean() < 0.2
    own = af.Compose([v.RandomRotation((0, 0, 60, 60, 0, 0), spacing=spacing)])
    assert (
        np.abs(own(radii) - radii)[inside].mean()
        < 0.2
        < 5
        < np.abs(turn(radii) - radii)[inside].mean()
    )


@pytest.mark.parametrize("size", [(4, 5, 6), (12, 3, 20), (9, 11, 15)])
def test_flips_turns_and_patches_are_exact(run, size, rng):
    image = rng.normal(size=(2, 7, 8, 9)).astype(np.float32)
    image[0, 3, 3, 3], mask = np.nan, rng.integers(5, size=(7, 8, 9))
    steps = [
        v.RandomFlip(),
        v.RandomRotate90((2, 0)),
        v.RandomPatch(size, fill=-3),
        v.RandomFlip(1),
    ]
    recipe, sample = af.Compose(steps, mask_fill=-1), {"image": image, "mask": mask}
    for index in range(6):
        first, turns, patch, last = (
            x for _, x in recipe.draws(mask.shape, ids=[index], epoch=0)[0]
        )

        def moved(volume, fill):
            volume = np.flip(volume, np.flatnonzero(first["flipped"]))  # noqa: B023
            volume = np.pad(np.rot90(volume, int(turns["turns"]), (2, 0)), 20, constant_values=fill)  # noqa: B023
            starts = patch["corner"][0].astype(int) + 20  # noqa: B023
            volume = volume[tuple(slice(a, a + n) for a, n in zip(starts, size, strict=True))]
            return np.flip(volume, np.flatnonzero(last["flipped"]))  # noqa: B023

        result = run(recipe, sample, index)
        np.testing.assert_array_equal(result["image"], [moved(each, -3) for each in image])
        np.testing.assert_array_equal(result["mask"], moved(mask, -1))


@pytest.mark.parametrize("size", [(20, 31, 45), (4, 5, 7), (25, 3, 19), (1, 1, 1)])
def test_resize(run, size, rng):
    image, mask = blobs((1, 10, 13, 37), 4, rng, 1.5)
    sample = {"image": image, "mask": mask, "spacing": np.float32([3, 1, 2])}
    result, expected = run(af.Compose([v.Resize(size)]), sample), torch.from_numpy(image)
    for axis, length in enumerate(size, 1):  # torch antialiases only two axes at a time
        lines = expected.movedim(axis, -1)
        sides = lines.shape[-2], length
        lines = torch.nn.functional.interpolate(lines, sides, mode="bilinear", antialias=True)
        expected = lines.movedim(-1, axis)
    assert np.abs(result["image"] - expected.numpy()).max() < 2e-5
    pitch = np.divide(mask.shape, size)
    places = np.moveaxis((reference.voxels_of(size) + 0.5) * pitch - 0.5, -1, 0)
    winners, is_clear = reference.voted(mask, places, mode="nearest")
    assert (result["mask"] == winners)[is_clear].all()
    assert result["spacing"] == pytest.approx(pitch * [3, 1, 2])


def test_a_turn_takes_the_spacing_along():
    recipe = af.Compose([v.RandomRotate90((0, 2))])
    results = [recipe(np.zeros((2, 3, 4)), spacing=(6, 4, 3), ids=i, epoch=0) for i in range(9)]
    assert {(*x["image"].shape, *x["spacing"]) for x in results} == {
        (2, 3, 4, 6, 4, 3),
        (4, 3, 2, 3, 4, 6),
    }


@pytest.mark.parametrize("before", [[], [v.RandomFlip(), v.RandomRotate90((0, 1))], [v.Resize(50)]])
def test_foreground_patches_find_single_voxels_as_often_as_large_classes(run, before):
    mask = np.zeros((20, 30, 40), np.uint8)
    mask[19, 0, 39], mask[:6, 20:, :9] = 7, 2
    recipe = af.Compose([*before, v.RandomPatch(6, foreground=1)])
    sample = {"image": mask[None], "mask": mask}
    assert all(run(recipe, sample, index)["mask"].any() for index in range(6))
    draws = recipe.draws(mask.shape, ids=range(400), epoch=0, labels=sample)
    assert 160 < sum(x[-1][1]["foreground"].tolist() == [[19, 0, 39]] for x in draws) < 240


@pytest.mark.parametrize("voxel", [(0, 0, 39), (20, 9, 20)])
def test_a_warped_patch_keeps_the_one_voxel_that_it_was_drawn_for(voxel):
    mask = np.zeros((40, 40, 40), np.uint8)
    mask[voxel] = 1
    recipe = af.Compose(
        [v.RandomElastic(), v.RandomRotation(), v.RandomZoom(0.5), v.RandomPatch(24, 1)]
    )
    assert all(recipe(mask, mask=mask, ids=i, epoch=0)["mask"].any() for i in range(50))


def test_found_foreground_changes_no_draw_and_must_be_the_masks_own(rng):
    image, mask = blobs((1, 20, 20, 20), 5, rng)
    recipe, found = af.presets.nnunet(8, foreground=1), v.find_foreground(mask)
    assert found[:, 2].sum() == np.count_nonzero(mask)
    for index in range(20):
        plain = recipe(image, mask=mask, ids=index, epoch=0)
        quick = recipe(image, mask=mask, foreground=found, ids=index, epoch=0)
        assert (quick["image"] == plain["image"]).all()
    with pytest.raises(ValueError, match="another mask"):
        recipe(image, mask=0 * mask, foreground=found)


def test_an_empty_mask_gives_patches_from_anywhere():
    empty, recipe = np.zeros((9, 9, 9), np.int8) - 1, af.Compose([v.RandomPatch(8, foreground=1)])
    draws = recipe.draws(empty.shape, ids=range(100), epoch=0, labels={"mask": empty})
    assert len({tuple(x[0][1]["corner"][0]) for x in draws}) == 8


def test_elastic_never_folds():
    recipe = af.Compose([v.RandomElastic(0.15, 10)])
    for draws in recipe.draws((20, 20, 20), ids=range(20), epoch=0):
        places = reference.places_of(draws, (20, 20, 20))
        slopes = np.moveaxis(np.array(np.gradient(places, axis=(1, 2, 3))), (0, 1), (-1, -2))
        assert np.linalg.det(slopes).min() > 0.3


@pytest.mark.parametrize("name", ["rotation", "all three"])
@pytest.mark.parametrize("classes", [np.uint8, np.int16, np.int64])
def test_large_even_regions_keep_their_specks(run, name, classes, rng):
    mask = np.full((40, 45, 70), 3, classes)
    mask[:, 24:], mask[8:11, 15:17, 31:33], mask[23:26, 39:42, 55:58] = 0, 1, 2
    sample = {"image": rng.normal(size=(1, *mask.shape)).astype(np.float32), "mask": mask}
    check(run, af.Compose(WARPS[name]), sample)


def test_a_fill_holds_for_later_steps_whatever_is_drawn():
    recipe = af.Compose([v.RandomRotation(p=0.5, fill=-1000), v.RandomPatch(12)])
    for index in range(8):
        assert recipe(np.full((8, 8, 8), -1000), ids=index, epoch=0) == pytest.approx(-1000)
