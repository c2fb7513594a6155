"""One recipe on the same samples in NumPy, torch and DALI, on one thread."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from nvidia.dali.tensors import TensorCPU, TensorListCPU

import augfuse as af
from benchmarks.dali_operators import in_dali
from benchmarks.harness import OURS, Contender
from benchmarks.inputs import on_each

Sample = dict[str, Any]


def _as_tensors(sample: Sample, layout: str) -> Sample:
    tensors = {name: torch.from_numpy(array) for name, array in sample.items()}
    if layout == "HWC":
        tensors["image"] = tensors["image"].permute(2, 0, 1).contiguous()
    return tensors


def _columns(samples: list[Sample]) -> dict[str, list[Any]]:
    return {name: [sample[name] for sample in samples] for name in samples[0]}


def _called(recipe: af.Step, samples: list[Sample]) -> Callable[[], Any]:
    """One sample a call, as in a `Dataset`, unless they need partners."""
    if recipe.program.draws_mosaic or recipe.program.mixes:
        return on_each(recipe, [_columns(samples)])
    return on_each(recipe, samples)


def _in_dali(recipe: af.Step, samples: list[Sample], layout: str) -> Callable[[], Any]:
    layouts = {"image": layout, "mask": layout.replace("C", ""), "masks": "CHW"}
    columns = _columns(samples)
    batches = [
        TensorListCPU([TensorCPU(np.ascontiguousarray(x), layouts.get(name, "")) for x in column])
        for name, column in columns.items()
    ]

    def graph(*nodes: Any) -> list[Any]:
        return list(recipe(dict(zip(columns, nodes, strict=True))).values())

    run = in_dali(graph, *batches).run
    for _ in range(3):  # from then on, the outputs' memory is reused
        run()
    return run


def in_each_front(recipe: af.Step, samples: list[Sample], layout: str) -> dict[str, Contender]:
    return {
        OURS: Contender(_called(recipe, samples)),
        "ours in torch": Contender(_called(recipe, [_as_tensors(x, layout) for x in samples])),
        "ours in DALI": Contender(_in_dali(recipe, samples, layout)),
    }
