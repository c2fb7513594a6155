"""`Step.invert`: runs a recipe's geometry backwards. An image of ones shows what it saw."""

import functools
import operator
from typing import Any

import numpy as np

from augfuse import _native
from augfuse._arguments import size_pair
from augfuse.calls import arrays
from augfuse.fields import kinds
from augfuse.fields.search import axis_is_first
from augfuse.transforms import (
    Compose,
    CutMix,
    Lambda,
    MixUp,
    RandomElastic,
    RandomThinPlateSpline,
    Step,
)
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.groups import walk
from augfuse.transforms.output import OutputStep

ROLES = {role: role for role in ("boxes", "keypoints", "mask", "map")}


def _without_effect(step: Step) -> Step | None:
    if isinstance(step, OutputStep):
        return None
    # An empty group keeps the step's place, on which the draws of later steps depend.
    return Compose([]) if isinstance(step, (Lambda, MixUp, CutMix)) else step


def _one_flip(recipe: Compose) -> Any:
    """Predictions have no field's name. Several flips without one for "keypoints" stay as they are,
    and then refuse any keypoints."""
    flip = recipe.options["keypoint_flip"]
    return flip[recipe.field_flips[0]] if len(recipe.field_flips) == 1 else flip


@functools.lru_cache(maxsize=64)
def _backwards(step: Step, size: tuple[int, int]) -> tuple[Step, tuple[int, int]]:
    """The step that goes back, and the size of what it takes."""
    if step.views:
        raise ValueError("each view has a way back of its own; ask recipe.views[i].invert")
    if step.program.grid:
        raise ValueError("invert cannot undo GridSplit; use tile and merge, or leave it out")
    forwards = as_recipe(step)
    recipe = forwards.changed(
        _without_effect, min_visibility=0.0, min_size=0.0, keypoint_flip=_one_flip(forwards)
    )
    output_size = _native.recipe_size(recipe.program.text, size)
    object.__setattr__(recipe, "program", recipe.program.inverse(size))
    object.__setattr__(recipe, "field_roles", ROLES)
    return recipe, output_size


def _batch_axis(ids: Any, labels: dict[str, Any]) -> tuple[int, ...]:
    """Without ids all samples move alike, and only what one sample cannot hold tells of a batch."""
    if ids is not None:
        return tuple(np.shape(ids))
    for name, value in labels.items():
        is_list = isinstance(value, (list, tuple)) and value and np.ndim(value[0]) > 1
        if is_list or (name in ("mask", "map") and getattr(value, "ndim", 0) > 3):
            return (len(value),)
    return ()


def _ones(shape: tuple[int, ...], like: Any) -> Any:
    like = like[0] if isinstance(like, (list, tuple)) and like else like
    if not kinds.is_tensor(like):
        return np.ones(shape, np.uint8)
    return kinds.as_tensor(np.ones((), np.uint8)).to(like.device).repeat(shape)


def _clear_beyond(covered: Any, scores: Any, given: Any, output_size: tuple[int, int]) -> None:
    """A map's edge goes on beyond what the output saw, so that interpolation does not fade it."""
    if isinstance(scores, list):
        for own, each, like in zip(covered, scores, given, strict=True):
            _clear_beyond(own, each, like, output_size)
        return
    if scores.ndim > covered.ndim:
        is_first = axis_is_first("map", given.shape, output_size, kinds.is_tensor(given))
        covered = covered[..., None, :, :] if is_first else covered[..., None]
    if kinds.is_tensor(scores):
        scores.masked_fill_(~covered, 0)
    else:
        np.copyto(scores, scores.dtype.type(0), where=~covered)


def _one_by_one(step: Step, sizes: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """For a batch whose inputs each had a size of their own."""
    per_sample = {k: v for k, v in arguments.items() if isinstance(v, (list, tuple)) or np.ndim(v)}
    for name, values in per_sample.items():
        if len(values) != len(sizes):
            raise ValueError(f"{name} has {len(values)} entries for {len(sizes)} sizes")
    results = [
        invert(step, size, **arguments | {name: x[row] for name, x in per_sample.items()})
        for row, size in enumerate(sizes)
    ]
    return {name: [result[name] for result in results] for name in results[0]}


def invert(step: Step, size: Any, ids: Any, epoch: Any, view: Any, **given: Any) -> dict[str, Any]:
    if np.ndim(size) == 2:
        return _one_by_one(step, size, {"ids": ids, "epoch": epoch, "view": view, **given})
    height, width = map(operator.index, size_pair(size))
    recipe, output_size = _backwards(step, (height, width))
    labels = {name: value for name, value in given.items() if value is not None}
    if not labels:
        raise ValueError("invert needs boxes, keypoints, a mask or a map")
    if kinds.is_pillow(labels.get("map")):
        labels["map"] = np.asarray(labels["map"])
    if ids is None and recipe.is_random:
        raise ValueError(
            "invert must replay the draws: give it the ids and epoch that the recipe was given"
        )
    pixels = [labels[name] for name in ("map", "mask") if name in labels]
    if pixels and any(isinstance(x, (RandomThinPlateSpline, RandomElastic)) for x in walk(step)):
        raise ValueError(
            "a mask or map cannot go back through a spline or an elastic lattice; boxes and "
            "keypoints can"
        )

    batch = _batch_axis(ids, labels)
    no_frames = () if pixels else (0,)  # so that no pixel is moved
    ones = _ones((*batch, *no_frames, *output_size), [*pixels, *labels.values()][0])
    layout = "N" * len(batch) + "T" * len(no_frames) + "HW"
    options = {"ids": ids, "epoch": epoch, "view": view, "layout": layout}
    back: dict[str, Any] = arrays.run(recipe, ({"image": ones, **labels},), options)
    covered = back.pop("image") != 0
    if "map" in labels:
        _clear_beyond(covered, back["map"], labels["map"], output_size)
    return back | {"covered": covered} if pixels else back
