"""A sample's masks, maps, keypoints and boxes, as one array for each path."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.fields import Field, kinds
from augfuse.fields.roles import ROW_ROLES
from augfuse.fields.search import axis_is_first
from augfuse.formats import UPRIGHT
from augfuse.loader import images
from augfuse.loader.images import Reading

COLUMNS = {"keypoints": 2, "boxes": 4}


@dataclass(frozen=True)
class Slot:
    """Stands among a sample's fields for an image or a label, until the recipe has moved it."""

    path: str
    is_flags: bool = False
    # For a label in a list of records: where its rows, or its one mask, lie in the path's array.
    start: int | None = None
    shape: tuple[int, ...] = ()  # of those rows, less their columns


@dataclass(frozen=True)
class Label:
    role: str
    array: NDArray[Any]  # a mask or map has any further axis last
    visible: NDArray[np.bool_] | None = None
    was_stacked_first: bool = False  # the dataset had that axis before the rows
    is_listed: bool = False  # it joins the labels of a list of records
    torchvision_type: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)  # of that type

    @property
    def fits_either_way(self) -> bool:
        """A square mask may have as many instances or channels as it has rows."""
        return (
            self.role not in ROW_ROLES
            and self.array.ndim > 2
            and len(set(self.array.shape[-3:])) == 1
        )

    def with_axis_as(self, was_stacked_first: bool) -> "Label":
        """Reads such a mask again, knowing where the dataset puts that axis."""
        if not self.fits_either_way or was_stacked_first == self.was_stacked_first:
            return self
        array = np.moveaxis(self.array, *((-3, -1) if was_stacked_first else (-1, -3)))
        return replace(self, array=array, was_stacked_first=was_stacked_first)

    @classmethod
    def of_no_records(
        cls, role: str, size: tuple[int, int], like: "Label | None" = None
    ) -> "Label":
        if role in ROW_ROLES:
            columns = COLUMNS[role] if like is None else like.array.shape[-1]
            return cls(role, np.zeros((0, columns), np.float32), np.zeros(0, bool), is_listed=True)
        dtype = like.array.dtype if like else np.uint8 if role == "mask" else np.float32
        return cls(role, np.zeros((*size, 0), dtype), was_stacked_first=True, is_listed=True)


def _read_rows(found: Field) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    rows = np.asarray(images.as_array(found.value), np.float32)
    if rows.shape[-1:] == (0,):
        rows = rows.reshape(*rows.shape, COLUMNS[found.role])
    if rows.ndim == 0:
        raise ValueError(f"its {found.path} must be rows of coordinates, but is {found.value!r}")
    if found.visible is None or rows.size == 0:
        return rows, np.ones(rows.shape[:-1], bool)
    visible = images.as_array(found.visible) != 0
    if visible.shape != rows.shape[:-1]:
        raise ValueError(f"its {found.path}_visible must have one flag for each row")
    return rows, visible


def _join_rows(parts: list[Field], is_listed: bool) -> dict[str, Any]:
    tables = list(map(_read_rows, parts))
    start = 0
    for part, (_, visible) in zip(parts, tables, strict=True):
        where: Any = (start, visible.shape) if is_listed else ()
        part.place[0][part.place[1]] = Slot(part.path, False, *where)
        if part.flag_place is not None:
            part.flag_place[0][part.flag_place[1]] = Slot(part.path, True, *where)
        start += visible.size
    if not is_listed:
        return {"array": tables[0][0], "visible": tables[0][1]}
    return {
        "array": np.concatenate([rows.reshape(-1, rows.shape[-1]) for rows, _ in tables]),
        "visible": np.concatenate([visible.ravel() for _, visible in tables]),
    }


def _with_axis_last(found: Field, array: Any, rank: int, size: tuple[int, int]) -> dict[str, Any]:
    if array.ndim <= rank:
        return {"array": array}
    is_first = axis_is_first(found.path, array.shape, size, hasattr(found.value, "detach"))
    return {
        "array": np.moveaxis(array, -3, -1) if is_first else array,
        "was_stacked_first": is_first,
    }


def read_labels(
    found: list[Field],
    fields: dict[Any, Any],
    image: images.Picture,
    size: tuple[int, int],
    reading: Reading,
) -> tuple[dict[str, Label], dict[str, int]]:
    """The labels by path, and the orientation that each states. Leaves slots in `fields`."""
    by_path: dict[str, list[Field]] = {}
    for each in found:
        by_path.setdefault(each.path, []).append(each)
    labels, orientations = {}, {}
    for path, parts in by_path.items():
        first, orientations[path] = parts[0], UPRIGHT
        is_listed = first.is_listed
        if first.role == "image":
            raise ValueError(
                f"in a loader an image must be a field of its own, but {path!r} is nested"
            )
        if first.role in ROW_ROLES:
            joined = _join_rows(parts, is_listed)
        else:
            arrays, stated = zip(
                *(images.read_mask(part.value, reading) for part in parts), strict=True
            )
            orientations[path] = min(stated)
            if not is_listed:
                joined = _with_axis_last(first, arrays[0], 2 + image.is_clip, size)
                first.place[0][first.place[1]] = Slot(path)
            else:
                is_own_list = fields.get(path) is first.place[0]
                joined = {"array": np.stack(arrays, -1), "was_stacked_first": True}
                if is_own_list and image.is_clip:  # a mask for each frame
                    joined = _with_axis_last(first, np.stack(arrays), 3, size)
                for index, part in enumerate(parts):
                    part.place[0][part.place[1]] = Slot(path, start=index)
                if is_own_list:
                    fields[path], is_listed = Slot(path), False
        labels[path] = Label(
            first.role,
            **joined,
            is_listed=is_listed,
            torchvision_type=kinds.torchvision_type(first.value),
            attributes=kinds.torchvision_attributes(first.value),
        )
    return labels, orientations
