"""Steps that add noise or hide part of the image. Labels do not change, unless a step says so."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import BLACK, Fill, Range, Step


@dataclass(frozen=True)
class GaussianNoise(Step):
    """Adds a normal number to every value, with probability `p`.

    mean, sigma: on the scale where black is 0 and white is 1. Each may be (least, most).
    per_channel: if false, a pixel's channels share one number.
    clip: whether to clamp the result to those two. An integer type always saturates.
    """

    mean: float | Range = 0.0
    sigma: float | Range = 0.1
    clip: bool = True
    _: KW_ONLY
    per_channel: bool = True
    p: float = 1.0


@dataclass(frozen=True)
class MultiplicativeNoise(Step):
    """Multiplies every pixel by its own draw from (least, most), and clamps, with probability `p`.

    per_channel: whether each of its channels draws too.
    """

    multiplier: float | Range = (0.9, 1.1)
    per_channel: bool = False
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomErasing(Step):
    """Fills one rectangle, with probability `p`. It may follow `Normalize`.

    scale: (least, most) share of the image's area.
    ratio: (least, most) height over width, drawn evenly in its logarithm.
    value: one number or one for each channel, in the units that the image has at this step;
        "random" for standard normal numbers; or "random_color" for one of those in each channel.
        None is black, or 0 after `Normalize`.
    count: how many rectangles share that area, or (fewest, most).
    inplace: has no effect, since a recipe never changes its input.
    """

    p: float = 0.5
    scale: Range = (0.02, 0.33)
    ratio: Range = (0.3, 3.3)
    value: Fill | str | None = BLACK
    inplace: bool = False
    _: KW_ONLY
    count: int | Sequence[int] = 1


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


@dataclass(frozen=True)
class CoarseDropout(Step):
    """Fills rectangles inside the image, as Albumentations does, with probability `p`.

    holes: how many, or (fewest, most).
    height, width: (least, most) share of the image's side; or pixels, if `height` reaches 1.
    fill: as for `RandomCutout`; "random" for even noise; or "random_color" for a colour each.
    fills_masks: whether masks take `mask_fill` in the holes.
    hides_labels: whether keypoints in a hole are hidden, and a box counts what the holes cover
        against `min_visibility` and `min_area`.
    """

    holes: int | Sequence[int] = (1, 2)
    height: float | Range = (0.1, 0.2)
    width: float | Range = (0.1, 0.2)
    fill: Fill | str | None = BLACK
    _: KW_ONLY
    fills_masks: bool = False
    hides_labels: bool = False
    p: float = 0.5
