"""The files of a folder or a list, with their labels. Nothing is left out without a word."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from augfuse.sources.base import Paths, path_list
from augfuse.sources.walking import (
    Walk,
    is_dangling,
    is_folder,
    is_hidden,
    leads_upwards,
    numeric_order,
)

logger = logging.getLogger("augfuse")

# Pictures that nothing here decodes, as opposed to the notes and labels that lie among data.
UNSUPPORTED_SUFFIXES = (".heic", ".heif", ".jxl", ".exr", ".hdr", ".tga", ".psd", ".qoi")
REPEATS = "links to what is read anyway"


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def warn_of(left_out: Sequence[str], what: str) -> None:
    if left_out:
        logger.warning("left out %s (%d): %s", what, len(left_out), some_of(left_out))


def warn_of_walk(walk: Walk, more_dangling: Sequence[str] = ()) -> None:
    warn_of(walk.repeats, REPEATS)
    warn_of([*more_dangling, *walk.dangling], "dangling links")
    unsupported = [path for path in walk.others if path.lower().endswith(UNSUPPORTED_SUFFIXES)]
    warn_of(unsupported, "images in formats that are not supported")


def _checked(classes: Sequence[str]) -> list[str]:
    is_ordered = not isinstance(classes, (str, set, frozenset))
    if not is_ordered or not all(isinstance(name, str) for name in classes):
        raise ValueError(f"classes must be a list of folder names, but is {classes!r}")
    names = list(map(str, classes))
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise ValueError(f"classes names a folder more than once: {some_of(repeated)}")
    return names


class Listing:
    def __init__(
        self,
        paths: Paths,
        suffixes: tuple[str, ...],
        labels: Sequence[int] | None = None,
        classes: Sequence[str] | None = None,
        keeps_linked_files: bool = False,
    ) -> None:
        self.files = path_list(paths)
        self.classes: list[str] = []
        self.labels: list[int] | None = None
        if len(self.files) == 1 and not os.path.isfile(self.files[0]):
            given = None if classes is None else _checked(classes)
            self._scan(self.files[0], suffixes, given, keeps_linked_files)
        elif classes is not None:
            raise ValueError("classes names the folders under one root; a list takes labels")
        if labels is not None:
            self.labels = np.asarray(labels).tolist()
        if self.labels is not None and len(self.labels) != len(self.files):
            raise ValueError(f"there are {len(self.labels)} labels for {len(self.files)} files")

    def _scan(
        self, root: str, suffixes: tuple[str, ...], given: list[str] | None, keeps_links: bool
    ) -> None:
        folders, loose, dangling = _look_into(root, suffixes)
        if dangling and given is None:
            raise ValueError(
                f"{root} has links that lead nowhere, and may be classes: {some_of(dangling)}. "
                "Mend or remove them, or pass classes="
            )
        classes = folders if given is None else given
        present = set(classes) & set(folders)
        tops = [name for name in classes if name in present]
        walk = Walk([os.path.join(root, name) for name in tops], suffixes, keeps_links)
        by_class = dict(zip(tops, walk.files, strict=True))

        if any(walk.files):
            self.classes = classes
            self.files = [path for files in walk.files for path in files]
            self.labels = [i for i, name in enumerate(classes) for _ in by_class.get(name, ())]
            if given is None:
                _refuse_empty_classes(root, by_class)
            _account_for_loose_files(root, loose, self.files)
            warn_of(sorted(set(folders) - present), f"folders of {root} that are not in classes")
        elif given is not None:
            raise ValueError(f"{root} holds no files in any of the classes given: {some_of(given)}")
        else:
            walk = Walk([root], suffixes, keeps_links)
            self.files = sorted(walk.files[0], key=numeric_order)
            if not self.files:
                raise ValueError(f"{root} holds no files that end in {', '.join(suffixes)}")

        warn_of_walk(walk, [os.path.join(root, name) for name in dangling])

    def sample(self, index: int, image: Any) -> dict[str, Any]:
        if self.labels is None:
            return {"image": image}
        return {"image": image, "label": self.labels[index]}


def _look_into(root: str, suffixes: tuple[str, ...]) -> tuple[list[str], list[str], list[str]]:
    """The names of its folders, of its files with those suffixes, and of other dangling links."""
    folders, loose, dangling = [], [], []
    for entry in os.scandir(root):
        if is_hidden(entry.name):
            continue
        if is_folder(entry):
            if entry.is_symlink() and leads_upwards(entry.path):
                warn_of([entry.path], REPEATS)
            else:
                folders.append(entry.name)
        elif entry.name.lower().endswith(suffixes):
            loose.append(entry.name)
        elif is_dangling(entry):
            dangling.append(entry.name)
    return sorted(folders), sorted(loose), sorted(dangling)


def _refuse_empty_classes(root: str, by_class: dict[str, list[str]]) -> None:
    """A stray folder would shift the label of every class after it."""
    if empty := [name for name, files in by_class.items() if not files]:
        raise ValueError(
            f"{root} has classes that are empty, or only link to other classes' files: "
            f"{some_of(empty)}. Remove them, or pass classes= to number the classes yourself"
        )


def _account_for_loose_files(root: str, names: list[str], in_classes: list[str]) -> None:
    if not names:
        return
    linked_to = {os.path.realpath(path) for path in in_classes if os.path.islink(path)}
    loose = [x for x in names if os.path.realpath(os.path.join(root, x)) not in linked_to]
    if len(loose) > len(in_classes):
        raise ValueError(
            f"{root} holds {len(loose):,} files outside any class folder, such as {loose[0]}, and "
            f"only {len(in_classes):,} inside, such as {os.path.relpath(in_classes[0], root)}. "
            "Move the files into classes, or the folders out of it"
        )
    warn_of(loose, f"files of {root} that are in no class folder")
