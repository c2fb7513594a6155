"""The one reading of orientation, and the one way to apply it. The numbers are EXIF's, 1 to 8."""

import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

UPRIGHT = 1
ORIENTATION_TAG = 274
SHORT, LONG = 3, 4  # TIFF's types
EXIF_PREFIX = b"Exif\0\0"
XMP_ORIENTATION = re.compile(rb'tiff:Orientation(?:="|>)([0-9])')


class Turn(NamedTuple):
    """From stored to upright pixels, in this order."""

    transposes: bool
    flips_rows: bool
    flips_columns: bool


TURNS = {
    1: Turn(False, False, False),
    2: Turn(False, False, True),
    3: Turn(False, True, True),
    4: Turn(False, True, False),
    5: Turn(True, False, False),
    6: Turn(True, False, True),
    7: Turn(True, True, True),
    8: Turn(True, True, False),
}


def is_transposed(orientation: int) -> bool:
    """Whether rows become columns."""
    return orientation > 4


def orient(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Turns and mirrors stored HW or HWC pixels upright."""
    turn = TURNS[orientation]
    if turn.transposes:
        pixels = pixels.swapaxes(0, 1)
    if turn.flips_rows:
        pixels = pixels[::-1]
    if turn.flips_columns:
        pixels = pixels[:, ::-1]
    return np.ascontiguousarray(pixels)


def inverse(orientation: int) -> int:
    """The orientation that undoes this one. Only the quarter turns do not undo themselves."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def exif_entry(exif: bytes) -> tuple[int | None, int]:
    """The orientation in an EXIF block, if any, and its type. Broken metadata says nothing."""
    while exif.startswith(EXIF_PREFIX):
        exif = exif[len(EXIF_PREFIX) :]
    if exif.startswith((b"II", b"MM")):
        order = "<" if exif.startswith(b"II") else ">"
        try:
            (directory,) = struct.unpack_from(order + "I", exif, 4)
            (count,) = struct.unpack_from(order + "H", exif, directory)
            for at in range(directory + 2, directory + 2 + 12 * count, 12):
                tag, kind = struct.unpack_from(order + "HH", exif, at)
                if tag == ORIENTATION_TAG:
                    code = {SHORT: "H", LONG: "I"}.get(kind, "B")
                    return struct.unpack_from(order + code, exif, at + 8)[0], kind
        except struct.error:
            pass
    return None, SHORT


def exif_from_text(profile: str) -> bytes:
    """ImageMagick keeps a PNG's EXIF as hexadecimal text under three lines of heading."""
    digits = re.sub("[^0-9a-fA-F]", "", profile.split("\n", 3)[-1])
    return bytes.fromhex(digits[: len(digits) // 2 * 2])


def read_tag(in_exif: int | None, xmp: bytes) -> int | None:
    """A file's orientation, if it has a valid one. XMP counts only where EXIF has none."""
    if in_exif is None and (found := XMP_ORIENTATION.search(xmp)):
        in_exif = int(found[1])
    return in_exif if in_exif in TURNS else None


def from_display_matrix(matrix: Sequence[int]) -> int:
    """The orientation nearest to a video's 3x3 matrix, which maps a stored (x, y, 1) row."""
    x_to_x, x_to_y, _, y_to_x, y_to_y = matrix[:5]
    if abs(x_to_y) + abs(y_to_x) > abs(x_to_x) + abs(y_to_y):
        turn = Turn(True, x_to_y < 0, y_to_x < 0)
    else:
        turn = Turn(False, y_to_y < 0, x_to_x < 0)
    return next(orientation for orientation in TURNS if TURNS[orientation] == turn)
