import numpy as np
import pytest
import torch

import augfuse as af
import fronts
from augfuse.transforms.output import Layout
from helpers import assert_close, assert_same_bytes, noise, rounding_tolerance, waves
from recipes.chains import AFFINE, CHAINS, CUTOUT, FILLED, FLIPS, GAMMA, SPLINE
from reference import chain, operators

SIZE, IDS = (48, 70), np.arange(6)
# Per pixel, as a share of white: smooth enough that 1/32 px of position is a small error.
SLOPE = 0.02


def expected_images(recipe, images, epoch=0):
    opening = recipe.steps[0] if recipe.steps else None
    draws = recipe.draws(images.shape[1:3], ids=IDS[: len(images)], epoch=epoch)
    return np.stack(
        [chain.augment(*each, opening=opening) for each in zip(images, draws, strict=True)]
    )


@pytest.mark.parametrize("name", [name for name in CHAINS if "plin" not in repr(CHAINS[name])])
@pytest.mark.parametrize("channels", [1, 3])
def test_chains_without_splines_match_to_rounding(front, name, channels, rng):
    recipe, images = af.Compose(CHAINS[name]), noise(rng, (6, *SIZE, channels), np.float32)
    result = front.recipe(recipe, images, ids=IDS, epoch=0)
    assert_close(result, expected_images(recipe, images), 1e-4)


@pytest.mark.parametrize("name", CHAINS)
def test_chains_match_their_meaning(front, name, dtype, rng):
    recipe, images = af.Compose(CHAINS[name]), waves((6, *SIZE, 3), dtype, rng)
    result = front.recipe(recipe, images, ids=IDS, epoch=0)
    assert result.dtype == dtype
    white, rounding = operators.white(dtype), rounding_tolerance(dtype)
    if name.startswith("resize"):
        rounding *= 5  # a tie in the opening step's rounding may fall either way, before a gain
    error = np.abs(result - expected_images(recipe, images))
    # A border falls from the image to the fill within one pixel; elsewhere the waves are gentle.
    assert error.max() <= rounding + white * 2 / 32
    assert np.quantile(error, 0.95) <= rounding + white * 2 * SLOPE / 32


@pytest.mark.parametrize("zoom", [(0.06, 0.28), (0.3, 0.9), (0.9, 1.5)])
@pytest.mark.parametrize("channels", [1, 3])
def test_bytes_are_zoomed_rightly_however_far_apart_their_taps_lie(front, zoom, channels, rng):
    recipe = af.Compose([af.RandomHorizontalFlip(), af.RandomAffine(0, 0.1, zoom, p=1)])
    images = noise(rng, (6, 40, 300, channels))
    result = front.recipe(recipe, images, ids=IDS, epoch=0)
    assert_close(result, expected_images(recipe, images), 0.55)


@fronts.needs_dali
@pytest.mark.parametrize("name", CHAINS)
def test_cpu_fronts_and_instruction_sets_give_the_same_bytes(name, rng):
    recipe, images = af.Compose(CHAINS[name]), noise(rng, (6, *SIZE, 3), np.float32)
    expected = fronts.TorchFront("cpu").recipe(recipe, images, ids=IDS, epoch=1)
    for front in (fronts.DaliFront("cpu"), *map(fronts.NumpyFront, fronts.ISAS)):
        assert_same_bytes(front.recipe(recipe, images, ids=IDS, epoch=1), expected)


@pytest.mark.parametrize("size", [(8, 32), (7, 32), (8, 31), (90, 300)])
@pytest.mark.parametrize("resample", ["bilinear", "nearest"])
def test_byte_planes_are_warped_alike_however_far_apart_their_taps_lie(size, resample, rng):
    warp = af.RandomAffine(40, 0.2, (0.4, 1.5), resample=resample, p=1)
    recipe = af.Compose([af.RandomHorizontalFlip(), af.RandomVerticalFlip(), warp])
    images = np.moveaxis(noise(rng, (200, 2, *size)), 1, -1)
    portable, *others = (
        fronts.NumpyFront(isa).recipe(recipe, images, ids=range(200), epoch=0)
        for isa in fronts.ISAS
    )
    for result in others:
        assert_same_bytes(result, portable)


