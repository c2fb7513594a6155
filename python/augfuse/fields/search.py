"""Finds the fields that have a role, at any depth, and refuses those that lack one they need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.fields import kinds, lookalikes
from augfuse.fields.roles import FLAGGED_ROLES, ROLE_OF_NAME, ROLES, ROW_ROLES, VOLUME_ROLES
from augfuse.transforms import Step
from augfuse.transforms.base import Role, Roles

Place = tuple[Any, Any]  # a dict or a list, and a key in it
OF_WHOLE_IMAGES = ("image_id", "image_size", "orig_size")


@dataclass(frozen=True)
class Canvas:
    """What is known of the image. In DALI nothing is, until the pipeline runs."""

    size: tuple[int, int] | None = None
    batch: int | None = None  # its length, if the image is a batch
    is_turned: bool = False  # on being decoded, whatever the recipe does

    def shape_of(self, value: Any, is_stacked: bool = True) -> tuple[int, ...] | None:
        """That of one sample's part of the value, if it holds numbers."""
        shape = kinds.shape_of(value)
        if shape is None or not kinds.holds_numbers(value):
            return None
        return shape[1:] if is_stacked and shape[:1] == (self.batch,) else shape

    def fits(self, value: Any, is_stacked: bool = True) -> bool:
        """Whether the value is an array with the image's height and width."""
        shape = self.shape_of(value, is_stacked)
        return shape is not None and self.size is not None and lookalikes.has_size(shape, self.size)


@dataclass(slots=True)
class Field:
    """One array that moves."""

    path: str  # its keys joined by dots, without the indices of any lists
    role: Role
    value: Any
    place: Place  # in the copy of the sample that `find_fields` returns
    owner: int  # the one sample of a batch that it belongs to, or -1
    is_listed: bool  # it lies in a list, so its path may have any number of arrays
    visible: Any = None  # for keypoints and boxes: the sample's own flags, and the place for ours
    flag_place: Place | None = None
    box_format: str = "xyxy"
    flip: int = 0  # which of the recipe's keypoint flips it takes
    # The rest are set once the value has been made an array.
    channels_first: bool = False  # if it has pixels, and one more axis than they need
    like: Any = None  # what its result is to be like
    is_nested: bool = False  # for polygons: each object is a list of rings
    entries: list[Any] | None = None  # of objects, if they are no numbers

    @property
    def native_role(self) -> str:
        return self.box_format if self.role == "boxes" else self.role

    def put(self, value: Any, flags: Any = None) -> None:
        """Writes a result into the copy of the sample."""
        self.place[0][self.place[1]] = value
        if self.flag_place is not None:
            self.flag_place[0][self.flag_place[1]] = flags


def role_of(path: str, value: Any, roles: Roles) -> Role | None:
    """As given, as the value's type declares, or by its name. None if it has none."""
    declared = kinds.declared_role(value)
    if declared == "mask" and path.endswith("masks") and value.ndim > 2:
        declared = "instances"  # torchvision has one type for both
    role = roles.get(path, declared or ROLE_OF_NAME.get(path))
    is_narrower = (role, declared) in (("instances", "polygon_masks"), ("boxes", "rotated_boxes"))
    return declared if is_narrower else role


def axis_is_first(path: str, shape: tuple[int, ...], size: tuple[int, int], as_image: bool) -> bool:
    """Whether the further axis of a mask or map comes before its rows. If the rows fit either way,
    it does for "masks", and else lies `as_image` has its channels."""
    fits_first, fits_last = tuple(shape[-2:]) == size, tuple(shape[-3:-1]) == size
    if fits_first:
        return not fits_last or as_image or path.endswith("masks")
    return not fits_last and (as_image or path.endswith("masks"))


def image_name(sample: Mapping[Any, Any], roles: Roles) -> Any:
    """The key of the image whose size the draws are for."""
    if "image" in sample and roles.get("image", "image") == "image":
        return "image"
    for name, value in sample.items():
        if roles.get(name, kinds.declared_role(value)) == "image":
            return name
    raise ValueError(f'the sample has no "image"; its keys are {list(sample)}')


def with_names(items: Sequence[Any], roles: Roles, canvas: Canvas) -> dict[Any, Any]:
    """`(image, target)`, or a longer tuple, as a dict in the same order."""
    if len(items) == 2 and isinstance(items[1], Mapping):
        if "image" in items[1]:
            raise ValueError('in (image, target), the target cannot have an "image" too')
        return {"image": items[0], **items[1]}
    sample = {"image": items[0]}
    for index in range(1, len(items)):
        name, value = "label" if index == 1 else f"field{index}", items[index]
        role = kinds.declared_role(value)
        if index == 1 and role is None and (kinds.is_pillow(value) or canvas.fits(value)):
            role = "mask"
        own_name = getattr(items, "_fields", [""] * len(items))[index]  # of a named tuple
        if own_name in roles or lookalikes.role_by_name(own_name):
            name, role = own_name, None
        sample[role if role and role not in sample and name not in roles else name] = value
    return sample


