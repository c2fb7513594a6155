"""Steps that look at a pixel's neighbours, in any number of channels unless they say otherwise.

Labels do not change. A range is (least, most) or a fixed number.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import Range, Step


@dataclass(frozen=True)
class GaussianBlur(Step):
    """Blurs with mirrored edges, with probability `p`.

    kernel_size: an odd number up to 1,023, or (width, height). None is 7 sigmas.
    sigma: a range, in pixels.
    kernel_range: instead of `kernel_size`, sizes to draw from. An even one gains a pixel.
    """

    kernel_size: int | Sequence[int] | None = None
    sigma: float | Range = (0.1, 2.0)
    _: KW_ONLY
    kernel_range: Sequence[int] | None = None
    p: float = 1.0


@dataclass(frozen=True)
class _OddSized(Step):
    kernel_size: int | Sequence[int] = (3, 7)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class BoxBlur(_OddSized):
    """The mean of a square, with probability `p`. Its side is an odd number from `kernel_size`."""


@dataclass(frozen=True)
class MedianBlur(_OddSized):
    """The median of a square, with probability `p`. Its side is an odd number from `kernel_size`,
    up to 15. Edges are repeated."""


@dataclass(frozen=True)
class MotionBlur(_OddSized):
    """The mean along a line, with probability `p`.

    kernel_size: its length is an odd number from this range, up to 127.
    angle: a range, in degrees with the clock.
    direction: a range. At 1 the line only runs ahead of the pixel, and at -1 only behind.
    shift: whether it may also lie off centre, by up to a quarter of its length.
    """

    angle: float | Range = (0.0, 360.0)
    direction: float | Range = 0.0
    shift: bool = False


@dataclass(frozen=True)
class Defocus(Step):
    """The mean of a disc, with probability `p`. Its `radius` is up to 63, and its rim is blurred by
    a sigma from `alias_blur`."""

    radius: int | Sequence[int] = (3, 10)
    alias_blur: float | Range = (0.1, 0.5)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class Sharpen(Step):
    """Moves `alpha` of the way to `8 + lightness` times the pixel less its eight neighbours, with
    probability `p`. Both are ranges."""

    alpha: float | Range = (0.2, 0.5)
    lightness: float | Range = (0.5, 1.0)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class Emboss(Step):
    """Moves `alpha` of the way to a relief lit along the diagonal, with probability `p`. Both
    arguments are ranges."""

    alpha: float | Range = (0.2, 0.5)
    strength: float | Range = (0.2, 0.7)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class CLAHE(Step):
    """Equalises each tile of a grey image, or of an RGB image's lightness, with probability `p`.

    clip_limit: a range. No level counts more than so many times the mean level's pixels.
    tile_grid_size: how many tiles there are (across, down), up to 64 each.
    """

    clip_limit: float | Range = (1.0, 4.0)
    tile_grid_size: int | Sequence[int] = 8
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class JPEG(Step):
    """What a grey or RGB image looks like after JPEG compression, with probability `p`.

    quality: a range, from 1 to 100. Chroma is halved both ways.
    bgr: whether to take the first channel for blue, as OpenCV does.
    """

    quality: int | Sequence[int]
    _: KW_ONLY
    bgr: bool = False
    p: float = 1.0


@dataclass(frozen=True)
class RandomAdjustSharpness(Step):
    """Moves `sharpness_factor` as far from a slightly blurred image, with probability `p`.

    So 0 blurs, 1 changes nothing and 2 sharpens. The outermost pixels stay as they are.
    """

    sharpness_factor: float | Range
    p: float = 0.5


@dataclass(frozen=True)
class RandomLowResolution(Step):
    """Resizes down to `scale` of each side and back up, with probability `p`.

    scale: a range, up to 1.
    interpolation: one word, or one for each way. Without `antialias` it resizes as OpenCV does.
    """

    scale: float | Range = (0.5, 1.0)
    p: float = 0.5
    _: KW_ONLY
    interpolation: str | Sequence[str] = "bilinear"
    antialias: bool = True
