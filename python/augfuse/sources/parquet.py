import logging
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.sources import remote
from augfuse.sources.arrow_rows import ArrowRows
from augfuse.sources.base import Grouping, Parts, Paths, local_files, urls_in
from augfuse.sources.indexed import IndexedFile

logger = logging.getLogger("augfuse")
Rows = list[dict[str, Any]]
MOST_GROUP_BYTES = 1 << 32
OPENED_AT_ONCE = 16


class _Groups:
    """The row groups that were used last. Each is read once, however many threads ask for it."""

    def __init__(self, most: int) -> None:
        self._most, self._lock = most, threading.Lock()
        self._kept = OrderedDict[int, Future[Rows]]()
        self.reads = self.uses = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _Groups, (self._most,)

    def claim(self, group: int, uses: int) -> tuple[Future[Rows], bool]:
        """Its rows, and whether the caller is the one to read them."""
        with self._lock:
            is_new = group not in self._kept
            rows = self._kept.setdefault(group, Future())
            self._kept.move_to_end(group)
            if len(self._kept) > self._most:
                self._kept.popitem(last=False)
            self.reads, self.uses = self.reads + is_new, self.uses + uses
            return rows, is_new

    def forget(self, group: int) -> None:
        with self._lock:
            self._kept.pop(group, None)


