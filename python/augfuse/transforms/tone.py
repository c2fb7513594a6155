"""Steps that change values. Formulas are on the scale where black is 0 and white is 1."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import Range, Step


@dataclass(frozen=True)
class RandomGamma(Step):
    """`clamp(gain * x ** gamma)`, with probability `p`. Each is (least, most) or a fixed number."""

    gamma: float | Range = (1.0, 1.0)
    gain: float | Range = (1.0, 1.0)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomContrast(Step):
    """`clamp(contrast * x)`, with probability `p`. One number `c` means (1 - c, 1 + c)."""

    contrast: float | Range = (1.0, 1.0)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomBrightness(Step):
    """`clamp(x + brightness - 1)`, with probability `p`. One number `b` means (1 - b, 1 + b)."""

    brightness: float | Range = (1.0, 1.0)
    _: KW_ONLY
    p: float = 1.0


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
