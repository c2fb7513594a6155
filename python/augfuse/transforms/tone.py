"""Steps that change values. Formulas are on the scale where `max_value` is 1."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import HUGE, TINY, Range, Step, as_list

MOST_BLOCKS = 1024


@dataclass(frozen=True)
class RandomGamma(Step):
    """`clamp(gain * x ** gamma)`, with probability `p`. Each is (least, most) or a fixed number."""

    gamma: float | Range = (1.0, 1.0)
    gain: float | Range = (1.0, 1.0)
    _: KW_ONLY
    p: float = 1.0

    def _arguments(self) -> Sequence[float]:
        return *self._range("gamma", self.gamma, TINY, HUGE), *self._range(
            "gain", self.gain, 0, HUGE
        )


@dataclass(frozen=True)
class RandomContrast(Step):
    """`clamp(contrast * x)`, with probability `p`. One number `c` means (1 - c, 1 + c)."""

    contrast: float | Range = (1.0, 1.0)
    _: KW_ONLY
    p: float = 1.0

    def _arguments(self) -> Sequence[float]:
        return self._range("contrast", self.contrast, 0, HUGE, centre=1)


@dataclass(frozen=True)
class RandomBrightness(Step):
    """`clamp(x + brightness - 1)`, with probability `p`. One number `b` means (1 - b, 1 + b)."""

    brightness: float | Range = (1.0, 1.0)
    _: KW_ONLY
    p: float = 1.0

    def _arguments(self) -> Sequence[float]:
        return self._range("brightness", self.brightness, 0, 2, centre=1)


@dataclass(frozen=True)
class RandomCutout(Step):
    """Fills rectangles inside the image, with probability `p`. Labels do not change.

    blocks: how many, or (fewest, most).
    size: (least, most) share of the image's side, drawn for each side of each block.
    fill: in the image's units.
    """

    blocks: int | Sequence[int] = 1
    size: float | Range = (0.1, 0.3)
    fill: float = 0
    _: KW_ONLY
    p: float = 0.5

    def _arguments(self) -> Sequence[float]:
        for count in as_list(self.blocks) or [self.blocks]:
            self._integer("blocks", count, 0, MOST_BLOCKS)
        return (
            *self._range("blocks", self.blocks, 0, MOST_BLOCKS),
            *self._range("size", self.size, TINY, 1),
            self._number("fill", self.fill),
        )
