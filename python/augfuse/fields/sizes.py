"""What a sample may say of the size of its image."""

from typing import Any, NamedTuple

import numpy as np

from augfuse.fields.polygons import PolygonMasks


class LabelledSize(NamedTuple):
    """The size of the image that a sample's labels were made for. The loader holds it to that."""

    height: int
    width: int


class AssumedSize(LabelledSize):
    """The labels were stored as shares of the image, so they can be scaled to another size. The
    tools that write such labels turn an image upright first."""


class UnstatedSize(LabelledSize):
    """The labels state no size, so this is the file's own, upright. It settles nothing."""


def rescale_shares(record: dict[Any, Any], assumed: AssumedSize, size: tuple[int, int]) -> None:
    """Gives the labels of a `Yolo` sample the places that their shares have at another size."""
    factors = np.divide(size, assumed)[::-1]
    record["boxes"] = record["boxes"] * np.tile(factors, 2)
    if "rotated_boxes" in record:
        record["rotated_boxes"] = record["rotated_boxes"] * factors
    if "keypoints" in record:
        points = record["keypoints"] = record["keypoints"].copy()
        points[..., :2] = (points[..., :2] + 0.5) * factors - 0.5
    if "polygons" in record:
        record["polygons"] = [ring * factors for ring in record["polygons"]]
    if isinstance(masks := record.get("masks"), PolygonMasks):
        record["masks"] = PolygonMasks([ring * factors for ring in masks.polygons], size)
