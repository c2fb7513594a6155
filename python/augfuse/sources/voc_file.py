"""One XML file in Pascal VOC's format."""

import math
from typing import NamedTuple
from xml.etree import ElementTree

from augfuse.sources.indexed import read_file

EDGES = ("xmin", "ymin", "xmax", "ymax")


class Object(NamedTuple):
    name: str
    box: list[float]  # XYXY on pixel edges
    is_difficult: bool


class Annotation(NamedTuple):
    size: tuple[int, int] | None  # height and width, if it states them
    objects: list[Object]


def _text(parent: ElementTree.Element, path: str) -> str:
    return (parent.findtext(path) or "").strip()


def _number(parent: ElementTree.Element, path: str) -> float:
    text = _text(parent, path)
    try:
        if math.isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"its {path} must be a number, but is {text[:40]!r}")


def _turned(box: list[float], degrees: float) -> list[float]:
    """CVAT gives a turned rectangle as it was before the turn. These are its bounds after."""
    left, top, right, bottom = box
    cos, sin = (abs(part(math.radians(degrees))) for part in (math.cos, math.sin))
    across = ((right - left) * cos + (bottom - top) * sin) / 2
    down = ((right - left) * sin + (bottom - top) * cos) / 2
    x, y = (left + right) / 2, (top + bottom) / 2
    return [x - across, y - down, x + across, y + down]


def _object(element: ElementTree.Element, one_based: bool | None) -> Object:
    """Only its own box is read, and not those of its parts."""
    if not (name := _text(element, "name")):
        raise ValueError("it has no name")
    left, top, right, bottom = (_number(element, f"bndbox/{edge}") for edge in EDGES)
    if left > right or top > bottom:
        raise ValueError("its bndbox ends before it starts")
    if one_based is None:
        one_based = not all("." in _text(element, f"bndbox/{edge}") for edge in EDGES)
    box = [max(left - 1, min(left, 0)), max(top - 1, min(top, 0))] if one_based else [left, top]
    box += [right, bottom]
    for attribute in element.iterfind("attributes/attribute[name='rotation']"):
        box = _turned(box, _number(attribute, "value")) if _text(attribute, "value") else box
    return Object(name, box, _text(element, "difficult").lower() in ("1", "true"))


def root_of(path: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(read_file(path).lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ValueError(f"{path} is not XML that can be read: {error}") from None


def names_in(path: str) -> set[str]:
    return {_text(element, "name") for element in root_of(path).iterfind("object")} - {""}


def read(path: str, one_based: bool | None) -> Annotation:
    root = root_of(path)
    if root.tag.lower() != "annotation":
        raise ValueError(f"{path} is not in Pascal VOC's format: it holds <{root.tag[:40]}>")
    objects = []
    for number, element in enumerate(root.iterfind("object"), 1):
        try:
            objects.append(_object(element, one_based))
        except ValueError as error:
            raise ValueError(f"{path}, object {number}: {error}") from None
    try:
        size = int(_number(root, "size/height")), int(_number(root, "size/width"))
    except ValueError:
        size = 0, 0  # as tools also write where they do not know it
    return Annotation(size if min(size) > 0 else None, objects)
