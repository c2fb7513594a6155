"""A converted `Compose` of Albumentations is called as that was, labels and all."""

import pickle

import albumentations as A
import cv2
import numpy as np
import pytest
import torch
from comparing import assert_alike, photo, rebuilt

import augfuse as af
from augfuse.torch import Augment

HEIGHT, WIDTH = 75, 101
CORNERS = np.array([[10, 12, 40, 50], [70, 5, 100, 30], [0, 60, 12, 74], [55, 30, 61, 33]], float)
SIDES = np.array([WIDTH, HEIGHT] * 2)
SIZED = np.hstack([CORNERS[:, :2], CORNERS[:, 2:] - CORNERS[:, :2]])
BOXES = {
    "pascal_voc": CORNERS,
    "coco": SIZED,
    "albumentations": CORNERS / SIDES,
    "yolo": np.hstack([SIZED[:, :2] + SIZED[:, 2:] / 2, SIZED[:, 2:]]) / SIDES,
}
NAMES = ["cat", "dog", "emu", "gnu"]
GEOMETRY = [A.Crop(20, 4, 90, 55), A.HorizontalFlip(p=1), A.Transpose(p=1), A.Pad(3, fill_mask=9)]


def classes():
    return (photo()[..., 0] // 64).astype(np.int32)


def assert_same_result(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        assert type(ours[name]) is type(expected), name
        if getattr(expected, "dtype", None) != np.float64:  # which some of its steps make of boxes
            assert getattr(ours[name], "dtype", None) == getattr(expected, "dtype", None), name
        if np.asarray(expected).dtype.kind in "US":
            assert ours[name] == expected
        else:
            assert np.shape(ours[name]) == np.shape(expected), name
            np.testing.assert_allclose(np.asarray(ours[name]), np.asarray(expected), atol=1e-4)


def assert_called_alike(original, **sample):
    recipe = af.convert(original)
    assert_same_result(recipe(**sample), original(**sample))
    assert rebuilt(recipe) == recipe == af.from_dict(recipe.to_dict())
    assert_same_result(pickle.loads(pickle.dumps(recipe))(**sample), original(**sample))


@pytest.mark.parametrize("form", [np.float32, np.ndarray.tolist])
@pytest.mark.parametrize("box_format", BOXES)
@pytest.mark.parametrize(
    "limits", [{}, {"min_visibility": 0.68}, {"min_area": 100}, {"min_width": 4, "min_height": 1}]
)
def test_boxes_and_their_labels(box_format, form, limits):
    original = A.Compose(GEOMETRY, A.BboxParams(box_format, ["names", "ids"], **limits))
    boxes = form(BOXES[box_format])
    assert_called_alike(original, image=photo(), bboxes=boxes, names=NAMES, ids=np.arange(4) * 7)


def test_boxes_keep_their_further_columns_and_may_be_none():
    original = A.Compose(GEOMETRY, A.BboxParams("coco"))
    assert_called_alike(original, image=photo(), bboxes=np.float32(np.c_[SIZED, [5, 6, 7, 8]]))
    labelled = A.Compose(GEOMETRY, A.BboxParams("coco", ["names"]))
    assert_called_alike(labelled, image=photo(), bboxes=[], names=[])


def test_boxes_past_the_image_are_refused_clipped_or_dropped():
    sample = {"image": photo(), "bboxes": [[30, 9, 120, 40], [50, 20, 50, 30]], "ids": [1, 2]}
    with pytest.raises(ValueError, match="no pascal_voc box within 101x75"):
        af.convert(A.Compose(GEOMETRY, A.BboxParams("pascal_voc", ["ids"])))(**sample)
    lenient = A.BboxParams("pascal_voc", ["ids"], clip=True, filter_invalid_bboxes=True)
    assert_called_alike(A.Compose(GEOMETRY, lenient), **sample)


@pytest.mark.parametrize("point_format", ["xy", "yx"])
@pytest.mark.parametrize("removes", [True, False])
def test_keypoints_and_their_labels(point_format, removes):
    original = A.Compose(
        GEOMETRY, keypoint_params=A.KeypointParams(point_format, ["names"], removes)
    )
    points = [[30, 40], [5, 6], [50, 21.5], [70, 70]]
    assert_called_alike(original, image=photo(), keypoints=points, names=NAMES)


@pytest.mark.parametrize("ending", [[], [A.ToTensorV2()], [A.ToTensorV2(transpose_mask=True)]])
def test_masks_and_further_targets(ending):
    original = A.Compose(
        [*GEOMETRY, A.InvertImg(p=1), *ending],
        A.BboxParams("pascal_voc"),
        additional_targets={"right": "image", "edges": "mask", "faces": "bboxes"},
    )
    layers = np.dstack([classes()] * 2).astype(np.uint8)
    assert_called_alike(
        original,
        image=photo(),
        right=photo()[::-1].copy(),
        mask=classes(),
        edges=layers,
        masks=np.stack([classes()] * 3),
        bboxes=np.float32(CORNERS),
        faces=np.float32(CORNERS[:2]),
        name="temple",
    )
    assert_called_alike(A.Compose([*GEOMETRY, *ending]), image=photo(), mask=layers)


def test_an_image_to_which_nothing_happens_is_not_copied_in_a_call_by_keyword():
    recipe = af.convert(A.Compose([A.HorizontalFlip()]))
    results = [recipe(image=photo())["image"] for _ in range(60)]
    assert {x is photo() for x in results} == {False, True}
    assert all(x is photo() or (x == photo()[:, ::-1]).all() for x in results)
    assert not any(recipe(photo()) is photo() for _ in range(60))


def test_a_stack_of_images_shares_one_draw():
    result = af.convert(A.Compose([A.RandomCrop(30, 30)]))(images=np.stack([photo()] * 3))
    assert result.keys() == {"images"}
    assert result["images"].shape == (3, 30, 30, 3)
    assert (result["images"] == result["images"][0]).all()


def test_boxes_land_where_the_originals_do_through_a_warp():
    step = A.Affine((1.1, 1.1), rotate=(12, 12), shear=(5, 5), p=1)
    original = A.Compose([step], A.BboxParams("pascal_voc"), A.KeypointParams("xy"))
    sample = {"image": photo(), "bboxes": [[35, 25, 60, 50]], "keypoints": [[40, 30]]}
    ours, theirs = af.convert(original)(**sample), original(**sample)
    for name in ("bboxes", "keypoints"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-3)


def test_holes_hide_the_labels_within_them():
    holes = A.CoarseDropout((1, 1), (75, 75), (101, 101), fill_mask=3, p=1)
    original = A.Compose([holes], A.BboxParams("coco", min_visibility=0.5), A.KeypointParams("xy"))
    assert_called_alike(
        original, image=photo(), mask=classes(), bboxes=SIZED.tolist(), keypoints=[[9, 9]]
    )


def test_steps_that_only_move_may_follow_normalize():
    original = A.Compose(
        [A.Normalize(), A.HorizontalFlip(p=1), A.CenterCrop(30, 30), A.ToTensorV2()]
    )
    assert_called_alike(original, image=photo(), mask=classes())


def test_a_seed_gives_the_same_draws_in_every_run_and_others_in_each_worker():
    def first_crops(**options):
        recipe = af.convert(A.Compose([A.RandomCrop(9, 9)], seed=137))
        collate = lambda batch: recipe(image=photo())["image"].tobytes()  # noqa: E731
        loader = torch.utils.data.DataLoader(range(4), collate_fn=collate, **options)
        return [*loader, *loader]

    assert first_crops() == first_crops()
    assert len(set(first_crops())) > 6
    assert len(set(first_crops(num_workers=2))) > 6


def test_masks_are_refused_where_the_steps_disagree_on_their_fill():
    recipe = af.convert(A.Compose([A.Pad(2, fill_mask=255), A.Rotate()]))
    assert recipe(image=photo())["image"].shape == (79, 105, 3)
    with pytest.raises(ValueError, match="different fills"):
        recipe(image=photo(), mask=classes())
    assert recipe.changed(mask_fill=255)(image=photo(), mask=classes())["mask"].max() == 255


def test_a_label_that_the_transform_was_not_told_of_is_refused():
    recipe = af.convert(A.Compose([A.HorizontalFlip()]))
    for name, message in (("bboxes", "no parameters"), ("mask2", "would not follow")):
        with pytest.raises(ValueError, match=message):
            recipe(image=photo(), **{name: classes()})


def test_every_problem_is_listed():
    original = A.Compose(
        [
            A.Resize(9, 9, cv2.INTER_AREA),
            A.OneOf([A.RandomRain(), A.GaussNoise(noise_scale_factor=0.5)]),
            A.Rotate(rotate_method="ellipse", mask_interpolation=cv2.INTER_LINEAR),
            A.Pad(2, border_mode=cv2.BORDER_REFLECT),
            A.Normalize(),
            A.Blur(),
            A.Solarize(),
        ],
        A.BboxParams("coco", max_accept_ratio=3),
        A.KeypointParams("xya"),
    )
    with pytest.raises(ValueError, match="fallback=True") as error:
        af.convert(original)
    named = ["max_accept_ratio=3", "format='xya'", "Resize: interpolation=3", "RandomRain"]
    named += ["noise_scale_factor", "rotate_method", "mask_interpolation", "Pad: border_mode=2"]
    for words in [*named, "Solarize: it must precede Normalize"]:
        assert words in str(error.value)


def test_a_subclass_is_not_taken_for_its_parent():
    class Upside(A.HorizontalFlip):
        def apply(self, img, **params):
            return img[::-1].copy()

    with pytest.raises(ValueError, match="Upside"):
        af.convert(A.Compose([Upside()]))
    result = af.convert(A.Compose([Upside(p=1)]), fallback=True)(image=photo())
    assert_alike(result["image"], photo()[::-1], 0)


def test_weather_falls_back_and_follows_the_draw(capsys):
    recipe = af.convert(A.Compose([A.HorizontalFlip(), A.RandomRain(p=1), A.Blur()]), fallback=True)
    first, again, other = (recipe(image=photo(), ids=i, epoch=0)["image"] for i in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert "RandomRain as it is" in recipe.explain()


@pytest.mark.parametrize(
    "step",
    [
        A.CropAndPad(px=(-15, -3, -20, -30), keep_size=False),
        A.Pad(60, border_mode=cv2.BORDER_REFLECT_101),  # which repeats the boxes
        A.Normalize(normalization="min_max"),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_that_falls_back_moves_the_labels(step):
    original = A.Compose(
        [A.HorizontalFlip(p=1), step, A.VerticalFlip(p=1), A.ToTensorV2()],
        A.BboxParams("coco", ["names"]),
        A.KeypointParams("xy", ["ids"]),
    )
    sample = {"image": photo(), "mask": classes(), "bboxes": SIZED.tolist(), "names": NAMES}
    sample |= {"keypoints": [[50, 30], [3, 4]], "ids": [8, 9]}
    ours, theirs = af.convert(original, fallback=True)(**sample), original(**sample)
    assert torch.equal(ours["image"], theirs["image"].to(ours["image"].dtype))
    assert torch.equal(ours["mask"], theirs["mask"])
    for rows, labels in (("bboxes", "names"), ("keypoints", "ids")):
        found = [
            sorted(zip(x[labels], np.round(x[rows], 2).tolist(), strict=True))
            for x in (ours, theirs)
        ]
        assert found[0] == found[1]


def test_what_follows_normalize_falls_back_with_it():
    original = A.Compose([A.Normalize(), A.Pad(2, fill=-1.5), A.ToTensorV2()])
    assert_same_result(af.convert(original, fallback=True)(image=photo()), original(image=photo()))


def test_the_loader_takes_it_as_any_recipe():
    steps = [A.CropAndPad(px=-5, keep_size=False), A.Resize(32, 32), A.Normalize(), A.ToTensorV2()]
    recipe = af.convert(A.Compose(steps, A.BboxParams("yolo")), fallback=True)
    dataset = [{"image": photo(), "boxes": np.float32(CORNERS[:1])}] * 3
    (batch,) = af.Loader(dataset, 3, recipe)
    expected = recipe(image=photo(), bboxes=BOXES["albumentations"][:0])["image"]
    assert torch.equal(batch["image"][2], expected)
    corners = (CORNERS[0] - 5) * 32 / (SIDES - 10)
    np.testing.assert_allclose(batch["boxes"][2][0], corners, atol=1e-3)
    with pytest.raises(ValueError, match="only in a call by keywords"):
        af.Loader(dataset, 3, recipe, roles={"bboxes": "boxes"})


@pytest.mark.parametrize("white", [None, 255])
def test_floats_are_normalized_on_their_own_scale(white):
    original = A.Compose([A.ToFloat(white), A.HorizontalFlip(p=1), A.Normalize(max_pixel_value=1)])
    assert_called_alike(original, image=photo())
    padded = A.Compose([A.ToFloat(white), A.Pad(2, fill=1.0)])
    with pytest.raises(ValueError, match="must precede"):
        af.convert(padded)
    assert_same_result(af.convert(padded, fallback=True)(image=photo()), padded(image=photo()))


def test_images_of_many_channels_and_of_float64():
    original = A.Compose([A.HorizontalFlip(p=1)])
    assert_called_alike(original, image=np.dstack([photo()] * 2), mask=classes())
    assert_called_alike(original, image=photo() / 255)


class Halved(A.ImageOnlyTransform):
    def apply(self, img, **params):
        return img / np.float32(2)


@pytest.mark.parametrize("step", [Halved(p=1), A.ToRGB()], ids=["halved", "colours"])
def test_a_step_that_falls_back_may_change_the_type_and_the_channels(step):
    original, grey = A.Compose([A.HorizontalFlip(p=1), step]), photo()[..., 0].copy()
    assert_same_result(af.convert(original, fallback=True)(image=grey), original(image=grey))


def test_evaluation_skips_weather():
    module = Augment(af.convert(A.Compose([A.RandomRain(p=1)]), fallback=True))
    images = torch.from_numpy(photo()).permute(2, 0, 1)[None]
    assert not torch.equal(module(images), images) and torch.equal(module.eval()(images), images)
