"""One sample, from whatever a dataset yields to what the pipeline is fed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from augfuse.loader import images
from augfuse.sources.base import read_file
from augfuse.sources.video import Clip
from augfuse.transforms import Normalize
from augfuse.transforms.labels import ROW_COLUMNS, SPATIAL

RESERVED = ("id", "valid", "keypoints_visible", "boxes_visible")
VIDEO_KINDS = ("frames", "video", "clip")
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


@dataclass(frozen=True)
class Sample:
    # "encoded": a list of one image's bytes; "frames": of several; "video": the file's bytes and
    # the range of frames; "pixels": an HWC array; "clip": a THWC array.
    kind: str
    image: Any
    dtype: str
    fields: dict[str, Any]
    # The size that the spatial labels belong to, if the image has been resized since.
    labelled_size: tuple[int, ...] | None = None


def _as_bytes(value: Any) -> bytes | None:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if getattr(value, "ndim", None) == 1 and str(value.dtype).endswith("uint8"):
        return images.as_array(value).tobytes()
    return None


def _spatial_label(name: str, value: Any, image_rank: int) -> Any:
    if name == "mask":
        if (data := _as_bytes(value)) is not None:
            value = images.open_image(data)
        if isinstance(value, Image.Image):  # a palette's indices are the classes
            value = ImageOps.exif_transpose(value)
        mask = images.as_array(value)
        if hasattr(value, "detach") and mask.ndim == image_rank and mask.shape[-3] < mask.shape[-1]:
            mask = np.moveaxis(mask, -3, -1)
        # Pillow's true is the byte 255.
        return np.ascontiguousarray(mask.view(np.uint8) != 0 if mask.dtype == bool else mask)
    if getattr(getattr(value, "format", None), "name", "XYXY") != "XYXY":
        raise ValueError(f"its boxes are {value.format.name}, but must be XYXY")
    rows = np.ascontiguousarray(images.as_array(value), np.float32)
    return rows if rows.size else rows.reshape(0, ROW_COLUMNS[name])


def _fields_of(item: Any) -> dict[str, Any]:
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
        is_picture = name == "label" and isinstance(value, Image.Image)
        kind = "mask" if is_picture else TORCHVISION_TYPES.get(type(value).__name__)
        if kind and name not in ("image", "masks") and kind not in (*fields, *renamed.values()):
            renamed[name] = kind
    return {renamed.get(name, name): value for name, value in fields.items()}


def _with_arrays(fields: dict[str, Any], is_video: bool) -> dict[str, Any]:
    return {
        name: _spatial_label(name, value, 3 + is_video)
        if name in SPATIAL
        else images.as_array(value)
        if hasattr(value, "detach")
        else value
        for name, value in fields.items()
    }


def _read_image(image: Any, channels: int, on_gpu: bool) -> tuple[str, Any, str]:
    """A sample's kind, image and type."""
    if isinstance(image, (str, os.PathLike)):
        raise ValueError(f"its image is the path {image!r}; give the file's bytes instead")
    if isinstance(image, Clip):
        if image.suits_dali(on_gpu, channels):
            return "video", (read_file(image.video.path), image.frames), "uint8"
        image = image.decode(channels)
    elif isinstance(image, Image.Image):
        image = images.from_pillow(image, channels)
    else:
        is_sequence = isinstance(image, (list, tuple))
        encoded = [
            data for data in map(_as_bytes, image if is_sequence else [image]) if data is not None
        ]
        if encoded:
            parts, types = zip(*(images.inspect_encoded(x, channels) for x in encoded), strict=True)
            if isinstance(parts[0], bytes):
                if channels not in (1, 3):
                    raise ValueError(f"encoded images decode to 1 or 3 channels, not {channels}")
                deepest = "uint16" if "uint16" in types else "uint8"
                return "frames" if is_sequence else "encoded", parts, deepest
            image = np.stack(parts)[..., None] if is_sequence else parts[0]
    pixels = images.channels_last(image, channels)
    return "pixels" if pixels.ndim == 3 else "clip", pixels, pixels.dtype.name


def to_sample(item: Any, channels: int, on_gpu: bool) -> Sample:
    fields = _fields_of(item)
    kind, image, dtype = _read_image(fields.pop("image"), channels, on_gpu)
    return Sample(kind, image, dtype, _with_arrays(fields, kind in VIDEO_KINDS))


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
        if self.kind not in ("pixels", "clip"):
            return sample  # the decoder converts it
        layout = "THWC" if self.is_video else "HWC"
        return replace(
            sample,
            image=Normalize(0, 1, dtype=self.dtype)(sample.image, ids=0, epoch=0, layout=layout),
        )
