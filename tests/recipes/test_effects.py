"""Filters, channel steps and bicubic warps in every front, beside SciPy, OpenCV and torch."""

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

import augfuse as af
import fronts
from helpers import assert_close, assert_same_bytes, noise, waves
from recipes.chains import NEWER
from reference import operators

IDS = np.arange(3)
SHAPES = [(41, 58, 3), (37, 70, 1), (9, 300, 2), (1, 1, 3), (2, 5, 1), (70, 3, 5)]
OF_ALBUMENTATIONS = ["neighbours", "channels", "more sizes", "more warps", "more policies"]


def run(front, steps, images, **labels):
    return front.recipe(af.Compose(steps), images, ids=IDS[: len(images)], epoch=0, **labels)


def drawn(step, size):
    return [own[0][1] for own in af.Compose([step]).draws(size, ids=IDS, epoch=0)]


def tolerance_for(dtype, roundings=1):
    return {np.float32: 1e-5, np.float16: 1e-3 * roundings}.get(dtype, 0.52 * roundings)


def summed(image, taps):
    radius = int(np.abs(taps[:, :2]).max())
    padded = np.pad(image.astype(float), [(radius, radius)] * 2 + [(0, 0)], "reflect")
    height, width = image.shape[:2]
    return sum(
        weight * padded[radius + int(y) :, radius + int(x) :][:height, :width]
        for x, y, weight in taps
    )


def disc(radius, is_square=False):
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1)
    inside = is_square | (x * x + y * y <= radius * radius)
    return np.c_[x[inside], y[inside], np.full(inside.sum(), 1 / inside.sum())]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("side", [3, 5, 7, 15])
def test_a_median_is_exact(front, dtype, shape, side, rng):
    images = noise(rng, (2, *shape), dtype)
    expected = ndimage.median_filter(images.astype(float), (1, side, side, 1), mode="nearest")
    assert_same_bytes(run(front, [af.MedianBlur(side)], images), expected.astype(dtype))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    "step", [af.MotionBlur((3, 21), shift=True), af.Sharpen(), af.Emboss()], ids=repr
)
def test_small_kernels(front, dtype, shape, step, rng):
    images = noise(rng, (3, *shape), dtype)
    sums = [summed(x, own["taps"]) for x, own in zip(images, drawn(step, shape[:2]), strict=True)]
    expected = np.clip(sums, 0, operators.white(dtype))
    assert_close(run(front, [step], images), expected, tolerance_for(dtype) * 1.05)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("radius", [1, 4, 9])
def test_squares_and_discs(front, dtype, shape, radius, rng):
    images = noise(rng, (2, *shape), dtype)
    for step, taps in (
        (af.BoxBlur(2 * radius + 1), disc(radius, is_square=True)),
        (af.Defocus(radius, 0.01), disc(radius)),
    ):
        expected = [summed(image, taps) for image in images]
        assert_close(run(front, [step], images), np.array(expected), tolerance_for(dtype) * 1.1)


