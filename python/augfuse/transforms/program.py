"""A step as the native library takes it, and what that library says of it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from augfuse import _native

Size = tuple[int, int]
OF_ANY_VIEW = (
    *("moves_pixels", "clamps", "varies", "has_epochs", "reads_boxes", "reads_mask"),
    *("works_by_object", "removes_objects", "tightens_boxes"),
)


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
    gives_tensors: bool
    grid: tuple[int, int, Size | None, bool, bool] | None  # the arguments of a GridSplit
    outputs: int  # for each image or mask
    varies: bool  # the size may differ by draw, though perhaps not for every input
    has_epochs: bool
    mosaic: tuple[int, int] | None  # its size and pool
    draws_mosaic: bool  # unless its probability is 0, or its epochs are over
    works_by_object: bool  # instance masks are then moved on the host, as rows are
    removes_objects: bool
    tightens_boxes: bool
    # Which kinds of mixing it has.
    blends: bool
    cuts: bool
    pastes: bool
    reads_boxes: bool  # to draw
    reads_mask: bool
    calls_on_fields: bool  # it has a `Lambda` that takes the whole sample
    takes_volumes: bool  # its sizes then have a depth too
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
        if len({(x.dtype, x.channels_first, x.gives_tensors) for x in views}) > 1:
            raise ValueError("Views: all recipes must end in the same type and layout")
        if any(view.grid or view.mixes or view.mosaic for view in views):
            raise ValueError("Views cannot go with GridSplit, Mosaic, MixUp, CutMix or CopyPaste")
        if any(view.calls_on_fields for view in views):
            raise ValueError("Views cannot go with Lambda(fields=True)")
        of_any: dict[str, Any] = {x: any(getattr(view, x) for view in views) for x in OF_ANY_VIEW}
        return replace(
            first,
            text="",
            **of_any,
            keeps_size=all(view.keeps_size for view in views),
            fixed_size=None,
            outputs=len(views),
            has_views=True,
        )

    def given(self, **options: Any) -> "Program":
        """With one of the options that only the native library has:

        part: its steps after so many `Lambda`s, and before the next.
        inverse_of: its geometry backwards to that size. It moves the image as a mask.
        may_return_input: one array that draws nothing comes back itself. Not with output steps.
        epoch: as it runs in that epoch.
        stage: "scaling" for what fills a mosaic's pool, or "mixing" for its mixing with objects.
        """
        return self.of(json.loads(self.text) | options)

    @property
    def needs_lists(self) -> bool:
        """Only in a list do samples see each other and their labels, or have a depth."""
        reads_labels = self.reads_boxes or self.reads_mask or self.calls_on_fields
        return reads_labels or self.works_by_object or self.takes_volumes

    def size_for(self, size: Sequence[int]) -> Size | None:
        """Of the output. None if it varies by draw."""
        return self.fixed_size or _native.recipe_size(self.text, size)

    @property
    def returns_tiles(self) -> bool:
        return self.grid is not None and not self.grid[4]

    @property
    def returns_list(self) -> bool:
        return self.has_views or self.returns_tiles
