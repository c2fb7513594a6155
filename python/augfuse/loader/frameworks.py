"""Hands a pipeline's outputs to torch, Paddle or NumPy by DLPack, and collates the other fields."""

from collections.abc import Callable
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.loader.engine import Result
from augfuse.loader.samples import SPATIAL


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


class Torch(Numpy):
    channels_first = True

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


class Paddle(Numpy):
    channels_first = True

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


def _collate(values: list[Any], framework: Numpy) -> Any:
    """Stacks numbers and arrays of one shape, and dicts key by key. The rest stay a list."""
    if all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        return {key: _collate([value[key] for value in values], framework) for key in values[0]}
    try:
        arrays = [np.array(value) for value in values]
    except ValueError:
        return values
    if any(array.dtype.kind not in "biuf" for array in arrays):
        return values
    if any(array.shape != arrays[0].shape for array in arrays):
        return list(map(framework.from_numpy, arrays))
    return framework.from_numpy(np.array(arrays))


def hand_over(result: Result, framework: Numpy, name: Callable[[int], str]) -> dict[str, Any]:
    def adopt(batch: Any) -> Any:
        shapes = batch.shape()
        if shapes.count(shapes[0]) < len(shapes):
            other = next(row for row, shape in enumerate(shapes) if shape != shapes[0])
            first, second = (name(int(result.rows.ids[row])) for row in (0, other))
            raise ValueError(
                f"a batch needs images of one size, but {first} gives {shapes[0]} and {second} "
                f"gives {shapes[other]}; add a size step, such as Resize((224, 224))"
            )
        return framework.adopt(batch.as_tensor())

    batch = {}
    for key in sorted(result.outputs, key=lambda key: key != "image"):
        output = result.outputs[key]
        if key in ("image", "mask"):
            batch[key] = list(map(adopt, output)) if isinstance(output, list) else adopt(output)
        else:
            batch[key] = _collate([np.array(sample) for sample in output], framework)
    for key in result.samples[0].fields:
        if key not in SPATIAL:
            batch[key] = _collate([sample.fields[key] for sample in result.samples], framework)
    batch["id"] = framework.from_numpy(result.rows.ids.copy())
    batch["valid"] = framework.from_numpy(result.rows.valid.copy())
    return batch
