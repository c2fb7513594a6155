"""Finds the label file of each of YOLO's images."""

import os
from collections import defaultdict
from itertools import islice
from pathlib import Path

from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.indexed import read_file
from augfuse.sources.listing import warn_of
from augfuse.sources.pairing import files_under, pair, stem_of

TEXT = (".txt",)
CLASS_LIST = "classes"  # the stem of the file in which labelling tools name them
TEXTS_TRIED = 8


def _labels_beside(images: str) -> str | None:
    """The folder "labels" in place of the last "images" in the path, or else beside its end."""
    folder = Path(images)
    named = next((x for x in (folder, *folder.parents) if x.name.lower() == "images"), folder)
    for entry in sorted(named.parent.iterdir(), reverse=True):  # lower case first
        if entry.name.lower() == "labels" and (found := entry / folder.relative_to(named)).is_dir():
            return str(found)
    return None


def _partners(images: list[str], root: str, texts: list[str], folder: str) -> dict[str, str]:
    if not texts:
        return {}
    stems = [stem_of(path, root) for path in images]
    found = pair(images, stems, texts, [stem_of(path, folder) for path in texts])
    return {image: text for image, text in zip(images, found, strict=True) if text}


def _hold_rows(texts: list[str]) -> bool:
    """Captions also lie beside their images, but do not start with two numbers."""
    starts = filter(None, (read_file(path).split(None, 2)[1:2] for path in texts))
    return any(second.lstrip(b"-.")[:1].isdigit() for (second,) in islice(starts, TEXTS_TRIED))


class LabelledImages:
    """An image's labels are in the folder of labels, or else beside it."""

    def __init__(self, folder: str | None) -> None:
        self._given = folder
        self.images: list[str] = []
        self.labels: dict[str, str] = {}  # by image
        self.folders: list[str] = []  # of labels
        self.class_lists: list[str] = []  # that lie among the labels
        self._strays: list[str] = []
        self._passed_over: list[str] = []

    def add_folder(self, root: str) -> None:
        files = files_under(root, IMAGE_SUFFIXES + TEXT)
        images = [path for path in files if not path.lower().endswith(TEXT)]
        self.images += images
        self._strays += self._pair(images, root, [x for x in files if x.lower().endswith(TEXT)])

    def add_list(self, images: list[str]) -> None:
        """It may name only some of a folder's images, so their labels are no strays."""
        self.images += images
        by_folder = defaultdict[str, list[str]](list)
        for path in dict.fromkeys(images):
            by_folder[os.path.dirname(path)].append(path)
        if self._given:
            by_folder = defaultdict(list, {os.path.commonpath([*by_folder]): sorted(set(images))})
        for root, own in by_folder.items():
            if os.path.isdir(root):
                self._pair(own, root, files_under(root, TEXT))

    def _pair(self, images: list[str], root: str, beside: list[str]) -> list[str]:
        """Returns the label files that none of them has."""
        folder = self._given or _labels_beside(root)
        texts = files_under(folder, TEXT) if folder else []
        labels = _partners(images, root, texts, folder or root)
        others = _partners([x for x in images if x not in labels], root, beside, root)
        if _hold_rows([*others.values()]):
            if self._given:
                self._passed_over += others.values()
            else:
                labels |= others
        self.labels |= labels
        self.folders += [folder] if folder else []
        strays = sorted(set(texts) - set(labels.values()))
        lists = [x for x in strays if stem_of(x, folder or root).lower() == CLASS_LIST]
        self.class_lists += lists
        return [path for path in strays if path not in lists]

    def warn_of_strays(self) -> None:
        warn_of(sorted(set(self._strays) - {*self.labels.values()}), "label files without an image")
        warn_of(self._passed_over, f"label files that are not under {self._given}")
