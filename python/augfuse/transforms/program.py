"""A step as the native library takes it, and what that library says of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from augfuse import _native

Size = tuple[int, int]


@dataclass(frozen=True)
class Program:
    text: str  # the step and its fields as JSON
    moves_pixels: bool
    clamps: bool  # to black and white
    keeps_size: bool
    fixed_size: Size | None  # if every input gives the same
    dtype: str | None  # of the output images, if not the input's
    channels_first: bool | None  # likewise
    grid: tuple[int, int, Size | None, bool, bool] | None  # the arguments of a GridSplit
    outputs: int  # for each image or mask

    @classmethod
    def of(cls, description: Mapping[str, Any]) -> "Program":
        """Raises ValueError unless every field is within its limits."""
        return cls.read(json.dumps(description, separators=(",", ":")))

    @classmethod
    def read(cls, text: str) -> "Program":
        return cls(text, **_native.recipe_facts(text))

    @property
    def returns_list(self) -> bool:
        return self.grid is not None and not self.grid[4]
