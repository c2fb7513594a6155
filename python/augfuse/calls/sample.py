"""From the arguments of a call to one native call, and from its outputs back to their form."""

from collections.abc import Mapping, Sequence
from typing import Any

from augfuse.calls.fronts import front_for, front_for_bare
from augfuse.calls.stages import require_mixable, run_parts
from augfuse.calls.wrappers import rewrap, unwrap
from augfuse.fields import Canvas, Field, NativeFields, find_fields, image_name, kinds, with_names
from augfuse.fields.roles import ROW_ROLES
from augfuse.fields.search import axis_is_first
from augfuse.transforms import Step
from augfuse.transforms.base import Encoded

NO_FIELDS = NativeFields()
USUAL_LABELS = ("mask", "keypoints", "boxes")
OPTIONS = ("ids", "epoch", "view", "layout")


def _identities(front: Any, step: Step, options: dict[str, Any]) -> Any:
    ids, epoch = options.get("ids"), options.get("epoch")
    if ids is None and epoch is None:
        return front.fresh_identities(step.is_random)
    if ids is None or epoch is None:
        raise ValueError(
            "ids and epoch go together: ids alone would repeat the same draws every epoch, "
            "and epoch alone would do nothing"
        )
    return front.identities(ids, epoch, options.get("view", 0))


def _front_for_files(encoded: Encoded) -> Any:
    if not kinds.is_node(encoded.files):
        raise TypeError(f"decode takes a DALI node of files, not {type(encoded.files).__name__}")
    if encoded.device not in ("cpu", "mixed"):
        raise ValueError(f'device must be "cpu" or "mixed", but is {encoded.device!r}')
    return front_for(encoded.files)


def _decoded(encoded: Encoded) -> Any:
    return _front_for_files(encoded).decode(encoded.files, [], encoded.device, **encoded.options)


