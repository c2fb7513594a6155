"""Steps that sample the image anew. Neighbouring ones sample it once."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import BLACK, Fill, Range, Step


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
    resample: "bilinear", "bicubic" or "nearest".
    padding_mode: "zeros" for black, "border", "reflection", "mirror", which does not repeat the
        outer pixel, or "fill" with `fill_value`, which is one number or one for each channel, in
        the image's units.
    center: (x, y) in pixels from the top left edge, if not the image's centre.
    whole_pixels: whether to round the shift, as torchvision does.
    """

    degrees: float | Range
    translate: float | Sequence[float] | None = None
    scale: Range | None = None
    shear: float | Range | None = None
    _: KW_ONLY
    center: Sequence[float] | None = None
    whole_pixels: bool = False


@dataclass(frozen=True)
class RandomRotation(Step):
    """Rotates against the clock, as torchvision does, with probability `p`.

    degrees: (least, most), or one number for plus or minus that.
    expand: whether the image grows to hold all of itself.
    crop_border: whether to keep only the largest upright rectangle that it fills.
    The others are as for `RandomAffine`.
    """

    degrees: float | Range
    interpolation: str = "nearest"
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Fill | None = None
    _: KW_ONLY
    crop_border: bool = False
    padding_mode: str = "zeros"
    p: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Affine(_Warp):
    """Scales, rotates against the clock, shears and shifts as Albumentations does, with probability
    `p`. All but `rotate` are a fixed number, (least, most) drawn for each axis, or four numbers for
    x and then y.

    translate_percent, translate_px: a share of the side, or pixels. Shifts are whole pixels.
    keep_ratio: whether both axes take one scale.
    balanced_scale: whether shrinking and growing are equally likely.
    fit_output: whether the image grows to hold all of itself.
    `resample`, `padding_mode` and `fill_value` are as for `RandomAffine`.
    """

    scale: float | Range = 1.0
    translate_percent: float | Range | None = None
    translate_px: int | Sequence[int] | None = None
    rotate: float | Range = 0.0
    shear: float | Range = 0.0
    keep_ratio: bool = False
    balanced_scale: bool = False
    fit_output: bool = False


@dataclass(frozen=True)
class RandomPerspective(Step):
    """Moves each corner inwards by up to `distortion_scale` of half a side, with probability `p`.

    interpolation: "bilinear", "bicubic" or "nearest".
    fill: one number or one for each channel, in the image's units. None is black.
    """

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: str = "bilinear"
    fill: Fill | None = BLACK


@dataclass(frozen=True)
class Perspective(_Warp):
    """Stretches a quadrangle within the image over all of it, as Albumentations does, with
    probability `p`.

    scale: (least, most) deviation of each corner's move inwards, as a share of the side.
    keep_size: whether to resize the result to the input's size.
    fit_output: whether to show all of the input.
    """

    scale: float | Range = (0.05, 0.1)
    keep_size: bool = True
    fit_output: bool = False


class Bend(Step):
    """Points go back through it, but pixels cannot."""


@dataclass(frozen=True)
class RandomThinPlateSpline(_Warp, Bend):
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
class RandomElastic(_Warp, Bend):
    """Bends the image by a lattice of nodes `spacing` pixels apart, with probability `p`.

    Each node moves by up to `magnitude` pixels on each axis, and a cubic B-spline joins them. The
    magnitude may be 0.4 of the spacing at most, so the image never folds. `resample`,
    `padding_mode` and `fill_value` are as for `RandomAffine`.
    """

    spacing: float
    magnitude: float


@dataclass(frozen=True)
class ElasticTransform(Bend):
    """Displaces pixels by blurred noise, as torchvision does, with probability `p`. The field is
    drawn on a lattice, with the strength and smoothness that blurring would give.

    alpha: twice the noise's reach in pixels before it is blurred; one number or (x, y).
    sigma: of the blur, in pixels. kernel_size: its width, if it is cut short.
    noise: "uniform", or "gaussian" scaled so that its largest value is the reach.
    noise_edges: "reflect" or "replicate", which bends the edges more.
    same_dxdy: whether both axes share one field.
    """

    alpha: float | Sequence[float] = 50.0
    sigma: float | Sequence[float] = 5.0
    interpolation: str = "bilinear"
    fill: Fill | None = None
    _: KW_ONLY
    kernel_size: int | None = None
    noise: str = "uniform"
    noise_edges: str = "reflect"
    same_dxdy: bool = False
    padding_mode: str = "zeros"
    p: float = 1.0


@dataclass(frozen=True)
class GridDistortion(_Warp, Bend):
    """Stretches each of `num_steps` columns and rows by 1 plus a draw from `distort_limit`, with
    probability `p`. If `normalized`, they still add up to the whole image."""

    num_steps: int = 5
    distort_limit: float | Range = 0.3
    normalized: bool = True


@dataclass(frozen=True)
class OpticalDistortion(_Warp, Bend):
    """Bends the image as a lens does, with probability `p`.

    The radius `r` shows what lay at `r (1 + k r^2)`, with `k` from `distort_limit`. In the `mode`
    "fisheye" the corners have a radius of 1. In "camera" a side is 1 long, and `k r^4` is added.
    """

    distort_limit: float | Range = 0.05
    mode: str = "camera"
