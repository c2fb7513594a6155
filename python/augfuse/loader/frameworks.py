"""Hands a pipeline's outputs to torch, Paddle or NumPy by DLPack."""

from typing import Any

import numpy as np

from augfuse import _install


class Numpy:
    channels_first = False

    def __init__(self, gpu: int | None) -> None:
        self.gpu = gpu

    def stream(self) -> Any:
        """The CUDA stream on which the batch will be used."""
        return None

    def adopt(self, tensor: Any) -> Any:
        return np.asarray(tensor)  # NumPy's DLPack import would be read-only

    def from_numpy(self, array: Any) -> Any:
        return array

    def move_axis(self, tensor: Any, source: int, target: int) -> Any:
        return np.ascontiguousarray(np.moveaxis(tensor, source, target))


class _Tensors(Numpy):
    channels_first = True

    def move_axis(self, tensor: Any, source: int, target: int) -> Any:
        return tensor.moveaxis(source, target).contiguous()


class Torch(_Tensors):
    def __init__(self, gpu: int | None) -> None:
        self.gpu, self._torch = gpu, _install.require("torch", 'framework="torch"', "torch")

    def stream(self) -> Any:
        return None if self.gpu is None else self._torch.cuda.current_stream(self.gpu)

    def adopt(self, tensor: Any) -> Any:
        if self.gpu is None:
            return self._torch.from_dlpack(tensor)
        with self._torch.cuda.device(self.gpu):
            return self._torch.from_dlpack(tensor)

    def from_numpy(self, array: Any) -> Any:
        tensor = self._torch.from_numpy(array)
        return tensor if self.gpu is None else tensor.pin_memory().to(self.gpu, non_blocking=True)


class Paddle(_Tensors):
    def __init__(self, gpu: int | None) -> None:
        self.gpu, self._paddle = (
            gpu,
            _install.require("paddle", 'framework="paddle"', "paddlepaddle"),
        )

    def stream(self) -> Any:
        return (
            None
            if self.gpu is None
            else self._paddle.device.cuda.current_stream(self.gpu).cuda_stream
        )

    def adopt(self, tensor: Any) -> Any:
        if str(tensor.dtype).endswith("UINT16"):
            return self.from_numpy(np.asarray(tensor.as_cpu()))
        return self._paddle.utils.dlpack.from_dlpack(tensor)

    def from_numpy(self, array: Any) -> Any:
        # Paddle would read the bits of uint16 as bfloat16.
        array = array.astype(np.int32) if array.dtype == np.uint16 else array
        return self._paddle.to_tensor(array, place="cpu" if self.gpu is None else f"gpu:{self.gpu}")


FRAMEWORKS = {"numpy": Numpy, "torch": Torch, "paddle": Paddle}
