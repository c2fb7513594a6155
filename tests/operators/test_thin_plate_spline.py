import functools

import numpy as np
import pytest
import torch

from fronts import ERRORS, ISAS, NumpyFront
from helpers import (
    POSITION_TOLERANCE,
    assert_close,
    assert_same_bytes,
    coordinate_image,
    lattice,
    noise,
    rounding_tolerance,
)
from reference import operators as reference

SQUARE = np.array([[0, 0], [3, 0], [0, 3], [3, 3.0]])


def scattered(rng, size, count, movement):
    dst = rng.uniform(0, size[::-1], (count, 2))
    return dst + rng.uniform(-movement, movement, dst.shape), dst


def regular(rng, size, count, movement):
    dst = lattice(size, count)
    return dst + rng.uniform(-movement, movement, dst.shape), dst


def close_pairs(rng, size, count, gap):
    src, dst = scattered(rng, size, count, 5)
    dst[1::2] = dst[::2] + gap * np.array([0.6, 0.8])
    src[1::2] = src[::2] + rng.uniform(-1, 1, src[::2].shape) * min(4, 40 * gap)
    return src, dst


def clustered(rng, size, count, movement):
    src, dst = scattered(rng, (40, 40), count, movement)
    return src + 100, dst + 100


LANDMARKS = {
    "three": (scattered, (90, 130), 3, 10),
    "4x4": (regular, (512, 512), 4, 25),
    "4x4-strong": (regular, (100, 140), 4, 30),
    "68": (scattered, (512, 512), 68, 5),
    "68-wide": (scattered, (96, 2048), 68, 8),
    "pairs-3px": (close_pairs, (300, 400), 68, 3),
    "pairs-0.01px": (close_pairs, (200, 200), 12, 0.01),
    "clustered": (clustered, (400, 600), 20, 0.5),
    "1024": (scattered, (96, 128), 1024, 0.5),
    "widest": (regular, (8, 32768), 3, 2),
    "tallest": (scattered, (32768, 8), 6, 1),
}


@functools.cache
def landmark_case(name):
    make, size, *options = LANDMARKS[name]
    src, dst = make(np.random.default_rng(1), size, *options)
    return size, src, dst, reference.spline_positions(src, dst, size)


def assert_positions(actual, expected, size):
    inside = np.clip(expected, 0, np.array(size[::-1]) - 1)
    assert np.mean((inside == expected).all(-1)) > 0.1
    assert np.linalg.norm(actual - inside, axis=-1).max() <= POSITION_TOLERANCE


@pytest.mark.parametrize("name", LANDMARKS)
def test_positions_are_within_a_32nd_of_a_pixel(front, name):
    size, src, dst, expected = landmark_case(name)
    result = front.thin_plate_spline(coordinate_image(size)[None], src, dst, border="replicate")
    assert_positions(result[0], expected, size)


def assert_instruction_sets_agree(images, src, dst):
    first, *others = (NumpyFront(isa).thin_plate_spline(images, src, dst) for isa in ISAS)
    for other in others:
        assert_same_bytes(other, first)


@pytest.mark.parametrize("name", ["4x4-strong", "pairs-3px", "1024"])
def test_instruction_sets_cut_crowded_tiles_alike(name, rng):
    size, src, dst, _ = landmark_case(name)
    for images in (coordinate_image(size)[None], noise(rng, (1, *size, 3))):
        assert_instruction_sets_agree(images, src, dst)


@pytest.mark.parametrize("direction", [(1, 0), (-1, 0), (0, 1), (0, -1)])
def test_instruction_sets_agree_on_a_bulge_between_the_ends_of_a_vector(direction, rng):
    dst = np.array([(x, y) for x in (0, 32, 47, 79) for y in (0, 24, 47)] + [(40, 24)], float)
    src = np.tile(dst, (40, 1, 1))
    src[:, -1] += np.arange(40)[:, None] / 2 * direction
    assert_instruction_sets_agree(noise(rng, (40, 48, 80, 1)), src, dst)


