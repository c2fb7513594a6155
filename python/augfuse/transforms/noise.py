"""Steps that add noise or hide part of the image. Labels do not change."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import BLACK, Fill, Range, Step


@dataclass(frozen=True)
class GaussianNoise(Step):
    """Adds a normal number to every value, with probability `p`.

    mean, sigma: on the scale where black is 0 and white is 1.
    clip: whether to clamp the result to those two. An integer type always saturates.
    """

    mean: float = 0.0
    sigma: float = 0.1
    clip: bool = True
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomErasing(Step):
    """Fills one rectangle, with probability `p`. It may follow `Normalize`.

    scale: (least, most) share of the image's area.
    ratio: (least, most) height over width, drawn evenly in its logarithm.
    value: one number or one for each channel, in the units that the image has at this step; or
        "random" for standard normal numbers. None is black, or 0 after `Normalize`.
    inplace: has no effect, since a recipe never changes its input.
    """

    p: float = 0.5
    scale: Range = (0.02, 0.33)
    ratio: Range = (0.3, 3.3)
    value: Fill | str | None = BLACK
    inplace: bool = False


@dataclass(frozen=True)
class RandomCutout(Step):
    """Fills rectangles inside the image, with probability `p`. Labels do not change.

    blocks: how many, or (fewest, most).
    size: (least, most) share of the image's side, drawn for each side of each block.
    fill: one number or one for each channel, in the image's units. None is black.
    """

    blocks: int | Sequence[int] = 1
    size: float | Range = (0.1, 0.3)
    fill: Fill | None = BLACK
    _: KW_ONLY
    p: float = 0.5
