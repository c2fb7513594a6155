"""Steps that pick their operations from a fixed set. Labels follow their warps."""

import re
from dataclasses import KW_ONLY, dataclass
from typing import Any

from augfuse.transforms.base import Fill, Step

# In `Compose.draws`, each row of a policy's "operations" is an index into these, and an amount.
OPERATIONS = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *("Brightness", "Color", "Contrast", "Sharpness", "Posterize", "Solarize"),
    *("AutoContrast", "Equalize", "Invert", "SolarizeAdd"),
)
TIMM_OPTIONS: dict[str, tuple[str, Any]] = {
    "m": ("magnitude", int),
    "n": ("num_ops", int),
    "p": ("operation_p", float),
    "mstd": ("magnitude_std", float),
    "mmax": ("magnitude_max", int),
    "inc": ("increasing", lambda digits: bool(int(digits))),
}


@dataclass(frozen=True)
class RandAugment(Step):
    """`num_ops` operations of one strength, as in torchvision, with probability `p`.

    magnitude: from 0 to `num_magnitude_bins - 1`.
    interpolation: "nearest" or "bilinear".
    fill: one number or one for each channel, in the image's units. None is black.
    """

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: str = "nearest"
    fill: Fill | None = None
    _: KW_ONLY
    p: float = 1.0

    @staticmethod
    def from_timm(config: str, **options: Any) -> "TimmRandAugment":
        """timm's policy from its string, such as "rand-m9-mstd0.5-inc1".

        options: `interpolation`, `fill` and `p`.
        """
        kind, *sections = config.split("-")
        if kind != "rand":
            raise ValueError(f'a RandAugment string starts with "rand", but this is {config!r}')
        for section in sections:
            found = re.fullmatch(r"(m|n|mmax|inc)(\d+)|(p|mstd)(\d+\.?\d*)", section)
            if not found:
                raise ValueError(
                    f"{section!r} in {config!r} is not supported; each section must be one of "
                    f"{', '.join(TIMM_OPTIONS)} and a number"
                )
            name, convert = TIMM_OPTIONS[found[1] or found[3]]
            options[name] = convert(found[2] or found[4])
        return TimmRandAugment(**options)


@dataclass(frozen=True, kw_only=True)
class TimmRandAugment(Step):
    """timm's RandAugment, which `RandAugment.from_timm` builds. Its warps are bilinear or nearest,
    where timm's may be bicubic.

    magnitude: from 0 to about 10. Each operation adds normal noise of `magnitude_std`, up to
        `magnitude_max`; a deviation above 100 draws evenly from 0 to `magnitude` instead.
    operation_p: the chance that an operation is applied once it is picked.
    increasing: whether every operation grows stronger with the magnitude.
    fill: one number or one for each channel, in the image's units. None is a middle grey.
    """

    num_ops: int = 2
    magnitude: float = 10
    magnitude_std: float = 0
    magnitude_max: float = 10
    operation_p: float = 0.5
    increasing: bool = False
    interpolation: str = "bilinear"
    fill: Fill | None = None
    p: float = 1.0


@dataclass(frozen=True)
class TrivialAugmentWide(Step):
    """One operation of any strength, as in torchvision, with probability `p`.

    `interpolation` and `fill` are as for `RandAugment`.
    """

    num_magnitude_bins: int = 31
    interpolation: str = "nearest"
    fill: Fill | None = None
    _: KW_ONLY
    p: float = 1.0
