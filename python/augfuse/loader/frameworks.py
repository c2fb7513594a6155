"""Hands a pipeline's outputs to torch, Paddle or NumPy.

On the CPU they are shared by DLPack. On a GPU they are copied: freeing one that DLPack shared makes
DALI wait for the whole device, which aborts a program that is capturing a CUDA graph.
"""

import functools
from typing import Any

import numpy as np

from augfuse import _install


class Numpy:
    channels_first = False

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu

    def adopt(self, tensor: Any) -> Any:
        return np.asarray(tensor)  # NumPy's DLPack import would be read-only

    def concatenate(self, tensors: list[Any]) -> Any:
        return np.concatenate(tensors)

    def from_numpy(self, array: Any) -> Any:
        return array

    def for_augfuse(self, tensor: Any) -> Any:
        """As an array or a tensor that one of our fronts takes."""
        return tensor

    def move_axis(self, tensor: Any, source: int, target: int) -> Any:
        return np.ascontiguousarray(np.moveaxis(tensor, source, target))


class _Tensors(Numpy):
    channels_first = True

    def move_axis(self, tensor: Any, source: int, target: int) -> Any:
        return tensor.moveaxis(source, target).contiguous()


class Torch(_Tensors):
    def __init__(self, gpu: int | None) -> None:
        self.gpu, self._torch = gpu, _install.require("torch", 'framework="torch"', "torch")

    @functools.cached_property
    def _copying_stream(self) -> Any:
        return self._torch.cuda.Stream(self.gpu)

    def adopt(self, tensor: Any) -> Any:
        if self.gpu is None:
            return self._torch.from_dlpack(tensor)
        # A stream of its own, so that the wait is for the copy and not for the user's work.
        with self._torch.cuda.device(self.gpu), self._torch.cuda.stream(self._copying_stream):
            copy = self._torch.as_tensor(tensor, device=f"cuda:{self.gpu}").clone()
        self._copying_stream.synchronize()
        copy.record_stream(self._torch.cuda.current_stream(self.gpu))
        return copy

    def concatenate(self, tensors: list[Any]) -> Any:
        if self.gpu is not None:
            return self._torch.cat(tensors)
        # NumPy asks for huge pages. Faulting in small ones costs several times the copy.
        first = tensors[0].numpy()
        memory = np.empty((sum(map(len, tensors)), *first.shape[1:]), first.dtype)
        return self._torch.cat(tensors, out=self._torch.from_numpy(memory))

    def from_numpy(self, array: Any) -> Any:
        tensor = self._torch.from_numpy(array)
        if self.gpu is None:
            return tensor
        with self._torch.cuda.device(self.gpu):  # or pinning would start a context on GPU 0
            return tensor.pin_memory().to(self.gpu, non_blocking=True)


class Paddle(_Tensors):
    def __init__(self, gpu: int | None) -> None:
        self.gpu, self._paddle = (
            gpu,
            _install.require("paddle", 'framework="paddle"', "paddlepaddle"),
        )

    def adopt(self, tensor: Any) -> Any:
        if str(tensor.dtype).endswith("UINT16"):
            return self.from_numpy(np.asarray(tensor.as_cpu()))
        if self.gpu is None:
            return self._paddle.utils.dlpack.from_dlpack(tensor)
        copy = self._paddle.to_tensor(tensor, place=f"gpu:{self.gpu}").clone()
        self._paddle.device.cuda.current_stream(self.gpu).synchronize()
        return copy

    def concatenate(self, tensors: list[Any]) -> Any:
        return self._paddle.concat(tensors)

    def for_augfuse(self, tensor: Any) -> Any:
        return tensor.numpy()

    def from_numpy(self, array: Any) -> Any:
        # Paddle would read the bits of uint16 as bfloat16.
        array = array.astype(np.int32) if array.dtype == np.uint16 else array
        return self._paddle.to_tensor(array, place="cpu" if self.gpu is None else f"gpu:{self.gpu}")


HOST = Numpy(None)
FRAMEWORKS = {"numpy": Numpy, "torch": Torch, "paddle": Paddle}
