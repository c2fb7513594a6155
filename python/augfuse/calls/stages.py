"""What a recipe does around its native call: who draws, its functions in Python, and its mixing."""

from typing import Any

import numpy as np

from augfuse.fields import NativeFields, kinds
from augfuse.transforms import Step

Who = tuple[Any, Any, Any]  # ids, epoch and view, each for all samples or for each


def identities(front: Any, step: Step, options: dict[str, Any]) -> Any:
    ids, epoch = options.get("ids"), options.get("epoch")
    if ids is None and epoch is None:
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
    pixels = [index for index in indices if fields.has_pixels(index)]
    rows = [index for index in indices if index not in pixels]
    own = fields.only(pixels)
    outputs = front.run(step.parts[0], image, own, who, layout, *sizes)
    for call, part in zip(step.calls, step.parts[1:], strict=True):
        for place in [0, *own.places_of("image")]:
            owner = own.owners[place - 1] if place else -1
            whose = (
                (who, layout) if owner < 0 else (one_of(who, owner), layout and layout.lstrip("N"))
            )
            outputs[place] = [front.call_function(call, outputs[place][0], *whose)]
        own.arrays = [results[0] for results in outputs[1:]]
        outputs = front.run(part, outputs[0][0], own, who, layout)

    moved = dict(zip(pixels, outputs[1:], strict=True))
    if rows:  # in one go, since a box would grow and be judged anew in each part
        at_once = front.run_rows(step.program, image, fields.only(rows), who, layout, *sizes)
        moved.update(zip(rows, at_once[1:], strict=True))
    return [outputs[0], *(moved[index] for index in indices)]


def mix(
    front: Any, step: Step, images: list[Any], label: Any, valid: Any, who: Any, layout: str
) -> tuple[list[Any], Any]:
    """Each of a batch's images, mixed, and the soft label. `layout` is that before the recipe."""
    program = step.program
    if program.channels_first is not None:
        layout = layout.strip("CHW") + ("CHW" if program.channels_first else "HWC")
    flags = None if valid is None else front.adopt(valid, "valid")
    results = [
        front.mix(program, x, front.adopt(label, "label"), flags, who, layout) for x in images
    ]
    soft = results[0][1]
    if kinds.is_tensor(label) and not kinds.is_tensor(soft):
        soft = kinds.as_tensor(soft)
    return [mixed for mixed, _ in results], soft


def require_mixable(has_label: bool, spatial_paths: list[str]) -> None:
    if spatial_paths:
        raise ValueError(
            f"MixUp and CutMix cannot mix {spatial_paths[0]!r}, which would no longer fit the image"
        )
    if not has_label:
        raise ValueError(
            'MixUp and CutMix need the batch\'s "label", as in recipe(images, labels) or '
            "recipe(images, label=labels)"
        )
