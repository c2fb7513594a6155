"""Pillow images and torchvision's types go in as arrays, and come back as what they were."""

from typing import Any

import numpy as np

from augfuse import _install, _native
from augfuse.fields import kinds
from augfuse.fields.roles import ROLES
from augfuse.transforms.base import Role
from augfuse.transforms.program import Program


def _with_colours(picture: Any, changes_values: bool) -> Any:
    """Indices and single bits cannot be blended, and steps that change values mean RGB or grey."""
    if picture.mode == "1":
        return picture.convert("L")
    if picture.mode in ("P", "PA"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    if changes_values and picture.mode in ("CMYK", "YCbCr", "LAB", "HSV"):
        return picture.convert("RGB")
    return picture


def _may_gain_channels(program: Program) -> bool:
    if program.calls_on_fields:
        return True
    return program.reads_channels and _native.recipe_channels(program.text, 1) > 1


def unwrap(value: Any, role: Role, program: Program) -> tuple[Any, Any]:
    """The value as an array, and what its result is to be like."""
    if not kinds.is_pillow(value):
        return value, value
    if not ROLES[role].holds_classes:
        changes_values = program.clamps or program.reads_channels or bool(program.dtype)
        value = _with_colours(value, role == "image" and changes_values)
    if role == "image" and program.clamps and "A" in value.getbands():
        raise ValueError(
            f"the recipe would change the alpha of this {value.mode} image; convert it to RGB"
        )
    array = np.asarray(value)
    is_grey = role == "image" and array.ndim == 2
    return array[..., None] if is_grey and _may_gain_channels(program) else array, value


def _as_picture(array: Any, like: Any) -> Any:
    from PIL import Image

    array = np.ascontiguousarray(array.cpu() if kinds.is_tensor(array) else array)
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.dtype != np.uint8 or np.atleast_3d(array).shape[2] != len(like.getbands()):
        return Image.fromarray(array)
    picture = Image.frombytes(like.mode, array.shape[1::-1], array.data)
    if like.mode in ("P", "PA"):
        picture.putpalette(like.palette)
    return picture


def as_tensor(array: Any) -> Any:
    """For `AsTensor`, which may be the first that the program has to do with torch."""
    return _install.require("torch", "AsTensor", "torch").from_numpy(array)


def rewrap(result: Any, like: Any, role: Role, program: Program, canvas_size: Any) -> Any:
    if program.gives_tensors and isinstance(result, np.ndarray) and ROLES[role].has_pixels:
        return as_tensor(result)
    if kinds.is_pillow(like):
        is_stacked = program.grid is not None and not program.returns_list
        is_normalized = role == "image" and program.dtype is not None
        return result if is_stacked or is_normalized else _as_picture(result, like)
    if kinds.is_tensor(like) and not kinds.is_tensor(result):
        result = kinds.as_tensor(result)
    name = kinds.torchvision_type(like)
    # torchvision takes the last two axes for the rows and columns.
    if name is None or (role == "image" and program.channels_first is False):
        return result
    return kinds.as_torchvision(result, name, canvas_size, **kinds.torchvision_attributes(like))
