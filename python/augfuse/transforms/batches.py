"""Steps that mix each sample of a batch with the one before it. They come last, before or after
`Normalize`, and turn the sample's `label` into a float32 row with a share for each class."""

from dataclasses import dataclass

from augfuse.transforms.base import Step


@dataclass(frozen=True, kw_only=True)
class _Mixing(Step):
    alpha: float = 1.0
    num_classes: int | None = None
    p: float = 1.0


@dataclass(frozen=True, kw_only=True)
class MixUp(_Mixing):
    """Blends each sample with the one before it, with probability `p`.

    alpha: each sample draws its own share from Beta(alpha, alpha).
    num_classes: needed if the labels are class indices.
    """


@dataclass(frozen=True, kw_only=True)
class CutMix(_Mixing):
    """Pastes a rectangle of the sample before into each sample, with probability `p`.

    The labels are mixed by area. `alpha` and `num_classes` are as for `MixUp`.
    """
