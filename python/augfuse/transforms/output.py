"""Steps that shape the output. They come last, and are never random."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from augfuse.transforms.base import Step, plain


def dtype_name(dtype: Any) -> str:
    """The name of a type as NumPy, torch, Paddle or DALI writes it."""
    name = str(getattr(dtype, "__name__", dtype)).lower().rpartition(".")[2]
    return "float32" if name == "float" and dtype is not float else name


class OutputStep(Step):
    def _for_evaluation(self) -> Step:
        return self


@dataclass(frozen=True)
class Normalize(OutputStep):
    """`(x - mean) / std`, on the scale where black is 0 and white is 1.

    mean, std: one number or one per channel, from 0 to 1.
    inplace: has no effect, since a recipe never changes its input.
    dtype: the output's type, by name or as NumPy, torch or DALI writes it. An integer type maps 1
        to its top, so `Normalize(0, 1, dtype="uint8")` turns floats into bytes.
    layout: "CHW" or "HWC" for the output's image axes; by default as the input.
    max_pixel_value: divide by this instead, whatever the image's type, as Albumentations does.
    """

    mean: float | Sequence[float]
    std: float | Sequence[float]
    inplace: bool = False
    _: KW_ONLY
    dtype: Any = "float32"
    layout: str | None = None
    max_pixel_value: float | None = None

    def _plain_field(self, name: str, value: Any) -> Any:
        if name == "dtype":
            return dtype_name(value)
        # Any batch and frame axes stay where they are.
        return value.lstrip("NTF") if name == "layout" and isinstance(value, str) else plain(value)


@dataclass(frozen=True)
class Layout(OutputStep):
    """Orders the output's image axes and changes nothing else. The loader adds it."""

    layout: str


@dataclass(frozen=True)
class AsTensor(OutputStep):
    """Gives images as CHW torch tensors, and masks and maps as tensors with the axes they had.

    Values keep their type and scale. In DALI and in the loader it only orders the axes.
    """


@dataclass(frozen=True)
class GridSplit(OutputStep):
    """Cuts the result into tiles, as `grid_split` does. The recipe then returns a list of them."""

    rows: int = 2
    cols: int = 2
    _: KW_ONLY
    size: int | Sequence[int] | None = None
    include_whole: bool = False
    stack: bool = False
