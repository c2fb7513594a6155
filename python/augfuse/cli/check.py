"""`augfuse check`: decodes every sample of a source ahead of training."""

import logging
from pathlib import Path
from typing import Any

from augfuse import _install, sources
from augfuse.formats import IMAGE_SUFFIXES
from augfuse.loader import BadSample, Loader
from augfuse.sources.video import VIDEO_SUFFIXES
from augfuse.sources.walking import Walk
from augfuse.transforms import Resize

CLIP_FRAMES = 8


def open_source(path: Path, **options: Any) -> sources.Source:
    """Picks the kind of source from the path. `options` that do not apply to it are ignored."""

    def given(*names: str) -> dict[str, Any]:
        return {name: options[name] for name in names if options[name] is not None}

    def holds(suffixes: tuple[str, ...]) -> bool:
        return path.suffix.lower() in suffixes or (
            path.is_dir() and any(Walk([str(path)], suffixes).files)
        )

    if not path.exists():
        raise ValueError(f"{path} does not exist")
    if path.suffix == ".mdb" or (path / "data.mdb").exists():
        return sources.Lmdb(path)
    if path.suffix == ".rec":
        return sources.RecordIO(path)
    if path.is_file() and ("tfrec" in path.name.lower() or "-of-" in path.name):
        return sources.TFRecord(path, **given("image_key", "label_key"))
    if holds(IMAGE_SUFFIXES):
        return sources.ImageFolder(path)
    if holds((".npy",)):
        return sources.NumpyFiles(path)
    if holds(VIDEO_SUFFIXES):
        return sources.VideoClips(path, CLIP_FRAMES)
    if path.is_dir():
        raise ValueError(f"{path} holds no images, videos, .npy files or LMDB")
    return sources.FileList(path, **given("root", "encoding"))


def run(source: Path, channels: int, **options: Any) -> int:
    samples = open_source(source, **options)
    loader = Loader(
        samples,
        32,
        Resize((8, 8)),
        channels=channels,
        on_error="skip",
        framework="numpy",
        rank=0,
        world_size=1,
    )
    logging.getLogger("augfuse").addFilter(lambda record: not record.msg.startswith("skipped"))
    tqdm = _install.require("tqdm", "augfuse check", "tqdm").tqdm
    try:
        for _ in tqdm(loader, unit=" batches", disable=None, leave=False):
            pass
    except BadSample as error:
        print(error)
        return 1
    for cause in loader.skipped.values():
        print(cause if cause.isprintable() else ascii(cause))
    print(f"{type(samples).__name__}: {len(samples)} samples, {len(loader.skipped)} bad")
    return 1 if loader.skipped else 0
