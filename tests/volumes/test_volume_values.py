"""Each step of nnU-Net's recipe against batchgeneratorsv2: its values, and what it draws."""

import numpy as np
import pytest
import torch
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform
from scipy import stats

import augfuse as af
from augfuse import volumes as v
from benchmarks.volumes import peers
from reference.volumes import blobs

NOISE, BLUR, GAIN, CONTRAST, LOW, INVERTED, GAMMA, FLIP = range(8)
OURS = af.presets.nnunet().steps[3:]
THEIRS = peers.after_geometry()


def always(step, **fields):
    return af.Compose([af.from_dict(step.to_dict() | {"p": 1} | fields)], volumes=True)


def their_parameters(number, drawn):
    every, own = torch.arange(len(drawn)), lambda name: torch.tensor([x[name] for x in drawn])
    if number == BLUR:
        return {"apply_to_channel": every >= 0, "sigmas": [x["sigma"][0].tolist() for x in drawn]}
    if number == LOW:
        return {"apply_to_channel": every, "scales": own("scale")[:, None].expand(-1, 3)}
    if number in (GAIN, CONTRAST):
        return {"apply_to_channel": every, "multipliers": own("contrast")}
    flags = {"retain_stats": every >= 0, "invert_image": (every >= 0) & (number == INVERTED)}
    return {"apply_to_channel": every, "gamma": own("gamma"), **flags}


@pytest.mark.parametrize("number", [BLUR, GAIN, CONTRAST, LOW, INVERTED, GAMMA])
@pytest.mark.parametrize("is_ct", [False, True])
def test_values_are_batchgenerators(run, number, is_ct, rng):
    image, _ = blobs((3, 11, 17, 37), 2, rng, 1)
    image = (400 * image - 300).astype(np.int16) if is_ct else image
    recipe = always(OURS[number], **({"channel_p": 1} if number in (BLUR, LOW) else {}))
    for index in range(2):
        drawn = [x for _, x in recipe.draws(image.shape, ids=[index], epoch=0)[0]]
        given = {"image": torch.tensor(image, dtype=torch.float32)}
        expected = THEIRS[number].transform.apply(given, **their_parameters(number, drawn))["image"]
        error = np.abs(run(recipe, {"image": image}, index)["image"] - expected.numpy())
        assert error.max() < 2e-5 * np.ptp(image)


def test_rotation_and_zoom_are_batchgenerators(run, rng):
    image, mask = blobs((1, 20, 24, 28), 5, rng)
    angles, size = (0.3, -0.2, 0.45), (12, 14, 16)
    theirs = SpatialTransform(
        size,
        0,
        False,
        p_rotation=1,
        rotation=lambda dim, **_: angles[dim],
        p_scaling=1,
        scaling=1.3,
    )(image=torch.tensor(image), segmentation=torch.tensor(mask[None]))
    turn = v.RandomRotation(-np.degrees(angles).repeat(2))
    recipe = af.Compose([turn, v.RandomZoom((1.3, 1.3), of_view=True), v.CenterPatch(size)])
    ours = run(recipe, {"image": image, "mask": mask})
    assert np.abs(ours["image"] - theirs["image"].numpy()).max() < 1e-4
    assert (ours["mask"] != theirs["segmentation"][0].numpy()).mean() < 1e-3


@pytest.mark.parametrize(
    ("number", "ours", "theirs"),
    [
        (NOISE, "sigma", "sigmas"),
        (BLUR, "sigma", "sigmas"),
        (GAIN, "contrast", "multipliers"),
        (CONTRAST, "contrast", "multipliers"),
        (LOW, "scale", "scales"),
        (INVERTED, "gamma", "gamma"),
        (GAMMA, "gamma", "gamma"),
    ],
)
def test_draws_are_batchgenerators(number, ours, theirs):
    np.random.seed(0), torch.manual_seed(0)
    assert OURS[number].p == THEIRS[number].apply_probability
    image, count = torch.zeros(2, 4, 4, 4), 1500
    draws = always(OURS[number]).draws(image.shape, ids=range(count), epoch=0)
    own = [np.ravel(x[ours])[0] for each in draws for _, x in each if ours in x]
    others = [THEIRS[number].transform.get_parameters(image=image)[theirs] for _ in range(count)]
    rows = [[x] if np.ndim(x) == 0 else x[: 1 if number == NOISE else None] for x in others]
    values = [np.ravel(np.asarray(row))[0] for each in rows for row in each]
    assert len(own) == pytest.approx(len(values), rel=0.1)
    assert stats.ks_2samp(own, values).pvalue > 1e-3