class Parquet(ArrowRows):
    """Parquet files of encoded images, as Hugging Face stores its datasets.

    `files` is a file, a folder, a list, a pattern such as "train-{00000..00009}.parquet", or URLs
    of those. Each column is a field. Lists of numbers become arrays, and a list of records a record
    of lists, such as "objects.bbox". `classes` has the names of a `ClassLabel`.

    A row can only be read with its whole row group. So the loader shuffles the groups, deals them
    out to the ranks, and mixes the rows of as many at a time as fill `shuffle_bytes`.

    image_key, label_key: the columns to give as "image" and "label", if their names differ.
    columns: the others to read. By default all are read.
    storage_options: for a URL, as for `WebDataset`.
    """

    def __init__(
        self,
        files: Paths,
        *,
        image_key: str | None = None,
        label_key: str | None = None,
        columns: Collection[str] | None = None,
        shuffle_bytes: int = 1 << 29,
        storage_options: remote.Options = None,
    ) -> None:
        _install.require("pyarrow.parquet", "Parquet", "pyarrow")
        self._files: list[Any]
        if urls := urls_in(files):
            self._files = remote.files_at(urls, ".parquet", storage_options)
        else:
            self._files = self._indexed = list(map(IndexedFile, local_files(files, ".parquet")))
        with ThreadPoolExecutor(OPENED_AT_ONCE) as pool:
            self._footers = list(pool.map(self._footer_of, self._files))
        self._places = [
            (i, n) for i, x in enumerate(self._footers) for n in range(x.num_row_groups)
        ]
        groups = [self._footers[file].row_group(number) for file, number in self._places]
        self._counts = np.array([group.num_rows for group in groups], np.int64)
        self._parts = Parts(self._counts)
        if not self._parts:
            raise ValueError("there are no .parquet files there, or they have no rows")
        self._choose_columns(image_key, label_key, columns)

        sizes = [group.total_byte_size for group in groups]
        if max(sizes) > MOST_GROUP_BYTES:
            path = self._files[self._places[int(np.argmax(sizes))][0]].path
            raise ValueError(
                f"{path} has a row group of over 4 GiB; write it with a smaller row_group_size"
            )
        self._window = int(np.clip(shuffle_bytes // max(np.mean(sizes), 1), 1, len(groups)))
        self._groups = _Groups(self._window + self._window // 2 + 4)
        self._has_warned = False
        if urls:
            self.rows_ahead = remote.rows_ahead(
                sum(sizes) / len(self), 4 * int(self._counts.mean())
            )

    def _choose_columns(
        self, image_key: str | None, label_key: str | None, columns: Collection[str] | None
    ) -> None:
        schema, first = self._footers[0].schema.to_arrow_schema(), self._files[0].path
        self._read_schema(
            schema.with_metadata(self._footers[0].metadata), image_key, label_key, first
        )
        if isinstance(columns, str) or not set(columns or ()) <= set(schema.names):
            raise ValueError(
                f"columns must be a list of some of {schema.names}, but is {columns!r}"
            )
        if columns is not None:
            kept = {*columns, *(x for x, name in self._names.items() if name in ("image", "label"))}
            self._kinds = {name: kind for name, kind in self._kinds.items() if name in kept}
        for file, footer in zip(self._files, self._footers, strict=True):
            if missing := self._kinds.keys() - set(footer.schema.to_arrow_schema().names):
                raise ValueError(
                    f"{file.path} lacks the column {min(missing)!r}, which {first} has"
                )

    @staticmethod
    def _opened(file: Any, footer: Any = None) -> Any:
        import pyarrow.parquet

        is_far = isinstance(file, remote.File)
        return pyarrow.parquet.ParquetFile(
            file.open() if is_far else file.path, metadata=footer, pre_buffer=is_far
        )

    def _footer_of(self, file: Any) -> Any:
        import pyarrow

        try:
            with self._opened(file) as opened:
                return opened.metadata
        except pyarrow.ArrowException as error:
            raise ValueError(f"{file.path} is damaged, or not a Parquet file: {error}") from None

    def _read_group(self, group: int, rows: Future[Rows]) -> None:
        import pyarrow

        file, number = self._places[group]
        try:
            with self._opened(self._files[file], self._footers[file]) as opened:
                table = opened.read_row_group(number, list(self._kinds), use_threads=False)
            rows.set_result(self._samples_in(table))
        except BaseException as error:
            # pyarrow has no number for the errors that are a file's own.
            is_damage = isinstance(error, (pyarrow.ArrowException, OSError, UnicodeError))
            if not is_damage or isinstance(error, MemoryError) or getattr(error, "errno", None):
                self._groups.forget(group)
                rows.set_exception(error)
            else:
                rows.set_exception(ValueError(f"its row group is damaged: {error}"))

    def _read_together(self, ids: list[int]) -> Rows:
        groups, places = self._parts.of_each(ids)
        claims = {x: self._groups.claim(x, groups.count(x)) for x in dict.fromkeys(groups)}
        with self._as_indexed(ids):
            for group, (rows, is_new) in claims.items():
                if is_new:
                    self._read_group(group, rows)
            samples = [
                dict(claims[x][0].result()[row]) for x, row in zip(groups, places, strict=True)
            ]
        self._warn_of_rereading()
        if any(isinstance(sample["image"], dict) or sample["image"] is None for sample in samples):
            raise ValueError("its row holds no image, or only the path of one")
        return samples

    def _warn_of_rereading(self) -> None:
        reads, uses = self._groups.reads, self._groups.uses
        is_wasteful = reads > 2 * len(self._counts) + 100 and reads * self._counts.mean() > 8 * uses
        if is_wasteful and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "in this order, most of each row group is read for nothing; use the loader's "
                "shuffle=True in place of a sampler, or run `augfuse pack`"
            )

    def grouping(self) -> Grouping:
        return Grouping(np.repeat(np.arange(len(self._counts)), self._counts), self._window)

    def _indexed_for(self, ids: list[int]) -> Iterable[IndexedFile]:
        files = {self._places[group][0] for group in self._parts.of_each(ids)[0]}
        return [self._indexed[file] for file in files] if self._indexed else []

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._read_together([range(len(self))[index]])[0]

    def name(self, index: int) -> str:
        group, row = self._parts[index]
        file, number = self._places[group]
        return f"{self._files[file].path}, row group {number}, row {row}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        far = [] if self._indexed else [(x.path, x.size, x.version) for x in self._files]
        return [file.path for file in self._indexed], (far, self._names, list(self._kinds))
