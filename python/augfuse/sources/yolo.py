import functools
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.fields.sizes import AssumedSize
from augfuse.sources import yolo_layout as layout
from augfuse.sources import yolo_rows
from augfuse.sources.base import PathLike, WholeFiles, path_list
from augfuse.sources.indexed import IndexedFile, read_file
from augfuse.sources.listing import logger
from augfuse.sources.yolo_pairing import LabelledImages
from augfuse.sources.yolo_rows import LongRows, RowKind

MOST_CLASSES = 2**31


class NoLabels(ValueError):
    pass


class Yolo(WholeFiles):
    """Images, each with a text file that has a line `class x y width height` for each object.

    Each sample has an "image", "boxes" as XYXY in pixels, "box_labels" and "image_size". An image
    without a text file has no objects. A polygon or a turned box gives its bounds, and keypoints
    and confidences are passed over.

    images: a folder, a text file that lists them, or a `data.yaml`.
    labels: their folder. By default `data/images/train` has them in `data/labels/train`, or
        beside the images.
    split: the entry of a `data.yaml` to read. By default it is "train".
    classes: the names of the classes. By default they come from the dataset's `data.yaml`,
        `classes.txt` or `obj.names`.
    rows: "polygons" or "poses", if the dataset does not tell which its longer rows are.
    """

    box_format = "xyxy"

    def __init__(
        self,
        images: PathLike,
        labels: PathLike | None = None,
        *,
        split: str | None = None,
        classes: Sequence[str] | None = None,
        rows: RowKind | None = None,
    ) -> None:
        if rows not in (None, *get_args(RowKind)):
            raise ValueError(f'rows must be "polygons" or "poses", but is {rows!r}')
        given = Path(path_list(images)[0])
        is_yaml = given.name.lower().endswith(layout.YAML_SUFFIXES)
        if split is not None and not is_yaml:
            raise ValueError(f"split names an entry of a data.yaml, but {given} is not one")
        self._indexed: list[IndexedFile] = []
        description = layout.Description(self._index(given)) if is_yaml else None
        places = description.split(split or "train") if description else [given]
        found = self._find_files(places, None if labels is None else path_list(labels)[0])
        self._images, self._labels = found.images, list(map(found.labels.get, found.images))

        homes = layout.homes_of(places[0], Path(found.images[0]))
        if classes is None and found.class_lists and not (description and description.names):
            classes = layout.names_in(self._index(min(found.class_lists)))
        self._stated_classes = list(() if classes is None else classes)
        description = description or self._description_in(homes)
        if classes is None and description and description.names:
            classes = description.names
        if classes is None and (path := layout.class_list_in(homes)):
            classes = layout.names_in(self._index(path))
        self.classes: list[str] = list(() if classes is None else classes)

        length = description.pose_length if description and not rows else None
        self._stated_rows = LongRows(rows or "poses", length) if rows or length else None
        self._is_described = description is not None

    def _index(self, path: PathLike) -> IndexedFile:
        self._indexed.append(IndexedFile(os.fspath(path)))
        return self._indexed[-1]

    def _find_files(self, places: list[Path], labels: str | None) -> LabelledImages:
        found = LabelledImages(labels)
        for place in places:
            if place.is_file():
                found.add_list(layout.images_in(self._index(place)))
            else:
                found.add_folder(str(place))
        if found.labels:
            found.warn_of_strays()
            return found
        if not found.folders:
            raise NoLabels(
                f'there is no "labels" folder beside {places[0]}, and no label beside any of its '
                "images; pass labels="
            )
        raise NoLabels(
            f"no image under {places[0]} has a .txt file of its name under {found.folders[0]}"
        )

    def _description_in(self, homes: list[Path]) -> layout.Description | None:
        """Nobody asked for it, so a broken one stops nothing."""
        path = layout.description_in(homes)
        try:
            return layout.Description(self._index(path)) if path else None
        except ValueError as error:
            logger.warning("took no names from a data.yaml: %s", error)
            return None

    @functools.cached_property
    def _long_rows(self) -> LongRows:
        """Found when one is first met, so that a dataset of plain boxes is never surveyed."""
        paths = filter(None, self._labels)
        return self._stated_rows or yolo_rows.surveyed(paths, self._is_described)

    def __len__(self) -> int:
        return len(self._images)

    def _row(self, line: str) -> list[float]:
        label, *numbers = yolo_rows.numbers_of(line)
        count = len(self.classes) or MOST_CLASSES
        if not (0 <= label < count and label.is_integer()):
            raise ValueError(f"its class must be a whole number from 0 to {count - 1}")
        if yolo_rows.is_long(numbers):
            return [label, *yolo_rows.long_box(numbers, self._long_rows)]
        return [label, *yolo_rows.short_box(numbers)]

    def _rows(self, path: str | None) -> NDArray[np.float64]:
        """Each object's class, and its box as XYXY in shares of the image."""
        rows = []
        for number, line in yolo_rows.lines_of(path, read_file(path)) if path else ():
            try:
                rows.append(self._row(line))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}, in {line[:80]!r}") from None
        return np.array(rows).reshape(-1, 5)

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        rows = self._rows(self._labels[index])
        size = AssumedSize(*formats.read_header(content, sys.maxsize).upright_size)
        return {
            "image": content,
            "boxes": (rows[:, 1:] * (size[::-1] * 2)).astype(np.float32),
            "box_labels": rows[:, 0].astype(np.int64),
            "image_size": size,
        }

    def name(self, index: int) -> str:
        return self._images[index]

    def _identity(self) -> tuple[Iterable[str], Any]:
        # Names that were found elsewhere change no sample, and would only orphan a cache.
        facts = [*self._stated_classes, *([self._stated_rows] if self._stated_rows else [])]
        return [*self._images, *filter(None, self._labels)], facts
