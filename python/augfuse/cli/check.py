"""`augfuse check`: decodes every sample of a source ahead of training."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from augfuse import _install, _native
from augfuse.calls.pictures import files_of
from augfuse.cli.opening import open_source
from augfuse.formats import read_header
from augfuse.loader import BadSample, Loader
from augfuse.loader.placement import find_threads
from augfuse.sources import Source
from augfuse.transforms import Resize
from augfuse.volumes import CenterPatch


def _is_no_skip(record: logging.LogRecord) -> bool:
    return not record.msg.startswith("skipped")


def _bad_code_in(samples: Source, index: int) -> str | None:
    """The loader's decoder is too hasty to see a lone one."""
    if samples.gives_volumes:
        return None
    try:
        for data in files_of(samples[index].get("image")) if _native.LIBJPEG_VERSION else ():
            if read_header(data).is_ordinary_jpeg:
                _native.require_sound_jpeg(data)
    except ValueError as error:
        return f"{samples.name(index)}: {error}"
    return None


def run(source: Path | str, channels: int, exif: Any, roles: list[str], **options: Any) -> int:
    pairs = (text.partition("=")[::2] for text in roles)
    given: Any = {name: None if role.lower() == "none" else role for name, role in pairs}
    samples = open_source(source, **options)
    loader = Loader(
        samples,
        1 if samples.gives_volumes else 32,
        CenterPatch(1) if samples.gives_volumes else Resize((8, 8)),
        channels=channels,
        exif=exif,
        roles=given,
        on_error="skip",
        framework="numpy",
        rank=0,
        world_size=1,
    )
    logger = logging.getLogger("augfuse")
    logger.addFilter(_is_no_skip)
    tqdm = _install.require("tqdm", "augfuse check", "tqdm").tqdm
    try:
        for _ in tqdm(loader, unit=" batches", disable=None, leave=False):
            pass
    except BadSample as error:
        print(error)
        return 1
    finally:
        logger.removeFilter(_is_no_skip)
    causes = loader.skipped
    rest = [index for index in range(len(samples)) if index not in causes]
    with ThreadPoolExecutor(find_threads()) as pool:
        found = pool.map(partial(_bad_code_in, samples), rest)
        causes |= {index: cause for index, cause in zip(rest, found, strict=True) if cause}
    for _, cause in sorted(causes.items()):
        print(cause if cause.isprintable() else ascii(cause))
    print(f"{type(samples).__name__}: {len(samples)} samples, {len(causes)} bad")
    return 1 if causes else 0
