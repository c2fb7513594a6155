"""Where each framework's batches are made, and how they become its tensors."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from augfuse import _install
from augfuse.calls.lists import Engine, OnCpu
from augfuse.calls.samples import Origin
from augfuse.fields.polygons import Rings
from augfuse.transforms import Compose, Normalize, RandomInvert, Step
from augfuse.transforms.output import Layout


class Leaf(NamedTuple):
    """An array in a batch."""

    array: Any  # NumPy's, or a tensor on the GPU
    like: Origin | None = None
    canvas_size: Sequence[int] = ()
    is_image: bool = False
    rings: Rings | None = None  # into which it is to be split, if it holds polygons
    # If it has pixels, where its rows are, counted from the end, and what pads it.
    height_axis: int | None = None
    fill: float = 0


def map_leaves(convert: Callable[[Leaf], Any], value: Any) -> Any:
    if isinstance(value, Leaf):
        return convert(value)
    if type(value) is dict:
        return {key: map_leaves(convert, item) for key, item in value.items()}
    return [map_leaves(convert, item) for item in value] if type(value) is list else value


def delivered(convert: Callable[[Leaf], Any], batch: Any) -> Any:
    return map_leaves(lambda x: x.rings.split(convert(x)) if x.rings else convert(x), batch)


def _without_bfloat16(step: Step) -> Step:
    """NumPy has none."""
    is_bfloat16 = isinstance(step, Normalize) and step.dtype == "bfloat16"
    return replace(step, dtype="float32") if is_bfloat16 else step


class Numpy:
    has_planes = False

    def __init__(self, recipe: Compose, gpu: int | None, threads: int) -> None:
        given = recipe.program.channels_first
        self.channels_first = self.has_planes if given is None else given
        last = [Layout("CHW")] if self.channels_first and not recipe.program.takes_volumes else []
        self.recipe = recipe.changed(_without_bfloat16, last)
        self.engine: Engine = OnCpu(threads)
        self.decodes_on_gpu, self._gpu = False, gpu
        self._to_bfloat16 = recipe.program.dtype == "bfloat16"

    def working(self) -> contextlib.AbstractContextManager[None]:
        """Around the engine's work on a batch, on any thread."""
        return contextlib.nullcontext()

    def mark(self) -> Any:
        """Within `working`, once a batch is whole. `deliver` is given the result."""

    def finish(self) -> None:
        """On the engine's thread, after its last batch."""

    def deliver(self, batch: dict[Any, Any], mark: Any) -> Any:
        """On the caller's thread."""
        return delivered(lambda leaf: leaf.array, batch)


class Paddle(Numpy):
    has_planes = True

    def deliver(self, batch: dict[Any, Any], mark: Any) -> Any:
        paddle = _install.require("paddle", 'framework="paddle"', "paddlepaddle")

        def convert(leaf: Leaf) -> Any:
            # Paddle would read the bits of uint16 as bfloat16.
            array = leaf.array.astype(np.int32) if leaf.array.dtype == np.uint16 else leaf.array
            tensor = paddle.to_tensor(
                array, place="cpu" if self._gpu is None else f"gpu:{self._gpu}"
            )
            return tensor.astype("bfloat16") if leaf.is_image and self._to_bfloat16 else tensor

        return delivered(convert, batch)


class Torch(Numpy):
    has_planes = True

    def __init__(self, recipe: Compose, gpu: int | None, threads: int) -> None:
        super().__init__(recipe, gpu, threads)
        self._torch = _install.require("torch", 'framework="torch"', "torch")

    def _typed(self, tensor: Any, leaf: Leaf) -> Any:
        tensor = tensor.bfloat16() if leaf.is_image and self._to_bfloat16 else tensor
        # torchvision takes the last two axes for the rows and columns.
        has_type = leaf.like is not None and (self.channels_first or not leaf.is_image)
        return leaf.like.restored(tensor, leaf.canvas_size) if leaf.like and has_type else tensor

    def deliver(self, batch: dict[Any, Any], mark: Any) -> Any:
        return delivered(lambda leaf: self._typed(self._torch.from_numpy(leaf.array), leaf), batch)


class TorchOnGpu(Torch):
    """The loader works on a stream of its own, for which the user's waits only at each batch."""

    def __init__(self, recipe: Compose, gpu: int | None, threads: int) -> None:
        from augfuse.calls import devices, transfers

        super().__init__(recipe, gpu, threads)
        self._device, self._upload = self._torch.device("cuda", gpu), transfers.upload
        self._stream = self._torch.cuda.Stream(self._device)
        self.engine, self.decodes_on_gpu = devices.OnGpu(self._device, threads), True

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        with self._torch.cuda.device(self._device), self._torch.cuda.stream(self._stream):
            yield

    def mark(self) -> Any:
        return self._stream.record_event()

    def finish(self) -> None:
        """What a range check has found is raised by this thread's next call that checks."""
        with self.working():
            self._stream.synchronize()
            RandomInvert(p=1)(self._torch.zeros(1, 1, 1, device=self._device), ids=0, epoch=0)

    def deliver(self, batch: dict[Any, Any], mark: Any) -> Any:
        leaves: list[Leaf] = []
        map_leaves(leaves.append, batch)
        on_host = [np.asarray(leaf.array) for leaf in leaves if not _is_on_gpu(leaf)]
        stream = self._torch.cuda.current_stream(self._device)
        uploaded = iter(self._upload(on_host, self._device))
        stream.wait_event(mark)

        def convert(leaf: Leaf) -> Any:
            if not _is_on_gpu(leaf):
                return self._typed(next(uploaded), leaf)
            leaf.array.record_stream(stream)
            return self._typed(leaf.array, leaf)

        return delivered(convert, batch)


def _is_on_gpu(leaf: Leaf) -> bool:
    return getattr(leaf.array, "is_cuda", False)


FRAMEWORKS = {"numpy": Numpy, "torch": Torch, "paddle": Paddle}


def framework_for(name: str, recipe: Compose, gpu: int | None, threads: int) -> Numpy:
    kind = TorchOnGpu if name == "torch" and gpu is not None else FRAMEWORKS[name]
    return kind(recipe, gpu, threads)
