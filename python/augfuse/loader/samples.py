"""One sample, from whatever a dataset yields to what the pipeline is fed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augfuse.formats import UPRIGHT, is_pillow_image
from augfuse.loader import images
from augfuse.loader.exif import Exif, require_unambiguous
from augfuse.transforms.labels import ROW_COLUMNS, SPATIAL

RESERVED = ("id", "valid", "keypoints_visible", "boxes_visible")
VIDEO_KINDS = ("frames", "video", "clip")
ARRAYS_AND_FILES = ({"pixels", "encoded"}, {"clip", "frames"})
TORCHVISION_TYPES = {"Mask": "mask", "BoundingBoxes": "boxes", "KeyPoints": "keypoints"}
# Which types each one can hold without loss.
HOLDS = {
    "uint8": {"uint8"},
    "uint16": {"uint8", "uint16"},
    "float16": {"uint8", "float16"},
    "float32": {"uint8", "uint16", "float16", "float32"},
}


class BadSample(ValueError):
    """A sample that cannot be loaded. The message names its file or record."""

    is_unread = False  # it failed before decoding, so another try might work
    is_skippable = True  # false if the loader's settings are at fault


@dataclass(frozen=True)
class Sample:
    # "encoded": a list of one image's bytes; "frames": of several; "video": the file's bytes and
    # the range of frames; "pixels": an HWC array; "clip": a THWC array. In place of files that
    # DALI is not to decode, "encoded" holds an HWC array and "frames" a THWC array.
    kind: str
    image: Any
    dtype: str
    fields: dict[str, Any]
    # The size that the spatial labels belong to, if the image has been resized since.
    labelled_size: tuple[int, ...] | None = None

    @property
    def is_decoded(self) -> bool:
        return isinstance(self.image, np.ndarray)


def _rows(name: str, value: Any) -> Any:
    if getattr(getattr(value, "format", None), "name", "XYXY") != "XYXY":
        raise ValueError(f"its boxes are {value.format.name}, but must be XYXY")
    rows = np.ascontiguousarray(images.as_array(value), np.float32)
    return rows if rows.size else rows.reshape(0, ROW_COLUMNS[name])


def fields_of(item: Any) -> dict[str, Any]:
    if isinstance(item, (tuple, list)) and len(item) == 2 and isinstance(item[1], Mapping):
        item = {"image": item[0], **item[1]}
    elif isinstance(item, (tuple, list)):
        names = ["image", "label", *(f"field{i}" for i in range(2, len(item)))]
        item = dict(zip(names, item, strict=False))
    fields = dict(item) if isinstance(item, Mapping) else {"image": item}
    if "image" not in fields:
        raise ValueError(f'it has no "image"; its keys are {list(fields)}')
    # torchvision's datasets tell labels apart by type, or give a mask as the label.
    renamed = {name: f"dataset_{name}" for name in RESERVED}
    for name, value in fields.items():
        is_picture = name == "label" and is_pillow_image(value)
        kind = "mask" if is_picture else TORCHVISION_TYPES.get(type(value).__name__)
        if kind and name not in ("image", "masks") and kind not in (*fields, *renamed.values()):
            renamed[name] = kind
    return {renamed.get(name, name): value for name, value in fields.items()}


def to_sample(item: Any, channels: int, on_gpu: bool, exif: Exif = None) -> Sample:
    fields = fields_of(item)
    picture = images.read_image(fields.pop("image"), channels, on_gpu, exif)
    image_rank = 3 + (picture.kind in VIDEO_KINDS)
    label_orientations = {}
    for name, value in fields.items():
        if name == "mask":
            fields[name], label_orientations[name] = images.read_mask(value, image_rank, exif)
        elif name in SPATIAL:
            fields[name], label_orientations[name] = _rows(name, value), UPRIGHT
        elif hasattr(value, "detach"):
            fields[name] = images.as_array(value)
    require_unambiguous(picture.orientations, label_orientations, exif)
    return Sample(picture.kind, picture.image, picture.dtype, fields)


@dataclass(frozen=True)
class Format:
    """What all samples of a loader have in common, as its first sample sets it."""

    kind: str
    frames: int  # if the kind is "frames"
    dtype: str
    converts_deeper: bool  # the user chose the type
    may_rescale: bool  # the recipe has no max_value, which is on the samples' own scale
    fields: frozenset[str]
    mask: tuple[str, int] | None  # its type and rank
    is_resized: bool

    @classmethod
    def of(cls, first: Sample, dtype: str | None, may_rescale: bool) -> "Format":
        mask = first.fields.get("mask")
        return cls(
            first.kind,
            len(first.image) if first.kind == "frames" else 1,
            dtype or first.dtype,
            dtype is not None,
            may_rescale,
            frozenset(first.fields),
            None if mask is None else (mask.dtype.name, mask.ndim),
            first.labelled_size is not None,
        )

    @property
    def is_video(self) -> bool:
        return self.kind in VIDEO_KINDS

    def conform(self, sample: Sample) -> Sample:
        """Raises ValueError if the sample cannot share a batch with the first."""
        if sample.is_decoded and {sample.kind, self.kind} in ARRAYS_AND_FILES:
            sample = replace(sample, kind=self.kind)
        if sample.kind != self.kind or (
            sample.kind == "frames" and len(sample.image) != self.frames
        ):
            raise ValueError(
                f"its kind ({sample.kind}) or length is not the first sample's ({self.kind})"
            )
        if sample.fields.keys() != self.fields:
            raise ValueError(
                f"it has {sorted(sample.fields)}, but the first sample has {sorted(self.fields)}"
            )
        if (
            self.mask
            and (sample.fields["mask"].dtype.name, sample.fields["mask"].ndim) != self.mask
        ):
            mask = sample.fields["mask"]
            if mask.ndim != self.mask[1] or (mask.astype(self.mask[0]) != mask).any():
                raise ValueError(
                    f"its mask is {mask.dtype} with {mask.ndim} axes, unlike the first: {self.mask}"
                )
            sample = replace(sample, fields={**sample.fields, "mask": mask.astype(self.mask[0])})
        if sample.dtype == self.dtype:
            return sample
        if not self.may_rescale:
            raise ValueError(
                f"it is {sample.dtype}, and turning it into {self.dtype} would rescale it under "
                "the recipe's max_value; leave dtype unset, and let Normalize set the output's type"
            )
        if sample.dtype not in HOLDS[self.dtype] and not self.converts_deeper:
            raise ValueError(
                f"it is {sample.dtype}, deeper than the first sample's {self.dtype}; pass "
                f'dtype="{sample.dtype}" to keep every bit, or dtype="{self.dtype}" to reduce it'
            )
        if not sample.is_decoded:
            return sample  # the decoder converts it
        return replace(sample, image=images.converted(sample.image, self.dtype), dtype=self.dtype)