def test_geometry_draws_as_nnunet_does():
    draws = af.presets.nnunet(4, 0).draws((8, 8, 8), ids=range(4000), epoch=0)

    def drawn(kind, name):
        return np.array([x[name] for each in draws for step, x in each if isinstance(step, kind)])

    for values, low, high in (
        (drawn(v.RandomRotation, "about_height"), -30, 30),
        (drawn(v.RandomZoom, "scale"), 0.7, 1.4),
    ):
        assert (
            720 < len(values) < 880
            and stats.kstest(values, "uniform", (low, high - low)).pvalue > 1e-3
        )
    assert len(np.unique(flips := drawn(v.RandomFlip, "flipped"), axis=0)) == 8
    assert flips.mean(0) == pytest.approx(0.5, abs=0.03)


def test_noise_is_normal_in_the_volumes_own_units(run):
    image = np.full((2, 20, 24, 28), -500, np.int16)
    steps = [v.CenterPatch((24, 24, 30), fill=-500), af.GaussianNoise(sigma=20)]
    noise = (run(af.Compose(steps), {"image": image})["image"] + 500) / 20
    assert stats.kstest(noise.ravel(), "norm").pvalue > 1e-3
    for axis in range(4):
        assert abs((noise * np.roll(noise, 1, axis)).mean()) < 0.03


def test_shared_noise_stays_shared_when_channels_take_different_passes(run):
    blur = v.GaussianBlur(per_channel=True, channel_p=0.5)
    steps = [blur, af.MultiplicativeNoise((0.5, 1.5)), v.RandomFlip(), v.RandomPatch(6)]
    result = run(af.Compose(steps), {"image": np.ones((6, 9, 9, 9), np.float32)})["image"]
    assert result.std() > 0.2 and np.ptp(result, axis=0).max() < 1e-5


def test_z_score(run, rng):
    image = rng.normal([[[[1e4]]], [[[-3]]]], [[[[1]]], [[[50]]]], (2, 5, 9, 33)).astype(np.float32)
    image[1, 0, 0, :2] = np.nan, np.inf
    finite = np.ma.masked_invalid(image.astype(float)).reshape(2, -1)
    expected = (image - finite.mean(1).data[:, None, None, None]) / finite.std(1).data[
        :, None, None, None
    ]
    np.testing.assert_allclose(
        run(af.Compose([v.ZScore()]), {"image": image})["image"], expected, atol=1e-3
    )
    fixed = af.Compose([v.ZScore((5, -1), (2, 4), clip=(-20, 30))])
    expected = (image.clip(-20, 30) - [[[[5]]], [[[-1]]]]) / [[[[2]]], [[[4]]]]
    np.testing.assert_allclose(run(fixed, {"image": image})["image"], expected, atol=1e-5)


@pytest.mark.parametrize("step", [*OURS[BLUR:], af.RandomInvert(), af.RandomBrightness(0.3)])
def test_a_flat_volume_stays_flat(run, step):
    flat = np.full((1, 3, 4, 5), 0 if step is OURS[GAIN] else -7, np.float32)
    assert run(always(step), {"image": flat})["image"] == pytest.approx(flat, abs=1e-5)


def test_tone_steps_use_the_own_range_unless_a_white_is_known(run, rng):
    image = rng.uniform(-200, 600, (1, 4, 5, 6)).astype(np.float32)
    low, span, square = image.min(), np.ptp(image), af.RandomGamma(2)
    for recipe, expected in (
        (af.Compose([square], volumes=True), low + span * ((image - low) / span) ** 2),
        (af.Compose([square], volumes=True, max_value=1000), image.clip(0) ** 2 / 1000),
        (af.Compose([af.Window(0, 400), square], volumes=True), (image / 400).clip(0, 1) ** 2),
        (af.Compose([af.RandomInvert(1)], volumes=True), 2 * low + span - image),
    ):
        error = np.abs(run(recipe, {"image": image})["image"] - expected)
        assert error.max() < 2e-5 * np.ptp(expected)


def test_a_recipe_equals_its_steps_one_after_another(run, rng):
    """So making only what later passes read loses nothing."""
    image, mask = blobs((2, 13, 17, 21), 4, rng, 1.5)
    pool = [
        v.ZScore(),
        v.GaussianBlur((0.8, 0.8)),
        v.RandomLowResolution((0.6, 0.6)),
        v.Resize((15, 11, 19)),
        v.CenterPatch((7, 21, 9)),
        v.RandomFlip((0, 2), 1),
        af.RandomGamma(0.8, keep_statistics=True),
        af.RandomContrast((1.2, 1.2), about_mean=True),
        af.Compose([v.RandomRotation((20, 20)), af.RandomContrast((2, 2))]),
    ]
    for _ in range(25):
        steps = list(rng.choice(pool, 4))
        expected = {"image": image, "mask": mask, "spacing": np.ones(3)}
        for step in steps:
            expected = af.Compose([step], volumes=True)(expected)
        result = run(af.Compose(steps, volumes=True), {"image": image, "mask": mask})
        assert np.abs(result["image"] - expected["image"]).max() < 1e-3, steps
        assert (result["mask"] != expected["mask"]).mean() < 2e-3, steps
