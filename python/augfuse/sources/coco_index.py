"""The images of a COCO file and the objects of each, as arrays."""

import functools
import os
from array import array
from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from augfuse.sources import coco_file
from augfuse.sources.coco_file import Category, File, Id, Image, Object, Raw
from augfuse.sources.listing import logger, warn_of

FARTHEST = 1e30  # which float32 still holds
FEW_CROWDS = 0.05  # of all objects; COCO's own files have 1 to 2%
# What an annotation says of itself, as bits.
CROWD, IGNORED, RUNS, FROM_CVAT = 1, 2, 4, 8


def _as_number(given: Id) -> Id:
    return int(given) if isinstance(given, str) and given.removeprefix("-").isdecimal() else given


def _categories(path: str, given: list[Category]) -> dict[Id, Category]:
    """In the order of their ids."""
    found: dict[Id, Category] = {}
    for each in given:
        if found.setdefault(_as_number(each.id), each).name != each.name:
            raise ValueError(f"{path} has more than one category with the id {each.id!r}")
    return {key: found[key] for key in sorted(found, key=lambda key: (isinstance(key, str), key))}


class Index:
    """`faults` says what is wrong with each image whose record or annotations cannot be used."""

    def __init__(self, path: str, file: File, root: str, keypoints: bool) -> None:
        if not file.images:
            raise ValueError(f"{path} lists no images")
        if file.annotations and not file.categories:
            raise ValueError(f"{path} has annotations, but lists no categories")
        self._path = path
        self.faults: dict[int, str] = {}
        self.categories = _categories(path, file.categories)
        texts = dict.fromkeys(map(bytes, file.images))  # merged files repeat whole records
        self.images = [self._image(place, text) for place, text in enumerate(texts)]
        self._name_images(root)
        self.has_shapes = self.has_turned_boxes = False
        # By label, how many objects have each number of keypoints.
        self.point_counts = defaultdict[int, Counter[int]](Counter)
        self._read_objects(file.annotations or [], keypoints)

    def _blame(self, image: int, record: str, cause: object) -> None:
        self.faults.setdefault(image, f"{self._path}, {record}: {cause}")

    def _image(self, place: int, text: bytes) -> Image:
        try:
            image: Image = coco_file.image_from(text)
            return image
        except ValueError as error:
            self._blame(place, f"images[{place}]", error)
        with suppress(ValueError):
            return Image(coco_file.named_from(text).id)
        return Image(f"images[{place}]")

    def _name_images(self, root: str) -> None:
        """LVIS's addresses end in "val2017/1.jpg", and the root is that folder or its parent."""
        folders = set(os.listdir(root)) if not all(x.file_name for x in self.images) else set()
        for place, image in enumerate(self.images):
            if not image.file_name and isinstance(image.coco_url, str):
                folder, name = f"/{image.coco_url}".split("/")[-2:]
                image.file_name = f"{folder}/{name}" if folder in folders else name
            image.coco_url = None
            if not image.file_name:
                self._blame(place, f"images[{place}]", "it has no file_name")

    def _places_of_images(self) -> dict[str, int]:
        """By id as text, since files mix 7 and "7"."""
        places: dict[str, int] = {}
        for place, image in enumerate(self.images):
            if (first := places.setdefault(str(image.id), place)) != place:
                cause = f"there is more than one image with the id {image.id!r}"
                self._blame(place, f"images[{place}]", cause)
                self._blame(first, f"images[{first}]", cause)
        return places

    def _box(self, each: Object) -> list[float]:
        x, y, width, height = coco_file.box_of(each)
        if width < 0 or height < 0:
            raise ValueError("its bbox has a negative width or height")
        if not abs(x) + abs(y) + width + height < FARTHEST:
            raise ValueError("its bbox is not finite")
        if each.attributes is None or not each.degrees:
            return [x, y, x + width, y + height]
        self.has_turned_boxes, corners = True, each.corners()
        return [*corners.min(0), *corners.max(0)]

    def _read_objects(self, annotations: list[Raw], keypoints: bool) -> None:
        images, ownerless = self._places_of_images(), []
        labels = {key: label for label, key in enumerate(self.categories)}
        label_of = functools.cache(lambda given: labels.get(_as_number(given)))
        boxes, facts = array("f"), array("q")
        for row, text in enumerate(annotations):
            try:
                each: Object = coco_file.object_from(text)
                label = label_of(each.category_id)
                if label is None:
                    raise ValueError("its category_id is that of no category in the file")
                image, box = images[str(each.image_id)], self._box(each)
            except (ValueError, KeyError) as error:
                if (owner := _owner(text, images)) is None:
                    ownerless.append(f"annotations[{row}]")
                else:
                    self._blame(owner, f"annotations[{row}]", error)
                continue
            boxes.fromlist(box)
            facts.fromlist([row, image, label, _flags(each)])
            self.has_shapes = self.has_shapes or each.has_shape
            if keypoints and (count := coco_file.point_count(each)):
                self.point_counts[label][count] += 1

        if 2 * len(ownerless) > len(annotations):
            raise ValueError(
                f"{self._path}, {ownerless[0]}: its image_id is that of no image in the file, and "
                "so it is with most of the annotations"
            )
        warn_of(ownerless, f"annotations of {self._path} whose image_id is that of no image")
        self.boxes = np.array(boxes, np.float32).reshape(-1, 4)
        self.rows, self.owners, self.labels, flags = np.array(facts, np.int64).reshape(-1, 4).T
        self._flags = flags.astype(np.uint8)

    def _marked(self, flag: int) -> NDArray[np.bool_]:
        marked: NDArray[np.bool_] = self._flags & flag == flag
        return marked

    def has_runs(self, objects: NDArray[np.int64]) -> bool:
        """Whether the mask of any of them is stored as run lengths."""
        return bool(self._marked(RUNS)[objects].any())

    def crowds(self, rle_crowds: bool | None, is_datumaros: bool) -> tuple[NDArray[np.bool_], bool]:
        """Which objects are not to be trained on, and whether that is just what iscrowd says."""
        flagged, doubtful = self._marked(CROWD), self._marked(CROWD | RUNS)
        if rle_crowds is None and doubtful.any():
            is_from_cvat = is_datumaros or self._marked(FROM_CVAT)[doubtful].any()
            rle_crowds = self._has_real_crowds(doubtful, bool(is_from_cvat))
        crowds = (flagged if rle_crowds else flagged & ~doubtful) | self._marked(IGNORED)
        return crowds, bool((crowds == flagged).all())

    def _has_real_crowds(self, doubtful: NDArray[np.bool_], is_from_cvat: bool) -> bool:
        """CVAT and Datumaro flag every painted mask as a crowd, since it is stored as runs."""
        if (self._marked(RUNS) & ~doubtful).any():
            return True
        if is_from_cvat or doubtful.mean() <= FEW_CROWDS:
            return not is_from_cvat
        # COCO's crowd is the rest of a class in an image, after some were outlined singly.
        groups = self.owners * len(self.categories) + self.labels
        with_flags, flags = np.unique(groups[doubtful], return_counts=True)
        rests = np.isin(with_flags[flags == 1], groups[~doubtful]).sum()
        are_crowds = bool(2 * rests > doubtful.sum())
        logger.warning(
            "%s flags %d of its %d objects as crowds, as some tools do any RLE mask. They are "
            "taken for %s; pass rle_crowds=True or False to say",
            *(self._path, doubtful.sum(), len(doubtful), "crowds" if are_crowds else "objects"),
        )
        return are_crowds


def _owner(annotation: Raw, images: dict[str, int]) -> int | None:
    try:
        return images.get(str(coco_file.owned_from(annotation).image_id))
    except ValueError:
        return None


def _flags(each: Object) -> int:
    flags = IGNORED if each.ignore else 0
    if each.has_runs:
        flags |= RUNS
    if each.iscrowd:
        flags |= CROWD
        if isinstance(each.attributes, dict) and "occluded" in each.attributes:
            flags |= FROM_CVAT
    return flags
