from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def readable(values: ArrayLike) -> NDArray[Any]:
    """The array itself, or a copy if it is misaligned or in the other byte order."""
    array = np.asarray(values)
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))
