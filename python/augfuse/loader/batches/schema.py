"""What all samples of a loader have in common. A few of them set it, once for all epochs, so that
nothing in a batch's form depends on which samples met in it."""

import contextlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from augfuse.calls import pictures
from augfuse.calls.samples import NUMBERS, Sample
from augfuse.fields import Field, objects
from augfuse.fields.roles import ROLES, ROW_ROLES
from augfuse.formats import Pixels, decoded
from augfuse.loader.batches.stacking import Judge, Listed, Stacking, labels_of
from augfuse.transforms import Compose, RandomInvert, Window
from augfuse.transforms.groups import walk

# Which types each one can hold without loss.
HOLDS = {
    "uint8": {"uint8"},
    "uint16": {"uint8", "uint16"},
    "int16": {"uint8", "int16"},
    "float16": {"uint8", "float16"},
    "float32": {"uint8", "uint16", "int16", "float16", "float32"},
}


@dataclass(frozen=True)
class Wishes:
    """What the loader's arguments ask of its batches."""

    recipe: Compose
    dtype: str | None
    ragged: Collection[str] = ()
    named: Collection[str] = ()  # fields that the user spoke of, which must exist
    channels_first: bool = False
    pad_to: int = 0


def needs_more_samples(first: Sample) -> bool:
    """Whether anything in it might be otherwise in other samples."""
    others = {name: value for name, value in first.record.items() if name != first.key}
    return bool(others) and not (len(others) == 1 and isinstance(others.get("label"), NUMBERS))


def _fits_either_way(field: Field) -> bool:
    """A square mask may have as many instances or channels as it has rows."""
    shape = field.value.shape
    is_mask = ROLES[field.role].has_pixels and field.role != "image"
    return is_mask and len(shape) > 2 and len(set(shape[-3:])) == 1


def _shows_its_form(field: Field) -> bool:
    return 0 not in field.value.shape and not _fits_either_way(field)


def _runs_to_one(pixels: Pixels) -> bool:
    with contextlib.suppress(ValueError):
        RandomInvert(p=1)(decoded(pixels), layout="THWC"[-pixels.ndim :])
        return True
    return False


