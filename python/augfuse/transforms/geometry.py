"""Steps that move whole pixels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import Step


@dataclass(frozen=True)
class RandomHorizontalFlip(Step):
    """Mirrors left and right, with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True)
class RandomVerticalFlip(Step):
    """Mirrors top and bottom, with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True)
class RandomRoll(Step):
    """Shifts by whole pixels, and what leaves one edge enters at the other, with probability `p`.

    shift: the largest shift as a share of (width, height), or one number for both. At 0.5 every
    shift is equally likely.
    """

    shift: float | Sequence[float] = 0.5
    _: KW_ONLY
    p: float = 0.5


@dataclass(frozen=True)
class RandomRotate90(Step):
    """Makes 0 to 3 quarter turns against the clock, with probability `p`.

    Unless the image is square or a later step sets the size, a batch comes back as a list.
    """

    p: float = 0.5


@dataclass(frozen=True)
class RandomDihedral(Step):
    """Picks one of the eight symmetries of a square, with probability `p`. Sizes are as for
    `RandomRotate90`."""

    p: float = 1.0


@dataclass(frozen=True)
class Transpose(Step):
    """Swaps rows and columns, with probability `p`. For keypoints it is a mirroring."""

    p: float = 1.0
