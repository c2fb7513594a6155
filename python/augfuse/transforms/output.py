"""Steps that shape the output. They come last, and are never random."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from augfuse.transforms.base import TINY, Step, as_list, line

DTYPES = ("uint8", "uint16", "float16", "bfloat16", "float32")  # in the order of the native DType
LAYOUTS = ("HWC", "CHW")
MOST_TILES = 4096


def dtype_name(dtype: Any) -> str:
    """The name of a type as NumPy, torch, Paddle or DALI writes it."""
    name = str(getattr(dtype, "__name__", dtype)).lower().rpartition(".")[2]
    return "float32" if name == "float" and dtype is not float else name


class OutputStep(Step):
    def _line(self) -> str:
        return line(type(self).__name__, *self._arguments())

    def _for_evaluation(self) -> Step:
        return self


@dataclass(frozen=True)
class Normalize(OutputStep):
    """`(x - mean) / std`, on the scale where `max_value` is 1.

    mean, std: one number or one per channel, from 0 to 1.
    dtype: the output's type, by name or as NumPy, torch or DALI writes it. An integer type maps 1
        to its top, so `Normalize(0, 1, dtype="uint8")` turns floats into bytes.
    layout: "CHW" or "HWC" for the output's image axes; by default as the input.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    _: KW_ONLY
    dtype: Any = "float32"
    layout: str | None = None

    def _arguments(self) -> Sequence[float]:
        means, stds = as_list(self.mean) or [self.mean], as_list(self.std) or [self.std]
        count = max(len(means), len(stds))
        if {len(means), len(stds)} - {1, count}:
            raise self._refuse("std", "one number or as long as mean", self.std)
        try:
            means = [self._number("mean", mean, 0, 1) for mean in means]
            stds = [self._number("std", std, TINY, 1) for std in stds]
        except ValueError as error:
            raise ValueError(f"{error} (divide values on the 0 to 255 scale by 255)") from None
        means, stds = means * (count // len(means)), stds * (count // len(stds))
        return DTYPES.index(self.dtype_name), *means, *stds

    def _line(self) -> str:
        if self.layout is None:
            return super()._line()
        if str(self.layout).lstrip("NTF") not in LAYOUTS:
            raise self._refuse("layout", '"CHW" or "HWC"', self.layout)
        return f"{super()._line()}\n{Layout(self.layout.lstrip('NTF'))._line()}"

    @property
    def dtype_name(self) -> str:
        return DTYPES[self._choice("dtype", dtype_name(self.dtype), DTYPES)]


@dataclass(frozen=True)
class Layout(OutputStep):
    """Orders the output's image axes and changes nothing else. The loader adds it."""

    layout: str

    def _arguments(self) -> Sequence[float]:
        return [LAYOUTS.index(self.layout)]


@dataclass(frozen=True)
class GridSplit(OutputStep):
    """Cuts the result into tiles, as `grid_split` does. The recipe then returns a list of them."""

    rows: int = 2
    cols: int = 2
    _: KW_ONLY
    size: int | Sequence[int] | None = None
    include_whole: bool = False
    stack: bool = False

    def _arguments(self) -> Sequence[float]:
        rows = self._integer("rows", self.rows, 1, MOST_TILES)
        cols = self._integer("cols", self.cols, 1, MOST_TILES // rows)
        size = (0, 0) if self.size is None else self._size("size", self.size)
        return rows, cols, *size, bool(self.include_whole), bool(self.stack)
