"""Joins the records of a step's samples into the fields of one batch."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.calls.fronts import front_for
from augfuse.calls.pictures import as_array
from augfuse.calls.stages import mix
from augfuse.fields import kinds
from augfuse.loader.batches.augmenting import Augmented
from augfuse.loader.batches.frameworks import Leaf
from augfuse.loader.batches.schema import Schema
from augfuse.loader.batches.stacking import Listed, Stacking, as_numbers
from augfuse.transforms import Compose

Batch = dict[Hashable, Any]  # with a `Leaf` for each array that the framework is to get


def collate(
    step: Augmented, schema: Schema, recipe: Compose, epoch: int, name: Callable[[int], str]
) -> Batch:
    rows, are_listed = step.rows, isinstance(step.images[0], list)
    collator = _Collator(lambda row: name(int(step.rows.ids[row])), are_listed)
    images = [
        [Leaf(x, schema.like, is_image=True) for x in image]
        if are_listed
        else Leaf(image, schema.like, is_image=True)
        for image in step.images
    ]
    batch: Batch = {}
    for key, stacking in schema.stacking.items():
        if key == schema.key:
            batch[key] = images if recipe.program.returns_list else images[0]
        else:
            batch[key] = collator.join([record[key] for record in step.records], stacking, str(key))
    batch["id"], batch["valid"] = Leaf(rows.ids.copy()), Leaf(rows.valid.copy())
    for key, facts in step.facts.items():
        batch[key] = Leaf(facts)
    if recipe.program.mixes and not schema.mixes_objects:  # only now are the bad samples known
        names = [key for key, value in batch.items() if isinstance(value, Leaf) and value.is_image]
        front, arrays = front_for(step.images[0]), [batch[key].array for key in names]
        who = front.identities(rows.ids, epoch, rows.views)
        label = _as_given(batch["label"], step)
        mixed, soft = mix(front, recipe, arrays, label, rows.valid, who, f"N{schema.layout}")
        batch |= {key: batch[key]._replace(array=x) for key, x in zip(names, mixed, strict=True)}
        batch["label"] = Leaf(as_array(soft))
    return batch


def _as_given(label: Any, step: Augmented) -> Any:
    return (
        label.array if isinstance(label, Leaf) else np.asarray([x["label"] for x in step.records])
    )


def _has_moved(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, Leaf)


def _without_tensors(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_tensors(item) for key, item in value.items()}
    return as_array(value) if hasattr(value, "detach") else value


@dataclass(frozen=True)
class _Collator:
    name: Callable[[int], str]  # of the sample in a row
    sizes_vary: bool

    def join(self, values: list[Any], stacking: Stacking, path: str) -> Any:
        if isinstance(stacking, dict):
            keys = [set(value) if isinstance(value, Mapping) else None for value in values]
            self._require_alike(keys, set(stacking), path)
            return {
                key: self.join([value[key] for value in values], own, f"{path}.{key}")
                for key, own in stacking.items()
            }
        if isinstance(stacking, Listed):
            return [self._entry(value, stacking) for value in values]
        if _has_moved(values[0]):
            if isinstance(values[0], Leaf):
                return self._stacked(values, path)
            return [self._stacked(list(tile), path) for tile in zip(*values, strict=True)]
        if (numbers := as_numbers(values)) is None:
            shapes = ["no numbers" if x is None else x.shape for x in map(as_numbers, values)]
            self._require_alike(shapes, shapes[0], path)
            raise ValueError(
                f'{path} holds no numbers, unlike in the first samples; pass ragged=["{path}"]'
            )
        return Leaf(numbers)

    def _stacked(self, leaves: list[Leaf], path: str) -> Leaf | list[Leaf]:
        if self.sizes_vary and leaves[0].height_axis is not None:
            return leaves
        shapes = [tuple(leaf.array.shape) if isinstance(leaf, Leaf) else None for leaf in leaves]
        self._require_alike(shapes, shapes[0], path)
        return leaves[0]._replace(array=kinds.stacked([leaf.array for leaf in leaves]))

    def _entry(self, value: Any, listed: Listed) -> Any:
        """Of a list. Within a record, only what has moved becomes the framework's."""
        is_array = isinstance(value, np.ndarray) or hasattr(value, "detach")
        may_be_numbers = is_array or (isinstance(value, (list, tuple)) and not _has_moved(value))
        if isinstance(value, Leaf) or not may_be_numbers or (numbers := as_numbers(value)) is None:
            return _without_tensors(value)
        if numbers.size or is_array:
            return Leaf(np.array(numbers))
        return value if listed.dtype is None else Leaf(numbers.astype(listed.dtype))

    def _require_alike(self, forms: list[Any], first: Any, path: str) -> None:
        for row, form in enumerate(forms):
            if form != first:
                raise ValueError(
                    f"{path} was alike in the first samples, so it is stacked, but "
                    f"{self.name(row)} has {form} beside {first}; "
                    f'pass ragged=["{path}"] to get a list in every batch'
                )