@pytest.mark.parametrize("normalized", [False, True])
@pytest.mark.parametrize("size", [None, (70, 45)])
@pytest.mark.parametrize("smoothing", [0.0, 0.3])
def test_frames_sizes_and_smoothing(front, normalized, size, smoothing, rng):
    in_size = (60, 200)
    src, dst = scattered(rng, in_size, 9, 6)
    if normalized:
        src, dst = (reference.to_normalized(points, in_size) for points in (src, dst))
    else:
        smoothing *= 1000
    options = {"size": size, "normalized": normalized, "smoothing": smoothing}
    images = coordinate_image(in_size)[None]
    result = front.thin_plate_spline(images, src, dst, border="replicate", **options)
    assert_positions(result[0], reference.spline_positions(src, dst, in_size, **options), in_size)


@pytest.mark.parametrize("border", ["constant", "replicate", "reflect"])
@pytest.mark.parametrize("interpolation", ["bilinear", "nearest"])
@pytest.mark.parametrize(("channels", "width"), [(1, 70), (3, 70), (3, 64), (4, 70), (7, 70)])
def test_pixels_match_grid_sample(front, dtype, border, interpolation, channels, width, rng):
    # Three landmarks make an affine map. With sixteenths of a pixel it is exact, and never a tie.
    images = noise(rng, (2, 21, 35, channels), dtype)
    dst = np.array([[0, 0], [16, 0], [0, 16.0]])
    src = np.array([[[-9, -30], [13, -24], [-17, 10]], [[50, 2], [36, 0], [52, 20]]]) + 1 / 16
    fills = [0, reference.white(dtype) // 2 or 0.5]
    options = {"interpolation": interpolation, "border": border}
    result = front.thin_plate_spline(images, src, dst, size=(33, width), fill=fills, **options)
    assert result.dtype == dtype
    for i, image in enumerate(images):
        positions = reference.spline_positions(src[i], dst, (21, 35), (33, width))
        expected = reference.sample(image, positions, fill=fills[i], **options)
        # A GPU sums in float32, which moves a position by up to 2e-5 px here.
        assert_close(result[i], expected, rounding_tolerance(dtype) + 4e-5 * reference.white(dtype))


@pytest.mark.parametrize("normalized", [False, True])
def test_equal_landmarks_return_the_input(front, dtype, normalized):
    images = np.arange(16).astype(dtype).reshape(1, 4, 4, 1)
    if images.dtype.kind == "f":
        images[0, 1, :, 0] = [np.nan, np.inf, -0.0, 1e-7]
    result = front.thin_plate_spline(images, SQUARE, SQUARE, normalized=normalized)
    assert_same_bytes(result, images)


def test_content_moves_with_the_landmarks(front, rng):
    images, src = noise(rng, (1, 64, 256, 3)), lattice((64, 256), 3)
    result = front.thin_plate_spline(images, src, src + np.array([100, 0]))
    assert_same_bytes(result[:, :, 100:], images[:, :, :-100])
    assert not result[:, :, :100].any()


def test_float16_is_the_float32_result_rounded(front, rng):
    images = noise(rng, (1, 512, 512, 1), np.float16)
    _, src, dst, _ = landmark_case("4x4")
    expected = front.thin_plate_spline(images.astype(np.float32), src, dst).astype(np.float16)
    assert_same_bytes(front.thin_plate_spline(images, src, dst), expected)


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (2, 2)])
def test_tiny_images(front, size, rng):
    images, src = noise(rng, (1, *size, 3), np.float32), SQUARE * 0.9 - 0.3
    expected = reference.sample(images[0], reference.spline_positions(src, SQUARE, size))
    assert_close(front.thin_plate_spline(images, src, SQUARE)[0], expected, 1e-5)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("pixel", [(9, 12), (0, 0), (18, 28), (19, 29)])
