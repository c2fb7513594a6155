"""The steps of detection recipes, with torchvision's names, arguments and meanings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

from augfuse.transforms.base import BLACK, Fill, Range, Step


@dataclass(frozen=True)
class RandomIoUCrop(Step):
    """SSD's crop, with probability `p`. A box whose centre it cuts off is hidden.

    It picks one of `sampler_options`, and tries `trials` crops for one that holds a box's centre
    and overlaps that box by at least so much. If none does, it picks again. An option of 1 leaves
    the image whole, as does a lack of boxes. Each side is from `min_scale` to `max_scale` of the
    image's, and the width over the height lies between the two ratios.
    """

    min_scale: float = 0.3
    max_scale: float = 1.0
    min_aspect_ratio: float = 0.5
    max_aspect_ratio: float = 2.0
    sampler_options: Sequence[float] | None = None
    trials: int = 40
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomZoomOut(Step):
    """Puts the image anywhere on a canvas whose sides are `side_range` times its own, with
    probability `p`. `fill` is as for `Pad`."""

    fill: Fill | None = BLACK
    side_range: Range = (1.0, 4.0)
    p: float = 0.5


@dataclass(frozen=True)
class ScaleJitter(Step):
    """Resizes to fit within `target_size` times a factor from `scale_range`.

    target_size: (width, height), in that order, as torchvision reads it.
    either_way: whether to turn the target to lie as the image does, as mmsegmentation does.

    In evaluation the factor is the one nearest to 1.
    """

    target_size: int | Sequence[int]
    scale_range: Range = (0.1, 2.0)
    interpolation: str = "bilinear"
    antialias: bool = True
    _: KW_ONLY
    either_way: bool = False

    def _for_evaluation(self) -> Step:
        if not self.program.varies:
            return self
        factor = min(max(1.0, self.scale_range[0]), self.scale_range[1])
        return replace(self, scale_range=(factor, factor))


@dataclass(frozen=True)
class RandomShortestSize(Step):
    """Gives the shorter side one of the lengths in `min_size`, unless the longer would then pass
    `max_size`. In evaluation it takes the greatest."""

    min_size: int | Sequence[int]
    max_size: int | None = None
    interpolation: str = "bilinear"
    antialias: bool = True

    def _for_evaluation(self) -> Step:
        sides = self.min_size
        return self if isinstance(sides, int) else replace(self, min_size=max(sides))


@dataclass(frozen=True)
class RandomSizeCrop(Step):
    """DETR's crop: each side is from `min_size` to `max_size`, or whole if the image's is shorter.
    It lies anywhere, and is taken with probability `p`."""

    min_size: int
    max_size: int
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomPhotometricDistort(Step):
    """SSD's changes of colour, each with probability `p`: the four of `ColorJitter`, with contrast
    second or last, and then a random order of the channels unless `swap_channels` is false."""

    brightness: Range = (0.875, 1.125)
    contrast: Range = (0.5, 1.5)
    saturation: Range = (0.5, 1.5)
    hue: Range = (-0.05, 0.05)
    p: float = 0.5
    _: KW_ONLY
    swap_channels: bool = True

    draws_each_part = True
