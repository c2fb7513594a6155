"""Our gradients against autograd through float64 references."""

import pytest
import torch
from torch.nn import functional

import augfuse.torch
from helpers import lattice


def assert_same_gradients(ours, reference, inputs, device):
    """`inputs` are float64; ours gets the image, which comes first, in float32 on the device."""
    exact = [inputs[0].float().double(), *inputs[1:]]
    exact = [value.clone().requires_grad_() for value in exact]
    given = [inputs[0].float().to(device), *inputs[1:]]
    given = [value.clone().requires_grad_() for value in given]
    output = reference(*exact)
    upstream = torch.randn_like(output)
    expected = torch.autograd.grad(output, exact, upstream, materialize_grads=True)
    actual = torch.autograd.grad(ours(*given), given, upstream.float().to(device))
    for value, got, wanted in zip(given, actual, expected, strict=True):
        assert (got.dtype, got.device) == (value.dtype, value.device)
        scale = wanted.abs().max().item()
        torch.testing.assert_close(got.cpu().double(), wanted, rtol=0, atol=1e-5 * scale + 1e-9)


def uniform(*shape):
    return torch.rand(shape, dtype=torch.float64)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(), (2,)])
def test_gamma(device, shape):
    def reference(image, gamma, gain):
        gamma, gain = gamma.reshape(-1, 1, 1, 1, 1), gain.reshape(-1, 1, 1, 1, 1)
        return 255 * (gain * (image / 255) ** gamma).clamp(0, 1)

    assert_same_gradients(
        lambda *inputs: augfuse.torch.gamma(*inputs, max_value=255),
        reference,
        [255 * uniform(2, 2, 3, 6, 7), 0.5 + uniform(*shape), 1 + uniform(*shape)],
        device,
    )


def test_gamma_is_finite_at_and_below_zero(device):
    image = torch.tensor([[[0.0, -0.1, 1e-44, 0.25, 2.0]]], device=device, requires_grad=True)
    gamma = torch.tensor(0.5, requires_grad=True)
    augfuse.torch.gamma(image, gamma).sum().backward()
    assert image.grad.isfinite().all() and gamma.grad.isfinite()
    assert image.grad[0, 0, [0, 1, 3, 4]].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize(("size", "stack"), [(None, False), ((4, 9), False), ((4, 9), True)])
def test_grid_split(device, size, stack):
    def ours(image):
        tiles = augfuse.torch.grid_split(image, 1, 2, size=size, include_whole=True, stack=stack)
        return torch.cat(tiles.unbind(1) if stack else tiles, -1)

    def reference(image):
        tiles = [image, image[..., :6], image[..., 6:]]
        if size:
            tiles = [
                functional.interpolate(t, size, mode="bilinear", antialias=True) for t in tiles
            ]
        return torch.cat(tiles, -1)

    assert_same_gradients(ours, reference, [uniform(2, 3, 11, 13)], device)


def spline_in_float64(image, src, dst, smoothing, fill, size, normalized, interpolation, border):
    def basis(points):
        squares = (points[:, :, None] - dst[:, None]).square().sum(-1) + 1e-200
        return torch.cat(
            [squares * squares.log() / 2, points, torch.ones_like(points[..., :1])], -1
        )

    dst = dst.expand(len(image), -1, -1)
    count = dst.shape[1]
    upper = basis(dst) + smoothing.reshape(-1, 1, 1) * torch.eye(count, count + 3)
    system = torch.cat([upper, functional.pad(upper[..., count:].mT, (0, 3))], 1)
    weights = torch.linalg.solve(system, functional.pad(src, (0, 0, 0, 3)))
    y, x = torch.meshgrid(torch.arange(size[0]), torch.arange(size[1]), indexing="ij")
    points = torch.stack([x, y], -1).double().reshape(1, -1, 2).expand(len(image), -1, -1)
    if normalized:
        grid = basis((2 * points + 1) / torch.tensor(size[::-1]) - 1) @ weights
    else:
        grid = (2 * basis(points) @ weights + 1) / torch.tensor(image.shape[:1:-1]) - 1
    padding = {"constant": "zeros", "replicate": "border", "reflect": "reflection"}[border]
    grid = grid.reshape(-1, *size, 2)
    return functional.grid_sample(image - fill, grid, interpolation, padding, False) + fill


@pytest.mark.parametrize(
    ("normalized", "interpolation", "border"),
    [
        (False, "bilinear", "constant"),
        (True, "bilinear", "reflect"),
        (False, "bilinear", "replicate"),
        (True, "nearest", "constant"),
    ],
)
def test_spline(device, normalized, interpolation, border):
    options = dict(size=(12, 17), normalized=normalized, interpolation=interpolation, border=border)  # noqa: C408
    dst = torch.from_numpy(lattice((14, 19), 3)) + uniform(9, 2)
    src = dst + 4 * uniform(2, 9, 2) - 2.5
    if normalized:
        src, dst = src / 8 - 1, dst / 8 - 1
    assert_same_gradients(
        lambda image, src, dst, smoothing, fill: augfuse.torch.thin_plate_spline(
            image, src, dst, smoothing=smoothing, fill=fill, **options
        ),
        lambda *inputs: spline_in_float64(*inputs, **options),
        [uniform(2, 3, 14, 19), src, dst, uniform(2) / 10, uniform()],
        device,
    )
