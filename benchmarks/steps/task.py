"""A step with its drawn parameters, on one size and type, as a peer is given it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.cli.python_operators import spline_maps
from benchmarks.steps.work import SIDE

Peers = dict[str, Callable[[Any], Any]]


@dataclass(frozen=True)
class Task:
    name: str
    values: dict[str, Any]
    size: tuple[int, int]
    dtype: Any
    is_mask: bool = False
    step: Any = None

    @property
    def white(self) -> float:
        return 1.0 if np.dtype(self.dtype).kind == "f" else float(np.iinfo(self.dtype).max)

    @property
    def crops(self) -> list[tuple[int, int, int, int]]:
        """(top, left, height, width) of each part of the input that becomes an output."""
        height, width = self.size
        if self.name == "RandomResizedCrop":
            top, left, rows, cols = (
                int(self.values[k]) for k in ("top", "left", "height", "width")
            )
            return [(top, left, rows, cols)]
        if self.name == "CenterCrop":
            return [(round((height - SIDE) / 2), round((width - SIDE) / 2), SIDE, SIDE)]
        if self.name == "Resize":
            return [(0, 0, height, width)]
        rows, cols = (
            [(0, height // 2), (height // 2, height - height // 2)],
            [(0, width // 2), (width // 2, width - width // 2)],
        )
        return [(top, left, h, w) for top, h in rows for left, w in cols]

    @functools.cached_property
    def maps(self) -> Any:
        return spline_maps(
            np.asarray(self.values["src"]), np.asarray(self.values["dst"]), *self.size
        )

    @property
    def line(self) -> tuple[float, float]:
        """The slope and offset of contrast or brightness."""
        return self.values.get("contrast", 1), (self.values.get("brightness", 1) - 1) * self.white
