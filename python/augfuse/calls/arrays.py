"""A call on one array, which may hold a batch, or on a DALI node."""

from collections.abc import Mapping, Sequence
from typing import Any

from augfuse.calls.fronts import front_for, front_for_bare
from augfuse.calls.stages import identities, mix, require_mixable, run_parts
from augfuse.calls.subject import Subject
from augfuse.fields import NativeFields, image_name, with_names
from augfuse.transforms import Step
from augfuse.transforms.base import Encoded

NO_FIELDS = NativeFields()
USUAL_LABELS = ("mask", "keypoints", "boxes")
OPTIONS = ("ids", "epoch", "view", "layout")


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
        if not isinstance(image, Encoded):
            super().__init__(step, image, options.get("layout"))
            self.who = identities(self.front, step, options)
            return
        front = _front_for_files(image)
        self.who, self.sizes = identities(front, step, options), (front.sizes_of(image.files),)
        # A Lambda must see more than the steps after it read.
        is_whole = step.calls or image.device == "mixed"
        region = [] if is_whole else front.region_of(step.program, *self.sizes, self.who)
        super().__init__(
            step, front.decode(image.files, region, image.device, **image.options), None
        )

    def run(self, fields: NativeFields) -> list[list[Any]]:
        return run_parts(
            self.front, self.step, self.image, fields, self.who, self.layout, *self.sizes
        )

    def on_sample(self, sample: Mapping[Any, Any], image_key: Any) -> dict[Any, Any]:
        mixed = [key for key in ("label", "valid") if self.step.program.mixes and key in sample]
        result, fields = self.find({**sample, **dict.fromkeys(mixed)}, image_key)
        if self.step.program.mixes:
            require_mixable("label" in mixed, [x.path for x in fields if x.role != "image"])
        native = NativeFields()
        places = [native.add_field(field, field.owner) for field in fields]
        outputs = self.run(native)
        if mixed:
            result |= {key: sample[key] for key in mixed}
            images, result["label"] = mix(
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


def _on_bare_arrays(
    front: Any, step: Step, image: Any, labels: dict[str, Any], options: dict[str, Any]
) -> Any:
    """Most calls are of a bare array, perhaps with the usual labels, and on a small image a search
    of its fields would cost more than its pixels do. Returns None for any other call."""
    program, layout = step.program, options.get("layout")
    if not labels:
        outputs = front.run_alone(program, image, identities(front, step, options), layout)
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
    return result


def _on_tuple(step: Step, items: Sequence[Any], options: dict[str, Any]) -> tuple[Any, ...]:
    call = _Call(step, items[0], options)
    sample = with_names(items, step.field_roles, call.canvas())
    result = call.on_sample(sample, "image")
    if len(items) == 2 and isinstance(items[1], Mapping):
        return result.pop("image"), result
    return tuple(result[name] for name in sample)


def take_options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Without `ids` a `view` draws nothing, so in a sample of keywords it is a field."""
    is_field = "view" in keywords and keywords.get("ids") is None
    is_field = is_field and ("image" in keywords or isinstance(keywords["view"], str))
    names = [name for name in OPTIONS if name in keywords and not (is_field and name == "view")]
    return {name: keywords.pop(name) for name in names}


def run(step: Step, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """See `Step.__call__`."""
    if step.views:
        inputs = tuple(_decoded(x) if isinstance(x, Encoded) else x for x in inputs)
        return [run(view, inputs, dict(keywords)) for view in step.views]
    options = take_options(keywords) if keywords else {}
    is_one_call = len(step.calls) == 0 and not step.program.mixes
    if is_one_call and len(inputs) == 1 and (front := front_for_bare(inputs[0])):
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
        call = _Call(step, inputs[0], options)
        return call.pixels(call.run(NO_FIELDS)[0], call.like, "image")
    sample = labels
    if inputs:
        sample = {**inputs[0], **labels} if is_dict else {"image": inputs[0], **labels}
    key = image_name(sample, step.field_roles)
    return _Call(step, sample[key], options).on_sample(sample, key)
