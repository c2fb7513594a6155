"""Argument forms that the fronts share."""

from collections.abc import Sequence
from typing import Any, Literal

Interpolation = Literal["bilinear", "nearest"]
Border = Literal["constant", "replicate", "reflect"]
MergeWindow = Literal["constant", "gaussian"]
# For DALI's GPU decoder: upsample chroma as the CPU does, and reserve no 32 MiB for each thread.
# With a region as well, nvImageCodec would leave every subsampled file to the CPU.
MIXED_DECODER = {
    "jpeg_fancy_upsampling": True,
    "device_memory_padding": 0,
    "host_memory_padding": 0,
}


def size_pair(size: Any, name: str = "size") -> list[int]:
    if not hasattr(size, "__len__") or len(size) != 2:
        raise ValueError(f"{name} must be (height, width), but is {size!r}")
    return list(size)


def size_list(size: Sequence[int] | None) -> list[int] | None:
    return None if size is None else size_pair(size)


def tile_size(size: int | Sequence[int]) -> list[int]:
    """One side stands for both."""
    return size_pair(size if hasattr(size, "__len__") else (size, size))


def merge_window(window: str) -> str:
    if window not in ("constant", "gaussian"):
        raise ValueError(f'window must be "constant" or "gaussian", but is {window!r}')
    return window
