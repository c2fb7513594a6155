"""The steps that have torchvision's names have its pixels and its distributions."""

import numpy as np
import pytest
import torch
from scipy import stats
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
from helpers import assert_close, waves

SIZE, DRAWS = (120, 200), 1500
BOXES = np.float32([[10, 10, 90, 80], [120, 30, 150, 60], [100, 70, 190, 115]])


def inputs():
    return [torch.zeros(3, *SIZE), tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=SIZE)]


def theirs(transform):
    torch.manual_seed(0)
    given = inputs()
    return [transform.make_params(given) for _ in range(DRAWS)]


def ours(step):
    draws = af.Compose([step]).draws(SIZE, ids=np.arange(DRAWS), epoch=0, labels={"boxes": BOXES})
    return [drawn[0][1] for drawn in draws]


def assert_same_distributions(ours, theirs):
    for a, b in zip(np.transpose(ours), np.transpose(theirs), strict=True):
        assert stats.ks_2samp(a, b, method="asymp").pvalue > 1e-3


@pytest.mark.parametrize(
    "options", [{}, {"min_scale": 0.5, "sampler_options": [0.3, 1], "trials": 2}]
)
def test_iou_crops_are_drawn_alike(options):
    whole = {"left": 0, "top": 0, "width": SIZE[1], "height": SIZE[0]}
    assert_same_distributions(
        [[drawn[name] for name in whole] for drawn in ours(af.RandomIoUCrop(**options))],
        [
            [(drawn or whole)[name] for name in whole]
            for drawn in theirs(v2.RandomIoUCrop(**options))
        ],
    )


def test_an_iou_crop_hides_the_boxes_whose_centres_it_cuts_off(call, rng):
    image, ids = waves((*SIZE, 3), np.uint8, rng), np.arange(24)
    recipe = af.Compose([af.RandomHorizontalFlip(1), af.RandomIoUCrop()])
    result = call(recipe, {"image": [image] * 24, "boxes": [BOXES] * 24}, ids)
    draws = recipe.draws(SIZE, ids=ids, epoch=0, labels={"boxes": BOXES})
    mirrored, partly = BOXES[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [200, 0, 200, 0], 0
    for row, (_, (_, drawn)) in enumerate(draws):
        left, top, width, height = (int(drawn[x]) for x in ("left", "top", "width", "height"))
        assert np.array_equal(result["image"][row], image[:, ::-1][top:, left:][:height, :width])
        moved = mirrored - [left, top] * 2
        centres = (moved[:, :2] + moved[:, 2:]) / 2
        is_kept = ((centres > 0) & (centres < [width, height])).all(1)
        assert is_kept.any() and np.array_equal(result["boxes_visible"][row], is_kept)
        assert_close(result["boxes"][row], moved.clip(0, [width, height] * 2), 1e-4)
        partly += (
            (np.ptp(result["boxes"][row][~is_kept].reshape(-1, 2, 2), axis=1) > 1).all(1).sum()
        )
    assert partly > 0


def test_an_iou_crop_ends_where_no_crop_can_suit():
    image, crop = np.zeros((*SIZE, 3), np.uint8), af.RandomIoUCrop(sampler_options=[0.9])
    for boxes in ([], [[0, 0, 3, 3]]):
        assert crop(image, boxes=boxes)["image"].shape == image.shape
    with pytest.raises(ValueError, match="needs the sample's boxes"):
        crop(image)


def test_zooms_out_are_drawn_alike():
    image = np.ones((*SIZE, 1), np.uint8)
    results = af.RandomZoomOut(side_range=(1, 2), p=1)(
        [image] * DRAWS, ids=np.arange(DRAWS), epoch=0
    )
    margins = [
        [np.argmax(seen[::step]) for step in (1, -1) for seen in (x.any(0), x.any(1))]
        for x in (result[..., 0] for result in results)
    ]
    expected = [drawn["padding"] for drawn in theirs(v2.RandomZoomOut(side_range=(1, 2)))]
    assert_same_distributions(margins, expected)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ScaleJitter", [(90, 30)]),
        ("ScaleJitter", [(30, 90), (1.5, 1.5)]),
        ("RandomShortestSize", [[20, 31, 47], 70]),
        ("RandomShortestSize", [37]),
    ],
)
def test_sizes_are_drawn_alike(name, arguments):
    images = [np.zeros((*SIZE, 1), np.uint8)] * DRAWS
    sizes = [
        x.shape[:2] for x in getattr(af, name)(*arguments)(images, ids=np.arange(DRAWS), epoch=0)
    ]
    assert_same_distributions(sizes, [x["size"] for x in theirs(getattr(v2, name)(*arguments))])


