"""A call on one array, which may hold a batch, or on a DALI node."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augfuse.calls import image_lists, stages, wrappers
from augfuse.calls.fronts import front_for, front_for_bare
from augfuse.calls.stages import identities, run_parts, take_options
from augfuse.calls.subject import Subject
from augfuse.fields import Field, NativeFields, image_name, kinds, objects, with_names
from augfuse.fields.roles import ROLES
from augfuse.transforms import Step
from augfuse.transforms.base import Encoded

NO_FIELDS = NativeFields()
USUAL_LABELS = ("mask", "keypoints", "boxes")


def _front_for_files(encoded: Encoded) -> Any:
    if encoded.framework is not None:
        raise ValueError("framework is for bytes; in a DALI pipeline decode gives nodes")
    if encoded.device not in ("cpu", "mixed"):
        raise ValueError(f'device must be "cpu" or "mixed", but is {encoded.device!r}')
    return front_for(encoded.files)


def _decoded(encoded: Encoded) -> Any:
    return _front_for_files(encoded).decode(encoded.files, [], encoded.device, **encoded.options)


class _Call(Subject):
    """One image, and what the call says about it."""

    def __init__(self, step: Step, image: Any, options: dict[str, Any]) -> None:
        self.sizes: tuple[Any, ...] = ()  # a node of them, if the image is only a region
        self.options, self.who = options, None
        if not isinstance(image, Encoded):
            super().__init__(step, image, options.get("layout"))
            return
        front = _front_for_files(image)
        self.who, self.sizes = identities(front, step, options), (front.sizes_of(image.files),)
        # A Lambda and a sample's partners see more than its own steps read.
        is_whole = step.calls or step.program.needs_lists or image.device == "mixed"
        region = [] if is_whole else front.region_of(step.program, *self.sizes, self.who)
        super().__init__(
            step, front.decode(image.files, region, image.device, **image.options), None
        )

    def run(self, fields: NativeFields) -> list[list[Any]]:
        self.who = self.who or identities(self.front, self.step, self.options)
        return run_parts(
            self.front, self.step, self.image, fields, self.who, self.layout, *self.sizes
        )

    def goes_as_a_list(self, fields: Sequence[Field] = ()) -> bool:
        """DALI's batches are lists already, and its front picks the operator."""
        step, size = self.step, self.canvas().size
        if size is None:
            if step.program.calls_on_fields and kinds.is_node(self.image):
                raise ValueError("Lambda(fields=True) does not run in DALI; use augfuse.Loader")
            return False
        if step.program.needs_lists or objects.are_mixed(step.program, fields):
            return True
        if any(ROLES[field.role].needs_lists for field in fields):
            return True
        # A compiled graph cannot ask, and takes only recipes that give one size.
        if not _may_vary(step) or self.front.is_compiling():
            return False
        return bool(step.calls) or step.program.size_for(size) is None

    def on_image(self, image: Any) -> Any:
        if self.goes_as_a_list():
            return self.as_a_list({"image": image}, "image")["image"]
        if self.step.program.needs_lists:
            objects.require_fit(self.step.program, [])
        return self.pixels(self.run(NO_FIELDS)[0], self.like, "image")

    def as_a_list(self, sample: Mapping[Any, Any], image_key: Any) -> dict[Any, Any]:
        on_array = self.front.uncompiled(image_lists.on_array)
        result: dict[Any, Any] = on_array(self, sample, image_key, self.options)
        return result

    def on_sample(self, sample: Mapping[Any, Any], image_key: Any) -> dict[Any, Any]:
        if self.goes_as_a_list():
            return self.as_a_list(sample, image_key)
        program, mixes_label = self.step.program, stages.mixes_label(self.step, sample)
        kept = ["label"] if mixes_label else []
        if (program.mixes or program.draws_mosaic) and "valid" in sample:
            kept.append("valid")
        result, fields = self.find({**sample, **dict.fromkeys(kept)}, image_key)
        if self.goes_as_a_list(fields):
            return self.as_a_list(sample, image_key)
        result |= {key: sample[key] for key in kept}

        mixes_objects, native = objects.are_mixed(program, fields), NativeFields()
        if program.mixes:
            stages.require_mixable(mixes_label, mixes_objects)
        if program.needs_lists or mixes_objects:
            fields, native.valid = objects.in_order(fields), sample.get("valid")
            objects.require_fit(program, fields)
        places = [native.add_field(field, field.owner) for field in fields]
        if program.reads_mask:
            native.add_mask_guides()
        outputs = self.run(native)
        if mixes_objects:
            outputs = self.with_objects_mixed(native, outputs)
        elif program.mixes:
            images, result["label"] = stages.mix(
                self.front,
                self.step,
                [tiles[0] for tiles in outputs],
                sample["label"],
                sample.get("valid"),
                self.who,
                self.letters(),  # DALI's nodes know their own
            )
            outputs = [[image] for image in images]
        result[image_key] = self.pixels(outputs[0], self.like, "image")
        for number, field in enumerate(fields):  # DALI's autograph has no strict `zip`
            self.restore(field, outputs[places[number]], outputs[0][0])
        return result

    def with_objects_mixed(self, fields: NativeFields, outputs: list[list[Any]]) -> list[list[Any]]:
        program = self.step.program
        finished, places = stages.finished_fields(program, fields, outputs)
        finished.valid, layout = fields.valid, stages.layout_after(program, self.layout)
        mixed = self.front.run(
            program.given(stage="mixing"), outputs[0][0], finished, self.who, layout
        )
        return [mixed[0], *(mixed[places.get(old, 0)] for old in range(1, len(outputs)))]


