"""Steps that set the size, as torchvision's do. Resizing is bilinear with antialiasing."""

from collections.abc import Sequence
from dataclasses import dataclass

from augfuse.transforms.base import Range, Step


@dataclass(frozen=True)
class _Sized(Step):
    size: int | Sequence[int]

    def _for_evaluation(self) -> Step:
        return self


@dataclass(frozen=True)
class Resize(_Sized):
    """Resizes to (height, width). One number sets the shorter side and keeps the aspect ratio."""


@dataclass(frozen=True)
class CenterCrop(_Sized):
    """Keeps the central (height, width), or a square. A smaller image is padded with zeros."""


@dataclass(frozen=True)
class RandomResizedCrop(_Sized):
    """Resizes a random crop to (height, width), or to a square.

    scale: (least, most) share of the image's area.
    ratio: (least, most) width over height, drawn evenly in its logarithm.
    """

    scale: Range = (0.08, 1.0)
    ratio: Range = (3 / 4, 4 / 3)

    def _for_evaluation(self) -> Step:
        return CentralResizedCrop(self.size)


@dataclass(frozen=True)
class CentralResizedCrop(_Sized):
    """Resizes the largest central crop that has the output's aspect ratio."""