def test_scale_jitter_may_turn_its_target():
    jitter = af.ScaleJitter((200, 50), (1, 1), either_way=True)
    for size in ((100, 160), (160, 100)):
        assert jitter(np.zeros(size, np.uint8)).shape == (size[0] // 2, size[1] // 2)


NAMES = ("brightness", "contrast", "saturation", "hue")


def test_photometric_changes_are_drawn_alike():
    def numbers(drawn, suffix, order):
        factors = [-9 if drawn.get(x + suffix) is None else drawn[x + suffix] for x in NAMES]
        code = -1 if drawn.get(order) is None else np.ravel(drawn[order]) @ [9, 3, 1]
        return [*factors, drawn["contrast_before"], code]

    assert_same_distributions(
        [numbers(x, "", "channels") for x in ours(af.RandomPhotometricDistort())],
        [
            numbers(x, "_factor", "channel_permutation")
            for x in theirs(v2.RandomPhotometricDistort())
        ],
    )


def test_photometric_changes_give_the_same_pixels(front, rng):
    images, ids = waves((16, 20, 30, 3), np.float32, rng), np.arange(16)
    recipe = af.Compose([af.RandomPhotometricDistort(p=0.7)])
    result = front.recipe(recipe, images, ids=ids, epoch=0)
    for image, actual, ((_, drawn),) in zip(
        images, result, recipe.draws((20, 30), ids=ids, epoch=0), strict=True
    ):
        order = torch.tensor(drawn["channels"][0]).long() if "channels" in drawn else None
        parameters = {f"{name}_factor": drawn.get(name) for name in NAMES}
        parameters |= {"contrast_before": drawn["contrast_before"], "channel_permutation": order}
        expected = v2.RandomPhotometricDistort().transform(
            torch.tensor(image).movedim(-1, 0), parameters
        )
        assert_close(actual, expected.movedim(0, -1).numpy(), 2e-5)


def test_torchvisions_targets_keep_their_types_and_lose_hidden_rows():
    image, boxes = inputs()
    target = {"boxes": boxes, "labels": torch.arange(3), "image_id": 7}
    target["masks"] = tv_tensors.Mask(torch.ones(3, *SIZE, dtype=torch.bool))
    recipe = af.Compose([af.CenterCrop((120, 16))], drop_hidden=True, roles={"labels": "object"})
    _, result = recipe(image, target)
    assert result["labels"].tolist() == [2] and result["image_id"] == 7
    assert result["boxes"].canvas_size == (120, 16) and result["boxes"].tolist() == [
        [8, 70, 16, 115]
    ]
    assert type(result["masks"]) is tv_tensors.Mask and result["masks"].shape == (1, 120, 16)


@pytest.mark.parametrize("channels", [1, 3])
def test_a_zoom_out_is_resized_as_if_its_fill_were_stored(call, channels, rng):
    zoom = af.RandomZoomOut((9, 200, 77)[:channels], (1, 6), p=1)
    recipe = af.Compose([zoom, af.RandomHorizontalFlip(), af.Resize((70, 150)), af.CenterCrop(64)])
    images = list(rng.integers(256, size=(12, 90, 130, channels), dtype=np.uint8))
    padded = af.Compose(recipe.steps[:2])(images, ids=range(12), epoch=0)
    for actual, image in zip(
        call(recipe, {"image": images}, np.arange(12))["image"], padded, strict=True
    ):
        small = v2.Resize((70, 150))(torch.tensor(image).movedim(-1, 0).float())
        assert_close(actual, v2.CenterCrop(64)(small).movedim(0, -1).numpy(), 0.9)
