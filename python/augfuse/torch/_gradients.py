"""Backward passes, composed of torch operators and computed in at least float32."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from augfuse import _native
from augfuse.torch._axes import Axes
from augfuse.torch._library import library
from augfuse.torch._spline_gradient import spline_backward


def _keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    tensors = [value for value in inputs if isinstance(value, Tensor)]
    ctx.save_for_backward(*tensors)
    ctx.options = inputs[len(tensors) :]


def _like(gradient: Tensor, parameter: Tensor) -> Tensor:
    """Sums per-sample gradients into those of a parameter that the batch may share."""
    return gradient.sum_to_size(parameter.shape).to(parameter)


def _gamma_backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    image, gamma, gain = ctx.saved_tensors
    min_value, max_value, layout = ctx.options
    black = min_value or 0.0
    span = (1.0 if max_value is None else max_value) - black
    axes = Axes.of(image, layout)
    exponent, factor = (
        parameter.to(image.device, torch.float32).reshape(-1, 1, 1, 1)
        for parameter in (gamma, gain)
    )
    ratio = (axes.to_planes(image).float() - black) / span
    # At and below zero the output is flat, and the true slope from above can be infinite.
    sloped = (ratio > 0) | ((ratio == 0) & (exponent == 1))
    sloped &= factor * ratio.clamp_min(0) ** exponent <= 1
    upstream = torch.where(sloped, axes.to_planes(upstream).float(), 0)
    base = torch.where(sloped & (ratio > 0), ratio, 1)
    by_gain = upstream * span * torch.where(ratio > 0, base**exponent, 0)

    needs_image, needs_gamma, needs_gain = ctx.needs_input_grad[:3]
    by_image = by_gamma = None
    if needs_image:
        slope = factor * exponent * base ** (exponent - 1)
        by_image = axes.from_planes(upstream * slope, image).to(image.dtype)
    if needs_gamma:
        by_gamma = _like((by_gain * factor * base.log()).sum((1, 2, 3)), gamma)
    by_factor = _like(by_gain.sum((1, 2, 3)), gain) if needs_gain else None
    return by_image, by_gamma, by_factor, None, None, None


def _resize_backward(upstream: Tensor, size: tuple[int, int]) -> Tensor:
    """Resizing is linear, so its gradient is the same at any image of `size`."""

    def resize(planes: Tensor) -> Tensor:
        return interpolate(planes, upstream.shape[2:], mode="bilinear", antialias=True)

    pull_back = torch.func.vjp(resize, upstream.new_zeros((*upstream.shape[:2], *size)))[1]
    gradient: Tensor = pull_back(upstream)[0]
    return gradient


def _grid_split_backward(ctx: Any, upstream: list[Tensor]) -> tuple[Tensor | None, ...]:
    (image,) = ctx.saved_tensors
    rows, cols, size, include_whole, stack, layout = ctx.options
    axes = Axes.of(image, layout)
    total = torch.zeros_like(axes.to_planes(image), dtype=torch.float32)
    tiles = upstream[0].unbind(axes.leading) if stack else upstream
    parts = _native.grid_edges(*axes.size(image), rows, cols, include_whole)
    for tile, (top, bottom, left, right) in zip(tiles, parts, strict=True):
        planes = axes.to_planes(tile).float()
        if size:
            planes = _resize_backward(planes, (bottom - top, right - left))
        total[..., top:bottom, left:right] += planes
    by_image = axes.from_planes(total, image).to(image.dtype)
    return by_image, None, None, None, None, None, None


def _tile_backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    (image,) = ctx.saved_tensors
    _size, overlap, _fill, layout = ctx.options
    size = Axes.of(image, layout).size(image)
    total = torch.ops.augfuse.merge(upstream.float(), size, overlap, "sum", layout)
    return total.to(image.dtype), None, None, None, None


def _merge_backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    (tiles,) = ctx.saved_tensors
    image_size, overlap, window, layout = ctx.options
    axes, first = Axes.of_tiles(tiles, layout)
    size = list(map(int, axes.size(first)))
    weights = torch.tensor(_native.tile_weights(size, window), device=tiles.device)
    if window != "sum":
        for_each_tile = weights.expand(tiles.shape[axes.leading], *size)
        totals = torch.ops.augfuse.merge(for_each_tile, image_size, overlap, "sum", None)
        upstream = upstream / axes.spread(totals)
    shares = torch.ops.augfuse.tile(upstream, size, overlap, 0, layout)
    return (shares * axes.spread(weights)).to(tiles.dtype), None, None, None, None


def _spline_backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    image, *parameters = ctx.saved_tensors
    _size, normalized, interpolation, border, layout = ctx.options
    axes = Axes.of(image, layout)
    planes = axes.to_planes(image)
    batch = planes.shape[0]
    src, dst, smoothing, fill = (value.to(image.device, torch.float64) for value in parameters)
    by_image, *by_parameters = spline_backward(
        axes.to_planes(upstream),
        planes,
        src.expand(batch, -1, -1),
        dst.expand(batch, -1, -1),
        smoothing.expand(batch),
        fill.expand(batch),
        normalized,
        interpolation,
        border,
    )
    gradients = [axes.from_planes(by_image, image), *map(_like, by_parameters, parameters)]
    wanted = zip(gradients, ctx.needs_input_grad, strict=False)
    return *(value if needed else None for value, needed in wanted), *[None] * len(ctx.options)


for _name, _backward in (
    ("gamma", _gamma_backward),
    ("grid_split", _grid_split_backward),
    ("tile", _tile_backward),
    ("merge", _merge_backward),
    ("thin_plate_spline", _spline_backward),
):
    torch.library.register_autograd(
        f"augfuse::{_name}", _backward, setup_context=_keep_inputs, lib=library
    )
