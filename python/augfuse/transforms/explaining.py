"""Says in which pass over the image each step of a recipe runs."""

import contextlib
from functools import partial
from typing import Any

import numpy as np

from augfuse import _native
from augfuse.transforms.base import Step
from augfuse.transforms.batches import CutMix, MixUp
from augfuse.transforms.function import Lambda
from augfuse.transforms.groups import walk
from augfuse.transforms.output import OutputStep

SIZES, DRAWS = ((1009, 1013), (1009, 1009), (8191, 8191)), 256
IN_PYTHON = "Lambda (in Python, one image at a time; in DALI, a PythonFunction)"


def _draws_of(recipe: Step) -> Any:
    """On the first size that the recipe takes."""
    who = np.arange(DRAWS), np.array(0), np.array(0)
    draws: Any = partial(_native.recipe_draws, recipe.program.text)
    for size in SIZES[:-1]:
        with contextlib.suppress(ValueError):
            return draws(size, *who, True)
    return draws(SIZES[-1], *who, True)


def passes_of(recipe: Step) -> list[str]:
    steps = list(walk(recipe))
    outputs = [position for position, step in enumerate(steps) if isinstance(step, OutputStep)]
    pass_of: dict[int, int] = {}
    for drawn, last in _draws_of(recipe):
        places = [entry[:2] for entry in drawn] + [(position, last) for position in outputs]
        for position, index in places:
            is_mixing = isinstance(steps[position], (MixUp, CutMix))
            pass_of[position] = max(pass_of.get(position, 0), last + 1 if is_mixing else index)
    lines = []
    for index in range(max(pass_of.values(), default=0) + 1):
        own = [steps[position] for position in sorted(pass_of) if pass_of[position] == index]
        names = [IN_PYTHON if isinstance(step, Lambda) else type(step).__name__ for step in own]
        later = [position for position in sorted(pass_of) if pass_of[position] > index]
        if later and not names:
            names = [f"the start of {type(steps[later[0]]).__name__}"]
        lines.append(f"pass {index + 1}: {', '.join(names) or 'copy'}")
    return lines
