"""The pool of a mosaic: a block of the rank's epoch, decoded once and kept at the mosaic's scale.

A sample's partners come from its own block, so they depend on nothing but its place in the epoch.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from augfuse.calls.lists import Batching, run_list
from augfuse.calls.samples import Sample
from augfuse.fields import kinds
from augfuse.fields.roles import ROLES
from augfuse.loader.batches.augmenting import Augmented, Augmenter, conformed, partners_among
from augfuse.loader.batches.frameworks import Leaf, map_leaves
from augfuse.loader.faults import BadSample
from augfuse.loader.order.steps import Rows
from augfuse.loader.reading.reader import Loaded


@dataclass
class Piece:
    """The rows of one step that lie in one block."""

    rows: Rows
    good: dict[int, Sample] = field(default_factory=dict)
    faults: dict[int, BadSample] = field(default_factory=dict)


class Pool:
    """All of its methods run on the engine's thread, in the order of the rows."""

    def __init__(self, augmenter: Augmenter) -> None:
        self._augmenter, self._scaling = augmenter, augmenter.recipe.given(stage="scaling")
        self._candidates: dict[int, Sample] = {}

    def add(self, piece: Piece, loaded: Sequence[Loaded]) -> None:
        """Once this is done for a block, all its bad samples are known."""
        augmenter, rows = self._augmenter, piece.rows
        piece.good, piece.faults = conformed(rows, loaded, augmenter.schema, augmenter.reader)
        if not piece.good:
            return
        kept, samples = list(piece.good), list(piece.good.values())
        who, layout = (rows.ids[kept], augmenter.epoch, 0), augmenter.schema.layout
        moved = run_list(
            augmenter.engine, self._scaling, samples, who, layout, Batching(scales=True)
        )
        (outputs,) = moved.views
        for sample, image in zip(samples, outputs[0][0], strict=True):
            sample.image = image
        for own, _, place in moved.places:
            if ROLES[own.role].has_pixels:
                own.value = outputs[place][0]
        for number, cause in moved.faults.items():
            row = kept[number]
            piece.faults[row] = augmenter.reader.bad(int(rows.ids[row]), cause)
            del piece.good[row]
        self._candidates = partners_among(rows, piece.good) | self._candidates

    def augment(self, piece: Piece) -> Augmented:
        good, piece.good = piece.good, {}
        return self._augmenter.run_conformed(piece.rows, good, piece.faults, self._candidates)

    def clear(self) -> None:
        self._candidates = {}


def _padded(array: Any, size: Sequence[int], height_axis: int, fill: float = 0) -> Any:
    shape = list(array.shape)
    corner = [slice(None)] * len(shape)
    for axis, side in zip((height_axis, height_axis + 1), size, strict=True):
        corner[axis], shape[axis] = slice(shape[axis]), side
    if tuple(shape) == array.shape:
        return array
    whole = (
        array.new_full(shape, fill) if kinds.is_tensor(array) else np.full(shape, fill, array.dtype)
    )
    whole[tuple(corner)] = array
    return whole


def joined(parts: Sequence[Augmented], augmenter: Augmenter) -> Augmented:
    """The pieces of a step that lies in several blocks."""
    if len(parts) == 1:
        return parts[0]
    rows, starts = [part.rows for part in parts], itertools.accumulate(len(x.rows) for x in parts)
    faults = {
        end - len(part.rows) + row: fault
        for part, end in zip(parts, starts, strict=True)
        for row, fault in part.faults.items()
    }
    if (whole := next((part for part in parts if part.images), None)) is None:
        return Augmented.all_bad(Rows.joined(rows), faults)
    parts = [part if part.images else part.with_stand_in(whole, 0) for part in parts]
    if augmenter.schema.wishes.pad_to:
        _pad_alike(parts, augmenter)
    return Augmented(
        Rows.joined([part.rows for part in parts]),
        [record for part in parts for record in part.records],
        [kinds.joined(column) for column in zip(*(part.images for part in parts), strict=True)],
        faults,
        {name: kinds.joined([part.facts[name] for part in parts]) for name in whole.facts},
    )


def _pad_alike(parts: Sequence[Augmented], augmenter: Augmenter) -> None:
    height_axis = -2 if augmenter.recipe.program.channels_first else -3
    size = np.max([part.images[0].shape[height_axis:][:2] for part in parts], 0).tolist()

    def padded(leaf: Leaf) -> Leaf:
        if leaf.height_axis is None:
            return leaf._replace(canvas_size=size)
        array = _padded(leaf.array, size, leaf.height_axis, leaf.fill)
        return leaf._replace(array=array, canvas_size=size)

    for part in parts:
        part.images = [_padded(image, size, height_axis) for image in part.images]
        part.records = map_leaves(padded, part.records)
