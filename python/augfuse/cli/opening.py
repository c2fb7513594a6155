"""Opens the source that a command is given."""

import contextlib
import itertools
import re
from pathlib import Path
from typing import Any

from augfuse import sources
from augfuse.formats import IMAGE_SUFFIXES
from augfuse.formats.volume import NIFTI_SUFFIXES
from augfuse.sources.shard_index import DESCRIPTION, UNFINISHED
from augfuse.sources.video import VIDEO_SUFFIXES
from augfuse.sources.voc_file import root_of
from augfuse.sources.walking import Walk
from augfuse.sources.yolo import NoLabels
from augfuse.sources.yolo_layout import YAML_SUFFIXES

CLIP_FRAMES = 8
OPENING_BYTES = 4096
LEADING_LABEL = re.compile(r"[-+\d.\"]+[,;\t ]")


def _holds(path: Path, suffixes: tuple[str, ...]) -> bool:
    if path.is_dir():
        return any(Walk([str(path)], suffixes).files)
    return path.name.lower().endswith(suffixes)


def _holds_voc(folder: Path) -> bool:
    """Its files lie in the folder itself or in one just within."""
    files = itertools.chain(folder.glob("*.xml"), folder.glob("*/*.xml"))
    with contextlib.suppress(ValueError, OSError):
        return any(root_of(str(path)).tag == "annotation" for path in itertools.islice(files, 4))
    return False


def _lists_only_images(path: Path) -> bool:
    """YOLO's lists have no label before or after a name."""
    if not path.is_file():
        return False
    with path.open(errors="replace", encoding="utf-8-sig") as file:
        lines = [line.strip().strip("\"'") for line in file.readlines(OPENING_BYTES)]
    names = [line for line in lines if line and not line.startswith("#")]
    return bool(names) and all(
        name.lower().endswith(IMAGE_SUFFIXES) and not LEADING_LABEL.match(name) for name in names
    )


def open_source(path: Path | str, for_volumes: bool = False, **options: Any) -> sources.Source:
    """Picks the kind of source from the path. `options` that do not apply to it are ignored."""

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options[name] is not None}

    if str(path).partition("?")[0].lower().endswith(".parquet"):
        return sources.Parquet(path, **given("image_key", "label_key"))
    if isinstance(path, str) or any((path / name).exists() for name in (DESCRIPTION, UNFINISHED)):
        return sources.WebDataset(path, **given("image_key", "keys", "binary"))
    if not path.is_dir() and _holds(path, (".tar", ".tar.gz", ".tgz")):  # it may be a pattern
        return sources.WebDataset(path, **given("image_key", "keys", "binary"))
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    has_arrays = options["masks"] and _holds(options["masks"], (".npy",))
    if for_volumes or has_arrays or _holds(path, NIFTI_SUFFIXES):
        return sources.Volumes(path, options["masks"], **given("suffix"))
    details: dict[str, Any] = dict.fromkeys(options["details"] or (), True)
    if path.suffix.lower() == ".json":
        if "rotated_boxes" in details:
            raise ValueError("a COCO file has no rotated_boxes")
        return sources.Coco(path, options["root"] or path.parent, **details)
    if path.suffix == ".mdb" or (path / "data.mdb").exists():
        return sources.Lmdb(path)
    if path.suffix == ".rec":
        return sources.RecordIO(path)
    if path.is_file() and ("tfrec" in path.name.lower() or "-of-" in path.name):
        return sources.TFRecord(path, **given("image_key", "label_key"))
    if options["masks"]:
        endings = given("suffix", "image_suffix", "binary")
        return sources.MaskFolder(path, options["masks"], **endings)
    if path.is_dir() and _holds_voc(options["labels"] or path):
        return sources.Voc(path, options["labels"], **given("split", "classes"))
    if options["labels"] or path.suffix.lower() in YAML_SUFFIXES or _lists_only_images(path):
        return sources.Yolo(path, **given("labels", "split", "classes", "rows"), **details)
    if path.is_dir():
        with contextlib.suppress(NoLabels):
            return sources.Yolo(path, **given("classes", "rows"), **details)
    if _holds(path, IMAGE_SUFFIXES):
        return sources.ImageFolder(path, **given("classes"))
    if _holds(path, (".npy",)):
        return sources.NumpyFiles(path, **given("classes"))
    if _holds(path, VIDEO_SUFFIXES):
        return sources.VideoClips(path, CLIP_FRAMES, **given("classes"))
    if _holds(path, (".tar",)):
        return sources.WebDataset(path, **given("image_key", "keys", "binary"))
    if _holds(path, (".parquet",)):
        return sources.Parquet(path, **given("image_key", "label_key"))
    if path.is_dir():
        raise ValueError(f"{path} holds no images, videos, .npy, .tar or .parquet files, or LMDB")
    return sources.FileList(path, **given("root", "encoding"))
