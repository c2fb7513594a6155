"""The last stage: assembles each batch for a framework, to which it also fits the recipe."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from augfuse.calls.fronts import front_for
from augfuse.calls.stages import require_mixable
from augfuse.fields import kinds
from augfuse.fields.roles import ROW_ROLES
from augfuse.loader.columns import field_of
from augfuse.loader.frameworks import HOST, Numpy, Torch
from augfuse.loader.gathering import Output, Result
from augfuse.loader.graph import Graph
from augfuse.loader.labels import Slot
from augfuse.loader.schema import Schema
from augfuse.loader.stacking import Listed, Stacking, as_numbers, stacking_of
from augfuse.transforms import Compose, Normalize, Step
from augfuse.transforms.output import Layout


def _without_bfloat16(step: Step) -> Step:
    """DALI has none."""
    if isinstance(step, Normalize) and step.dtype == "bfloat16":
        return replace(step, dtype="float32")
    return step


class Delivery:
    def __init__(
        self,
        framework: Numpy,
        recipe: Compose,
        channels: int,
        ragged: Collection[str],
        named: Collection[str],
        may_repeat: bool,
    ) -> None:
        self.framework, self.recipe, self.channels = framework, recipe, channels
        self._ragged, self._may_repeat = ragged, may_repeat
        self._named = named  # fields that the user spoke of, which must exist
        self.to_bfloat16 = recipe.program.dtype == "bfloat16"
        given = recipe.program.channels_first
        self.channels_first = framework.channels_first if given is None else given

    def graph(self, schema: Schema) -> Graph:
        """Also settles the form of the batches."""
        paths = [str(name) for sample in schema.examples for name in sample.fields]
        for name in self._named:
            if not any(name == path or name.startswith(f"{path}.") for path in paths):
                raise ValueError(
                    f"roles or ragged name {name!r}, but the samples have only {sorted(set(paths))}"
                )
        self.schema, self.stacking = schema, stacking_of(schema, self._ragged)
        if self.recipe.program.mixes:
            require_mixable("label" in self.stacking, list(schema.labels))
        # Floats run to 1 here, as they do in torch and NumPy.
        are_floats = {form.dtype.startswith("float") for form in schema.images.values()}
        if len(are_floats) > 1:
            raise ValueError('a sample has both float and integer images; pass dtype="float32"')
        white = (
            1.0 if self.recipe.max_value is None and True in are_floats else self.recipe.max_value
        )
        layout = [Layout("CHW")] if self.channels_first else []
        recipe = self.recipe.changed(_without_bfloat16, layout, max_value=white)
        return Graph(schema, recipe, self.channels)

    def to_batch(self, result: Result, epoch: int, name: Callable[[int], str]) -> dict[str, Any]:
        assembly = _Assembly(self, result, name)
        batch = {
            key: assembly.collate(field_of(result.samples, key), stacking, str(key))
            for key, stacking in self.stacking.items()
        }
        batch["id"] = self.framework.from_numpy(result.rows.ids.copy())
        batch["valid"] = self.framework.from_numpy(result.rows.valid.copy())
        if self._may_repeat:
            batch.setdefault("repeat", self.framework.from_numpy(result.rows.views.copy()))
        if self.recipe.program.mixes:
            self._mix(batch, result, epoch)
        return batch

    def _mix(self, batch: dict[str, Any], result: Result, epoch: int) -> None:
        """Only now are all of a batch's rows together, and its bad samples known."""
        rows, framework = result.rows, self.framework
        for name, form in self.schema.images.items():
            image = framework.for_augfuse(batch[name])
            front = front_for(image)
            mixed, soft = front.mix(
                self.recipe.program,
                front.adopt(image, name),
                front.adopt(np.asarray(field_of(result.samples, "label")), "label"),
                front.adopt(rows.valid, "valid"),
                front.identities(rows.ids, epoch, rows.views),
                "NT"[: 1 + form.is_clip] + ("CHW" if self.channels_first else "HWC"),
            )
            batch[name] = framework.from_numpy(mixed) if isinstance(mixed, np.ndarray) else mixed
        batch["label"] = framework.from_numpy(np.asarray(soft))


