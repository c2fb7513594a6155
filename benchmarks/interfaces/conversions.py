"""The converted pipelines on other sizes, and those that take tensors."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import kornia.augmentation as kornia
import torch
from torchvision.transforms import v2

import augfuse as af
from benchmarks import converted
from benchmarks.harness import OURS, Case, Contender
from benchmarks.inputs import MEAN, STD, as_float_planes, on_each, photos

# The smaller is the least that all their crops fit.
SIZES, BATCH, DRAWS = ((381, 397), (1013, 1531)), 4, 4


def _on_tensors(size: tuple[int, int]) -> dict[str, tuple[Any, list[Any]]]:
    images = photos(BATCH, *size)
    in_torchvision = [
        *(v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)),
        *(v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)),
    ]
    in_kornia = kornia.AugmentationSequential(
        kornia.RandomResizedCrop((224, 224)), kornia.RandomHorizontalFlip(), kornia.RandomAffine(15)
    )
    planes = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()
    return {
        "torchvision v2, on tensors": (v2.Compose(in_torchvision), list(planes)),
        "Kornia, on a batch": (in_kornia, [as_float_planes(images)]),
    }


def cases() -> Iterator[Case]:
    for size in SIZES:
        ending = f", {size[1]}x{size[0]}"
        for case in converted.cases(size):
            yield replace(case, name=case.name + ending, draws=DRAWS)
        for name, (original, inputs) in _on_tensors(size).items():
            contenders = {
                OURS: Contender(on_each(af.convert(original), inputs)),
                "the original": Contender(on_each(original, inputs)),
            }
            yield Case(f"converted: {name}{ending}", BATCH, contenders, draws=3 * DRAWS)
