import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from augfuse import formats
from augfuse.sources.base import AssumedSize, PathLike, WholeFiles, path_list, read_file
from augfuse.sources.listing import warn_of
from augfuse.sources.pairing import files_under, pair, stem_of

CLASS_LIST = "classes"  # the stem of the file in which labelling tools name them
SLACK = 0.01  # past 0 and 1, which rounding leaves
MOST_CLASSES = 2**31


class NoLabels(ValueError):
    pass


def _labels_beside(images: str) -> str | None:
    """The folder "labels" in place of the last "images" in the path, or else beside its end."""
    folder = Path(images)
    named = next((x for x in (folder, *folder.parents) if x.name.lower() == "images"), folder)
    for entry in sorted(named.parent.iterdir(), reverse=True):  # lower case first
        if entry.name.lower() == "labels" and (found := entry / folder.relative_to(named)).is_dir():
            return str(found)
    return None


def _lines(path: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers."""
    text = read_file(path).decode("utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        if "\ufffd" in line or "\0" in line:
            raise ValueError(f"{path}, line {number}: it is not UTF-8 text; save it as that")
        if line.strip():
            yield number, line.strip()


def _row(line: str, classes: int) -> list[float]:
    try:
        label, x, y, width, height = row = [float(word) for word in line.split()]
    except ValueError:
        raise ValueError(
            "it must be five numbers parted by spaces: class, centre x, centre y, width and height"
        ) from None
    if not (0 <= label < classes and label.is_integer()):
        raise ValueError(f"its class must be a whole number from 0 to {classes - 1}")
    if not all(-SLACK <= share <= 1 + SLACK for share in (x, y, width, height)):
        raise ValueError("its box must be in shares of the image, from 0 to 1, not in pixels")
    if width < 0 or height < 0:
        raise ValueError("its width or height is negative")
    return row


class Yolo(WholeFiles):
    """Images, each with a text file that has a line `class x y width height` for each object.

    Each sample has an "image", "boxes" as XYXY in pixels, "box_labels" and "image_size". An image
    without a text file has no objects.

    labels: their folder. By default `data/images/train` has them in `data/labels/train`.
    classes: the names of the classes. By default they come from a `classes.txt` among the labels.
    """

    box_format = "xyxy"

    def __init__(
        self,
        images: PathLike,
        labels: PathLike | None = None,
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        (root,) = path_list(images)
        folder = _labels_beside(root) if labels is None else path_list(labels)[0]
        if folder is None:
            raise NoLabels(
                f'there is no "labels" folder beside {root}; pass labels=, which may also be the '
                "images' own folder"
            )
        self._images = files_under(root, formats.IMAGE_SUFFIXES)
        texts = files_under(folder, (".txt",))
        stems = [stem_of(path, folder) for path in texts]
        self._labels = pair(self._images, [stem_of(x, root) for x in self._images], texts, stems)
        if not any(self._labels):
            raise NoLabels(f"no image under {root} has a .txt file of its name under {folder}")

        others = set(texts) - set(self._labels)
        lists = [path for path in sorted(others) if stem_of(path, folder).lower() == CLASS_LIST]
        warn_of(sorted(others - set(lists)), "label files without an image")
        if classes is None:
            classes = [name for path in lists[:1] for _, name in _lines(path)]
        self.classes: list[str] = list(classes)

    def __len__(self) -> int:
        return len(self._images)

    def _rows(self, path: str) -> Iterator[list[float]]:
        for number, line in _lines(path):
            try:
                yield _row(line, len(self.classes) or MOST_CLASSES)
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}, in {line[:80]!r}") from None

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        path = self._labels[index]
        rows = np.array(list(self._rows(path)) if path else []).reshape(-1, 5)
        size = AssumedSize(*formats.read_header(content, sys.maxsize).upright_size)
        centres, halves = rows[:, 1:3], rows[:, 3:] / 2
        boxes = np.hstack([centres - halves, centres + halves]) * (size[::-1] * 2)
        return {
            "image": content,
            "boxes": boxes.astype(np.float32),
            "box_labels": rows[:, 0].astype(np.int64),
            "image_size": size,
        }

    def name(self, index: int) -> str:
        return self._images[index]

    def _identity(self) -> tuple[Iterable[str], Any]:
        return [*self._images, *filter(None, self._labels)], self.classes