class Schema:
    def __init__(
        self, examples: Sequence[Sample], wishes: Wishes, has_axes_last: bool = False
    ) -> None:
        self.wishes, self.has_axes_last = wishes, has_axes_last
        first = examples[0]
        self.key, self.like, self._image = first.key, first.like, first.image
        self.dtype = np.dtype(wishes.dtype or first.image.dtype)
        self.layout, self.size = "THWC"[-first.image.ndim :], first.size
        program = wishes.recipe.program
        self.has_partners, self.has_volumes = program.draws_mosaic, program.takes_volumes
        if self.has_volumes:  # whose type matters only to a cache
            self.layout, self.dtype = "CDHW", np.dtype(wishes.dtype or np.float32)
        for sample in examples:
            _stack_lists_of_masks(sample)
        # For each label that is a field of its own, an example that shows its form.
        self.labels: dict[str, Field] = {}
        for path, field in (pair for sample in examples for pair in labels_of(sample).items()):
            known = self.labels.get(path)
            if known is None or (_shows_its_form(field) and not _shows_its_form(known)):
                self.labels[path] = replace(field, place=({}, None), flag_place=None)
            self.labels[path].is_nested |= field.is_nested or bool(known and known.is_nested)
        self.mixes_objects = objects.are_mixed(program, self.labels.values())

        joins = program.draws_mosaic or program.mixes
        judge = Judge(examples, self.labels, wishes.ragged, joins)
        self.stacking: dict[Hashable, Stacking] = judge.of_samples()
        self._object_keys = {
            k for k, x in self.stacking.items() if isinstance(x, Listed) and x.by_object
        }
        for name, is_added in (("partners", self.has_partners), ("content_size", wishes.pad_to)):
            if is_added and name in self.stacking:
                raise ValueError(f"the loader adds {name!r} to a batch; rename the samples' own")
        paths = {str(name) for sample in examples for name in sample.record}
        for name in wishes.named:
            if not any(name == path or name.startswith(f"{path}.") for path in paths):
                raise ValueError(
                    f"roles or ragged name {name!r}, but the samples have only {sorted(paths)}"
                )
        self._stacked_paths = {path for path in self.labels if judge.stacks_label(path)}

    def conform(self, sample: Sample) -> None:
        """Changes the sample to suit the others in a batch, or raises ValueError."""
        if sample.record.keys() != self.stacking.keys():
            self._add_no_objects(sample)
        if self.has_volumes:
            _require_like_channels(sample.image, self._image)
        elif sample.image.dtype != self._image.dtype or sample.image.dtype != self.dtype:
            self._require_one_scale(sample.image)
            sample.image = self._converted(sample.image, self.dtype)
        if not self.has_volumes and (sample.image.ndim != 3 or self._image.ndim != 3):
            _require_like_frames(sample.image, self._image)
        sample.like = self.like
        if self.labels or sample.fields:
            self._conform_labels(sample)

    def _add_no_objects(self, sample: Sample) -> None:
        """Some datasets leave out the fields of objects where an image has none."""
        absent = self.stacking.keys() - sample.record.keys()
        if absent != self._object_keys or sample.record.keys() - self.stacking.keys():
            raise ValueError(
                f"it has {list(sample.record)}, but the first has {list(self.stacking)}"
            )
        sample.record.update({key: [] for key in absent})

    @cached_property
    def _first_runs_to_one(self) -> bool:
        return _runs_to_one(self._image)

    def _require_one_scale(self, image: Pixels) -> None:
        """Integers become floats from 0 to 1, which a scan's floats need not be."""
        is_float, is_first_float = image.dtype.kind == "f", self._image.dtype.kind == "f"
        if is_float != is_first_float and not (
            _runs_to_one(image) if is_float else self._first_runs_to_one
        ):
            raise ValueError(
                f"it is {image.dtype} and the first sample {self._image.dtype}, and the floats do "
                "not run from 0 to 1, so they share no scale; save all the images in one way"
            )

    def _converted(self, image: Pixels, dtype: np.dtype[Any]) -> Pixels:
        if image.dtype == dtype:
            return image
        recipe = self.wishes.recipe
        has_window = any(isinstance(step, Window) for step in walk(recipe))
        if has_window or recipe.max_value is not None or recipe.min_value is not None:
            raise ValueError(
                f"it is {image.dtype}, and turning it into {dtype} would rescale it under "
                "the recipe's Window or max_value; give all images one type, leave dtype unset, "
                "and let Normalize set the output's type"
            )
        if image.dtype.name not in HOLDS[dtype.name] and self.wishes.dtype is None:
            raise ValueError(
                f"it is {image.dtype}, deeper than the first sample's {dtype}; pass "
                f'dtype="{image.dtype}" to keep every bit, or dtype="{dtype}" to reduce it'
            )
        return pictures.converted(image, dtype)

    def _conform_labels(self, sample: Sample) -> None:
        _stack_lists_of_masks(sample)
        own = labels_of(sample)
        for path in self.labels.keys() - own.keys():
            is_listed = any(field.path == path for field in sample.fields)
            if isinstance(sample.record.get(path), (list, tuple)) and not is_listed:
                own[path] = _no_objects(self.labels[path], sample)
                sample.fields = [*sample.fields, own[path]]
            elif path in self._stacked_paths or (
                sample.record.get(path, ()) is None and not is_listed
            ):
                raise ValueError(f"it has no {path!r}, unlike the first sample")
        for path, field in own.items():
            like = self.labels.get(path, field)
            if field.role == "image" and self.has_volumes:
                _require_like_channels(field.value, like.value)
            elif field.role == "image":
                dtype = np.dtype(self.wishes.dtype or like.value.dtype)
                field.value = self._converted(field.value, dtype)
            elif ROLES[field.role].has_pixels:
                self._conform_mask(field, like)
            elif field.role == "object":
                _conform_values(field, like)
            elif field.role in ROW_ROLES:
                _conform_rows(field, like)
            field.like, field.is_nested = like.like, like.is_nested

    def _conform_mask(self, field: Field, like: Field) -> None:
        array, wanted = field.value, like.value
        if (array.ndim, array.dtype) != (wanted.ndim, wanted.dtype):
            with np.errstate(invalid="ignore"):
                field.value = array.astype(wanted.dtype)
            may_round = field.role == "map" and wanted.dtype == np.float32
            is_kept = may_round or np.array_equal(field.value, array, equal_nan=True)
            if array.ndim != wanted.ndim or not is_kept:
                raise ValueError(
                    f"its {field.path} is {array.dtype} with {array.ndim} axes, unlike the first "
                    f"sample's {wanted.dtype} with {wanted.ndim}"
                )
        if array.ndim < len(self.layout) or self.has_volumes:
            return
        if _fits_either_way(field):
            field.channels_first = like.channels_first and not self.has_axes_last
        # The result has its further axis where the input has.
        is_listed = field.path not in self._stacked_paths
        goes_first = self.wishes.channels_first or (is_listed and like.channels_first)
        if goes_first != field.channels_first:
            field.value = np.moveaxis(field.value, *((-1, -3) if goes_first else (-3, -1)))
            field.channels_first = goes_first


