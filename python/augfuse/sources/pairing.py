"""Pairs the images under one folder with the files of the same names under another."""

import os
import unicodedata
from collections import Counter
from collections.abc import Sequence

from augfuse.sources.listing import warn_of_walk
from augfuse.sources.walking import Walk


def files_under(root: str, suffixes: tuple[str, ...]) -> list[str]:
    """At any depth. Links are kept, since two images may share one label file."""
    walk = Walk([root], suffixes, keeps_linked_files=True)
    warn_of_walk(walk)
    return walk.files[0]


def stem_of(path: str, root: str) -> str:
    """The way from `root` to a file under it, without the extension."""
    return os.path.splitext(path[len(root) :].lstrip(os.sep))[0]


def _loosely(stem: str) -> str:
    """As the file systems of Windows and macOS compare names."""
    return unicodedata.normalize("NFC", stem).casefold()


def pair(
    images: Sequence[str], stems: Sequence[str], partners: Sequence[str], theirs: Sequence[str]
) -> list[str | None]:
    """The partner of each image, if any. Letter case counts only where it tells names apart."""
    counts = [Counter(map(_loosely, each)) for each in (stems, theirs)]

    def by_name(paths: Sequence[str], own_stems: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        for path, stem in zip(paths, own_stems, strict=True):
            name = stem if any(count[_loosely(stem)] > 1 for count in counts) else _loosely(stem)
            if found.setdefault(name, path) != path:
                raise ValueError(
                    f"{found[name]} and {path} have the same name, so they cannot be paired with "
                    "their labels; rename or remove one"
                )
        return found

    return list(map(by_name(partners, theirs).get, by_name(images, stems)))
