import os
from collections import Counter

import numpy as np
import pytest
import torch
from scipy import stats

import augfuse as af
import fronts
from helpers import assert_same_bytes, noise, run_python
from recipes.chains import CHAINS

COUNT, SIZE, SIGNIFICANCE = 4000, (100, 200), 1e-3
# On an image of ones, this shows the number that it drew.
REVEAL = af.Compose([af.RandomContrast((0, 1))], max_value=1)
ONES = np.ones((4, 1, 1, 1), np.float32)


def parameters(step, **options):
    draws = af.Compose([step], **options).draws(SIZE, ids=range(COUNT), epoch=0)
    return {key: np.array([drawn[0][1][key] for drawn in draws]) for key in draws[0][0][1]}


def assert_uniform(values, low, high):
    assert low <= values.min() and values.max() <= high
    assert stats.kstest(values.ravel(), "uniform", (low, high - low)).pvalue > SIGNIFICANCE


def assert_all_differ(*batches):
    values = np.concatenate([np.ravel(batch) for batch in batches])
    assert len(set(values.tolist())) == len(values)


def test_draws_depend_on_the_identity_alone(front, rng):
    recipe, images = af.Compose(CHAINS["one-warp"], seed=5), noise(rng, (6, 30, 40, 3))
    ids, order = np.array([7, 2**62, -3, 0, 9, 2**62 + 1]), [4, 0, 5]
    whole = front.recipe(recipe, images, ids=ids, epoch=3)
    assert_same_bytes(front.recipe(recipe, images[order], ids=ids[order], epoch=3), whole[order])


def test_every_part_of_the_identity_matters(front):
    def draw(seed=0, first=0, epoch=0, view=0):
        recipe = af.Compose(REVEAL.steps, seed=seed)
        return front.recipe(recipe, ONES, ids=first + np.arange(4), epoch=epoch, view=view)

    assert_all_differ(
        draw(), draw(seed=1), draw(seed=2**63), draw(first=2**53), draw(epoch=1), draw(view=1)
    )
    expected = [drawn[0][1]["contrast"] for drawn in REVEAL.draws((1, 1), ids=range(4), epoch=0)]
    assert draw().ravel().tolist() == np.float32(expected).tolist()


def test_affine_parameters_are_uniform_and_independent():
    values = parameters(af.RandomAffine((-10, 30), (0.1, 0.3), (0.5, 1, 1, 2), (0, 5, -9, 0), p=1))
    ranges = {
        "angle": (-10, 30),
        "translate_x": (-20, 20),
        "translate_y": (-30, 30),
        "scale_x": (0.5, 1),
        "scale_y": (1, 2),
        "shear_x": (0, 5),
        "shear_y": (-9, 0),
    }
    for key, bounds in ranges.items():
        assert_uniform(values[key], *bounds)
    next_ids = np.roll(values["angle"], 1)
    correlations = np.corrcoef([*values.values(), next_ids]) - np.eye(8)
    assert np.abs(correlations).max() < 4 / COUNT**0.5


def test_scalar_affine_arguments():
    values = parameters(af.RandomAffine(20, translate=0.1, scale=(0.8, 1.2), shear=10, p=1))
    assert_uniform(values["angle"], -20, 20)
    assert_uniform(values["translate_x"], -20, 20)
    assert_uniform(values["translate_y"], -10, 10)
    assert_uniform(values["shear_x"], -10, 10)
    assert not values["shear_y"].any() and (values["scale_x"] == values["scale_y"]).all()


@pytest.mark.parametrize(
    ("grid", "reach"), [(None, (1, 1)), ((2, 5), (0.5, 1)), ((9, 3), (1, 0.25))]
)
def test_spline_movement(grid, reach):
    values = parameters(af.RandomThinPlateSpline(0.2, grid=grid, p=1))
    for axis in range(2):
        assert_uniform(
            (values["src"] - values["dst"])[..., axis], -0.2 * reach[axis], 0.2 * reach[axis]
        )


def test_tone_ranges():
    values = parameters(af.RandomGamma((0.5, 2), (0.1, 0.2)))
    assert_uniform(values["gamma"], 0.5, 2)
    assert_uniform(values["gain"], 0.1, 0.2)
    assert_uniform(parameters(af.RandomBrightness(0.25))["brightness"], 0.75, 1.25)
    assert_uniform(parameters(af.RandomContrast(1.5))["contrast"], 0, 2.5)


def test_rolls_and_cutouts():
    values = parameters(af.RandomRoll((0.02, 0.5), p=1))
    for key, expected in (("shift_x", range(-4, 5)), ("shift_y", range(-49, 51))):
        counts = Counter(values[key])
        assert sorted(counts) == list(expected)
        assert stats.chisquare(list(counts.values())).pvalue > SIGNIFICANCE
    draws = af.Compose([af.RandomCutout((1, 3), (0.1, 0.3), p=1)]).draws(
        SIZE, ids=range(COUNT), epoch=0
    )
    blocks = [drawn[0][1]["blocks"] for drawn in draws]
    assert stats.chisquare(np.bincount(list(map(len, blocks)))[1:]).pvalue > SIGNIFICANCE
    left, top, right, bottom = np.concatenate(blocks).T
    assert (left.min(), top.min(), right.max(), bottom.max()) == (0, 0, 200, 100)
    assert set(right - left) == set(range(20, 61)) and set(bottom - top) == set(range(10, 31))


