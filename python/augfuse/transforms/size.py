"""Steps that set the size, as torchvision's do.

`interpolation` is "bilinear" or "bicubic", both antialiased, or "nearest". The last takes the pixel
under each output pixel's centre, as masks and Pillow do; torchvision calls that "nearest-exact".
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from augfuse.transforms.base import BLACK, Fill, Range, Step


class _Certain(Step):
    def _for_evaluation(self) -> Step | None:
        return self if getattr(self, "p", 1) == 1 else None


@dataclass(frozen=True)
class Resize(_Certain):
    """Resizes to (height, width). One number sets the shorter side and keeps the aspect ratio.

    max_size: a limit on the longer side, which then wins. With `size=None`, it sets that side.
    """

    size: int | Sequence[int] | None
    interpolation: str = "bilinear"
    max_size: int | None = None
    antialias: bool = True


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
        return Resize(middle, self.interpolation) if self.p == 1 else None


@dataclass(frozen=True)
class Letterbox(_Certain):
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
    """

    size: int | Sequence[int]
    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)
    interpolation: str = "bilinear"
    antialias: bool = True

    def _for_evaluation(self) -> Step:
        return CentralResizedCrop(self.size, self.interpolation)


@dataclass(frozen=True)
class CentralResizedCrop(_Certain):
    """Resizes the largest central crop that has the output's aspect ratio."""

    size: int | Sequence[int]
    interpolation: str = "bilinear"


@dataclass(frozen=True)
class CenterCrop(_Certain):
    """Keeps the central (height, width), or a square. A smaller image is padded with black."""

    size: int | Sequence[int]


@dataclass(frozen=True)
class Crop(_Certain):
    """Keeps `height` by `width` pixels from `top` and `left` on, with probability `p`. What lies
    beyond the image is black."""

    top: int
    left: int
    height: int
    width: int
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class Pad(_Certain):
    """Adds pixels around the image, with probability `p`.

    padding: one number, (left and right, top and bottom) or (left, top, right, bottom).
    fill: one number or one for each channel, in the image's units. None is black.
    padding_mode: "constant", "edge", "reflect", or "symmetric", which repeats the outer pixel.
    """

    padding: int | Sequence[int]
    fill: Fill | None = BLACK
    padding_mode: str = "constant"
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class CentralCrop(_Certain):
    """`RandomCrop` at the centre."""

    size: int | Sequence[int]
    padding: int | Sequence[int] | None = None
    pad_if_needed: bool = False
    fill: Fill | None = BLACK
    padding_mode: str = "constant"


@dataclass(frozen=True)
class RandomCrop(CentralCrop):
    """Keeps (height, width), or a square, from anywhere in the padded image, with probability `p`.

    pad_if_needed: whether to pad an image that is too small, which is otherwise an error.
    max_class_share: it draws again, up to ten times, while one class of the sample's mask fills
        more than this share of the crop. Pixels of a `mask_fill` other than 0 do not count.
    foreground: this share of its draws is centred, as far as the edges allow, on a pixel of the
        mask that is neither 0 nor `mask_fill`.
    `padding`, `fill` and `padding_mode` are as for `Pad`.
    """

    _: KW_ONLY
    max_class_share: float | None = None
    foreground: float = 0.0
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        fields = {name: getattr(self, name) for name in CentralCrop.__dataclass_fields__}
        return CentralCrop(**fields) if self.p == 1 else None
