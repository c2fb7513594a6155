"""The batches of release 0.2.0, on which saved runs resume."""

import json
from pathlib import Path

import numpy as np
import pytest

import augfuse as af
from helpers import assert_close
from loading import released

RECORD = np.load(Path(__file__).with_name("golden") / "0.2.0.npz")
NAMES = [name for name in RECORD if "/" not in name]


@pytest.mark.parametrize("name", NAMES)
def test_the_same_seed_gives_the_same_batches(name, tmp_path):
    arrays, _ = released.two_epochs(*released.loaders(tmp_path)[name])
    assert {f"{name}/{place}" for place in arrays} == {
        x for x in RECORD if x.startswith(f"{name}/")
    }
    for place, array in arrays.items():
        expected = RECORD[f"{name}/{place}"]
        assert array.dtype == expected.dtype
        # Instruction sets may round a pixel differently.
        level = 1 if array.dtype == np.uint8 else 0.02 if name == "crop" else 1e-4
        assert_close(array, expected, level if "image" in place else 1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_released_state_resumes(name, tmp_path):
    source, batch_size, recipe, options = released.loaders(tmp_path)[name]
    loader = af.Loader(source, batch_size, recipe, device="cpu", **options)
    loader.load_state_dict(json.loads(RECORD[name].item())[0])
    batch = next(iter(loader))
    for key in ("id", "valid", "label"):
        assert batch[key].tolist() == RECORD[f"{name}/0/1/{key}/0"].tolist()
