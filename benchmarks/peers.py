"""What a torch user would write without augfuse."""

from typing import Any

import torch
from kornia import augmentation
from kornia.geometry import transform
from torch import Tensor

from augfuse.cli import python_operators


def kornia_spline(images: Tensor, src: Tensor, dst: Tensor) -> Tensor:
    return transform.warp_image_tps(images, dst, *transform.get_tps_transform(dst, src))


def spline_grid(src: Tensor, dst: Tensor, height: int, width: int) -> Tensor:
    """The grid for `grid_sample`."""
    pairs = zip(src.cpu().numpy(), dst.cpu().numpy(), strict=True)
    maps = [torch.from_numpy(python_operators.spline_maps(*pair, height, width)) for pair in pairs]
    grid = (2 * torch.stack(maps).permute(0, 2, 3, 1) + 1) / torch.tensor([width, height]) - 1
    return grid.contiguous().to(src.device)


def whole_and_quarters(images: Tensor) -> list[Tensor]:
    return [images, *(tile for half in images.chunk(2, -2) for tile in half.chunk(2, -1))]


def resize(images: Tensor, size: tuple[int, int]) -> Tensor:
    return torch.nn.functional.interpolate(images, size, mode="bilinear", antialias=True)


def kornia_recipe() -> torch.nn.Module:
    """The standard recipe. Kornia picks among alternatives once for the batch."""
    k = augmentation
    return k.ImageSequential(
        k.RandomHorizontalFlip(p=0.5),
        k.RandomVerticalFlip(p=0.5),
        k.ImageSequential(
            k.RandomAffine(degrees=20, translate=(0.1, 0.1), scale=(0.8, 1.2), shear=20, p=0.8),
            k.RandomThinPlateSpline(scale=0.25, p=0.8),
            random_apply=1,
        ),
        k.ImageSequential(
            k.RandomGamma(gamma=(0.5, 1.5), gain=(0.5, 1.2), p=0.5),
            k.RandomContrast(contrast=(0.8, 1.2), p=0.5),
            k.RandomBrightness(brightness=(0.8, 1.2), p=0.5),
            random_apply=1,
        ),
    )


def albumentations_recipe() -> Any:
    """The nearest chain. Its OneOf always applies its choice, so the probability moves outside."""
    import albumentations as a

    affine = a.Affine(
        rotate=(-20, 20),
        translate_percent=(-0.1, 0.1),
        scale=(0.8, 1.2),
        keep_ratio=True,
        shear={"x": (-20, 20), "y": (0, 0)},
    )
    spline = a.ThinPlateSpline(scale_range=(0.125, 0.125), num_control_points=2)  # its fewest
    tones = [
        a.RandomGamma((50, 150)),
        a.RandomBrightnessContrast(0, 0.2),
        a.RandomBrightnessContrast(0.2, 0),
    ]
    return a.Compose(
        [a.HorizontalFlip(), a.VerticalFlip(), a.OneOf([affine, spline], 0.8), a.OneOf(tones, 0.5)],
        seed=0,
    )
