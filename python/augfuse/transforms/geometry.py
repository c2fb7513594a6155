"""Steps that move pixels and keep the size. Neighbouring ones sample the image once."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import Range, Step, as_list

MOST_SHEAR, LEAST_SCALE, MOST_SCALE = 89, 1e-3, 1e3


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
    fill_value: float | None = None
    p: float = 0.5

    def _sampling(self) -> tuple[float, ...]:
        nearest = self._choice("resample", self.resample, ("bilinear", "nearest"))
        modes = ("zeros", "border", "reflection", "fill")
        border = self._choice("padding_mode", self.padding_mode, modes) % 3
        if self.fill_value is None:
            return nearest, border, 0
        if border:
            raise self._refuse("padding_mode", '"fill" when fill_value is given', self.padding_mode)
        return nearest, border, self._number("fill_value", self.fill_value)


@dataclass(frozen=True)
class RandomAffine(_Warp):
    """Shears, scales and rotates about the centre, then shifts, with probability `p`.

    degrees: (least, most) clockwise, or one number for plus or minus that.
    translate: the largest shift as a share of (width, height), or one number for both.
    scale: (least, most) for both axes alike, or four numbers for x and then y.
    shear: in degrees. One number or (least, most) shears x; four numbers shear x and then y.
    resample: "bilinear" or "nearest".
    padding_mode: "zeros", "border", "reflection", or "fill" with `fill_value` in the image's units.
    """

    degrees: float | Range
    translate: float | Sequence[float] | None = None
    scale: Range | None = None
    shear: float | Range | None = None

    def _arguments(self) -> Sequence[float]:
        scale = (1, 1) if self.scale is None else self.scale
        if as_list(scale) is None:
            raise self._refuse("scale", "(least, most)", scale)
        scale_x, scale_y = _by_axis(scale)
        shear_x, shear_y = _by_axis(0 if self.shear is None else self.shear)
        return (
            *self._range("degrees", self.degrees, -360, 360, centre=0),
            *self._pair("translate", 0 if self.translate is None else self.translate, 0, 1),
            *self._range("scale", scale_x, LEAST_SCALE, MOST_SCALE),
            *self._range("scale", scale_y or scale_x, LEAST_SCALE, MOST_SCALE),
            scale_y is None,
            *self._range("shear", shear_x, -MOST_SHEAR, MOST_SHEAR, centre=0),
            *self._range("shear", shear_y or 0, -MOST_SHEAR, MOST_SHEAR, centre=0),
            *self._sampling(),
        )


def _by_axis(value: float | Range) -> tuple[float | Range, Range | None]:
    items = as_list(value)
    return (items[:2], items[2:]) if items and len(items) == 4 else (items or value, None)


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

    def _arguments(self) -> Sequence[float]:
        rows, cols = (0, 0) if self.grid is None else self._size("grid", self.grid)
        if self.grid is not None and (min(rows, cols) < 2 or rows * cols > 1024):
            raise self._refuse("grid", "at least 2x2, with at most 1024 points", self.grid)
        return self._number("scale", self.scale, 0, 2), rows, cols, *self._sampling()


@dataclass(frozen=True)
class RandomRoll(Step):
    """Shifts by whole pixels, and what leaves one edge enters at the other, with probability `p`.

    shift: the largest shift as a share of (width, height), or one number for both. At 0.5 every
    shift is equally likely.
    """

    shift: float | Sequence[float] = 0.5
    _: KW_ONLY
    p: float = 0.5

    def _arguments(self) -> Sequence[float]:
        return self._pair("shift", self.shift, 0, 1)
