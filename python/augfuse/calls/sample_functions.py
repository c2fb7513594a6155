"""Shows a sample to a `Lambda(fields=True)` between two parts of a recipe, and takes it back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from augfuse.calls.samples import Origin, Sample
from augfuse.calls.stages import Who
from augfuse.fields import Field, kinds, objects
from augfuse.fields.polygons import Rings
from augfuse.fields.roles import ROLES
from augfuse.transforms.function import FunctionCall


def _on_host(value: Any) -> Any:
    return np.asarray(value.detach().cpu() if kinds.is_tensor(value) else value)


def _overwrite(record: Any, given: Any, holders: set[int]) -> None:
    """The dicts and lists that hold fields stay the same objects, since the fields point there."""
    is_dict = isinstance(record, dict)
    is_alike = isinstance(given, Mapping) if is_dict else isinstance(given, (list, tuple))
    if not is_alike or (given.keys() != record.keys() if is_dict else len(given) != len(record)):
        wanted = f"a dict with the keys {list(record)}" if is_dict else f"a list of {len(record)}"
        found = list(given) if isinstance(given, Mapping) else type(given).__name__
        raise ValueError(f"Lambda: the function must return {wanted}, but returned {found}")
    for key in record if is_dict else range(len(record)):
        if _leads_to(record[key], holders):
            _overwrite(record[key], given[key], holders)
        else:
            record[key] = given[key]


def _leads_to(value: Any, holders: set[int]) -> bool:
    if not isinstance(value, (dict, list)):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return id(value) in holders or any(_leads_to(each, holders) for each in inner)


def _copy_of(value: Any, holders: set[int]) -> Any:
    if not _leads_to(value, holders):
        return value
    if isinstance(value, dict):
        return {key: _copy_of(each, holders) for key, each in value.items()}
    return [_copy_of(each, holders) for each in value]


class _Showing:
    """The function gets the kinds of array that the sample was given as."""

    def __init__(self, sample: Sample) -> None:
        self.runs_on_tensors = kinds.is_tensor(sample.image)

    def shown(self, array: Any, like: Any, is_image: bool = False) -> Any:
        if self.runs_on_tensors:
            return array
        if not isinstance(like, Origin):
            return _on_host(array)
        tensor = kinds.as_tensor(_on_host(array))
        return tensor.movedim(-1, -3) if is_image else tensor

    def taken(self, value: Any, like: Any, is_image: bool = False) -> Any:
        if is_image and str(getattr(value, "dtype", "")).endswith("float64"):
            value = value.float() if kinds.is_tensor(value) else value.astype(np.float32)
        if self.runs_on_tensors:
            return value if kinds.is_tensor(value) else kinds.as_tensor(np.array(value))
        if isinstance(like, Origin) and is_image:
            return np.moveaxis(_on_host(value), -3, -1)
        return _on_host(value)

    def put(self, field: Field, outputs: list[Any]) -> None:
        values, *flags = outputs
        if field.role == "polygons":
            values = Rings.of(values, field.is_nested).split(self.shown(values, field.like))
        elif not isinstance(values, list):
            values = self.shown(values, field.like, field.role == "image")
        field.put(values, *(self.shown(each, field.like) for each in flags))

    def read(self, field: Field) -> Field:
        role = "instances" if field.role == "polygon_masks" else field.role
        field = replace(field, role=role, value=field.place[0][field.place[1]], entries=None)
        if role in ("polygons", "object"):
            objects.make_array(field)
        field.value = self.taken(field.value, field.like, role == "image")
        if ROLES[role].has_flags and field.flag_place is not None:
            field.visible = self.taken(field.flag_place[0][field.flag_place[1]], None)
        return field


def after_function(
    call: FunctionCall,
    sample: Sample,
    image: Any,
    results: list[tuple[Field, list[Any]]],
    who: Who,
    layout: str,
) -> Sample:
    """The sample for the next part, from the `image` and the fields' `results` of the last."""
    showing, record = _Showing(sample), sample.record
    record[sample.key] = showing.shown(image, sample.like, is_image=True)
    for field, outputs in results:
        showing.put(field, outputs)
    if not call.takes_fields:
        images = [x.place for x, _ in results if x.role == "image"]
        for holder, key in [(record, sample.key), *images]:
            call.apply(holder[key], layout, who)
    elif (seed := call.seeds(1, who)[0]) is not None:
        places = [place for x, _ in results for place in (x.place, x.flag_place) if place]
        holders = {id(record), *(id(holder) for holder, _ in places)}
        returned = call.function(_copy_of(record, holders), np.random.default_rng(seed))
        _overwrite(record, returned, holders)

    image, record[sample.key] = showing.taken(record[sample.key], sample.like, is_image=True), None
    if image.ndim != len(layout):
        raise ValueError(
            f"Lambda: the image must stay {layout}, but has shape {tuple(image.shape)}"
        )
    size = image.shape[layout.index("H")], image.shape[layout.index("W")]
    return replace(sample, image=image, size=size, fields=[showing.read(x) for x, _ in results])
