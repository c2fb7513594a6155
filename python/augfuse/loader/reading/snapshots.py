"""A dataset may fill the same containers and arrays again before their batch is made."""

import weakref
from collections import deque
from typing import Any

import numpy as np

from augfuse.calls.pictures import as_array
from augfuse.fields import kinds
from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.sources.arrow_rows import IMAGE_PARTS, with_files

MOST_COPIED_BYTES = 1 << 20  # of one array; copying a large scene would cost more than its crop
WATCHED_ARRAYS, PROBED_VALUES = 8, 61


def _probe(array: Any) -> bytes:
    """A few values from all over it."""
    values = as_array(array)
    return values.flat[:: values.size // PROBED_VALUES + 1].tobytes()


class Snapshots:
    """Copies small arrays, since a tensor that is a view would also take all of its storage out of
    a worker. It only watches the latest large ones."""

    def __init__(self) -> None:
        self._watched: deque[tuple[weakref.ref[Any], bytes]] = deque(maxlen=WATCHED_ARRAYS)

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshots, ()

    def of(self, item: Any) -> Any:
        for reference, probe in self._watched:
            if (array := reference()) is not None and _probe(array) != probe:
                self._watched.clear()
                raise SettingsAtFault(
                    "the dataset has written into an array that it gave for an earlier sample, "
                    "which the loader may not have read yet; let it return a copy"
                )
        return self._copied(item)

    def _copied(self, value: Any) -> Any:
        kind = type(value)
        if kind in (bytes, int, float, str):
            return value
        if kind is dict and value.keys() == IMAGE_PARTS:  # as Hugging Face gives a file
            return with_files(value)
        if kind is dict:
            return {key: self._copied(item) for key, item in value.items()}
        if kind in (list, tuple):
            return kind(map(self._copied, value))
        if kind is not np.ndarray and not kinds.is_tensor(value):
            return value
        if value.nbytes <= MOST_COPIED_BYTES:
            return value.copy("K") if kind is np.ndarray else value.clone()
        if value.flags.writeable if kind is np.ndarray else value.is_cpu:
            self._watched.append((weakref.ref(value), _probe(value)))
        return value
