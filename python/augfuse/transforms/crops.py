"""Steps that set the size by cropping and padding, as torchvision's do."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from augfuse.transforms.base import BLACK, Certain, Fill, Step


@dataclass(frozen=True)
class CenterCrop(Certain):
    """Keeps the central (height, width), or a square. A smaller image is padded with black.

    round_down: where the margin is odd, start at the lower pixel, as Albumentations and Hugging
        Face do. torchvision takes the even one.
    """

    size: int | Sequence[int]
    _: KW_ONLY
    round_down: bool = False


@dataclass(frozen=True)
class Crop(Certain):
    """Keeps `height` by `width` pixels from `top` and `left` on, with probability `p`. What lies
    beyond the image is black."""

    top: int
    left: int
    height: int
    width: int
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class Pad(Certain):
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
class PadIfNeeded(Certain):
    """Pads to at least `size`, and on to a `multiple`. Each is one number or (height, width).

    position: of the image. "center", "random", "top_left", "top_right", "bottom_left" or
        "bottom_right". In evaluation "random" is the centre.
    `fill` and `padding_mode` are as for `Pad`.
    """

    size: int | Sequence[int] | None = None
    _: KW_ONLY
    multiple: int | Sequence[int] | None = None
    position: str = "center"
    fill: Fill | None = BLACK
    padding_mode: str = "constant"

    def _for_evaluation(self) -> Step:
        return replace(self, position="center") if self.position.lower() == "random" else self


@dataclass(frozen=True)
class CentralCrop(Certain):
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
