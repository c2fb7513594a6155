"""`Step.decode` on bytes."""

from typing import Any

import numpy as np

from augfuse import _install
from augfuse.calls import batches, pictures
from augfuse.calls.exif import EXIF_CHOICES
from augfuse.calls.fronts import torch_front
from augfuse.calls.lists import Engine, OnCpu
from augfuse.calls.samples import Origin, Record, SampleMaker
from augfuse.calls.stages import identities, take_options
from augfuse.fields import Field, kinds, objects
from augfuse.fields.polygons import Rings
from augfuse.fields.roles import ROLES
from augfuse.formats import MAX_PIXELS
from augfuse.numpy import _recipe as numpy_front
from augfuse.transforms import Step
from augfuse.transforms.base import Encoded
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import Layout, dtype_name


def _engine_for_files(step: Step, framework: str, device: Any) -> Engine:
    if framework not in ("numpy", "torch"):
        raise ValueError(f'framework must be "numpy" or "torch", but is {framework!r}')
    if framework == "torch":
        _install.require("torch", 'framework="torch"', "torch")
    if str(device) == "cpu":
        return OnCpu.for_calls_of(step)
    if framework != "torch" or not str(device).startswith("cuda"):
        raise ValueError(
            f'device must be "cpu", or with framework="torch" a GPU, but is {device!r}'
        )
    from augfuse.calls.devices import shared_engine

    return shared_engine(device)


def on_files(step: Step, encoded: Encoded, keywords: dict[str, Any]) -> Any:
    """See `Step.decode`."""
    options, framework = take_options(keywords), encoded.framework
    framework = framework or ("torch" if step.program.gives_tensors else "numpy")
    channels, exif = keywords.pop("channels", 3), keywords.pop("exif", None)
    if encoded.options["output_type"] is not None or "layout" in options:
        raise ValueError("for bytes, pass channels= in place of output_type, and no layout")
    if exif not in EXIF_CHOICES:
        raise ValueError('exif must be None, "apply" or "ignore"')
    reading = pictures.Reading(
        channels, exif, keywords.pop("max_pixels", MAX_PIXELS), step.program.clamps
    )
    labels: Record = {name: value for name, value in keywords.items() if value is not None}
    is_one = not isinstance(encoded.files, (list, tuple))
    files = [encoded.files] if is_one else encoded.files
    if is_one:
        labels = {name: [value] for name, value in labels.items()}
    if odd := [file for file in files if not pictures.files_of(file)]:
        raise TypeError(
            f"decode takes bytes, a list of them or a DALI node, not {type(odd[0]).__name__}"
        )

    engine, maker, samples = (
        _engine_for_files(step, framework, encoded.device),
        SampleMaker(step, reading),
        [],
    )
    for row, item in enumerate(batches.split(files, batches.without_mixed(step, labels))):
        try:
            samples.append(maker.make(item))
        except ValueError as error:
            raise ValueError(f"sample {row}: {error}") from None
        if (dtype := encoded.options["dtype"]) is not None:
            samples[-1].image = pictures.converted(samples[-1].image, np.dtype(dtype_name(dtype)))
        sample = samples[-1]
        sample.like = Origin(None, {}) if framework == "torch" else None
        if step.program.works_by_object or step.program.mixes:
            sample.fields = objects.stacked_lists(
                sample.fields, sample.record, sample.image.ndim > 3
            )
    if framework == "torch" and step.program.channels_first is None:
        step = _with_planes(step)
    layout = "THWC"[-samples[0].image.ndim :]
    who = identities(torch_front() if framework == "torch" else numpy_front, step, options)
    who = tuple(x.cpu() if kinds.is_tensor(x) else x for x in who)
    step = batches.for_epoch(step, who)
    if is_one:
        batches.require_batch(step, objects.are_mixed(step.program, samples[0].fields))
    moved = batches.run_or_raise(engine, step, samples, who, layout, batches.has_one_size(step))

    def wrap(output: Any, _: object = None) -> Any:
        is_wanted = framework == "torch" and isinstance(output, np.ndarray)
        return kinds.as_tensor(output) if is_wanted else output

    def restore(field: Field, outputs: list[Any], image: Any) -> None:
        outputs = list(map(wrap, outputs))
        if field.like and field.like.torchvision_type and framework == "torch":
            size = image.shape[-2:] if step.program.channels_first else image.shape[-3:-1]
            for i in range(len(outputs) if ROLES[field.role].has_pixels else 1):
                outputs[i] = field.like.restored(outputs[i], size)
        if ROLES[field.role].has_pixels:
            return field.put(outputs if step.program.returns_tiles else outputs[0])
        if field.role == "polygons":
            outputs[0] = Rings.of(outputs[0], field.is_nested).split(outputs[0])
        return field.put(*outputs)

    results: list[Any] = batches.joined_results(step, moved, samples, labels, restore, wrap)
    if step.program.mixes:
        batches.mix_classes(step, results[0], samples, who, layout)
    if is_one:
        results = [
            batches.first_of(batch, "image", step.program.returns_tiles) for batch in results
        ]
    results = results if labels else [batch["image"] for batch in results]
    return results if step.views else results[0]


def _with_planes(step: Step) -> Step:
    """It is kept with the step, since building a recipe takes longer than decoding a small file."""
    if "with_planes" not in vars(step):
        vars(step)["with_planes"] = as_recipe(step).changed(last=[Layout("CHW")])
    planar: Step = vars(step)["with_planes"]
    return planar
