"""The one table of what each role is called, and what a field with it gives back."""

from typing import NamedTuple

from augfuse.transforms.base import Role


class RoleFacts(NamedTuple):
    default_name: str | None
    # Pixels come back as one array for each tile. Rows of this many numbers come back as one array,
    # with flags that say which rows are still visible.
    columns: int | None = None
    holds_classes: bool = False  # its values are never blended

    @property
    def has_pixels(self) -> bool:
        return self.columns is None


ROLES: dict[Role, RoleFacts] = {
    "image": RoleFacts("image"),
    "mask": RoleFacts("mask", holds_classes=True),
    "instances": RoleFacts("masks", holds_classes=True),
    "map": RoleFacts(None),
    "keypoints": RoleFacts("keypoints", columns=2),
    "boxes": RoleFacts("boxes", columns=4),
}
ROLE_OF_NAME = {facts.default_name: role for role, facts in ROLES.items() if facts.default_name}
ROW_ROLES = tuple(role for role, facts in ROLES.items() if not facts.has_pixels)
