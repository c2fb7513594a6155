import functools
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.fields.polygons import PolygonMasks
from augfuse.fields.sizes import AssumedSize
from augfuse.sources import yolo_layout as layout
from augfuse.sources import yolo_rows
from augfuse.sources.base import PathLike, WholeFiles, path_list
from augfuse.sources.indexed import IndexedFile, read_file
from augfuse.sources.listing import logger
from augfuse.sources.yolo_pairing import LabelledImages
from augfuse.sources.yolo_rows import LongRows, RowKind, Shapes
from augfuse.transforms import Compose

MOST_CLASSES = 2**31


class NoLabels(ValueError):
    pass


class Yolo(WholeFiles):
    """Images, each with a text file that has a line `class x y width height` for each object.

    Each sample has an "image", "boxes" as XYXY in pixels, "box_labels" and "image_size". An image
    without a text file has no objects. The box of a polygon or a rotated box is its bounds, and
    confidences are passed over.

    images: a folder, a text file that lists them, or a `data.yaml`.
    labels: their folder. By default `data/images/train` has them in `data/labels/train`, or
        beside the images.
    split: the entry of a `data.yaml` to read. By default it is "train".
    classes: the names of the classes. By default they come from the dataset's `data.yaml`,
        `classes.txt` or `obj.names`.
    rows: "polygons" or "poses", if the dataset does not tell which its longer rows are.
    polygons: add "polygons", with a ring for each object. A bare box gives its outline.
    masks: add "masks" as `PolygonMasks`, which a recipe draws at its output's size.
    rotated_boxes: add "rotated_boxes", of shape (objects, 4, 2).
    keypoints: add "keypoints", of shape (objects, points, 3). A flip follows `flip_idx`.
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
        polygons: bool = False,
        masks: bool = False,
        rotated_boxes: bool = False,
        keypoints: bool = False,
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

        pose = description.pose_shape if description and rows != "polygons" else None
        length = yolo_rows.BOX + pose[0] * pose[1] if pose and not rows else None
        if not (rows or pose):  # what is asked for tells
            rows = (
                "poses" if keypoints else "polygons" if polygons or masks or rotated_boxes else None
            )
        self._stated_rows = LongRows(rows or "poses", length) if rows or length else None
        self._is_described = description is not None

        asked = {"polygons": polygons, "masks": masks, "rotated_boxes": rotated_boxes}
        self._extras, self._pose = [name for name, is_asked in asked.items() if is_asked], None
        if keypoints:
            self._pose = pose or yolo_rows.surveyed_pose(filter(None, self._labels))
            if flip := description and description.flip():
                self.keypoint_flip = {"keypoints": flip}

    def check_recipe(self, recipe: Compose) -> None:
        super().check_recipe(recipe)
        if self._pose and self._pose[0] > 1 and not self.keypoint_flip:
            self._refuse_flips(recipe, "no data.yaml has a flip_idx that tells left from right")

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

    def _row(self, line: str) -> tuple[float, Shapes, Any]:
        """Its class, its shapes, and its keypoints if they are asked for."""
        label, *numbers = yolo_rows.numbers_of(line)
        count = len(self.classes) or MOST_CLASSES
        if not (0 <= label < count and label.is_integer()):
            raise ValueError(f"its class must be a whole number from 0 to {count - 1}")
        is_long = yolo_rows.is_long(numbers)
        shapes = (
            yolo_rows.long_row(numbers, self._long_rows)
            if is_long
            else yolo_rows.short_row(numbers)
        )
        if "rotated_boxes" in self._extras and len(shapes.outline) != 8:
            raise ValueError("a rotated box must have four corners")
        return label, shapes, self._pose and yolo_rows.keypoints_of(shapes.pose, self._pose)

    def _rows(self, path: str | None) -> list[tuple[float, Shapes, Any]]:
        rows = []
        for number, line in yolo_rows.lines_of(path, read_file(path)) if path else ():
            try:
                rows.append(self._row(line))
            except ValueError as error:
                raise ValueError(f"{path}, line {number}: {error}, in {line[:80]!r}") from None
        return rows

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        rows = self._rows(self._labels[index])
        size = AssumedSize(*formats.read_header(content, sys.maxsize).upright_size)
        sides = np.array(size[::-1], np.float64)

        def in_pixels(shares: Any, *shape: int) -> NDArray[np.float32]:
            points: NDArray[np.float64] = np.array(shares).reshape(-1, 2) * sides
            return points.astype(np.float32).reshape(-1, *shape)

        sample: dict[str, Any] = {
            "image": content,
            "boxes": in_pixels([shapes.box for _, shapes, _ in rows], 4),
            "box_labels": np.array([label for label, _, _ in rows], np.int64),
            "image_size": size,
        }
        rings = [in_pixels(shapes.outline, 2) for _, shapes, _ in rows] if self._extras else []
        if "polygons" in self._extras:
            sample["polygons"] = rings
        if "masks" in self._extras:
            sample["masks"] = PolygonMasks(rings, size)
        if "rotated_boxes" in self._extras:
            sample["rotated_boxes"] = np.array(rings, np.float32).reshape(-1, 4, 2)
        if self._pose:
            points = np.array([pose for _, _, pose in rows]).reshape(-1, self._pose[0], 3)
            # A share counts from the image's edge, and a keypoint from the first pixel's centre.
            points[..., :2] = np.where(points[..., 2:] > 0, points[..., :2] * sides - 0.5, 0)
            sample["keypoints"] = points.astype(np.float32)
        return sample

    def name(self, index: int) -> str:
        return self._images[index]

    def _identity(self) -> tuple[Iterable[str], Any]:
        # Names that were found elsewhere change no sample, and would only orphan a cache.
        facts: list[Any] = [
            *self._stated_classes,
            *([self._stated_rows] if self._stated_rows else []),
        ]
        facts += [(self._extras, self._pose)] if self._extras or self._pose else []
        return [*self._images, *filter(None, self._labels)], facts
