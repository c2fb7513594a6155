"""Steps that know of depth. A recipe with any of them takes (C, D, H, W) and gives float32.

Sizes, spacings and axes are in the order (depth, height, width). A `fill` is what lies beyond the
volume, in its own units; masks take the recipe's `mask_fill` there.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from numpy.typing import NDArray

from augfuse import _native
from augfuse.numpy._arrays import readable
from augfuse.transforms.base import BLACK, Range, Step

__all__ = [
    "CenterPatch",
    "GaussianBlur",
    "RandomElastic",
    "RandomFlip",
    "RandomLowResolution",
    "RandomPatch",
    "RandomRotate90",
    "RandomRotation",
    "RandomZoom",
    "Resize",
    "ZScore",
    "find_foreground",
]


@dataclass(frozen=True)
class RandomRotation(Step):
    """Turns about each of the three axes, with probability `p`.

    degrees: one number for plus or minus that, or (least, most). Three numbers, or three pairs end
        to end, are for each axis: `(180, 0, 0)` turns only within the slices.
    spacing: the voxel's sides, which keep the turn rigid. By default they are the sample's own
        "spacing", or else equal.
    """

    degrees: float | Range = 30.0
    p: float = 1.0
    _: KW_ONLY
    spacing: Range | None = None
    fill: float | None = BLACK


@dataclass(frozen=True)
class RandomZoom(Step):
    """Makes all that the volume shows larger by a factor, with probability `p`.

    scale: (least, most). One number `s` means (1 - s, 1 + s).
    of_view: whether the factor widens the view instead, as nnU-Net's does.
    """

    scale: float | Range = (0.7, 1.4)
    p: float = 1.0
    _: KW_ONLY
    of_view: bool = False
    fill: float | None = BLACK


@dataclass(frozen=True)
class RandomElastic(Step):
    """Bends the volume by six waves in random directions, with probability `p`. It never folds.

    magnitude: the furthest that a voxel can move, as a share of the wavelength, up to 0.15.
    wavelength: in the voxel's shortest side. Both are one number or (least, most).
    spacing: as for `RandomRotation`.
    """

    magnitude: float | Range = (0.05, 0.15)
    wavelength: float | Range = (48.0, 96.0)
    p: float = 1.0
    _: KW_ONLY
    spacing: Range | None = None
    fill: float | None = BLACK


@dataclass(frozen=True)
class RandomFlip(Step):
    """Mirrors along each of `axes`, each with probability `p`."""

    axes: int | Sequence[int] = (0, 1, 2)
    p: float = 0.5

    draws_each_part = True


@dataclass(frozen=True)
class RandomRotate90(Step):
    """Turns by none to three quarters, as `numpy.rot90` does for `axes`, with probability `p`."""

    axes: Sequence[int] = (1, 2)
    p: float = 1.0


@dataclass(frozen=True)
class RandomPatch(Step):
    """Cuts a patch from anywhere in the volume, and pads a volume that is smaller.

    Warps just before it act about the patch's centre, and only the patch is sampled.

    foreground: the share of patches that are centred on a class of the mask, as far as the volume
        allows. Each class above 0 is as likely as any other, however small it is.
    """

    size: int | Sequence[int]
    foreground: float = 0.0
    _: KW_ONLY
    fill: float | None = BLACK

    def _for_evaluation(self) -> Step:
        return CenterPatch(self.size, fill=self.fill)


@dataclass(frozen=True)
class CenterPatch(Step):
    """Cuts the patch in the middle, and pads a volume that is smaller."""

    size: int | Sequence[int]
    _: KW_ONLY
    fill: float | None = BLACK

    def _for_shape_alone(self) -> Step:
        return self


@dataclass(frozen=True)
class Resize(Step):
    """Resizes linearly, and averages along any axis that shrinks."""

    size: int | Sequence[int]

    def _for_shape_alone(self) -> Step:
        return self


@dataclass(frozen=True)
class GaussianBlur(Step):
    """Blurs, with probability `p`. The volume is mirrored at its faces.

    sigma: in voxels; one number or (least, most).
    per_channel, per_axis: whether each draws a sigma of its own.
    channel_p: the probability that a channel is then blurred, or without `per_channel` all are.
    """

    sigma: float | Range = (0.5, 1.0)
    p: float = 1.0
    _: KW_ONLY
    per_channel: bool = False
    per_axis: bool = False
    channel_p: float = 1.0


@dataclass(frozen=True)
class RandomLowResolution(Step):
    """Shrinks by nearest and enlarges again linearly, with probability `p`.

    scale: the share of each side that is left; one number or (least, most).
    per_channel, channel_p: as for `GaussianBlur`.
    """

    scale: float | Range = (0.5, 1.0)
    p: float = 1.0
    _: KW_ONLY
    per_channel: bool = False
    channel_p: float = 1.0


@dataclass(frozen=True)
class ZScore(Step):
    """Gives each channel a mean of 0 and a standard deviation of 1. NaN does not count.

    mean, std: a dataset's, as for CT, in place of the channel's own. Each is one number, or one for
        each channel.
    clip: (least, most), to which the values are first clamped.
    """

    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    _: KW_ONLY
    clip: Range | None = None


def find_foreground(mask: Any) -> NDArray[Any]:
    """Rows of (class, slice, voxels) for a (D, H, W) mask.

    With them as a sample's "foreground", `RandomPatch` draws the same without searching the mask.
    """
    array = readable(mask.cpu() if hasattr(mask, "cpu") else mask)
    return _native.find_foreground(array[0] if array.shape[:-3] == (1,) else array)
