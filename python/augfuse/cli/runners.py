"""Runs a recipe on NHWC or NCDHW arrays through any front and device, for `augfuse selftest`."""

import contextlib
import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.transforms import Compose

Fields = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """The inputs are already on the device. Each function waits until its work is done."""

    run: Callable[[], Any]
    copy: Callable[[], Any]
    result: Callable[[], Any]  # the last field, as NumPy would give it


@dataclass(frozen=True)
class Runner:
    name: str
    on_gpu: bool
    prepare: Callable[[Compose, Fields, Any], Job]


def _layout_of(fields: Fields) -> str:
    return "CDHW" if fields["image"].ndim == 5 else "HWC"


def in_numpy(recipe: Compose, fields: Fields, ids: Any) -> Job:
    def run() -> Any:
        return list(recipe(fields, ids=ids, epoch=0).values())[-1]

    return Job(run, lambda: [array.copy() for array in fields.values()], run)


def _in_torch(device: str, recipe: Compose, fields: Fields, ids: Any) -> Job:
    import torch

    tensors = {name: torch.from_numpy(array).to(device) for name, array in fields.items()}

    def awaited(result: Any) -> Any:
        if device == "cuda":
            torch.cuda.synchronize()
        return result

    def run() -> Any:
        result = recipe(tensors, ids=ids, epoch=0, layout=f"N{_layout_of(fields)}")
        return awaited(list(result.values())[-1])

    return Job(
        run, lambda: awaited([x.clone() for x in tensors.values()]), lambda: run().cpu().numpy()
    )


def _in_dali(device: str, recipe: Compose, fields: Fields, ids: Any) -> Job:
    from nvidia.dali import Pipeline, fn

    def pipeline(build: Callable[[], list[Any]]) -> Callable[[], Any]:
        gpu = 0 if device == "gpu" else None
        with Pipeline(len(ids), 1, gpu, prefetch_queue_depth=1, exec_dynamic=False) as made:
            made.set_outputs(*build())
        return made.run  # type: ignore[no-any-return]

    def fed(batch: Any, **options: Any) -> Any:
        return fn.external_source(lambda: batch, **options)

    def uploads() -> list[Any]:
        nodes = [fed(array, layout=_layout_of(fields)) for array in fields.values()]
        return [node.gpu() for node in nodes] if device == "gpu" else nodes

    upload = pipeline(uploads)  # which owns the memory of `staged`
    staged = dict(zip(fields, upload(), strict=True))

    def sources(no_copy: bool) -> Fields:
        return {
            name: fed(batch, device=device, no_copy=no_copy, layout=_layout_of(fields))
            for name, batch in staged.items()
        }

    run = pipeline(lambda: list(recipe(sources(True), ids=fed(ids), epoch=fed(0 * ids)).values()))
    copy = pipeline(lambda: list(sources(False).values()))

    def result(_owner: Any = upload) -> Any:
        return np.array(run()[-1].as_cpu().as_array())

    return Job(run, copy, result)


def installed_runners() -> list[Runner]:
    runners = [Runner("NumPy", False, in_numpy)]
    with contextlib.suppress(ImportError):  # the report's heading says why
        importlib.import_module("augfuse.torch")
        runners.append(Runner("torch CPU", False, functools.partial(_in_torch, "cpu")))
        if importlib.import_module("torch").cuda.is_available():
            runners.append(Runner("torch GPU", True, functools.partial(_in_torch, "cuda")))
    with contextlib.suppress(ImportError):
        importlib.import_module("augfuse.dali")
        runners.append(Runner("DALI CPU", False, functools.partial(_in_dali, "cpu")))
        if _install.gpu_is_usable():
            runners.append(Runner("DALI GPU", True, functools.partial(_in_dali, "gpu")))
    return runners
