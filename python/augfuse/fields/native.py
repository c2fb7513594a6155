"""Fields as the native recipe takes them: a list of arrays, and lists that describe them."""

from collections.abc import Sequence
from typing import Any

from augfuse import _native
from augfuse.fields.roles import ROLES, RoleFacts
from augfuse.fields.search import Field
from augfuse.transforms.compose import BOX_FORMATS

# Natively, each format of boxes is a role of its own, and so are the flags of the rows before them.
NATIVE_ROLES = _native.ROLES
NUMBER_OF_ROLE = {name: number for number, name in enumerate(NATIVE_ROLES)}
_FACTS: dict[str, RoleFacts] = {str(name): facts for name, facts in ROLES.items()}
_FACTS |= dict.fromkeys(BOX_FORMATS, ROLES["boxes"])
FACTS_OF_NUMBER: tuple[RoleFacts | None, ...] = tuple(map(_FACTS.get, NATIVE_ROLES))


class NativeFields:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.roles: list[int] = []
        self.owners: list[int] = []
        self.channels_first: list[int] = []
        self.flips: list[int] = []

    def add(
        self, array: Any, role: str, owner: int = -1, channels_first: bool = False, flip: int = 0
    ) -> int:
        """Returns the array's place in what `split` returns. Boxes have their format as `role`."""
        self.arrays.append(array)
        self.roles.append(NUMBER_OF_ROLE[role])
        self.owners.append(owner)
        self.channels_first.append(1 if channels_first else 0)
        self.flips.append(flip)
        return len(self.arrays)

    def add_field(self, field: Field, owner: int) -> int:
        """For a field whose value and flags are arrays."""
        place = self.add(field.value, field.native_role, owner, field.channels_first, field.flip)
        if field.visible is not None:
            self.add(field.visible, "visible", owner)
        return place

    def has_pixels(self, index: int) -> bool:
        facts = FACTS_OF_NUMBER[self.roles[index]]
        return facts is not None and facts.has_pixels

    def places_of(self, role: str) -> list[int]:
        return [i + 1 for i, number in enumerate(self.roles) if NATIVE_ROLES[number] == role]

    def only(self, indices: Sequence[int]) -> "NativeFields":
        chosen = NativeFields()
        for i in indices:
            role, is_first = NATIVE_ROLES[self.roles[i]], bool(self.channels_first[i])
            chosen.add(self.arrays[i], role, self.owners[i], is_first, self.flips[i])
        return chosen

    def split(self, outputs: Sequence[Any], tiles: int, has_image: bool = True) -> list[list[Any]]:
        """The image's outputs, then each array's: tiles, or rows and their flags, or none."""
        start = tiles if has_image else 0
        parts = [list(outputs[:start])]
        for number in self.roles:
            facts = FACTS_OF_NUMBER[number]
            count = 0 if facts is None else tiles if facts.has_pixels else 2
            parts.append(list(outputs[start : start + count]))
            start += count
        return parts
