"""The standard recipe beside Kornia under `torch.compile`, which takes minutes to warm up.

It runs on the GPU if there is one.
"""

from collections.abc import Iterator

import torch

import augfuse as af
from benchmarks import peers
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import as_float_planes, copy_of, photos


def cases() -> Iterator[Case]:
    device, count, side = ("cuda", 256, 224) if torch.cuda.is_available() else ("cpu", 8, 512)
    planes, recipe = as_float_planes(photos(count, side, side), device), af.standard_recipe()
    torch.manual_seed(0)
    eager, compiled = (
        peers.kornia_recipe().to(device),
        torch.compile(peers.kornia_recipe().to(device)),
    )
    for _ in range(40):  # until every branch is compiled
        compiled(planes)
    contenders = {
        OURS: Contender(lambda: recipe(planes)),
        "Kornia": Contender(lambda: eager(planes)),
        "Kornia, compiled": Contender(lambda: compiled(planes)),
        FLOOR: copy_of(planes),
    }
    name = f"recipe, {count} of {side}x{side} float32, {device}"
    with torch.compiler.set_stance("eager_on_recompile"):  # compiling is never timed
        yield Case(name, count, contenders, on_gpu=planes.is_cuda, draws=100)
