"""What a recipe does outside its one native call: its functions in Python, and its mixing."""

from typing import Any

from augfuse.fields import NativeFields
from augfuse.transforms import Step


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
            outputs[place] = [front.call_function(call, outputs[place][0], who, layout)]
        own.arrays = [results[0] for results in outputs[1:]]
        outputs = front.run(part, outputs[0][0], own, who, layout)

    moved = dict(zip(pixels, outputs[1:], strict=True))
    if rows:  # in one go, since a box would grow and be judged anew in each part
        at_once = front.run(step.program, image, fields.only(rows), who, layout, *sizes)
        moved.update(zip(rows, at_once[1:], strict=True))
    return [outputs[0], *(moved[index] for index in indices)]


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
