"""Runs a step on what a user calls it with, through the front for that kind of image."""

from typing import Any

from augfuse.calls import arrays, files, image_lists, inverting
from augfuse.fields import kinds
from augfuse.transforms.base import Encoded, Original, Step

__all__ = ["run"]


def run(step: Step, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    first: Any = inputs[0] if inputs else keywords
    kind = type(first)
    if kind is Original:
        return inverting.invert(step, first.size, **keywords)
    if kind is Encoded and not kinds.is_node(first.files):
        return files.on_files(step, first, keywords)
    if kind is tuple and len(inputs) == 2 and all(type(x) is tuple for x in inputs):
        return image_lists.on_list(step, tuple(map(list, inputs)), keywords)  # from zip(*batch)
    if kind is list or (kind is dict and type(first.get("image")) is list):
        return image_lists.on_list(step, inputs, keywords)
    return arrays.run(step, inputs, keywords)
