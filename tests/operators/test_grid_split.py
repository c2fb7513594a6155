import numpy as np
import pytest
import torch

from fronts import ERRORS
from helpers import assert_close, assert_same_bytes, noise, rounding_tolerance
from reference import operators as reference


def test_uneven_tiles_reassemble(front):
    images = np.arange(25, dtype=np.uint8).reshape(1, 5, 5, 1)
    tiles = [tile[0, ..., 0] for tile in front.grid_split(images)]
    assert [tile.shape for tile in tiles] == [(2, 2), (2, 3), (3, 2), (3, 3)]
    assert_same_bytes(np.block([tiles[:2], tiles[2:]]), images[0, ..., 0])


@pytest.mark.parametrize(("rows", "cols"), [(1, 1), (3, 4), (1, 7)])
def test_tiles_are_exact_copies(front, dtype, rows, cols, rng):
    images = noise(rng, (2, 41, 150, 3), dtype)
    outputs = front.grid_split(images, rows, cols, include_whole=True)
    for sample, image in enumerate(images):
        for output, tile in zip(outputs, [image, *reference.tiles(image, rows, cols)], strict=True):
            assert_same_bytes(output[sample], tile)


@pytest.mark.parametrize("size", [(24, 24), (7, 300), (1, 1), (45, 65)])
@pytest.mark.parametrize("channels", [1, 3, 6])
def test_resize_matches_torch(front, dtype, size, channels, rng):
    images = noise(rng, (1, 91, 131, channels), dtype)
    outputs = front.grid_split(images, size=size, include_whole=True)
    for output, tile in zip(outputs, [images[0], *reference.tiles(images[0], 2, 2)], strict=True):
        assert output.dtype == dtype
        error = np.abs(output[0] - reference.resize(tile, size))
        # Bytes are filtered in 256ths of a level, which each tap may round by one.
        taps = sum(2 * -(-full // part) + 1 for full, part in zip(tile.shape, size, strict=False))
        filtering = min(taps / 512 + 1 / 128, 0.4) if dtype == np.uint8 else 0
        assert output[0].shape[:2] == size and error.max() <= rounding_tolerance(dtype) + filtering


def test_the_reference_is_torchs_interpolate(rng):
    image = rng.random((33, 47, 3))
    expected = torch.nn.functional.interpolate(
        torch.from_numpy(image).permute(2, 0, 1)[None], (12, 60), mode="bilinear", antialias=True
    )
    assert_close(reference.resize(image, (12, 60)), expected[0].permute(1, 2, 0).numpy(), 1e-14)


@pytest.mark.parametrize("shape", [(32768, 2), (2, 32768)])
@pytest.mark.parametrize("length", [1, 3, 32767])
def test_longest_sides_resize_accurately(front, shape, length, rng):
    images = (0.7 + 0.3 * rng.random((1, *shape, 1))).astype(np.float32)
    size = tuple(length if side > 2 else 2 for side in shape)
    (result,) = front.grid_split(images, 1, 1, size=size)
    assert_close(result[0], reference.resize(images[0], size), 1e-5)


@pytest.mark.parametrize("shape", [(2, 8, 12, 3), (2, 4, 8, 12, 3)])
@pytest.mark.parametrize("options", [{}, {"size": (5, 9), "include_whole": True}])
def test_stack_puts_the_tile_axis_before_the_image_axes(front, shape, options, rng):
    images = noise(rng, shape)
    expected = np.stack(front.grid_split(images, **options), -4)
    assert_same_bytes(front.grid_split(images, stack=True, **options), expected)


@pytest.mark.parametrize("size", [(13, 17), (80, 90), (120, 150)])
def test_nan_reaches_only_the_outputs_that_weigh_it(front, size):
    images = np.zeros((1, 40, 50, 3), np.float32)
    images[0, 17, 23, 1] = 1
    touched = reference.resize(images[0], size) > 1e-12
    images[0, 17, 23, 1] = np.nan
    (result,) = front.grid_split(images, 1, 1, size=size)
    np.testing.assert_array_equal(np.isnan(result[0]), touched)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": 6}, "sample 0 is 5x7 pixels, too few for rows=6"),
        ({"cols": 8}, "too few for rows=2 and cols=8"),
        ({"rows": 0}, "rows and cols must be at least 1"),
        ({"rows": 100, "cols": 100}, "at most 4096 tiles"),
        ({"stack": True}, "stack needs equal tiles, but sample 0"),
        ({"size": (0, 4)}, "size must be"),
        ({"size": (4, 32769)}, "size must be"),
        ({"size": 4}, "size must be"),
    ],
)
def test_bad_arguments(front, options, message):
    with pytest.raises(ERRORS, match=message):
        front.grid_split(np.zeros((1, 5, 7, 3), np.uint8), **options)
