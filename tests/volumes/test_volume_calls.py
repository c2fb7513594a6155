import json
import pickle

import numpy as np
import pytest
import torch

import augfuse as af
import augfuse.torch
from augfuse import _native
from augfuse import volumes as v
from reference.volumes import blobs

EVERYTHING = af.Compose(
    [
        v.ZScore(),
        v.RandomRotate90(),
        v.RandomElastic(p=0.3),
        *af.presets.nnunet((8, 9, 20)).steps,
        v.Resize(10),
    ]
)


def test_every_front_draws_alike(run, rng):
    sample = dict(zip(("image", "mask"), blobs((2, 12, 14, 25), 4, rng), strict=True))
    for index in range(12):
        expected, result = EVERYTHING(sample, ids=index, epoch=0), run(EVERYTHING, sample, index)
        assert np.abs(result["image"] - expected["image"]).max() < 1e-3
        assert (result["mask"] != expected["mask"]).mean() < 5e-3


def test_instruction_sets_and_threads_give_the_same_bytes(rng):
    image, mask = blobs((2, 50, 70, 75), 4, rng)
    recipe = af.presets.nnunet((45, 61, 67)).changed(
        lambda x: af.from_dict(x.to_dict() | ({"p": 0.9} if hasattr(x, "p") else {}))
    )
    before, results = (_native.active_isa(), _native.get_num_threads()), set()
    try:
        for threads, isa in enumerate(_native.available_isas() * 2, 1):
            _native.set_isa(isa), _native.set_num_threads(threads)
            results.add(
                tuple(x.tobytes() for x in recipe(image, mask=mask, ids=1, epoch=0).values())
            )
    finally:
        _native.set_isa(before[0]), _native.set_num_threads(before[1])
    assert len(results) == 1


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_modalities_share_their_geometry_and_samples_do_not(kind, rng):
    image, mask = blobs((1, 10, 10, 10), 3, rng)
    batch, masks = kind(np.tile(image, (3, 4, 1, 1, 1))), kind(np.stack([mask] * 3))
    recipe = af.Compose([v.RandomRotation(), v.RandomPatch(6, 0.5)])
    result = recipe(batch, mask=masks, spacing=(2, 1, 1), ids=[4, 5, 6], epoch=1)
    assert result["image"].shape == (3, 4, 6, 6, 6) and result["mask"].shape == (3, 6, 6, 6)
    assert (result["image"] == result["image"][:, :1]).all()
    assert (result["image"][0] != result["image"][1]).any()
    one = recipe(batch[1], mask=masks[1, None], spacing=(2, 1, 1), ids=5, epoch=1)
    assert (one["image"] == result["image"][1]).all() and (
        one["mask"][0] == result["mask"][1]
    ).all()
    images, labels = recipe(batch, masks)
    assert images.shape[2:] == labels.shape[1:] == (6, 6, 6)
    ragged = recipe([batch[0], batch[1, :, :7]], mask=[masks[0], masks[1, :7]])
    assert ragged["image"].shape == (2, 4, 6, 6, 6)


def test_further_images_maps_and_views(rng):
    image, _ = blobs((1, 10, 10, 10), 3, rng)
    steps = [
        v.RandomRotation(),
        af.Views([v.RandomPatch(4), v.RandomPatch(6)]),
        af.RandomContrast((2, 2)),
    ]
    recipe = af.Compose(steps, roles={"pet": "image", "dose": "map"})
    for view, side in zip(recipe(image, pet=image, dose=image[0]), (4, 6), strict=True):
        assert view["image"].shape == (1, side, side, side) and (view["pet"] == view["image"]).all()
        assert (2 * view["dose"] == view["image"][0]).all()


def test_it_is_saved_printed_and_pickled():
    saved = af.from_dict(json.loads(json.dumps(EVERYTHING.to_dict())))
    for twin in (saved, eval(repr(EVERYTHING)), pickle.loads(pickle.dumps(EVERYTHING))):
        assert twin == EVERYTHING
    assert type(saved.steps[-1]) is v.Resize


