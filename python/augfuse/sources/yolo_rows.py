"""The rows of YOLO's label files. Each gives a class and a box, and may hold more."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse.sources.indexed import read_file

SLACK = 0.01  # past 0 and 1, which rounding leaves
OVERHANG = 0.5  # past 0 and 1, where the corners of a turned box may lie
BOX = 4  # numbers
VISIBILITIES, VISIBLE = {0, 1, 2}, 2
SURVEYED_ROWS = 500
NOT_A_ROW = (
    "it must be five numbers parted by spaces (class, centre x, centre y, width and height), or a "
    "class and a polygon or a pose"
)

RowKind = Literal["polygons", "poses"]
Numbers = list[float]


class LongRows(NamedTuple):
    """What a dataset's rows hold when they have more than a box and a confidence."""

    kind: RowKind | None  # if anything tells
    pose_length: int | None = None  # if it is stated, without the class
    has_visibilities: bool = False  # by which its poses were told


def lines_of(path: str, data: bytes) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    for number, line in enumerate(data.decode("utf-8-sig", errors="replace").splitlines(), 1):
        if "\ufffd" in line or "\0" in line:
            raise ValueError(f"{path}, line {number}: it is not UTF-8 text; save it as that")
        if line.strip():
            yield number, line.strip()


def numbers_of(line: str) -> Numbers:
    try:
        row = [float(word) for word in line.split()]
    except ValueError:
        raise ValueError(NOT_A_ROW) from None
    if len(row) <= BOX:
        raise ValueError(NOT_A_ROW)
    return row


def _are_shares(numbers: Numbers, slack: float) -> bool:
    return all(-slack <= number <= 1 + slack for number in numbers)


def _visibilities(numbers: Numbers) -> Numbers:
    """If it is a box, triples that end in 0, 1 or 2, and perhaps a confidence. Else empty."""
    flags = numbers[BOX + 2 :: 3]
    return flags if (len(numbers) - BOX) % 3 < 2 and VISIBILITIES.issuperset(flags) else []


def _is_turned_box(numbers: Numbers) -> bool:
    if len(numbers) not in (8, 9):
        return False
    first, second, third, fourth = np.reshape(numbers[:8], (4, 2))
    return bool(np.abs(first + third - second - fourth).max() < 1e-3)


def _may_be_a_pose(numbers: Numbers) -> bool:
    """Whether it starts with a box in the image, which holds half of the points that follow."""
    centre, reach = np.array(numbers[:2]), np.array(numbers[2:BOX]) / 2
    if (np.abs(centre - 0.5) + reach > 0.5 + 5 * SLACK).any() or _is_turned_box(numbers):
        return False
    for width in (2, 3):
        count, rest = divmod(len(numbers) - BOX, width)
        if count and rest < 2:
            points = np.reshape(numbers[BOX : BOX + count * width], (count, width))[:, :2]
            is_inside = (np.abs(points - centre) <= 1.1 * reach + SLACK).all(1)
            if (is_inside | (points <= 0).all(1)).mean() >= 0.5:  # zeros are not labelled
                return True
    return False


def _is_a_pose(numbers: Numbers) -> bool:
    """A polygon that touches the border has zeros and ones too, but few among other numbers."""
    flags = _visibilities(numbers)
    are_many = len(flags) > 3 and not VISIBILITIES.issuperset(numbers)
    return VISIBLE in flags or are_many or (bool(flags) and _may_be_a_pose(numbers))


def _long_rows_in(paths: Iterable[str]) -> Iterator[Numbers]:
    for path in paths:
        with contextlib.suppress(ValueError, OSError):  # reported when its sample is loaded
            for _, line in lines_of(path, read_file(path)):
                numbers = numbers_of(line)[1:]
                if is_long(numbers) and all(map(math.isfinite, numbers)):
                    yield numbers