def test_frames_of_a_clip_share_one_draw(front, rng):
    recipe, clips = af.Compose(CHAINS["tone-warp-tone"]), noise(rng, (6, 3, *SIZE, 3))
    frames = [front.recipe(recipe, clips[:, t], ids=IDS, epoch=0) for t in range(3)]
    assert_same_bytes(front.recipe(recipe, clips, ids=IDS, epoch=0), np.stack(frames, 1))


def test_steps_that_do_nothing_keep_every_bit(front, dtype, rng):
    images = noise(rng, (2, *SIZE, 3), dtype)
    steps = [
        af.RandomThinPlateSpline(0, p=1),
        af.RandomAffine(0, p=1),
        af.Resize(SIZE),
        af.RandomGamma(),
    ]
    assert_same_bytes(front.recipe(af.Compose(steps), images), images)


def test_cropped_content_never_returns(front):
    images = np.full((6, *SIZE, 1), 255, np.uint8)
    images[:, 14:34, 25:45] = 100
    recipe = af.Compose([af.CenterCrop(20), af.RandomAffine(45, scale=(0.3, 0.6), p=1)])
    assert front.recipe(recipe, images).max() == 100


def test_tone_acts_on_the_fill_only_after_the_warp(front):
    images, brighter = np.full((2, 20, 20, 3), 100, np.uint8), af.RandomBrightness((1.2, 1.2))
    shrink = af.RandomAffine(0, scale=(0.5, 0.5), p=1)
    assert front.recipe(af.Compose([shrink, brighter]), images)[0, [0, 10], 10, 0].tolist() == [
        51,
        151,
    ]
    assert front.recipe(af.Compose([brighter, shrink]), images)[0, [0, 10], 10, 0].tolist() == [
        0,
        151,
    ]


@pytest.mark.parametrize("name", ["resize-crop", "resize-warp"])
def test_an_opening_resize_can_be_done_beforehand(front, name, dtype, rng):
    steps = [*CHAINS[name], af.Normalize(0.5, 0.25)]
    images = noise(rng, (6, *SIZE, 3), dtype)
    resized = front.recipe(af.Compose(steps[:1]), images)
    results = [front.recipe(af.Compose(steps), x, ids=IDS, epoch=0) for x in (images, resized)]
    assert_same_bytes(*results)


@pytest.mark.parametrize("output", [np.float32, np.float16])
@pytest.mark.parametrize("steps", [[], [FILLED, GAMMA], [FLIPS[0], af.Resize((9, 33))]])
def test_normalize(front, dtype, output, steps, rng):
    mean, std = np.array([0.4, 0.5, 0.6, 0, 1]), np.array([0.5, 0.6, 1, 1, 0.7])
    recipe = af.Compose([*steps, af.Normalize(mean, std, dtype=output)])
    images = noise(rng, (2, *SIZE, 5), dtype)
    result = front.recipe(recipe, images, ids=IDS[:2], epoch=0)
    assert result.dtype == output
    expected = (expected_images(recipe, images) / operators.white(dtype) - mean) / std
    assert_close(result, expected, 1e-4 + np.finfo(output).eps)


def test_normalize_to_integers_maps_one_to_the_top(front):
    images = np.array([0, 0.5, 1, 2, -1, np.nan], np.float16).reshape(1, 1, 6, 1)
    result = front.recipe(af.Compose([af.Normalize(0, 1, dtype="uint8")], max_value=1), images)
    assert result.ravel().tolist() == [0, 128, 255, 255, 0, 0]


def test_normalize_sets_the_layout(numpy_front, device, rng):
    images = noise(rng, (2, *SIZE, 3))
    plain = numpy_front.recipe(af.Compose([af.Normalize(0.5, 0.5)]), images)
    planar = numpy_front.recipe(af.Compose([af.Normalize(0.5, 0.5, layout="CHW")]), images)
    assert planar.flags.c_contiguous
    assert_same_bytes(planar, plain.transpose(0, 3, 1, 2))
    tensor = torch.from_numpy(images).to(device).permute(0, 3, 1, 2)
    packed, floats = (
        af.Normalize(0.5, 0.5, dtype=dtype, layout="HWC")(tensor.contiguous())
        for dtype in (torch.bfloat16, torch.float32)
    )
    assert torch.equal(packed, floats.bfloat16())  # rounded once, from this device's own floats
    assert_close(floats.cpu().numpy(), plain, 2.0**-22)  # a fused multiply-add rounds once less
    assert af.Normalize(0.5, 0.5, layout="CHW")(images[0, ..., 0]).shape == (1, *SIZE)


