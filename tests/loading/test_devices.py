"""The loader on a GPU, beside itself on the CPU."""

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from helpers import waves
from loading.data import encode

RECIPE = [af.RandomResizedCrop(48), af.RandomHorizontalFlip()]
# nvJPEG's inverse DCT and libjpeg's each round in their own way.
JPEG_LEVELS = 4


def jpegs(rng, count=8, **options):
    shapes = [(150 + 7 * i, 190 - i, 3) for i in range(count)]
    return [encode(waves(shape, np.uint8, rng), "JPEG", quality=95, **options) for shape in shapes]


def images_of(dataset, recipe=RECIPE, **options):
    batches = [batch["image"] for batch in af.Loader(dataset, 4, recipe, **options)]
    return np.concatenate([batch.cpu().numpy() for batch in batches]).astype(np.int64)


def assert_like_the_cpu(dataset, device, levels, **options):
    error = images_of(dataset, device=device, **options) - images_of(dataset, device="cpu")
    assert np.abs(error).max() <= levels


@pytest.mark.parametrize("subsampling", [0, 2])
def test_jpegs(subsampling, device, rng):
    assert_like_the_cpu(jpegs(rng, subsampling=subsampling), device, JPEG_LEVELS)


@pytest.mark.parametrize("orientation", [3, 6])
def test_turned_jpegs(orientation, device, rng):
    exif = Image.Exif()
    exif[274] = orientation
    assert_like_the_cpu(jpegs(rng, exif=exif), device, JPEG_LEVELS)


def test_16_bits_among_files_that_dali_does_not_decode(device, rng):
    scans = [waves((70, 90, 1), np.uint16, rng)[..., 0] for _ in range(8)]
    files = [encode(scan, "TIFF" if i % 3 else "PNG") for i, scan in enumerate(scans)]
    assert (images_of(files, [], device=device, channels=1)[:, 0] == scans).all()


def test_a_cache(device, tmp_path, rng):
    files, recipe = jpegs(rng), [af.Resize((64, 64)), *RECIPE]
    cached = images_of(files, recipe, device=device, cache=tmp_path, cache_key="waves")
    assert (cached == images_of(files, recipe, device=device)).all()


def test_paddle(device, rng):
    paddle = pytest.importorskip("paddle")
    if device == "cuda" and not paddle.device.cuda.device_count():
        pytest.skip("this Paddle is built without CUDA")
    assert_like_the_cpu(jpegs(rng), device, JPEG_LEVELS, framework="paddle")


@pytest.mark.gpu
def test_batches_may_be_freed_while_a_graph_is_captured(rng):
    batches, total = list(af.Loader(jpegs(rng), 4, RECIPE)), torch.zeros((), device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        batches.clear()
        total += 1
    graph.replay()
    assert total.item() == 1
