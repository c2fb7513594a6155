"""Steps that pick their operations from a fixed set. Labels follow their warps."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from augfuse.transforms.base import Fill, Step
from augfuse.transforms.searched_policies import POLICIES

# In `Compose.draws`, each row of a policy's "operations" is an index into these, and an amount.
OPERATIONS = (
    *("Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate"),
    *("Brightness", "Color", "Contrast", "Sharpness", "Posterize", "Solarize"),
    *("AutoContrast", "Equalize", "Invert", "SolarizeAdd", "GaussianBlur"),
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
    interpolation: "nearest", "bilinear" or "bicubic", or a list from which each warp draws.
    fill: one number or one for each channel, in the image's units. None is black.
    """

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: str | Sequence[str] = "nearest"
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
    """timm's RandAugment, which `RandAugment.from_timm` builds.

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
    interpolation: str | Sequence[str] = "bilinear"
    fill: Fill | None = None
    p: float = 1.0


@dataclass(frozen=True)
class TrivialAugmentWide(Step):
    """One operation of any strength, as in torchvision, with probability `p`.

    `interpolation` and `fill` are as for `RandAugment`.
    """

    num_magnitude_bins: int = 31
    interpolation: str | Sequence[str] = "nearest"
    fill: Fill | None = None
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class AutoAugment(Step):
    """One of 25 pairs of operations, as in torchvision, with probability `p`.

    policy: "imagenet", "cifar10" or "svhn". `interpolation` and `fill` are as for `RandAugment`.
    """

    policy: str = "imagenet"
    interpolation: str | Sequence[str] = "nearest"
    fill: Fill | None = None
    _: KW_ONLY
    p: float = 1.0

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        description = super()._description(is_saved)
        if self.policy not in POLICIES:
            raise self._refuse("policy", f"one of {', '.join(POLICIES)}", self.policy)
        if not is_saved:
            words = POLICIES[description.pop("policy")].split()
            description["table"] = [OPERATIONS.index(x) if x.isalpha() else float(x) for x in words]
        return description


@dataclass(frozen=True)
class AugMix(Step):
    """Blends the image with `mixture_width` chains of operations on it, as in torchvision, with
    probability `p`. The chains move apart, so it refuses masks, boxes and keypoints.

    severity: from 1 to 10. chain_depth: how many operations each has; -1 draws from 1 to 3.
    alpha: of the Beta and Dirichlet distributions of the shares.
    all_ops: whether brightness, colour, contrast and sharpness are among the operations.
    `interpolation` and `fill` are as for `RandAugment`.
    """

    severity: int = 3
    mixture_width: int = 3
    chain_depth: int = -1
    alpha: float = 1.0
    all_ops: bool = True
    interpolation: str | Sequence[str] = "bilinear"
    fill: Fill | None = None
    _: KW_ONLY
    p: float = 1.0


@dataclass(frozen=True)
class TimmOperations(Step):
    """Some of timm's operations by name, in turn, each with its probability and magnitude.
    `convert` builds timm's other policies from these.

    mixture_width: if given, they are what an `AugMix` of that many chains picks from.
    translate_const, translate_pct: the longest shifts, in pixels and as a share of the side.
    The others are as for `TimmRandAugment` and `AugMix`.
    """

    names: Sequence[str]
    probabilities: Sequence[float]
    magnitudes: Sequence[float]
    _: KW_ONLY
    magnitude_std: float = 0
    magnitude_max: float = 10
    translate_const: float = 250
    translate_pct: float = 0.45
    mixture_width: int | None = None
    chain_depth: int = -1
    alpha: float = 1.0
    interpolation: str | Sequence[str] = "bilinear"
    fill: Fill | None = None
