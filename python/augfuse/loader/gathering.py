"""The fourth stage: joins the pieces of a step, and fills the rows of bad samples."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from augfuse.loader.augmenting import Augmented
from augfuse.loader.columns import bad_rows, joined
from augfuse.loader.frameworks import Numpy
from augfuse.loader.labels import Slot
from augfuse.loader.order import Rows
from augfuse.loader.runaway import commonest_cause
from augfuse.loader.samples import BadSample, Sample

Place = tuple[int, int]  # a part, and a row of it


@dataclass
class Output:
    """One output of the pipelines, over a whole batch."""

    parts: list[Any]  # DALI's tensor lists
    places: list[Place] | None  # of each row; None if the one part is the batch

    def _place(self, row: int) -> Place:
        return (0, row) if self.places is None else self.places[row]

    def shapes(self) -> list[tuple[int, ...]]:
        shapes = [part.shape() for part in self.parts]
        return shapes[0] if self.places is None else [shapes[p][row] for p, row in self.places]

    def on_cpu(self) -> "Output":
        return Output([part.as_cpu() for part in self.parts], self.places)

    def row(self, row: int, framework: Numpy) -> Any:
        part, own = place = self._place(row)
        tensor = framework.adopt(self.parts[part][own])
        # A stand-in must not share memory with the row that it repeats.
        is_repeat = self.places is not None and self.places.index(place) != row
        return framework.concatenate([tensor]) if is_repeat else tensor

    def stacked(self, framework: Numpy) -> Any:
        """For rows of one shape."""
        tensors = [framework.adopt(part.as_tensor()) for part in self.parts]
        if self.places is None:
            return tensors[0]
        runs = itertools.groupby(enumerate(self.places), lambda x: (x[1][0], x[1][1] - x[0]))
        spans = [[place for _, place in run] for _, run in runs]
        return framework.concatenate([tensors[s[0][0]][s[0][1] : s[-1][1] + 1] for s in spans])


@dataclass
class Result:
    """A batch with stand-ins in place of its bad samples."""

    rows: Rows
    samples: Sequence[Sample]
    outputs: dict[Slot, list[Output]]  # one, or one for each tile
    faults: list[tuple[int, BadSample]]  # of the rows that were to be valid, with their ids


def by_step(pieces: Iterable[Augmented]) -> Iterator[list[Augmented]]:
    step = []
    for augmented in pieces:
        step.append(augmented)
        if augmented.piece.ends_step:
            yield step
            step = []


def gather(step: list[Augmented], skips: bool, spares: Callable[[], Iterator[Augmented]]) -> Result:
    """Puts the step's first good sample, or else a spare, in place of each bad one."""
    count = sum(len(each.piece.rows) for each in step)
    samples: Any = joined([each.piece.samples for each in step])
    bad = bad_rows(samples)
    if bad and not skips:
        raise bad[min(bad)]
    if len(bad) == count:
        step = [*step, _first_good(spares(), samples)]
        samples += step[-1].piece.samples
    rows = Rows.joined([each.piece.rows for each in step])
    faults = [(int(rows.ids[row]), fault) for row, fault in bad.items() if rows.valid[row]]

    parts = [outputs for each in step for _, outputs in each.parts]
    places = None
    if bad or len(parts) > 1:
        found = _places(step)
        # A stand-in keeps its own draw too, since another might fail where this one did not.
        stand_in = min(found)
        sources = [row if row in found else stand_in for row in range(count)]
        places, rows = [found[row] for row in sources], rows[sources].marked_invalid(list(bad))
        samples = [samples[row] for row in sources] if bad else samples
    outputs = {
        slot: [Output([part[slot][tile] for part in parts], places) for tile in range(len(tiles))]
        for slot, tiles in parts[0].items()
    }
    return Result(rows, samples, outputs, faults)


def _places(step: list[Augmented]) -> dict[int, Place]:
    """Of each good row."""
    places: dict[int, Place] = {}
    numbers, first_row = itertools.count(), 0
    for each in step:
        for (rows, _), part in zip(each.parts, numbers, strict=False):
            places |= {first_row + row: (part, own) for own, row in enumerate(rows)}
        first_row += len(each.piece.rows)
    return places


def _first_good(spares: Iterator[Augmented], faults: list[BadSample]) -> Augmented:
    for spare in spares:
        if spare.parts:
            return spare
    raise BadSample(
        f"no sample could stand in for a whole batch of bad ones; {commonest_cause(faults)}"
    )