def test_probabilities_and_weights():
    flip, never = af.RandomHorizontalFlip(0.3), af.RandomRoll(p=1)
    gamma, contrast = af.RandomGamma(p=0.5), af.RandomContrast()
    recipe = af.Compose([flip, af.OneOf([gamma, never, contrast], [3, 0, 1], p=0.8)])
    counts = Counter(
        tuple(step for step, _ in drawn) for drawn in recipe.draws(SIZE, ids=range(COUNT), epoch=0)
    )
    expected = {
        (*first, *second): COUNT * p * q
        for first, p in (((flip,), 0.3), ((), 0.7))
        for second, q in (((gamma,), 0.3), ((contrast,), 0.2), ((), 0.5))
    }
    assert counts.keys() == expected.keys()
    assert (
        stats.chisquare([counts[key] for key in expected], list(expected.values())).pvalue
        > SIGNIFICANCE
    )


@pytest.mark.parametrize(
    ("seed", "images"), [(torch.manual_seed, torch.ones(4, 1, 1, 1)), (np.random.seed, ONES)]
)
def test_without_ids_calls_differ_and_follow_the_seed(seed, images):
    seed(1)
    first, second = REVEAL(images), REVEAL(images)
    seed(2)
    assert_all_differ(first, second, REVEAL(images))
    seed(1)
    assert REVEAL(images).tolist() == first.tolist()


def test_without_ids_labels_share_the_images_draw(front, rng):
    images = noise(rng, (6, 20, 30, 1))
    result = front.recipe(af.Compose([af.RandomRoll(p=1)]), images, mask=images)
    assert_same_bytes(result["mask"], result["image"])


def test_ranks_with_one_seed_differ():
    script = """
import numpy as np, augfuse as af
np.random.seed(0)
print(*af.RandomContrast((0, 1))(np.ones((4, 1, 1, 1), np.float32)).ravel())
"""
    ranks = [run_python("-c", script, env={**os.environ, "RANK": rank}).split() for rank in "010"]
    assert_all_differ(*ranks[:2])
    assert ranks[0] == ranks[2]


@fronts.needs_dali
def test_pipelines_differ_unless_they_share_a_seed(monkeypatch):
    def run(**options):
        return fronts.run_pipeline(
            4, "cpu", lambda: [REVEAL(fronts.feed(ONES)) for _ in "ab"], **options
        )

    seeded = run(seed=3)
    assert_all_differ(run(), run(), run(), seeded, run(seed=4))
    np.testing.assert_array_equal(run(seed=3), seeded)
    monkeypatch.setenv("RANK", "1")
    assert_all_differ(run(seed=3), seeded)


@fronts.needs_dali_builtins
def test_pipelines_draw_afresh_and_resume_from_checkpoints():
    from nvidia import dali

    @dali.pipeline_def(batch_size=4, num_threads=1, device_id=None, enable_checkpointing=True)
    def pipeline():
        return REVEAL(dali.types.Constant(ONES[0], layout="HWC"))

    first = pipeline()
    assert_all_differ(*(first.run()[0].as_array().copy() for _ in range(5)))
    resumed = pipeline(checkpoint=first.checkpoint())
    assert_same_bytes(resumed.run()[0].as_array(), first.run()[0].as_array())
    assert b"Python" not in pipeline().serialize()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ids": [0, 1, 2, 3]}, "ids and epoch go together"),
        ({"epoch": 0}, "ids and epoch go together"),
        ({"ids": 0, "epoch": 0}, "ids has 1 entries for a batch of 4"),
        ({"ids": [0.5] * 4, "epoch": 0}, "ids must hold integers"),
        ({"ids": [0] * 4, "epoch": [0, 1]}, "epoch has 2 entries"),
    ],
)
def test_bad_identities(options, message):
    for images in (ONES, torch.from_numpy(ONES)):
        with pytest.raises(ValueError, match=message):
            REVEAL(images, **options)


@fronts.needs_dali
def test_dali_refuses_a_constant_epoch_and_unscaled_floats():
    with pytest.raises(ValueError, match="must both be nodes"):
        fronts.run_pipeline(
            4, "cpu", lambda: REVEAL(fronts.feed(ONES), ids=fronts.feed(range(4)), epoch=0)
        )
    with pytest.raises(fronts.ERRORS, match="needs max_value"):
        fronts.run_pipeline(4, "cpu", lambda: af.RandomGamma()(fronts.feed(ONES)))
