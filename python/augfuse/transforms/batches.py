"""Steps that show a sample together with others of its batch."""

from dataclasses import KW_ONLY, dataclass, replace

from augfuse.transforms.base import BLACK, Fill, Step


@dataclass(frozen=True)
class Mosaic(Step):
    """Lays four images on a square of twice `size`, with probability `p`, and joins their objects.

    Each is scaled so that its longer side is `size`, and they meet at a point in the middle half.
    When it is not drawn, and in evaluation, the one image lies in the centre. It opens a recipe.
    The square is not stored: the next warp and crop sample the four images.

    fill: as for `Pad`.
    pool: the loader takes the partners from a block of this many rows, which it keeps decoded. A
        call takes them from its batch.
    """

    size: int
    _: KW_ONLY
    fill: Fill | None = BLACK
    pool: int = 128
    p: float = 1.0

    def _for_evaluation(self) -> Step:
        return replace(self, p=0.0) if self.p else self

    def _for_shape_alone(self) -> Step:
        return self._for_evaluation()

    def _draws(self) -> bool:
        return self.p > 0


class Mixing(Step):
    """Mixes each finished sample with the one before it. It comes last, or just before
    `Normalize`."""


@dataclass(frozen=True, kw_only=True)
class _ByShare(Mixing):
    alpha: float = 1.0
    num_classes: int | None = None
    p: float = 1.0


@dataclass(frozen=True, kw_only=True)
class MixUp(_ByShare):
    """Blends each sample with the one before it, with probability `p`.

    A `label` becomes a float32 row with a share for each class. Objects are joined.

    alpha: each sample draws its own share from Beta(alpha, alpha).
    num_classes: needed if the labels are class indices.
    """


@dataclass(frozen=True, kw_only=True)
class CutMix(_ByShare):
    """Pastes a rectangle of the sample before into each sample, with probability `p`.

    The labels are mixed by area. `alpha` and `num_classes` are as for `MixUp`.
    """


@dataclass(frozen=True)
class CopyPaste(Mixing):
    """Pastes some instances of the sample before into each sample, with probability `p`.

    They stay where they were, and about two in three are picked. What they cover is taken from the
    sample's own masks, polygons, boxes and keypoints. It needs instance masks or polygons.
    """

    p: float = 0.5
