import importlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.sources.base import LabelledSize, PathLike, WholeFiles, path_list
from augfuse.sources.listing import logger
from augfuse.transforms.base import Roles


def _coco_file() -> Any:
    return importlib.import_module("augfuse.sources.coco_file")  # it needs msgspec


class Coco(WholeFiles):
    """A JSON file in COCO's format, whose images lie under `root`.

    Each sample has an "image", "boxes" as XYXY in pixels, "box_labels", "image_size" and
    "image_id". Images without objects stay. COCO's category ids have gaps, so the labels count from
    0 in their order: `classes[label]` is the name, and `category_ids[label]` the id.

    keypoints: add "keypoints", of shape (objects, points, 3).
    masks: add "masks", of shape (objects, height, width).
    crowds: keep the boxes around crowds, which are not single objects, and add "is_crowd".
    """

    roles: ClassVar[Roles] = {"masks": "mask"}
    box_format = "xyxy"

    def __init__(
        self,
        json: PathLike,
        root: PathLike,
        *,
        keypoints: bool = False,
        masks: bool = False,
        crowds: bool = False,
    ) -> None:
        self._path, self._root = path_list([json, root])
        if not os.path.isdir(self._root):
            raise ValueError(f"{self._root}, the root of the images, is not a folder")
        self._has_masks, self._has_crowds = masks, crowds
        file = _coco_file().read(self._path, keypoints or masks)
        if not file.images:
            raise ValueError(f"{self._path} lists no images")
        self._images = file.images

        categories = sorted(file.categories, key=lambda category: category.id)
        self.classes: list[str] = [category.name for category in categories]
        self.category_ids: list[int] = [category.id for category in categories]
        self._points = max((len(x.keypoints or ()) for x in categories), default=0) * keypoints
        if keypoints and not self._points:
            raise ValueError(f"{self._path} has no category that names its keypoints")
        self._read_objects(file.annotations)
        self._details = file.annotations if keypoints or masks else None

    def _places(self, ids: Sequence[Any], what: str, wanted: Iterable[Any]) -> NDArray[np.int64]:
        """Where in `ids` each annotation's is."""
        places = {each: place for place, each in enumerate(ids)}
        if len(places) < len(ids):
            repeated = next(each for place, each in enumerate(ids) if places[each] != place)
            raise ValueError(f"{self._path} has more than one {what} with the id {repeated!r}")
        found = np.fromiter((places.get(each, -1) for each in wanted), np.int64)
        self._require(found >= 0, f"its {what}_id is that of no {what} in the file")
        return found

    def _require(self, holds: NDArray[np.bool_], otherwise: str) -> None:
        if not holds.all():
            raise ValueError(f"{self._path}, annotations[{holds.argmin()}]: {otherwise}")

    def _read_objects(self, objects: Sequence[Any]) -> None:
        image_ids = [image.id for image in self._images]
        owners = self._places(image_ids, "image", (x.image_id for x in objects))
        self._labels = self._places(self.category_ids, "category", (x.category_id for x in objects))
        self._is_crowd = np.fromiter((bool(x.iscrowd) for x in objects), bool)
        boxes: Any = np.fromiter((x.bbox for x in objects), np.dtype((float, 4)), len(objects))
        self._require((boxes[:, 2:] >= 0).all(1), "its bbox has a negative width or height")
        boxes[:, 2:] += boxes[:, :2]
        self._boxes = boxes.astype(np.float32)

        kept = np.flatnonzero(self._has_crowds | ~self._is_crowd)
        if len(kept) < len(objects):
            logger.info("left out boxes around crowds (%d)", len(objects) - len(kept))
        self._by_image = kept[np.argsort(owners[kept], kind="stable")]
        self._starts = np.searchsorted(owners[self._by_image], np.arange(len(image_ids) + 1))

    def __len__(self) -> int:
        return len(self._images)

    def _each(self, rows: Iterable[int], read: Callable[[Any, Any], Any], form: Any) -> list[Any]:
        assert self._details is not None
        results = []
        for row in rows:
            try:
                results.append(read(self._details[row], form))
            except ValueError as error:
                raise ValueError(f"{self._path}, annotations[{row}]: {error}") from None
        return results

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        index = range(len(self))[index]
        image = self._images[index]
        rows = self._by_image[self._starts[index] : self._starts[index + 1]]
        size = LabelledSize(image.height, image.width)
        if None in size:
            size = LabelledSize(*formats.read_header(content, sys.maxsize).upright_size)
        sample = {
            "image": content,
            "boxes": self._boxes[rows],
            "box_labels": self._labels[rows],
            "image_size": size,
            "image_id": image.id,
        }
        if self._has_crowds:
            sample["is_crowd"] = self._is_crowd[rows]
        if self._points:
            points = self._each(rows, _coco_file().keypoints_of, self._points)
            sample["keypoints"] = np.array(points, np.float32).reshape(-1, self._points, 3)
        if self._has_masks:
            masks = self._each(rows, _coco_file().mask_of, size)
            sample["masks"] = np.array(masks, np.uint8).reshape(-1, *size)
        return sample

    def name(self, index: int) -> str:
        return os.path.join(self._root, self._images[index].file_name.replace("\\", "/"))

    def _identity(self) -> tuple[Iterable[str], Any]:
        files = [self._path, *map(self.name, range(len(self)))]
        return files, (self._points, self._has_masks, self._has_crowds)
