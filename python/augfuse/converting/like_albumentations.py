"""A recipe that takes and returns what Albumentations' `Compose` does."""

import functools
import itertools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse._ranks import process_salt
from augfuse.calls import run
from augfuse.calls.stages import take_options
from augfuse.converting.calling import _Like, layout_option, narrowed
from augfuse.transforms import Grayscale, Step
from augfuse.transforms.base import Roles
from augfuse.transforms.groups import walk

Rows = NDArray[np.float32]
BOX_FORMATS = ("pascal_voc", "coco", "yolo", "albumentations")
IN_PIXELS = {"pascal_voc": "xyxy", "coco": "xywh"}
STACKS = ("images", "masks")
OF_VOLUMES = ("volume", "volumes", "mask3d", "masks3d")
SLACK = 2e-5  # of a side, by which a box may pass the image's edge


def numbers_of(name: str) -> str:
    """The key of the given row that each row of a table is, which a step may repeat."""
    return "box_labels" if name == "boxes" else f"{name}_ids"


def inner_name(name: str) -> str:
    return "boxes" if name == "bboxes" else name


def _table(given: Any, name: str, columns: int) -> Rows:
    rows = np.asarray(given, np.float32)
    if rows.size == 0:
        return np.zeros((0, max(columns, rows.shape[-1])), np.float32)
    if rows.ndim != 2 or rows.shape[1] < columns:
        raise ValueError(f"{name} must be rows of {columns} numbers or more, but is {rows.shape}")
    return rows


def _picked(labels: Any, rows: NDArray[np.int64]) -> Any:
    return [labels[row] for row in rows.tolist()] if isinstance(labels, Sequence) else labels[rows]


