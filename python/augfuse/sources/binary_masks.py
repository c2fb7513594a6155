"""Black-and-white masks, which mean the same however they were saved: JPEG, 1-bit, RGB or grey."""

import contextlib
import io
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.formats import png
from augfuse.formats.libraries import library
from augfuse.formats.orientation import ORIENTATION_TAG
from augfuse.transforms import Compose

WHITE = 255
ENOUGH_VOTES, MOST_SURVEYED = 15, 256  # the masks of a scan's slices are mostly blank
NOISE = 32  # that JPEG adds near an edge
BLOT = 5  # a square of this side that is neither black nor white is no edge
SOFT_LEVELS = 8  # more than this many classes do not all keep to thin lines
OPENING_BYTES = 32  # which hold a PNG's header

# "white" is 0 and 255, "noisy" the same as JPEG leaves it, and "soft" the same with grey edges.
# "bit" and "palette" look black and white, but store 0 and 1.
Kind = Literal["blank", "white", "noisy", "soft", "bit", "palette", "classes"]
# The file of a sample's mask, or at least so many of its first bytes. Empty if it has none.
ReadMask = Callable[[int, int | None], bytes]


def _has_a_blot(where: NDArray[np.bool_]) -> bool:
    for _ in range(BLOT - 1):
        where = where[1:] & where[:-1]
        where = where[:, 1:] & where[:, :-1]
    return bool(where.any())


class _Mask(NamedTuple):
    header: formats.Header
    raster: formats.Raster
    # Of each pixel's colours, as they are stored.
    least: NDArray[Any]
    most: NDArray[Any]

    @classmethod
    def of(cls, data: bytes) -> "_Mask":
        header, raster = formats.read_header(data), formats.decode(data)
        bands = raster.samples.shape[2] - raster.has_alpha
        planes = np.ascontiguousarray(np.moveaxis(raster.samples[..., :bands], 2, 0))
        return cls(header, raster, planes.min(0), planes.max(0))

    def lies_in_alpha(self) -> bool:
        """Whether its alpha shows a shape that its colours do not."""
        if not self.raster.has_alpha:
            return False
        is_shown = self.raster.samples[..., -1] > 0
        return bool(is_shown.any() and not is_shown.all() and (is_shown != (self.most > 0)).any())

    def kind(self) -> Kind:
        raster, least, most = self.raster, self.least, self.most
        if most.dtype == bool:
            return "bit" if most.any() else "blank"
        if most.dtype != np.uint8 or raster.model not in ("grey", "rgb", "palette"):
            return "classes"
        if self.lies_in_alpha():
            return "classes"
        if raster.palette is not None:
            return self._palette_kind(raster.palette)
        if not ((most > 0) & (least < WHITE)).any():
            return "white" if most.any() else "blank"
        between = (most >= NOISE) & (least <= WHITE - NOISE)
        if least.max() <= WHITE // 2 or _has_a_blot(between):
            return "classes"
        if self.header.format == "JPEG":
            return "noisy"
        return "soft" if len(np.unique(most[between])) > SOFT_LEVELS else "classes"

    def _palette_kind(self, palette: NDArray[Any]) -> Kind:
        used = np.flatnonzero(np.bincount(self.most.ravel()))
        colours = palette.take(used, axis=0, mode="clip")[:, :3]
        if not ((colours == 0).all(1) | (colours == WHITE).all(1)).all():
            return "classes"
        return "white" if used[-1] == WHITE and set(used) <= {0, WHITE} else "palette"

    def foreground(self, kind: Kind) -> NDArray[np.bool_]:
        if kind == "palette":
            return self.raster.as_image(1)[..., 0] > 0
        return self.most > WHITE // 2 if kind in ("noisy", "soft") else self.most != 0

    def saved(self, pixels: NDArray[np.uint8]) -> bytes:
        """As a file again, which keeps its orientation for the loader to judge."""
        pillow, file = library("PIL.Image"), io.BytesIO()
        exif = pillow.Exif()
        exif[ORIENTATION_TAG] = self.header.orientation
        pillow.fromarray(pixels).save(file, "PNG", compress_level=1, exif=exif)
        return file.getvalue()


def _spread(count: int) -> Iterable[int]:
    """Indices in an order of which any start is spread over them all."""
    places = np.linspace(0, count - 1, min(count, MOST_SURVEYED)).astype(int).tolist()
    return (index for first in range(16) for index in places[first::16])


def _surveyed_white(read: ReadMask, count: int) -> int | None:
    """The number for white, if most masks are black and white."""
    votes = Counter[Kind]()
    for index in _spread(count):
        with contextlib.suppress(ValueError, OSError):  # reported when its sample is loaded
            if (kind := _Mask.of(read(index, None)).kind()) not in ("blank", "palette"):
                votes[kind] += 1
        if votes.total() == ENOUGH_VOTES or votes["classes"] > ENOUGH_VOTES // 2:
            break
    if 2 * votes["classes"] >= votes.total():
        return None
    return WHITE if votes.keys() - {"bit", "classes"} else 1


class BinaryMasks:
    """Gives all the masks of a black-and-white dataset one band, and one number for white."""

    def __init__(self, binary: bool | None, read: ReadMask, count: int) -> None:
        self._is_asked_for = bool(binary)
        self._white = _surveyed_white(read, count) if binary is None else 1 if binary else None

    @property
    def settings(self) -> tuple[object, ...]:
        return self._white, self._is_asked_for

    def _is_plain(self, data: bytes) -> bool:
        """Whether its header shows that it needs no change."""
        bits = 8 if self._white == WHITE else 1
        return not self._is_asked_for and png.is_grey(data, bits)

    def uniform(self, data: bytes) -> bytes:
        if self._white is None or self._is_plain(data):
            return data
        mask = _Mask.of(data)
        kind = mask.kind()
        if kind == "classes":
            is_exact = mask.header.format != "JPEG" and not mask.lies_in_alpha()
            if not is_exact or (mask.header.bands > 1 and not self._is_asked_for):
                raise ValueError(
                    "its mask is not black and white; save it so, or pass binary=False to keep "
                    "the numbers that every mask stores"
                )
            if not self._is_asked_for:
                return data
        if kind == "soft" and self._white == WHITE:
            return mask.saved(mask.most)
        return mask.saved(mask.foreground(kind) * np.uint8(self._white))

    def facts(self, read: ReadMask, count: int) -> tuple[object, ...]:
        """For a fingerprint. There are none if every mask stays as it is stored."""
        if self._white is None:
            return ()
        for index in range(count):
            with contextlib.suppress(OSError):
                if (start := read(index, OPENING_BYTES)) and not self._is_plain(start):
                    return ("binary", self._white, self._is_asked_for)
        return ()

    def check_recipe(self, recipe: Compose, source: str) -> None:
        is_a_mask = recipe.field_roles.get("mask", "mask") == "mask"
        if is_a_mask and self._white == WHITE == recipe.options["mask_fill"]:
            raise ValueError(
                f"the masks are black and white, so their objects are {WHITE}, but the recipe pads "
                f"masks with mask_fill={WHITE}. Pass {source}(binary=True) to get masks of 0 and "
                f"1, or binary=False if {WHITE} is the class to ignore"
            )
