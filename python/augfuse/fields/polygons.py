"""Polygons as users give them, and as one array of points that the native library takes.

In that array (NaN, 0) ends a ring, and (NaN, 1) an object.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse.transforms import Compose

END_OF_RING, END_OF_OBJECT = np.array([[[np.nan, 0]], [[np.nan, 1]]], np.float32)
FORMS = "for each object, a ring of shape (points, 2) or a list of rings"


def _on_host(value: Any) -> NDArray[Any]:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _is_a_ring(value: Any) -> bool:
    """It is (x, y) pairs, or those end to end as COCO has them. No ring is a single pair."""
    if hasattr(value, "ndim"):
        return bool(value.ndim < 3)
    return len(value) > 0 and (np.ndim(value[0]) == 0 or np.shape(value[0]) == (2,))


def _points_of(ring: Any) -> NDArray[Any]:
    points = ring if type(ring) is np.ndarray else _on_host(ring)
    if points.ndim == 2 and points.shape[1] == 2:
        return points
    is_paired = points.ndim == 1 or points.shape[1:] == (1, 2)  # the second is OpenCV's
    if not is_paired or points.size % 2:
        raise ValueError(f"a ring has shape {points.shape}")
    return points.reshape(-1, 2)


def _is_packed(value: Any) -> bool:
    is_points = type(value) is np.ndarray and value.shape[1:] == (2,)
    return is_points and (len(value) == 0 or bool(np.isnan(value[-1, 0]) and value[-1, 1] == 1))


def packed(polygons: Any, path: str) -> tuple[NDArray[Any], bool]:
    """Also whether any object is a list of rings."""
    if isinstance(polygons, PolygonMasks):
        polygons = polygons.polygons
    if _is_packed(polygons):
        return polygons, False
    parts, is_nested = [END_OF_RING[:0]], False
    try:
        if getattr(polygons, "ndim", 3) < 3 and len(polygons) and polygons.shape[-1] == 2:
            raise ValueError(f"it has shape {tuple(polygons.shape)}")
        for each in polygons:
            is_contour = getattr(each, "shape", ())[1:] == (1, 2)
            if is_contour or _is_a_ring(each):
                parts += [_points_of(each), END_OF_OBJECT]
                continue
            is_nested = is_nested or len(each) > 0
            parts += [part for ring in each for part in (_points_of(ring), END_OF_RING)]
            parts.append(END_OF_OBJECT)
        is_precise = any(part.dtype == np.float64 for part in parts)
        return np.concatenate(parts, dtype=np.float64 if is_precise else np.float32), is_nested
    except (TypeError, ValueError, KeyError) as error:
        raise ValueError(f"{path!r} must have, {FORMS}, but {error}") from None


def count_of(points: NDArray[Any]) -> int:
    """How many objects it holds."""
    return int(np.count_nonzero(np.isnan(points[:, 0]) & (points[:, 1] == 1)))


class Rings(NamedTuple):
    """Where each object's rings lie among the points."""

    spans: list[list[slice]]
    is_nested: bool

    @classmethod
    def of(cls, points: Any, is_nested: bool) -> "Rings":
        points = _on_host(points).reshape(-1, 2)
        ends = np.flatnonzero(np.isnan(points[:, 0]))
        spans: list[list[slice]] = [[]]
        start = 0
        for end, ends_object in zip(ends.tolist(), points[ends, 1].tolist(), strict=True):
            if end > start:
                spans[-1].append(slice(start, end))
            if ends_object == 1:
                spans.append([])
            start = end + 1
        return cls(spans[:-1], is_nested)

    def split(self, points: Any) -> list[Any]:
        """In the form that they were given, but that several rings always make a list."""
        return [
            [points[span] for span in spans]
            if self.is_nested or len(spans) > 1
            else points[spans[0] if spans else slice(0)]
            for spans in self.spans
        ]


@dataclass(frozen=True, eq=False)
class PolygonMasks:
    """Instance masks that are given as polygons. A recipe moves those, and then draws the masks at
    its output's size, which is faster and has smoother edges than moving masks would.

    polygons: for each object, a ring of shape (points, 2) or a list of rings, on pixel edges.
    size: the image's height and width, which only `numpy.asarray` needs to draw them unmoved.
    """

    polygons: Sequence[Any]
    size: tuple[int, int] | None = None

    def __len__(self) -> int:
        return len(self.polygons)

    def __iter__(self) -> Iterator[NDArray[np.uint8]]:
        return iter(np.asarray(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self.size is None:
            raise ValueError("PolygonMasks needs a size to be drawn without a recipe")
        blank = np.broadcast_to(np.uint8(0), self.size)
        return np.asarray(Compose([])(blank, masks=self)["masks"], dtype)