def test_evaluation_takes_the_middle_patch(rng):
    image, mask = blobs((2, 12, 12, 12), 3, rng)
    module = af.torch.Augment(af.presets.nnunet(8)).eval()
    assert (module(torch.from_numpy(image)).numpy() == image[:, 2:10, 2:10, 2:10]).all()
    assert af.Compose([v.RandomFlip()]).for_evaluation().program.takes_volumes
    assert (
        module.train()(torch.from_numpy(image), mask=torch.from_numpy(mask))["mask"].shape
        == (8,) * 3
    )


def test_warps_and_a_patch_take_one_pass():
    steps = [
        v.RandomFlip(),
        v.RandomRotation(),
        v.RandomElastic(),
        v.RandomZoom(),
        v.RandomPatch(9),
    ]
    assert af.Compose([*steps, af.GaussianNoise(), v.RandomFlip()]).explain().count("pass") == 1


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (af.RandomHorizontalFlip(), "volumes.RandomFlip"),
        (af.RandomRotation(10), "volumes.RandomRotation"),
        (af.RandomRotate90(), "volumes.RandomRotate90"),
        (af.RandomCrop(4), "volumes.RandomPatch"),
        (af.Resize(4), "volumes.Resize"),
        (af.RandomElastic(8, 1), "volumes.RandomElastic"),
        (af.GaussianBlur(3), "volumes.GaussianBlur"),
        (af.RandomLowResolution(), "volumes.RandomLowResolution"),
        (af.Normalize(0, 1), "volumes.ZScore"),
        (af.RandomEqualize(), "takes the steps of augfuse.volumes"),
    ],
)
def test_a_flat_step_names_the_right_one(step, advice):
    with pytest.raises(ValueError, match=advice):
        af.Compose([af.OneOf([step]) if hasattr(step, "p") else step, v.RandomFlip()])


VOLUME, FLIP = np.zeros((1, 4, 5, 6), np.float32), af.Compose([v.RandomFlip()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FLIP(VOLUME[0, 0]), r"takes \(D, H, W\)"),
        (lambda: FLIP(VOLUME, layout="TCHW"), "DHW, CDHW or DHWC"),
        (lambda: FLIP(VOLUME, mask=VOLUME[0, :3]), r"its mask is \(3, 5, 6\)"),
        (lambda: FLIP(VOLUME, label=VOLUME[0]), "would not follow"),
        (lambda: FLIP(VOLUME, keypoints=np.ones((2, 3))), "cannot move keypoints"),
        (lambda: FLIP(VOLUME, spacing=(1, 0, 1)), "its spacing must be"),
        (lambda: FLIP(np.broadcast_to(0.0, (1, 5000, 2, 2))), "4096"),
        (lambda: FLIP.invert((4, 5, 6), mask=VOLUME[0], ids=0, epoch=0), "flat images"),
        (lambda: af.presets.nnunet(4)(VOLUME), "needs the sample's mask"),
        (lambda: af.RandomGamma(2)(VOLUME, layout="CDHW"), "volumes=True"),
        (lambda: af.RandomGamma(2, per_channel=True)(VOLUME[0, 0]), "are for volumes"),
        (lambda: v.ZScore((1, 2), (1, 2))(VOLUME), "2 means"),
        (lambda: v.RandomPatch(2000), r"2\^30"),
        (lambda: v.RandomFlip((0, 0)), "different axes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_mask_may_not_be_only_what_is_read():
    with pytest.raises(ValueError, match="its mask is"):
        v.CenterPatch(3)(VOLUME, mask=np.zeros((3, 3, 3), np.uint8))


def test_spacings_as_torch_collates_them():
    sample, resize = {"image": VOLUME, "spacing": (5.0, 1.0, 1.0)}, v.Resize((4, 5, 3))
    assert (
        resize(torch.utils.data.default_collate([sample] * 2))["spacing"].tolist()
        == [[5, 1, 2]] * 2
    )
    with pytest.raises(ValueError, match="a sample's or an axis's"):
        resize(torch.utils.data.default_collate([sample] * 3))
