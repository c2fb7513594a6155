"""What the CUDA kernels would do on a GPU, as far as the host and the compiler can show."""

import importlib.util
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import augfuse as af
from fronts import BUILD, HostCudaFront
from helpers import lattice, noise

FRONT, DST = HostCudaFront(), lattice((64, 96), 3)


@pytest.mark.parametrize(
    ("call", "passes"),
    [
        (lambda x: FRONT.gamma(x, np.linspace(0.5, 2, 12)), 1),
        (lambda x: FRONT.grid_split(x, include_whole=True), 1),
        (lambda x: FRONT.grid_split(x, 3, 5, size=(8, 12)), 1),
        (lambda x: FRONT.thin_plate_spline(x, DST + 1, DST), 1),
        (lambda x: FRONT.recipe(af.standard_recipe(), x, ids=range(12), epoch=0), 1),
        (
            lambda x: FRONT.recipe(
                af.Compose(
                    [af.Resize(32), af.RandomAffine(9, p=1), af.Normalize(0, 1, layout="CHW")]
                ),
                x,
            ),
            2,
        ),
    ],
)
def test_a_pass_is_one_upload_and_one_launch_of_wide_stores(call, passes, rng):
    import host_cuda

    host_cuda.take_counters()
    call(noise(rng, (12, 64, 96, 3)))
    counters = host_cuda.take_counters()
    assert counters["uploads"] == counters["launches"] == passes
    assert counters["wide_bytes"] == counters["bytes"] > 0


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
    assert len(kernels) == 30
    for name, code in kernels.items():
        assert not re.search(r"\b(STL|LDL)\b", code), name
        assert re.search(r"STG\.E\.128", code) or re.search(
            "NearestBitsBodyI[ht]|ConvertBody", name
        ), name
        assert re.search(r"LDG\.E\.128", code) or "PointwiseBody" not in name, name