@pytest.mark.parametrize("width", [1, 15, 33, 64, 211])
@pytest.mark.parametrize("steps", [[], FLIPS, [af.CenterCrop((3, 1))], [CUTOUT]])
def test_bytes_reach_planes_unchanged(numpy_front, steps, width, rng):
    images = noise(rng, (3, 9, width, 3))
    packed, planar = (
        numpy_front.recipe(af.Compose([*steps, *output]), images, ids=IDS[:3], epoch=0)
        for output in ([], [Layout("CHW")])
    )
    assert planar.flags.c_contiguous
    assert_same_bytes(planar, packed.transpose(0, 3, 1, 2))


def test_max_value_sets_white(front):
    images = np.array([0, 1024, 4095], np.uint16).reshape(1, 1, 3, 1)
    recipe = af.Compose([af.RandomGamma(0.5), af.Normalize(0, 1)], max_value=4095)
    assert_close(front.recipe(recipe, images).ravel(), [0, (1024 / 4095) ** 0.5, 1], 1e-6)


@pytest.mark.parametrize("size", [None, (11, 13)])
@pytest.mark.parametrize("steps", [[], FLIPS, [AFFINE, CUTOUT], [FLIPS[0], af.Resize((30, 31))]])
def test_grid_split(front, size, steps, rng):
    split = af.GridSplit(2, 3, size=size, include_whole=True)
    recipe = af.Compose([*steps, af.Normalize(0.25, 0.5), split])
    images = noise(rng, (3, *SIZE, 3), np.float32)
    outputs = front.recipe(recipe, images, ids=IDS[:3], epoch=0)
    for i, image in enumerate(expected_images(recipe, images)):
        for output, tile in zip(outputs, [image, *operators.tiles(image, 2, 3)], strict=True):
            assert_close(
                output[i], ((operators.resize(tile, size) if size else tile) - 0.25) / 0.5, 1e-4
            )


def test_empty_batch(dense_front):
    recipe = af.Compose([af.Resize(12), SPLINE, af.Normalize(0, 1)])
    result = dense_front.recipe(recipe, np.zeros((0, 24, 36, 3), np.uint8))
    assert (result.shape, result.dtype) == ((0, 12, 18, 3), np.float32)


def test_large_batches_reuse_their_intermediates(rng):
    recipe, images = af.Compose([GAMMA, AFFINE]), noise(rng, (12, 400, 400, 3))
    singles = [recipe(image, ids=i, epoch=0) for i, image in enumerate(images)]
    assert_same_bytes(recipe(images, ids=range(12), epoch=0), np.stack(singles))


def test_wrong_channel_count_names_the_sample(front):
    with pytest.raises(
        fronts.ERRORS, match="Normalize has 3 means, but the image of sample 0 has 1"
    ):
        front.recipe(af.Compose([af.Normalize([0.5] * 3, 0.2)]), np.zeros((1, 4, 4, 1), np.uint8))


@pytest.mark.parametrize("side", [3, 16, 75])
@pytest.mark.parametrize("channels", [1, 3])
def test_quarter_turns_move_every_bit(front, dtype, side, channels, rng):
    recipe, images = af.RandomRotate90(1), noise(rng, (24, side, side, channels), dtype)
    ids = np.arange(len(images))
    draws = af.Compose([recipe]).draws((side, side), ids=ids, epoch=0)
    turns = [int(drawn[0][1]["turns"]) if drawn else 0 for drawn in draws]
    assert {1, 3} <= set(turns)
    result = front.recipe(af.Compose([recipe]), images, ids=ids, epoch=0)
    assert_same_bytes(result, np.stack(list(map(np.rot90, images, turns))))
