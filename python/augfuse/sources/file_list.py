"""A text file of names and labels, as people and spreadsheets save one."""

import csv
import io
import os
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.base import PathLike, WholeFiles, path_list
from augfuse.sources.indexed import IndexedFile

DELIMITERS = "\t;, "
LABEL_HEADINGS = {"label", "labels", "class", "class_id", "classid", "target", "category", "y"}
ROW_NUMBER_HEADINGS = {"", "#", "id", "idx", "index", "no", "no.", "row", "unnamed: 0"}
HEADING_LINES = 50
# A spreadsheet may add ".0" or ".00". Three zeros could be a thousand, so they are refused.
WHOLE_NUMBER = re.compile(r"([+-]?\d{1,18})(?:\.00?)?")


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """(line number, fields), without blank rows."""
    if delimiter == " ":
        for number, line in enumerate(lines, 1):
            if fields := line.strip().rsplit(None, 1):
                yield number, [field.strip("\"'") for field in fields]
        return
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        fields = [field.strip() for field in row]
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield reader.line_num, fields


@dataclass(frozen=True)
class _Columns:
    delimiter: str
    first_line: int
    count: int
    name: int
    label: int


class FileList(WholeFiles):
    """Lines of `name,label` or `name label`, with names relative to `root` or the list's folder.

    Fields may be parted by commas, semicolons, tabs or spaces, and quoted. Title and header rows,
    blank lines and a byte-order mark are skipped. Labels are whole numbers, kept as int64.
    """

    def __init__(
        self, path: PathLike, root: PathLike | None = None, *, encoding: str = "utf-8"
    ) -> None:
        (self._path,) = path_list(path)
        self._root = os.path.dirname(self._path) if root is None else path_list(root)[0]
        self._names: list[str] = []
        self._labels = array("q")
        self._indexed = [file := IndexedFile(self._path)]
        data = file.read()
        self._digest = file.digest, encoding
        try:
            text = data.decode(encoding).lstrip("\ufeff")
            if "\0" in text:
                raise UnicodeDecodeError(encoding, data, data.index(0), 0, "")
        except UnicodeDecodeError as error:
            raise self._refuse(
                data.count(b"\n", 0, error.start) + 1,
                f'it is not {encoding} text; pass encoding=, such as "gbk", "cp1252" or "utf-16"',
            ) from None
        del data
        try:
            self._read(text)
        except csv.Error as error:
            raise ValueError(f"{self._path}: {error}; is a quote left open?") from None

    def _refuse(self, line: int, cause: str) -> ValueError:
        return ValueError(f"{self._path}, line {line}: {cause}")

    def _path_of(self, name: str) -> str:
        return os.path.join(self._root, name.replace("\\", "/"))

    def _is_image(self, name: str) -> bool:
        return name.lower().endswith(IMAGE_SUFFIXES) or os.path.isfile(self._path_of(name))

    def _is_comment(self, row: list[str]) -> bool:
        return row[0].startswith("# ") or (row[0][:1] == "#" and not any(map(self._is_image, row)))

    def _columns_of(self, lines: list[str], delimiter: str, row: list[str]) -> _Columns | None:
        """If the last of `lines` is the first of the data, and splits into `row`."""
        above = [entry for entry in _rows(lines[:-1], delimiter) if not self._is_comment(entry[1])]
        headings = [text.lower() for text in above[-1][1]] if above else []
        name = next(i for i, field in enumerate(row) if self._is_image(field))
        others = [i for i, field in enumerate(row) if field and i != name]
        if len(others) > 1:
            others = [i for i, text in enumerate(headings[: len(row)]) if text in LABEL_HEADINGS]
        if len(others) != 1 or not WHOLE_NUMBER.fullmatch(row[label := others[0]]):
            return None
        if len(headings) == len(row):
            if label < name and headings[label] in ROW_NUMBER_HEADINGS:
                raise self._refuse(
                    above[-1][0],
                    'the first column counts rows; if it holds the labels, call it "label"',
                )
            # A title may end in a number too, but then a space comes before it.
            if WHOLE_NUMBER.fullmatch(headings[label]) and (
                delimiter != " " or "." in headings[name]
            ):
                raise self._refuse(above[-1][0], f"{above[-1][1][name]!r} is not an image")
        return _Columns(delimiter, len(lines), len(row), name, label)

    def _find_columns(self, lines: list[str]) -> _Columns:
        """The data starts at the first line that names an image. What comes before is headings."""
        for number, line in enumerate(lines, 1):
            splits = {
                d: row
                for d in DELIMITERS
                for _, row in _rows([line], d)
                if not self._is_comment(row)
            }
            naming = {d: row for d, row in splits.items() if any(map(self._is_image, row))}
            for delimiter, row in naming.items():
                if columns := self._columns_of(lines[:number], delimiter, row):
                    return columns
            if naming and not line.startswith("# "):
                raise self._refuse(
                    number,
                    f"{line.strip()!r} must hold a name and one whole-number label (with more "
                    'columns, add a header that calls one of them "label")',
                )
        raise ValueError(
            f"{self._path}: none of the first {HEADING_LINES} lines is an image's name and a label "
            f"(names are relative to {self._root})"
        )

    def _read(self, text: str) -> None:
        def lines() -> Iterator[str]:
            return io.TextIOWrapper(io.BytesIO(encoded), "utf-8")

        encoded = text.encode()  # a StringIO would take four bytes a character
        columns = self._find_columns(list(islice(lines(), HEADING_LINES)))
        skipped = columns.first_line - 1
        for number, row in _rows(islice(lines(), skipped, None), columns.delimiter):
            if self._is_comment(row):
                continue
            label = len(row) == columns.count and WHOLE_NUMBER.fullmatch(row[columns.label])
            if not label or "\n" in row[columns.name] or not self._is_image(row[columns.name]):
                raise self._refuse(
                    skipped + number,
                    f"expected {columns.count} fields parted by {columns.delimiter!r}, with an "
                    f"image's name and a whole-number label, but found {row}"[:400],
                )
            self._names.append(row[columns.name])
            self._labels.append(int(label[1]))

    def __len__(self) -> int:
        return len(self._names)

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        return {"image": content, "label": self._labels[index]}

    def name(self, index: int) -> str:
        return self._path_of(self._names[index])

    def _identity(self) -> tuple[Iterable[str], Any]:
        return map(self.name, range(len(self))), self._digest
