"""A call on a list of images."""

from collections.abc import Mapping
from typing import Any

from augfuse import _native
from augfuse.calls.arrays import take_options
from augfuse.calls.batches import joined_results, mix_batch, run_or_raise, split, without_mixed
from augfuse.calls.lists import Engine, OnCpu
from augfuse.calls.samples import Record, Sample
from augfuse.calls.stages import identities
from augfuse.calls.subject import Subject
from augfuse.fields import kinds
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

    subjects = [Subject(step, image, options.get("layout")) for image in images]
    samples = []
    for subject, item in zip(subjects, split(images, without_mixed(step, labels)), strict=True):
        record, fields = subject.find(item, "image")
        size = subject.canvas().size or (1, 1)  # the native call says what is wrong with its axes
        samples.append(Sample(record, "image", subject.image, size, fields, subject.like))
    first = subjects[0]
    layout = _layout_of(first)
    who = identities(first.front, step, options)
    engine = (
        _engine_in_torch() if kinds.is_tensor(first.image) else OnCpu(_native.get_num_threads())
    )
    moved = run_or_raise(engine, step, samples, who, layout, not kinds.is_pillow(first.like))

    def wrap(output: Any, sample: Sample) -> Any:
        return first.rewrapped(output, sample.like, "image")

    results: list[Any] = joined_results(step, moved, samples, labels, first.restore, wrap)
    if step.program.mixes:
        mix_batch(step, results[0], samples, who, layout)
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
