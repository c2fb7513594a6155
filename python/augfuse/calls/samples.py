"""Makes a sample of whatever a dataset yields: an image, the fields that follow it, and more."""

import contextlib
import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from augfuse import formats
from augfuse.calls import pictures, volumes
from augfuse.calls.exif import require_unambiguous
from augfuse.calls.pictures import Reading
from augfuse.fields import Canvas, Field, find_fields, image_name, kinds, objects, with_names
from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.fields.roles import ROLES
from augfuse.fields.search import axis_is_first, role_of
from augfuse.fields.sizes import AssumedSize, LabelledSize, UnstatedSize, rescale_shares
from augfuse.formats import UPRIGHT, Pixels
from augfuse.transforms import Step

Record = dict[Hashable, Any]
Size = tuple[int, int]
NUMBERS = (int, float, np.number)
LABELLED_SIZE = "augfuse/labelled_size"  # beside an image that has been resized without its labels


class Origin(NamedTuple):
    """The kind of torch tensor that an array was given as."""

    torchvision_type: str | None
    attributes: dict[str, Any]

    @classmethod
    def of(cls, value: object) -> "Origin | None":
        if not kinds.is_tensor(value):
            return None
        return cls(kinds.torchvision_type(value), kinds.torchvision_attributes(value))

    def restored(self, tensor: Any, canvas_size: Sequence[int]) -> Any:
        if self.torchvision_type is None:
            return tensor
        return kinds.as_torchvision(tensor, self.torchvision_type, canvas_size, **self.attributes)


@dataclass(slots=True)
class Sample:
    record: Record  # a copy of all that was given, into which the fields put their results
    key: Hashable  # of the image that the draws are for
    image: Pixels
    size: Size  # that the labels belong to; a volume's has its depth first
    fields: Sequence[Field] = ()
    like: Any = None  # what the image's result is to be like
    is_filler: bool = False  # it only keeps a bad sample's row, and has no fields


@dataclass(frozen=True)
class _FileCanvas(Canvas):
    """A file has a size too, and labels may fit a turned image either way round."""

    may_be_transposed: bool = False

    def shape_of(self, value: Any, is_stacked: bool = True) -> tuple[int, ...] | None:
        if (data := pictures.as_bytes(value)) is not None and formats.starts_as_image(data):
            with contextlib.suppress(ValueError):
                header = formats.read_header(data, sys.maxsize)
                size = header.height, header.width
                return self.size if size[::-1] == self.size else size
        return super().shape_of(value, is_stacked)

    def fits(self, value: Any, is_stacked: bool = True) -> bool:
        assert self.size is not None
        turned = Canvas(self.size[::-1])
        return super().fits(value) or (self.may_be_transposed and turned.fits(value))