def _require_like_channels(volume: Pixels, first: Pixels) -> None:
    if volume.shape[0] != first.shape[0]:
        raise ValueError(f"it has {volume.shape[0]} channels, but the first has {first.shape[0]}")


def _require_like_frames(image: Pixels, first: Pixels) -> None:
    are_files = not isinstance(first, np.ndarray)
    if image.ndim != first.ndim or (are_files and image.shape[0] != first.shape[0]):
        kinds = [
            f"a clip of {x.shape[0]} frames" if x.ndim > 3 else "an image" for x in (image, first)
        ]
        raise ValueError(f"it is {kinds[0]}, but the first sample is {kinds[1]}")


def _stack_lists_of_masks(sample: Sample) -> None:
    if any(field.is_listed for field in sample.fields):
        sample.fields = objects.stacked_lists(sample.fields, sample.record, sample.image.ndim > 3)


def _no_objects(like: Field, sample: Sample) -> Field:
    facts, field = ROLES[like.role], replace(like, place=(sample.record, like.path), visible=None)
    if facts.has_pixels:
        shape = (*sample.image.shape[:-3], 0, *sample.size)
        return replace(field, value=np.zeros(shape, like.value.dtype), channels_first=True)
    flag_place = (sample.record, f"{like.path}_visible") if facts.has_flags else None
    value = np.zeros(0, np.float32) if facts.columns else like.value[:0]
    return replace(field, value=value, flag_place=flag_place, entries=like.entries and [])


def _conform_values(field: Field, like: Field) -> None:
    """Partners' values must be of one kind, and an empty list is of none."""
    if not len(field.value):
        field.value, field.entries = like.value[:0], None if like.entries is None else []
    elif like.entries is None and field.entries is None and len(like.value):
        given, field.value = field.value, field.value.astype(like.value.dtype, copy=False)
        is_kept = like.value.dtype.kind == "f" or np.array_equal(field.value, given)
        if given.shape[1:] != like.value.shape[1:] or not is_kept:
            raise ValueError(
                f"its {field.path} has {given.dtype} in rows of shape {given.shape[1:]}, unlike "
                f"the first sample's {like.value.dtype} in {like.value.shape[1:]}"
            )


def _conform_rows(field: Field, like: Field) -> None:
    if not field.value.size and like.value.size:
        field.value = field.value.reshape(0, *(like.value.shape[1:] or like.value.shape))
    if field.like and field.like.attributes and field.box_format != like.box_format:
        raise ValueError(f"its {field.path} are {field.box_format}, unlike the first sample's")
    field.box_format = like.box_format
