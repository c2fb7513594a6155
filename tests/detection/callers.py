"""Every front behind one interface: a list for each field in, and a list for each field out."""

import contextlib

import numpy as np
import pytest
import torch

import fronts
from gpu_branch import GpuBranch


def deep(convert, value):
    return [deep(convert, item) for item in value] if isinstance(value, list) else convert(value)


def in_numpy(isa=None):
    def call(recipe, columns, ids, epoch=0):
        with fronts.NumpyFront(isa).active():
            return {k: list(v) for k, v in recipe(columns, ids=ids, epoch=epoch).items()}

    return call


def in_torch(device, branch=contextlib.nullcontext):
    def call(recipe, columns, ids, epoch=0):
        given = {k: deep(lambda x: torch.tensor(x, device=device), v) for k, v in columns.items()}
        given["image"] = [x.movedim(-1, -3).contiguous() for x in given["image"]]
        with branch():
            result = recipe(given, ids=ids, epoch=epoch)
        result["image"] = [x.movedim(-3, -1) for x in result["image"]]
        return {k: deep(lambda x: x.cpu().numpy(), list(v)) for k, v in result.items()}

    return call


def padded(polygons):
    """DALI's form: rows of NaN part the rings, and fill each object's row."""
    gap = np.full((1, 2), np.nan, np.float32)
    rows = [
        np.concatenate([gap, *(x for ring in rings for x in (ring, gap))]) for rings in polygons
    ]
    array = np.full((len(rows), max(map(len, rows), default=1), 2), np.nan, np.float32)
    for target, row in zip(array, rows, strict=True):
        target[: len(row)] = row
    return array


def unpadded(array):
    parts = (np.split(row, np.flatnonzero(np.isnan(row[:, 0]))) for row in array)
    return [[x[~np.isnan(x[:, 0])] for x in own if np.isfinite(x).any()] for own in parts]


def in_dali(device):
    def call(recipe, columns, ids, epoch=0):
        names = []

        def node_of(name, values):
            is_polygons = name == "polygons" or recipe.field_roles.get(name) == "polygon_masks"
            values = list(map(padded, values)) if is_polygons else values
            layout = {"image": "HWC", "masks": "CHW"}.get(name)
            on_device = name in ("image", "mask", "masks")
            return fronts.feed(
                values, device if on_device else "cpu", None if is_polygons else layout
            )

        def build():
            nodes = {name: node_of(name, values) for name, values in columns.items()}
            who = {"ids": fronts.feed(ids), "epoch": fronts.feed([epoch] * len(ids))}
            result = recipe(nodes, **who)
            names.extend(result)
            return list(result.values())

        outputs = fronts.run_pipeline(len(ids), device, build)
        result = dict(zip(names, outputs, strict=True))
        if "polygons" in result:
            result["polygons"] = list(map(unpadded, result["polygons"]))
        return result

    return call


ALL = [
    *(pytest.param(in_numpy(isa), id=f"numpy-{isa}") for isa in fronts.ISAS),
    pytest.param(in_torch("cpu"), id="torch-cpu"),
    pytest.param(in_torch("cpu", GpuBranch), id="cuda-on-host"),
    pytest.param(in_torch("cuda"), id="torch-cuda", marks=pytest.mark.gpu),
    pytest.param(in_dali("cpu"), id="dali-cpu", marks=fronts.needs_dali),
    pytest.param(in_dali("gpu"), id="dali-gpu", marks=[fronts.needs_dali, pytest.mark.gpu]),
]