def test_nan_reaches_only_the_outputs_that_sample_it(front, value, pixel):
    images = np.zeros((1, 20, 30, 3), np.float32)
    images[0, *pixel, 1] = 1
    src, options = SQUARE * 1.0625 - 1.53, {"size": (24, 40)}
    touched = reference.sample(
        images[0], reference.spline_positions(src, SQUARE, (20, 30), (24, 40))
    )
    images[0, *pixel, 1] = value
    result = front.thin_plate_spline(images, src, SQUARE, **options)[0]
    np.testing.assert_array_equal(result, np.where(touched > 0, value, 0))


def test_agrees_with_kornia(front, rng):
    transform = pytest.importorskip("kornia").geometry.transform
    images = coordinate_image((48, 80))[None]
    dst = reference.to_normalized(lattice((48, 80), 3), (48, 80))[None]
    src = dst + rng.uniform(-0.15, 0.15, dst.shape)
    kernel, affine = transform.get_tps_transform(torch.from_numpy(dst), torch.from_numpy(src))
    planes = torch.from_numpy(images).double().permute(0, 3, 1, 2)
    expected = transform.warp_image_tps(
        planes, torch.from_numpy(dst), kernel, affine, padding_mode="border"
    )
    result = front.thin_plate_spline(images, src, dst, normalized=True, border="replicate")
    assert_close(result, expected.permute(0, 2, 3, 1).numpy(), POSITION_TOLERANCE)


def with_point(points, index, point):
    return np.concatenate([points[:index], [point], points[index + 1 :]])


@pytest.mark.parametrize(
    ("src", "dst", "message"),
    [
        (SQUARE, np.arange(4.0)[:, None] * [1, 1], "collinear"),
        (SQUARE, np.zeros((4, 2)), "collinear"),
        (SQUARE, with_point(SQUARE, 3, [3, 0]), "points 1 and 3 of dst are the same"),
        (SQUARE, with_point(SQUARE, 3, [3, 1e-9]), "float64 cannot hold"),
        (with_point(SQUARE, 2, [np.nan, 0]), SQUARE, "src must be finite"),
        (SQUARE, with_point(SQUARE, 2, [0, np.inf]), "dst must be finite"),
    ],
)
def test_bad_landmarks_name_their_sample(front, src, dst, message):
    images = np.zeros((2, 64, 64, 3), np.uint8)
    with pytest.raises(ERRORS, match=f"sample 1: .*{message}"):
        front.thin_plate_spline(images, np.stack([SQUARE, src]), np.stack([SQUARE, dst]))


def test_smoothing_allows_a_repeated_landmark(front):
    dst = np.concatenate([SQUARE, SQUARE[:1]]) * 10
    src = with_point(dst, 4, [4, 2])
    images = coordinate_image((31, 31))[None]
    result = front.thin_plate_spline(images, src, dst, smoothing=1.0, border="replicate")
    expected = reference.spline_positions(src, dst, (31, 31), smoothing=1.0)
    assert_positions(result[0], expected, (31, 31))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"src": SQUARE[:3]}, "src has 3 points, but dst has 4"),
        ({"src": SQUARE[:2], "dst": SQUARE[:2]}, "3 to 1024 control points"),
        ({"src": np.zeros((1025, 2)), "dst": np.zeros((1025, 2))}, "3 to 1024 control points"),
        ({"src": np.zeros((4, 3))}, r"src of sample 0 must have shape \(K, 2\)"),
        ({"smoothing": -1.0}, "smoothing must be"),
        ({"fill": np.nan}, "fill of sample 0 must be finite"),
        ({"border": "zeros"}, "border must be"),
        ({"interpolation": "cubic"}, "interpolation must be"),
        ({"size": (40000, 4)}, "size must be"),
    ],
)
def test_bad_arguments(front, options, message):
    with pytest.raises(ERRORS, match=message):
        front.thin_plate_spline(
            np.zeros((1, 4, 4, 3), np.uint8), **{"src": SQUARE, "dst": SQUARE, **options}
        )
