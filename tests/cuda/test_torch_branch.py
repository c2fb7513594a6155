"""The torch binding's GPU branch, on CPU tensors and the host build of the kernels."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import augfuse as af
from cuda_calls import CALLS
from gpu_branch import GpuBranch


@pytest.fixture
def images():
    return torch.linspace(0, 1, 90).expand(2, 3, 70, 90).contiguous()


@pytest.mark.parametrize("name", CALLS)
def test_it_gives_what_the_cpu_does(name, images):
    with GpuBranch() as branch:
        result = CALLS[name](images)
    assert branch.calls
    torch.testing.assert_close(result, CALLS[name](images), rtol=0, atol=0.01)


@pytest.mark.parametrize("name", CALLS)
def test_training_goes_on_after_a_first_call_under_inference_mode(name, images):
    def validate_and_train():
        with GpuBranch():
            with torch.inference_mode():
                first = CALLS[name](images)
            return first, CALLS[name](images)

    with ThreadPoolExecutor(1) as fresh_thread:
        first, second = fresh_thread.submit(validate_and_train).result()
    assert torch.equal(first, second) and not second.is_inference()


def test_it_is_the_gpus_range_check_that_answers(images):
    recipe = af.Compose([af.RandomInvert(1)], seed=31)
    with GpuBranch():
        for _ in range(4):
            recipe(images)
        recipe(images * 9)
        with pytest.raises(ValueError, match="an earlier image on the GPU"):
            recipe(images)


def test_labels_follow_the_image(images):
    labels = {"mask": (images[:, 0] * 9).long(), "boxes": torch.tensor([[[5.0, 6, 30, 40]]] * 2)}
    recipe = af.Compose([af.RandomResizedCrop(20), af.RandomHorizontalFlip()])
    with GpuBranch():
        result = recipe(images, **labels, ids=[0, 1], epoch=0)
    torch.testing.assert_close(result, recipe(images, **labels, ids=[0, 1], epoch=0))
