"""nnU-Net's recipe on small and on thick-sliced scans, and each step of volumes alone."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from monai import transforms as monai

import augfuse as af
from benchmarks.harness import Case, Contender
from benchmarks.inputs import on_each
from benchmarks.interfaces.fronts import in_each_front
from benchmarks.volumes import peers
from benchmarks.volumes.rows import scan

# A scan's channels, sides and order in memory, and its patch. nibabel gives Fortran's order.
SCANS = (
    (1, (43, 61, 47), "C", (40, 56, 40)),
    (2, (37, 331, 307), "C", (20, 256, 224)),
    (1, (101, 150, 133), "F", (64, 96, 80)),
)
STEP_SIDES, BOTH = (75, 141, 117), ("image", "segmentation")
MODES = {"mode": ("bilinear", "nearest"), "padding_mode": "zeros"}


def _case(
    name: str, recipe: af.Step, scans: list[tuple[Any, Any]], theirs: dict[str, Any], draws: int
) -> Case:
    contenders = in_each_front(recipe, [{"image": x, "mask": mask} for x, mask in scans], "CDHW")
    tensors = [(torch.from_numpy(image), torch.from_numpy(mask[None])) for image, mask in scans]
    given = [dict(zip(BOTH, pair, strict=True)) for pair in tensors]
    contenders |= {peer: Contender(on_each(call, given)) for peer, call in theirs.items()}
    return Case(f"volumes: {name}", len(scans), contenders, draws=draws)


def _by_keywords(transform: Any) -> Callable[[dict[str, Any]], Any]:
    """batchgeneratorsv2 may write into its input."""
    return lambda sample: transform(**sample | {"image": sample["image"].clone()})


def _steps() -> dict[af.Step, dict[str, Any]]:
    v, turn, size = af.volumes, peers.TURN, (64, 96, 96)
    blur, low = peers.GaussianBlurTransform, peers.SimulateLowResolutionTransform
    gamma = peers.GammaTransform(peers.BGContrast((0.7, 1.5)), 0, False, 1, 0)

    def flipped(sample: dict[str, Any]) -> Any:
        return [x.flip(1, 2, 3) for x in sample.values()]

    def turned(sample: dict[str, Any]) -> Any:
        return [x.rot90(np.random.randint(4), (2, 3)).contiguous() for x in sample.values()]

    def standardised(sample: dict[str, Any]) -> Any:
        image = sample["image"].numpy()
        return (image - image.mean()) / image.std()

    return {
        v.RandomRotation(30, p=1): {
            "MONAI": monai.RandRotated(BOTH, turn, turn, turn, 1, dtype=np.float32, **MODES)
        },
        v.RandomZoom((0.7, 1.4), p=1): {
            "MONAI": monai.RandZoomd(BOTH, 1, 0.7, 1.4, ("trilinear", "nearest"), "constant")
        },
        v.RandomElastic(p=1): {"MONAI": monai.Rand3DElasticd(BOTH, (5, 8), (100, 200), prob=1)},
        v.Resize(size): {"MONAI": monai.Resized(BOTH, size, mode=("trilinear", "nearest"))},
        v.RandomFlip(p=1): {"torch": flipped},
        v.RandomRotate90(): {"torch": turned},
        v.GaussianBlur((0.5, 1), p=1): {
            "MONAI": monai.RandGaussianSmoothd("image", (0.5, 1), (0.5, 1), (0.5, 1), prob=1),
            "batchgeneratorsv2": _by_keywords(blur((0.5, 1), False, False, 1)),
        },
        v.RandomLowResolution((0.5, 1), p=1): {
            "MONAI": monai.RandSimulateLowResolutiond("image", 1),
            "batchgeneratorsv2": _by_keywords(low((0.5, 1), False, True, None, None, 1)),
        },
        v.ZScore(): {"NumPy": standardised, "MONAI": monai.NormalizeIntensityd("image")},
        af.RandomGamma((0.7, 1.5), p=1): {"batchgeneratorsv2": _by_keywords(gamma)},
    }


def cases() -> Iterator[Case]:
    for channels, sides, order, patch in SCANS:
        whole = peers.batchgenerators(patch)
        theirs = {
            "batchgeneratorsv2": lambda sample, whole=whole: whole(**sample),
            "MONAI": peers.monai(patch),
        }
        name = f"nnunet, {channels}x{'x'.join(map(str, patch))}" + " in Fortran's order" * (
            order == "F"
        )
        image, mask = (np.asarray(x, order=order) for x in scan(channels, 5, sides))
        yield _case(name, af.presets.nnunet(patch), [(image, mask)] * 8, theirs, 10)
    for step, theirs in _steps().items():
        recipe = af.Compose([step], volumes=True)
        yield _case(type(step).__name__, recipe, [scan(1, 5, STEP_SIDES)], theirs, 10)
