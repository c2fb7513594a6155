"""Sources that are folders of files, with a folder for each class."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from augfuse.sources.base import (
    Parts,
    PathLike,
    Paths,
    Source,
    folders_with_files,
    is_hidden,
    numeric_order,
    path_list,
    read_file,
)

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
    ".pbm",
    ".pnm",
    ".jp2",
    ".gif",
)


class Listing:
    """The files of a folder or a list, and their labels if they have any."""

    def __init__(
        self, paths: Paths, suffixes: tuple[str, ...], labels: Sequence[int] | None = None
    ) -> None:
        self.classes: list[str] = []
        self.files, found = path_list(paths), None
        if len(self.files) == 1 and not os.path.isfile(self.files[0]):
            self.files, self.classes, found = self._scan(self.files[0], suffixes)
        self.labels = found if labels is None else np.asarray(labels).tolist()
        if self.labels is not None and len(self.labels) != len(self.files):
            raise ValueError(f"there are {len(self.labels)} labels for {len(self.files)} files")

    @staticmethod
    def _scan(
        root: str, suffixes: tuple[str, ...]
    ) -> tuple[list[str], list[str], list[int] | None]:
        classes = sorted(e.name for e in os.scandir(root) if e.is_dir() and not is_hidden(e.name))
        files, labels = [], []
        for label, name in enumerate(classes):
            for folder, names in folders_with_files(os.path.join(root, name), suffixes):
                files += [os.path.join(folder, file) for file in names]
                labels += [label] * len(names)
        if files:
            return files, classes, labels
        for folder, names in folders_with_files(root, suffixes):
            files += [os.path.join(folder, file) for file in sorted(names, key=numeric_order)]
        if not files:
            raise ValueError(f"{root} holds no files that end in {', '.join(suffixes)}")
        return files, [], None

    def sample(self, index: int, image: Any) -> dict[str, Any]:
        if self.labels is None:
            return {"image": image}
        return {"image": image, "label": self.labels[index]}


class _Files(Source):
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self.classes: list[str] = listing.classes

    def __len__(self) -> int:
        return len(self._listing.files)

    def name(self, index: int) -> str:
        return self._listing.files[index]

    def _identity(self) -> tuple[Iterable[str], Any]:
        return self._listing.files, self._listing.labels


class ImageFolder(_Files):
    """`root/class/image.jpg`, with `.classes` numbered as torchvision numbers them.

    Hidden files and folders are ignored. A folder of images without class folders gives no labels.
    """

    def __init__(self, root: PathLike) -> None:
        super().__init__(Listing(root, IMAGE_SUFFIXES))

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._listing.sample(index, read_file(self.name(index)))


class NumpyFiles(_Files):
    """`.npy` files of shape HW, HWC or THWC: a list, or a folder as for `ImageFolder`."""

    def __init__(self, files: Paths, labels: Sequence[int] | None = None) -> None:
        super().__init__(Listing(files, (".npy",), labels))

    def __getitem__(self, index: int) -> dict[str, Any]:
        # Mapping checks the header against the file's length before anything is allocated.
        array = np.lib.format.open_memmap(self.name(index), "r")
        return self._listing.sample(index, np.array(array, order="C"))


class Windows:
    """Cuts sequences into clips of `length` frames, `stride` apart, that start every `step`."""

    def __init__(self, length: int, stride: int, step: int | None) -> None:
        self.length, self.stride, self.step = (
            length,
            stride,
            length * stride if step is None else step,
        )
        if not all(
            isinstance(n, (int, np.integer)) and n >= 1 for n in (length, stride, self.step)
        ):
            raise ValueError(
                f"length, stride and step must be from 1 up, but are {length, stride, step}"
            )

    def count(self, frame_counts: Sequence[int]) -> Parts:
        span = (self.length - 1) * self.stride + 1
        parts = Parts(len(range(0, frames - span + 1, self.step)) for frames in frame_counts)
        if not parts:
            raise ValueError(
                f"a clip spans {span} frames, but the longest sequence has {max(frame_counts)}"
            )
        return parts

    def frames(self, clip: int) -> range:
        start = clip * self.step
        return range(start, start + self.length * self.stride, self.stride)


class FrameSequences(Source):
    """Clips from folders of numbered frames: `root/class/sequence/1.png` or `root/sequence/1.png`.

    A clip has `length` frames, `stride` apart, and one starts every `step` frames (by default where
    the last ended). Frames go in numeric order. The label numbers the folder just under `root`.
    """

    def __init__(
        self, root: PathLike, length: int, stride: int = 1, step: int | None = None
    ) -> None:
        self._windows = Windows(length, stride, step)
        self._listing = Listing(root, IMAGE_SUFFIXES)
        self.classes: list[str] = self._listing.classes
        files, by_folder = self._listing.files, dict[str, list[int]]()
        for index in sorted(range(len(files)), key=lambda index: numeric_order(files[index])):
            by_folder.setdefault(os.path.dirname(files[index]), []).append(index)
        self._sequences = list(by_folder.values())
        self._parts = self._windows.count([len(sequence) for sequence in self._sequences])

    def _members(self, index: int) -> list[int]:
        sequence, clip = self._parts[index]
        return [self._sequences[sequence][frame] for frame in self._windows.frames(clip)]

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        members = self._members(index)
        return self._listing.sample(
            members[0], [read_file(self._listing.files[i]) for i in members]
        )

    def name(self, index: int) -> str:
        first, *others = (self._listing.files[i] for i in self._members(index))
        return ", ".join([first, *map(os.path.basename, others)])

    def _identity(self) -> tuple[Iterable[str], Any]:
        return self._listing.files, (self._listing.labels, vars(self._windows))
