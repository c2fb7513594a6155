"""Fields as the native recipe takes them: a list of arrays, and lists that describe them."""

from collections.abc import Iterable, Sequence
from typing import Any

from augfuse import _native
from augfuse.fields.roles import ROLES, RoleFacts
from augfuse.fields.search import Field
from augfuse.transforms.compose import BOX_FORMATS
from augfuse.transforms.program import Program

# Natively, each format of boxes is a role of its own, and so are the flags of the rows before them.
NATIVE_ROLES = _native.ROLES
NUMBER_OF_ROLE = {name: number for number, name in enumerate(NATIVE_ROLES)}
_FACTS: dict[str, RoleFacts] = {str(name): facts for name, facts in ROLES.items()}
_FACTS |= dict.fromkeys(BOX_FORMATS, ROLES["boxes"])
FACTS_OF_NUMBER: tuple[RoleFacts | None, ...] = tuple(map(_FACTS.get, NATIVE_ROLES))
# What a field gives: results on its own device, none, or masks on the images' device.
ON_ITS_DEVICE, NOTHING, BESIDE_IMAGE = range(3)


class NativeFields:
    def __init__(self) -> None:
        self.arrays: list[Any] = []
        self.roles: list[int] = []
        self.owners: list[int] = []
        self.channels_first: list[int] = []
        self.flips: list[int] = []
        self.gives: list[int] = []
        self.valid: Any = None  # whether each sample may be a partner

    def add(
        self,
        array: Any,
        role: str,
        owner: int = -1,
        channels_first: bool = False,
        flip: int = 0,
        gives: int = ON_ITS_DEVICE,
    ) -> int:
        """Returns the array's place in what `split` returns. Boxes have their format as `role`."""
        self.arrays.append(array)
        self.roles.append(NUMBER_OF_ROLE[role])
        self.owners.append(owner)
        self.channels_first.append(1 if channels_first else 0)
        self.flips.append(flip)
        self.gives.append(gives)
        return len(self.arrays)

    def add_field(self, field: Field, owner: int) -> int:
        """For a field whose value and flags are arrays."""
        place = self.add(field.value, field.native_role, owner, field.channels_first, field.flip)
        if field.role == "foreground":
            self.gives[-1] = NOTHING
        if field.visible is not None:
            self.add(field.visible, "visible", owner)
        return place

    def add_like(self, other: "NativeFields", i: int, gives: int | None = None) -> None:
        described = other.role(i), other.owners[i], bool(other.channels_first[i]), other.flips[i]
        self.add(other.arrays[i], *described, other.gives[i] if gives is None else gives)

    def add_mask_guides(self) -> None:
        """Each sample's first mask once more, for draws to read on the host."""
        first = {self.owners[place - 1]: place - 1 for place in reversed(self.places_of("mask"))}
        for index in first.values():
            self.add_like(self, index, NOTHING)

    def role(self, index: int) -> str:
        return NATIVE_ROLES[self.roles[index]]

    def has_pixels(self, index: int) -> bool:
        facts = FACTS_OF_NUMBER[self.roles[index]]
        return facts is not None and facts.has_pixels

    def is_read_on_host(self, index: int, program: Program) -> bool:
        if self.role(index) == "instances":
            return program.works_by_object
        is_guide = self.role(index) == "mask" and self.gives[index] == NOTHING
        return is_guide or not self.has_pixels(index)

    def gives_masks(self, index: int) -> bool:
        return self.role(index) in ("instances", "polygon_masks") and self.gives[index] != NOTHING

    def needs_lists(self) -> bool:
        return any(
            facts and facts.needs_lists for facts in map(FACTS_OF_NUMBER.__getitem__, self.roles)
        )

    def places_of(self, role: str) -> list[int]:
        return [i + 1 for i, number in enumerate(self.roles) if NATIVE_ROLES[number] == role]

    def only(self, indices: Iterable[int]) -> "NativeFields":
        chosen = NativeFields()
        chosen.valid = self.valid
        for index in indices:
            chosen.add_like(self, index)
        return chosen

    def split(
        self, outputs: Sequence[Any], tiles: int, has_image: bool = True, samples: int | None = None
    ) -> list[list[Any]]:
        """The image's outputs, then each array's: tiles, or rows and any flags, or none. Only so
        many `samples` give any."""
        start = tiles if has_image else 0
        parts = [list(outputs[:start])]
        for index, number in enumerate(self.roles):
            facts, count = FACTS_OF_NUMBER[number], 0
            is_wanted = samples is None or self.owners[index] < samples
            if facts is not None and self.gives[index] != NOTHING and is_wanted:
                count = tiles if facts.has_pixels else 1 + facts.has_flags
            parts.append(list(outputs[start : start + count]))
            start += count
        return parts
