"""`augfuse check`: decodes every sample of a source ahead of training."""

import logging
from pathlib import Path
from typing import Any

from augfuse import _install
from augfuse.cli.opening import open_source
from augfuse.loader import BadSample, Loader
from augfuse.transforms import Resize


def run(source: Path, channels: int, exif: Any, roles: list[str], **options: Any) -> int:
    pairs = (text.partition("=")[::2] for text in roles)
    given: Any = {name: None if role.lower() == "none" else role for name, role in pairs}
    samples = open_source(source, **options)
    loader = Loader(
        samples,
        32,
        Resize((8, 8)),
        channels=channels,
        exif=exif,
        roles=given,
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
