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
    results = front.run(step.parts[0], image, fields, who, layout, *sizes)
    for call, part in zip(step.calls, step.parts[1:], strict=True):
        for place in [0, *fields.places_of("image")]:
            results[place] = [front.call_function(call, results[place][0], who, layout)]
        moved, places = fields.holding(results)
        outputs = front.run(part, results[0][0], moved, who, layout)
        results = [outputs[place] if place is not None else [] for place in places]
    return results  # type: ignore[no-any-return]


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
