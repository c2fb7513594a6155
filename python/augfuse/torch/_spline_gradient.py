"""The spline's backward pass in float64, a band of rows at a time so that memory stays small.

Positions are `basis(p, dst) @ weights`, where `system(dst) @ weights = [src; 0]`. The pass is an
operator of its own, which keeps its loops out of compiled graphs.
"""

import torch
from torch import Tensor
from torch.nn.functional import grid_sample

BAND_TERMS = 1 << 22  # pixels times control points
PADDING_MODES = {"constant": "zeros", "replicate": "border", "reflect": "reflection"}


def _radial(points: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
    """r^2 ln r between each point and knot, and its gradient in the point."""
    offsets = points[:, None] - knots
    squares = offsets.square().sum(-1)
    logarithms = squares.clamp_min(1e-300).log()
    return squares * logarithms / 2, (logarithms + 1)[..., None] * offsets


def _with_one(points: Tensor) -> Tensor:
    return torch.nn.functional.pad(points, (0, 1), value=1.0)


def _output_points(size: tuple[int, ...], normalized: bool, like: Tensor) -> Tensor:
    steps = [torch.arange(extent, dtype=like.dtype, device=like.device) for extent in size]
    if normalized:
        steps = [(2 * step + 1) / len(step) - 1 for step in steps]
    return torch.cartesian_prod(*steps).flip(-1)


def _sample_backward(
    upstream: Tensor,
    image: Tensor,
    src: Tensor,
    dst: Tensor,
    smoothing: Tensor,
    fill: Tensor,
    normalized: bool,
    modes: tuple[str, str],
) -> tuple[Tensor, ...]:
    count = len(dst)
    centre, scale = dst.mean(0), 1 / (dst.amax(0) - dst.amin(0)).norm()
    knots = (dst - centre) * scale
    kernel, kernel_slope = _radial(knots, knots)
    system = dst.new_zeros(count + 3, count + 3)
    system[:count, :count] = kernel + (smoothing * scale**2).expand(count).diag()
    system[:count, count:] = _with_one(knots)
    system[count:, :count] = _with_one(knots).T
    weights = torch.linalg.solve(system, torch.nn.functional.pad(src, (0, 0, 0, 3)))

    points = (_output_points(upstream.shape[1:], normalized, dst) - centre) * scale
    bands = points.split(max(BAND_TERMS // count, 1))
    grid = torch.cat(
        [torch.cat([_radial(band, knots)[0], _with_one(band)], 1) @ weights for band in bands]
    )
    extent = dst.new_tensor([image.shape[2], image.shape[1]])
    if not normalized:
        grid = (2 * grid + 1) / extent - 1
    # A constant border is zero padding of the image less the fill.
    upstream = upstream.double()
    pull_back = torch.func.vjp(
        lambda planes, positions: grid_sample(planes, positions, *modes, align_corners=False),
        image.double()[None] - fill,
        grid.view(1, *upstream.shape[1:], 2),
    )[1]
    by_image, by_grid = pull_back(upstream[None])
    by_position = by_grid.reshape(-1, 2) * (1 if normalized else 2 / extent)

    by_weights, by_knots = torch.zeros_like(weights), torch.zeros_like(knots)
    for band, pull in zip(bands, by_position.split(len(bands[0])), strict=True):
        values, slope = _radial(band, knots)
        by_weights += torch.cat([values, _with_one(band)], 1).T @ pull
        by_knots -= ((pull @ weights[:count].T)[..., None] * slope).sum(0)
    adjoint = torch.linalg.solve(system, by_weights)
    by_system = -(adjoint @ weights.T + weights @ adjoint.T)  # each entry with its mirror image
    by_knots += (by_system[:count, :count, None] * kernel_slope).sum(1)
    by_knots += by_system[:count, count : count + 2]
    by_smoothing = by_system.diagonal()[:count].sum() / 2 * scale**2
    by_fill = upstream.sum() - by_image.sum()
    return by_image[0], adjoint[:count], by_knots * scale, by_smoothing, by_fill


@torch.library.custom_op("augfuse::thin_plate_spline_backward", mutates_args=())
def spline_backward(
    upstream: Tensor,
    image: Tensor,
    src: Tensor,
    dst: Tensor,
    smoothing: Tensor,
    fill: Tensor,
    normalized: bool,
    interpolation: str,
    border: str,
) -> list[Tensor]:
    """Gradients for the image (N, C, H, W) and for each sample's own parameters."""
    inputs = (image, src, dst, smoothing, fill)
    gradients = [value.new_empty(value.shape) for value in inputs]
    modes = interpolation, PADDING_MODES[border]
    for i in range(len(image)):
        results = _sample_backward(
            upstream[i], image[i], src[i], dst[i], smoothing[i], fill[i], normalized, modes
        )
        for gradient, result in zip(gradients, results, strict=True):
            gradient[i] = result
    return gradients


@spline_backward.register_fake
def _(upstream: Tensor, *arguments: object) -> list[Tensor]:
    return [value.new_empty(value.shape) for value in arguments if isinstance(value, Tensor)]
