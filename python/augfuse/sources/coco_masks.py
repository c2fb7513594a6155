"""Draws COCO's polygons and run lengths. pycocotools trusts its input, so we check it first."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _install, _native
from augfuse.formats import MAX_PIXELS
from augfuse.sources.coco_file import RunLengths, Shape

FARTHEST_CORNER = 8  # in images' sides
LONGEST_OUTLINE = 1 << 20  # in pixels, each of which takes 80 bytes while it is drawn
# Each character of compressed counts is a digit of five bits, from the lowest, added to "0".
DIGIT_BITS, DIGIT, SIGN, GOES_ON, MOST_DIGITS = 5, 0x1F, 0x10, 0x20, 7
NOT_ITS_SIZE = "the runs of its mask do not add up to its size"

Size = tuple[int, int]


def _uncompressed(text: str) -> NDArray[np.int64]:
    codes = np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")
    if not len(codes) or (codes >> DIGIT_BITS + 1).any() or codes[-1] & GOES_ON:
        raise ValueError(NOT_ITS_SIZE)
    lasts = np.flatnonzero(codes & GOES_ON == 0)
    digits = np.diff(lasts, prepend=-1)
    if digits.max() > MOST_DIGITS:
        raise ValueError(NOT_ITS_SIZE)
    firsts = lasts + 1 - digits
    places = np.arange(len(codes)) - firsts.repeat(digits)
    counts: NDArray[np.int64] = np.add.reduceat((codes & DIGIT) << DIGIT_BITS * places, firsts)
    counts -= np.where(codes[lasts] & SIGN, 1 << DIGIT_BITS * digits, 0)
    for start in (1, 2):  # from the fourth on, each is a difference from the last of its colour
        counts[start::2] = counts[start::2].cumsum()
    return counts


def _from_runs(given: RunLengths, size: Size) -> NDArray[np.uint8]:
    if given.size != size:
        raise ValueError(f"its mask has the size {given.size}, but its image has {tuple(size)}")
    stated, (height, width) = given.counts, size
    counts = _uncompressed(stated) if isinstance(stated, str) else np.array(stated, np.int64)
    if (counts < 0).any() or counts.sum(dtype=float) != height * width:
        raise ValueError(NOT_ITS_SIZE)
    colours = (np.arange(len(counts)) % 2).astype(np.uint8)
    return colours.repeat(counts).reshape(width, height).T


def _outline_length(corners: list[float], size: Size) -> float:
    points = np.array(corners)
    if len(points) % 2 or not (np.abs(points) <= FARTHEST_CORNER * max(size)).all():
        raise ValueError("its polygon is not pairs of x and y in or near its image")
    points = points.reshape(-1, 2)
    return float(np.abs(np.diff(points, axis=0, prepend=points[-1:])).max(1).sum())


def _from_polygons(given: list[list[float]], size: Size) -> Any:
    tools = _install.require("pycocotools.mask", "Coco(masks=True)", "pycocotools")
    if sum(_outline_length(corners, size) for corners in given) > LONGEST_OUTLINE:
        raise ValueError(f"the outline of its polygons is over {LONGEST_OUTLINE:,} pixels long")
    polygons = [corners for corners in given if len(corners) >= 6]  # the others have no area
    if not polygons:
        return np.zeros(size, np.uint8)
    parts = tools.frPyObjects(polygons, *size)
    while len(parts) > 1:  # in pairs, since merging them in turn takes quadratic time
        pairs = itertools.zip_longest(parts[::2], parts[1::2], fillvalue=parts[-1])
        parts = [tools.merge(list(pair)) for pair in pairs]
    return tools.decode(parts[0])


def drawn(shape: Shape, size: Size) -> NDArray[np.uint8]:
    return _from_runs(shape, size) if isinstance(shape, RunLengths) else _from_polygons(shape, size)


def rings_of(shape: Shape, size: Size) -> list[NDArray[np.float32]]:
    """Those of run lengths follow the pixels' edges."""
    if isinstance(shape, RunLengths):
        if size[0] * size[1] > MAX_PIXELS:
            raise ValueError(f"its mask has over {MAX_PIXELS:,} pixels")
        return _native.rings_around(_from_runs(shape, size))
    if any(len(corners) % 2 for corners in shape):
        raise ValueError("its polygon is not pairs of x and y")
    with np.errstate(over="ignore"):
        return [np.array(x, np.float32).reshape(-1, 2) for x in shape if len(x) >= 6]