def _may_vary(step: Step) -> bool:
    return step.program.varies or any(part.varies for part in step.parts)


def _gives_one_size(front: Any, step: Step, image: Any, options: dict[str, Any]) -> bool:
    """As quarter turns of a square do. A compiled graph cannot ask."""
    if options.get("layout") or front.is_compiling() or (y := front.layout_of(image).find("H")) < 0:
        return False
    return step.program.size_for(image.shape[y : y + 2]) is not None


def _on_bare_arrays(
    front: Any, step: Step, image: Any, labels: dict[str, Any], options: dict[str, Any]
) -> Any:
    """Most calls are of a bare array, perhaps with the usual labels, and on a small image a search
    of its fields would cost more than its pixels do. Returns None for any other call."""
    program, layout = step.program, options.get("layout")
    if not labels:
        outputs = front.run_alone(program, image, identities(front, step, options), layout)
        if program.gives_tensors and type(image) is np.ndarray:
            outputs = list(map(wrappers.as_tensor, outputs))
        return outputs if program.returns_list else outputs[0]
    if step.field_roles or step.field_flips or program.returns_list:
        return None
    fields = NativeFields()
    for name, value in labels.items():
        is_usual = type(value) is type(image) and name in USUAL_LABELS
        if not is_usual or (name == "mask" and (layout or value.ndim != max(image.ndim - 1, 2))):
            return None
        fields.add(front.adopt(value, name), step.field_box_format if name == "boxes" else name)
    who = identities(front, step, options)
    (moved,), *parts = front.run(program, front.adopt(image, "image"), fields, who, layout)
    result = {"image": moved}
    for index, name in enumerate(labels):
        result[name] = parts[index][0]
        if name != "mask":
            result[f"{name}_visible"] = parts[index][1]
    if program.gives_tensors and type(image) is np.ndarray:
        result |= {x: wrappers.as_tensor(result[x]) for x in ("image", "mask") if x in result}
    return result


def _on_tuple(step: Step, items: Sequence[Any], options: dict[str, Any]) -> tuple[Any, ...]:
    call = _Call(step, items[0], options)
    sample = with_names(items, step.field_roles, call.canvas())
    result = call.on_sample(sample, "image")
    if len(items) == 2 and isinstance(items[1], Mapping):
        return result.pop("image"), result
    return tuple(result[name] for name in sample)


def run(step: Step, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """See `Step.__call__`."""
    if step.views:
        inputs = tuple(_decoded(x) if isinstance(x, Encoded) else x for x in inputs)
        return [run(view, inputs, dict(keywords)) for view in step.views]
    options = take_options(keywords) if keywords else {}
    program = step.program
    is_one_call = len(step.calls) == 0 and not (program.mixes or program.needs_lists)
    front = front_for_bare(inputs[0]) if is_one_call and len(inputs) == 1 else None
    if front and (not program.varies or _gives_one_size(front, step, inputs[0], options)):
        result = _on_bare_arrays(front, step, inputs[0], keywords, options)
        if result is not None:
            return result
    if len(inputs) == 1 and isinstance(inputs[0], tuple) and len(inputs[0]) > 1:
        inputs = inputs[0]
    if len(inputs) > 1:
        if keywords:
            raise TypeError(f"give labels by position or by keyword, not both: {list(keywords)}")
        return _on_tuple(step, inputs, options)

    is_dict = len(inputs) == 1 and isinstance(inputs[0], Mapping)
    labels = {name: value for name, value in keywords.items() if value is not None}
    if inputs and not is_dict and not labels and not step.program.mixes:
        return _Call(step, inputs[0], options).on_image(inputs[0])
    sample = labels
    if inputs:
        sample = {**inputs[0], **labels} if is_dict else {"image": inputs[0], **labels}
    key = image_name(sample, step.field_roles)
    return _Call(step, sample[key], options).on_sample(sample, key)
