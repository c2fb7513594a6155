"""Fits a recipe's output to a framework, and assembles each batch."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from augfuse.loader.engine import Result
from augfuse.loader.frameworks import Numpy
from augfuse.loader.graph import Graph
from augfuse.loader.samples import VIDEO_KINDS, Format
from augfuse.transforms import Compose, Normalize, Step
from augfuse.transforms.labels import SPATIAL, moves_pixels, refuse_lookalikes
from augfuse.transforms.output import Layout, OutputStep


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


class Delivery:
    def __init__(self, framework: Numpy, recipe: Compose, channels: int) -> None:
        self.framework, self.channels, self._recipe = framework, channels, recipe
        self._outputs: list[Step] = []
        self._to_bfloat16, layout = False, None
        for step in recipe._leaves():
            if isinstance(step, Normalize):
                self._to_bfloat16, layout = step.dtype_name == "bfloat16", step.layout
                step = (
                    replace(step, dtype="float32") if self._to_bfloat16 else step
                )  # DALI has none
            if isinstance(step, OutputStep):
                self._outputs.append(step)
        if self._to_bfloat16 and type(framework) is Numpy:
            raise ValueError("NumPy has no bfloat16")
        self._channels_first = layout.endswith("CHW") if layout else framework.channels_first
        if self._channels_first and not layout:
            self._outputs.append(Layout("CHW"))

    def graph(self, form: Format) -> Graph:
        if moves_pixels(self._recipe):
            refuse_lookalikes(sorted(form.fields, key=str))
        # Floats run to 1 here, as they do in torch and NumPy.
        white = self._recipe.max_value or (1.0 if form.dtype.startswith("float") else None)
        return Graph(form, self._recipe._rebuilt(self._outputs, max_value=white), self.channels)

    def to_batch(self, result: Result, name: Callable[[int], str]) -> dict[str, Any]:
        framework, first = self.framework, result.samples[0]

        def adopt(key: str, output: Any) -> Any:
            if isinstance(output, list):
                return [adopt(key, tile) for tile in output]
            shapes = output.shape()
            if shapes.count(shapes[0]) < len(shapes):
                other = next(row for row, shape in enumerate(shapes) if shape != shapes[0])
                a, b = (name(int(result.rows.ids[row])) for row in (0, other))
                raise ValueError(
                    f"a batch needs images of one size, but {a} gives {shapes[0]} and {b} gives "
                    f"{shapes[other]}; add a size step, such as Resize((224, 224))"
                )
            tensor = framework.adopt(output.as_tensor())
            if key == "image":
                return tensor.bfloat16() if self._to_bfloat16 else tensor
            has_channels = first.fields[key].ndim == 3 + (first.kind in VIDEO_KINDS)
            return framework.to_planes(tensor) if has_channels and self._channels_first else tensor

        batch = {"image": adopt("image", result.outputs["image"])}
        for key, output in result.outputs.items():
            if key == "mask":
                batch[key] = adopt(key, output)
            elif key != "image":
                batch[key] = _collate([np.array(sample) for sample in output], framework)
        for key in first.fields:
            if key not in SPATIAL:
                batch[key] = _collate([sample.fields[key] for sample in result.samples], framework)
        batch["id"] = framework.from_numpy(result.rows.ids.copy())
        batch["valid"] = framework.from_numpy(result.rows.valid.copy())
        return batch
