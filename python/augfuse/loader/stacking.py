"""Decides from a loader's example samples which fields are stacked, and which are lists."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augfuse.loader.labels import Slot
from augfuse.loader.schema import Schema


@dataclass(frozen=True)
class Listed:
    dtype: Any = None  # of its entries, if they are arrays of numbers


# True for a field that is stacked, and for a dict the same of each of its keys.
Stacking = Literal[True] | Listed | dict[Any, "Stacking"]


def as_numbers(value: Any) -> NDArray[Any] | None:
    try:
        array = np.asarray(value)
    except ValueError:  # ragged lists
        return None
    return array if array.dtype.kind in "biuf" else None


class _Judge:
    def __init__(self, schema: Schema, ragged: Collection[str]) -> None:
        self.schema, self.ragged, self.samples = schema, ragged, schema.examples
        self.pixel_rank = 2 + next(iter(schema.images.values())).is_clip
        # How many objects each example has, by each label that has an entry for each object.
        self.object_counts = [
            [np.shape(sample.labels[path].array)[:1] for sample in self.samples]
            for path, like in schema.labels.items()
            if (like.role == "boxes" or (like.role == "keypoints" and like.array.ndim > 2))
            and all(path in sample.labels for sample in self.samples)
        ]

    def varies(self, shapes: list[tuple[int, ...]]) -> bool:
        return len(set(shapes)) > 1 or (
            shapes[0] != () and [x[:1] for x in shapes] in self.object_counts
        )

    def stacks_label(self, path: str) -> bool:
        if path in self.schema.images:
            return True
        like = self.schema.labels[path]
        if path in self.ragged or any(path not in sample.labels for sample in self.samples):
            return False
        shapes = [sample.labels[path].array.shape for sample in self.samples]
        if like.role == "boxes":
            return False
        if like.role == "keypoints":
            return like.array.ndim <= 2 and like.array.size > 0 and len(set(shapes)) == 1
        if like.array.ndim <= self.pixel_rank:
            return True
        looks_like_instances = path.endswith("masks") or (
            like.was_stacked_first and shapes[0][-1] != 1
        )
        counts = [shape[-1:] for shape in shapes]
        return (
            len(set(counts)) == 1
            if like.role == "map"
            else not (looks_like_instances or self.varies(counts))
        )

    def of(self, values: list[Any], path: str) -> Stacking:
        if slot := next((value for value in values if isinstance(value, Slot)), None):
            return self.stacks_label(slot.path) or Listed()
        if path in self.schema.labels:
            return Listed()
        are_dicts = all(isinstance(x, Mapping) and x.keys() == values[0].keys() for x in values)
        if are_dicts and path not in self.ragged:
            prefix = f"{path}." if path else ""
            return {
                key: self.of([value[key] for value in values], f"{prefix}{key}")
                for key in values[0]
            }
        arrays = [array for array in map(as_numbers, values) if array is not None]
        dtype = next((array.dtype for array in arrays if array.size), None)
        if dtype is None or len(arrays) < len(values):
            return Listed()
        is_alike = path not in self.ragged and not self.varies([array.shape for array in arrays])
        return is_alike or Listed(dtype)


def stacking_of(schema: Schema, ragged: Collection[str]) -> dict[Any, Stacking]:
    judge, names = _Judge(schema, ragged), schema.examples[0].fields.keys()
    alike = [sample.fields for sample in schema.examples if sample.fields.keys() == names]
    return {name: judge.of([fields[name] for fields in alike], str(name)) for name in names}
