import contextlib
import itertools
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from augfuse.loader import placement, seeding, workers
from augfuse.loader.cache import cached
from augfuse.loader.delivery import Delivery
from augfuse.loader.exif import EXIF_CHOICES, Exif
from augfuse.loader.frameworks import FRAMEWORKS
from augfuse.loader.order import Order
from augfuse.loader.position import Position
from augfuse.loader.producer import Producer
from augfuse.loader.reading import Reader, is_framework_iterable, is_iterable
from augfuse.loader.samples import HOLDS
from augfuse.sources import Source
from augfuse.transforms import Step
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import OutputStep, dtype_name

MOST_READING_THREADS = 8  # more would only queue for the GIL


def _whole(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, but is {value!r}")
    return operator.index(value)


class Loader:
    """Batches of decoded, augmented images, as dicts of "image", "label", "id" and "valid".

    source: one of `augfuse.sources`, or any map-style or iterable dataset that yields encoded bytes
        or arrays: alone, with a label, or in a dict with "mask", "keypoints", "boxes" and more.
    shuffle, sampler, batch_sampler, drop_last: as for torch's DataLoader. Each loop is a new epoch.
    seed: for the order, and mixed into the recipe's.
    rank, world_size, device: from the environment unless given. Rows that keep ranks in step or
        stand in for a skipped file are real samples with "valid" false.
    dtype: of the decoded pixels; by default that of the first sample. channels: 1 or 3, or as many
        as arrays and multi-band files have.
    exif: files are turned upright, and a turned image whose labels carry no such tag is an error.
        "apply" takes such labels to fit the upright image; "ignore" leaves every file as stored.
    num_threads: for decoding and the recipe. num_workers: processes for a dataset of your own.
    cache: a folder in which to keep decoded pixels, after any opening `Resize`. A dataset of your
        own also needs a `cache_key`, which you change whenever its samples change.
    on_error: "raise" names the bad file or record; "skip" logs it and marks its row invalid.
    framework: "torch" and "paddle" give (N, C, H, W) images, and "numpy" gives (N, H, W, C).
    """

    def __init__(
        self,
        source: Any,
        batch_size: int | None = None,
        recipe: Step | Sequence[Step] | None = None,
        *,
        shuffle: bool = False,
        sampler: Any = None,
        batch_sampler: Any = None,
        drop_last: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        device: Any = None,
        dtype: Any = None,
        channels: int = 3,
        exif: Exif = None,
        num_threads: int | None = None,
        num_workers: int = 0,
        cache: str | os.PathLike[str] | None = None,
        cache_key: str | None = None,
        on_error: Literal["raise", "skip"] = "raise",
        framework: Literal["torch", "paddle", "numpy"] = "torch",
    ) -> None:
        self._streams = is_iterable(source)
        has_sampler = sampler is not None or batch_sampler is not None
        for is_wrong, message in (
            (
                isinstance(source, (str, os.PathLike)),
                "source is a path; wrap it in one of augfuse.sources",
            ),
            (on_error not in ("raise", "skip"), 'on_error must be "raise" or "skip"'),
            (exif not in EXIF_CHOICES, 'exif must be None, "apply" or "ignore"'),
            (framework not in FRAMEWORKS, 'framework must be "torch", "paddle" or "numpy"'),
            (
                dtype is not None and dtype_name(dtype) not in HOLDS,
                f"dtype must be one of {', '.join(HOLDS)}",
            ),
            (
                isinstance(sampler, Iterator) or isinstance(batch_sampler, Iterator),
                "a sampler must be iterable anew each epoch, not an iterator",
            ),
            (shuffle and has_sampler, "a sampler sets the order, so shuffle must be False"),
            (
                batch_sampler is not None
                and (sampler is not None or batch_size is not None or drop_last),
                "batch_sampler excludes batch_size, sampler and drop_last",
            ),
            (
                self._streams and (shuffle or has_sampler or cache is not None),
                "an iterable dataset has no order to set, so it takes no shuffle, sampler or cache",
            ),
            (
                self._streams and num_workers > 1 and not is_framework_iterable(source),
                "each worker would repeat the whole iterable; use num_workers=1, or an "
                "IterableDataset that shards itself by get_worker_info()",
            ),
            (
                cache is not None and cache_key is None and not isinstance(source, Source),
                "caching a dataset of your own would freeze any randomness in it, and cannot see "
                "it change; pass a cache_key, and change it whenever the samples change",
            ),
        ):
            if is_wrong:
                raise ValueError(message)

        self.source = source
        self.rank, self.world_size = placement.find_ranks(rank, world_size)
        self._order = Order(
            samples=0 if self._streams else len(source),
            batch_size=_whole("batch_size", 1 if batch_size is None else batch_size, 1),
            shuffle=bool(shuffle),
            sampler=sampler if batch_sampler is None else batch_sampler,
            batches=batch_sampler is not None,
            drop_last=bool(drop_last),
            seed=_whole("seed", seed, 0),
            rank=self.rank,
            world_size=self.world_size,
        )
        gpu = placement.find_gpu(device, framework)
        self._cache = None if cache is None else (Path(cache).expanduser().absolute(), cache_key)

        given = as_recipe(recipe or [])
        outputs = [step for step in given._leaves() if isinstance(step, OutputStep)]
        mixed_seed = given._options()["seed"] ^ (seed and seeding.derive("recipe", seed))
        self.recipe = given._rebuilt(outputs, seed=mixed_seed)
        """The recipe with the loader's seed mixed in, which replays any row of any batch."""
        self._delivery = Delivery(
            FRAMEWORKS[framework](gpu), self.recipe, _whole("channels", channels, 1)
        )

        threads = _whole(
            "num_threads", placement.find_threads() if num_threads is None else num_threads, 1
        )
        self._producer = Producer(
            reader=Reader(source, channels, gpu is not None, exif),
            make_graph=self._delivery.graph,
            make_pool=self._make_pool_for(_whole("num_workers", num_workers, 0), threads),
            dtype=None if dtype is None else dtype_name(dtype),
            may_rescale=self.recipe.max_value is None,
            skips=on_error == "skip",
            threads=threads,
            gpu=gpu,
            stream=self._delivery.framework.stream,
        )
        self._has_looped = False
        self._next = Position(self._order.sampler_epoch() or 0)  # where the next loop starts
        self._reached = self._next  # what `state_dict` saves
        self._is_pinned = False  # by `set_epoch`

    @property
    def epoch(self) -> int:
        """The epoch of the next loop."""
        from_sampler = self._order.sampler_epoch()
        return self._next.epoch if from_sampler is None else from_sampler

    @property
    def skipped(self) -> dict[int, str]:
        """The ids that `on_error="skip"` has skipped so far, and why."""
        return {index: str(fault) for index, fault in self._producer.skipped.items()}

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next loop. A loaded state still resumes if it is of this epoch."""
        if _whole("epoch", epoch, 0) != self._next.epoch:
            self._next = Position(operator.index(epoch))
        self._reached, self._is_pinned = self._next, True
        self._order.set_sampler_epoch(self._next.epoch)

    def __len__(self) -> int:
        """The number of batches in an epoch, which is the same on every rank."""
        if not self._streams:
            return self._order.count_steps(self.epoch)
        if not hasattr(self.source, "__len__"):
            raise TypeError("the loader has no length, since its iterable dataset has none")
        return replace(self._order, samples=len(self.source), world_size=1).count_steps(0)

    def _settings(self) -> dict[str, Any]:
        if self._streams:
            raise TypeError("an iterable dataset has no random access, so it cannot resume")
        names = ("samples", "batch_size", "shuffle", "drop_last", "seed", "world_size")
        settings = {name: getattr(self._order, name) for name in names}
        return {**settings, "has_sampler": self._order.sampler is not None}

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch taken. It is plain JSON, and the same on every rank."""
        return self._reached.to_state(self._settings())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next loop go on from `state`, with the batches that would have come next."""
        self._next = self._reached = Position.from_state(state, self._settings())
        self._is_pinned = False
        self._order.set_sampler_epoch(self._next.epoch)

    def close(self) -> None:
        """Frees the pipeline that is kept between epochs. Deleting the loader does the same."""
        self._producer.close()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._cache is not None:
            self._producer = cached(
                self._producer, self.recipe, self._delivery.channels, *self._cache
            )
            self._cache = None
        if isinstance(self.source, Iterator) and self._has_looped:
            raise ValueError("the source is an iterator, which the first epoch has used up")
        self._has_looped = True
        order = self._order
        at = replace(self._next) if self.epoch == self._next.epoch else Position(self.epoch)
        steps = [] if self._streams else order.steps(at.epoch)
        if at.batches_done and at.batches_done >= len(steps) and not self._is_pinned:
            at = Position(at.epoch + 1)
            steps = order.steps(at.epoch)
        self._reached, self._next, self._is_pinned = at, Position(at.epoch + 1), False
        order.set_sampler_epoch(at.epoch + 1)

        seed = seeding.derive("dataset", order.seed, at.epoch, order.rank)
        if self._streams:
            ids = itertools.count(order.rank, order.world_size)
            results = self._producer.from_stream(
                order.batch_size, order.drop_last, ids, at.epoch, seed
            )
        else:
            results = self._producer.from_steps(steps, at.batches_done, at.epoch, seed)
        return self._deliver(results, at)

    def _deliver(self, results: Any, at: Position) -> Iterator[dict[str, Any]]:
        with contextlib.closing(results):
            for result in results:
                batch = self._delivery.to_batch(result, self._producer.reader.name)
                at.batches_done += 1
                yield batch
        if self._reached is at:
            self._reached = self._next

    def _make_pool_for(
        self, num_workers: int, threads: int
    ) -> Callable[[Reader, int], workers.Inline]:
        if isinstance(self.source, Source):
            return lambda reader, _: workers.Threads(reader, min(threads, MOST_READING_THREADS))
        if num_workers:
            return lambda reader, seed: workers.Processes(reader, num_workers, seed)
        return lambda reader, _: workers.Inline(reader)
