"""Readies volumes for the loader's calls, which read only the part that each draw needs."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from augfuse import _native
from augfuse.calls.pictures import as_array
from augfuse.calls.stages import Who
from augfuse.fields import Canvas, Field, NativeFields, find_fields, image_name, with_names
from augfuse.fields.roles import ROLES
from augfuse.formats.volume import Box, StoredVolume, VolumeFile
from augfuse.transforms import Step


def _with_channels(value: Any) -> Any:
    return value if isinstance(value, StoredVolume) else VolumeFile.of_array(as_array(value)).stored


def read_item(item: Any, recipe: Step) -> tuple[dict[Hashable, Any], Hashable, Any, list[Field]]:
    """A dataset's item as a record without its arrays, the key of its image, that image as
    (C, D, H, W), and its fields."""
    if isinstance(item, (tuple, list)):
        item = with_names(item, recipe.field_roles, Canvas(_with_channels(item[0]).shape[-2:]))
    given = item if isinstance(item, Mapping) else {"image": item}
    key = image_name(given, recipe.field_roles)
    image = _with_channels(given[key])
    record, fields = find_fields(given, key, recipe, Canvas(image.shape[-2:]))
    for field in fields:
        field.value = (
            _with_channels(field.value) if field.role == "image" else as_array(field.value)
        )
        field.channels_first = ROLES[field.role].has_pixels and field.value.ndim == 4
        if field.role != "foreground":
            field.put(None)
    return record, key, image, fields


def boxes_read(
    images: list[Any], fields: NativeFields, recipe: Step, who: Who
) -> tuple[list[Box], dict[int, str]]:
    """What the recipe reads of each sample, and the faults by row. A bad one gets one voxel."""
    shapes = [np.broadcast_to(np.float32(0), image.shape) for image in images]
    programs = "\n".join(each.program.text for each in recipe.views or [recipe])
    described = fields.roles, fields.owners, fields.flips, fields.gives
    numbers = [None if each is None else np.asarray(each) for each in who]
    faults, drawn = _native.volume_draws(
        [*shapes, *fields.arrays], *described, programs, *numbers, False
    )
    boxes = (drawn.get(row, ([0] * 3, [1] * 3))[:2] for row in range(len(images)))
    return [tuple(slice(a, a + n) for a, n in zip(*box, strict=True)) for box in boxes], faults


def part_of(volume: Any, box: Box) -> Any:
    return volume.read(box) if isinstance(volume, StoredVolume) else volume[(..., *box)]


def read_stored(images: list[Any], fields: NativeFields, recipe: Step, who: Who) -> dict[int, str]:
    """Replaces each image that is not yet an array by the part that the recipe reads."""
    rows = [row for row, image in enumerate(images) if isinstance(image, StoredVolume)]
    boxes, faults = boxes_read(images, fields, recipe, who) if rows else ([], {})
    for row in rows:
        images[row] = images[row].read(boxes[row])
    return faults
