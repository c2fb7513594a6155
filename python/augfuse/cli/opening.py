"""Opens the source that a command is given."""

import contextlib
from pathlib import Path
from typing import Any

from augfuse import sources
from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.video import VIDEO_SUFFIXES
from augfuse.sources.walking import Walk
from augfuse.sources.yolo import NoLabels

CLIP_FRAMES = 8


def _holds(path: Path, suffixes: tuple[str, ...]) -> bool:
    if path.is_dir():
        return any(Walk([str(path)], suffixes).files)
    return path.name.lower().endswith(suffixes)


def open_source(path: Path, **options: Any) -> sources.Source:
    """Picks the kind of source from the path. `options` that do not apply to it are ignored."""

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options[name] is not None}

    if not path.is_dir() and _holds(path, (".tar", ".tar.gz", ".tgz")):  # it may be a pattern
        return sources.WebDataset(path, **given("image_key", "keys"))
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if path.suffix.lower() == ".json":
        details = dict.fromkeys(options["details"] or (), True)
        return sources.Coco(path, options["root"] or path.parent, **details)
    if path.suffix == ".mdb" or (path / "data.mdb").exists():
        return sources.Lmdb(path)
    if path.suffix == ".rec":
        return sources.RecordIO(path)
    if path.is_file() and ("tfrec" in path.name.lower() or "-of-" in path.name):
        return sources.TFRecord(path, **given("image_key", "label_key"))
    if options["masks"]:
        return sources.MaskFolder(path, options["masks"], **given("suffix"))
    if options["labels"]:
        return sources.Yolo(path, **given("labels", "classes"))
    if path.is_dir():
        with contextlib.suppress(NoLabels):
            return sources.Yolo(path, **given("classes"))
    if _holds(path, IMAGE_SUFFIXES):
        return sources.ImageFolder(path, **given("classes"))
    if _holds(path, (".npy",)):
        return sources.NumpyFiles(path, **given("classes"))
    if _holds(path, VIDEO_SUFFIXES):
        return sources.VideoClips(path, CLIP_FRAMES, **given("classes"))
    if _holds(path, (".tar",)):
        return sources.WebDataset(path, **given("image_key", "keys"))
    if path.is_dir():
        raise ValueError(f"{path} holds no images, videos, .npy files, .tar files or LMDB")
    return sources.FileList(path, **given("root", "encoding"))
