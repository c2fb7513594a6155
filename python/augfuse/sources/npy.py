"""`.npy` arrays, as views, so that a header cannot ask for more memory than its file has."""

import contextlib
import io
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray


@contextlib.contextmanager
def _damage_as_value_error() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError):
        raise
    except Exception as error:  # the header is Python source, whose parsers raise all kinds
        raise ValueError(f"the array's header is damaged: {error!r}") from None


def mapped(path: str) -> NDArray[Any]:
    with _damage_as_value_error():
        array: NDArray[Any] = npy.open_memmap(path, "r")
        return array


def from_bytes(data: bytes) -> NDArray[Any]:
    file = io.BytesIO(data)
    with _damage_as_value_error():
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        if min(shape, default=0) < 0:
            raise ValueError(f"the array's header is damaged: its shape is {shape}")
        values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
        return values.reshape(shape, order="F" if is_fortran else "C")
