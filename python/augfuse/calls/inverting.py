"""`Step.invert`: runs a recipe's geometry backwards. An image of ones shows what it saw."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augfuse import _native
from augfuse._arguments import size_pair
from augfuse.calls import arrays, batches
from augfuse.fields import kinds
from augfuse.fields.native import NUMBER_OF_ROLE
from augfuse.fields.search import axis_is_first
from augfuse.transforms import (
    Compose,
    Crop,
    Lambda,
    RandomCrop,
    RandomIoUCrop,
    Step,
)
from augfuse.transforms.base import Roles
from augfuse.transforms.batches import Mixing
from augfuse.transforms.compose import KEEPS_EVERY_BOX, as_recipe
from augfuse.transforms.explaining import draws_of
from augfuse.transforms.groups import Group, walk
from augfuse.transforms.output import OutputStep
from augfuse.transforms.warps import Bend

ROLES: Roles = {"map": "map", "heat_maps": "map", "masks": "instances"}
MAPS = ("map", "heat_maps")
PIXELS = (*MAPS, "mask", "masks")
FLOATS = (np.dtype("float32"), np.dtype("float64"))
MOST_WAYS = 1024
Size = tuple[int, int]


def _without_effect(step: Step) -> Step | None:
    if isinstance(step, OutputStep):
        return None
    # An empty group keeps the step's place, on which the draws of later steps depend.
    return Compose([]) if isinstance(step, (Lambda, Mixing)) else step


def _one_flip(recipe: Compose) -> Any:
    """Predictions have no field's name. Several flips without one for "keypoints" stay as they are,
    and then refuse any keypoints."""
    flip = recipe.options["keypoint_flip"]
    return flip[recipe.field_flips[0]] if len(recipe.field_flips) == 1 else flip


def _for_predictions(recipe: Compose) -> Compose:
    object.__setattr__(recipe, "field_roles", ROLES)
    object.__setattr__(recipe, "field_sides", 0)  # `_swap_sides` sees to heat maps
    return recipe


@functools.lru_cache(maxsize=64)
def _geometry_of(step: Step) -> Compose:
    if step.views:
        raise ValueError("each view has a way back of its own; ask recipe.views[i].invert")
    if step.program.calls_on_fields:
        raise ValueError("invert cannot undo a Lambda(fields=True), which may have moved anything")
    if step.program.grid:
        raise ValueError("invert cannot undo GridSplit; use tile and merge, or leave it out")
    forwards = as_recipe(step)
    recipe = forwards.changed(
        _without_effect,
        keypoint_flip=_one_flip(forwards),
        drop_hidden=False,
        tight_boxes=False,
        **KEEPS_EVERY_BOX,
    )
    return _for_predictions(recipe)


def _as_drawn(
    recipe: Compose, size: Size, who: tuple[Any, ...], labels: Mapping[str, Any]
) -> tuple[Compose, Size]:
    """For one sample: the recipe with a fixed crop for each that read labels, and its size."""
    (drawn,) = draws_of(recipe, size, who, labels)
    if not (recipe.program.reads_boxes or recipe.program.reads_mask):
        return recipe, drawn.size
    parameters = {position: own for position, _, own in drawn.steps}
    positions = (number for number, step in enumerate(walk(recipe)) if not isinstance(step, Group))

    def fixed(step: Step) -> Step:
        own = parameters.get(next(positions))
        if not isinstance(step, (RandomIoUCrop, RandomCrop)):
            return step
        if own is None:
            return Compose([])
        if isinstance(step, RandomCrop):
            sides = np.broadcast_to(step.size, 2).tolist()
        else:
            sides = [own["height"], own["width"]]
        return Crop(*map(int, (own["top"], own["left"], *sides)))

    return _for_predictions(recipe.changed(fixed)), drawn.size


def _batch_axis(ids: Any, labels: dict[str, Any]) -> tuple[int, ...]:
    """Without ids all samples move alike, and only what one sample cannot hold tells of a batch."""
    if ids is not None:
        return tuple(np.shape(ids))
    for name, value in labels.items():
        is_list = name != "polygons" and isinstance(value, (list, tuple)) and len(value) > 0
        is_list = is_list and np.ndim(value[0]) > (2 if name == "masks" else 1)
        if is_list or (name in PIXELS and getattr(value, "ndim", 0) > 3):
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


def _swap_sides(
    name: str, scores: Any, given: Any, output_size: Size, flip: Sequence[int], mirrored: Any
) -> None:
    """Of heat maps, whose channels are keypoints. A map that may be those is refused."""
    if mirrored.ndim:
        for own, like, is_mirrored in zip(scores, given, mirrored, strict=True):
            _swap_sides(name, own, like, output_size, flip, is_mirrored)
        return
    is_first = axis_is_first(name, given.shape, output_size, kinds.is_tensor(given))
    channels = scores.shape[0 if is_first else -1] if scores.ndim == 3 else 1
    if name == "heat_maps" and channels != len(flip):
        raise ValueError(f"keypoint_flip has {len(flip)} entries, for {channels} heat map(s)")
    if name == "map" and channels == len(flip) and mirrored:
        raise ValueError(
            "the map has a channel for each keypoint, and was mirrored. Pass it as heat_maps= to "
            "swap left and right back, or else invert recipe.changed(keypoint_flip=None)"
        )
    if name == "heat_maps" and mirrored:
        order = np.argsort(flip).tolist()
        scores[...] = scores[order] if is_first else scores[..., order]


def _one_by_one(step: Step, sizes: Any, arguments: dict[str, Any]) -> dict[str, Any]:
    """For a batch whose inputs or outputs each had a size of their own."""
    rows = batches.split([None] * len(sizes), arguments)
    results = [
        invert(step, size, **{name: row[name] for name in arguments})
        for size, row in zip(sizes, rows, strict=True)
    ]
    return {name: [result[name] for result in results] for name in results[0]}


def _boxes_of_one_image(
    step: Step, size: Any, who: tuple[Any, ...], given: dict[str, Any]
) -> dict[str, Any] | None:
    """The usual call in evaluation, of which Python would otherwise take most of the time."""
    boxes = given["boxes"]
    is_usual = type(size) is tuple and type(boxes) is np.ndarray and who[0] is None
    is_usual = is_usual and boxes.ndim == 2 and boxes.dtype in FLOATS and boxes.flags.aligned
    if not is_usual or step.is_random or sum([x is not None for x in given.values()]) > 1:
        return None
    if len(size) != 2 or type(size[0]) is not int or type(size[1]) is not int:
        return None
    ways = vars(step).setdefault("_ways_back", {})
    if size not in ways:
        if len(ways) >= MOST_WAYS:
            ways.clear()
        recipe = _geometry_of(step)
        ways[size] = recipe.given(inverse_of=size).program.text, recipe.program.size_for(size)
    program, output_size = ways[size]
    if output_size is None:
        return None
    moved, flags = _native.recipe_boxes(
        program, output_size, boxes, NUMBER_OF_ROLE[step.field_box_format]
    )
    return {"boxes": moved, "boxes_visible": flags}


def invert(
    step: Step, size: Any, ids: Any, epoch: Any, view: Any, labels: Any, **given: Any
) -> dict[str, Any]:
    if step.program.takes_volumes:
        raise ValueError("invert is for flat images, not volumes")
    if (quick := _boxes_of_one_image(step, size, (ids, epoch, view), given)) is not None:
        return quick
    recipe = _geometry_of(step)
    if np.ndim(size) == 2 or (np.ndim(ids) == 1 and _goes_by_row(recipe, size)):
        sizes = size if np.ndim(size) == 2 else [size] * len(ids)
        arguments = {"ids": ids, "epoch": epoch, "view": view, "labels": labels, **given}
        return _one_by_one(step, sizes, arguments)
    height, width = map(operator.index, size_pair(size))
    return _back(recipe, (height, width), (ids, epoch, view), labels or {}, given)


def _goes_by_row(recipe: Step, size: Any) -> bool:
    return recipe.program.needs_lists or recipe.program.size_for(size_pair(size)) is None


def _back(
    recipe: Compose,
    size: Size,
    who: tuple[Any, ...],
    originals: Mapping[str, Any],
    given: dict[str, Any],
) -> dict[str, Any]:
    ids, epoch, view = who
    labels = {name: value for name, value in given.items() if value is not None}
    if not labels:
        raise ValueError("invert needs boxes, keypoints, a mask or a map")
    if kinds.is_pillow(labels.get("map")):
        labels["map"] = np.asarray(labels["map"])
    if ids is None and recipe.is_random:
        raise ValueError(
            "invert must replay the draws: give it the ids and epoch that the recipe was given"
        )
    in_epoch = recipe if epoch is None else batches.for_epoch(recipe, who)
    if in_epoch.program.draws_mosaic:
        raise ValueError(
            "a mosaic shows four images, so there is no way back to one; predict on the output of "
            "recipe.for_evaluation(), and invert that"
        )
    output_size = None if in_epoch.program.needs_lists else in_epoch.program.size_for(size)
    if output_size is None:
        drawn, output_size = _as_drawn(in_epoch, size, who, originals)
        in_epoch = drawn if drawn is in_epoch else batches.for_epoch(drawn, who)
    pixels = [labels[name] for name in PIXELS if name in labels]
    if pixels and any(isinstance(x, Bend) for x in walk(recipe)):
        raise ValueError(
            "a mask or map cannot go back through a spline, an elastic lattice or a distortion; "
            "boxes and keypoints can"
        )

    batch = _batch_axis(ids, labels)
    no_frames = () if pixels else (0,)  # so that no pixel is moved
    ones = _ones((*batch, *no_frames, *output_size), [*pixels, *labels.values()][0])
    layout = "N" * len(batch) + "T" * len(no_frames) + "HW"
    options = {"ids": ids, "epoch": epoch, "view": view, "layout": layout}
    way_back = in_epoch.given(inverse_of=size)

    def run(**fields: Any) -> dict[str, Any]:
        result: dict[str, Any] = arrays.run(way_back, ({"image": ones, **fields},), dict(options))
        return result

    back = run(**labels)
    covered = back.pop("image") != 0
    maps = [name for name in MAPS if name in labels]
    for name in maps:
        _clear_beyond(covered, back[name], labels[name], output_size)
    flip = recipe.options["keypoint_flip"] if maps else None  # `options` walks the whole recipe
    if isinstance(flip, Mapping) and "heat_maps" in labels:
        raise ValueError("the recipe has several flips; invert recipe.changed(keypoint_flip=one)")
    if flip and not isinstance(flip, Mapping):
        rows = np.zeros((*batch, len(flip), 2))
        sided = np.argmax(np.not_equal(flip, range(len(flip))))
        rows[..., sided, :] = np.nan  # a mark, which moves to another row if the sides swap
        moved = np.asarray(run(keypoints=rows)["keypoints"])
        mirrored = (np.isnan(moved) != np.isnan(rows)).any((-1, -2))
        for name in maps:
            _swap_sides(name, back[name], labels[name], output_size, flip, mirrored)
    return back | {"covered": covered} if pixels else back
