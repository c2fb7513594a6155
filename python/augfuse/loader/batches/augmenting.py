"""Runs the recipe on a step's samples, and fills the rows of the bad ones."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _native
from augfuse.calls.lists import Batching, Engine, Moved, run_list
from augfuse.calls.samples import Record, Sample
from augfuse.fields import Field, kinds
from augfuse.fields.polygons import Rings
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
    images: list[Any]  # an array or a list for each view or tile; none if all the samples are bad
    faults: dict[int, BadSample]  # by row
    facts: dict[str, NDArray[Any]]  # that the batch gains, each with a row for each sample

    @classmethod
    def all_bad(cls, rows: Rows, faults: dict[int, BadSample]) -> "Augmented":
        return cls(rows, [], [], faults, {})

    def with_stand_in(self, other: "Augmented", row: int) -> "Augmented":
        """Puts that row in place of each bad one, with its own draw, which is known not to fail."""
        bad, count = list(self.faults), len(self.rows)
        rows = self.rows[list(range(count))]
        rows.ids[bad], rows.views[bad], rows.valid[bad] = (
            other.rows.ids[row],
            other.rows.views[row],
            False,
        )
        images = self.images or [_repeated(image, row, count) for image in other.images]
        facts = self.facts or {name: x[[row] * count] for name, x in other.facts.items()}
        sources = [*other.images, *other.facts.values()]
        for column, source in zip([*images, *facts.values()], sources, strict=True):
            for index in bad:
                column[index] = _copy_of(source[row]) if isinstance(column, list) else source[row]
        records = [
            copy.deepcopy(other.records[row]) if index in self.faults else self.records[index]
            for index in range(count)
        ]
        return Augmented(rows, records, images, self.faults, facts)


def _copy_of(image: Any) -> Any:
    return image.clone() if kinds.is_tensor(image) else image.copy()


def _repeated(images: Any, row: int, count: int) -> Any:
    return [None] * count if isinstance(images, list) else kinds.stacked([images[row]] * count)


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


def partners_among(rows: Rows, good: Mapping[int, Sample]) -> dict[int, Sample]:
    """By id. A padding row is none."""
    ids, valid = rows.ids.tolist(), rows.valid.tolist()
    return {ids[row]: sample for row, sample in good.items() if valid[row]}


@dataclass(frozen=True)
class Augmenter:
    engine: Engine
    recipe: Compose  # as the framework needs it, and for this epoch
    schema: Schema
    reader: Reader
    epoch: int

    def run(self, rows: Rows, loaded: Sequence[Loaded]) -> Augmented:
        """A mosaic's partners are then among these rows."""
        good, faults = conformed(rows, loaded, self.schema, self.reader)
        candidates = partners_among(rows, good) if self.schema.has_partners else {}
        return self.run_conformed(rows, good, faults, candidates)

    def run_conformed(
        self,
        rows: Rows,
        good: dict[int, Sample],
        faults: dict[int, BadSample],
        candidates: Mapping[int, Sample],
    ) -> Augmented:
        """`candidates` are those that a mosaic may show, by id."""
        if self._two_sizes(good):  # which a damaged file's header may be to blame for
            for row, sample in list(good.items()):
                if cause := damage_of(sample.image):
                    faults[row] = self.reader.bad(int(rows.ids[row]), cause)
                    del good[row]
            self._require_one_size(good, rows)
        if not good:
            return Augmented.all_bad(rows, faults)
        # The images are written straight into the batch, so a bad sample needs a row there too.
        filler = replace(next(iter(good.values())), fields=(), is_filler=True)
        samples = [good.get(row, filler) for row in range(len(rows))]
        facts = {"partners": self._partners(rows, candidates)} if self.schema.has_partners else {}
        moved = self._move(rows, samples, facts.get("partners"), candidates)
        for row in moved.faults.keys() - faults.keys():
            faults[row] = self.reader.bad(int(rows.ids[row]), moved.faults[row])
        if len(faults) == len(rows):
            return Augmented.all_bad(rows, faults)

        if moved.content_sizes:
            facts["content_size"] = moved.content_sizes[0]
        images = [tile for outputs in moved.views for tile in outputs[0]]
        sides = slice(-2, None) if self.recipe.program.channels_first else slice(-3, -1)
        for field, row, place in moved.places:
            if row not in faults:
                sizes = [(x[row] if isinstance(x, list) else x).shape[sides] for x in images]
                self._put(field, [outputs[place] for outputs in moved.views], sizes)
        result = Augmented(rows, [sample.record for sample in samples], images, faults, facts)
        return result.with_stand_in(result, min(good.keys() - faults.keys())) if faults else result

    def _partners(self, rows: Rows, candidates: Mapping[int, Sample]) -> NDArray[np.int64]:
        """The ids that each row's mosaic shows beside its own, or -1."""
        who, ids = (rows.ids, np.asarray(self.epoch), rows.views), list(candidates)
        places = _native.mosaic_partners(self.recipe.program.text, *who, ids)
        return np.array([*ids, -1], np.int64).take(places)

    def _move(
        self,
        rows: Rows,
        samples: list[Sample],
        partners: NDArray[np.int64] | None,
        candidates: Mapping[int, Sample],
    ) -> Moved:
        """The native call is given only the partners that are needed, and picks those again."""
        valid = [
            is_valid and not x.is_filler
            for is_valid, x in zip(rows.valid.tolist(), samples, strict=True)
        ]
        needed = set() if partners is None else set(partners.ravel().tolist())
        others = sorted(needed - {-1, *rows.ids[valid].tolist()})
        given = Rows.joined([rows, Rows.of(others)]) if others else rows
        who = given.ids, self.epoch, given.views
        wishes = self.schema.wishes
        batching = Batching(
            bool(wishes.pad_to) or not self._sizes_vary(),
            wishes.pad_to,
            len(others),
            [*valid, *[True] * len(others)],
        )
        everyone = [*samples, *(candidates[index] for index in others)]
        return run_list(self.engine, self.recipe, everyone, who, self.schema.layout, batching)

    def _sizes_vary(self) -> bool:
        """It does not depend on the batch, since the form of a batch must not."""
        programs = (each.program for each in self.recipe.views or [self.recipe])
        return any(x.varies and x.size_for(self.schema.size) is None for x in programs)

    def _put(self, field: Field, views: list[list[Any]], sizes: list[tuple[int, ...]]) -> None:
        fill = self.recipe.field_mask_fill if field.role == "mask" else 0

        def leaves(arrays: list[Any], is_typed: bool = True) -> Any:
            like, is_image = field.like if is_typed else None, field.role == "image"
            made = [
                Leaf(x, like, size, is_image, None, self._height_axis(field, x), fill)
                for x, size in zip(arrays, sizes, strict=False)
            ]
            if field.entries is not None:
                made = arrays
            elif field.role == "polygons" and is_typed:
                made = [Leaf(x, rings=Rings.of(x, field.is_nested)) for x in arrays]
            return made if self.recipe.program.returns_list else made[0]

        if ROLES[field.role].has_flags:
            field.put(
                leaves([rows for rows, _ in views]), leaves([flags for _, flags in views], False)
            )
        else:
            field.put(leaves([tile for tiles in views for tile in tiles]))

    def _height_axis(self, field: Field, result: Any) -> int | None:
        if field.role == "image":
            return -2 if self.recipe.program.channels_first else -3
        if not (ROLES[field.role].has_pixels or field.role == "polygon_masks"):
            return None
        return -2 if field.channels_first or result.ndim < len(self.schema.layout) else -3

    def _two_sizes(self, samples: dict[int, Sample]) -> list[tuple[int, Shape]]:
        """The first two rows that the recipe gives unequal sizes or lengths, if there are any."""
        for program in (each.program for each in self.recipe.views or [self.recipe]):
            is_free = self.schema.wishes.pad_to or self._sizes_vary()
            if (program.fixed_size or is_free) and self.schema.layout == "HWC":
                continue
            first_rows = {(x.image.shape[:-3], x.size): row for row, x in reversed(samples.items())}
            results: dict[Shape, int] = {}
            for (frames, size), row in sorted(first_rows.items(), key=lambda pair: pair[1]):
                with contextlib.suppress(ValueError):  # which is that sample's fault
                    sides = () if is_free else program.size_for(size) or (-1, row)
                    results.setdefault((*frames, *sides), row)
            if len(results) > 1:
                return [(row, size) for size, row in results.items()][:2]
        return []

    def _require_one_size(self, samples: dict[int, Sample], rows: Rows) -> None:
        if pair := self._two_sizes(samples):
            a, b = (f"{self.reader.name(int(rows.ids[row]))} gives {size}" for row, size in pair)
            advice = "Resize((224, 224)), or pass pad_to=, and give clips one length"
            raise ValueError(
                f"a batch needs images of one size, but {a} and {b}; add a size step, such as "
                + ("volumes.RandomPatch(128)" if self.schema.has_volumes else advice)
            )
