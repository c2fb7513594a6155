"""What all samples of a loader have in common. A few of them set it, once for all epochs, so that
nothing in a batch's form depends on which samples met in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from augfuse.fields.roles import ROW_ROLES
from augfuse.loader import images
from augfuse.loader.images import Picture
from augfuse.loader.labels import Label, Slot
from augfuse.loader.samples import Sample
from augfuse.transforms import Compose, RandomInvert, Window
from augfuse.transforms.groups import walk

ARRAYS_AND_FILES = ({"pixels", "encoded"}, {"clip", "frames"})
# Which types each one can hold without loss.
HOLDS = {
    "uint8": {"uint8"},
    "uint16": {"uint8", "uint16"},
    "int16": {"uint8", "int16"},
    "float16": {"uint8", "float16"},
    "float32": {"uint8", "uint16", "int16", "float16", "float32"},
}


def needs_more_samples(first: Sample) -> bool:
    """Whether anything in it might be of another length in other samples."""
    is_plain = all(
        isinstance(x, (Slot, str, int, float, np.generic)) for x in first.fields.values()
    )
    rank = 2 + next(iter(first.images.values())).is_clip
    return not is_plain or any(
        label.role in ROW_ROLES or label.array.ndim > rank for label in first.labels.values()
    )


def _require_unit_range(pixels: Any, min_value: float | None) -> None:
    Compose([RandomInvert(p=1)], min_value=min_value)(pixels, layout="THWC"[-pixels.ndim :])


def _shows_its_form(label: Label) -> bool:
    return label.array.size > 0 and not label.fits_either_way


@dataclass(frozen=True)
class ImageForm:
    kind: str
    frames: int  # if the kind is "frames"
    dtype: str
    torchvision_type: str | None

    @property
    def is_clip(self) -> bool:
        return self.kind in images.CLIP_KINDS


@dataclass(frozen=True)
class Schema:
    examples: Sequence[Sample]
    images: dict[str, ImageForm]
    labels: dict[str, Label]  # one like each
    recipe: Compose
    converts_deeper: bool  # the user chose the type
    has_axes_last: bool = False  # as a cache stores them, wherever the dataset had them

    @classmethod
    def of(cls, examples: Sequence[Sample], recipe: Compose, dtype: str | None) -> "Schema":
        first = examples[0]
        forms = {
            name: ImageForm(
                picture.kind,
                len(picture.image) if picture.kind == "frames" else 1,
                dtype or picture.dtype,
                picture.torchvision_type,
            )
            for name, picture in first.images.items()
        }
        labels: dict[str, Label] = {}
        for sample in examples:
            for path, label in sample.labels.items():
                if path not in labels or (
                    _shows_its_form(label) and not _shows_its_form(labels[path])
                ):
                    labels[path] = label
        for path, role in recipe.field_roles.items():
            top = first.fields.get(path.partition(".")[0])
            if role and path not in labels and isinstance(top, (list, tuple, dict)):
                labels[path] = Label.of_no_records(role, first.size)
        return cls(examples, forms, labels, recipe, dtype is not None)

    def with_types_of(self, other: "Schema") -> "Schema":
        """Takes over what bare arrays do not show: torchvision's types, and the order of axes."""
        forms = {
            name: replace(form, torchvision_type=other.images[name].torchvision_type)
            for name, form in self.images.items()
        }
        labels = {
            path: replace(other.labels.get(path, label), array=label.array)
            for path, label in self.labels.items()
        }
        return replace(self, images=forms, labels=labels, has_axes_last=True)

    def box_format(self, label: Label) -> str:
        declared = label.attributes.get("format")
        return self.recipe.field_box_format if declared is None else str(declared.name.lower())

    def conform(self, sample: Sample) -> Sample:
        """Raises ValueError if the sample cannot share a batch with the first."""
        first = self.examples[0]
        if (
            sample.fields.keys() != first.fields.keys()
            or sample.images.keys() != self.images.keys()
        ):
            raise ValueError(
                f"it has {list(sample.fields)}, but the first has {list(first.fields)}"
            )
        pictures = {
            name: self._conform_image(sample.images[name], form)
            for name, form in self.images.items()
        }
        if not (self.labels or sample.labels):
            return Sample(pictures, sample.labels, sample.fields, sample.size)
        if unknown := sample.labels.keys() - self.labels.keys():
            raise ValueError(f"the first samples have no {min(unknown)!r}; name it in roles")
        labels = {path: self._conform_label(path, sample) for path in self.labels}
        return Sample(pictures, labels, sample.fields, sample.size)

    def _conform_image(self, picture: Picture, form: ImageForm) -> Picture:
        if (
            picture.kind != form.kind
            and picture.is_decoded
            and {picture.kind, form.kind} in ARRAYS_AND_FILES
        ):
            picture = picture._replace(kind=form.kind)
        if picture.kind != form.kind or (
            form.kind == "frames" and len(picture.image) != form.frames
        ):
            raise ValueError(
                f"its kind ({picture.kind}) or length is not the first sample's ({form.kind})"
            )
        self._require_one_scale(picture)
        if picture.dtype != form.dtype:
            picture = self._converted(picture, form.dtype)
        # The pipeline is told that floats run to 1, so it is here that they are held to it.
        if picture.dtype[0] == "f" and self.recipe.program.clamps and self.recipe.max_value is None:
            _require_unit_range(picture.image, self.recipe.min_value)
        return picture

    def _require_one_scale(self, picture: Picture) -> None:
        """Integers become floats from 0 to 1, which a scan's floats need not be."""
        first = next(iter(self.examples[0].images.values()))
        floats = [each for each in (first, picture) if each.dtype[0] == "f"]
        if len(floats) != 1 or len(self.images) > 1:
            return
        try:
            _require_unit_range(floats[0].image, None)
        except ValueError:
            raise ValueError(
                f"it is {picture.dtype} and the first sample {first.dtype}, and the floats do not "
                "run from 0 to 1, so they share no scale; save all the images in one way"
            ) from None

    def _converted(self, picture: Picture, dtype: str) -> Picture:
        has_window = any(isinstance(step, Window) for step in walk(self.recipe))
        if has_window or self.recipe.max_value is not None or self.recipe.min_value is not None:
            raise ValueError(
                f"it is {picture.dtype}, and turning it into {dtype} would rescale it under "
                "the recipe's Window or max_value; give all images one type, leave dtype unset, "
                "and let Normalize set the output's type"
            )
        if picture.dtype not in HOLDS[dtype] and not self.converts_deeper:
            raise ValueError(
                f"it is {picture.dtype}, deeper than the first sample's {dtype}; pass "
                f'dtype="{picture.dtype}" to keep every bit, or dtype="{dtype}" to reduce it'
            )
        if not picture.is_decoded:
            return picture  # the decoder converts it
        return picture._replace(image=images.converted(picture.image, dtype), dtype=dtype)

    def _conform_label(self, path: str, sample: Sample) -> Label:
        like, label = self.labels[path], sample.labels.get(path)
        if label is None:
            is_empty_list = (
                isinstance(given := sample.fields.get(path), (list, tuple)) and not given
            )
            if not (like.is_listed or is_empty_list):
                raise ValueError(f"it has no {path!r}, unlike the first sample")
            return Label.of_no_records(like.role, sample.size, like)
        label = label.with_axis_as(like.was_stacked_first and not self.has_axes_last)
        array, wanted = label.array, like.array
        if label.role in ROW_ROLES and not array.size:
            shape = (0, *(wanted.shape[1:] or wanted.shape))
            return replace(label, array=array.reshape(shape), visible=np.zeros(shape[:-1], bool))
        if label.attributes and self.box_format(label) != self.box_format(like):
            raise ValueError(f"its {path} are {self.box_format(label)}, unlike the first sample's")
        if label.role in ROW_ROLES or (array.ndim, array.dtype) == (wanted.ndim, wanted.dtype):
            return label
        with np.errstate(invalid="ignore"):
            cast: Any = array.astype(wanted.dtype)
        may_round = label.role == "map" and wanted.dtype == np.float32
        is_kept = may_round or np.array_equal(cast, array, equal_nan=True)
        if array.ndim != wanted.ndim or not is_kept:
            raise ValueError(
                f"its {path} is {array.dtype} with {array.ndim} axes, unlike the first sample's "
                f"{wanted.dtype} with {wanted.ndim}"
            )
        return replace(label, array=cast)
