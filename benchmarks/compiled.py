"""The standard recipe beside Kornia under `torch.compile`, which takes minutes to warm up."""

from collections.abc import Iterator

import torch

import augfuse as af
from benchmarks import peers
from benchmarks.harness import OURS, Case, Contender
from benchmarks.inputs import as_float_planes, photos


def cases() -> Iterator[Case]:
    planes, recipe = as_float_planes(photos(8, 512, 512)), af.standard_recipe()
    torch.manual_seed(0)
    kornia = peers.compiled_kornia_recipe(planes)
    contenders = {
        OURS: Contender(lambda: recipe(planes)),
        "Kornia, compiled": Contender(lambda: kornia(planes)),
    }
    yield Case("recipe, float32 CHW, beside compiled Kornia", 8, contenders, draws=24)
