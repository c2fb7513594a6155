"""Runs the recipe on a step's samples, and fills the rows of the bad ones."""

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from augfuse import _native
from augfuse.calls.batches import stacked
from augfuse.calls.lists import Engine, run_list
from augfuse.calls.samples import Record, Sample
from augfuse.fields import Field
from augfuse.fields.roles import ROLES
from augfuse.formats import damage_of
from augfuse.loader.batches.frameworks import Leaf
from augfuse.loader.batches.schema import Schema
from augfuse.loader.faults import BadSample
from augfuse.loader.order.steps import Rows
from augfuse.loader.reading.reader import Loaded, Reader
from augfuse.transforms import Compose

Shape = tuple[int, ...]


@dataclass
class Augmented:
    rows: Rows
    records: list[Record]  # with a `Leaf` for all that has moved, but the image
    images: list[Any]  # stacked, for each view or tile; none if all the samples are bad
    faults: dict[int, BadSample]  # by row

    def with_stand_in(self, other: "Augmented", row: int) -> "Augmented":
        """Puts that row in place of each bad one, with its own draw, which is known not to fail."""
        bad, count = list(self.faults), len(self.rows)
        rows = self.rows[list(range(count))]
        rows.ids[bad], rows.views[bad], rows.valid[bad] = (
            other.rows.ids[row],
            other.rows.views[row],
            False,
        )
        images = self.images or [stacked([image[row]] * count) for image in other.images]
        for image, source in zip(images, other.images, strict=True):
            for index in bad:
                image[index] = source[row]
        records = [
            copy.deepcopy(other.records[row]) if index in self.faults else self.records[index]
            for index in range(count)
        ]
        return Augmented(rows, records, images, self.faults)


def conformed(
    rows: Rows, loaded: Sequence[Loaded], schema: Schema, reader: Reader
) -> tuple[dict[int, Sample], dict[int, BadSample]]:
    """The good samples and the bad ones, by row."""
    good, bad = {}, {}
    for row, sample in enumerate(loaded):
        try:
            if isinstance(sample, BadSample):
                bad[row] = sample
            else:
                schema.conform(sample)
                good[row] = sample
        except ValueError as error:
            bad[row] = reader.bad(int(rows.ids[row]), error)
    return good, bad


@dataclass(frozen=True)
class Augmenter:
    engine: Engine
    recipe: Compose  # as the framework needs it
    schema: Schema
    reader: Reader

    def run(self, rows: Rows, loaded: Sequence[Loaded], epoch: int) -> Augmented:
        good, faults = conformed(rows, loaded, self.schema, self.reader)
        if self._two_sizes(good):  # which a damaged file's header may be to blame for
            for row, sample in list(good.items()):
                if cause := damage_of(sample.image):
                    faults[row] = self.reader.bad(int(rows.ids[row]), cause)
                    del good[row]
            self._require_one_size(good, rows)
        if not good:
            return Augmented(rows, [], [], faults)
        # The images are written straight into the batch, so a bad sample needs a row there too.
        filler = replace(next(iter(good.values())), fields=())
        samples = [good.get(row, filler) for row in range(len(rows))]
        who = rows.ids, epoch, rows.views
        moved = run_list(self.engine, self.recipe, samples, who, self.schema.layout, stacks=True)
        for row in moved.faults.keys() - faults.keys():
            faults[row] = self.reader.bad(int(rows.ids[row]), moved.faults[row])
        if len(faults) == len(rows):
            return Augmented(rows, [], [], faults)

        images = [tile for outputs in moved.views for tile in outputs[0]]
        sizes = [
            x.shape[-2:] if self.recipe.program.channels_first else x.shape[-3:-1] for x in images
        ]
        for field, place in moved.places:
            self._put(field, [outputs[place] for outputs in moved.views], sizes)
        result = Augmented(rows, [sample.record for sample in samples], images, faults)
        return result.with_stand_in(result, min(good.keys() - faults.keys())) if faults else result

    def _put(self, field: Field, views: list[list[Any]], sizes: list[tuple[int, ...]]) -> None:
        def leaves(arrays: list[Any], is_typed: bool = True) -> Leaf | list[Leaf]:
            like, is_image = field.like if is_typed else None, field.role == "image"
            made = [Leaf(x, like, size, is_image) for x, size in zip(arrays, sizes, strict=False)]
            return made if self.recipe.program.returns_list else made[0]

        if ROLES[field.role].has_pixels:
            field.put(leaves([tile for tiles in views for tile in tiles]))
        else:
            field.put(
                leaves([rows for rows, _ in views]), leaves([flags for _, flags in views], False)
            )

    def _two_sizes(self, samples: dict[int, Sample]) -> list[tuple[int, Shape]]:
        """The first two rows that the recipe gives unequal sizes or lengths, if there are any."""
        for program in (each.program for each in self.recipe.views or [self.recipe]):
            if program.fixed_size and self.schema.layout == "HWC":
                continue
            first_rows = {(x.image.shape[:-3], x.size): row for row, x in reversed(samples.items())}
            results: dict[Shape, int] = {}
            for (frames, size), row in sorted(first_rows.items(), key=lambda pair: pair[1]):
                with contextlib.suppress(ValueError):  # which is that sample's fault
                    results.setdefault((*frames, *_native.recipe_size(program.text, size)), row)
            if len(results) > 1:
                return [(row, size) for size, row in results.items()][:2]
        return []

    def _require_one_size(self, samples: dict[int, Sample], rows: Rows) -> None:
        if pair := self._two_sizes(samples):
            a, b = (f"{self.reader.name(int(rows.ids[row]))} gives {size}" for row, size in pair)
            raise ValueError(
                f"a batch needs images of one size, but {a} and {b}; add a size step, such as "
                "Resize((224, 224)), and give clips one length"
            )
