"""The route that samples take to a GPU, driven on CPU tensors and the host build of the kernels."""

import io

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from augfuse import _native
from augfuse.calls.devices import OnGpu
from augfuse.calls.lists import Batching, OnCpu, run_list
from augfuse.calls.pictures import Reading, as_array
from augfuse.calls.samples import SampleMaker
from augfuse.calls.transfers import upload
from fronts import needs_dali_builtins
from gpu_branch import GpuBranch
from helpers import assert_close, waves
from loading.data import encode

CROP = [af.RandomResizedCrop((20, 24)), af.RandomHorizontalFlip()]
RECIPES = {
    "crop": af.Compose([*CROP, af.RandomGamma(p=1)]),
    "corner": af.Compose([af.Crop(37, 41, 12, 20), af.RandomVerticalFlip()]),
    "whole": af.Compose([af.RandomAffine(20, p=1), af.Resize((20, 24))]),
    "views": af.Views([af.Compose(CROP), af.Compose([af.Resize((9, 9))])]),
    "function": af.Compose([*CROP, af.Lambda(lambda image, _: 255 - image)]),
}
DECODERS = [False, pytest.param(True, marks=needs_dali_builtins)]


def items(rng):
    exif = Image.Exif()
    exif[274] = 6
    images = [waves((50 + 9 * i, 70, 3), np.uint8, rng) for i in range(5)]
    files = [encode(image, "JPEG") for image in images[:2]]
    files[1] = _native.jpeg_with_restart_markers(files[1])  # of which DALI gets a part
    files += [encode(np.rot90(images[2]), "JPEG", exif=exif), encode(images[3]), images[4]]
    return [
        {"image": file, "mask": image[..., 0] // 64, "boxes": np.float32([[5, 6, 40, 45]])}
        for file, image in zip(files, images, strict=True)
    ]


def moved_by(engine, recipe, given):
    samples = list(map(SampleMaker(recipe, Reading(exif="apply")).make, given))
    who = np.arange(len(given)), 3, 0
    return run_list(engine, recipe, samples, who, "HWC", Batching(stacks=True))


@pytest.mark.parametrize("uses_dali", DECODERS)
@pytest.mark.parametrize("name", RECIPES)
def test_it_gives_what_the_cpu_does(name, uses_dali, device, rng):
    given = items(rng)
    with GpuBranch() if device == "cpu" else torch.cuda.device(0):
        actual = moved_by(
            OnGpu(torch.empty(0, device=device).device, 2, uses_dali), RECIPES[name], given
        )
    expected = moved_by(OnCpu(2), RECIPES[name], given)
    assert not actual.faults
    image_levels = 4 if device == "cuda" and uses_dali else 1  # nvJPEG rounds in its own way
    for ours, theirs in zip(actual.views, expected.views, strict=True):
        assert_close(as_array(ours[0][0]), theirs[0][0], image_levels)
        for (field, _, place), (_, _, own) in zip(actual.places, expected.places, strict=True):
            assert_close(as_array(ours[place][0]), theirs[own][0], 1e-4 * (field.role == "boxes"))


def with_a_bad_table(good):
    at = good.index(b"\xff\xc4") + 5
    return good[:at] + b"\xff" * 16 + good[at + 16 :]


def with_a_short_scan(good):
    return good[: good.index(b"\xff\xda") + 40] + b"\xff\xd9"


@pytest.mark.parametrize("uses_dali", DECODERS)
@pytest.mark.parametrize("damage", [with_a_bad_table, with_a_short_scan])
def test_a_damaged_file_costs_only_its_own_row(damage, uses_dali, device, rng):
    given, engine = items(rng), OnGpu(torch.empty(0, device=device).device, 2, uses_dali)
    broken = [given[0], given[1] | {"image": damage(given[1]["image"])}, *given[2:]]
    for _ in range(2):  # the sound files are remembered by then
        moved = moved_by(engine, RECIPES["crop"], broken)
        assert list(moved.faults) == [1] and "damaged" in moved.faults[1]
    rest = [0, 2, 3, 4]
    after = moved_by(engine, RECIPES["crop"], given).views[0][0][0]
    assert_close(
        as_array(moved.views[0][0][0])[rest], as_array(after)[rest], 4 * (device == "cuda")
    )


def test_what_is_uploaded_can_be_saved_whatever_the_default_device(device):
    arrays = [np.arange(3), np.ones(2, bool), np.float32([[1, 2]]), np.arange(0), np.arange(2)]
    with torch.device("meta"):
        tensors = upload(arrays, torch.device(device))
    torch.save(tensors, io.BytesIO())
    assert [(as_array(x).dtype, x.tolist()) for x in tensors] == [
        (x.dtype, x.tolist()) for x in arrays
    ]


@pytest.mark.gpu
def test_the_last_batch_is_range_checked_too():
    images = [np.full((4, 4, 3), value, np.float32) for value in [0.5] * 8 + [200]]
    with pytest.raises(ValueError, match="max_value"):
        list(af.Loader(images, 1, af.RandomGamma(2), device="cuda"))
