import contextlib

import numpy as np
import pytest
import torch

import fronts
from augfuse import _native
from gpu_branch import GpuBranch


def _in_numpy(isa, recipe, sample, index):
    before = _native.active_isa()
    _native.set_isa(isa)
    try:
        return recipe(sample, ids=index, epoch=0)
    finally:
        _native.set_isa(before)


def _in_torch(device, recipe, sample, index):
    tensors = {name: torch.from_numpy(np.array(x, order="K")) for name, x in sample.items()}
    with GpuBranch() if device == "host" else contextlib.nullcontext() as branch:
        moved = {k: x.to("cpu" if device == "host" else device) for k, x in tensors.items()}
        result = recipe(moved, ids=index, epoch=0)
    assert branch is None or branch.calls
    return {name: x.cpu().numpy() for name, x in result.items()}


def _in_dali(device, recipe, sample, index):
    from nvidia.dali import Pipeline, fn

    import augfuse.dali  # noqa: F401

    def fed(array, layout=None):
        node = fn.external_source(lambda: [np.ascontiguousarray(array)], layout=layout)
        return node.gpu() if layout and device == "gpu" else node

    with Pipeline(1, 2, 0 if device == "gpu" else None) as pipeline:
        nodes = {k: fed(x, {3: "DHW", 4: "CDHW"}.get(np.ndim(x))) for k, x in sample.items()}
        result = recipe(nodes, ids=fed(np.array([index])), epoch=fed(np.array([0])))
        pipeline.set_outputs(*result.values())
    return {k: np.array(x.as_cpu()[0]) for k, x in zip(result, pipeline.run(), strict=True)}


RUNNERS = [
    *(pytest.param((_in_numpy, isa), id=isa) for isa in _native.available_isas()),
    pytest.param((_in_torch, "cpu"), id="torch"),
    pytest.param((_in_torch, "host"), id="cuda-on-host"),
    pytest.param((_in_torch, "cuda"), id="torch-gpu", marks=pytest.mark.gpu),
    pytest.param((_in_dali, "cpu"), id="dali", marks=fronts.needs_dali),
    pytest.param((_in_dali, "gpu"), id="dali-gpu", marks=pytest.mark.gpu),
]


@pytest.fixture(params=RUNNERS)
def run(request):
    """run(recipe, sample, id) takes and gives dicts of NumPy arrays."""
    runner, where = request.param
    return lambda recipe, sample, index=0: runner(where, recipe, sample, index)
