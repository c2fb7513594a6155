"""Steps that set the size by resizing, as torchvision's do.

`interpolation` is "bilinear", "bicubic" or "nearest". The last takes the pixel under each output
pixel's centre, as masks and Pillow do; torchvision calls that "nearest-exact". With
`antialias=False` the first two sample as OpenCV does.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from augfuse.transforms.base import BLACK, Certain, Fill, Range, Step


@dataclass(frozen=True)
class Resize(Certain):
    """Resizes to (height, width). One number sets the shorter side and keeps the aspect ratio.

    max_size: a limit on the longer side, which then wins. With `size=None`, it sets that side.
    align_corners: without antialiasing, the outer pixels' centres meet, and not the images' edges.
    """

    size: int | Sequence[int] | None
    interpolation: str = "bilinear"
    max_size: int | None = None
    antialias: bool = True
    _: KW_ONLY
    align_corners: bool = False


@dataclass(frozen=True)
class RandomResize(Step):
    """Gives the shorter side from `min_size` up to `max_size - 1` pixels, with probability `p`.

    In evaluation, the side is half way between the two.
    """

    min_size: int
    max_size: int
    interpolation: str = "bilinear"
    antialias: bool = True
    _: KW_ONLY
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        middle = (self.min_size + self.max_size) // 2
        return Resize(middle, self.interpolation, antialias=self.antialias) if self.p == 1 else None


@dataclass(frozen=True)
class Letterbox(Certain):
    """Resizes to fit within (height, width) or a square, and pads to that size.

    fill: as for `Pad`.
    position: "center", where an odd pixel of padding goes after the image, "top_left" or "random".
        In evaluation the last is the centre.
    """

    size: int | Sequence[int]
    fill: Fill | None = BLACK
    _: KW_ONLY
    interpolation: str = "bilinear"
    position: str = "center"

    def _for_evaluation(self) -> Step:
        return replace(self, position="center") if self.position.lower() == "random" else self


@dataclass(frozen=True)
class RandomResizedCrop(Step):
    """Resizes a random crop to (height, width), or to a square.

    scale: (least, most) share of the image's area.
    ratio: (least, most) width over height, drawn evenly in its logarithm.
    interpolation: one word, or a list from which each sample draws. Evaluation takes the first.
    """

    size: int | Sequence[int]
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: str | Sequence[str] = "bilinear"
    antialias: bool = True
    _: KW_ONLY
    align_corners: bool = False

    def _for_evaluation(self) -> Step:
        first = self.interpolation if isinstance(self.interpolation, str) else self.interpolation[0]
        return CentralResizedCrop(self.size, first, self.antialias, self.align_corners)


@dataclass(frozen=True)
class RandomSizedCrop(Step):
    """Resizes a random crop to `size`. Its height is from `min_max_height`, in pixels, and its
    width `w2h_ratio` times that. A side longer than the image's is cut down to it."""

    min_max_height: Sequence[int]
    size: int | Sequence[int]
    w2h_ratio: float = 1.0
    interpolation: str = "bilinear"
    antialias: bool = True

    def _for_evaluation(self) -> Step:
        return CentralResizedCrop(self.size, self.interpolation, self.antialias)


@dataclass(frozen=True)
class CentralResizedCrop(Certain):
    """Resizes the largest central crop that has the output's aspect ratio."""

    size: int | Sequence[int]
    interpolation: str = "bilinear"
    antialias: bool = True
    align_corners: bool = False


@dataclass(frozen=True)
class RandomScale(Step):
    """Resizes by a factor, with probability `p`. `scale` is (least, most) or a fixed number.

    Each side is rounded down. In evaluation only a fixed factor remains.
    """

    scale: float | Range
    interpolation: str = "bilinear"
    antialias: bool = True
    _: KW_ONLY
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        return None if self.program.varies or self.p < 1 else self


@dataclass(frozen=True)
class _Fitting(Certain):
    max_size: int | Sequence[int] | None = None
    max_size_hw: Sequence[int | None] | None = None
    interpolation: str = "bilinear"
    antialias: bool = True

    def _for_evaluation(self) -> Step:
        sides = self.max_size
        return replace(self, max_size=max(sides)) if isinstance(sides, Sequence) else self


@dataclass(frozen=True)
class LongestMaxSize(_Fitting):
    """Gives the longer side `max_size` pixels, or one of a list of lengths, and keeps the aspect
    ratio. In evaluation it takes the greatest.

    max_size_hw: instead, the (height, width) to fit within. One of them may be None.
    """


@dataclass(frozen=True)
class SmallestMaxSize(_Fitting):
    """As `LongestMaxSize`, but for the shorter side, or to cover `max_size_hw`."""
