"""Decoding once: fills the store from a source, and reads samples back from it."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.loader.engine import Result
from augfuse.loader.reading import Loaded, Reader
from augfuse.loader.samples import SPATIAL, BadSample, Sample
from augfuse.loader.store import Entry, Store
from augfuse.sources import Source
from augfuse.transforms import Compose, Resize
from augfuse.transforms.output import OutputStep

LABELLED_SIZE = "augfuse/labelled_size"


def leading_resize(recipe: Compose) -> list[Resize]:
    """The recipe runs whole on cached pixels too: resizing them again changes nothing."""
    steps = [s for s in recipe._program_steps() if not isinstance(s, (Compose, OutputStep))]
    return [steps[0]] if steps and isinstance(steps[0], Resize) else []


def fingerprint(source: Any, key: str | None, *settings: Any) -> str:
    identity = source.fingerprint() if isinstance(source, Source) else len(source)
    return hashlib.sha256(repr((identity, key, *settings)).encode()).hexdigest()


def entries(results: Iterator[Result], skipped: dict[int, str], samples: int) -> Iterator[Entry]:
    """Each sample's fields, from results in the order of ids."""
    tqdm = _install.require("tqdm", "The cache", "tqdm").tqdm
    with tqdm(total=samples, desc="augfuse: caching", unit=" samples") as progress:
        index = 0
        for result in results:
            images, sizes = result.outputs["image"].as_cpu(), result.outputs["decoded_shape"]
            for row, sample in enumerate(result.samples):
                entry = {"image": np.asarray(images[row]), **sample.fields}
                if sample.fields.keys() & SPATIAL:
                    entry[LABELLED_SIZE] = np.array(sizes[row])[:-1]
                yield entry if result.rows.valid[row] else skipped[index]
                index += 1
            progress.update(len(result.rows))


class CachedReader(Reader):
    def __init__(self, dataset: Any, store: Store) -> None:
        self.dataset, self._store = dataset, store

    def load(self, index: int) -> Loaded:
        fields = self._store[index]
        if isinstance(fields, str):
            return BadSample(fields)
        pixels, size = fields.pop("image"), fields.pop(LABELLED_SIZE, None)
        kind = "pixels" if pixels.ndim == 3 else "clip"
        return Sample(
            kind, pixels, pixels.dtype.name, fields, None if size is None else tuple(size)
        )
