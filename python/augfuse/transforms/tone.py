"""Steps that change values. Formulas are on the scale where black is 0 and white is 1.

`per_channel` is for volumes, each of whose channels then draws for itself.
"""

from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import Range, Step


@dataclass(frozen=True)
class RandomGamma(Step):
    """`clamp(gain * x ** gamma)`, with probability `p`. Each is (least, most) or a fixed number.

    on_negative: whether the curve is applied to the negative.
    balanced: whether half of the gammas are below 1 and half above, as in nnU-Net.
    keep_statistics: whether a volume gets back its mean and standard deviation.
    """

    gamma: float | Range = (1.0, 1.0)
    gain: float | Range = (1.0, 1.0)
    _: KW_ONLY
    on_negative: bool = False
    balanced: bool = False
    keep_statistics: bool = False
    per_channel: bool = False
    p: float = 1.0


@dataclass(frozen=True)
class RandomContrast(Step):
    """`clamp(contrast * x)`, with probability `p`. One number `c` means (1 - c, 1 + c).

    about_mean: whether to stretch about the image's mean, and not about black.
    """

    contrast: float | Range = (1.0, 1.0)
    _: KW_ONLY
    about_mean: bool = False
    per_channel: bool = False
    p: float = 1.0


@dataclass(frozen=True)
class RandomBrightness(Step):
    """`clamp(x + brightness - 1)`, with probability `p`. One number `b` means (1 - b, 1 + b)."""

    brightness: float | Range = (1.0, 1.0)
    _: KW_ONLY
    per_channel: bool = False
    p: float = 1.0


@dataclass(frozen=True)
class RandomBrightnessContrast(Step):
    """`clamp((1 + contrast) * x + brightness)`, as in Albumentations, with probability `p`.

    Each limit is (least, most), or one number for plus or minus that.

    brightness_by_max: if false, the brightness is a share of the image's mean, and not of white.
    ensure_safe_range: whether to limit both, so that nothing is clamped.
    """

    brightness_limit: float | Range = 0.2
    contrast_limit: float | Range = 0.2
    brightness_by_max: bool = True
    ensure_safe_range: bool = False
    p: float = 0.5
    _: KW_ONLY
    per_channel: bool = False


@dataclass(frozen=True)
class Window(Step):
    """`clamp((x - low) / (high - low))` as float32, for CT and other data in units of their own.

    `low` and `high` are in the image's units. After this step, black is 0 and white is 1.
    """

    low: float
    high: float

    def _for_evaluation(self) -> Step:
        return self
