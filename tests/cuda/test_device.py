"""What only a GPU can show: stream order, graph capture and synchronisation."""

import itertools

import numpy as np
import pytest
import torch

import augfuse as af
import augfuse.torch
from cuda_calls import CALLS, RECIPE
from fronts import feed, needs_dali, run_pipeline
from helpers import waves

pytestmark = pytest.mark.gpu

SLEEP_CYCLES = 10**9


@pytest.fixture(params=CALLS)
def call(request):
    return CALLS[request.param]


@pytest.fixture
def images():
    return torch.rand(4, 3, 70, 90, device="cuda")


def test_every_kernel():
    """Small enough for compute-sanitizer."""
    types = (torch.uint8, torch.uint16, torch.float16, torch.bfloat16, torch.float32)
    for dtype, channels, call in itertools.product(types, (1, 3), CALLS.values()):
        ramp = torch.linspace(0, 1, 90).expand(2, channels, 70, 90)
        images = (ramp * (1 if dtype.is_floating_point else 255)).to(dtype).contiguous()
        tolerance = 0.05 if dtype.is_floating_point else 8  # the others test accuracy
        torch.testing.assert_close(
            call(images.cuda()).cpu().float(), call(images).float(), rtol=0.01, atol=tolerance
        )
    bytes_ = torch.randint(99, (2, 3, 70, 92), dtype=torch.uint8)
    assert torch.equal(af.RandomEqualize(1)(bytes_.cuda()).cpu(), af.RandomEqualize(1)(bytes_))
    for dtype in (torch.bool, torch.int16, torch.int32, torch.int64):
        mask = torch.ones(2, 70, 90, dtype=dtype, device="cuda")
        assert af.RandomRoll(p=1)(images.cuda(), mask=mask)["mask"].all()


def test_equalize_on_deep_images():
    images = 0.45 + 0.003 * torch.rand(2, 3, 70, 92)
    torch.testing.assert_close(
        af.RandomEqualize(1)(images.cuda()).cpu(), af.RandomEqualize(1)(images)
    )


def test_a_value_on_another_scale_is_reported_by_the_next_call(images):
    recipe, odd = af.Compose([af.RandomInvert(1)], seed=77), images.clone()
    odd[3, 2, 69, 89] = 9
    with pytest.raises(ValueError, match="an image holds 9"), torch.inference_mode():
        recipe(odd)
    for _ in range(3):
        recipe(images)
    recipe(odd)
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match="an earlier image on the GPU holds 9"):
        recipe(images)


def test_work_is_ordered_on_the_callers_stream_and_never_awaited(call, images):
    expected, late, stream = call(images), torch.zeros_like(images), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        warm = [call(late) for _ in range(3)]  # fills the allocators, which may themselves wait
        del warm
        torch.cuda.synchronize()
        torch.cuda._sleep(SLEEP_CYCLES)
        late.copy_(images)
        result = call(late)
        assert not stream.query()
    stream.synchronize()
    assert torch.equal(result, expected)


def test_queued_calls_keep_their_own_parameters(images):
    gammas = np.linspace(0.5, 2, 200)
    torch.cuda._sleep(SLEEP_CYCLES)
    results = [augfuse.torch.gamma(images, gamma) for gamma in gammas]
    for result, gamma in zip(results, gammas, strict=True):
        torch.testing.assert_close(result, images**gamma, rtol=0, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_graph_capture_raises_and_does_no_harm(call, images):
    expected = call(images)
    with (
        torch.cuda.graph(torch.cuda.CUDAGraph()),
        pytest.raises(RuntimeError, match="cannot be captured"),
    ):
        call(images)
    assert torch.equal(call(images), expected)


def test_another_gpu(call, images):
    if torch.cuda.device_count() < 2:
        pytest.skip("there is only one GPU")
    assert torch.equal(call(images.to(1)).to(0), call(images))


@needs_dali
@pytest.mark.parametrize("dynamic", [True, False])
def test_a_ragged_batch_in_dalis_executors(dynamic, rng):
    images = [waves((60 + 7 * i, 90 - i, 3), np.uint8, rng) for i in range(9)]

    def run(device):
        def build():
            ids = feed(np.arange(9))
            return RECIPE(feed(images, device, "HWC"), ids=ids, epoch=ids)

        return np.stack(run_pipeline(9, device, build, exec_dynamic=dynamic)[0])

    # Only a border, which falls to the fill within a pixel, is steep enough to show 1/32 px.
    error = np.abs(run("gpu") - run("cpu"))
    assert error.max() <= 2 / 32 + 2 / 255 and np.quantile(error, 0.9) <= 2 / 255
