import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from kornia.constants import Resample

import augfuse as af
from helpers import noise
from recipes.chains import NEWER
from recipes.test_golden import RECIPES

UNUSUAL = af.Compose(
    [
        af.Compose(
            [af.RandomAffine(np.float32(9), torch.tensor([0.5, 0.25]), p=1)], seed=2**64 - 1
        ),
        af.RandomThinPlateSpline(1e-5, grid=np.array([2, 3]), resample=Resample.NEAREST),
        af.Normalize(np.array([0.5]), [0.25], dtype=torch.float16, layout="NCHW"),
    ],
    min_value=3,
    max_value=200,
    keypoint_flip=range(3),
    box_format="XYWH",
    roles={"depth": "map", "still": None},
)
BY_OBJECT = [
    af.presets.yolo(16, mosaic_until=9),
    af.presets.ssd(16),
    af.presets.large_scale_jitter(16, copy_paste=0.5),
    af.presets.detr(),
]


@pytest.mark.parametrize("dump, load", [(json.dumps, json.loads), (yaml.safe_dump, yaml.safe_load)])
def test_every_recipe_comes_back_equal_and_draws_alike(dump, load, rng):
    images = noise(rng, (3, 20, 30, 3))
    objects = {"boxes": [[[2, 2, 19, 15]]] * 3, "polygons": [[[2, 2, 19, 2, 9, 15]]] * 3}
    for recipe in (*RECIPES.values(), *NEWER.values(), UNUSUAL, *BY_OBJECT):
        loaded = af.from_dict(load(dump(recipe.to_dict())))
        assert loaded == recipe and hash(loaded) == hash(recipe)
        labels = {"label": [0, 1, 0]} if recipe.program.mixes else {}
        labels = objects if recipe in BY_OBJECT else labels
        np.testing.assert_equal(
            *(x(images, ids=[1, 2, 3], epoch=4, **labels) for x in (loaded, recipe))
        )


ELSEWHERE = ("Lambda", "AsTensor")


def test_the_recipes_above_hold_every_step():
    saved = json.dumps([recipe.to_dict() for recipe in (*(RECIPES | NEWER).values(), *BY_OBJECT)])
    steps = [name for name in af.__all__ if dataclasses.is_dataclass(getattr(af, name))]
    assert len(steps) >= 15
    assert [name for name in steps if f'"{name}"' not in saved and name not in ELSEWHERE] == []


def test_a_recipe_of_format_1_opens_whole():
    saved = json.loads((Path(__file__).with_name("golden") / "recipes-format-1.json").read_text())
    assert {name: af.from_dict(data) for name, data in saved.items()} == {
        name: (RECIPES | {"unusual": UNUSUAL})[name] for name in saved
    }


def saved(*steps, **fields):
    return {"format": "augfuse-recipe", "version": 1, "step": "Compose", "steps": steps, **fields}


def test_fields_that_are_left_out_take_their_defaults():
    assert af.from_dict(saved({"step": "Resize", "size": 8})) == af.Compose([af.Resize(8)])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (
            saved({"step": "RandomAfine"}),
            r"steps\[0\]: .*'RandomAfine'; did you mean 'RandomAffine'",
        ),
        (saved({"step": "resize", "size": 8}), "did you mean 'Resize'"),
        (saved({"step": "RandomAffine", "degree": 9}), "field 'degree'; did you mean 'degrees'"),
        (saved(max_val=255), "did you mean 'max_value'"),
        (saved({"step": "os.system"}), "there is no step 'os.system'; there are Affine"),
        (saved({"step": "Step"}), "there is no step 'Step'"),
        (saved({"step": "Resize"}), "Resize needs the field 'size'"),
        (saved({"step": "Resize", "size": "2+2"}), r"steps\[0\]: Resize: size must be a whole"),
        (saved({"step": "Resize", "size": [[8]]}), "Resize: size must be a whole"),
        (saved({"step": "Resize", "size": {"a": 1}}), "Resize: size must be a whole"),
        (saved("Resize"), 'must be a dict that names its "step"'),
        (saved(roles=["mask"]), "Compose: roles must be a dict"),
        (saved(roles={"seg": ["mask"]}), "the role of 'seg' must be one of"),
        (saved(version=2), "newer augfuse"),
        (saved(version="1"), 'needs a "version"'),
        ({"step": "Resize", "size": 8}, '"format": "augfuse-recipe"'),
        ("Resize", '"format": "augfuse-recipe"'),
    ],
)
def test_mistakes_are_named(data, message):
    with pytest.raises(ValueError, match=message):
        af.from_dict(data)


def test_yaml_aliases_cannot_run_away():
    endless = {"step": "Compose"}
    endless["steps"] = [endless]
    doubling = {"step": "RandomRoll"}
    for _ in range(40):
        doubling = {"step": "Compose", "steps": [doubling, doubling]}
    for step in (endless, doubling):
        with pytest.raises(ValueError, match="at most 4096 steps"):
            af.from_dict(saved(step))
