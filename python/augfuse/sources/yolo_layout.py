"""What lies around YOLO's images: a data.yaml, lists of images, and the names of the classes."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from augfuse import _install
from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.indexed import IndexedFile
from augfuse.sources.listing import some_of
from augfuse.sources.yolo_rows import lines_of

YAML_SUFFIXES = (".yaml", ".yml")
YAML_FILES = re.compile(r"[^.].*\.ya?ml", re.IGNORECASE)
NAMES_CLASSES = re.compile(rb"""(?:^|^\xef\xbb\xbf|[{,] *)["']?names["']? *:""", re.MULTILINE)
CLASS_LISTS = re.compile(r"classes\.txt|[^.].*\.names|_darknet\.labels", re.IGNORECASE)
INNER_FOLDERS = ("images", "train", "val", "test")  # how their names start
OTHER_SPELLING = {"val": "valid", "valid": "val"}
MOST_NAMES = 1 << 20


def homes_of(place: Path, first_image: Path) -> list[Path]:
    """The folders from a folder or list of images up to their dataset's root."""
    folder = place if place.is_dir() else first_image.parent
    is_deep = folder.parent.name.lower().startswith(INNER_FOLDERS)
    homes = [folder, *folder.parents][: 3 if is_deep else 2]
    return homes if place.is_dir() else [place.parent, *homes]


def _files_in(home: Path, name: re.Pattern[str]) -> list[Path]:
    """A folder may let nobody list it, and still lead to the images."""
    names = os.listdir(home) if os.access(home, os.R_OK) else []
    return [home / x for x in sorted(filter(name.fullmatch, names)) if (home / x).is_file()]


def description_in(homes: list[Path]) -> Path | None:
    for home in homes:
        found = [x for x in _files_in(home, YAML_FILES) if NAMES_CLASSES.search(x.read_bytes())]
        usual = [x for x in found if x.stem.lower() in ("data", "dataset")]
        if usual or len(found) == 1:
            return (usual or found)[0]
    return None


def class_list_in(homes: list[Path]) -> Path | None:
    """Of several in one folder, such as Darknet's coco.names and obj.names, none is guessed."""
    for home in homes:
        found = _files_in(home, CLASS_LISTS)
        usual = [x for x in found if x.name.lower() in ("classes.txt", "obj.names")]
        if usual or len(found) == 1:
            return (usual or found)[0]
    return None


def names_in(file: IndexedFile) -> list[str]:
    return [name for _, name in lines_of(file.path, file.read())]


def images_in(file: IndexedFile) -> list[str]:
    """Those of a list. A file that is missing stays, to be a bad sample."""
    names, folder = [], Path(file.path).parent
    for number, line in lines_of(file.path, file.read()):
        name = line.strip("\"'").replace("\\", "/")
        if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith("# "):
            names.append(name)
        elif not name.startswith("#"):
            raise ValueError(f"{file.path}, line {number}: {line[:80]!r} is not an image's path")
    # Darknet's and CVAT's paths start with the name that the list's folder had there.
    readings: list[Callable[[str], Path]] = [
        lambda name: folder / name,
        lambda name: folder / name.partition("/")[2],
        lambda name: folder.parent / name,
    ]
    for path_of in readings:
        if any(path_of(name).is_file() for name in names):
            return [os.path.abspath(path_of(name)) for name in names]
    raise ValueError(
        f"{file.path} names no image that exists; its paths start at {folder}: {some_of(names)}"
    )


class Description:
    """A data.yaml. Its values stay text, so that a class may be called "no" or "007"."""

    def __init__(self, file: IndexedFile) -> None:
        yaml, self._path = _install.require("yaml", "Reading a data.yaml", "pyyaml"), file.path
        try:
            self._entries: dict[str, Any] = yaml.load(file.read(), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(f"{file.path} is not YAML: {error}") from None
        if not isinstance(self._entries, dict):
            raise ValueError(f"{file.path} must have entries such as train: and names:")
        self.names, self.pose_shape = self._names(), self._pose_shape()

    def _texts(self, key: str, given: Any) -> list[str]:
        if not isinstance(given, list) or not all(isinstance(x, str) for x in given):
            raise ValueError(f"{self._path}: {key} must be a plain list")
        return given

    def _names(self) -> list[str]:
        """Empty if it has none, or only the path of a file of them."""
        given = self._entries.get("names", "")
        if not isinstance(given, dict):
            return [] if isinstance(given, str) else self._texts("names", given)
        if not all(key.isdecimal() and int(key) < MOST_NAMES for key in given):
            raise ValueError(f"{self._path}: the keys of names must be the classes' numbers")
        names = dict(zip(map(int, given), self._texts("names", [*given.values()]), strict=True))
        return [names.get(label, str(label)) for label in range(max(names, default=-1) + 1)]

    def flip(self) -> list[int] | None:
        """The row of each keypoint's partner in a mirror."""
        if not (given := self._entries.get("flip_idx")):
            return None
        rows = [int(x) if x.isdecimal() else -1 for x in self._texts("flip_idx", given)]
        if sorted(rows) != list(range(self.pose_shape[0] if self.pose_shape else len(rows))):
            raise ValueError(f"{self._path}: flip_idx must name each keypoint once, but is {given}")
        return rows

    def _pose_shape(self) -> tuple[int, int] | None:
        """How many keypoints a row has, if any, and how many numbers each."""
        if not (given := self._entries.get("kpt_shape")):
            return None
        match self._texts("kpt_shape", given):
            case [count, "2" | "3" as width] if count.isdecimal():
                return (int(count), int(width)) if int(count) else None
        raise ValueError(f"{self._path}: kpt_shape must be like [17, 3], but is {given}")

    def split(self, name: str) -> list[Path]:
        """Its folders and lists."""
        given = self._entries.get(name) or self._entries.get(OTHER_SPELLING.get(name, name))
        if not given:
            raise ValueError(
                f"{self._path} has no split {name!r}; its entries are {', '.join(self._entries)}"
            )
        return list(
            map(self._found, [given] if isinstance(given, str) else self._texts(name, given))
        )

    def _found(self, entry: str) -> Path:
        """`path` is often that of another machine, and Roboflow puts "../" before each entry."""
        folder, entry = Path(self._path).parent, entry.replace("\\", "/")
        (stated,) = self._texts("path", [self._entries.get("path", "")])
        root = folder / os.path.expanduser(stated.replace("\\", "/"))
        places = [root / entry, folder / entry, folder / entry.removeprefix("../")]
        if entry.startswith("../") and "roboflow" in self._entries:
            places.reverse()
        for place in places:
            if place.exists():
                return Path(os.path.abspath(place))
        raise ValueError(f"{self._path} names {entry}, but there is no {places[0]}")
