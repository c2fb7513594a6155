"""A call on a list of images, and on arrays that have to go the same way."""

from collections.abc import Mapping
from typing import Any

from augfuse.calls import batches
from augfuse.calls.lists import Engine, OnCpu
from augfuse.calls.samples import Record, Sample
from augfuse.calls.stages import identities, take_options
from augfuse.calls.subject import Subject
from augfuse.fields import kinds, objects
from augfuse.transforms import Step

MOST_UNDOUBTED_CHANNELS = 4


def on_list(step: Step, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """See `Step.__call__`."""
    options = take_options(keywords)
    labels: Record = {name: value for name, value in keywords.items() if value is not None}
    is_tuple = len(inputs) > 1
    if is_tuple:
        if len(inputs) > 2 or labels:
            raise TypeError("a list of images takes one target, or else labels by keyword")
        targets = inputs[1]
        is_records = isinstance(targets, list) and all(isinstance(x, Mapping) for x in targets)
        labels = {"label": targets} if not isinstance(targets, Mapping) else dict(targets)
        if is_records:
            labels = {key: [target.get(key) for target in targets] for x in targets for key in x}
    elif inputs and isinstance(inputs[0], dict):
        labels = inputs[0] | labels
    is_bare = not labels
    images = labels.pop("image") if "image" in labels else inputs[0]

    results: list[Any] = _on_batch(step, images, labels, "image", options, are_alike=False)
    for view, batch in enumerate(results):
        if is_bare:
            results[view] = batch["image"]
        elif is_tuple:
            image = batch.pop("image")
            target = batch if isinstance(targets, Mapping) else batch.get("label")
            if is_records:
                target = [{k: v[row] for k, v in batch.items()} for row in range(len(images))]
            results[view] = image, target
    return results if step.views else results[0]


def on_array(
    subject: Subject, sample: Mapping[Any, Any], key: Any, options: dict[str, Any]
) -> Record:
    """For one image, or one array that holds a batch, under a recipe without `Views`."""
    step, image, letters = subject.step, sample[key], subject.letters()
    labels = {name: value for name, value in sample.items() if name != key}
    if not letters.startswith("N"):
        listed = {name: [value] for name, value in labels.items()}
        (batch,) = _on_batch(step, [image], listed, key, options, are_alike=False, is_one=True)
        result = batches.first_of(batch, key, step.program.returns_tiles)
    else:
        images = [kinds.row_of(image, row) for row in range(len(image))]
        options = options | {"layout": letters[1:]}
        (result,) = _on_batch(step, images, labels, key, options, are_alike=True)
    return dict.fromkeys(sample) | result


def _sample_of(subject: Subject, item: Record, key: Any) -> Sample:
    program = subject.step.program
    record, fields = subject.find(item, key)
    if program.works_by_object or program.mixes:
        has_frames = subject.letters().startswith(("T", "F"))
        fields = objects.stacked_lists(fields, record, has_frames)
    return Sample(record, key, subject.image, subject.size(), fields, subject.like)


def _spacing_by_row(spacing: Any, count: int, is_stacked: bool) -> Any:
    if kinds.shape_of(spacing) == (3,):  # of them all
        return [spacing] * count
    is_listed = isinstance(spacing, (list, tuple)) and len(spacing) == 3
    if not (is_stacked and is_listed and all(map(kinds.is_tensor, spacing))):
        return spacing
    if count == 3:  # torch collates tuples into a tensor for each axis
        raise ValueError(
            "spacing is three tensors for three volumes, so each may be a sample's or an axis's; "
            "give one array of (N, 3), as torch collates it if each sample has an array"
        )
    return kinds.stacked(list(spacing), 1)


def _on_batch(
    step: Step,
    images: list[Any],
    labels: Record,
    key: Any,
    options: dict[str, Any],
    are_alike: bool,
    is_one: bool = False,
) -> list[Record]:
    """Images that `are_alike` in size are stacked again if they stay so, and others only if the
    recipe sets one size."""
    if step.program.takes_volumes and not is_one and labels.get("spacing") is not None:
        labels = labels | {"spacing": _spacing_by_row(labels["spacing"], len(images), are_alike)}
    items = batches.split(images, batches.without_mixed(step, labels), key)
    subjects = [Subject(step, image, options.get("layout")) for image in images]
    samples = [
        _sample_of(subject, item, key) for subject, item in zip(subjects, items, strict=True)
    ]
    first = subjects[0]
    layout = _layout_of(first)
    who = identities(first.front, step, options)
    who = tuple(x.cpu() if kinds.is_tensor(x) else x for x in who)
    step = batches.for_epoch(step, who)
    if is_one:
        batches.require_batch(step, has_objects=True)
    engine = _engine_in_torch() if kinds.is_tensor(first.image) else OnCpu.for_calls_of(step)
    stacks = not (is_one or kinds.is_pillow(first.like))
    stacks = stacks and batches.has_one_size(step, [samples[0].size] if are_alike else None)
    moved = batches.run_or_raise(engine, step, samples, who, layout, stacks)

    def wrap(output: Any, sample: Sample) -> Any:
        return first.rewrapped(output, sample.like, "image")

    results = batches.joined_results(step, moved, samples, labels, first.restore, wrap)
    if step.program.mixes:
        batches.mix_classes(step, results[0], samples, who, layout)
    return results


def _layout_of(subject: Subject) -> str:
    if subject.layout:
        return subject.layout
    layout: str = subject.front.layout_of(subject.image)
    if "C" in layout and subject.image.shape[layout.index("C")] > MOST_UNDOUBTED_CHANNELS:
        raise ValueError(
            f"the first image, of shape {tuple(subject.image.shape)}, could have its channels "
            'first or last; pass layout="CHW" or layout="HWC"'
        )
    return layout


def _engine_in_torch() -> Engine:
    from augfuse.calls.devices import InTorch

    return InTorch()
