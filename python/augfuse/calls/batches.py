"""What calls on lists share: labels are split by sample, and joined again after the recipe."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from augfuse.calls.fronts import front_for
from augfuse.calls.lists import Batching, Engine, Moved, run_list
from augfuse.calls.samples import Record, Sample
from augfuse.calls.stages import Who, mix, mixes_label, require_mixable
from augfuse.fields import Field, kinds, objects
from augfuse.fields.roles import POLYGON_ROLES, ROLES
from augfuse.transforms import Step

AnyStep = TypeVar("AnyStep", bound=Step)
Restore = Callable[[Field, list[Any], Any], None]  # as `Subject.restore`


def _entry(value: Any, name: str, row: int, count: int) -> Any:
    """One sample's part of a label."""
    if isinstance(value, Mapping):
        return {key: _entry(item, f"{name}.{key}", row, count) for key, item in value.items()}
    if not (isinstance(value, (list, tuple)) or getattr(value, "ndim", 0) > 0):
        return value
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries for {count} images")
    return kinds.row_of(value, row)


def split(images: Sequence[Any], labels: Mapping[Any, Any], key: Any = "image") -> list[Record]:
    if not images:
        raise ValueError("the list of images is empty")
    count = len(images)
    return [
        {key: image, **{k: _entry(v, str(k), row, count) for k, v in labels.items()}}
        for row, image in enumerate(images)
    ]


def copied(value: Any) -> Any:
    """Its dicts and lists, but not what they hold."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items()}
    return list(map(copied, value)) if isinstance(value, list) else value


def _joined(
    records: list[Any], given: Mapping[Any, Any], prefix: str, moved: Mapping[str, bool]
) -> Record:
    """What has moved takes the form that it was given in, and the rest is as it was. `moved` says
    of each path whether its samples may now differ in shape, which makes it a list."""
    result: Record = {}
    for key in records[0]:
        name = key if key in given else str(key).removesuffix("_visible")
        path, values = f"{prefix}{key}", [record[key] for record in records]
        rows = path.removesuffix("_visible")
        if not any(each in (path, rows) or each.startswith(f"{path}.") for each in moved):
            result[key] = given.get(key)
        elif isinstance(given[name], Mapping):
            result[key] = _joined(values, given[name], f"{path}.", moved)
        elif not hasattr(given[name], "ndim") or moved.get(path) or moved.get(rows):
            result[key] = values
        elif isinstance(values[0], list):  # of tiles
            result[key] = list(map(kinds.stacked, zip(*values, strict=True)))
        else:
            result[key] = kinds.stacked(values)
    return result


def for_epoch(step: AnyStep, who: Who) -> AnyStep:
    if not step.program.has_epochs:
        return step
    epochs = np.unique(np.asarray(who[1]))
    return step.in_epoch(int(epochs[0])) if len(epochs) == 1 else step


def run_or_raise(
    engine: Engine, step: Step, samples: list[Sample], who: Who, layout: str, stacks: bool
) -> Moved:
    """A field called "valid" says which samples may be partners."""
    has_partners = step.program.draws_mosaic or step.program.mixes
    valid = [x.record.get("valid", True) for x in samples] if has_partners else None
    moved = run_list(
        engine, step, samples, who, layout, Batching(stacks or step.program.mixes, valid=valid)
    )
    for row, cause in sorted(moved.faults.items()):
        raise ValueError(cause if f"sample {row}" in cause else f"sample {row}: {cause}")
    return moved


def has_one_size(step: Step, sizes: Iterable[tuple[int, int]] | None = None) -> bool:
    """Whether the recipe gives one size to images of these sizes, or else to any."""
    programs = [each.program for each in step.views or [step]]
    if sizes is None:
        return all(program.fixed_size for program in programs)
    distinct = set(sizes)
    results = [set(map(program.size_for, distinct)) for program in programs]
    return all(len(own) == 1 and None not in own for own in results)


def require_batch(step: Step, has_objects: bool) -> None:
    """For a call on one image."""
    if step.program.draws_mosaic or (step.program.mixes and has_objects):
        name = "Mosaic" if step.program.draws_mosaic else "Mixing"
        raise ValueError(
            f"{name} takes its partners from a batch, but the recipe was given one image. Give it "
            "to augfuse.Loader, or call it on a list of images, as a collate_fn can; for one "
            "image, use recipe.for_evaluation() or leave the step out"
        )


def _has_changed(key: str, labels: Mapping[Any, Any], samples: list[Sample]) -> bool:
    return key in labels and any(x.record.get(key) is not labels[key] for x in samples)


def joined_results(
    step: Step,
    moved: Moved,
    samples: list[Sample],
    labels: Mapping[Any, Any],
    restore: Restore,
    wrap: Callable[[Any, Sample], Any],
) -> list[Record]:
    """A batch for each view. `wrap` gives one of the image's outputs its final type."""
    program, fields = step.program, [field for field, _, _ in moved.places]
    nested = {field.path for field in fields if field.is_nested}
    changes_objects = program.draws_mosaic or program.removes_objects or program.mixes
    sizes_differ = not has_one_size(step, (sample.size for sample in samples)) if fields else False
    paths = {
        field.path: field.role in POLYGON_ROLES
        or (changes_objects and ROLES[field.role].is_of_objects)
        or (sizes_differ and ROLES[field.role].has_pixels)
        for field in fields
    }
    if program.calls_on_fields:  # which may have changed any other entry
        others = (str(key) for key, value in labels.items() if not isinstance(value, Mapping))
        paths = {x: False for x in others if _has_changed(x, labels, samples)} | paths
    results = []
    for recipe, outputs in zip(step.views or [step], moved.views, strict=True):
        for field, row, place in moved.places:
            field.is_nested = field.path in nested
            restore(field, outputs[place], outputs[0][0][row])
        tiles = [
            list(map(wrap, tile, samples)) if isinstance(tile, list) else wrap(tile, samples[0])
            for tile in outputs[0]
        ]
        result = _joined([copied(sample.record) for sample in samples], labels, "", paths)
        results.append(
            result | {samples[0].key: tiles if recipe.program.returns_list else tiles[0]}
        )
    return results


def first_of(batch: Record, key: Any, tiles: bool) -> Record:
    """The sample in a batch of one, whose labels were each given as a list."""
    image = [tile[0] for tile in batch[key]] if tiles else batch[key][0]
    return {name: image if name == key else values[0] for name, values in batch.items()}


def without_mixed(step: Step, labels: Record) -> Record:
    """A soft label has two axes, and yet does not move."""
    return labels | {"label": None} if mixes_label(step, labels) else labels


def mix_classes(step: Step, batch: Record, samples: list[Sample], who: Who, layout: str) -> None:
    """Unless the batch's objects have been mixed."""
    has_objects = objects.are_mixed(step.program, samples[0].fields)
    require_mixable(mixes_label(step, batch) and batch["label"] is not None, has_objects)
    if has_objects:
        return
    names = [samples[0].key, *(field.path for field in samples[0].fields)]
    images = [kinds.stacked(x) if isinstance(x, list) else x for x in map(batch.get, names)]
    mixed, batch["label"] = mix(
        front_for(images[0]), step, images, batch["label"], batch.get("valid"), who, f"N{layout}"
    )
    batch.update(zip(names, mixed, strict=True))
