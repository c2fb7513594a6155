"""Steps that change colours, as torchvision's do. They take grey or RGB images, unless they say
otherwise. Formulas are on the scale where black is 0 and white is 1."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from augfuse.transforms.base import BLACK, Range, Step


@dataclass(frozen=True)
class ColorJitter(Step):
    """Changes brightness, contrast, saturation and hue in a random order, with probability `p`.

    The first three are factors: the image moves that far from black, from its mean grey, and from
    each pixel's grey. Each is (least, most), or one number `v` for (1 - v, 1 + v). `hue` is a share
    of a turn, up to 0.5 either way. Saturation and hue leave a grey image as it is.
    """

    brightness: float | Range | None = None
    contrast: float | Range | None = None
    saturation: float | Range | None = None
    hue: float | Range | None = None
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class RandomHsv(Step):
    """Shifts the hue by up to that share of a turn, and multiplies the saturation and the value by
    1 plus or minus up to theirs, with probability `p`."""

    hue: float = 0.015
    saturation: float = 0.7
    value: float = 0.4
    p: float = 1.0


@dataclass(frozen=True)
class RandomHsvShift(Step):
    """Adds to the hue, in turns, and to the saturation and the value, with probability `p`.

    Each is (least, most), or one number for plus or minus that. Grey pixels stay grey.
    """

    hue: float | Range = 0.1
    saturation: float | Range = 0.1
    value: float | Range = 0.1
    p: float = 0.5


@dataclass(frozen=True)
class RandomChannelShift(Step):
    """`clamp(gain * x + shift)`, drawn for each of up to 32 channels, with probability `p`.

    Each is (least, most), such a pair for each channel end to end, or one number for plus or minus
    that, about 0 and 1.
    """

    shift: float | Range = 0.0
    gain: float | Range = 0.0
    p: float = 0.5


@dataclass(frozen=True)
class RandomChannelPermutation(Step):
    """Puts the channels in a random order, with probability `p`."""

    p: float = 1.0


@dataclass(frozen=True)
class ChannelDropout(Step):
    """Sets `count` of three channels to `fill`, with probability `p`.

    count: 1, 2 or (1, 2). fill: in the image's units. None is black.
    """

    count: int | Sequence[int] = 1
    fill: float | None = BLACK
    p: float = 0.5


@dataclass(frozen=True)
class Grayscale(Step):
    """`0.2989 red + 0.587 green + 0.114 blue`, in one channel or in three."""

    num_output_channels: int = 1
    _: KW_ONLY
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        return self if self.p == 1 else None

    def _for_shape_alone(self) -> Step | None:
        return self._for_evaluation() if self.num_output_channels == 1 else None


@dataclass(frozen=True)
class RandomGrayscale(Step):
    """Makes the image grey and keeps its channels, with probability `p`."""

    p: float = 0.1


@dataclass(frozen=True)
class RandomInvert(Step):
    """`1 - x` in any number of channels, with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True)
class RandomSolarize(Step):
    """Inverts the values from `threshold` up, in any number of channels, with probability `p`.

    threshold: in the image's units, such as 128 for uint8 or 0.5 for floats; or (least, most).
    as_share: whether it runs from 0 to 1 instead, whatever the image's type.
    """

    threshold: float | Range
    p: float = 0.5
    _: KW_ONLY
    as_share: bool = False


@dataclass(frozen=True)
class RandomPosterize(Step):
    """Keeps the top `bits` in any number of channels, with probability `p`.

    bits: from 0 to 8, or (fewest, most).
    """

    bits: int | Sequence[int]
    p: float = 0.5


@dataclass(frozen=True)
class RandomAutocontrast(Step):
    """Stretches each of any number of channels from black to white, with probability `p`."""

    p: float = 0.5


@dataclass(frozen=True)
class RandomEqualize(Step):
    """Flattens the histogram of each of any number of channels, with probability `p`.

    It tells apart every level of an integer image, and 65,536 of a float one. The result has 256.

    as_opencv: whether to round as OpenCV does, and not as Pillow and torchvision do.
    """

    p: float = 0.5
    _: KW_ONLY
    as_opencv: bool = False
