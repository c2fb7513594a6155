"""Runs a recipe on a list of samples, each of a size of its own, in one native call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from augfuse import _native
from augfuse.calls.samples import Origin, Sample
from augfuse.calls.stages import Who, one_of, run_parts
from augfuse.fields import Field, NativeFields, kinds
from augfuse.transforms import Step
from augfuse.transforms.function import FunctionCall
from augfuse.transforms.program import Program

Faults = dict[int, str]  # by row
# The outputs of one recipe, as `NativeFields.split` gives them. Each of the image's is one array
# for all samples, or a list.
Outputs = list[list[Any]]


class ListCall(NamedTuple):
    """The arguments that both native libraries take, in their order."""

    arrays: list[Any]  # the images and then the fields
    roles: list[int]
    owners: list[int]
    channels_first: list[int]
    flips: list[int]
    programs: str  # one to a line
    ids: Any
    epoch: Any
    view: Any
    sizes: list[int]  # heights and widths, or none
    layout: str
    moves_images: bool
    stacks_images: bool


class Engine(Protocol):
    """Where the pixels are moved."""

    def place(self, images: list[Any], fields: NativeFields, recipe: Step, who: Who) -> Faults:
        """Replaces the entries of both lists by what `run` takes, which for an image may be only
        the part that the recipe reads."""

    def run(self, call: ListCall) -> tuple[list[Any], Faults]: ...


@dataclass(frozen=True)
class OnCpu:
    """Takes NumPy arrays and files."""

    threads: int
    memory: _native.ReusedMemory | None = None

    def place(self, images: list[Any], fields: NativeFields, recipe: Step, who: Who) -> Faults:
        return {}

    def run(self, call: ListCall) -> tuple[list[Any], Faults]:
        ids = None if call.ids is None else np.asarray(call.ids)
        call = call._replace(ids=ids, epoch=np.asarray(call.epoch), view=np.asarray(call.view))
        return _native.recipe_list(*call, self.threads, self.memory)


@dataclass
class Moved:
    views: list[Outputs]  # or the one recipe's
    places: list[tuple[Field, int]]  # of each field in the outputs
    faults: Faults


class _ListFront:
    """What `run_parts` needs of a front, for a list of samples. It collects their faults."""

    def __init__(self, engine: Engine, stacks: bool, like: object) -> None:
        self._engine, self._stacks, self._like = engine, stacks, like
        self.faults: Faults = {}
        self.last_part: Program | None = None

    def run_each(
        self,
        programs: Sequence[Program],
        images: Sequence[Any],
        fields: NativeFields,
        who: Who,
        layout: str,
        sizes: Sequence[int] = (),
        moves_images: bool = True,
    ) -> list[Outputs]:
        stacks = self._stacks and self.last_part in (None, programs[0])
        call = ListCall(
            [*images, *fields.arrays],
            fields.roles,
            fields.owners,
            fields.channels_first,
            fields.flips,
            "\n".join(program.text for program in programs),
            *who,
            list(sizes),
            layout,
            moves_images,
            stacks,
        )
        outputs, faults = self._engine.run(call)
        self.faults = faults | self.faults

        results, each = [], len(outputs) // len(programs)
        for number, program in enumerate(programs):
            own, tiles = outputs[number * each : (number + 1) * each], program.outputs
            count = tiles * (1 if stacks else len(images)) * moves_images
            parts = fields.split(own[count:], tiles, has_image=False)
            parts[0] = own[:count] if stacks else [own[tile:count:tiles] for tile in range(tiles)]
            results.append(parts)
        return results

    def run(self, program: Program, *arguments: Any) -> Outputs:
        return self.run_each([program], *arguments)[0]

    def run_rows(
        self,
        program: Program,
        images: Any,
        fields: NativeFields,
        who: Who,
        layout: str,
        sizes: Sequence[int] = (),
    ) -> Outputs:
        return self.run_each([program], images, fields, who, layout, sizes, moves_images=False)[0]

    def call_function(self, call: FunctionCall, images: Any, who: Who, layout: str) -> Any:
        """Takes the list of all samples' images, or one sample's further image."""
        if not isinstance(images, list):
            return self._call_on(call, [images], {0: who}, layout)[0] if images.ndim > 1 else images
        good = {row: one_of(who, row) for row in range(len(images)) if row not in self.faults}
        return self._call_on(call, images, good, layout)

    def _call_on(
        self, call: FunctionCall, images: list[Any], rows: dict[int, Who], layout: str
    ) -> list[Any]:
        """The function gets the kind of array that the samples were given as."""
        was_tensor = isinstance(self._like, Origin)  # whose channels were first, and are now last
        if kinds.is_tensor(images[0]) and not (was_tensor or kinds.is_tensor(self._like)):
            from augfuse.calls.transfers import download, upload

            return upload(self._call_on(call, download(images), rows, layout), images[0].device)
        for row, who in rows.items():
            image = images[row]
            if was_tensor:
                image = (image if kinds.is_tensor(image) else kinds.as_tensor(image)).movedim(
                    -1, -3
                )
            call.apply(image, layout, who)
        return images


def run_list(
    engine: Engine, recipe: Step, samples: Sequence[Sample], who: Who, layout: str, stacks: bool
) -> Moved:
    """What is wrong with a sample becomes a fault, and leaves its outputs undefined. If it
    `stacks`, the images must come out alike."""
    images, fields = [sample.image for sample in samples], NativeFields()
    places = [
        (field, fields.add_field(field, row))
        for row, sample in enumerate(samples)
        for field in sample.fields
    ]
    sizes = [side for sample in samples for side in sample.size]
    front = _ListFront(engine, stacks, samples[0].like)
    front.faults = engine.place(images, fields, recipe, who)
    recipes = recipe.views or [recipe]
    if not any(each.calls for each in recipes):
        programs = [each.program for each in recipes]
        return Moved(
            front.run_each(programs, images, fields, who, layout, sizes), places, front.faults
        )
    views = []
    for each in recipes:
        front.last_part = each.parts[-1] if each.calls else None
        views.append(run_parts(front, each, images, fields, who, layout, sizes))
    return Moved(views, places, front.faults)
