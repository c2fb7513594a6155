"""The decoded cache on disk. docs/loader.md describes the format."""

import contextlib
import fcntl
import json
import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse._files import replacing

FORMAT, VERSION = "augfuse-cache", 1
MANIFEST = "manifest.json"


class NewerFormat(RuntimeError):
    pass


class Failure(NamedTuple):
    cause: str
    is_unread: bool


Entry = dict[str, Any] | Failure


class Plan(NamedTuple):
    """What a new store is to hold."""

    notes: dict[str, Any]
    samples: int
    entries: Iterable[Entry]


class Store:
    """Memory-mapped fields by id."""

    def __init__(self, folder: Path, fingerprint: str) -> None:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] == FORMAT and manifest["version"] > VERSION:
            raise NewerFormat(
                f"{folder} is from a newer augfuse; upgrade, or use another cache folder"
            )
        if (manifest["format"], manifest["version"], manifest["fingerprint"]) != (
            FORMAT,
            VERSION,
            fingerprint,
        ):
            raise ValueError("the cache is of something else")
        self.fingerprint = fingerprint
        self.samples, self.notes = int(manifest["samples"]), dict(manifest.get("notes", {}))
        self.failures = {int(index): Failure(*why) for index, why in manifest["failures"].items()}
        self._columns: dict[str, NDArray[Any] | _Ragged] = {}
        for number, field in enumerate(manifest["fields"]):
            values, shapes = (
                np.asarray(np.lib.format.open_memmap(folder / name, "r"))
                for name in _file_names(number)
            )
            counts = shapes.prod(1)
            counts[list(self.failures)] = 0
            offsets = np.r_[0, counts.cumsum()]
            if (values.dtype.name, values.shape, len(shapes)) != (
                field["dtype"],
                (offsets[-1],),
                self.samples,
            ) or shapes.min(initial=0) < 0:
                raise ValueError("the cache does not match its manifest")
            is_even = not (field["text"] or self.failures) and (shapes == shapes[:1]).all()
            self._columns[str(field["name"])] = (
                values.reshape(self.samples, *shapes[0])
                if is_even
                else _Ragged(values, shapes, offsets, bool(field["text"]))
            )
        self.names = list(self._columns)
        if not self._columns and len(self.failures) < self.samples:
            raise ValueError("the cache is empty")

    @classmethod
    def open(cls, folder: Path, fingerprint: str) -> "Store | None":
        """None if the cache is absent, stale, unfinished or damaged."""
        try:
            return cls(folder, fingerprint)
        except (NewerFormat, MemoryError):
            raise
        except Exception:  # NumPy raises all kinds for a damaged header
            return None

    def __getitem__(self, index: int) -> Entry:
        if index in self.failures:
            return self.failures[index]
        return {name: column[index] for name, column in self._columns.items()}


class _Ragged:
    """A stored field whose samples may differ in shape."""

    def __init__(
        self, values: NDArray[Any], shapes: NDArray[Any], offsets: NDArray[Any], is_text: bool
    ) -> None:
        self._values, self._shapes, self._offsets, self._is_text = values, shapes, offsets, is_text

    def __getitem__(self, index: int) -> Any:
        run = self._values[self._offsets.item(index) : self._offsets.item(index + 1)]
        if self._is_text:
            return run.tobytes().decode(errors="surrogateescape")
        return run.reshape(self._shapes[index].tolist())[()]


def _file_names(field: int) -> tuple[str, str]:
    return f"{field}.values.npy", f"{field}.shapes.npy"


def _as_numbers(name: str, value: Any) -> NDArray[Any]:
    if isinstance(value, str):
        return np.frombuffer(value.encode(errors="surrogateescape"), np.uint8)
    array = np.asarray(value, order="C")
    if array.dtype.kind not in "biuf":
        raise ValueError(
            f"a cache holds numbers, arrays and strings, but {name!r} is {type(value).__name__}; "
            "leave that field out of the samples"
        )
    return array


class _Column:
    """Appends one field's values to a flat .npy file."""

    def __init__(self, name: str, first: Any, file: IO[bytes], samples: int) -> None:
        array = _as_numbers(name, first)
        self.name, self.is_text, self.dtype = name, isinstance(first, str), array.dtype
        self.shapes = np.zeros((samples, array.ndim), np.int64)
        self._file, self._count = file, 0
        self.write_header()

    def write_header(self) -> None:
        """NumPy pads a header so that it can be rewritten in place as the array grows."""
        self._file.seek(0)
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": (self._count,)}
        np.lib.format.write_array_header_1_0(self._file, header)

    def append(self, index: int, value: Any) -> None:
        array = _as_numbers(self.name, value)
        if self._count == 0 and array.size:  # empty lists showed no type
            self.dtype = array.dtype
        stored = array.astype(self.dtype, copy=False)
        is_kept = stored is array or np.array_equal(stored, array, equal_nan=True)
        if (
            not is_kept
            or array.ndim != self.shapes.shape[1]
            or isinstance(value, str) != self.is_text
        ):
            raise ValueError(
                f"to be cached, {self.name!r} must have one type and rank, "
                f"but sample {index} differs from the first"
            )
        self.shapes[index] = array.shape
        self._count += math.prod(array.shape)
        self._file.write(stored.reshape(-1).data)


def _write(
    folder: Path, fingerprint: str, notes: dict[str, Any], samples: int, entries: Iterable[Entry]
) -> None:
    # The manifest goes first and returns last: without it, nothing here is ever read.
    (folder / MANIFEST).unlink(missing_ok=True)
    columns: list[_Column] = []
    failures = {}
    with contextlib.ExitStack() as files:

        def create(name: str) -> IO[bytes]:
            return files.enter_context(replacing(folder / name))

        for index, entry in zip(range(samples), entries, strict=True):
            if isinstance(entry, Failure):
                failures[index] = entry
                continue
            columns = columns or [
                _Column(name, value, create(_file_names(number)[0]), samples)
                for number, (name, value) in enumerate(entry.items())
            ]
            for column in columns:
                column.append(index, entry[column.name])
        for number, column in enumerate(columns):
            column.write_header()
            np.save(create(_file_names(number)[1]), column.shapes, allow_pickle=False)

    fields = [{"name": c.name, "dtype": c.dtype.name, "text": c.is_text} for c in columns]
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "fingerprint": fingerprint,
        "samples": samples,
        "fields": fields,
        "failures": failures,
        "notes": notes,
    }
    with replacing(folder / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1).encode())


def open_or_build(
    folder: Path, fingerprint: str, plan: Callable[[], Plan], is_current: Callable[[Store], bool]
) -> Store:
    """Of several processes, one builds while the others wait. The lock dies with its holder."""

    def current() -> Store | None:
        store = Store.open(folder, fingerprint)
        return store if store and is_current(store) else None

    if store := current():
        return store
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # unlike flock, not inherited by worker processes
        if store := current():
            return store
        try:
            _write(folder, fingerprint, *plan())
        except OSError as error:
            message = f"the cache in {folder} could not be written: {error.strerror}"
            raise OSError(error.errno, message) from error
        return Store(folder, fingerprint)
