"""What a value is, told without importing any framework."""

import sys
import types
from typing import Any

import numpy as np

from augfuse.fields.polygons import PolygonMasks
from augfuse.transforms.base import Role

TORCHVISION_ROLES: dict[str, Role] = {
    "Image": "image",
    "Video": "image",
    "Mask": "mask",
    "BoundingBoxes": "boxes",
    "KeyPoints": "keypoints",
}


def _is_instance(value: Any, module: str, name: str) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def is_pillow(value: Any) -> bool:
    return _is_instance(value, "PIL.Image", "Image")


def is_tensor(value: Any) -> bool:
    return _is_instance(value, "torch", "Tensor")


def as_tensor(array: Any) -> Any:
    return sys.modules["torch"].from_numpy(array)


def is_node(value: Any) -> bool:
    return _is_instance(value, "nvidia.dali.data_node", "DataNode")


def torchvision_type(value: Any) -> str | None:
    """The name of the value's class in `torchvision.tv_tensors`, if it has one."""
    if type(value) is np.ndarray or not _is_instance(value, "torchvision.tv_tensors", "TVTensor"):
        return None
    for name in TORCHVISION_ROLES:
        if _is_instance(value, "torchvision.tv_tensors", name):
            return name
    return None


def declared_role(value: Any) -> Role | None:
    if type(value) is PolygonMasks:
        return "polygon_masks"
    role = TORCHVISION_ROLES.get(torchvision_type(value) or "")
    is_rotated = role == "boxes" and value.shape[-1] != 4
    return "rotated_boxes" if is_rotated else role


def as_torchvision(tensor: Any, name: str, canvas_size: Any, **attributes: Any) -> Any:
    """The tensor as the class of `torchvision.tv_tensors` called `name`."""
    from torchvision import tv_tensors

    if TORCHVISION_ROLES[name] in ("boxes", "keypoints"):
        attributes["canvas_size"] = tuple(canvas_size)
    # Some constructors would add an axis.
    result = tensor.as_subclass(getattr(tv_tensors, name))
    for key, value in attributes.items():
        setattr(result, key, value)
    return result


def torchvision_attributes(value: Any) -> dict[str, Any]:
    """What `as_torchvision` needs to make another like it."""
    if torchvision_type(value) != "BoundingBoxes":
        return {}
    return {"format": value.format, "clamping_mode": value.clamping_mode}


def row_of(value: Any, row: int) -> Any:
    """`value[row]`, which keeps a torchvision type."""
    if (name := torchvision_type(value)) is None:
        return value[row]
    size = getattr(value, "canvas_size", ())
    return as_torchvision(value[row], name, size, **torchvision_attributes(value))


def as_container(value: Any) -> Any:
    """A record of named fields as a dict, and an array of objects as a list. Else the value."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return {name: getattr(value, name) for name in value._fields}
    if hasattr(value, "__dataclass_fields__") and type(value) is not PolygonMasks:
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if isinstance(value, types.SimpleNamespace):
        return vars(value)
    is_objects = type(value) is np.ndarray and value.dtype == object
    return value.tolist() if is_objects else value


def holds_numbers(value: Any) -> bool:
    """Of something that has a shape."""
    return not isinstance(value, np.ndarray) or value.dtype.kind in "biufc"


def shape_of(value: Any) -> tuple[int, ...] | None:
    """Of an array, a Pillow image or nested lists of numbers. None for anything else."""
    if isinstance(value, (int, float)):
        return ()
    if isinstance(value, (list, tuple)):
        if len(value) == 0:
            return (0,)
        inner = shape_of(value[0])
        is_numbers = inner == () or (inner is not None and isinstance(value[0], (list, tuple)))
        if inner is None or not is_numbers or any(shape_of(item) != inner for item in value):
            return None
        return len(value), *inner
    if is_pillow(value):
        return value.height, value.width
    return tuple(value.shape) if isinstance(getattr(value, "ndim", None), int) else None


def stacked(arrays: Any, axis: int = 0) -> Any:
    """NumPy's or torch's."""
    stack = sys.modules["torch"].stack if is_tensor(arrays[0]) else np.stack
    return stack(list(arrays), axis)


def joined(parts: Any) -> Any:
    """Arrays, tensors or lists, end to end."""
    if isinstance(parts[0], list):
        return [entry for part in parts for entry in part]
    return sys.modules["torch"].cat(list(parts)) if is_tensor(parts[0]) else np.concatenate(parts)
