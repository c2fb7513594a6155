"""COCO's JSON. Records are decoded one by one, so that an odd one spoils no other."""

import codecs
import math
import re
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _install

_install.require("msgspec", "Coco", "msgspec")

import msgspec  # noqa: E402
from msgspec import Raw as Raw  # noqa: E402

Id = int | str
Flag = bool | int | None
NOTHING, OPENS_A_RECORD = Raw(b"[]"), ord("{")
EMPTY = re.compile(rb"[\[\]\s]*\Z|null|\{\s*\}")
# Python writes these numbers, which JSON does not have. Strings are matched to pass over them.
STRING_OR_NOT_FINITE = re.compile(rb'("(?:[^"\\]|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str | None = None
    coco_url: Any = None  # LVIS has no other name
    height: int | None = None
    width: int | None = None


class Category(msgspec.Struct):
    id: Id
    name: Any = None
    keypoints: Any = None


class Owned(msgspec.Struct, gc=False):
    """What may be left of an annotation that cannot be decoded."""

    image_id: Id


class Named(msgspec.Struct, gc=False):
    """The same, of an image."""

    id: Id


class Object(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    iscrowd: Flag = 0
    ignore: Flag = 0
    segmentation: Raw = NOTHING
    keypoints: Raw = NOTHING
    attributes: Any = None  # CVAT writes them for every object

    @property
    def has_runs(self) -> bool:
        return memoryview(self.segmentation)[0] == OPENS_A_RECORD

    @property
    def has_shape(self) -> bool:
        return not EMPTY.match(memoryview(self.segmentation))

    @property
    def degrees(self) -> float:
        """CVAT gives a turned rectangle as it was before the turn, with the angle clockwise."""
        given = self.attributes.get("rotation") if isinstance(self.attributes, dict) else None
        return given if isinstance(given, float) and given and not self.has_shape else 0

    def corners(self) -> NDArray[np.float64]:
        """Of its rectangle."""
        x, y, width, height = box_of(self)
        cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
        around = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (width / 2, height / 2)
        corners: NDArray[np.float64] = around @ [[cos, sin], [-sin, cos]]
        return np.add(corners, (x + width / 2, y + height / 2))


class RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[Annotated[int, msgspec.Meta(ge=0, le=2**32)]]


Shape = list[list[float]] | RunLengths


class File(msgspec.Struct):
    images: list[Raw]
    categories: list[Category] = []
    annotations: list[Raw] | None = None
    licenses: Any = None

    @property
    def is_datumaros(self) -> bool:
        return bool(self.licenses == [{"name": "", "id": 0, "url": ""}])


def _decoder(kind: Any) -> Any:
    """Its faults are ValueErrors. It takes "7" and 7.0 for 7."""
    return msgspec.json.Decoder(kind, strict=False).decode


_file, _shape = _decoder(File), _decoder(list[list[float] | float] | RunLengths)
_numbers = _decoder(list[float | None] | None)
image_from, named_from, object_from, owned_from = map(_decoder, (Image, Named, Object, Owned))


def _decoded(data: bytes) -> File:
    try:
        file: File = _file(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        file = _file(STRING_OR_NOT_FINITE.sub(lambda found: found[1] or b"null", data))
    return file


def read(path: str, data: bytes) -> File:
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return _decoded(data)
    except msgspec.ValidationError as error:
        raise ValueError(f"{path} is not in COCO's format: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        place = re.search(r"\(byte (\d+)\)", str(error))
        line = f", line {data.count(10, 0, int(place[1])) + 1}" if place else ""
        raise ValueError(f"{path}{line}: it is not JSON in UTF-8: {error}") from None


def point_count(each: Object) -> int:
    """Without decoding them."""
    return (bytes(each.keypoints).count(b",") + 1) // 3


def keypoints_of(each: Object, count: int) -> NDArray[np.float32]:
    """A point with a missing number is not labelled, which COCO writes as zeros."""
    numbers = _numbers(each.keypoints) or [0] * (3 * count)
    if len(numbers) != 3 * count:
        raise ValueError(f"its keypoints have {len(numbers)} numbers, not {count} times 3")
    with np.errstate(over="ignore"):
        points = np.array(numbers, np.float32).reshape(count, 3)
    points[~np.isfinite(points).all(1)] = 0
    return points


def box_of(each: Object) -> list[float]:
    """As XYWH. Where it has none, as in files of faces, its polygons or keypoints give one."""
    if each.bbox:
        if len(each.bbox) != 4:
            raise ValueError(f"its bbox has {len(each.bbox)} numbers, not 4")
        return each.bbox
    if each.has_shape and isinstance(shape := shape_of(each), list):
        points = np.concatenate([np.reshape(polygon, (-1, 2)) for polygon in shape])
    else:
        points = keypoints_of(each, point_count(each))
        points = points[points[:, 2] > 0, :2]
    if not len(points):
        raise ValueError("it has no bbox")
    return [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()]


def shape_of(each: Object) -> Shape:
    """A rectangle has no segmentation, so it gives its own outline."""
    if not each.has_shape:
        return [each.corners().ravel().tolist()]
    shape = _shape(each.segmentation)
    if isinstance(shape, RunLengths):
        return shape
    polygons = [part for part in shape if isinstance(part, list)]
    if 0 < len(polygons) < len(shape):
        raise ValueError("its segmentation mixes numbers and polygons")
    return polygons or [shape]
