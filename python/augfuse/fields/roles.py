"""The one table of what each role is called, and what a field with it gives back."""

from typing import NamedTuple

from augfuse.transforms.base import Role


class RoleFacts(NamedTuple):
    default_name: str | None
    has_pixels: bool = False  # it is given as pixels, which come back as one array for each tile
    holds_classes: bool = False  # its values are never blended
    columns: int | None = None  # it is given as rows, usually of so many numbers
    has_flags: bool = False  # it comes back with flags that say which rows are still visible
    is_of_objects: bool = True  # which a recipe may join and drop
    needs_lists: bool = False  # only the native call on lists takes it


ROLES: dict[Role, RoleFacts] = {
    "image": RoleFacts("image", has_pixels=True, is_of_objects=False),
    "mask": RoleFacts("mask", has_pixels=True, holds_classes=True, is_of_objects=False),
    "instances": RoleFacts("masks", has_pixels=True, holds_classes=True),
    "map": RoleFacts(None, has_pixels=True, is_of_objects=False),
    "keypoints": RoleFacts("keypoints", columns=2, has_flags=True),
    "boxes": RoleFacts("boxes", columns=4, has_flags=True),
    "rotated_boxes": RoleFacts("rotated_boxes", columns=5, has_flags=True, needs_lists=True),
    "polygons": RoleFacts("polygons", has_flags=True, needs_lists=True),
    "polygon_masks": RoleFacts(None, needs_lists=True),
    "object": RoleFacts("box_labels", needs_lists=True),
    "spacing": RoleFacts(None, is_of_objects=False, needs_lists=True),
    "foreground": RoleFacts(None, is_of_objects=False, needs_lists=True),  # it is used up
}
VOLUME_ROLES: dict[str, Role] = {"spacing": "spacing", "foreground": "foreground"}  # by name
ROLE_OF_NAME = {facts.default_name: role for role, facts in ROLES.items() if facts.default_name}
ROW_ROLES = tuple(role for role, facts in ROLES.items() if facts.columns)
FLAGGED_ROLES = tuple(role for role, facts in ROLES.items() if facts.has_flags)
POLYGON_ROLES = ("polygons", "polygon_masks")
