"""Decodes and resizes a dataset's samples into the entries of a cache."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from augfuse.calls.lists import Batching, run_list
from augfuse.calls.pictures import as_array
from augfuse.calls.samples import LABELLED_SIZE, Sample
from augfuse.fields import polygons
from augfuse.fields.roles import ROLES, ROW_ROLES
from augfuse.formats.files import MAX_SIDE
from augfuse.loader import seeding
from augfuse.loader.batches.augmenting import conformed
from augfuse.loader.batches.schema import Schema
from augfuse.loader.cache.store import Entry, Failure
from augfuse.loader.faults import BadSample, Tally
from augfuse.loader.order.steps import Rows
from augfuse.loader.reading.pools import Inline, Read
from augfuse.loader.stages import Stages, examples_of, require_skippable
from augfuse.transforms import Compose, Resize

FILLING_BATCH, FILLING_VOLUMES = 32, 2
FILLING_BYTES = 256 << 20  # of pixels to store, at one time


def _size_after(resize: Compose, sample: Sample) -> tuple[int, int]:
    size = resize.program.size_for(sample.size)
    assert size is not None
    return size


class Filler:
    def __init__(self, stages: Stages, pool: Inline) -> None:
        self._stages, self._pool, self.on_gpu = stages, pool, stages.framework.decodes_on_gpu
        # The recipe runs whole on cached pixels too, and skips the resize that they have had.
        recipe = stages.wishes.recipe
        mosaic = recipe.program.mosaic
        step = Resize(None, max_size=mosaic[0]) if mosaic else recipe.opening_step
        self.resizes = [step] if isinstance(step, Resize) else []
        self._resize, self._keep = Compose(self.resizes), Compose([])

    @cached_property
    def examples(self) -> list[Sample]:
        """None if the data is out of reach now, which does not speak against its cache."""
        try:
            self._pool.start_epoch(0, None)
            return examples_of(self._pool, skips=True)
        except BadSample as fault:
            require_skippable([fault], skips=True)
        return []

    @cached_property
    def schema(self) -> Schema:
        examples = self.examples or examples_of(self._pool, self._stages.skips)
        return Schema(examples, replace(self._stages.wishes, channels_first=False))

    def entries(self, ids: Sequence[int], seed: int = 0, is_trial: bool = False) -> Iterator[Entry]:
        """`seed` is for any randomness inside the dataset."""
        count = FILLING_VOLUMES if self.schema.has_volumes else FILLING_BATCH
        starts, tally = range(0, len(ids), count), Tally(len(ids), False)
        steps = (
            (Rows.of(ids[start : start + count]), seeding.derive(seed, number))
            for number, start in enumerate(starts)
        )
        for read in self._pool.read(steps):
            for entry in self._entries_of(read):
                if not isinstance(entry, BadSample):
                    tally.add(1, [])
                    yield entry
                    continue
                require_skippable([entry], is_trial or self._stages.skips)
                tally.add(1, [] if is_trial else [entry])
                yield Failure(str(entry), entry.is_unread)

    def _recipe_for(self, sample: Sample) -> Compose:
        """An image that the resize would make too long to store is cached at its own size."""
        fits = max(_size_after(self._resize, sample)) <= MAX_SIDE
        return self._resize if fits else self._keep

    def _entries_of(self, read: Read) -> Iterator[dict[str, Any] | BadSample]:
        reader, ids = self._stages.reader, read.rows.ids.tolist()
        good, bad = conformed(read.rows, read.samples(), self.schema, reader)
        read.release()
        entries: dict[int, dict[str, Any] | BadSample] = {**bad}
        for row in range(len(ids)):
            if row not in entries and self.schema.has_volumes:
                entries[row] = self._entry_of_volume(good.pop(row))
            elif row not in entries:
                entries |= self._decoded(self._group_from(good), ids)
            yield entries.pop(row)

    def _group_from(self, waiting: dict[int, Sample]) -> dict[int, Sample]:
        """Takes out the first samples, as far as they are alike and fit in memory."""
        recipe, group, total = self._recipe_for(next(iter(waiting.values()))), {}, 0
        for row, sample in list(waiting.items()):
            if self._recipe_for(sample) is not recipe or total > FILLING_BYTES:
                break
            *frames, _, _, channels = sample.image.shape
            size = _size_after(recipe, sample)
            total += int(np.prod([*frames, *size, channels, sample.image.dtype.itemsize]))
            group[row] = waiting.pop(row)
        return group

    def _decoded(
        self, group: dict[int, Sample], ids: list[int]
    ) -> dict[int, dict[str, Any] | BadSample]:
        samples, framework = list(group.values()), self._stages.framework
        images = [replace(x, fields=[f for f in x.fields if f.role == "image"]) for x in samples]
        recipe, layout = self._recipe_for(samples[0]), self.schema.layout
        with framework.working():
            moved = run_list(framework.engine, recipe, images, (None, 0, 0), layout, Batching())
            (outputs,) = moved.views
            for field, _, place in moved.places:
                field.value = as_array(outputs[place][0])
            pixels = list(map(as_array, outputs[0][0]))
        return {
            row: self._stages.reader.bad(ids[row], moved.faults[number])
            if number in moved.faults
            else self._entry(sample, pixels[number])
            for number, (row, sample) in enumerate(group.items())
        }

    def _entry_of_volume(self, sample: Sample) -> dict[Any, Any]:
        for field in sample.fields:
            field.put(field.value)
        image = np.asarray(sample.image)
        is_kept = np.can_cast(image.dtype, self.schema.dtype) or self.schema.dtype.kind == "f"
        return sample.record | {sample.key: image.astype(self.schema.dtype) if is_kept else image}

    def _entry(self, sample: Sample, image: Any) -> dict[str, Any]:
        """Labels are stored unmoved, and masks with any further axis last."""
        for field in sample.fields:
            if field.role in ROW_ROLES:
                is_unshaped = field.value.shape == (0,)
                rows = (
                    field.value.reshape(0, ROLES[field.role].columns)
                    if is_unshaped
                    else field.value
                )
                field.put(
                    rows, np.ones(rows.shape[:-1], bool) if field.visible is None else field.visible
                )
            elif field.role == "polygons":
                shown = np.ones(polygons.count_of(field.value), bool)
                field.put(field.value, shown if field.visible is None else field.visible)
            elif not ROLES[field.role].has_pixels:
                field.put(field.value if field.entries is None else field.entries)
            else:
                field.put(np.moveaxis(field.value, -3, -1) if field.channels_first else field.value)
        record: dict[Any, Any] = sample.record | {sample.key: image}
        entry = {name: as_array(x) if hasattr(x, "detach") else x for name, x in record.items()}
        return entry | {LABELLED_SIZE: np.array(sample.size)} if self.resizes else entry

    def trial(self, ids: Sequence[int], seed: int = 0) -> dict[int, dict[str, Any]]:
        """The entries of those samples that can be read now."""
        entries = (
            zip(ids, self.entries(ids, seed, is_trial=True), strict=True) if self.examples else ()
        )
        return {index: entry for index, entry in entries if not isinstance(entry, Failure)}
