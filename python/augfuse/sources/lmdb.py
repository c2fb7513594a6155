import math
import os
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.sources import messages
from augfuse.sources.base import PathLike, Source, path_list
from augfuse.sources.indexed import IndexedFile

CAFFE2_FIRST_BYTE = b"\x0a"  # field 1 as a message; in Caffe's Datum it is a number

# LMDB allows a process to open each database only once.
_environments: weakref.WeakValueDictionary[tuple[int, int], Any] = weakref.WeakValueDictionary()
_opening = threading.Lock()


def _open(data_file: str) -> Any:
    lmdb = _install.require("lmdb", "Lmdb", "lmdb")
    status = os.stat(data_file)
    with _opening:
        environment = _environments.get((status.st_dev, status.st_ino))
        if environment is None:
            environment = lmdb.open(
                data_file, subdir=False, readonly=True, lock=False, readahead=False
            )
            _environments[status.st_dev, status.st_ino] = environment
    # Reading past the end of the mapping would kill the process.
    if (environment.info()["last_pgno"] + 1) * environment.stat()["psize"] > status.st_size:
        raise ValueError(f"{data_file} is truncated")
    return environment


class Lmdb(Source):
    """An LMDB of Caffe's `Datum` or Caffe2's `TensorProtos`, in the order of its keys.

    Both store unencoded colour pixels as BGR, which `bgr` turns into RGB.
    """

    def __init__(self, path: PathLike, *, bgr: bool = True) -> None:
        (given,) = path_list(path)
        self._file = os.path.join(given, "data.mdb") if os.path.isdir(given) else given
        self._bgr, self._indexed = bgr, [IndexedFile(self._file)]
        try:
            self._environment = _open(self._file)
            with self._environment.begin() as transaction:
                self._keys = list(transaction.cursor().iternext(values=False))
        except _install.require("lmdb", "Lmdb", "lmdb").Error as error:
            raise ValueError(f"{self._file} is not a readable LMDB: {error}") from None
        if not self._keys:
            raise ValueError(f"{self._file} holds no records")

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_environment"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _environment=_open(state["_file"]))

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, index: int) -> dict[str, Any]:
        self._indexed[0].require_unchanged()  # first, since a shorter file would kill the process
        with self._environment.begin() as transaction:
            data = transaction.get(self._keys[index], b"")
        sample = _from_caffe2(data) if data.startswith(CAFFE2_FIRST_BYTE) else _from_caffe(data)
        if self._bgr and np.ndim(image := sample["image"]) == 3 and image.shape[2] == 3:
            sample["image"] = image[..., ::-1]
        return sample

    def name(self, index: int) -> str:
        return f"{self._file}, key {self._keys[index].decode(errors='backslashreplace')!r}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        return [self._file], self._bgr


def _pixels(data: bytes, floats: Any, shape: Any) -> Any:
    values = np.frombuffer(data, np.uint8) if data else np.array(floats, np.float32)
    if min(shape, default=0) < 1:
        raise ValueError("the record holds neither an encoded image nor the shape of one")
    return values.reshape(shape)


def _from_caffe(data: bytes) -> dict[str, Any]:
    datum = messages.parse("Datum", data)
    label = {"label": datum.label} if datum.HasField("label") else {}
    shape = datum.channels, datum.height, datum.width
    # Older writers have no flag for an encoded image.
    is_unmarked = not datum.HasField("encoded") and len(datum.data) not in (0, math.prod(shape))
    if datum.encoded or is_unmarked:
        return {"image": datum.data, **label}
    return {"image": _pixels(datum.data, datum.float_data, shape).transpose(1, 2, 0), **label}


def _from_caffe2(data: bytes) -> dict[str, Any]:
    image, *labels = messages.parse("TensorProtos", data).protos
    sample = {
        "image": image.string_data[0]
        if image.string_data
        else _pixels(image.byte_data, image.float_data, tuple(image.dims))
    }
    if labels:
        integers = labels[0].int32_data or labels[0].int64_data
        numbers = (
            np.array(integers, np.int64) if integers else np.array(labels[0].float_data, np.float32)
        )
        sample["label"] = numbers[0] if len(numbers) == 1 else numbers
    return sample
