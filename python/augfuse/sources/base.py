import bisect
import contextlib
import hashlib
import itertools
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse import _install, _native
from augfuse.sources.indexed import FileState, IndexedFile
from augfuse.sources.indexed import SourceChanged as SourceChanged
from augfuse.sources.indexed import read_file as read_file
from augfuse.sources.walking import Walk, numeric_order
from augfuse.transforms import (
    Compose,
    RandomDihedral,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    Transpose,
)
from augfuse.transforms.base import Roles
from augfuse.transforms.groups import walk

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]
URL = re.compile(r"(s3a?|gs|az|adl|azure|abfss?|https?)://", re.IGNORECASE)


class Grouping(NamedTuple):
    """For samples that can only be read together with their neighbours."""

    groups: NDArray[np.int64]  # of each sample
    window: int  # how many groups are kept in memory


class Source(ABC):
    """Samples by id, from 0 to `len(source) - 1`. Reading is safe from many threads at once."""

    roles: Roles = MappingProxyType({})  # of its fields whose names do not tell
    ragged: Sequence[str] = ()  # its fields that are never stacked
    gives_volumes = False
    box_format: str | None = None  # if it has boxes
    rows_ahead = 0  # that the loader is to ask for at once, where each takes long to come
    # By field, the permutation of its keypoint rows under a mirror.
    keypoint_flip: Mapping[str, Sequence[int]] = MappingProxyType({})
    _indexed: Sequence[IndexedFile] = ()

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
        return itertools.chain(self._identity()[0], (file.path for file in self._indexed))

    def _refuse_flips(self, recipe: Compose, cause: str) -> None:
        """For keypoints whose sides are not known."""
        flips = RandomHorizontalFlip, RandomVerticalFlip, RandomDihedral, Transpose
        if recipe.options["keypoint_flip"] is None and any(
            isinstance(x, flips) for x in walk(recipe)
        ):
            raise ValueError(
                f"{cause}. Take the flip out of the recipe, or give Compose(keypoint_flip=)"
            )

    def check_recipe(self, recipe: Compose) -> None:
        """Raises if the recipe would make its labels wrong."""
        if self.box_format not in (None, recipe.field_box_format):
            raise ValueError(
                f'{type(self).__name__} gives its boxes as "{self.box_format}", whatever its '
                f'files hold, but the recipe has box_format="{recipe.field_box_format}"'
            )

    def for_recipe(self, recipe: Compose) -> "Source":
        """The same samples, in the form that the recipe takes fastest. The loader reads that."""
        return self

    def grouping(self) -> Grouping | None:
        """The loader's shuffle keeps to it."""
        return None

    def _indexed_for(self, ids: list[int]) -> Iterable[IndexedFile]:
        """Those that these samples depend on."""
        return self._indexed

    @contextlib.contextmanager
    def _as_indexed(self, ids: list[int]) -> Iterator[None]:
        """Around a read. It looks afterwards, so that a change explains any failure too."""
        files = self._indexed_for(ids)
        try:
            yield
        finally:
            for file in files:
                file.require_unchanged()

    def read_many(self, ids: list[int]) -> list[dict[str, Any]]:
        """The same as `self[index]` for each, or empty if it has no faster way than that."""
        return self._read_together(ids) if self.reads_as_ours else []

    @property
    def reads_as_ours(self) -> bool:
        """False for a subclass that makes its samples in its own way."""
        return type(self).__getitem__.__module__.startswith("augfuse.")

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        return []

    def fingerprint(self) -> str:
        """Changes whenever a sample may have changed, or raises `SourceChanged`."""
        for file in self._indexed:
            file.require_unchanged()
        indexed = {file.path: file.state for file in self._indexed}
        files, facts = self._identity()
        digest = hashlib.sha256(repr((type(self).__name__, len(self), facts)).encode())
        for path in files:
            state = indexed.get(path) or FileState.of(path)
            digest.update(repr((path, state.version)).encode())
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
        with self._as_indexed(ids):
            return [
                self[index] if content is None else self.sample_from(index, content)
                for index, content in zip(ids, _native.read_spans(self._spans(ids)), strict=True)
            ]


class WholeFiles(SpanSource):
    def __getitem__(self, index: int) -> dict[str, Any]:
        with self._as_indexed([index]):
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

    def of_each(self, ids: list[int]) -> tuple[list[int], list[int]]:
        """The file and the item of each. A negative id counts from the end."""
        places = np.array(ids, np.int64)
        places[places < 0] += len(self)
        parts = np.searchsorted(self._starts, places, "right") - 1
        return parts.tolist(), (places - np.take(self._starts, parts)).tolist()

    def holding(self, ids: list[int]) -> set[int]:
        """The files in which these lie."""
        return {0} if len(self._starts) == 2 else {self[index][0] for index in ids}


def path_list(paths: Paths) -> list[str]:
    given = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    if not given:
        raise ValueError("the list of files is empty")
    if any(map(is_url, given)):
        raise ValueError("this source needs local files; WebDataset and Parquet take URLs")
    return [os.path.abspath(os.path.expanduser(path)) for path in given]


def is_url(path: object) -> bool:
    return isinstance(path, str) and URL.match(path) is not None


def _expanded(pattern: str) -> list[str]:
    if "{" not in pattern or os.path.exists(pattern):
        return [pattern]
    return list(_install.require("braceexpand", "A pattern", "braceexpand").braceexpand(pattern))


def urls_in(paths: Paths) -> list[str]:
    """With their patterns expanded. Empty if they are local."""
    given = [paths] if isinstance(paths, (str, os.PathLike)) else paths
    urls = [str(path) for path in given if is_url(path)]
    if 0 < len(urls) < len(given):
        raise ValueError("the files must be all local or all URLs")
    return [url for pattern in urls for url in _expanded(pattern)]


def local_files(paths: Paths, suffix: str) -> list[str]:
    """Each path is a file, a pattern, or a folder in which to look for that suffix."""
    found = []
    for path in path_list(paths):
        is_folder = os.path.isdir(path)
        found += (
            sorted(Walk([path], (suffix,)).files[0], key=numeric_order)
            if is_folder
            else _expanded(path)
        )
    return found
