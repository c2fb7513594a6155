"""What calls on lists share: labels are split by sample, and joined again after the recipe."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from augfuse.calls.fronts import front_for
from augfuse.calls.lists import Engine, Moved, run_list
from augfuse.calls.samples import Record, Sample
from augfuse.calls.stages import Who, mix, require_mixable
from augfuse.fields import Field, kinds
from augfuse.transforms import Step

Restore = Callable[[Field, list[Any], Any], None]  # as `Subject.restore`


def _entry(value: Any, name: str, row: int, count: int) -> Any:
    """One sample's part of a label."""
    if isinstance(value, Mapping):
        return {key: _entry(item, f"{name}.{key}", row, count) for key, item in value.items()}
    if not (isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0):
        return value
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries for {count} images")
    return value[row]


def split(images: Sequence[Any], labels: Mapping[Any, Any]) -> list[Record]:
    if not images:
        raise ValueError("the list of images is empty")
    count = len(images)
    return [
        {"image": image, **{k: _entry(v, str(k), row, count) for k, v in labels.items()}}
        for row, image in enumerate(images)
    ]


def stacked(arrays: Sequence[Any]) -> Any:
    return (
        sys.modules["torch"].stack(list(arrays)) if kinds.is_tensor(arrays[0]) else np.stack(arrays)
    )


def copied(value: Any) -> Any:
    """Its dicts and lists, but not what they hold."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    return list(map(copied, value)) if isinstance(value, list) else value


def _joined(
    records: list[Any], given: Mapping[Any, Any], prefix: str, moved: Collection[str]
) -> Record:
    """What has moved takes the form that it was given in, and the rest is as it was."""
    result: Record = {}
    for key in records[0]:
        name = key if key in given else str(key).removesuffix("_visible")
        path, values = f"{prefix}{key}", [record[key] for record in records]
        rows = path.removesuffix("_visible")
        if not any(each in (path, rows) or each.startswith(f"{path}.") for each in moved):
            result[key] = given.get(key)
        elif isinstance(given[name], Mapping):
            result[key] = _joined(values, given[name], f"{path}.", moved)
        elif isinstance(given[name], (list, tuple)):
            result[key] = values
        elif isinstance(values[0], list):  # of tiles
            result[key] = list(map(stacked, zip(*values, strict=True)))
        else:
            result[key] = stacked(values)
    return result


def run_or_raise(
    engine: Engine, step: Step, samples: list[Sample], who: Who, layout: str, may_stack: bool
) -> Moved:
    programs = [each.program for each in step.views or [step]]
    stacks = step.program.mixes or (may_stack and all(program.fixed_size for program in programs))
    moved = run_list(engine, step, samples, who, layout, stacks)
    for row, cause in sorted(moved.faults.items()):
        raise ValueError(cause if f"sample {row}" in cause else f"sample {row}: {cause}")
    return moved


def joined_results(
    step: Step,
    moved: Moved,
    samples: list[Sample],
    labels: Mapping[Any, Any],
    restore: Restore,
    wrap: Callable[[Any, Sample], Any],
) -> list[Record]:
    """A batch for each view. `wrap` gives one of the image's outputs its final type."""
    results, paths = [], {field.path for field, _ in moved.places}
    rows = [row for row, sample in enumerate(samples) for _ in sample.fields]
    for recipe, outputs in zip(step.views or [step], moved.views, strict=True):
        for (field, place), row in zip(moved.places, rows, strict=True):
            restore(field, outputs[place], outputs[0][0][row])
        tiles = [
            list(map(wrap, tile, samples)) if isinstance(tile, list) else wrap(tile, samples[0])
            for tile in outputs[0]
        ]
        result = _joined([copied(sample.record) for sample in samples], labels, "", paths)
        results.append(result | {"image": tiles if recipe.program.returns_list else tiles[0]})
    return results


def without_mixed(step: Step, labels: Record) -> Record:
    """A soft label has two axes, and yet does not move."""
    return labels | {"label": None} if step.program.mixes and "label" in labels else labels


def mix_batch(step: Step, batch: Record, samples: list[Sample], who: Who, layout: str) -> None:
    spatial = [field.path for sample in samples for field in sample.fields]
    require_mixable(batch.get("label") is not None, spatial)
    front = front_for(batch["image"])
    (batch["image"],), batch["label"] = mix(
        front, step, [batch["image"]], batch["label"], batch.get("valid"), who, f"N{layout}"
    )
