"""Sources that are folders of files, with a folder for each class."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources import npy
from augfuse.sources.base import Parts, PathLike, Paths, Source, WholeFiles, read_file
from augfuse.sources.listing import Listing, logger, warn_of
from augfuse.sources.walking import numeric_order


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


class ImageFolder(_Files, WholeFiles):
    """`root/class/image.jpg`, with `.classes` numbered as torchvision numbers them.

    Hidden files and folders are ignored. A folder of images without class folders gives no labels.
    A file that links lead to more than once is read once.

    classes: the class folders in the order of their labels, such as the training set's `.classes`.
        With it, a class may be empty or absent, and other folders are left out with a warning.
    """

    def __init__(self, root: PathLike, *, classes: Sequence[str] | None = None) -> None:
        super().__init__(Listing(root, IMAGE_SUFFIXES, classes=classes))

    def sample_from(self, index: int, content: bytes) -> dict[str, Any]:
        return self._listing.sample(index, content)


class NumpyFiles(_Files):
    """`.npy` files of shape HW, HWC or THWC: a list, or a folder as for `ImageFolder`."""

    def __init__(
        self,
        files: Paths,
        labels: Sequence[int] | None = None,
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        super().__init__(Listing(files, (".npy",), labels, classes))

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._listing.sample(index, np.array(npy.mapped(self.name(index)), order="C"))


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

    @property
    def span(self) -> int:
        return (self.length - 1) * self.stride + 1

    def count(self, names: Sequence[str], frame_counts: Sequence[int]) -> Parts:
        """The clips of each sequence. It also says which frames they leave out."""
        span = self.span
        parts = Parts(len(range(0, frames - span + 1, self.step)) for frames in frame_counts)
        if not parts:
            raise ValueError(
                f"a clip spans {span} frames, but the longest sequence has {max(frame_counts)}"
            )
        short = [name for name, frames in zip(names, frame_counts, strict=True) if frames < span]
        warn_of(short, f"sequences that have under {span} frames and give no clip")
        if tails := sum((frames - span) % self.step for frames in frame_counts if frames >= span):
            logger.info("left out frames that follow the last clip of their sequence (%d)", tails)
        return parts

    def frames(self, clip: int) -> range:
        start = clip * self.step
        return range(start, start + self.length * self.stride, self.stride)


class FrameSequences(Source):
    """Clips from folders of numbered frames: `root/class/sequence/1.png` or `root/sequence/1.png`.

    A clip has `length` frames, `stride` apart, and one starts every `step` frames (by default where
    the last ended). Frames go in numeric order. The label numbers the folder just under `root`,
    or its place in `classes`. A sequence too short for a clip is left out with a warning.
    """

    def __init__(
        self,
        root: PathLike,
        length: int,
        stride: int = 1,
        step: int | None = None,
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        self._windows = Windows(length, stride, step)
        # A link to another frame holds a picture still; without it the clip would speed up.
        self._listing = Listing(root, IMAGE_SUFFIXES, classes=classes, keeps_linked_files=True)
        self.classes: list[str] = self._listing.classes
        files, by_folder = self._listing.files, dict[str, list[int]]()
        for index in sorted(range(len(files)), key=lambda index: numeric_order(files[index])):
            by_folder.setdefault(os.path.dirname(files[index]), []).append(index)
        self._sequences = list(by_folder.values())
        self._parts = self._windows.count(list(by_folder), list(map(len, self._sequences)))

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
