"""Argument forms that the NumPy and torch fronts share."""

from collections.abc import Sequence
from typing import Literal

Interpolation = Literal["bilinear", "nearest"]
Border = Literal["constant", "replicate", "reflect"]


def size_list(size: Sequence[int] | None) -> list[int] | None:
    if size is None:
        return None
    if not hasattr(size, "__len__") or len(size) != 2:
        raise ValueError(f"size must be (height, width), but is {size!r}")
    return list(size)
