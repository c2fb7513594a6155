"""Readies the fields of objects for a recipe that joins, drops or reads them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augfuse.fields import kinds, polygons
from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.fields.roles import POLYGON_ROLES, ROLES
from augfuse.fields.search import Field
from augfuse.transforms.program import Program


def make_array(field: Field) -> Any:
    """For polygons, and values that follow their object. Returns what the result is to be like."""
    given = field.value
    if field.role in POLYGON_ROLES:
        field.value, field.is_nested = polygons.packed(given, field.path)
        field.channels_first = True
        first = getattr(given, "polygons", given)
        while isinstance(first, (list, tuple)) and first:
            first = first[0]
        return first if kinds.is_tensor(first) else None
    if kinds.is_tensor(given):
        return given
    if not isinstance(given, (list, tuple)) and np.ndim(given) == 0:
        raise ValueError(f"{field.path!r} must have a row for each object, but is {given!r}")
    if kinds.shape_of(given) is not None and kinds.holds_numbers(given):
        field.value = np.asarray(given, None if len(given) or hasattr(given, "dtype") else np.int64)
    elif all(isinstance(entry, np.number) for entry in given):
        field.value = np.asarray(given)
    else:
        field.entries, field.value = list(given), np.arange(len(given))
    return None


def in_order(fields: Iterable[Field]) -> list[Field]:
    """The same in every sample. Of each role, the field with its usual name leads."""
    return sorted(fields, key=lambda x: (x.path != ROLES[x.role].default_name, x.path))


def stacked_lists(fields: Sequence[Field], record: dict[Any, Any], has_frames: bool) -> list[Field]:
    """A plain list of masks becomes one array: of instances, or of a clip's frames."""
    lists: dict[str, list[Field]] = {}
    for field in fields:
        is_plain = field.is_listed and field.place[0] is record.get(field.path)
        if is_plain and ROLES[field.role].has_pixels:
            lists.setdefault(field.path, []).append(field)
    result = [field for field in fields if field.path not in lists]
    for path, parts in lists.items():
        is_by_frame = has_frames and parts[0].role != "instances"
        array = kinds.stacked([part.value for part in parts], 0 if is_by_frame else -3)
        whole = replace(parts[0], value=array, place=(record, path), is_listed=False)
        whole.channels_first = parts[0].channels_first if is_by_frame else True
        whole.put(None)
        result.append(whole)
    return result


def are_mixed(program: Program, fields: Iterable[Field]) -> bool:
    """Whether the recipe's mixing is of objects, rather than of classes."""
    return program.mixes and (program.pastes or any(x.role != "image" for x in fields))


def require_fit(program: Program, fields: Sequence[Field]) -> None:
    """Raises unless a sample has what the recipe reads, in a form that it can join."""
    roles = {field.role for field in fields}
    has_shapes = bool(roles & {"instances", *POLYGON_ROLES})
    for is_lacking, message in (
        (program.reads_boxes and "boxes" not in roles, "RandomIoUCrop needs the sample's boxes"),
        (
            program.reads_mask and "mask" not in roles,
            "RandomCrop or RandomPatch with max_class_share or foreground needs the sample's mask",
        ),
        (
            program.tightens_boxes and "boxes" in roles and not has_shapes,
            "tight_boxes needs each object's polygon or instance mask",
        ),
        (program.pastes and not has_shapes, "CopyPaste needs instance masks or polygons"),
    ):
        if is_lacking:
            raise SettingsAtFault(f"{message}, under the usual name or a role in roles=")
    is_mixed = are_mixed(program, fields)
    for field in fields:
        is_of_objects = ROLES[field.role].is_of_objects
        is_joined = is_mixed or program.draws_mosaic or (program.works_by_object and is_of_objects)
        if field.is_listed and is_joined:
            raise SettingsAtFault(
                f"the recipe joins or drops objects, but {field.path!r} lies in a list of records; "
                "give each field as one array, with a row for each object"
            )
        is_blended = program.blends and not is_of_objects and field.role != "image"
        if is_mixed and (program.cuts or is_blended):
            step = "CutMix" if program.cuts else "MixUp"
            raise SettingsAtFault(
                f"{step} cannot mix {field.path!r}, which would no longer fit the image; MixUp "
                "joins objects, and CopyPaste takes masks too"
            )
