"""Fields as the native recipe takes them: a list of arrays, and lists that describe them."""

from collections.abc import Sequence
from typing import Any

from augfuse import _native

ROLES = _native.ROLES
ROLE_NUMBERS = {role: number for number, role in enumerate(ROLES)}
PIXEL_ROLES = ("image", "mask", "map")


class NativeFields:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.roles: list[int] = []
        self.owners: list[int] = []
        self.channels_first: list[int] = []

    def add(self, array: Any, role: str, owner: int = -1, channels_first: bool = False) -> int:
        """Returns the array's place in what `split` returns. Boxes have their format as `role`."""
        self.arrays.append(array)
        self.roles.append(ROLE_NUMBERS[role])
        self.owners.append(owner)
        self.channels_first.append(1 if channels_first else 0)
        return len(self.arrays)

    def has_pixels(self, index: int) -> bool:
        return ROLES[self.roles[index]] in PIXEL_ROLES

    def places_of(self, role: str) -> list[int]:
        return [index + 1 for index, number in enumerate(self.roles) if ROLES[number] == role]

    def only(self, indices: Sequence[int]) -> "NativeFields":
        chosen = NativeFields()
        for i in indices:
            chosen.add(
                self.arrays[i], ROLES[self.roles[i]], self.owners[i], bool(self.channels_first[i])
            )
        return chosen

    def split(self, outputs: Sequence[Any], tiles: int, has_image: bool = True) -> list[list[Any]]:
        """The image's outputs, then each array's: tiles, or rows and their flags, or none."""
        start = tiles if has_image else 0
        parts = [list(outputs[:start])]
        for number in self.roles:
            role = ROLES[number]
            count = tiles if role in PIXEL_ROLES else 0 if role == "visible" else 2
            parts.append(list(outputs[start : start + count]))
            start += count
        return parts
