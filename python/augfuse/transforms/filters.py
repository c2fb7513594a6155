"""Steps that blur or sharpen, in any number of channels. Labels do not change."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import Range, Step


@dataclass(frozen=True)
class GaussianBlur(Step):
    """Blurs with mirrored edges, with probability `p`.

    kernel_size: an odd number up to 1,023, or (width, height).
    sigma: in pixels; (least, most) or a fixed number.
    """

    kernel_size: int | Sequence[int]
    sigma: float | Range = (0.1, 2.0)
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomAdjustSharpness(Step):
    """Moves `sharpness_factor` as far from a slightly blurred image, with probability `p`.

    So 0 blurs, 1 changes nothing and 2 sharpens. The outermost pixels stay as they are.
    """

    sharpness_factor: float
    p: float = 0.5


@dataclass(frozen=True)
class RandomLowResolution(Step):
    """Resizes down to `scale` of each side and back up, with probability `p`.

    scale: (least, most) or a fixed number, up to 1.
    """

    scale: float | Range = (0.5, 1.0)
    p: float = 0.5
