"""Reads a dataset's items and makes samples of them. It runs wherever the dataset's code does."""

import contextlib
import errno
import itertools
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from augfuse.calls.samples import Sample, SampleMaker
from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.loader import seeding
from augfuse.loader.faults import BadSample
from augfuse.loader.reading.snapshots import Snapshots
from augfuse.sources.base import Source, SourceChanged
from augfuse.sources.remote import StoreError
from augfuse.sources.wrappers import name_of

Loaded = Sample | BadSample
Taken = Sample | Exception  # from a stream, before it has an id
RESERVED = ("id", "valid")
OUT_OF_RESOURCES = (errno.ENOMEM, errno.EMFILE, errno.ENFILE)
# torch has no class for most of these.
OF_THE_MACHINE = re.compile(r"out of memory|can't allocate memory|CUDA (driver )?error")


def is_iterable(dataset: object) -> bool:
    """Torch's and Paddle's iterable datasets also inherit a `__getitem__`, which only raises."""
    return is_framework_iterable(dataset) or not (
        hasattr(dataset, "__getitem__") and hasattr(dataset, "__len__")
    )


def is_framework_iterable(dataset: object) -> bool:
    return any(base.__name__ == "IterableDataset" for base in type(dataset).__mro__)


def stated_length(dataset: Any) -> int | None:
    """An iterable dataset's `__len__` may be there only to raise."""
    try:
        return len(dataset)
    except (TypeError, RuntimeError):
        return None


def _is_the_machines(error: Exception) -> bool:
    return (
        isinstance(error, (ImportError, MemoryError, StoreError))
        or (isinstance(error, OSError) and error.errno in OUT_OF_RESOURCES)
        or (isinstance(error, RuntimeError) and bool(OF_THE_MACHINE.search(str(error))))
    )


class Reader:
    def __init__(self, dataset: Any, maker: SampleMaker) -> None:
        self.dataset, self.maker = dataset, maker
        self._is_source = isinstance(dataset, Source)
        self._stream: Iterator[Any] | None = None
        self._snapshots = Snapshots()

    def name(self, index: int) -> str:
        return name_of(self.dataset, index)

    def bad(self, index: int, error: Exception | str) -> BadSample:
        if isinstance(error, BadSample):
            return error
        is_skippable = not isinstance(error, (SettingsAtFault, SourceChanged))
        is_ours = not is_skippable or isinstance(error, (str, OSError)) or type(error) is ValueError
        # The native library knows a sample only by its row.
        cause = (
            re.sub(r" of sample \d+\b|^sample \d+: ", "", str(error)) if is_ours else repr(error)
        )
        failure = BadSample(f"{self.name(index)}: {cause}")
        failure.is_skippable = is_skippable
        if isinstance(error, Exception) and not is_ours:
            # A note, unlike a cause, survives the way back from a worker.
            failure.add_note("".join(traceback.format_exception(error)))
        return failure

    def _make(self, item: Any) -> Sample:
        if not self._is_source:
            item = self._snapshots.of(item)
        if type(item) is dict or isinstance(item, Mapping):
            item = _renamed(item) if "id" in item or "valid" in item else item
        elif isinstance(item, (tuple, list)) and len(item) == 2 and isinstance(item[1], Mapping):
            item = item[0], _renamed(item[1])
        return self.maker.make(item)

    def load(self, index: int, item: Any = None) -> Loaded:
        try:
            return self._make(self.dataset[index] if item is None else item)
        except Exception as error:
            if _is_the_machines(error):
                raise
            failure = self.bad(index, error)
            failure.is_unread = True
            return failure

    def load_many(self, ids: list[int], seed: int | None = None) -> list[Loaded]:
        """`seed` is for any randomness inside the dataset."""
        items: list[Any] = []
        if self._is_source:
            with contextlib.suppress(ValueError, OSError):  # which each sample alone will name
                items = self.dataset.read_many(ids)
        with contextlib.nullcontext() if seed is None else seeding.seeded(seed):
            return list(map(self.load, ids, items or itertools.repeat(None)))

    def rewind(self, epoch: int | None) -> None:
        self._stream = None
        if epoch is not None:
            self.dataset.set_epoch(epoch)

    def take(self, count: int) -> list[Taken]:
        """The next items of an iterable dataset, or what is wrong with each."""
        if self._stream is None:
            self._stream = iter(self.dataset)
        taken: list[Taken] = []
        for item in itertools.islice(self._stream, count):
            try:
                taken.append(self._make(item))
            except Exception as error:
                if _is_the_machines(error):
                    raise
                taken.append(error if isinstance(error, ValueError) else ValueError(error))
        return taken


def _renamed(item: Any) -> dict[Any, Any]:
    """The loader has fields of its own by these names."""
    return {f"dataset_{key}" if key in RESERVED else key: value for key, value in item.items()}