class _Search:
    def __init__(self, step: Step, canvas: Canvas) -> None:
        self.step, self.roles, self.canvas = step, step.field_roles, canvas
        if step.program.takes_volumes:
            self.roles = {**VOLUME_ROLES, **self.roles}
        self.moves = step.program.moves_pixels or step.program.needs_lists or canvas.is_turned
        self.has_objects = step.program.works_by_object or step.program.mixes
        self.found: list[Field] = []
        self.unjoined: list[str] = []  # without a role, but perhaps with a row for each object

    def in_dict(self, given: Mapping[Any, Any], prefix: str, owner: int, lists: int) -> Any:
        copy = dict(given)
        for key in given:
            if self.is_flags(given, key, prefix):
                continue
            first = len(self.found)
            self.at((copy, key), str(key), f"{prefix}{key}", owner, lists)
            own = [field for field in self.found[first:] if field.path == f"{prefix}{key}"]
            if own and own[0].role in FLAGGED_ROLES:
                _add_flags(own, copy, key)
        return copy

    def is_flags(self, parent: Mapping[Any, Any], key: Any, prefix: str) -> bool:
        """Whether it says which rows of a field beside it are visible."""
        if not (isinstance(key, str) and key.endswith("_visible")):
            return False
        rows = key.removesuffix("_visible")
        return rows in parent and role_of(prefix + rows, parent[rows], self.roles) in FLAGGED_ROLES

    def at(self, place: Place, name: str, path: str, owner: int, lists: int) -> None:
        """Looks at the value in `place`, and puts a copy there if anything within it moves. It lies
        within so many `lists` of its own sample."""
        value = kinds.as_container(place[0][place[1]])
        role, first = role_of(path, value, self.roles), len(self.found)
        if value is None or (role is None and path in self.roles):
            return
        if role == "object" and not self.has_objects:
            return  # since all rows stay where they are
        is_by_sample = owner < 0 and self.canvas.batch is not None
        has_no_masks = role == "instances" and isinstance(value, (list, tuple)) and not value
        if has_no_masks and self.has_objects and self.canvas.size:
            value = np.zeros((0, *self.canvas.size), np.uint8)
        if role is None and self.has_objects and not lists:
            self.note_if_unjoined(value, name, path, is_by_sample)
        if isinstance(value, (list, tuple)) and _holds_several(value, role, is_by_sample):
            if role is None and not is_by_sample:
                self.require_no_table(value, path)
            copy: Any = list(value)
            for index in range(len(copy)):
                within = (index, lists) if is_by_sample else (owner, lists + 1)
                self.at((copy, index), name, path, *within)
            if is_by_sample and len(self.found) > first and len(copy) != self.canvas.batch:
                raise ValueError(f"{path} is a list of {len(copy)} for {self.canvas.batch} images")
        elif role is not None:
            return self.found.append(self.field(path, role, value, place, owner, lists > 0))
        else:
            self.require_harmless(value, name, path, owner, lists > 0)
            if not isinstance(value, Mapping):
                return
            copy = self.in_dict(value, f"{path}.", owner, lists)
        if len(self.found) > first:
            place[0][place[1]] = copy

    def field(
        self, path: str, role: Role, value: Any, place: Place, owner: int, is_listed: bool
    ) -> Field:
        if isinstance(value, (Mapping, str)):
            raise ValueError(
                f"{path!r} has the role {role!r}, so must be an array, not a {type(value).__name__}"
            )
        field = Field(
            path, role, value, place, owner, is_listed, box_format=self.step.field_box_format
        )
        if path in self.step.field_flips:
            field.flip = 1 + self.step.field_flips.index(path)
        if role == "instances" and not is_listed and self.step.field_mask_fill:
            self.require_objects(field)
        if role == "map" and self.step.field_sides > 1:
            self.require_no_heat_maps(field)
        if kinds.declared_role(value) == "boxes":
            field.box_format = value.format.name.lower()
        if kinds.declared_role(value) == "rotated_boxes" and value.format.name == "XYWHR":
            raise ValueError(f"{path!r} holds XYWHR boxes; convert them to CXCYWHR or XYXYXYXY")
        size = self.canvas.size
        if kinds.declared_role(value) in ROW_ROLES and size and tuple(value.canvas_size) != size:
            raise ValueError(
                f"{path!r} is for a canvas of {value.canvas_size}, but the image is {size}"
            )
        return field

    def note_if_unjoined(self, value: Any, name: str, path: str, is_by_sample: bool) -> None:
        if name in OF_WHOLE_IMAGES or name == "valid":
            return
        is_listed = isinstance(value, (list, tuple)) and not is_by_sample
        has_rows = is_listed or kinds.is_node(value) or getattr(value, "ndim", 0) > is_by_sample
        if has_rows or (path == "label" and self.step.program.draws_mosaic):
            self.unjoined.append(path)

    def require_objects(self, field: Field) -> None:
        """A batch of class maps is often called "masks" too, and must not be padded with 0."""
        shape = self.canvas.shape_of(field.value, is_stacked=field.owner < 0)
        if shape is not None and len(shape) == 2 and field.path not in self.roles:
            raise lookalikes.SettingsAtFault(
                f"{field.path!r} has no axis for objects, so it may hold classes or one instance, "
                f'which are padded differently. Pass roles={{"{field.path}": "mask"}} for '
                'mask_fill, or "instances" for 0'
            )

    def require_no_heat_maps(self, field: Field) -> None:
        shape = self.canvas.shape_of(field.value, is_stacked=field.owner < 0) or ()
        if len(shape) > 2 and self.canvas.size:
            is_first = axis_is_first(field.path, shape, self.canvas.size, as_image=True)
            if shape[-3 if is_first else -1] == self.step.field_sides:
                raise lookalikes.SettingsAtFault(
                    f"{field.path!r} has a channel for each keypoint, but a flip does not swap a "
                    "map's channels. Draw heat maps from the moved keypoints. If it is another "
                    'kind of map, name the flip\'s field: keypoint_flip={"keypoints": [...]}'
                )

    def require_no_table(self, items: Sequence[Any], path: str) -> None:
        """A list of vectors has two axes even if their lengths differ, as those of polygons do."""
        shapes = [self.canvas.shape_of(item, is_stacked=False) or () for item in items]
        if self.moves and len([shape for shape in shapes if len(shape) == 1 and shape[0] > 1]) > 1:
            raise lookalikes.left_behind(path, "it is a table of numbers", "keypoints")

    def require_harmless(
        self, value: Any, name: str, path: str, owner: int, is_listed: bool
    ) -> None:
        if not self.moves or (name == "valid" and self.has_objects):
            return
        if name not in lookalikes.EDGES and (isinstance(value, str) or kinds.shape_of(value) == ()):
            return
        role = lookalikes.role_by_name(name)
        if role and not any(inner.startswith(f"{path}.") for inner in self.roles):
            raise lookalikes.left_behind(path, "its name is a label's", role)
        if self.canvas.fits(value, is_stacked=owner < 0):
            raise lookalikes.left_behind(path, "it has the image's height and width", "mask")
        shape = self.canvas.shape_of(value, is_stacked=owner < 0)
        if shape is not None and (role := lookalikes.role_by_shape(shape, is_listed)):
            raise lookalikes.left_behind(path, f"it holds numbers of shape {shape}", role)
        if kinds.is_node(value):
            raise lookalikes.left_behind(path, "a DALI node could hold anything", "mask")


