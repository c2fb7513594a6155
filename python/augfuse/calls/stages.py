"""What a recipe does around its native call: who draws, its functions in Python, and its mixing."""

from collections.abc import Container
from typing import Any

import numpy as np

from augfuse.fields import NativeFields, kinds
from augfuse.fields.native import NOTHING
from augfuse.transforms import Step
from augfuse.transforms.compose import BOX_FORMATS
from augfuse.transforms.program import Program

Who = tuple[Any, Any, Any]  # ids, epoch and view, each for all samples or for each
OPTIONS = ("ids", "epoch", "view", "layout")


def take_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Without `ids` a `view` draws nothing, so in a sample of keywords it is a field."""
    is_field = "view" in keywords and keywords.get("ids") is None
    is_field = is_field and ("image" in keywords or isinstance(keywords["view"], str))
    names = [name for name in OPTIONS if name in keywords and not (is_field and name == "view")]
    return {name: keywords.pop(name) for name in names}


def identities(front: Any, step: Step, options: dict[str, Any]) -> Any:
    ids, epoch = options.get("ids"), options.get("epoch")
    if ids is None and epoch is None:
        if step.program.has_epochs:
            raise ValueError("the recipe has steps for some epochs only, so pass ids= and epoch=")
        return front.fresh_identities(step.is_random)
    if ids is None or epoch is None:
        raise ValueError(
            "ids and epoch go together: ids alone would repeat the same draws every epoch, "
            "and epoch alone would do nothing"
        )
    return front.identities(ids, epoch, options.get("view", 0))


def one_of(who: Who, row: int) -> Who:
    """Those of one sample. Without ids, its place in the batch stands in."""
    ids, epoch, view = (each[row] if np.ndim(each) and len(each) > 1 else each for each in who)
    return row if ids is None else ids, epoch, view


def run_parts(
    front: Any, step: Step, image: Any, fields: NativeFields, who: Any, layout: Any, *sizes: Any
) -> list[list[Any]]:
    """As `front.run`, but calls each `Lambda` between the parts of the recipe."""
    if len(step.calls) == 0:
        whole: list[list[Any]] = front.run(step.program, image, fields, who, layout, *sizes)
        return whole
    indices = range(len(fields.arrays))
    pixels = [i for i in indices if not fields.is_read_on_host(i, step.program)]
    rows = [i for i in indices if i not in pixels]
    own = fields.only(pixels)
    outputs = front.run(
        step.parts[0], image, _guided(own, fields, step.parts[0]), who, layout, *sizes
    )
    given = [number for number in range(len(pixels)) if outputs[number + 1]]  # and no partner's
    own, pixels = own.only(given), [pixels[number] for number in given]
    outputs = [outputs[0], *(outputs[number + 1] for number in given)]
    for call, part in zip(step.calls, step.parts[1:], strict=True):
        for place in [0, *own.places_of("image")]:
            owner = own.owners[place - 1] if place else -1
            whose = (
                (who, layout) if owner < 0 else (one_of(who, owner), layout and layout.lstrip("N"))
            )
            outputs[place] = [front.call_function(call, outputs[place][0], *whose)]
        own.arrays = [results[0] for results in outputs[1 : len(pixels) + 1]]
        outputs = front.run(part, outputs[0][0], _guided(own, fields, part), who, layout)

    moved = dict(zip(pixels, outputs[1 : len(pixels) + 1], strict=True))
    if rows:  # in one go, since a box would grow and be judged anew in each part
        at_once = front.run_rows(step.program, image, fields.only(rows), who, layout, *sizes)
        moved.update(zip(rows, at_once[1:], strict=True))
    return [outputs[0], *(moved.get(index, []) for index in indices)]


def _guided(pixels: NativeFields, fields: NativeFields, part: Program) -> NativeFields:
    """With the labels that this part's draws read. No part before it has moved anything."""
    guided, is_read = pixels.only(range(len(pixels.arrays))), False
    for index in range(len(fields.arrays)):
        role = fields.role(index)
        if role != "visible":  # which goes with the field before it
            is_guide = role == "mask" and fields.gives[index] == NOTHING
            is_read = part.reads_mask if is_guide else part.reads_boxes and role in BOX_FORMATS
        if is_read:
            guided.add_like(fields, index, NOTHING)
    return guided


def layout_after(program: Program, layout: Any) -> Any:
    """That of the recipe's output. In DALI it may be None, since nodes know their own."""
    if layout is None or program.channels_first is None:
        return layout
    return layout.strip("CHW") + ("CHW" if program.channels_first else "HWC")


def finished_fields(
    program: Program, fields: NativeFields, outputs: list[list[Any]], skipped: Container[int] = ()
) -> tuple[NativeFields, dict[int, int]]:
    """A recipe's results as the fields for its mixing, and the place there of each old place. The
    `skipped` samples have none."""
    finished, places = NativeFields(), dict[int, int]()
    for index, results in enumerate(outputs[1:]):
        owner, role = fields.owners[index], fields.role(index)
        if not results or owner in skipped:
            continue
        is_first = bool(fields.channels_first[index])
        if role == "image" and program.channels_first is not None:
            is_first = program.channels_first
        role = "instances" if role == "polygon_masks" else role
        places[index + 1] = finished.add(results[0], role, owner, is_first)
        if len(results) > 1:
            finished.add(results[1], "visible", owner)
    return finished, places


def mix(
    front: Any, step: Step, images: list[Any], label: Any, valid: Any, who: Any, layout: str
) -> tuple[list[Any], Any]:
    """Each of a batch's images, mixed, and the soft label. `layout` is that before the recipe."""
    program, layout = step.program, layout_after(step.program, layout)
    flags = None if valid is None else front.adopt(valid, "valid")
    results = [
        front.mix(program, x, front.adopt(label, "label"), flags, who, layout) for x in images
    ]
    soft = results[0][1]
    if kinds.is_tensor(label) and not kinds.is_tensor(soft):
        soft = kinds.as_tensor(soft)
    return [mixed for mixed, _ in results], soft


def require_mixable(has_label: bool, has_objects: bool) -> None:
    if has_label and has_objects:
        raise ValueError(
            'a recipe mixes either classes or objects, but the sample has a "label" and objects; '
            'leave the label out, or pass roles={"label": None} to keep the sample\'s own'
        )
    if not (has_label or has_objects):
        raise ValueError(
            'MixUp and CutMix need the batch\'s "label", as in recipe(images, labels) or '
            "recipe(images, label=labels); MixUp also takes objects"
        )


def mixes_label(step: Step, names: Container[Any]) -> bool:
    is_kept = step.field_roles.get("label", "") in (None, "object")
    return step.program.mixes and "label" in names and not is_kept
