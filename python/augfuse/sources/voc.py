import contextlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from augfuse import formats
from augfuse.fields.sizes import LabelledSize, UnstatedSize
from augfuse.sources import voc_file
from augfuse.sources.base import PathLike, WholeFiles, path_list
from augfuse.sources.indexed import IndexedFile
from augfuse.sources.listing import some_of, warn_of
from augfuse.sources.pairing import files_under, pair, stem_of
from augfuse.sources.yolo_rows import lines_of
from augfuse.transforms.base import Roles

SPLITS = ("train", "val", "valid", "validation", "test")


def _folder_in(root: str, *names: str) -> str:
    """The first of these that it has, in any letter case, or else the root itself."""
    inner = {x.lower(): x for x in os.listdir(root) if os.path.isdir(os.path.join(root, x))}
    return next((os.path.join(root, inner[name]) for name in names if name in inner), root)


class Voc(WholeFiles):
    """Images, each with an XML file of its name in Pascal VOC's format.

    Each sample has an "image", "boxes" as XYXY in pixels, "box_labels" and "image_size". An image
    without a file is left out with a warning, since nobody may have labelled it.

    root: a folder such as VOC2012, with JPEGImages and Annotations in it, or one in which the XML
        files lie beside their images.
    annotations: their folder, if it is another. `root` is then that of the images.
    split: a name such as "train", for that folder or ImageSets/Main/train.txt, or the path of
        such a list.
    classes: their names. By default they are, in alphabetical order, all that a labelmap.txt and
        the XML files have, also those of the other splits beside a folder such as "train".
    difficult: keep the objects that are marked so, and add "is_difficult".
    one_based: whether a box counts its first pixel as 1, as VOC and labelImg do. By default it
        does unless its numbers have decimal points, as CVAT's do.
    """

    box_format = "xyxy"
    roles: Roles = {"is_difficult": "object"}  # noqa: RUF012

    def __init__(
        self,
        root: PathLike,
        annotations: PathLike | None = None,
        *,
        split: PathLike | None = None,
        classes: Sequence[str] | None = None,
        difficult: bool = False,
        one_based: bool | None = None,
    ) -> None:
        (home,) = path_list(root)
        if not os.path.isdir(home):
            raise ValueError(f"{home} is not a folder")
        if split is not None and os.path.isdir(os.path.join(home, split)):
            home, split = os.path.join(home, split), None
        image_root = _folder_in(home, "jpegimages", "images")
        xml_root = path_list(annotations)[0] if annotations else _folder_in(home, "annotations")
        files = files_under(image_root, formats.IMAGE_SUFFIXES)
        texts = files_under(xml_root, (".xml",))
        if not texts or not files:
            texts, xml_root = files_under(image_root, (".xml",)), image_root
        stems = [stem_of(path, image_root) for path in files]
        found = pair(files, stems, texts, [stem_of(path, xml_root) for path in texts])
        pairs = {
            stem: (image, xml) for stem, image, xml in zip(stems, files, found, strict=True) if xml
        }
        if not pairs:
            raise ValueError(f"no image under {image_root} has an .xml file of its name")
        if split is None:
            warn_of(
                [x for x, xml in zip(files, found, strict=True) if not xml], "images without XML"
            )
            warn_of(sorted(set(texts) - set(found)), "XML files without an image")
        self._pairs = list(pairs.values()) if split is None else self._listed(home, split, pairs)

        self._keeps_difficult, self._one_based = difficult, one_based
        self.classes: list[str] = _classes_of(home, texts) if classes is None else list(classes)
        self._labels = {name: label for label, name in enumerate(self.classes)}
        if len(self._labels) < len(self.classes):
            raise ValueError("classes must name each class once")

    def _listed(
        self, home: str, split: PathLike, pairs: dict[str, tuple[str, str]]
    ) -> list[tuple[str, str]]:
        usual = os.path.join(home, "ImageSets", "Main", f"{os.fspath(split)}.txt")
        path = usual if os.path.isfile(usual) else path_list(split)[0]
        if not os.path.isfile(path):
            raise ValueError(f"there is no {usual}, which lists that split")
        self._indexed = [IndexedFile(path)]
        lines = (line for _, line in lines_of(path, self._indexed[0].read()))
        names = [x if x in pairs else re.sub(r"\s+(-1|0|1)$", "", x) for x in lines]  # of a class
        if missing := [name for name in names if name not in pairs]:
            raise ValueError(
                f"{path} has lines that are not the name of an image with an .xml file "
                f"({len(missing)}): {some_of(missing)}"
            )
        return [pairs[name] for name in names]

    def __len__(self) -> int:
        return len(self._pairs)

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        path = self._pairs[index][1]
        stated, objects = voc_file.read(path, self._one_based)
        objects = [each for each in objects if self._keeps_difficult or not each.is_difficult]
        if unknown := [each.name for each in objects if each.name not in self._labels]:
            raise ValueError(f"{path} has a {unknown[0]!r}, which is not among the classes")
        sample: dict[str, Any] = {
            "image": content,
            "boxes": np.array([each.box for each in objects], np.float32).reshape(-1, 4),
            "box_labels": np.array([self._labels[each.name] for each in objects], np.int64),
            "image_size": LabelledSize(*stated)
            if stated
            else UnstatedSize(*formats.read_header(content, sys.maxsize).upright_size),
        }
        if self._keeps_difficult:
            sample["is_difficult"] = np.array([each.is_difficult for each in objects], bool)
        return sample

    def name(self, index: int) -> str:
        return self._pairs[index][0]

    def _identity(self) -> tuple[Iterable[str], Any]:
        facts = self.classes, self._keeps_difficult, self._one_based
        return (path for paths in self._pairs for path in paths), facts


def _classes_of(home: str, texts: list[str]) -> list[str]:
    """Every split of a dataset must number them alike, though one may lack some."""
    parent, name = os.path.split(os.path.abspath(home))
    if name.lower() in SPLITS:
        folders = (os.path.join(parent, x) for x in os.listdir(parent) if x.lower() in SPLITS)
        texts = texts + [
            path
            for folder in folders
            if os.path.isdir(folder) and not os.path.samefile(folder, home)
            for path in files_under(folder, (".xml",))
        ]
    names: set[str] = set()
    for path in texts:
        with contextlib.suppress(ValueError, OSError):  # reported when its sample is loaded
            names |= voc_file.names_in(path)
    if os.path.isfile(listing := os.path.join(home, "labelmap.txt")):  # as CVAT writes it
        lines = (line for _, line in lines_of(listing, IndexedFile(listing).read()))
        names |= {x.partition(":")[0] for x in lines if not x.startswith(("#", "background:"))}
    return sorted(names)