def _holds_several(items: Sequence[Any], role: str | None, is_by_sample: bool) -> bool:
    """Whether a list is of separate values, rather than of the rows of one array."""
    if role in ("polygons", "polygon_masks", "object", "foreground"):
        return is_by_sample
    if len(items) == 0:
        return role is not None and role not in ROW_ROLES
    is_one_array = kinds.shape_of(items) is not None
    if role not in ROW_ROLES:
        return not is_one_array
    inner = kinds.shape_of(items[0]) or ()
    is_table = len(inner) > 1 or inner == (0,)
    return is_table and (is_by_sample or not is_one_array)


def _add_flags(fields: list[Field], parent: dict[Any, Any], key: Any) -> None:
    """Pairs keypoints or boxes with the `_visible` beside them, which has the same form."""
    name = f"{key}_visible"
    given = parent.get(name)
    if fields[0].place[0] is parent:
        fields[0].visible, fields[0].flag_place = given, (parent, name)
        return
    tables = parent[key]
    if given is not None and len(given) != len(tables):
        raise ValueError(f"{name} must have one flag for each row of {key}")
    flags = parent[name] = [None] * len(tables)
    for field in fields:
        if field.place[0] is tables:
            index = field.place[1]
            field.visible, field.flag_place = (
                None if given is None else given[index],
                (flags, index),
            )


def find_fields(
    sample: Mapping[Any, Any], image: Any, step: Step, canvas: Canvas
) -> tuple[dict[Any, Any], list[Field]]:
    """A copy of the sample, and its fields with a role, but for the image at the key `image`.

    Only the dicts and lists that lead to such a field are copied.
    """
    search = _Search(step, canvas)
    copy = search.in_dict({**sample, image: None}, "", -1, 0)
    if step.field_flips:
        _require_flips_used(step.field_flips, search.found)
    program = step.program
    for field in search.found:
        if field.role == "foreground":
            del field.place[0][field.place[1]]
    mixes_objects = program.mixes and any(ROLES[field.role].is_of_objects for field in search.found)
    if search.unjoined and (program.draws_mosaic or program.removes_objects or mixes_objects):
        raise lookalikes.unjoined(search.unjoined)
    return copy, search.found


def _require_flips_used(flips: Sequence[str], fields: list[Field]) -> None:
    """A misspelt name would leave left and right unswapped."""
    paths = [field.path for field in fields if field.role == "keypoints"]
    unused, unflipped = [x for x in flips if x not in paths], [x for x in paths if x not in flips]
    if unused and unflipped:
        raise lookalikes.SettingsAtFault(
            f"keypoint_flip names {unused[0]!r}, which the sample lacks, but not its keypoints "
            f"{unflipped[0]!r}; give those a permutation, even if it changes nothing"
        )
