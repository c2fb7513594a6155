"""The same work in the peers. Each takes its patch straight from the volume, at any place, which is
quicker than nnU-Net's own way of first cutting a larger one."""

from typing import Any

import numpy as np
from batchgeneratorsv2.transforms.intensity.brightness import MultiplicativeBrightnessTransform
from batchgeneratorsv2.transforms.intensity.contrast import BGContrast, ContrastTransform
from batchgeneratorsv2.transforms.intensity.gamma import GammaTransform
from batchgeneratorsv2.transforms.intensity.gaussian_noise import GaussianNoiseTransform
from batchgeneratorsv2.transforms.noise.gaussian_blur import GaussianBlurTransform
from batchgeneratorsv2.transforms.spatial.low_resolution import SimulateLowResolutionTransform
from batchgeneratorsv2.transforms.spatial.mirroring import MirrorTransform
from batchgeneratorsv2.transforms.spatial.spatial import SpatialTransform
from batchgeneratorsv2.transforms.utils.compose import ComposeTransforms
from batchgeneratorsv2.transforms.utils.random import RandomTransform

TURN = np.radians(30)


def after_geometry() -> list[Any]:
    gains, gammas = BGContrast((0.75, 1.25)), BGContrast((0.7, 1.5))
    steps = [
        (GaussianNoiseTransform((0, 0.1), 1, True), 0.1),
        (GaussianBlurTransform((0.5, 1), False, False, 0.5), 0.2),
        (MultiplicativeBrightnessTransform(gains, False), 0.15),
        (ContrastTransform(gains, True, False), 0.15),
        (SimulateLowResolutionTransform((0.5, 1), False, True, None, None, 0.5), 0.25),
        (GammaTransform(gammas, 1, False, 1, 1), 0.1),
        (GammaTransform(gammas, 0, False, 1, 1), 0.3),
    ]
    return [*(RandomTransform(*step) for step in steps), MirrorTransform((0, 1, 2))]


def batchgenerators(sides: tuple[int, ...], only_warps: bool = False) -> Any:
    chance = 1 if only_warps else 0.2
    geometry = SpatialTransform(
        sides,
        [side // 2 for side in sides],
        random_crop=True,
        p_rotation=chance,
        rotation=(-TURN, TURN),
        p_scaling=chance,
        scaling=(0.7, 1.4),
        p_synchronize_scaling_across_axes=1,
    )
    return geometry if only_warps else ComposeTransforms([geometry, *after_geometry()])


def monai(sides: tuple[int, ...], only_warps: bool = False) -> Any:
    """Its masks go by nearest, which is less work."""
    from monai import transforms as t

    both, chance = ("image", "segmentation"), 1 if only_warps else 0.2
    how = {"mode": ("bilinear", "nearest"), "padding_mode": "zeros"}
    steps = [
        t.RandRotated(both, TURN, TURN, TURN, chance, **how),
        t.RandZoomd(both, chance, 1 / 1.4, 1 / 0.7, keep_size=False, **how),
        t.RandSpatialCropd(both, sides),
        t.SpatialPadd(both, sides),
    ]
    tone = [
        *(t.RandFlipd(both, 0.5, axis) for axis in range(3)),
        t.RandGaussianNoised("image", 0.1),
        t.RandGaussianSmoothd("image", (0.5, 1), (0.5, 1), (0.5, 1), prob=0.1),
        t.RandScaleIntensityd("image", 0.25, 0.15, channel_wise=True),
        t.RandScaleIntensityFixedMeand("image", 0.25, preserve_range=True, prob=0.15),
        t.RandSimulateLowResolutiond("image", 0.125),
        t.RandAdjustContrastd("image", 0.1, (0.7, 1.5), invert_image=True, retain_stats=True),
        t.RandAdjustContrastd("image", 0.3, (0.7, 1.5), retain_stats=True),
    ]
    overrides = {
        key: {"mode": mode, "padding_mode": "zeros", "dtype": np.float32}
        for key, mode in zip(both, how["mode"], strict=True)
    }
    chain = t.Compose(steps + ([] if only_warps else tone), lazy=True, overrides=overrides)
    return chain.set_random_state(0)
