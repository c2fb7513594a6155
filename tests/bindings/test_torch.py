import numpy as np
import pytest
import torch

import augfuse.torch
from helpers import lattice

DST = torch.from_numpy(lattice((20, 28), 3))
SRC = DST + 2 * torch.sin(DST * 7 + 1)
OPERATORS = {
    "gamma": lambda x: augfuse.torch.gamma(x, 0.7),
    "split": lambda x: augfuse.torch.grid_split(x)[3],
    "resize": lambda x: augfuse.torch.grid_split(x, size=(9, 11))[3],
    "spline": lambda x: augfuse.torch.thin_plate_spline(x, SRC, DST),
}


@pytest.fixture
def images(device):
    return torch.rand(2, 3, 20, 28, generator=torch.Generator().manual_seed(0)).to(device)


@pytest.fixture(params=OPERATORS)
def operator(request):
    return OPERATORS[request.param]


def test_channels_last_stays_channels_last(operator, images):
    result = operator(images.contiguous(memory_format=torch.channels_last))
    assert result.is_contiguous(memory_format=torch.channels_last)
    assert operator(images).is_contiguous()
    assert torch.equal(result, operator(images))


def test_views(operator, images):
    for view in (images[:, 1:, 3:, ::2], images.mT, images[:1, :1].expand(3, 3, -1, -1), images[0]):
        assert torch.equal(operator(view), operator(view.contiguous()))


def test_bfloat16_is_the_float32_result_rounded(operator, images):
    assert torch.equal(operator(images.bfloat16()), operator(images.bfloat16().float()).bfloat16())


def test_autocast_keeps_the_type_and_the_values(operator, images, device):
    with torch.autocast(device, torch.bfloat16):
        result = operator(images)
    assert result.dtype == torch.float32
    assert torch.equal(result, operator(images))


def test_parameters_of_any_kind(images, device):
    expected = augfuse.torch.gamma(images, [2.0, 3.0])
    reversed_array = np.array([3, 2])[::-1]
    for gamma in (reversed_array, torch.tensor([2, 3], device=device), torch.tensor([2, 3]).half()):
        assert torch.equal(augfuse.torch.gamma(images, gamma), expected)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_opcheck(images, memory_format):
    image = images.contiguous(memory_format=memory_format).requires_grad_()
    one, zero = torch.tensor(1.1, requires_grad=True), torch.tensor(0.0)
    gamma, src = torch.tensor([0.6, 1.7], requires_grad=True), SRC.clone().requires_grad_()
    ops = torch.ops.augfuse
    for op, arguments in (
        (ops.gamma, (gamma, one, None, None, None)),
        (ops.grid_split, (3, 2, None, True, False, None)),
        (ops.grid_split, (2, 2, [5, 6], True, True, None)),
        (ops.thin_plate_spline, (src, DST, zero, zero, [9, 7], False, "bilinear", "reflect", None)),
    ):
        assert set(torch.library.opcheck(op, (image, *arguments)).values()) == {"SUCCESS"}


def test_compiles_as_one_graph_forward_and_backward(images):
    def chain(image, gamma, src):
        warped = augfuse.torch.thin_plate_spline(image, src, DST, border="replicate")
        tiles = augfuse.torch.grid_split(augfuse.torch.gamma(warped, gamma, 0.9), size=(6, 6))
        return torch.stack(tiles) * 2

    results = []
    # Inductor would spend minutes on the backward pass; the recipes' test goes through it.
    for function in (chain, torch.compile(chain, fullgraph=True, backend="aot_eager")):
        inputs = [x.clone().requires_grad_() for x in (images, torch.tensor([0.8, 1.4]), SRC)]
        output = function(*inputs)
        results.append([output, *torch.autograd.grad(output.square().sum(), inputs)])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-5)


def test_a_failed_allocation_says_so(device):
    huge = torch.zeros(1, 1, 1, 1, device=device).expand(64, 32768, 32768, 32768)
    with pytest.raises(RuntimeError, match="out of memory"):
        augfuse.torch.gamma(huge, 2)


def test_numpys_layout_is_not_warped_along_its_channels():
    with pytest.raises(ValueError, match='20 channels; pass layout="HWC"'):
        augfuse.torch.grid_split(torch.zeros(20, 30, 3))


def test_changing_python_numbers_do_not_recompile(images):
    def adjust(gamma):
        return augfuse.torch.gamma(images, gamma, [gamma / 2, 0.9])

    compiled = torch.compile(adjust, fullgraph=True, backend="aot_eager")
    for step in range(2, 14):  # past torch's limit of eight
        assert torch.equal(compiled(step / 7), adjust(step / 7))


def test_points_may_be_a_list():
    moved = augfuse.torch.warp_points([[1, 2]], DST, DST + 3)
    torch.testing.assert_close(moved.float(), torch.tensor([[4.0, 5.0]]))
