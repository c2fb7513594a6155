import bisect
import hashlib
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from augfuse import _native
from augfuse.transforms.base import Roles, Step

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


class LabelledSize(NamedTuple):
    """The size of the image that a sample's labels were made for. The loader holds it to that."""

    height: int
    width: int


class AssumedSize(LabelledSize):
    """The boxes were stored as shares of the image, so they can be scaled to another size."""


class Source(ABC):
    """Samples by id, from 0 to `len(source) - 1`. Reading is safe from many threads at once."""

    roles: ClassVar[Roles] = {}  # of its fields whose names do not tell
    ragged: ClassVar[Sequence[str]] = ()  # its fields that are never stacked
    box_format: ClassVar[str | None] = None  # if it has boxes

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: int) -> dict[str, Any]: ...

    @abstractmethod
    def name(self, index: int) -> str:
        """The path or record of a sample."""

    @abstractmethod
    def _identity(self) -> tuple[Iterable[str], Any]:
        """The files that the samples come from, and any other facts that decide them."""

    def files(self) -> Iterable[str]:
        """The paths that it reads."""
        return self._identity()[0]

    def read_many(self, ids: list[int]) -> list[dict[str, Any]]:
        """The same as `self[index]` for each, or empty if it has no faster way than that."""
        is_ours = type(self).__getitem__.__module__.startswith("augfuse.")
        return self._read_together(ids) if is_ours else []

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        return []

    def fingerprint(self) -> str:
        """Changes whenever a sample may have changed."""
        files, facts = self._identity()
        digest = hashlib.sha256(repr((type(self).__name__, len(self), facts)).encode())
        for path in files:
            try:
                status = os.stat(path)
                # The change time also moves when a copy keeps the old modification time.
                state = status.st_size, status.st_mtime_ns, status.st_ctime_ns
            except OSError:
                state = 0, 0, 0
            digest.update(repr((path, state)).encode())
        return digest.hexdigest()


class SpanSource(Source):
    """Each sample is one run of a file's bytes, so that many can be read at once."""

    @abstractmethod
    def _spans(self, ids: list[int]) -> list[tuple[bytes, int, int]]:
        """The path, offset and length of each. A negative length means the whole file."""

    @abstractmethod
    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        """The same as `self[index]`."""

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        return [
            self[index] if content is None else self.sample_from(index, content)
            for index, content in zip(ids, _native.read_spans(self._spans(ids)), strict=True)
        ]


class WholeFiles(SpanSource):
    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.sample_from(index, read_file(self.name(index)))

    def _spans(self, ids: list[int]) -> list[tuple[bytes, int, int]]:
        return [(os.fsencode(self.name(index)), 0, -1) for index in ids]


class Parts:
    """Maps an id to a file and an item in it."""

    def __init__(self, counts: Iterable[int]) -> None:
        self._starts = [0, *itertools.accumulate(map(int, counts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> tuple[int, int]:
        index = range(self._starts[-1])[index]
        part = bisect.bisect_right(self._starts, index) - 1
        return part, index - self._starts[part]


def path_list(paths: Paths) -> list[str]:
    given = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    if not given:
        raise ValueError("the list of files is empty")
    return [os.path.abspath(os.path.expanduser(path)) for path in given]


def read_file(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


def sources_in(dataset: Any) -> list[Source]:
    """Looks through torch's and Paddle's subset and concatenation wrappers."""
    if type(dataset).__name__ == "Subset":
        return sources_in(dataset.dataset)
    if type(dataset).__name__ == "ConcatDataset":
        return [source for part in dataset.datasets for source in sources_in(part)]
    return [dataset] if isinstance(dataset, Source) else []


def roles_of(dataset: Any, recipe: Step) -> Roles:
    """Those of the recipe and of the dataset's sources, whose boxes must suit the recipe."""
    roles: dict[str, Any] = {}
    for source in sources_in(dataset):
        if source.box_format not in (None, recipe.field_box_format):
            raise ValueError(
                f'{type(source).__name__} gives its boxes as "{source.box_format}", whatever its '
                f'files hold, but the recipe has box_format="{recipe.field_box_format}"'
            )
        roles.update(source.roles)
    return {**roles, **recipe.field_roles}