@dataclass(frozen=True)
class SampleMaker:
    recipe: Step  # for its roles, and whether it moves pixels
    reading: Reading

    def named(self, item: Any) -> tuple[Record, Hashable, Pixels, Sequence[int]]:
        """The item as a new dict, the key of its image, that image and its orientations."""
        roles = self.recipe.field_roles
        if isinstance(item, (tuple, list)):
            image, turns = pictures.read_image(item[0], self.reading)
            if len(item) == 2 and isinstance(item[1], NUMBERS):
                return {"image": item[0], "label": item[1]}, "image", image, turns
            canvas = self._canvas(_size_of(image), turns)
            return with_names(item, roles, canvas), "image", image, turns
        record = dict(item) if type(item) is dict or isinstance(item, Mapping) else {"image": item}
        key = image_name(record, roles)
        image, turns = pictures.read_image(record[key], self.reading)
        return record, key, image, turns

    def make(self, item: Any) -> Sample:
        if self.recipe.program.takes_volumes:
            record, key, volume, fields = volumes.read_item(item, self.recipe)
            return Sample(record, key, volume, volume.shape[1:], fields)
        record, key, image, turns = self.named(item)
        given, labelled = record[key], record.pop(LABELLED_SIZE, None)
        size = _size_of(image) if labelled is None else tuple(labelled.tolist()[-2:])
        record[key] = None
        sample = Sample(
            record, key, image, size, (), None if type(given) is bytes else Origin.of(given)
        )
        is_plain = len(record) == 1 + isinstance(record.get("label"), NUMBERS)
        if not is_plain or self.recipe.program.draws_mosaic:
            self._settled(sample, given, turns)._find_fields(sample, turns)
        return sample

    def _settled(self, sample: Sample, given: Any, turns: Sequence[int]) -> "SampleMaker":
        """Holds the image to any size that its labels state. Returns a maker whose `exif` is set,
        if that size or the labels' format settles which way up they were drawn."""
        record, exif = sample.record, self.reading.exif
        stated = next((name for name, x in record.items() if isinstance(x, LabelledSize)), None)
        if stated is None:
            return self
        size = record[stated]
        is_telling = any(map(formats.is_transposed, turns)) and size[0] != size[1]
        if isinstance(size, AssumedSize):  # which is the upright one
            if size != sample.size:
                rescale_shares(record, size, sample.size)
            exif = exif or "apply"
        elif exif is None and is_telling and not isinstance(size, UnstatedSize):
            exif = "apply" if size == sample.size else "ignore"
            sample.image, _ = pictures.read_image(given, self.reading._replace(exif=exif))
            sample.size = _size_of(sample.image)
        if not isinstance(size, (AssumedSize, UnstatedSize)):
            _require_size(sample.size, size, is_telling)
        record[stated] = np.array(sample.size)
        if exif == self.reading.exif:
            return self
        return replace(self, reading=self.reading._replace(exif=exif))

    def _find_fields(self, sample: Sample, turns: Sequence[int]) -> None:
        given, roles = sample.record, self.recipe.field_roles
        # Further images are kept from the search, which would take a clip's frames for several.
        others = [
            k for k, v in given.items() if v is not None and role_of(str(k), v, roles) == "image"
        ]
        record, found = find_fields(
            given | dict.fromkeys(others), sample.key, self.recipe, self._canvas(sample.size, turns)
        )
        fields, tags = [], dict[str, int]()
        for name in others:
            image, own_turns = pictures.read_image(given[name], self.reading)
            if _size_of(image) != _size_of(sample.image):
                raise ValueError(
                    f"its {name} is {_size_of(image)}, but its {sample.key} is "
                    f'{_size_of(sample.image)}; to pass it through, give roles={{"{name}": None}}'
                )
            fields.append(Field(str(name), "image", image, (record, name), -1, False))
            fields[-1].like, turns = Origin.of(given[name]), [*turns, *own_turns]
        for field in found:
            if (tag := self._make_array(field, sample)) is not None:
                tags[field.path] = min(tag, tags.get(field.path, 8))
        require_unambiguous(turns, tags, self.reading.exif)
        sample.record, sample.fields = record, [*fields, *found]
        for field in sample.fields:
            field.put(None)

    def _make_array(self, field: Field, sample: Sample) -> int | None:
        """Returns the orientation that the field states, unless it has no place in the image."""
        if field.role == "image":
            raise ValueError(f"a file's further image must not be nested, but {field.path!r} is")
        given, facts = field.value, ROLES[field.role]
        field.like = Origin.of(given)
        if not (facts.has_pixels or facts.columns):
            objects.make_array(field)
            precision = None if field.role == "object" else np.float32
            field.value = np.asarray(pictures.as_array(field.value), precision)
            field.visible = None if field.visible is None else pictures.as_array(field.visible) != 0
            return None if field.role == "object" else UPRIGHT
        if facts.columns is not None:
            field.value = np.asarray(pictures.as_array(given), np.float32)
            if field.value.ndim == 0:
                raise ValueError(f"its {field.path} must be rows of coordinates, but is {given!r}")
            if field.visible is not None:
                field.visible = pictures.as_array(field.visible) != 0 if field.value.size else None
            return UPRIGHT
        field.value, orientation = pictures.read_mask(given, self.reading)
        if (
            field.role == "mask"
            and field.value.dtype == bool
            and self.recipe.field_mask_fill not in (0, 1)
        ):
            field.value = field.value.astype(np.uint8)
        if field.value.ndim >= sample.image.ndim:
            as_image = hasattr(given, "detach")
            field.channels_first = axis_is_first(
                field.path, field.value.shape, sample.size, as_image
            )
        return orientation

    def _canvas(self, size: Size, turns: Sequence[int]) -> Canvas:
        is_turned = self.reading.exif is None and any(turn != UPRIGHT for turn in turns)
        return _FileCanvas(size, None, is_turned, any(map(formats.is_transposed, turns)))


def _size_of(image: Pixels) -> Size:
    return image.shape[-3], image.shape[-2]


def _require_size(size: Size, labelled: Size, is_transposed: bool) -> None:
    if size == labelled:
        return
    sizes = f"it is {size[1]}x{size[0]}, but its labels are for {labelled[1]}x{labelled[0]}"
    if is_transposed and size[::-1] == labelled:
        raise SettingsAtFault(
            f"{sizes}, the other way up; leave exif unset, so that the size decides"
        )
    raise ValueError(sizes)
