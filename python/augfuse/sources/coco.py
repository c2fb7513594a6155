import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.fields.polygons import PolygonMasks
from augfuse.fields.sizes import LabelledSize, UnstatedSize
from augfuse.formats.files import SAMPLES_PER_PIXEL
from augfuse.sources.base import PathLike, WholeFiles, path_list
from augfuse.sources.indexed import IndexedFile, read_file
from augfuse.sources.keypoint_sides import common_flip, flip_of
from augfuse.sources.listing import logger
from augfuse.transforms import Compose
from augfuse.transforms.base import Roles

if TYPE_CHECKING:  # these modules need msgspec, so they are imported where they are used
    from augfuse.sources.coco_file import Image, Object, Shape

MAX_MASK_PIXELS = SAMPLES_PER_PIXEL * formats.MAX_PIXELS  # as many values as an image may have
MOST_POINTS = 1 << 24  # of one image


class Coco(WholeFiles):
    """A JSON file in COCO's format, whose images lie under `root`.

    Each sample has an "image", "boxes" as XYXY in pixels, "box_labels", "image_size" and
    "image_id". Images without objects stay. COCO's category ids have gaps, so the labels count from
    0 in their order: `classes[label]` is the name, and `category_ids[label]` the id.

    keypoints: add "keypoints", of shape (objects, points, 3). A flip swaps those that the file
        names left and right.
    polygons: add "polygons", with a list of rings for each object.
    masks: add "masks", of shape (objects, height, width). Under a recipe that joins or drops
        objects, the loader draws them from their polygons after the geometry.
    crowds: keep crowds and objects marked `ignore`, and add "is_crowd", which is true of both.
    rle_crowds: whether RLE masks with `iscrowd` are crowds, as in COCO, or single objects, as CVAT
        writes them. By default the file tells.
    max_mask_pixels: a sample whose masks have more in all is a bad one.
    """

    box_format = "xyxy"
    roles: Roles = {"is_crowd": "object"}  # noqa: RUF012

    def __init__(
        self,
        json: PathLike,
        root: PathLike,
        *,
        keypoints: bool = False,
        polygons: bool = False,
        masks: bool = False,
        crowds: bool = False,
        rle_crowds: bool | None = None,
        max_mask_pixels: int = MAX_MASK_PIXELS,
    ) -> None:
        from augfuse.sources import coco_file
        from augfuse.sources.coco_index import Index

        self._path, self._root = path_list([json, root])
        if not os.path.isdir(self._root):
            raise ValueError(f"{self._root}, the root of the images, is not a folder")
        self._has_masks, self._has_crowds, self._max_mask_pixels = masks, crowds, max_mask_pixels
        self._has_polygons, self._defers_masks = polygons, False
        self._indexed = [indexed := IndexedFile(self._path)]
        file = coco_file.read(self._path, indexed.read())
        self._index = index = Index(self._path, file, self._root, keypoints)
        self._texts = (file.annotations or []) if keypoints or polygons or masks else []

        self.category_ids: list[int | str] = list(index.categories)
        self.classes: list[str] = [
            str(each.id if each.name is None else each.name) for each in index.categories.values()
        ]
        self._is_crowd, self._crowds_are_as_flagged = index.crowds(rle_crowds, file.is_datumaros)
        kept = np.flatnonzero(crowds | ~self._is_crowd)
        if left_out := len(self._is_crowd) - len(kept):
            logger.info("left out crowds and objects marked to be ignored (%d)", left_out)
        self._by_image = kept[np.argsort(index.owners[kept], kind="stable")]
        self._starts = np.searchsorted(index.owners[self._by_image], np.arange(len(self) + 1))

        self._point_counts: list[int] = []  # by label
        self._points, self._has_one_flip, self._has_unnamed_points = 0, True, False
        if keypoints:
            self._find_keypoints()

    def _find_keypoints(self) -> None:
        """A category has as many as it names, or else as most of its objects have."""
        flips, used = [], self._index.point_counts
        for label, category in enumerate(self._index.categories.values()):
            names = category.keypoints if isinstance(category.keypoints, list) else []
            if not names and label in used:
                names = [""] * used[label].most_common(1)[0][0]
                self._has_unnamed_points |= len(names) > 1
            self._point_counts.append(len(names))
            if label in used:
                flips.append(flip_of(list(map(str, names))))
        self._points = max(self._point_counts, default=0)
        if not self._points:
            raise ValueError(f"{self._path} has no keypoints")
        flip = common_flip(flips, self._points)
        self._has_one_flip = flip is not None
        if flip and flip != sorted(flip):
            self.keypoint_flip = {"keypoints": flip}

    def check_recipe(self, recipe: Compose) -> None:
        super().check_recipe(recipe)
        if self._has_unnamed_points:
            cause = f"{self._path} does not name its keypoints, so left and right cannot be swapped"
            self._refuse_flips(recipe, cause)
        if not self._has_one_flip:
            self._refuse_flips(
                recipe,
                f"the categories of {self._path} have their left and right keypoints in different "
                "rows, so no one flip suits them all",
            )

    def for_recipe(self, recipe: Compose) -> "Coco":
        may_defer = self._has_masks and self.reads_as_ours and recipe.program.works_by_object
        if not may_defer or self._index.has_runs(self._by_image):
            return self
        deferring = copy.copy(self)
        deferring._defers_masks = True
        return deferring

    def __len__(self) -> int:
        return len(self._index.images)

    def _each(self, objects: NDArray[Any], read: Callable[["Object", int], Any]) -> Iterator[Any]:
        """What `read` makes of each one's annotation and label."""
        from augfuse.sources import coco_file

        rows, labels = self._index.rows[objects], self._index.labels[objects]
        for row, label in zip(rows.tolist(), labels.tolist(), strict=True):
            try:
                yield read(coco_file.object_from(self._texts[row]), label)
            except ValueError as error:
                raise ValueError(f"{self._path}, annotations[{row}]: {error}") from None

    def _fill(
        self, out: NDArray[Any], objects: NDArray[Any], read: Callable[["Object", int], Any]
    ) -> NDArray[Any]:
        """Starts each row of `out` with that."""
        for own, value in zip(out, self._each(objects, read), strict=True):
            own[: len(value)] = value
        return out

    def _shape(self, each: "Object") -> "Shape":
        from augfuse.sources.coco_file import shape_of

        if not self._index.has_shapes:
            raise ValueError(
                "it has no segmentation, nor has any other; leave out masks and polygons"
            )
        return shape_of(each)

    def _keypoints(self, objects: NDArray[Any]) -> NDArray[np.float32]:
        from augfuse.sources.coco_file import keypoints_of

        if len(objects) * self._points > MOST_POINTS:
            raise ValueError(f"its {len(objects):,} objects have {self._points:,} keypoints each")
        out = np.zeros((len(objects), self._points, 3), np.float32)
        return self._fill(out, objects, lambda x, label: keypoints_of(x, self._point_counts[label]))

    def _polygons(self, objects: NDArray[Any], size: LabelledSize) -> list[list[NDArray[Any]]]:
        from augfuse.sources.coco_masks import rings_of

        return list(self._each(objects, lambda each, _: rings_of(self._shape(each), size)))

    def _masks(self, objects: NDArray[Any], size: LabelledSize) -> NDArray[np.uint8]:
        from augfuse.sources.coco_masks import drawn

        if len(objects) * size.height * size.width > self._max_mask_pixels:
            raise ValueError(
                f"its {len(objects):,} masks of {size.width}x{size.height} are past the limit of "
                f"{self._max_mask_pixels:,} pixels in all (max_mask_pixels)"
            )
        out = np.zeros((len(objects), *size), np.uint8)
        return self._fill(out, objects, lambda each, _: drawn(self._shape(each), size))

    def _size(self, image: "Image", content: bytes) -> LabelledSize:
        height, width = image.height or 0, image.width or 0
        if height <= 0 or width <= 0:  # which tools write where they do not know it
            return UnstatedSize(*formats.read_header(content, sys.maxsize).upright_size)
        if self._has_polygons or (self._has_masks and not self._defers_masks):
            # The loader would check it only once they are drawn.
            header = formats.read_header(content, sys.maxsize)
            if (height, width) not in (header.upright_size, (header.height, header.width)):
                real = "{1}x{0}".format(*header.upright_size)
                raise ValueError(f"it is {real}, but its labels are for {width}x{height}")
        return LabelledSize(height, width)

    def _require_sound(self, index: int) -> None:
        if fault := self._index.faults.get(range(len(self))[index]):
            raise ValueError(fault)

    def __getitem__(self, index: int) -> dict[str, Any]:
        with self._as_indexed([index]):
            self._require_sound(index)  # first, since it may have no file to read
            return self.sample_from(index, read_file(self.name(index)))

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        self._require_sound(index)
        index = range(len(self))[index]
        image = self._index.images[index]
        objects = self._by_image[self._starts[index] : self._starts[index + 1]]
        size = self._size(image, content)
        sample: dict[str, Any] = {
            "image": content,
            "boxes": self._index.boxes[objects],
            "box_labels": self._index.labels[objects],
            "image_size": size,
            "image_id": image.id,
        }
        if self._has_crowds:
            sample["is_crowd"] = self._is_crowd[objects]
        if self._points:
            sample["keypoints"] = self._keypoints(objects)
        polygons = self._polygons(objects, size) if self._has_polygons or self._defers_masks else []
        if self._has_polygons:
            sample["polygons"] = polygons
        if self._defers_masks:
            sample["masks"] = PolygonMasks(polygons, size)
        elif self._has_masks:
            sample["masks"] = self._masks(objects, size)
        return sample

    def name(self, index: int) -> str:
        name = self._index.images[index].file_name or ""
        return os.path.join(self._root, name.replace("\\", "/"))

    def _identity(self) -> tuple[Iterable[str], Any]:
        facts: list[object] = [self._points, self._has_masks, self._has_crowds]
        # These join only where they apply, so that other files' caches are still found.
        if not self._crowds_are_as_flagged:
            facts.append(("crowds", int(self._is_crowd.sum())))
        if self._has_polygons or self._defers_masks:
            facts.append(("polygons", self._has_polygons, self._defers_masks))
        if self._index.has_turned_boxes:
            facts.append("turned boxes")
        return [self._path, *map(self.name, range(len(self)))], tuple(facts)
