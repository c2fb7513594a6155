"""What a torch user would write without augfuse."""

import torch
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
