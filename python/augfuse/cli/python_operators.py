"""The operators in NumPy and OpenCV, as one would write them for DALI's `python_function`.

The demo and the benchmarks time augfuse against these. Each takes one uint8 HWC image.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _install

cv2 = _install.require("cv2", "The comparison with PythonFunction", "opencv-python-headless")

Array = NDArray[Any]
BAND_ROWS = 16  # keeps the temporaries in the cache


def spline_maps(
    src: Array, dst: Array, height: int, width: int, band_rows: int = BAND_ROWS
) -> Array:
    """The x and y maps for `cv2.remap`, from points in the normalized frame."""
    count = len(dst)
    squares = np.square(dst[:, None] - dst, dtype=np.float64).sum(-1)
    system = np.zeros((count + 3, count + 3))
    system[:count, :count] = squares * np.log(squares + 1e-30)
    system[:count, count:] = np.c_[dst, np.ones(count)]
    system[count:, :count] = system[:count, count:].T
    targets = ((src + 1.0) * (width, height) - 1) / 2
    weights = np.linalg.solve(system, np.r_[targets, np.zeros((3, 2))]).astype(np.float32)

    x, y = (((2 * np.arange(n) + 1) / n - 1).astype(np.float32) for n in (width, height))
    knots = dst.astype(np.float32)
    across = np.square(x - knots[:, :1])[:, None] + np.float32(1e-30)
    down = np.square(y - knots[:, 1:])[:, :, None]
    maps = np.empty((2, height, width), np.float32)
    for top in range(0, height, band_rows):
        rows = slice(top, top + band_rows)
        terms = across + down[:, rows]
        terms *= np.log(terms)
        maps[:, rows] = (weights[:count].T @ terms.reshape(count, -1)).reshape(2, -1, width)
    by_x, by_y, constant = weights[count:, :, None, None]
    maps += by_x * x + constant
    maps += by_y * y[:, None]
    return maps


def thin_plate_spline(image: Array, src: Array, dst: Array) -> Array:
    map_x, map_y = spline_maps(src, dst, *image.shape[:2])
    warped: Array = cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR)
    return warped


def gamma(image: Array, exponent: Array) -> Array:
    table = np.rint(255 * (np.arange(256) / 255) ** exponent).astype(np.uint8)
    corrected: Array = cv2.LUT(image, table)
    return corrected


def quarters(image: Array) -> tuple[Array, ...]:
    y, x = image.shape[0] // 2, image.shape[1] // 2
    tiles = image[:y, :x], image[:y, x:], image[y:, :x], image[y:, x:]
    return tuple(map(np.ascontiguousarray, tiles))
