"""The operators inside DALI on one CPU thread, beside PythonFunction and TorchPythonFunction."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

import cv2
import numpy as np
import torch
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.plugin.pytorch import TorchPythonFunction
from nvidia.dali.tensors import TensorCPU, TensorListCPU

import augfuse.dali  # noqa: F401
from augfuse.cli import python_operators
from benchmarks import peers
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import copy_of, gammas, landmarks, photos
from benchmarks.operators import BATCH, SIDE, SPLINE_LEVELS, TILE


def as_batch(samples: Any) -> TensorListCPU:
    if isinstance(samples, TensorListCPU):
        return samples
    if isinstance(samples, list):
        return TensorListCPU([TensorCPU(sample, "HWC") for sample in samples])
    return TensorListCPU(samples, "HWC" if samples.ndim == 4 else None)


def in_dali(graph: Callable[..., Any], *inputs: Any, mark: float | None = None) -> Contender:
    """A pipeline that does all its work inside `run`, on images and their parameters."""
    pipeline = Pipeline(
        len(inputs[0]), 1, None, exec_dynamic=False, exec_async=False, exec_pipelined=False
    )
    with pipeline:
        nodes = [fn.external_source(repeat(as_batch(x)), no_copy=True) for x in inputs]
        outputs = graph(*nodes)
        pipeline.set_outputs(*(outputs if isinstance(outputs, list) else [outputs]))
    return Contender(pipeline.run, lambda results: [np.array(x.as_array()) for x in results], mark)


def python(function: Callable[..., Any], outputs: int = 1) -> Any:
    layouts = ["HWC"] * outputs
    return lambda *x: fn.python_function(
        *x, function=function, num_outputs=outputs, output_layouts=layouts
    )


def torch_python(function: Callable[..., Any], **options: Any) -> Any:
    operator = TorchPythonFunction(function, **options)
    operator.stream = "unused"  # or it opens a CUDA stream, even to run on the CPU
    return operator


def with_torch(function: Callable[..., torch.Tensor]) -> Any:
    """Runs a function of float NCHW batches as a TorchPythonFunction on uint8 HWC samples."""

    def on_batch(images: list[torch.Tensor], *parameters: list[torch.Tensor]) -> list[torch.Tensor]:
        planes = torch.stack(images).permute(0, 3, 1, 2) / 255
        result = function(planes, *map(torch.stack, parameters))
        return list(result.mul_(255).round_().byte().permute(0, 2, 3, 1).contiguous())

    return torch_python(on_batch, batch_processing=True, output_layouts=["HWC"])


def whole_image_spline(image: Any, src: Any, dst: Any) -> Any:
    """The same float32 code, without the bands that keep it in the cache."""
    maps = python_operators.spline_maps(src, dst, *image.shape[:2], band_rows=len(image))
    return cv2.remap(image, *maps, cv2.INTER_LINEAR)


def spline() -> Case:
    inputs = photos(BATCH, SIDE, SIDE), *landmarks(BATCH)
    contenders = {
        OURS: in_dali(
            lambda x, src, dst: fn.augfuse.thin_plate_spline(x, src=src, dst=dst, normalized=True),
            *inputs,
        ),
        "PythonFunction": in_dali(python(python_operators.thin_plate_spline), *inputs, mark=20),
        "PythonFunction, whole-image NumPy": in_dali(python(whole_image_spline), *inputs),
        "TorchPythonFunction": in_dali(with_torch(peers.kornia_spline), *inputs),
        FLOOR: copy_of(inputs[0]),
    }
    return Case("DALI spline, uint8 HWC, 4x4 points", BATCH, contenders, (SPLINE_LEVELS, 0.1))


def gamma() -> Case:
    inputs = photos(BATCH, SIDE, SIDE), gammas(BATCH)
    contenders = {
        OURS: in_dali(lambda x, gamma: fn.augfuse.gamma(x, gamma=gamma), *inputs),
        "PythonFunction": in_dali(python(python_operators.gamma), *inputs),
        "TorchPythonFunction": in_dali(
            with_torch(lambda x, g: x.pow_(g.view(-1, 1, 1, 1))), *inputs
        ),
        FLOOR: copy_of(inputs[0]),
    }
    return Case("DALI gamma, uint8 HWC", BATCH, contenders, (1, 0.01))


def split_and_resize() -> Case:
    def split_in_python(images: Any) -> list[Any]:
        parts = [images, *python(python_operators.quarters, 4)(images)]
        return [fn.resize(x, size=TILE, interp_type=types.INTERP_TRIANGULAR) for x in parts]

    def all_in_torch(image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        parts = peers.whole_and_quarters(image[None].permute(0, 3, 1, 2))
        return tuple(peers.resize(x, TILE)[0].permute(1, 2, 0).contiguous() for x in parts)

    images = photos(BATCH, 480, 640)
    contenders = {
        OURS: in_dali(lambda x: fn.augfuse.grid_split(x, size=TILE, include_whole=True), images),
        "PythonFunction, fn.resize": in_dali(split_in_python, images, mark=7),
        "TorchPythonFunction": in_dali(
            torch_python(all_in_torch, num_outputs=5),
            images,
        ),
        FLOOR: copy_of(images),
    }
    # DALI's filter has a slightly different width and repeats the edge pixel.
    return Case("DALI 640x480 to whole and 2x2 tiles of 224x224", BATCH, contenders, (24, 0.5))


def cases() -> Iterator[Case]:
    yield spline()
    yield gamma()
    yield split_and_resize()
