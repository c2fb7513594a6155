"""Says what a recipe draws, and in which pass over the image each of its steps runs."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from augfuse import _native
from augfuse.transforms.base import Step
from augfuse.transforms.batches import Mixing
from augfuse.transforms.function import Lambda
from augfuse.transforms.groups import walk
from augfuse.transforms.output import OutputStep

SIZES, DRAWS = ((1009, 1013), (1009, 1009), (8191, 8191)), 256
ANY_VOLUME = (101, 103, 107)
READ_OF_VOLUMES = ("mask", "spacing")


class Drawn(NamedTuple):
    steps: list[tuple[int, int, dict[str, Any]]]  # the position, pass and parameters of each
    last_pass: int
    size: tuple[int, int]


def _on_host(value: Any) -> Any:
    return None if value is None else np.asarray(value.cpu() if hasattr(value, "cpu") else value)


def draws_of(
    recipe: Step, size: Sequence[int], who: tuple[Any, ...], labels: Mapping[str, Any] | None
) -> list[Drawn]:
    """Without `labels`, every step is drawn that can be."""
    program, given = recipe.program, labels or {}
    for name, is_read in (("boxes", program.reads_boxes), ("mask", program.reads_mask)):
        if is_read and labels is not None and given.get(name) is None:
            raise ValueError(f"the recipe's draws read the {name}; pass labels={{'{name}': ...}}")
        if is_read and labels is not None and program.draws_mosaic:
            raise ValueError(f"the recipe's draws read the {name} of a mosaic's partners too")
    if program.takes_volumes:
        return _draws_of_volume(program.text, size, who, labels)
    boxes = given.get("boxes") if program.reads_boxes else None
    stated = getattr(getattr(boxes, "format", None), "name", recipe.field_box_format)
    mask = _on_host(given.get("mask") if program.reads_mask else None)
    found = _native.recipe_draws(
        program.text,
        size,
        *map(_on_host, who),
        labels is None,
        _on_host(boxes),
        _native.ROLES.index(stated.lower()),
        mask if mask is None or mask.ndim == 2 else mask.squeeze(),
    )
    return [Drawn(*each) for each in found]


def _draws_of_volume(
    program: str, size: Sequence[int], who: tuple[Any, ...], labels: Mapping[str, Any] | None
) -> list[Drawn]:
    ids, epoch, view = (np.ravel(_on_host(each)) for each in who)
    read = {x: _on_host(labels[x]) for x in READ_OF_VOLUMES if labels and labels.get(x) is not None}
    image = np.broadcast_to(np.float32(0), (1, *size)[-4:])
    arrays = [image] * len(ids) + list(read.values()) * len(ids)
    roles = list(map(_native.ROLES.index, read)) * len(ids)
    owners, zeros = np.repeat(range(len(ids)), len(read)).tolist(), [0] * len(roles)
    faults, drawn = _native.volume_draws(
        arrays, roles, owners, zeros, zeros, program, ids, epoch, view, labels is None
    )
    for cause in faults.values():
        raise ValueError(cause)
    return [Drawn(*each[2]) for each in drawn.values()]


def _channels_for(recipe: Step) -> int:
    """As many as its `ZScore` has means."""
    return max(
        np.size(getattr(x, "mean", 0)) if "ZScore" in x.step_name else 1 for x in walk(recipe)
    )


def _all_draws(recipe: Step) -> list[Drawn]:
    """On the first size that the recipe takes."""
    who = np.arange(DRAWS), 0, 0
    if recipe.program.takes_volumes:
        return draws_of(recipe, (_channels_for(recipe), *ANY_VOLUME), who, None)
    for size in SIZES[:-1]:
        with contextlib.suppress(ValueError):
            return draws_of(recipe, size, who, None)
    return draws_of(recipe, SIZES[-1], who, None)


def _name_of(step: Step) -> str:
    if not isinstance(step, Lambda):
        return type(step).__name__
    purpose = getattr(step.function, "purpose", None)  # as those of `convert` have
    how = (
        "one sample at a time" if step.fields else "one image at a time; in DALI, a PythonFunction"
    )
    return f"Lambda ({purpose + ', ' if purpose else ''}in Python, {how})"


def passes_of(recipe: Step) -> list[str]:
    steps = list(walk(recipe))
    outputs = [position for position, step in enumerate(steps) if isinstance(step, OutputStep)]
    pass_of: dict[int, int] = {}
    for drawn, last, _ in _all_draws(recipe):
        places = [entry[:2] for entry in drawn] + [(position, last) for position in outputs]
        for position, index in places:
            is_mixing = isinstance(steps[position], Mixing)
            pass_of[position] = max(pass_of.get(position, 0), last + 1 if is_mixing else index)
    lines = []
    for index in range(max(pass_of.values(), default=0) + 1):
        own = [steps[position] for position in sorted(pass_of) if pass_of[position] == index]
        names = list(map(_name_of, own))
        later = [position for position in sorted(pass_of) if pass_of[position] > index]
        if later and not names:
            names = [f"the start of {type(steps[later[0]]).__name__}"]
        lines.append(f"pass {index + 1}: {', '.join(names) or 'copy'}")
    return lines
