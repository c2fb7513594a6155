"""One sample, from whatever a dataset yields to images, labels and the fields that pass through."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse import formats
from augfuse.fields import Canvas, find_fields, image_name, kinds, with_names
from augfuse.fields.search import role_of
from augfuse.loader import images
from augfuse.loader.exif import AmbiguousOrientation, require_unambiguous
from augfuse.loader.images import Picture, Reading
from augfuse.loader.labels import Label, Slot, read_labels
from augfuse.sources.base import AssumedSize, LabelledSize
from augfuse.transforms import Compose

RESERVED = ("id", "valid")
NUMBERS = (int, float, np.number)


class BadSample(ValueError):
    """A sample that cannot be loaded. The message names its file or record."""

    is_unread = False  # it failed before decoding, so another try might work
    is_skippable = True  # false if the loader's settings are at fault


@dataclass(slots=True)
class Sample:
    images: dict[str, Picture]  # the first is the one that the draws are for
    labels: dict[str, Label]  # by path
    fields: dict[Any, Any]  # all that the dataset gave, with a `Slot` for each image and label
    size: tuple[int, int]  # that the labels belong to; a cached image may have been resized since

    @property
    def decoded_bytes(self) -> int:
        """Roughly: a file is taken for 8-bit RGB."""
        total = 0
        for picture in self.images.values():
            image, (height, width) = picture.image, picture.size
            total += 3 * height * width * len(image) if type(image) is list else image.nbytes
        return total


@dataclass(frozen=True)
class _FileCanvas(Canvas):
    """A file has a size too, and labels may fit a turned image either way round."""

    may_be_transposed: bool = False

    def fits(self, value: Any, is_stacked: bool = True) -> bool:
        assert self.size is not None
        sizes = [self.size, self.size[::-1]] if self.may_be_transposed else [self.size]
        if (data := images.as_bytes(value)) is not None:
            with contextlib.suppress(ValueError):
                header = formats.read_header(data, sys.maxsize)
                return sorted((header.height, header.width)) == sorted(self.size)
        return any(Canvas(size).fits(value) for size in sizes)


def has_at_most_a_number(fields: dict[Any, Any]) -> bool:
    """Beside its image."""
    return len(fields) == 1 or (len(fields) == 2 and isinstance(fields.get("label"), NUMBERS))


@dataclass(frozen=True)
class SampleMaker:
    recipe: Compose  # for its roles, and whether it moves pixels
    reading: Reading

    def named(self, item: Any) -> tuple[dict[Any, Any], Any, Picture]:
        """The item as a dict, the key of its image, and that image."""
        roles = self.recipe.field_roles
        if isinstance(item, (tuple, list)):
            picture = self._read(item[0])
            return with_names(item, roles, self._canvas(picture, picture.size)), "image", picture
        fields = dict(item) if isinstance(item, Mapping) else {"image": item}
        key = image_name(fields, roles)
        return fields, key, self._read(fields[key])

    def make(self, item: Any, labelled_size: tuple[int, int] | None = None) -> Sample:
        fields, key, picture = self.named(item)
        pictures, size = {key: picture}, labelled_size or picture.size
        fields[key] = Slot(key)
        if any(name in fields for name in RESERVED):
            fields = {f"dataset_{k}" if k in RESERVED else k: value for k, value in fields.items()}
        if has_at_most_a_number(fields):
            return Sample(pictures, {}, fields, size)

        for name, value in fields.items():
            if isinstance(value, AssumedSize):  # which is the upright one
                fields["boxes"] = fields["boxes"] * np.tile(np.divide(size, value)[::-1], 2)
                fields[name] = np.array(size)
            elif isinstance(value, LabelledSize):
                _require_size(picture, value)
                fields[name] = np.array(value)
            elif name != key and role_of(name, value, self.recipe.field_roles) == "image":
                pictures[name], fields[name] = self._read(value), Slot(name)
                if pictures[name].size != picture.size:
                    raise ValueError(
                        f"its {name} is {pictures[name].size}, but its {key} is {picture.size}; "
                        f'to pass it through, give roles={{"{name}": None}}'
                    )
        others = {**fields, **dict.fromkeys(pictures)}
        others, found = find_fields(others, key, self.recipe, self._canvas(picture, size))
        labels, orientations = read_labels(found, others, picture, size, self.reading)
        if self.recipe.mask_fill not in (0, 1):
            labels = {path: _with_room_for_a_fill(label) for path, label in labels.items()}
        turns = [turn for each in pictures.values() for turn in each.orientations]
        require_unambiguous(turns, orientations, self.reading.exif)
        fields = _without_tensors(others) | {name: Slot(name) for name in pictures}
        return Sample(pictures, labels, fields, size)

    def _read(self, image: Any) -> Picture:
        picture = images.read_image(image, self.reading)
        kind = kinds.torchvision_type(image)
        return picture if kind is None else picture._replace(torchvision_type=kind)

    def _canvas(self, picture: Picture, size: tuple[int, int]) -> Canvas:
        is_turned = self.reading.exif is None and any(
            x != formats.UPRIGHT for x in picture.orientations
        )
        return _FileCanvas(
            size, None, is_turned, any(map(formats.is_transposed, picture.orientations))
        )

    def with_roles(self, roles: Mapping[str, Any]) -> "SampleMaker":
        return dataclasses.replace(self, recipe=self.recipe.changed(roles=roles))


def _require_size(picture: Picture, labelled: LabelledSize) -> None:
    height, width = picture.size
    if (height, width) == labelled:
        return
    sizes = f"it is {width}x{height}, but its labels are for {labelled.width}x{labelled.height}"
    if (width, height) == labelled and any(map(formats.is_transposed, picture.orientations)):
        raise AmbiguousOrientation(
            f'{sizes}. Its EXIF orientation turns it: Loader(exif="apply") gives the upright '
            'image, and Loader(exif="ignore") the pixels as stored'
        )
    raise ValueError(sizes)


def _with_room_for_a_fill(label: Label) -> Label:
    if label.role != "mask" or label.array.dtype != bool:
        return label
    return dataclasses.replace(label, array=label.array.astype(np.uint8))


def _without_tensors(value: Any) -> Any:
    """Arrays cross between processes more cheaply, and suit every framework."""
    if isinstance(value, Mapping):
        return {key: _without_tensors(item) for key, item in value.items()}
    return images.as_array(value) if hasattr(value, "detach") else value
