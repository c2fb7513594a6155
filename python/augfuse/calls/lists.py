"""Runs a recipe on a list of samples, each of a size of its own, in one native call."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from augfuse import _native
from augfuse.calls import volumes
from augfuse.calls.sample_functions import after_function
from augfuse.calls.samples import Origin, Sample
from augfuse.calls.stages import Who, finished_fields, layout_after, one_of, run_parts
from augfuse.fields import Field, NativeFields, kinds, objects
from augfuse.fields.native import BESIDE_IMAGE, NOTHING, ON_ITS_DEVICE
from augfuse.transforms import Step
from augfuse.transforms.function import FunctionCall
from augfuse.transforms.program import Program

Faults = dict[int, str]  # by row
# The outputs of one recipe, as `NativeFields.split` gives them. Each of the image's is one array
# for all samples, or a list.
Outputs = list[list[Any]]
_MEMORY_BY_PROGRAM: WeakKeyDictionary[Program, _native.ReusedMemory] = WeakKeyDictionary()


class ListCall(NamedTuple):
    """The arguments that both native libraries take, in their order."""

    arrays: list[Any]  # the images and then the fields
    roles: list[int]
    owners: list[int]
    channels_first: list[int]
    flips: list[int]
    gives: list[int]
    programs: str  # one to a line
    ids: Any
    epoch: Any
    view: Any
    sizes: list[int]  # heights and widths, or none
    layout: str
    moves_images: bool
    stacks_images: bool
    pad_to: int
    partners_only: int
    valid: list[int]  # for each sample, or none


@dataclass(frozen=True)
class Batching:
    """How the samples of a list stand to each other."""

    stacks: bool = False  # their images must then come out alike
    pad_to: int = 0  # if given, they are padded to the largest size, rounded up to this
    partners_only: int = 0  # so many at the end are there only for the others' mosaics
    valid: Sequence[Any] | None = None  # whether each may be a partner
    scales: bool = False  # only pixels come back, for a later call; the other fields are checked
    is_last: bool = True  # or else it is an early part of a recipe, which mixes nothing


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
    memory: _native.ReusedMemory = dataclasses.field(default_factory=_native.ReusedMemory)

    @classmethod
    def for_calls_of(cls, step: Step) -> "OnCpu":
        """The memory of large results that were dropped serves later ones, while the step lives."""
        memory = _MEMORY_BY_PROGRAM.setdefault(step.program, _native.ReusedMemory())
        return cls(_native.get_num_threads(), memory)

    def place(self, images: list[Any], fields: NativeFields, recipe: Step, who: Who) -> Faults:
        if recipe.program.takes_volumes:
            return volumes.read_stored(images, fields, recipe, who)
        return {}

    def run(self, call: ListCall) -> tuple[list[Any], Faults]:
        ids = None if call.ids is None else np.asarray(call.ids)
        call = call._replace(ids=ids, epoch=np.asarray(call.epoch), view=np.asarray(call.view))
        return _native.recipe_list(*call, self.threads, self.memory)


@dataclass
class Moved:
    views: list[Outputs]  # or the one recipe's
    places: list[tuple[Field, int, int]]  # each field, its row, and its place in the outputs
    faults: Faults
    content_sizes: list[Any]  # for each view, if it is padded


def _first_rows(who: Who, count: int) -> Who:
    ids, epoch, view = (each[:count] if np.ndim(each) else each for each in who)
    return ids, epoch, view


class _ListFront:
    """What `run_parts` needs of a front, for a list of samples. It collects their faults."""

    def __init__(self, engine: Engine, batching: Batching, wanted: int, like: object) -> None:
        self._engine, self._batching, self._wanted, self._like = engine, batching, wanted, like
        self.faults: Faults = {}
        self.content_sizes: list[Any] = []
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
        is_last = self.last_part in (None, programs[0])
        stacks = self._batching.stacks and is_last
        pad_to = self._batching.pad_to if is_last or not moves_images else 0
        valid = [] if fields.valid is None else list(map(int, fields.valid[: len(images)]))
        call = ListCall(
            [*images, *fields.arrays],
            fields.roles,
            fields.owners,
            fields.channels_first,
            fields.flips,
            fields.gives,
            "\n".join(program.text for program in programs),
            *(_first_rows(who, len(images)) if self._batching.partners_only else who),
            list(sizes),
            layout,
            moves_images,
            stacks,
            pad_to,
            len(images) - self._wanted,
            valid,
        )
        outputs, faults = self._engine.run(call)
        self.faults = faults | self.faults

        results, each = [], len(outputs) // len(programs)
        for number, program in enumerate(programs):
            own, tiles = outputs[number * each : (number + 1) * each], program.outputs
            count = tiles * (1 if stacks else self._wanted) * moves_images
            parts = fields.split(own[count:], tiles, has_image=False, samples=self._wanted)
            parts[0] = own[:count] if stacks else [own[tile:count:tiles] for tile in range(tiles)]
            results.append(parts)
            if pad_to and moves_images:
                self.content_sizes.append(np.asarray(own[-1]))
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


def _fields_of(program: Program, samples: Sequence[Sample]) -> list[Sequence[Field]]:
    """Of each sample, in the order that the native library needs."""
    if not (program.needs_lists or program.mixes):
        return [sample.fields for sample in samples]
    ordered: list[Sequence[Field]] = [objects.in_order(sample.fields) for sample in samples]
    real = [own for own, sample in zip(ordered, samples, strict=True) if not sample.is_filler]
    forms = {tuple((x.path, x.role) for x in own): own for own in real}
    for fields in forms.values():
        objects.require_fit(program, fields)
    if len(forms) > 1 and (program.draws_mosaic or program.mixes):
        first, second, *_ = ([path for path, _ in form] for form in forms)
        raise ValueError(
            f"samples that are joined need the same fields, but one has {first} and another "
            f"{second}; give an image without objects empty ones, in the form of the others"
        )
    return ordered


def _number_entries(fields: list[Field]) -> dict[str, list[Any]]:
    """Values that are no numbers go through the recipe as their places in these lists."""
    entries: dict[str, list[Any]] = {x.path: [] for x in fields if x.entries is not None}
    for field in fields:
        if field.path in entries:
            known = entries[field.path]
            field.entries = list(field.value) if field.entries is None else field.entries
            field.value = np.arange(len(known), len(known) + len(field.entries))
            known += field.entries
    return entries


def _mix_objects(
    engine: Engine, recipe: Step, moved: Moved, fields: NativeFields, who: Who, layout: str
) -> None:
    (outputs,), mixing = moved.views, recipe.given(stage="mixing")
    images = list(outputs[0][0])
    finished, places = finished_fields(recipe.program, fields, outputs, moved.faults)
    finished.valid = [
        row not in moved.faults and (fields.valid is None or fields.valid[row])
        for row in range(len(images))
    ]
    front = _ListFront(engine, Batching(stacks=True), len(images), None)
    engine.place(images, finished, mixing, who)
    layout = layout_after(recipe.program, layout)
    mixed = front.run(mixing.program, images, finished, _first_rows(who, len(images)), layout)
    for old, new in {0: 0, **places}.items():
        outputs[old] = mixed[new]
    moved.faults.update(front.faults | moved.faults)


def _run_views(
    front: _ListFront, recipe: Step, images: list[Any], fields: NativeFields, *arguments: Any
) -> list[Outputs]:
    recipes = recipe.views or [recipe]
    if not any(each.calls for each in recipes):
        return front.run_each([each.program for each in recipes], images, fields, *arguments)
    views = []
    for each in recipes:
        front.last_part = each.parts[-1] if each.calls else None
        views.append(run_parts(front, each, images, fields, *arguments))
    return views


def _run_part_by_part(
    engine: Engine, recipe: Step, samples: Sequence[Sample], who: Who, layout: str, last: Batching
) -> Moved:
    """Labels then go through one part at a time too, since a function may see and move them."""
    faults: Faults = {}
    for number, call in enumerate(recipe.calls):
        early = Batching(partners_only=last.partners_only, valid=last.valid, is_last=False)
        moved = run_list(engine, recipe.given(part=number), samples, who, layout, early)
        samples, faults = samples[: len(samples) - last.partners_only], moved.faults | faults
        who, last = _first_rows(who, len(samples)), dataclasses.replace(last, partners_only=0)
        (outputs,), results = moved.views, [list[tuple[Field, list[Any]]]() for _ in samples]
        for field, row, place in moved.places:
            results[row].append((field, outputs[place]))
        good = {
            row: after_function(call, x, outputs[0][0][row], results[row], one_of(who, row), layout)
            for row, x in enumerate(samples)
            if row not in faults and not x.is_filler
        }
        if not good:
            return dataclasses.replace(moved, faults=faults)
        filler = dataclasses.replace(next(iter(good.values())), fields=(), is_filler=True)
        samples = [good.get(row, filler) for row in range(len(samples))]
    moved = run_list(engine, recipe.given(part=len(recipe.calls)), samples, who, layout, last)
    moved.faults.update(faults)
    return moved


def run_list(
    engine: Engine,
    recipe: Step,
    samples: Sequence[Sample],
    who: Who,
    layout: str,
    batching: Batching,
) -> Moved:
    """What is wrong with a sample becomes a fault, and leaves its outputs undefined. Objects are
    mixed too, but classes are not."""
    program, wanted = recipe.program, len(samples) - batching.partners_only
    if program.calls_on_fields:
        return _run_part_by_part(engine, recipe, samples, who, layout, batching)
    owned = [(row, x) for row, own in enumerate(_fields_of(program, samples)) for x in own]
    entries = _number_entries([field for _, field in owned if field.role == "object"])
    images, fields = [sample.image for sample in samples], NativeFields()
    places = [(field, row, fields.add_field(field, row)) for row, field in owned]
    fields.valid = batching.valid
    if batching.scales:
        fields.gives = [x if fields.has_pixels(i) else NOTHING for i, x in enumerate(fields.gives)]
    if program.reads_mask:
        fields.add_mask_guides()
    sizes = [side for sample in samples for side in sample.size]

    front = _ListFront(engine, batching, wanted, samples[0].like)
    front.faults = engine.place(images, fields, recipe, who)
    mixes_objects = batching.is_last and objects.are_mixed(program, (field for _, field in owned))
    if mixes_objects or batching.scales:  # after which the masks are read on the host again
        fields.gives = [ON_ITS_DEVICE if x == BESIDE_IMAGE else x for x in fields.gives]
    views = _run_views(front, recipe, images, fields, who, layout, sizes)
    places = [x for x in places if x[1] < wanted and x[0].role != "foreground"]
    moved = Moved(views, places, front.faults, front.content_sizes)
    if mixes_objects:
        _mix_objects(engine, recipe, moved, fields, who, layout)
    for field, row, place in moved.places if entries and not batching.scales else ():
        for outputs in views if field.path in entries and row not in moved.faults else ():
            outputs[place] = [[entries[field.path][i] for i in outputs[place][0].tolist()]]
    return moved