class _Assembly:
    """One batch on its way from the pipeline's outputs and the samples' other fields."""

    def __init__(self, delivery: Delivery, result: Result, name: Callable[[int], str]) -> None:
        self.delivery, self.framework, self.schema = delivery, delivery.framework, delivery.schema
        self.outputs, self.ids, self.name = result.outputs, result.rows.ids, name
        self.samples, self.tile = result.samples, 0  # the tile or view in hand

    def collate(self, values: list[Any], stacking: Stacking, path: str) -> Any:
        if isinstance(stacking, dict):
            self.require_alike(
                [isinstance(x, Mapping) and list(x) for x in values], path, list(stacking)
            )
            return {
                key: self.collate([value[key] for value in values], own, f"{path}.{key}")
                for key, own in stacking.items()
            }
        if isinstance(stacking, Listed):
            # An empty list of masks has no slot of its own.
            is_stack = path in self.schema.labels and not self.schema.labels[path].is_listed
            return [
                self.one(Slot(path) if is_stack else value, row, stacking.dtype)
                for row, value in enumerate(values)
            ]
        if isinstance(values[0], Slot):
            return self.tiles(values[0], lambda output: self.stacked(values[0], output))
        if (numbers := as_numbers(values)) is None:
            arrays = list(map(as_numbers, values))
            self.require_alike(["no numbers" if x is None else x.shape for x in arrays], path)
            raise ValueError(
                f'{path} holds no numbers, unlike in the first samples; pass ragged=["{path}"]'
            )
        return self.framework.from_numpy(numbers)

    def require_alike(self, forms: list[Any], path: str, first: Any = None) -> None:
        """Keys may come in any order."""
        if first is None and forms.count(forms[0]) == len(forms):
            return
        forms = [set(form) if isinstance(form, list) else form for form in forms]
        first = forms[0] if first is None else set(first)
        other = next((row for row, form in enumerate(forms) if form != first), None)
        if other is None:
            return
        a, b = (self.name(int(self.ids[row])) for row in (0, other))
        if path in self.schema.images:
            raise ValueError(
                f"a batch needs images of one size, but {a} gives {first} and {b} gives "
                f"{forms[other]}; add a size step, such as Resize((224, 224))"
            )
        raise ValueError(
            f"{path} was alike in the first samples, so it is stacked, but {b} has {forms[other]} "
            f'beside {first}; pass ragged=["{path}"] to get a list in every batch'
        )

    def tiles(self, slot: Slot, convert: Callable[[Any], Any]) -> Any:
        results = []
        for tile, output in enumerate(self.outputs[Slot(slot.path, slot.is_flags)]):
            self.tile = tile
            results.append(convert(output))
        return results if self.delivery.recipe.program.returns_list else results[0]

    def stacked(self, slot: Slot, output: Output) -> Any:
        if slot.path in self.schema.labels and self.schema.labels[slot.path].role in ROW_ROLES:
            shapes = [self.shape_of_rows(slot, row) for row in range(len(self.ids))]
            self.require_alike(shapes, slot.path)
            rows = np.array(output.stacked(HOST)).reshape(len(shapes), *shapes[0])
            return self.label(slot, self.framework.from_numpy(rows))
        self.require_alike(output.shapes(), slot.path)
        if slot.path in self.schema.images:
            tensor = output.stacked(self.framework)
            tensor = tensor.bfloat16() if self.delivery.to_bfloat16 else tensor
            kind = self.schema.images[slot.path].torchvision_type
            return self.typed(tensor, kind if self.delivery.channels_first else None, {})
        return self.label(slot, output.stacked(self.framework), self.delivery.channels_first)

    def shape_of_rows(self, slot: Slot, row: int) -> tuple[int, ...]:
        shape = self.samples[row].labels[slot.path].array.shape
        leading = shape[:-1] if slot.start is None else slot.shape
        return leading if slot.is_flags else (*leading, shape[-1])

    def one(self, value: Any, row: int, dtype: Any = None) -> Any:
        """A sample's entry in a list, with whatever moved in place of its slots. `dtype` is that of
        the field's numbers, which an empty list does not show."""
        if isinstance(value, Slot):
            return self.tiles(value, lambda output: self.part(value, output, row))
        if isinstance(value, dict):
            return {key: self.within(item, row) for key, item in value.items()}
        numbers = as_numbers(value) if isinstance(value, (list, tuple, np.ndarray)) else None
        if numbers is not None and (numbers.size or isinstance(value, np.ndarray)):
            return self.framework.from_numpy(np.array(numbers))
        if numbers is not None and dtype is not None:
            return self.framework.from_numpy(numbers.astype(dtype))
        return self.within(value, row)

    def within(self, value: Any, row: int) -> Any:
        """The rest of a record stays as the dataset gave it."""
        if isinstance(value, (Slot, dict)):
            return self.one(value, row)
        return [self.within(item, row) for item in value] if isinstance(value, list) else value

    def part(self, slot: Slot, output: Output, row: int) -> Any:
        like = self.schema.labels[slot.path]
        if like.role not in ROW_ROLES:
            pixels = output.row(row, self.framework)
            if slot.start is not None:
                return self.typed(pixels[..., slot.start, :, :], like.torchvision_type, {})
            return self.label(slot, pixels, self.delivery.channels_first or like.was_stacked_first)
        rows = np.array(output.row(row, HOST))
        if slot.start is not None:
            rows = rows[slot.start : slot.start + math.prod(slot.shape)]
        return self.label(
            slot, self.framework.from_numpy(rows.reshape(self.shape_of_rows(slot, row)))
        )

    def label(self, slot: Slot, tensor: Any, axis_first: bool = False) -> Any:
        like = self.schema.labels[slot.path]
        pixel_rank = 2 + next(iter(self.schema.images.values())).is_clip
        if (
            like.role not in ROW_ROLES
            and like.array.ndim > pixel_rank
            and axis_first != like.was_stacked_first
        ):
            tensor = self.framework.move_axis(tensor, *((-1, -3) if axis_first else (-3, -1)))
        return self.typed(tensor, None if slot.is_flags else like.torchvision_type, like.attributes)

    def typed(self, tensor: Any, kind: str | None, attributes: dict[str, Any]) -> Any:
        if kind is None or not isinstance(self.framework, Torch):
            return tensor
        shape = self.outputs[Slot(next(iter(self.schema.images)))][self.tile].parts[0][0].shape()
        size = shape[-2:] if self.delivery.channels_first else shape[-3:-1]
        return kinds.as_torchvision(tensor, kind, size, **attributes)
