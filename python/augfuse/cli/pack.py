"""`augfuse pack`: writes a source as shards that the loader decodes faster."""

from pathlib import Path
from typing import Any

from augfuse import sources
from augfuse.cli.opening import open_source


def run(source: Path | str, folder: Path, shard_size: float, exif: Any, **options: Any) -> int:
    if exif is not None:
        raise ValueError("pack keeps each file's orientation, so pass exif= to the loader")
    if "://" in str(folder) or ":/" in str(folder):
        raise ValueError("pack writes to a local folder; copy that to the store afterwards")
    for place in (source, options["root"], options["masks"], options["labels"]):
        if isinstance(place, Path) and folder.resolve().is_relative_to(place.resolve()):
            raise ValueError(f"{folder} lies within {place}, which pack never changes")
    try:
        packed = sources.pack(
            open_source(source, **options), folder, shard_bytes=int(shard_size * 1e6)
        )
    except TypeError as error:
        raise ValueError(error) from None
    for cause in packed.bad.values():
        print(cause if cause.isprintable() else ascii(cause))
    print(f"Wrote {folder}: {len(packed)} samples, {len(packed.bad)} bad")
    return 0
