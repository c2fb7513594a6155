"""Decides from a loader's example samples which fields are stacked, and which are lists."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augfuse.calls.pictures import as_array
from augfuse.calls.samples import Sample
from augfuse.fields import Field, polygons
from augfuse.fields.roles import POLYGON_ROLES, ROLES


@dataclass(frozen=True)
class Listed:
    dtype: np.dtype[Any] | None = None  # of its entries, if they are arrays of numbers
    by_object: bool = False  # each entry has a row for each object


# True for a field that is stacked, and for a dict the same of each of its keys.
Stacking = Literal[True] | Listed | dict[Hashable, "Stacking"]


def as_numbers(value: Any) -> NDArray[Any] | None:
    if isinstance(value, list) and value and hasattr(value[0], "detach"):
        value = list(map(as_array, value))
    try:
        array = as_array(value)
    except ValueError:  # ragged lists
        return None
    return array if array.dtype.kind in "biuf" else None


def labels_of(sample: Sample) -> dict[str, Field]:
    """Those that do not lie in a list, by path."""
    return {field.path: field for field in sample.fields if not field.is_listed}


def _count_of(field: Field) -> tuple[int, ...]:
    """The length of its axis for objects or channels."""
    shape = field.value.shape
    if field.role in POLYGON_ROLES:
        return (polygons.count_of(field.value),)
    has_pixels = ROLES[field.role].has_pixels
    return (shape[-3 if field.channels_first else -1],) if has_pixels else shape[:1]


class Judge:
    def __init__(
        self,
        examples: Sequence[Sample],
        labels: Mapping[str, Field],
        ragged: Collection[str],
        joins: bool,
    ) -> None:
        self._joins, self._are_volumes = joins, len(examples[0].size) == 3
        self._labels, self._ragged, self._rank = labels, ragged, examples[0].image.ndim
        self._listed = {x.path for sample in examples for x in sample.fields if x.is_listed}
        # An image without objects may lack their fields.
        keys = examples[0].record.keys()
        for sample in examples:
            more = sample.record.keys() - keys
            if keys < sample.record.keys() and any(self._has_objects(str(key)) for key in more):
                keys = sample.record.keys()
        self._key, self._keys = examples[0].key, keys
        self._samples = [sample for sample in examples if sample.record.keys() == keys]
        self._own = list(map(labels_of, self._samples))
        self._object_counts = [
            [_count_of(own[path]) for own in self._own]
            for path, like in labels.items()
            if like.role != "instances" and self._has_objects(path) and self._is_everywhere(path)
        ]

    def _has_objects(self, path: str) -> bool:
        like = self._labels.get(path)
        if like is None:
            return False
        if like.role == "keypoints":
            return bool(self._joins or like.value.ndim > 2)
        return ROLES[like.role].is_of_objects

    def _is_everywhere(self, path: str) -> bool:
        return all(path in own for own in self._own)

    def _is_by_object(self, shapes: list[tuple[int, ...]]) -> bool:
        return shapes[0] != () and [shape[:1] for shape in shapes] in self._object_counts

    def stacks_label(self, path: str) -> bool:
        like = self._labels[path]
        if like.role == "image":
            return True
        is_by_object = self._has_objects(path) and not ROLES[like.role].has_pixels
        if path in self._ragged or not self._is_everywhere(path) or is_by_object:
            return False
        if like.role == "keypoints":
            shapes = {own[path].value.shape for own in self._own}
            return like.value.ndim <= 2 and like.value.size > 0 and len(shapes) == 1
        if like.value.ndim < self._rank or (self._are_volumes and like.role != "instances"):
            return True
        counts = [_count_of(own[path]) for own in self._own]
        if len(set(counts)) > 1 or like.role == "map":
            return len(set(counts)) == 1
        looks_like_instances = path.endswith("masks") or (like.channels_first and counts[0] != (1,))
        return not (self._has_objects(path) or looks_like_instances or self._is_by_object(counts))

    def of_samples(self) -> dict[Hashable, Stacking]:
        return {
            key: key == self._key or self._of([x.record[key] for x in self._samples], str(key))
            for key in self._keys
        }

    def _of(self, values: list[Any], path: str) -> Stacking:
        rows = path.removesuffix("_visible")
        is_flags = rows in self._labels and ROLES[self._labels[rows].role].has_flags
        if path in self._labels or is_flags:
            path = rows if is_flags else path
            return self.stacks_label(path) or Listed(by_object=self._has_objects(path))
        if rows in self._listed:
            return Listed()
        are_dicts = all(isinstance(x, Mapping) and x.keys() == values[0].keys() for x in values)
        if are_dicts and path not in self._ragged:
            return {key: self._of([x[key] for x in values], f"{path}.{key}") for key in values[0]}
        arrays = [array for array in map(as_numbers, values) if array is not None]
        dtype = next((array.dtype for array in arrays if array.size), None)
        if dtype is None or len(arrays) < len(values):
            return Listed()
        shapes = [array.shape for array in arrays]
        by_object = self._is_by_object(shapes)
        is_alike = path not in self._ragged and len(set(shapes)) == 1 and not by_object
        return is_alike or Listed(dtype, by_object)
