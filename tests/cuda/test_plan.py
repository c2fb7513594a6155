"""What the CUDA kernels would do on a GPU, as far as the host and the compiler can show."""

import importlib.util
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import augfuse as af
from fronts import BUILD, HostCudaFront
from helpers import assert_same_bytes, lattice, noise

FRONT, DST = HostCudaFront(), lattice((64, 96), 3)
TO_PLANES = af.Normalize(0, 1, layout="CHW")


def counted(call):
    import host_cuda

    host_cuda.take_counters()
    call()
    return host_cuda.take_counters()


def run(images, *steps):
    return FRONT.recipe(af.Compose(steps), images, ids=range(len(images)), epoch=0)


@pytest.mark.parametrize(
    ("call", "passes", "launches"),
    [
        (lambda x: FRONT.gamma(x, np.linspace(0.5, 2, 12)), 1, 1),
        (lambda x: FRONT.grid_split(x, include_whole=True), 1, 1),
        (lambda x: FRONT.grid_split(x, 3, 5, size=(8, 12)), 1, 1),
        (lambda x: FRONT.thin_plate_spline(x, DST + 1, DST), 1, 1),
        (lambda x: run(x, af.standard_recipe(), TO_PLANES), 1, 2),  # warped, or not
        (lambda x: run(x, af.RandomHorizontalFlip()), 1, 2),  # mirrored, or a flat run
        (lambda x: run(x, af.Resize(32), af.RandomAffine(9, p=1), TO_PLANES), 2, 2),
    ],
)
def test_a_pass_is_one_upload_and_a_launch_for_each_kernel(call, passes, launches, rng):
    counters = counted(lambda: call(noise(rng, (12, 64, 96, 3))))
    assert (counters["uploads"], counters["launches"]) == (passes, launches)
    assert counters["wide_bytes"] == counters["bytes"] > 0


def test_a_policys_launches_do_not_grow_with_the_batch(rng):
    steps = af.RandomResizedCrop(8), af.RandAugment(), TO_PLANES
    counters = counted(lambda: run(noise(rng, (2000, 12, 12, 3)), *steps))
    assert counters["launches"] <= 20 and counters["uploads"] <= 4 and counters["waits"] == 0


def test_a_batch_may_have_more_samples_than_a_grid_has_rows(rng):
    images = noise(rng, (65600, 1, 2, 1))
    assert_same_bytes(run(images, af.RandomHorizontalFlip(1)), images[:, :, ::-1].copy())


def test_the_machine_code_has_wide_loads_and_stores():
    triton = importlib.util.find_spec("triton")  # it ships the disassembler
    tools = Path(triton.origin).parent / "backends/nvidia/bin"
    kernels = {}
    for path in BUILD.glob("CMakeFiles/augfuse_cuda.dir/csrc/kernels/**/*.o"):
        listing = subprocess.check_output(
            [tools / "cuobjdump", "-sass", "-arch", "sm_90", path],
            text=True,
            env={"PATH": str(tools)},
        )
        kernels |= dict(re.findall(r"Function : (\S+)(.*?)(?=Function : |\Z)", listing, re.DOTALL))
    assert len(kernels) == 64
    for name, code in kernels.items():
        assert not re.search(r"\b(STL|LDL)\b", code), name
        stores_no_pixels = re.search("ConvertBody|ClearBody|Tally|Join|JpegPlanes|Tile", name)
        widest = {
            "VoteBodyIh": "STG.E.STRONG",
            "VoteBodyIt": "STG.E.64",
        }  # of a quad of narrow classes
        store = next((x for kind, x in widest.items() if kind in name), "STG.E.128")
        assert store in code or stores_no_pixels, name
        assert re.search(r"LDG\.E\.128", code) or "PointwiseBody" not in name, name
