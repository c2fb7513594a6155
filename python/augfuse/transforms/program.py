"""A step as the native library takes it, and what that library says of it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from augfuse import _native

Size = tuple[int, int]


@dataclass(frozen=True)
class Program:
    text: str  # the step and its fields as JSON
    moves_pixels: bool
    clamps: bool  # to black and white
    is_fixed: bool  # its steps declare that, where they run, they do the same to every sample
    keeps_size: bool
    reads_channels: bool  # it needs a certain number of them, or changes it
    mixes: bool
    classes: int  # of the labels that it mixes, or 0 if it was not told
    fixed_size: Size | None  # if every input gives the same
    dtype: str | None  # of the output images, if not the input's
    channels_first: bool | None  # likewise
    grid: tuple[int, int, Size | None, bool, bool] | None  # the arguments of a GridSplit
    outputs: int  # for each image or mask
    has_views: bool = False

    @classmethod
    def of(cls, description: Mapping[str, Any]) -> "Program":
        """Raises ValueError unless every field is within its limits."""
        return cls.read(json.dumps(description, separators=(",", ":")))

    @classmethod
    def read(cls, text: str) -> "Program":
        return cls(text, **_native.recipe_facts(text))

    @classmethod
    def of_views(cls, views: Sequence["Program"]) -> "Program":
        """What holds for them together. It cannot be run."""
        first = views[0]
        if any((x.dtype, x.channels_first) != (first.dtype, first.channels_first) for x in views):
            raise ValueError("Views: all recipes must end in the same type and layout")
        if any(view.grid or view.mixes for view in views):
            raise ValueError("Views cannot go with GridSplit, MixUp or CutMix")
        return replace(
            first,
            text="",
            moves_pixels=any(view.moves_pixels for view in views),
            clamps=any(view.clamps for view in views),
            keeps_size=all(view.keeps_size for view in views),
            fixed_size=None,
            outputs=len(views),
            has_views=True,
        )

    def part(self, index: int) -> "Program":
        """Its steps after so many `Lambda`s, and before the next."""
        return self.of(json.loads(self.text) | {"part": index})

    def inverse(self, input_size: Size) -> "Program":
        """Its geometry backwards. It moves the image as a mask with a fill of 0."""
        return self.of(json.loads(self.text) | {"inverse_of": input_size})

    @property
    def returns_tiles(self) -> bool:
        return self.grid is not None and not self.grid[4]

    @property
    def returns_list(self) -> bool:
        return self.has_views or self.returns_tiles
