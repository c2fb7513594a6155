"""Decoding once: fills the store from a source, and reads samples back from it."""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.loader import workers
from augfuse.loader.engine import Result
from augfuse.loader.graph import Graph
from augfuse.loader.order import Rows
from augfuse.loader.producer import Producer
from augfuse.loader.reading import Loaded, Reader
from augfuse.loader.samples import BadSample, Sample
from augfuse.loader.store import Entry, Failure, Store, open_or_build
from augfuse.sources import Source
from augfuse.transforms import Compose, Resize
from augfuse.transforms.labels import SPATIAL
from augfuse.transforms.output import OutputStep

FILLING_BATCH = 32
LABELLED_SIZE = "augfuse/labelled_size"


def leading_resize(recipe: Compose) -> list[Resize]:
    """The recipe runs whole on cached pixels too: resizing them again changes nothing."""
    steps = [s for s in recipe._program_steps() if not isinstance(s, (Compose, OutputStep))]
    return [steps[0]] if steps and isinstance(steps[0], Resize) else []


def fingerprint(source: Any, key: str | None, *settings: Any) -> str:
    identity = source.fingerprint() if isinstance(source, Source) else len(source)
    return hashlib.sha256(repr((identity, key, *settings)).encode()).hexdigest()


def entries(
    results: Iterator[Result], skipped: dict[int, BadSample], samples: int
) -> Iterator[Entry]:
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
                fault = skipped.get(index)
                yield entry if fault is None else Failure(str(fault), fault.is_unread)
                index += 1
            progress.update(len(result.rows))


class CachedReader(Reader):
    def __init__(self, dataset: Any, store: Store) -> None:
        self.dataset, self._store, self.is_fixed = dataset, store, True

    def load(self, index: int) -> Loaded:
        fields = self._store[index]
        if isinstance(fields, Failure):
            return BadSample(fields.cause)
        pixels, size = fields.pop("image"), fields.pop(LABELLED_SIZE, None)
        kind = "pixels" if pixels.ndim == 3 else "clip"
        return Sample(
            kind, pixels, pixels.dtype.name, fields, None if size is None else tuple(size)
        )


def cached(
    decoder: Producer, recipe: Compose, channels: int, root: Path, key: str | None
) -> Producer:
    """A producer that reads from the cache, which `decoder` first fills if it has to."""
    source, resize = decoder.reader.dataset, Compose(leading_resize(recipe))
    sizes = [step._arguments() for step in resize.steps]
    identity = fingerprint(source, key, sizes, decoder.dtype, channels, decoder.gpu is not None)

    def fill() -> Iterator[Entry]:
        filler = replace(
            decoder,
            make_graph=lambda form: Graph(form, resize, channels, fills_cache=True),
            stream=lambda: None,
            skipped={},
        )
        rows = Rows.of(range(len(source)))
        steps = [
            rows[start : start + FILLING_BATCH] for start in range(0, len(rows), FILLING_BATCH)
        ]
        with contextlib.closing(filler):
            yield from entries(filler.from_steps(steps, 0, 0, 0), filler.skipped, len(rows))

    store = open_or_build(
        root, identity, len(source), fill, lambda i: isinstance(decoder.reader.load(i), Sample)
    )
    return replace(
        decoder,
        reader=CachedReader(source, store),
        make_pool=lambda reader, _: workers.Threads(reader, 1),
    )
