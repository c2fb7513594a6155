"""Tells whether a dataset has changed since its workers copied it."""

import hashlib
from typing import Any

MOST_BYTES = 64 << 20  # past this, starting workers anew is quicker than looking for a change


class _Digest:
    """A file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        self.hash, self._size = hashlib.sha256(), 0

    def write(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > MOST_BYTES:
            raise OverflowError
        self.hash.update(data)


def digest_of(dataset: Any) -> bytes | None:
    """Of all that pickling it would write. None if that fails, or is too much."""
    import cloudpickle  # it also follows the globals that a script's own classes use

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if isinstance(size := getattr(value, "nbytes", 0), int) and size > MOST_BYTES:
                raise OverflowError  # before a mapped array is read whole
            return super().reducer_override(value)

    digest = _Digest()
    try:
        Pickler(digest, protocol=4).dump(dataset)
    except Exception:  # a dataset's own `__getstate__` may raise anything
        return None
    return digest.hash.digest()
