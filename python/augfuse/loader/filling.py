"""Decodes and resizes a dataset's samples into the entries of a cache."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from augfuse import _native, formats
from augfuse.loader.columns import Loaded
from augfuse.loader.frameworks import HOST
from augfuse.loader.graph import Graph
from augfuse.loader.labels import Slot
from augfuse.loader.order import Rows
from augfuse.loader.producer import Producer
from augfuse.loader.reading import Reader
from augfuse.loader.samples import BadSample, Sample
from augfuse.loader.schema import Schema
from augfuse.loader.store import Entry, Failure
from augfuse.transforms import Compose, Resize

FILLING_BATCH = 32
LABELLED_SIZE = "augfuse/labelled_size"
MAX_SIDE = 32768


@contextlib.contextmanager
def _excusing_bad_samples() -> Iterator[None]:
    """Data that is out of reach does not speak against its cache. Wrong settings still raise."""
    try:
        yield
    except BadSample as fault:
        if not fault.is_skippable:
            raise


class _BannerReader(Reader):
    """An image that the resize would make too long to store is cached at its own size."""

    def __init__(self, reader: Reader, resize: Compose) -> None:
        super().__init__(reader.dataset, reader.maker)
        self._resize = resize.program

    def _as_columns(self, items: list[Any]) -> None:
        return None

    def load(self, index: int, item: Any = None) -> Loaded:
        sample = super().load(index, item)
        if isinstance(sample, BadSample) or self._resize.fixed_size:
            return sample
        if max(_native.recipe_size(self._resize.text, sample.size)) <= MAX_SIDE:
            return sample
        whole, corners = {}, {}
        for name, picture in sample.images.items():
            if picture.kind == "encoded" and not picture.is_decoded:
                picture = picture._replace(
                    image=formats.read_image(
                        picture.image[0], self.maker.reading.channels, self.maker.reading.max_pixels
                    )
                )
            if not picture.is_decoded:
                return sample
            whole[name] = picture.image
            corners[name] = picture._replace(image=picture.image[..., :1, :1, :].copy())
        return replace(sample, images=corners, fields=sample.fields | whole)


class Filler:
    def __init__(self, producer: Producer, resize: Sequence[Resize]) -> None:
        recipe, channels = Compose(list(resize)), producer.reader.maker.reading.channels
        self.is_resized, self.on_gpu, self._skips = (
            bool(resize),
            producer.gpu is not None,
            producer.skips,
        )
        self._producer = replace(
            producer,
            reader=_BannerReader(producer.reader, recipe),
            make_graph=lambda schema: Graph(schema, recipe, channels, moves_labels=False),
            skipped={},
        )

    def close(self) -> None:
        self._producer.close()

    def schema(self) -> Schema | None:
        """None if no sample can be read now."""
        with _excusing_bad_samples():
            return self._producer.schema()
        return None

    def entries(
        self, ids: Sequence[int], seed: int = 0, skips: bool | None = None
    ) -> Iterator[Entry]:
        """`seed` is for any randomness inside the dataset."""
        producer, rows = self._producer, Rows.of(ids)
        producer.skipped.clear()
        producer.skips = self._skips if skips is None else skips
        steps = [rows[start : start + FILLING_BATCH] for start in range(0, len(ids), FILLING_BATCH)]
        for step, result in zip(steps, producer.from_steps(steps, 0, 0, seed), strict=True):
            pixels = {slot.path: output[0].on_cpu() for slot, output in result.outputs.items()}
            for row, sample in enumerate(result.samples):
                if fault := producer.skipped.get(int(step.ids[row])):
                    yield Failure(str(fault), fault.is_unread)
                else:
                    yield self._entry(
                        sample, {name: x.row(row, HOST) for name, x in pixels.items()}
                    )

    def _entry(self, sample: Sample, pixels: dict[str, Any]) -> dict[str, Any]:
        entry = {}
        for name, value in sample.fields.items():
            if not isinstance(value, Slot):
                is_empty_stack = name in sample.labels and not len(value)
                entry[name] = sample.labels[name].array if is_empty_stack else value
            elif value.path in pixels:
                entry[name] = pixels[value.path]
            else:
                label = sample.labels[value.path]
                entry[name] = label.visible if value.is_flags else label.array
        return entry | {LABELLED_SIZE: np.array(sample.size)} if self.is_resized else entry

    def trial(self, ids: Sequence[int], seed: int = 0) -> dict[int, dict[str, Any]]:
        """The entries of those samples that can be read now."""
        entries = {}
        with _excusing_bad_samples():
            for index, entry in zip(ids, self.entries(ids, seed, skips=True), strict=True):
                if not isinstance(entry, Failure):
                    entries[index] = entry
        return entries
