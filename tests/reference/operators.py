"""Each function takes one HWC image and returns float64."""

import numpy as np
import torch
from scipy.interpolate import RBFInterpolator


def white(dtype):
    return float(np.iinfo(dtype).max) if np.issubdtype(dtype, np.integer) else 1.0


def gamma(image, gamma, gain=1.0, max_value=None):
    top = max_value or white(image.dtype)
    return top * np.clip(gain * np.maximum(image.astype(np.float64) / top, 0) ** gamma, 0, 1)


def _planes(image):
    return torch.from_numpy(np.array(image, np.float64)).permute(2, 0, 1)[None]


def resize(image, size, mode="bilinear"):
    # Torch's antialiasing goes wrong for an output one pixel wide, so columns go through rows.
    result = _planes(image)
    for length in size:
        result = torch.nn.functional.interpolate(
            result.repeat(1, 1, 1, 2),
            (length, 2 * result.shape[3]),
            mode=mode,
            antialias=True,
        )[..., : result.shape[3]].transpose(2, 3)
    return result[0].permute(1, 2, 0).numpy()


def tiles(image, rows, cols):
    height, width = image.shape[:2]
    return [
        image[i * height // rows : (i + 1) * height // rows][
            :, j * width // cols : (j + 1) * width // cols
        ]
        for i in range(rows)
        for j in range(cols)
    ]


def pixel_grid(size):
    """(H, W, 2) of (x, y)."""
    return np.stack(np.meshgrid(np.arange(size[1]), np.arange(size[0])), -1).astype(np.float64)


def to_normalized(points, size):
    return (2 * points + 1) / np.array(size[::-1]) - 1


def to_pixels(points, size):
    return ((points + 1) * np.array(size[::-1]) - 1) / 2


def spline(src, dst, points, smoothing=0.0):
    fit = RBFInterpolator(dst, src, kernel="thin_plate_spline", smoothing=smoothing)
    return fit(points.reshape(-1, 2)).reshape(points.shape)


def spline_positions(src, dst, in_size, size=None, normalized=False, smoothing=0.0):
    grid = pixel_grid(size or in_size)
    if not normalized:
        return spline(src, dst, grid, smoothing)
    return to_pixels(spline(src, dst, to_normalized(grid, size or in_size), smoothing), in_size)


def sample(image, positions, interpolation="bilinear", border="constant", fill=0.0):
    padding = {"constant": "zeros", "replicate": "border", "reflect": "reflection"}[border]
    grid = torch.from_numpy(to_normalized(positions, image.shape[:2]))[None]
    result = torch.nn.functional.grid_sample(
        _planes(image) - fill, grid, interpolation, padding, align_corners=False
    )
    return result[0].permute(1, 2, 0).numpy() + fill
