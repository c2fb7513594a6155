"""Moves many arrays between the host and a device with few copies and at most one wait."""

import contextlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

ALIGNMENT = 256


class Parcel:
    """Arrays end to end in pinned memory, which one copy takes to a device."""

    def __init__(
        self, forms: Sequence[tuple[tuple[int, ...], np.dtype[Any]]], device: torch.device
    ) -> None:
        self._device = device
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in forms]
        self._starts = np.cumsum(
            [0, *(-(-size // ALIGNMENT) * ALIGNMENT for size in sizes)]
        ).tolist()
        is_gpu = device.type == "cuda"
        # Pinning starts a context on the current GPU.
        with torch.cuda.device(device) if is_gpu else contextlib.nullcontext():
            self._host = torch.empty(
                self._starts[-1], dtype=torch.uint8, device="cpu", pin_memory=is_gpu
            )
        memory = self._host.numpy().data
        self.arrays: list[NDArray[Any]] = [
            np.ndarray(shape, dtype, memory, start)
            for (shape, dtype), start in zip(forms, self._starts, strict=False)
        ]

    def upload(self) -> list[Tensor]:
        """On the current stream, without waiting."""
        memory = self._host.to(self._device, non_blocking=True)
        return [
            tensor_at(memory, start, array.shape, getattr(torch, array.dtype.name))
            for array, start in zip(self.arrays, self._starts, strict=False)
        ]


def tensor_at(memory: Tensor, start: int, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    """Unlike views, these do not count as changed for autograd when another one is."""
    tensor = memory.new_empty(0, dtype=dtype)
    return tensor.set_(memory.untyped_storage(), start // dtype.itemsize, shape)  # type: ignore[call-overload,no-any-return]


def upload(arrays: Sequence[NDArray[Any]], device: torch.device) -> list[Tensor]:
    """One copy for each type, since `torch.save` refuses types that share their memory."""
    tensors: dict[int, Tensor] = {}
    for dtype in {array.dtype for array in arrays}:
        places = [place for place, array in enumerate(arrays) if array.dtype == dtype]
        parcel = Parcel([(arrays[place].shape, dtype) for place in places], device)
        for target, place in zip(parcel.arrays, places, strict=True):
            target[...] = arrays[place]
        tensors.update(zip(places, parcel.upload(), strict=True))
    return [tensors[place] for place in range(len(arrays))]


def download(tensors: Sequence[Tensor]) -> list[NDArray[Any]]:
    """It waits once for all of them."""
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    wait_for(tensors[0].device)
    return [copy.numpy() for copy in copies]


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()
