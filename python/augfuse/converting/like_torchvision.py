"""A recipe that takes and returns what torchvision's transforms do."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse._ranks import process_salt
from augfuse.calls import run
from augfuse.calls.stages import OPTIONS
from augfuse.calls.wrappers import rewrap, unwrap
from augfuse.converting.calling import _Like, layout_option, narrowed
from augfuse.fields import kinds
from augfuse.transforms import Normalize
from augfuse.transforms.base import Roles
from augfuse.transforms.groups import walk
from augfuse.transforms.output import dtype_name

GIVES = ("same", "image", "pure", "numpy")
# The key under which steps that run as they are hear and say what the original's image would be.
KIND = "augfuse/kind"
CLASS_MODES, CLASS_TYPES = ("P", "I"), ("bool", "int32", "int64")


def _leaves(value: Any, key: Any = "") -> Iterator[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _leaves(each, name)
    elif isinstance(value, (list, tuple)):
        for each in value:
            yield from _leaves(each, key)
    else:
        yield key, value


def _with_leaves(value: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(value, Mapping):
        return {name: _with_leaves(each, leaves) for name, each in value.items()}
    if not isinstance(value, (list, tuple)):
        return next(leaves)
    items = [_with_leaves(each, leaves) for each in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def _default_labels(inputs: Any) -> Any:
    target = inputs[1] if isinstance(inputs, (tuple, list)) else inputs
    if not isinstance(target, Mapping):
        return target
    names = [name for name in target if "label" in str(name).lower()]
    if not names:
        raise ValueError('the sample has no "labels"; give SanitizeBoundingBoxes a labels_getter')
    return target[min(names, key=lambda name: name.lower() != "labels")]


def _in_format(boxes: Any, name: str) -> Any:
    """Rotated boxes stay as they are."""
    if boxes.shape[-1] != 4 or boxes.format.name == name:
        return boxes
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    return convert_bounding_box_format(boxes, new_format=type(boxes.format)[name])


def _as(tensor: Any, like: Any) -> Any:
    name, size = kinds.torchvision_type(like), getattr(like, "canvas_size", ())
    if name is None:
        return tensor
    return kinds.as_torchvision(tensor, name, size, **kinds.torchvision_attributes(like))


def kind_of(image: Any) -> str:
    return "pillow" if kinds.is_pillow(image) else "tensor" if kinds.is_tensor(image) else "array"


def as_kind(image: Any, kind: str) -> Any:
    """From an HWC array or a CHW tensor."""
    if kind == kind_of(image):
        return image
    if kind == "tensor":
        return kinds.as_tensor(np.atleast_3d(image)).movedim(-1, 0)
    if kind == "array":
        pixels = image.movedim(0, -1).numpy() if kinds.is_tensor(image) else image
        return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    from torchvision.transforms.v2.functional import to_pil_image

    return to_pil_image(image)


def _holds_classes(image: Any) -> bool:
    """Then torchvision moves its numbers, and does not blend them."""
    if kinds.is_pillow(image):
        return image.mode in CLASS_MODES
    return dtype_name(getattr(image, "dtype", "")) in CLASS_TYPES


def _as_field(value: Any, role: str | None) -> Any:
    if role == "boxes":
        return _in_format(_as(value.float(), value), "XYXY")
    if role != "classes":
        return value
    array = value if kinds.is_tensor(value) else np.array(value)
    planes = as_kind(array, "tensor") if array.ndim > 2 else sys.modules["torch"].as_tensor(array)
    return kinds.as_torchvision(planes, "Mask", ())


def _blank_for(label: Any) -> Any:
    """A recipe draws for an image."""
    size = getattr(label, "canvas_size", None) or _as_field(label, "classes").shape[-2:]
    return np.zeros((*size, 3), np.uint8)


def with_three_channels(image: Any) -> Any:
    if kinds.is_pillow(image):
        return image if image.mode == "RGB" else image.convert("RGB")
    if kinds.is_tensor(image):
        return _as(image.repeat_interleave(3, -3), image) if image.shape[-3] == 1 else image
    return np.repeat(np.atleast_3d(image), 3, -1) if image.shape[2:] in ((), (1,)) else image


@dataclass(frozen=True, kw_only=True)
class LikeTorchvision(_Like):
    """What `convert` makes of torchvision's and timm's transforms. It finds the images, masks,
    boxes and keypoints in any structure by their types, and returns the same structure.

    gives: "image" for `tv_tensors.Image`, "pure" for plain tensors throughout, or "numpy" for CHW
        arrays. to_rgb, mask_dtype, gives_boxes: as `RGB`, `ToDtype` and `ConvertBoundingBoxFormat`.
    sanitizes, labels_getter: whether it leaves out hidden boxes, as `SanitizeBoundingBoxes` does.
    scales_only_bytes: whether it refuses other integers, which `ToTensor` would leave unscaled.
    """

    gives: str = "same"
    to_rgb: bool = False
    mask_dtype: str | None = None
    gives_boxes: str | None = None
    sanitizes: bool = False
    labels_getter: str | Callable[[Any], Any] | None = "default"
    scales_only_bytes: bool = False

    def _plain_field(self, name: str, value: Any) -> Any:
        if name == "gives" and value not in GIVES:
            raise self._refuse(name, f"one of {', '.join(GIVES)}", value)
        return value if name == "labels_getter" else super()._plain_field(name, value)

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        if is_saved and callable(self.labels_getter):
            raise ValueError("a recipe with a labels_getter cannot be saved as data")
        return super()._description(is_saved)

    def _inner_roles(self) -> Roles:
        return {"images": "image"}

    def __call__(self, /, *sample: Any, **options: Any) -> Any:
        if self.program.mixes and len(sample) == 1 and isinstance(sample[0], list):
            sample = tuple(sample[0])  # as `default_collate` gives a batch
        is_ours = not sample or self.program.mixes or not options.keys() <= set(OPTIONS)
        if is_ours or kinds.is_node(sample[0]):
            return super().__call__(*sample, **options)
        inputs = sample if len(sample) > 1 else sample[0]
        if (
            isinstance(inputs, (list, tuple, Mapping))
            or self.calls
            or self._role_of(inputs, True) != "image"
        ):
            return self._on_structure(inputs, options)
        image = self._readied(inputs)
        return self._finished(run(self, (image,), self._options_for(image, options)), "image")

    def _role_of(self, value: Any, is_first: bool) -> str | None:
        """`is_first` if no image comes before it."""
        if (declared := kinds.declared_role(value)) is not None:
            return declared
        is_array = type(value) is np.ndarray and self.program.gives_tensors
        if not (
            kinds.is_pillow(value) or (getattr(value, "ndim", 0) > 1 and (is_first or is_array))
        ):
            return None
        wants_colours = self.to_rgb or self.program.clamps or self.program.reads_channels
        return "classes" if _holds_classes(value) and not (is_first and wants_colours) else "image"

    def _readied(self, image: Any) -> Any:
        depth = image.mode if kinds.is_pillow(image) else dtype_name(image.dtype)
        if self.scales_only_bytes and depth.startswith(("I;16", "uint16", "int16")):
            raise ValueError(
                "ToTensor would not scale this 16-bit image; convert a transform that has "
                "v2.ToImage and v2.ToDtype in its place"
            )
        return narrowed(with_three_channels(image) if self.to_rgb else image)

    def _options_for(self, image: Any, options: dict[str, Any]) -> dict[str, Any]:
        """The draws follow `torch.manual_seed`, also for an image that is no tensor."""
        if options or not self.is_random or kinds.is_tensor(image) or "torch" not in sys.modules:
            return layout_option(image) | options
        epoch = sys.modules["torch"].randint(2**62, ()).item()
        return {"ids": 0, "epoch": epoch, "view": process_salt(), **layout_option(image)}

    def _roles_of(self, values: list[Any]) -> list[str | None]:
        has_image = any(kinds.is_pillow(x) or kinds.declared_role(x) == "image" for x in values)
        roles: list[str | None] = []
        for value in values:
            is_first = not {"image", "classes"} & set(roles)
            roles.append(
                self._role_of(value, is_first and (kinds.is_pillow(value) or not has_image))
            )
        if not any(roles):
            raise TypeError("the recipe was given no image")
        return roles

    def _on_structure(self, inputs: Any, options: dict[str, Any]) -> Any:
        keys, values = map(list, zip(*_leaves(inputs), strict=True))
        roles = self._roles_of(values)
        places = [i for i, role in enumerate(roles) if role == "image"]
        images = [self._readied(values[i]) for i in places]
        images = images or [_blank_for(values[next(i for i, role in enumerate(roles) if role)])]
        sample = {"image": images[0], "images": images[1:] or None, KIND: kind_of(images[0])}
        if self.calls and kinds.is_pillow(images[0]):
            sample["image"] = np.atleast_3d(unwrap(images[0], "image", self.program)[0])
        names = {}
        for place, role in enumerate(roles):
            if role not in (None, "image"):
                is_stack = role == "mask" and str(keys[place]).endswith("masks")
                names[place] = name = f"{place} {'masks' if is_stack else role}"
                sample[name] = _as_field(values[place], role)

        moved = run(self._inner, (sample,), self._options_for(images[0], options))
        if self.calls and not self.program.gives_tensors:
            moved["image"] = as_kind(moved["image"], moved[KIND])
        results = list(values)
        for place, image in zip(places, [moved["image"], *(moved["images"] or ())], strict=False):
            results[place] = image
        for place, name in names.items():
            if roles[place] == "classes":
                results[place], roles[place] = self._as_picture(moved[name], values[place]), "image"
            else:
                results[place] = self._label(
                    moved[name], values[place], moved.get(f"{name}_visible")
                )
        if self.sanitizes:
            flags = [moved[f"{x}_visible"] for x in names.values() if x.endswith("boxes")]
            if len(flags) != 1:
                raise ValueError(f"sanitizing needs one BoundingBoxes, but there are {len(flags)}")
            self._leave_out_hidden(results, values, roles, inputs, flags[0])
        return _with_leaves(inputs, map(self._finished, results, roles))

    def _as_picture(self, moved: Any, given: Any) -> Any:
        """Classes that were given as an image end as one would."""
        planes = moved.as_subclass(sys.modules["torch"].Tensor)
        if kinds.is_tensor(given) or self.program.gives_tensors:
            planes = planes if kinds.is_tensor(given) or planes.ndim > 2 else planes[None]
            is_scaled = self.program.dtype and dtype_name(planes.dtype) == "uint8"
            outputs = [step for step in walk(self) if isinstance(step, Normalize)]
            return outputs[0](planes) if is_scaled else planes
        if not kinds.is_pillow(given):
            return as_kind(planes, "array") if planes.ndim > 2 else planes.numpy()
        return rewrap(planes.numpy(), given, "mask", self.program, None)

    def _label(self, moved: Any, given: Any, is_visible: Any) -> Any:
        if is_visible is None:
            wanted = getattr(sys.modules["torch"], self.mask_dtype or "", moved.dtype)
            return moved if wanted == moved.dtype else _as(moved.to(wanted), moved)
        if kinds.torchvision_type(given) == "BoundingBoxes":
            if self.program.reads_boxes:  # as torchvision marks those that its crop has lost
                moved = _as(moved * is_visible[:, None], moved)
            moved = _in_format(moved, (self.gives_boxes or given.format.name).upper())
        if moved.dtype == given.dtype:
            return moved
        return _as((moved if given.is_floating_point() else moved.round()).to(given.dtype), moved)

    def _leave_out_hidden(
        self, results: list[Any], values: list[Any], roles: list[Any], inputs: Any, kept: Any
    ) -> None:
        getter = _default_labels if self.labels_getter == "default" else self.labels_getter
        labels = (
            [x for _, x in _leaves(getter(inputs)) if x is not None] if callable(getter) else []
        )
        if any(not kinds.is_tensor(each) or each.shape[:1] != kept.shape for each in labels):
            raise ValueError(f"the labels must be tensors with a row for each of {len(kept)} boxes")
        if kept.all():
            return
        for place, (result, role) in enumerate(zip(results, roles, strict=True)):
            is_by_object = role in ("boxes", "rotated_boxes") or (
                role == "mask" and result.ndim > 2
            )
            is_label = any(values[place] is each for each in labels)
            if (is_by_object or is_label) and len(result) == len(kept):
                results[place] = _as(result[kept], result)

    def _finished(self, value: Any, role: str | None) -> Any:
        if self.gives == "pure" and kinds.torchvision_type(value):
            return value.as_subclass(sys.modules["torch"].Tensor)
        if role != "image" or self.gives in ("same", "pure") or kinds.torchvision_type(value):
            return value
        return value.numpy() if self.gives == "numpy" else kinds.as_torchvision(value, "Image", ())
