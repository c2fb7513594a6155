"""Steps that move pixels. Neighbouring ones sample the image once."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import BLACK, Fill, Range, Step


@dataclass(frozen=True)
class RandomHorizontalFlip(Step):
    """Mirrors left and right, with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True)
class RandomVerticalFlip(Step):
    """Mirrors top and bottom, with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True, kw_only=True)
class _Warp(Step):
    resample: str = "bilinear"
    padding_mode: str = "zeros"
    fill_value: Fill | None = None
    p: float = 0.5


@dataclass(frozen=True)
class RandomAffine(_Warp):
    """Shears, scales and rotates about the centre, then shifts, with probability `p`.

    degrees: (least, most) clockwise, or one number for plus or minus that.
    translate: the largest shift as a share of (width, height), or one number for both.
    scale: (least, most) for both axes alike, or four numbers for x and then y.
    shear: in degrees. One number or (least, most) shears x; four numbers shear x and then y.
    resample: "bilinear" or "nearest".
    padding_mode: "zeros" for black, "border", "reflection", or "fill" with `fill_value`, which
        is one number or one for each channel, in the image's units.
    """

    degrees: float | Range
    translate: float | Sequence[float] | None = None
    scale: Range | None = None
    shear: float | Range | None = None


@dataclass(frozen=True)
class RandomThinPlateSpline(_Warp):
    """Bends the image smoothly, with probability `p`.

    The corners and the centre each move by up to `scale` on each axis, where the image is 2 wide.
    `grid=(rows, cols)` uses a lattice instead; along an axis with n points they move
    `min(1, 2 / (n - 1))` as far. Past a `scale` of about 0.3 some draws fold, and a keypoint in a
    fold gets one of its several places. `resample`, `padding_mode` and `fill_value` are as for
    `RandomAffine`.
    """

    scale: float = 0.2
    _: KW_ONLY
    grid: Sequence[int] | None = None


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
class RandomPerspective(Step):
    """Moves each corner inwards by up to `distortion_scale` of half a side, with probability `p`.

    interpolation: "bilinear" or "nearest".
    fill: one number or one for each channel, in the image's units. None is black.
    """

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: str = "bilinear"
    fill: Fill | None = BLACK


@dataclass(frozen=True)
class RandomElastic(_Warp):
    """Bends the image by a lattice of nodes `spacing` pixels apart, with probability `p`.

    Each node moves by up to `magnitude` pixels on each axis, and a cubic B-spline joins them. The
    magnitude may be 0.4 of the spacing at most, so the image never folds. `resample`,
    `padding_mode` and `fill_value` are as for `RandomAffine`.
    """

    spacing: float
    magnitude: float