class _Call:
    """One image, and what the call says about it."""

    def __init__(self, step: Step, image: Any, options: dict[str, Any]) -> None:
        self.step = step
        self.sizes: tuple[Any, ...] = ()  # a node of them, if the image is only a region
        if isinstance(image, Encoded):
            self._decode(image, options)
            return
        self.front = front_for(image)
        if self.front is None:
            raise TypeError(
                "a recipe takes a torch tensor, a NumPy array, a Pillow image or a DALI node, "
                f"not {type(image).__name__}"
            )
        array, self.like = unwrap(image, "image", step.program)
        self.image = self.front.adopt(array, "image")
        self.layout = options.get("layout")
        if self.layout is None and kinds.torchvision_type(image) == "Video":
            self.layout = "NTCHW"[-image.ndim :]  # it has frames, not samples

        self.who = _identities(self.front, step, options)

    def _decode(self, encoded: Encoded, options: dict[str, Any]) -> None:
        front = self.front = _front_for_files(encoded)
        self.who, self.sizes = (
            _identities(front, self.step, options),
            (front.sizes_of(encoded.files),),
        )
        # A Lambda must see more than the steps after it read.
        is_whole = self.step.calls or encoded.device == "mixed"
        region = [] if is_whole else front.region_of(self.step.program, *self.sizes, self.who)
        self.image = self.like = front.decode(
            encoded.files, region, encoded.device, **encoded.options
        )
        self.layout = None

    def letters(self) -> str:
        """Empty if the layout is not known, or is wrong, which the native call will report."""
        default = self.front.layout_of(self.image)
        letters = self.layout or default
        return letters if default and "HW" in letters and len(letters) == self.image.ndim else ""

    def canvas(self) -> Canvas:
        if not (letters := self.letters()):
            return Canvas()
        shape, y = self.image.shape, letters.index("H")
        return Canvas((shape[y], shape[y + 1]), shape[0] if letters[0] == "N" else None)

    def run(self, fields: NativeFields) -> list[list[Any]]:
        return run_parts(
            self.front, self.step, self.image, fields, self.who, self.layout, *self.sizes
        )

    def mix(self, images: list[list[Any]], label: Any, valid: Any) -> Any:
        """Mixes the outputs of each image in place, and returns the soft label."""
        program, letters = self.step.program, self.letters()  # DALI's nodes know their own
        if program.channels_first is not None:
            letters = letters.strip("CHW") + ("CHW" if program.channels_first else "HWC")
        flags = None if valid is None else self.front.adopt(valid, "valid")
        for outputs in images:
            outputs[0], soft = self.front.mix(
                program, outputs[0], self.front.adopt(label, "label"), flags, self.who, letters
            )
        return (
            kinds.as_tensor(soft) if kinds.is_tensor(label) and not kinds.is_tensor(soft) else soft
        )

    def pixels(self, outputs: list[Any], like: Any, role: str) -> Any:
        program = self.step.program
        results = [rewrap(output, like, role, program, None) for output in outputs]
        return results if program.returns_list else results[0]

    def has_channels_first(self, field: Field, array: Any, canvas: Canvas) -> bool:
        if canvas.size is None or array.ndim < 3:
            return False
        as_image = kinds.is_tensor(field.value)
        if as_image == kinds.is_tensor(self.image) and "C" in self.letters():
            as_image = self.letters().endswith("CHW")
        return axis_is_first(field.path, array.shape, canvas.size, as_image)

    def output_size(self, output: Any) -> tuple[int, int]:
        channels_first = self.step.program.channels_first
        is_packed = self.letters().endswith("C") if channels_first is None else not channels_first
        return (
            (output.shape[-3], output.shape[-2])
            if is_packed
            else (output.shape[-2], output.shape[-1])
        )

    def on_sample(self, sample: Mapping[Any, Any], image_key: Any) -> dict[Any, Any]:
        canvas, native, entries = self.canvas(), NativeFields(), []
        mixed = [key for key in ("label", "valid") if self.step.program.mixes and key in sample]
        result, fields = find_fields(
            {**sample, **dict.fromkeys(mixed)}, image_key, self.step, canvas
        )
        if self.step.program.mixes:
            require_mixable("label" in mixed, [x.path for x in fields if x.role != "image"])
        for field in fields:
            value, like = unwrap(field.value, field.role, self.step.program)
            array = self.front.adopt(value, field.path)
            if field.role in ROW_ROLES:
                place = native.add(array, field.native_role, field.owner, flip=field.flip)
                if field.visible is not None:
                    native.add(self.front.adopt(field.visible, f"{field.path}_visible"), "visible")
            else:
                is_first = self.has_channels_first(field, array, canvas)
                place = native.add(array, field.role, field.owner, is_first)
            entries.append((field, like, place))

        outputs = self.run(native)
        if mixed:
            result |= {key: sample[key] for key in mixed}
            result["label"] = self.mix(outputs, sample["label"], sample.get("valid"))
        result[image_key] = self.pixels(outputs[0], self.like, "image")
        for field, like, place in entries:
            container, key = field.place
            if field.role not in ROW_ROLES:
                container[key] = self.pixels(outputs[place], like, field.role)
                continue
            rows, flags = outputs[place]
            size = canvas.size and self.output_size(outputs[0][0])
            container[key] = rewrap(rows, like, field.role, self.step.program, size)
            if field.flag_place is not None:
                is_foreign = kinds.is_tensor(like) and not kinds.is_tensor(flags)
                field.flag_place[0][field.flag_place[1]] = (
                    kinds.as_tensor(flags) if is_foreign else flags
                )
        return result


def _on_bare_arrays(
    front: Any, step: Step, image: Any, labels: dict[str, Any], options: dict[str, Any]
) -> Any:
    """Most calls are of a bare array, perhaps with the usual labels, and on a small image a search
    of its fields would cost more than its pixels do. Returns None for any other call."""
    program, layout = step.program, options.get("layout")
    if not labels:
        outputs = front.run_alone(program, image, _identities(front, step, options), layout)
        return outputs if program.returns_list else outputs[0]
    if step.field_roles or step.field_flips or program.returns_list:
        return None
    fields = NativeFields()
    for name, value in labels.items():
        is_usual = type(value) is type(image) and name in USUAL_LABELS
        if not is_usual or (name == "mask" and (layout or value.ndim != max(image.ndim - 1, 2))):
            return None
        fields.add(front.adopt(value, name), step.field_box_format if name == "boxes" else name)
    who = _identities(front, step, options)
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


def _take_options(keywords: dict[str, Any]) -> dict[str, Any]:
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
    options = _take_options(keywords) if keywords else {}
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
