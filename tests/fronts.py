"""Every front and device behind one interface: NumPy arrays in NHWC, in and out."""

import contextlib
import dataclasses
import importlib.util
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

import augfuse.numpy
import augfuse.numpy._recipe
import augfuse.torch
from augfuse import _native

BUILD = Path(os.environ.get("AUGFUSE_BUILD_DIR", Path(__file__).parents[1] / "build" / "dev"))
sys.path.append(str(BUILD / "tests" / "native"))

HAS_DALI = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali")
if HAS_DALI:
    from nvidia.dali import Pipeline, fn

    import augfuse.dali

needs_dali = pytest.mark.skipif(not HAS_DALI, reason="DALI is not installed")
needs_dali_builtins = pytest.mark.skipif(
    not HAS_DALI or not hasattr(fn, "readers"), reason="DALI's built-in operators are missing"
)
ERRORS = (ValueError, RuntimeError)
IDENTITIES = {"ids", "epoch", "view"}
ITEM_RANKS = {"gamma": 0, "gain": 0, "smoothing": 0, "fill": 0, "src": 2, "dst": 2}


def map_result(convert, result):
    return [convert(part) for part in result] if isinstance(result, list) else convert(result)


class Front:
    def gamma(self, images, gamma, gain=1.0, **options):
        return self.call("gamma", images, gamma=gamma, gain=gain, **options)

    def grid_split(self, images, rows=2, cols=2, **options):
        return self.call("grid_split", images, rows=rows, cols=cols, **options)

    def thin_plate_spline(self, images, src, dst, **options):
        return self.call("thin_plate_spline", images, src=src, dst=dst, **options)


class NumpyFront(Front):
    def __init__(self, isa=None):
        self.isa = isa

    @contextlib.contextmanager
    def active(self):
        before = _native.active_isa()
        _native.set_isa(self.isa or before)
        try:
            yield
        finally:
            _native.set_isa(before)

    def call(self, name, images, **arguments):
        with self.active():
            return getattr(augfuse.numpy, name)(images, **arguments)

    def recipe(self, recipe, images, **arguments):
        with self.active():
            return recipe(images, **arguments)


class HostCudaFront(NumpyFront):
    """The CUDA launch plan and kernel bodies, run on the host."""

    @contextlib.contextmanager
    def active(self):
        import host_cuda

        with (
            mock.patch.object(augfuse.numpy, "_native", host_cuda),
            mock.patch.object(augfuse.numpy._recipe, "_native", host_cuda),
        ):
            yield


class TorchFront(Front):
    def __init__(self, device):
        self.device = device

    def to_torch(self, images):
        return torch.from_numpy(np.moveaxis(images, -1, -3).copy()).to(self.device)

    def to_numpy(self, tensor):
        assert tensor.device.type == self.device
        return np.moveaxis(tensor.cpu().numpy(), -3, -1)

    def call(self, name, images, **arguments):
        result = getattr(augfuse.torch, name)(self.to_torch(images), **arguments)
        return map_result(self.to_numpy, result)

    def recipe(self, recipe, images, **arguments):
        def to_device(array):
            return torch.from_numpy(array.copy()).to(self.device)

        labels = arguments.keys() - IDENTITIES
        has_channels = {
            key: isinstance(value, np.ndarray) and value.shape[:-1] == images.shape[:-1]
            for key, value in {"image": images, **arguments}.items()
        }
        for key in labels:
            arguments[key] = map_result(
                self.to_torch if has_channels[key] else to_device, arguments[key]
            )
        result = recipe(self.to_torch(images), **arguments)
        if not isinstance(result, dict):
            return map_result(self.to_numpy, result)
        return {
            key: map_result(
                self.to_numpy if has_channels.get(key) else lambda x: x.cpu().numpy(), value
            )
            for key, value in result.items()
        }


def feed(samples, device="cpu", layout=None):
    batch = [np.array(sample, order="C") for sample in samples]
    node = fn.external_source(source=lambda: batch, layout=layout)
    return node.gpu() if device == "gpu" else node


def run_pipeline(batch_size, device, build, **options):
    """Runs the nodes that `build` returns once. Gives a list of samples for each."""
    pipeline = Pipeline(
        batch_size, 2, device_id=0 if device == "gpu" else None, prefetch_queue_depth=1, **options
    )
    with pipeline:
        nodes = build()
        pipeline.set_outputs(*(nodes if isinstance(nodes, (list, tuple)) else [nodes]))
    return [[np.array(sample) for sample in output.as_cpu()] for output in pipeline.run()]


class DaliFront(Front):
    def __init__(self, device):
        self.device = device

    def call(self, name, images, **arguments):
        if name == "gamma" and images.dtype.kind == "f":
            arguments.setdefault("max_value", 1.0)

        def build():
            for key in ITEM_RANKS.keys() & arguments.keys():
                value = np.asarray(arguments[key], np.float64)
                shared = value.ndim == ITEM_RANKS[key]
                arguments[key] = feed([value] * len(images) if shared else value)
            layout = "FHWC" if images.ndim == 5 else "HWC"
            return getattr(fn.augfuse, name)(feed(images, self.device, layout), **arguments)

        outputs = [np.stack(samples) for samples in run_pipeline(len(images), self.device, build)]
        return outputs if name == "grid_split" and not arguments.get("stack") else outputs[0]

    def recipe(self, recipe, images, **arguments):
        if images.dtype.kind == "f" and recipe.max_value is None:
            recipe = dataclasses.replace(recipe, max_value=1.0)
        slots = {}

        def build():
            nodes = {
                key: feed(value, self.device)
                if key not in IDENTITIES
                else feed(np.broadcast_to(value, len(images)))
                for key, value in arguments.items()
            }
            result = recipe(
                feed(images, self.device, "FHWC" if images.ndim == 5 else "HWC"), **nodes
            )
            outputs = []
            for key, value in (result if isinstance(result, dict) else {"image": result}).items():
                slots[key] = map_result(
                    lambda node: outputs.append(node) or len(outputs) - 1, value
                )
            return outputs

        outputs = run_pipeline(len(images), self.device, build)
        result = {
            key: outputs[slot]
            if isinstance(arguments.get(key.removesuffix("_visible")), list)
            else map_result(lambda index: np.stack(outputs[index]), slot)
            for key, slot in slots.items()
        }
        return result if len(result) > 1 else result["image"]


ISAS = _native.available_isas()
NUMPY_FRONTS = [
    *(pytest.param(NumpyFront(isa), id=f"numpy-{isa}") for isa in ISAS),
    pytest.param(HostCudaFront(), id="cuda-on-host"),
]
TORCH_FRONTS = [
    pytest.param(TorchFront("cpu"), id="torch-cpu"),
    pytest.param(TorchFront("cuda"), id="torch-cuda", marks=pytest.mark.gpu),
]
FRAMEWORK_FRONTS = [
    *TORCH_FRONTS,
    pytest.param(DaliFront("cpu"), id="dali-cpu", marks=needs_dali),
    pytest.param(DaliFront("gpu"), id="dali-gpu", marks=[needs_dali, pytest.mark.gpu]),
]