def surveyed(paths: Iterable[str], is_described: bool) -> LongRows:
    """From many rows, since one alone may fit both kinds.

    is_described: there is a data.yaml without kpt_shape, which a dataset of poses would state.
    """
    rows = list(islice(_long_rows_in(paths), SURVEYED_ROWS))
    if 2 * sum(map(_is_a_pose, rows)) > len(rows):
        return LongRows("poses", has_visibilities=True)
    lengths = Counter(len(row) for row in rows if _may_be_a_pose(row))  # poses are equally long
    is_doubtful = 2 * max(lengths.values(), default=0) > len(rows)
    return LongRows(None if is_doubtful and not is_described else "polygons")


def _bounds(numbers: Numbers, corners: Numbers) -> Numbers:
    if not _are_shares(numbers, OVERHANG):
        raise ValueError("its polygon must be in shares of the image, from 0 to 1, not in pixels")
    xs, ys = corners[::2], corners[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]


def _corners(numbers: Numbers) -> Numbers:
    x, y, width, height = numbers[:BOX]
    if not _are_shares([x, y, width, height], SLACK):
        raise ValueError("its box must be in shares of the image, from 0 to 1, not in pixels")
    if width < 0 or height < 0:
        raise ValueError("its width or height is negative")
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def is_long(numbers: Numbers) -> bool:
    return len(numbers) > BOX + 1


class Shapes(NamedTuple):
    """What one row holds, in shares of the image."""

    box: Numbers  # as XYXY
    ring: Numbers  # x and y in turn; none unless it is a polygon
    pose: Numbers  # what follows the box; none unless it is a pose

    @property
    def outline(self) -> Numbers:
        left, top, right, bottom = self.box
        return self.ring or [left, top, right, top, right, bottom, left, bottom]


def short_row(numbers: Numbers) -> Shapes:
    box = _corners(numbers)
    if not _are_shares(numbers[BOX:], 0):
        raise ValueError(
            "its sixth number is no confidence from 0 to 1. Remove it if it is a track's id; if it "
            "is an angle, write the four corners instead"
        )
    return Shapes(box, [], [])


def long_row(numbers: Numbers, long_rows: LongRows) -> Shapes:
    kind, length, has_visibilities = long_rows
    flags = _visibilities(numbers)
    if VISIBLE in flags:  # which no share of an image is
        kind = "poses"
    if kind is None or (has_visibilities and not flags):
        raise ValueError(
            'it may be a polygon, or a box and keypoints; pass rows="polygons" or rows="poses", '
            "or give kpt_shape in a data.yaml"
        )
    if length is not None and len(numbers) not in (length, length + 1):
        raise ValueError(f"it has {len(numbers) + 1} numbers, but kpt_shape asks for {length + 1}")
    if kind == "poses":
        return Shapes(_corners(numbers), [], numbers[BOX:])
    corners = numbers[: len(numbers) // 2 * 2]  # an odd one out is a confidence
    return Shapes(_bounds(numbers, corners), corners, [])


def surveyed_pose(paths: Iterable[str]) -> tuple[int, int]:
    """How many keypoints the rows have, and how many numbers each."""
    rows = list(islice(_long_rows_in(paths), SURVEYED_ROWS))
    if not rows:
        raise ValueError("no row of its labels has keypoints")
    length = Counter(map(len, rows)).most_common(1)[0][0] - BOX
    width = 3 if 2 * sum(bool(_visibilities(row)) for row in rows) > len(rows) else 2
    return length // width, width


def keypoints_of(pose: Numbers, shape: tuple[int, int]) -> NDArray[np.float64]:
    """With a visibility for each. One that is not labelled is all zeros, as is a bare box's."""
    count, width = shape
    points = np.zeros((count, 3))
    if not pose:
        return points
    if len(pose) - count * width not in (0, 1):
        raise ValueError(f"it does not have {count} keypoints of {width} numbers, as the others do")
    points[:, :width] = np.reshape(pose[: count * width], shape)
    if width == 2:
        points[:, 2] = VISIBLE * ((points[:, :2] >= 0).all(1) & points[:, :2].any(1))
    points[~(points[:, 2] > 0)] = 0
    if not _are_shares(points[:, :2].ravel().tolist(), OVERHANG):
        raise ValueError("its keypoints must be in shares of the image, from 0 to 1, not in pixels")
    return points
