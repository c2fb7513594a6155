"""COCO's JSON. Only the fields named here are built, which is what keeps a large file small."""

import codecs
import re
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from augfuse import _install
from augfuse.formats.files import MAX_SIDE
from augfuse.sources.base import LabelledSize, read_file

_install.require("msgspec", "Coco", "msgspec")

import msgspec  # noqa: E402

Id = int | str
Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE)]
NOTHING = msgspec.Raw(b"[]")
FARTHEST_CORNER = 8  # in images' sides; drawing a polygon takes memory for its whole outline


class Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    height: Side | None = None
    width: Side | None = None


class Category(msgspec.Struct):
    id: int
    name: str
    keypoints: list[str] | None = None


class Object(msgspec.Struct, gc=False):
    image_id: Id
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool | int | None = 0


class DetailedObject(Object, gc=False):
    """These stay text until their sample is read."""

    segmentation: msgspec.Raw = NOTHING
    keypoints: msgspec.Raw = NOTHING


class RunLengths(msgspec.Struct):
    size: tuple[int, int]
    counts: str | list[Annotated[int, msgspec.Meta(ge=0)]]


Kind = TypeVar("Kind", bound=Object)


class File(msgspec.Struct, Generic[Kind]):
    images: list[Image]
    categories: list[Category] = []
    annotations: list[Kind] = []


def read(path: str, is_detailed: bool) -> File[Any]:
    data = read_file(path).removeprefix(codecs.BOM_UTF8)
    kind = File[DetailedObject] if is_detailed else File[Object]
    try:
        return msgspec.json.decode(data, type=kind, strict=False)  # which takes "7" and 7.0 for 7
    except msgspec.ValidationError as error:
        raise ValueError(f"{path} is not in COCO's format: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        place = re.search(r"\(byte (\d+)\)", str(error))
        line = f", line {data.count(10, 0, int(place[1])) + 1}" if place else ""
        raise ValueError(f"{path}{line}: it is not JSON in UTF-8: {error}") from None


def keypoints_of(each: DetailedObject, count: int) -> NDArray[np.float32]:
    numbers = msgspec.json.decode(each.keypoints, type=list[float] | None, strict=False) or [0] * (
        3 * count
    )
    if len(numbers) != 3 * count:
        raise ValueError(f"its keypoints have {len(numbers)} numbers, not {count} times 3")
    return np.array(numbers, np.float32).reshape(count, 3)


def _from_runs(given: RunLengths, size: LabelledSize, tools: Any) -> Any:
    if given.size != size:
        raise ValueError(f"its mask has the size {given.size}, but its image has {tuple(size)}")
    runs = {"size": list(size), "counts": given.counts}
    # pycocotools leaves whatever was in memory after the last run.
    if isinstance(given.counts, str):
        mask = tools.decode(runs)
        if tools.encode(mask)["counts"] == given.counts.encode():
            return mask
    elif sum(given.counts) == size.height * size.width:
        return tools.decode(tools.frPyObjects(runs, *size))
    raise ValueError("the runs of its mask do not add up to its size")


def _from_polygons(given: list[list[float]], size: LabelledSize, tools: Any) -> Any:
    if any(len(x) % 2 or max(map(abs, [0, *x])) > FARTHEST_CORNER * max(size) for x in given):
        raise ValueError("its polygon is not pairs of x and y in or near its image")
    polygons = [corners for corners in given if len(corners) >= 6]  # the others have no area
    if not polygons:
        return np.zeros(size, np.uint8)
    return tools.decode(tools.merge(tools.frPyObjects(polygons, *size)))


def mask_of(each: DetailedObject, size: LabelledSize) -> Any:
    tools = _install.require("pycocotools.mask", "Coco(masks=True)", "pycocotools")
    kinds = list[list[float]] | RunLengths | None
    shape = msgspec.json.decode(each.segmentation, type=kinds, strict=False)
    if not shape:
        raise ValueError("it has no segmentation")
    if isinstance(shape, RunLengths):
        return _from_runs(shape, size, tools)
    return _from_polygons(shape, size, tools)
