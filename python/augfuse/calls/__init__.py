"""Runs a step on what a user calls it with, through the front for that kind of image."""

from typing import Any

from augfuse.calls import inverting, sample
from augfuse.transforms.base import Original, Step

__all__ = ["run"]


def run(step: Step, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if inputs and type(inputs[0]) is Original:
        return inverting.invert(step, inputs[0].size, **keywords)
    return sample.run(step, inputs, keywords)