@pytest.mark.parametrize("shape", [(41, 58, 3), (16, 32, 3), (17, 3, 3), (1, 1, 3), (33, 9, 1)])
@pytest.mark.parametrize("quality", [1, 30, 75, 100])
def test_jpeg_gives_libjpegs_bytes(front, shape, quality, rng):
    images = np.stack([noise(rng, shape), waves((1, *shape), np.uint8, rng)[0]])
    files = [cv2.imencode(".jpg", x, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for x in images]
    expected = np.stack([cv2.imdecode(file, cv2.IMREAD_UNCHANGED) for file in files])
    assert_same_bytes(
        run(front, [af.JPEG(quality, bgr=True)], images), expected.reshape(images.shape)
    )


@pytest.mark.parametrize("size", [(64, 96), (75, 101), (9, 200)])
def test_clahe_gives_opencvs_levels(front, size, rng):
    images = waves((2, *size, 1), np.uint8, rng)
    expected = np.stack([cv2.createCLAHE(2.5, (4, 3)).apply(x) for x in images])[..., None]
    assert_close(run(front, [af.CLAHE(2.5, (4, 3))], images), expected, 1)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_bicubic_warp_is_torchs_within_the_image(front, dtype, channels, rng):
    images = waves((3, 40, 56, channels), dtype, rng)
    warp = {"degrees": 10, "scale": (1.5, 2), "p": 1}
    grid = np.float32(np.dstack(np.meshgrid(range(56), range(40))))[None].repeat(3, 0)
    places = af.RandomAffine(**warp)(grid, ids=IDS, epoch=0).astype(float)
    expected = torch.nn.functional.grid_sample(
        torch.from_numpy(images.astype(float)).permute(0, 3, 1, 2),
        torch.from_numpy(places / [55 / 2, 39 / 2] - 1),
        "bicubic",
        align_corners=True,
    ).permute(0, 2, 3, 1)
    white = operators.white(dtype)
    expected = expected.clamp(0, white) if white > 1 else expected
    result = run(front, [af.RandomAffine(**warp, resample="bicubic")], images)
    assert_close(result, expected.numpy(), tolerance_for(dtype) + 1e-4 * white)


@pytest.mark.parametrize("channels", [1, 3, 5])
@pytest.mark.parametrize("size", [(19, 31), (40, 300), (100, 77), (7, 9), (61, 129)])
def test_resizing_without_antialiasing(front, dtype, size, channels, rng):
    images = noise(rng, (2, 61, 130, channels), dtype)
    planes = torch.from_numpy(images.astype(float)).permute(0, 3, 1, 2)
    expected = torch.nn.functional.interpolate(planes, size, mode="bilinear").permute(0, 2, 3, 1)
    result = run(front, [af.Resize(size, antialias=False), af.RandomHorizontalFlip(1)], images)
    assert_close(
        result, expected.flip(2).numpy(), tolerance_for(dtype) + 1e-4 * operators.white(dtype)
    )


@pytest.mark.parametrize("name", [*OF_ALBUMENTATIONS, "tiles and blocks"])
def test_every_front_gives_what_the_cpu_does(front, name, rng):
    """A GPU rounds in other places, which a threshold or a hue may turn into a larger step."""
    images = waves((3, 45, 62, 3), np.uint8, rng)
    expected = run(fronts.NumpyFront(fronts.ISAS[0]), [NEWER[name]], images)
    errors = np.abs(run(front, [NEWER[name]], images).astype(int) - expected)
    assert (errors > 1).mean() < 0.002


@pytest.mark.parametrize(
    "step",
    [
        af.Affine(scale=(0.8, 1.2), rotate=(-40, 40), shear=(-9, 9), fit_output=True, p=1),
        af.RandomRotation(40, "bilinear", expand=True),
        af.RandomRotation(40, "bilinear", crop_border=True),
        af.Perspective((0.05, 0.15), keep_size=False, p=1),
        af.Perspective(fit_output=True, p=1),
        af.GridDistortion(4, 0.4, p=1),
        af.OpticalDistortion(0.8, p=1),
        af.OpticalDistortion(0.3, "fisheye", p=1),
        af.ElasticTransform(150, 8),
        af.RandomDihedral(),
        af.Transpose(),
        af.RandomSizedCrop((40, 60), 70, antialias=False),
        af.Resize((70, 100), antialias=False, align_corners=True),
        af.PadIfNeeded(99, position="random"),
    ],
    ids=repr,
)
def test_labels_land_where_their_pixels_do(step, rng):
    y, x = np.mgrid[:60, :80]
    image = np.float32(np.dstack([x, y, x * 0 + 1]))
    points = rng.uniform([20, 15], [60, 45], (30, 2))
    box, mask = [[30, 20, 50, 40]], np.uint8((abs(x - 39.5) < 10) & (abs(y - 29.5) < 10))
    for index in range(8):
        moved = step(image, keypoints=points, boxes=box, mask=mask, ids=index, epoch=0)
        shown, places = moved["keypoints_visible"], moved["keypoints"][:, ::-1].T
        seen = [ndimage.map_coordinates(moved["image"][..., c], places, order=1) for c in range(3)]
        shown = shown & (np.abs(seen[2] - 1) < 1e-3)
        assert shown.sum() > 10
        # A grid jumps by a pixel where its cells meet, as Albumentations' does.
        limit = 1 if isinstance(step, af.GridDistortion) else 0.1
        height, width = moved["mask"].shape  # past the outer centres, a resize repeats the edge
        shown &= ((places.T >= 1) & ([height - 2, width - 2] >= places.T)).all(1)
        assert_close(np.transpose(seen[:2])[shown], points[shown], limit)
        rows, columns = np.nonzero(moved["mask"])
        bounds = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert_close(moved["boxes"][0], np.array(bounds), 1.3)


def test_transposing_swaps_left_and_right_keypoints():
    recipe = af.Compose([af.Transpose()], keypoint_flip=[1, 0])
    moved = recipe(np.zeros((4, 6), np.uint8), keypoints=[[1, 2], [5, 0]])
    assert moved["keypoints"].tolist() == [[0, 5], [2, 1]]


def test_holes_reach_labels_only_if_asked():
    sample = {"image": np.ones((20, 20), np.uint8), "mask": np.ones((20, 20), np.uint8)}
    sample |= {"keypoints": np.dstack(np.meshgrid(range(20), range(20))).reshape(-1, 2)}
    holes = {"holes": 3, "height": (0.2, 0.4), "p": 1}
    plain = af.CoarseDropout(**holes)(sample)
    assert plain["mask"].all() and plain["keypoints_visible"].all() and not plain["image"].all()
    moved = af.CoarseDropout(**holes, fills_masks=True, hides_labels=True)(sample)
    assert (moved["mask"] == moved["image"]).all()
    assert (moved["keypoints_visible"] == moved["image"].ravel()).all()


def test_augmix_refuses_labels():
    with pytest.raises(ValueError, match="AugMix blends copies"):
        af.AugMix()(np.zeros((9, 9, 3), np.uint8), keypoints=[[1, 1]])