@dataclass(frozen=True, kw_only=True)
class LikeAlbumentations(_Like):
    """What `convert` makes of Albumentations' transforms. It takes keywords, and leaves out the
    `bboxes` and `keypoints` that are no longer visible, with their labels.

    targets: the role of each keyword beyond `image`, `images`, `mask` and `masks`.
    bbox_labels, keypoint_labels: the `label_fields` of `BboxParams` and of `KeypointParams`. The
        other fields up to `transpose_mask` are the arguments of those names.
    counts_calls: whether the draws follow `seed` and the number of the call alone.
    """

    targets: Mapping[str, str] | None = field(default=None, hash=False)
    bbox_format: str = "pascal_voc"
    bbox_labels: Sequence[str] = ()
    clip: bool = False
    filter_invalid_bboxes: bool = False
    keypoint_format: str = "xy"
    keypoint_labels: Sequence[str] = ()
    remove_invisible: bool = True
    transpose_mask: bool = False
    counts_calls: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, words in (("bbox_format", BOX_FORMATS), ("keypoint_format", ("xy", "yx"))):
            if getattr(self, name) not in words:
                raise self._refuse(name, f"one of {', '.join(words)}", getattr(self, name))
        is_alike = IN_PIXELS.get(self.bbox_format) == self.field_box_format
        if self.field_roles.get("bboxes") == "boxes" and not is_alike:
            raise ValueError(
                f'"bboxes" are {self.bbox_format} only in a call by keywords. Elsewhere, give them '
                'in pixels as "boxes", and say their form with recipe.changed(box_format=...)'
            )
        object.__setattr__(self, "_calls", itertools.count())

    def _plain_field(self, name: str, value: Any) -> Any:
        return dict(value or ()) or None if name == "targets" else super()._plain_field(name, value)

    def _inner_roles(self) -> Roles:
        roles: dict[str, Any] = {inner_name(k): role for k, role in (self.targets or {}).items()}
        tables = [name for name, role in roles.items() if role in ("boxes", "keypoints")]
        return {
            "images": "image",
            "masks": "mask",
            **roles,
            **dict.fromkeys(map(numbers_of, tables)),
        }

    def __call__(self, /, *sample: Any, force_apply: bool = False, **data: Any) -> Any:
        if force_apply and self.p < 1:
            raise ValueError("force_apply is not supported with p below 1")
        if sample:
            return super().__call__(*sample, **data)
        image = data.get("image")
        if len(data) == 1 and type(image) is np.ndarray and self._is_plain:
            return {"image": run(self._for_bare_images, (narrowed(image),), layout_option(image))}
        labels = {x: data.pop(x) for x in (*self.bbox_labels, *self.keypoint_labels) if x in data}
        options = layout_option(image) | take_options(data)
        data |= labels  # which may have an option's name
        if self.counts_calls and "ids" not in options:
            options |= self._next_identity()
        is_usual = data.keys() <= {"image", "mask"} and not (self.field_roles or self.calls)
        if image is None or not is_usual:
            return self._on_sample(data, options)
        result = run(
            self, (narrowed(image),), options | {x: data[x] for x in data.keys() - {"image"}}
        )
        result = result if isinstance(result, dict) else {"image": result}
        return self._with_their_axes(data | result, image)

    @functools.cached_property
    def _is_plain(self) -> bool:
        """Whether its result is the native one as it stands."""
        return not (
            self.counts_calls
            or self.program.calls_on_fields
            or any(isinstance(x, Grayscale) for x in walk(self))
        )

    @functools.cached_property
    def _for_bare_images(self) -> Step:
        """As in Albumentations, an image to which nothing happens is not copied."""
        program = self.program
        has_output_steps = program.dtype or program.channels_first is not None or program.grid
        return self if has_output_steps or self.calls else self.given(may_return_input=True)

    def _next_identity(self) -> dict[str, Any]:
        """A `DataLoader`'s workers each start from a copy, in every epoch."""
        data = sys.modules.get("torch.utils.data")
        worker = data and data.get_worker_info()
        epoch = worker.seed % 2**62 if worker else 0
        return {"ids": next(vars(self)["_calls"]), "epoch": epoch, "view": process_salt()}

    def _on_sample(self, data: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
        targets = self.targets or {}
        for name in data.keys() & {*OF_VOLUMES, "bboxes", "keypoints"} - targets.keys():
            needs = "" if name in OF_VOLUMES else ", since the transform had no parameters for them"
            raise ValueError(f"the recipe cannot take {name}{needs}")
        if "image" not in data and "images" not in data:
            raise ValueError(f"the recipe needs image=, but was given {list(data)}")
        image = data["image"] if "image" in data else data["images"][0]
        labels = {*self.bbox_labels, *self.keypoint_labels}
        sample = {k: v for k, v in data.items() if k not in labels} | {"image": image}
        for name in ("image", *(x for x, role in targets.items() if role == "image" and x in data)):
            # A step that runs as it is may give a grey image colours.
            gains_axis = self.program.calls_on_fields and np.ndim(sample[name]) == 2
            sample[name] = narrowed(sample[name][..., None] if gains_axis else sample[name])
        tables = {}
        for name, role in targets.items():
            if role in ("boxes", "keypoints") and data.get(name) is not None:
                del sample[name]
                tables[name] = _table(data[name], name, 4 if role == "boxes" else 2)
                sample |= self._fields_for(name, tables[name], image.shape[:2])
        stacks = [k for k in STACKS if isinstance(data.get(k), np.ndarray) and len(data[k])]
        sample |= {name: list(data[name]) for name in stacks}

        moved = run(self._inner, (sample,), options)
        size = (
            moved["image"].shape[-2:] if self.program.channels_first else moved["image"].shape[:2]
        )
        result = {name: moved.get(name, value) for name, value in data.items()}
        result |= {k: v for k, v in moved.items() if k.endswith("_visible") and k[:-8] in data}
        for name, table in tables.items():
            result.pop(f"{name}_visible", None)
            result |= self._results_for(name, table, moved, size, data)
        result = self._with_their_axes(result, image)
        stack = sys.modules["torch"].stack if self.program.gives_tensors else np.stack
        return result | {name: stack(result[name]) for name in stacks}

    def _fields_for(self, name: str, table: Rows, size: Sequence[int]) -> dict[str, Any]:
        numbers = np.arange(len(table))
        if (self.targets or {})[name] == "keypoints":
            rows = table[:, 1::-1] if self.keypoint_format == "yx" else table[:, :2]
            return {name: rows, numbers_of(name): numbers}
        rows, sides = table[:, :4].copy(), np.array([*size[::-1]] * 2, np.float32)
        if self.bbox_format == "yolo":
            rows[:, :2] -= rows[:, 2:] / 2
        if self.bbox_format in ("yolo", "coco"):
            rows[:, 2:] += rows[:, :2]
        if self.bbox_format not in IN_PIXELS:
            rows *= sides
        inside = np.minimum(np.maximum(rows, 0), sides)
        has_area = (inside[:, 2:] > inside[:, :2]).all(1)
        if self.filter_invalid_bboxes:
            inside, numbers = inside[has_area], numbers[has_area]
        elif not (
            is_good := has_area & (self.clip or (abs(rows - inside) <= SLACK * sides).all(1))
        ).all():
            raise ValueError(
                f"{name} has {table[~is_good][0, :4].tolist()}, which is no {self.bbox_format} box "
                f"within {size[1]}x{size[0]} pixels; see BboxParams' clip and filter_invalid_bboxes"
            )
        return {inner_name(name): inside, numbers_of(inner_name(name)): numbers}

    def _results_for(
        self, name: str, table: Rows, moved: Any, size: Sequence[int], data: dict[str, Any]
    ) -> dict[str, Any]:
        inner, is_of_boxes = inner_name(name), (self.targets or {})[name] == "boxes"
        rows, numbers = moved[inner], moved[numbers_of(inner)]
        if is_of_boxes or self.remove_invisible:
            is_shown = moved[f"{inner}_visible"]
            rows, numbers = rows[is_shown], numbers[is_shown]
        if not is_of_boxes:
            rows = rows[:, ::-1] if self.keypoint_format == "yx" else rows
        else:
            if self.bbox_format not in IN_PIXELS:
                rows /= np.array([*size[::-1]] * 2, np.float32)
            if self.bbox_format in ("yolo", "coco"):
                rows[:, 2:] -= rows[:, :2]
            if self.bbox_format == "yolo":
                rows[:, :2] += rows[:, 2:] / 2
        rows = np.concatenate([rows, table[numbers, rows.shape[1] :]], 1)
        result = {name: rows.tolist() if isinstance(data[name], Sequence) else rows}
        labels = {"bboxes": self.bbox_labels, "keypoints": self.keypoint_labels}.get(name, ())
        for label in labels:
            if label not in data or len(data[label]) != len(table):
                raise ValueError(f"{label} must be given, with an entry for each of the {name}")
            result[label] = _picked(data[label], numbers)
        return result

    def _with_their_axes(self, result: dict[str, Any], image: Any) -> dict[str, Any]:
        """A grey image loses its axis, and `transpose_mask` puts that of a mask first."""
        may_change = self.program.reads_channels or self.program.calls_on_fields
        may_lose_colour = may_change and not self.program.gives_tensors and image.shape[2:] != (1,)
        if not (self.transpose_mask or may_lose_colour):
            return result
        roles = {"image": "image", "mask": "mask", **self._inner_roles()}

        def arranged(value: Any, role: str | None) -> Any:
            if isinstance(value, list) and role in ("image", "mask"):
                return [arranged(each, role) for each in value]
            if role == "mask" and self.transpose_mask and getattr(value, "ndim", 0) == 3:
                return value.permute(2, 0, 1)
            is_grey = role == "image" and may_lose_colour and np.shape(value)[2:] == (1,)
            return value[..., 0] if is_grey else value

        return {name: arranged(value, roles.get(name)) for name, value in result.items()}
