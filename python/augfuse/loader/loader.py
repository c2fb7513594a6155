import contextlib
import itertools
import operator
import os
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from augfuse._ranks import find_ranks
from augfuse.formats import MAX_PIXELS
from augfuse.loader import placement, seeding, torch_like, workers
from augfuse.loader.cache import cached
from augfuse.loader.delivery import Delivery
from augfuse.loader.exif import EXIF_CHOICES, Exif
from augfuse.loader.frameworks import FRAMEWORKS
from augfuse.loader.images import Reading
from augfuse.loader.order import Order, Rows
from augfuse.loader.position import Position, require_same
from augfuse.loader.producer import Producer
from augfuse.loader.reading import Reader, is_framework_iterable, is_iterable, stated_length
from augfuse.loader.samples import SampleMaker
from augfuse.loader.schema import HOLDS
from augfuse.sources.base import Source, roles_of, sources_in
from augfuse.transforms import Step
from augfuse.transforms.base import Roles
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import dtype_name

MOST_READING_THREADS = 8  # more would only queue for the GIL


def _whole(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number from {least} up, but is {value!r}")
    return operator.index(value)


class Loader:
    """Batches of decoded, augmented images, as dicts of "image", "label", "id" and "valid".

    source: one of `augfuse.sources`, or any map-style or iterable dataset that yields encoded bytes
        or arrays: alone, with a label, or in a dict with "mask", "keypoints", "boxes" and more.
    outputs: names of fields, such as ("image", "label"), to get as a tuple in place of the dict.
    roles: how fields with other names follow the image, as for `Compose`. A field that looks
        spatial and has no role is an error, if the recipe moves pixels.
    ragged: fields to give as lists, if they differ in shape only rarely.
    shuffle, sampler, batch_sampler, drop_last: as for torch's DataLoader. Each loop is a new epoch.
        With a sampler, a batch's "repeat" counts how often each id has come before in the epoch.
    seed: for the order, and mixed into the recipe's.
    rank, world_size, device: from the environment when a loop starts, unless given. Rows that keep
        ranks in step or stand in for a skipped file are real samples with "valid" false.
    dtype: of the decoded pixels; by default that of the first sample. channels: 1 or 3, or as many
        as arrays and multi-band files have.
    exif: files are turned upright, and a turned image whose labels carry no such tag is an error.
        "apply" takes such labels to fit the upright image; "ignore" leaves every file as stored.
    max_pixels: a file whose header gives more is a bad sample.
    num_threads: for decoding and the recipe. num_workers: processes for a dataset of your own.
    cache: a folder in which to keep decoded pixels, after any opening `Resize`. A dataset of your
        own also needs a `cache_key`, which you change whenever its samples change.
    on_error: "raise" names the bad file or record; "skip" logs it and marks its row invalid,
        unless most of an epoch is bad.
    framework: "torch" and "paddle" give (N, C, H, W) images, and "numpy" gives (N, H, W, C).
    """

    prefetch_factor = None  # Accelerate copies it into a DataLoader without workers

    def __init__(
        self,
        source: Any,
        batch_size: int | None = None,
        recipe: Step | Sequence[Step] | None = None,
        *,
        outputs: Sequence[str] | None = None,
        roles: Roles | None = None,
        ragged: Collection[str] = (),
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
        max_pixels: int = MAX_PIXELS,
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
            (isinstance(outputs, (str, set)), "outputs must be a list of names"),
            (isinstance(ragged, str), "ragged must be a list of names"),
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

        self.source = self.dataset = source
        self.drop_last = bool(drop_last)
        self._given_ranks = rank, world_size
        self._unplaced_order = Order(
            samples=0 if self._streams else len(source),
            batch_size=_whole("batch_size", 1 if batch_size is None else batch_size, 1),
            shuffle=bool(shuffle),
            sampler=sampler if batch_sampler is None else batch_sampler,
            batches=batch_sampler is not None,
            drop_last=self.drop_last,
            seed=_whole("seed", seed, 0),
            rank=0,
            world_size=1,
        )
        self.batch_size = self._unplaced_order.batch_size if batch_sampler is None else None
        if rank is not None and world_size is not None:
            find_ranks(rank, world_size)

        given = as_recipe(recipe or [])
        mixed_seed = given.options["seed"] ^ (seed and seeding.derive("recipe", seed))
        self.recipe = given.changed(
            seed=mixed_seed, roles={**roles_of(source, given), **(roles or {})}
        )
        """The recipe with the loader's seed mixed in, which replays any row of any batch."""
        if framework == "numpy" and self.recipe.program.dtype == "bfloat16":
            raise ValueError("NumPy has no bfloat16")

        self._framework, self._device = framework, placement.parse_device(device, framework)
        self._reading = Reading(
            _whole("channels", channels, 1), exif, _whole("max_pixels", max_pixels, 1)
        )
        self._ragged = set(ragged).union(*(each.ragged for each in sources_in(source)))
        self._outputs = None if outputs is None else tuple(outputs)
        self._named = {*ragged, *(name for name, role in (roles or {}).items() if role)}
        self._dtype, self._skips = None if dtype is None else dtype_name(dtype), on_error == "skip"
        self._threads = None if num_threads is None else _whole("num_threads", num_threads, 1)
        self._workers = _whole("num_workers", num_workers, 0)
        self._cache = None if cache is None else (Path(cache).expanduser().absolute(), cache_key)

        self._parts: tuple[Producer, Delivery] | None = None  # made when the first loop starts
        self._batch_sampler: Callable[[], torch_like.BatchSampler | None] = lambda: None
        self._next = Position(
            self._unplaced_order.sampler_epoch() or 0
        )  # where the next loop starts
        self._reached = self._next  # what `state_dict` saves
        self._is_pinned = False  # by `set_epoch`

    def _order(self, must_be_sure: bool = False) -> Order:
        """Looks for the ranks anew each time, since a process group may have started meanwhile."""
        rank, world_size, doubt = find_ranks(*self._given_ranks)
        if doubt and must_be_sure and self._unplaced_order.distributed_sampler() is None:
            raise ValueError(
                f"the loader cannot tell which share of the data is this process's: {doubt}. Start "
                "a process group before the loop, or pass rank= and world_size= (0 and 1 if each "
                "process is to see all of the data)"
            )
        return replace(self._unplaced_order, rank=rank, world_size=world_size)

    def _next_steps(self) -> list[Rows]:
        if self._streams:
            raise TypeError("an iterable dataset has no ids to sample")
        return self._order(must_be_sure=True).steps(self.epoch)

    @property
    def rank(self) -> int:
        return self._order().rank

    @property
    def world_size(self) -> int:
        return self._order().world_size

    @property
    def epoch(self) -> int:
        """The epoch of the next loop."""
        from_sampler = self._unplaced_order.sampler_epoch()
        return self._next.epoch if from_sampler is None else from_sampler

    @property
    def skipped(self) -> dict[int, str]:
        """The ids that `on_error="skip"` has skipped so far, and why."""
        faults = self._parts[0].skipped if self._parts else {}
        return {index: str(fault) for index, fault in faults.items()}

    @property
    def sampler(self) -> torch_like.Sampler:
        """This rank's ids in the next epoch. Lightning calls its `set_epoch`."""
        return torch_like.Sampler(self, self._next_steps, self._unplaced_order.sampler)

    @property
    def batch_sampler(self) -> torch_like.BatchSampler:
        """With `collate_fn`, what Accelerate's `skip_first_batches` needs."""
        if (sampler := self._batch_sampler()) is None:
            sampler = torch_like.BatchSampler(self, self._next_steps, self._loop)
            self._batch_sampler = weakref.ref(sampler)
        return sampler

    @property
    def collate_fn(self) -> Callable[[Any], Any]:
        return self.batch_sampler.collate

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next loop. A loaded state still resumes if it is of this epoch."""
        if _whole("epoch", epoch, 0) != self._next.epoch:
            self._next = Position(operator.index(epoch))
        self._reached, self._is_pinned = self._next, True
        self._unplaced_order.set_sampler_epoch(self._next.epoch)

    def __len__(self) -> int:
        """The number of batches in an epoch, which is the same on every rank."""
        if not self._streams:
            return self._order().count_steps(self.epoch)
        if (length := stated_length(self.source)) is None:
            raise TypeError("the loader has no length, since its iterable dataset has none")
        return replace(self._unplaced_order, samples=length).count_steps(0)

    def _settings(self) -> dict[str, Any]:
        order, names = (
            self._order(),
            ("samples", "batch_size", "shuffle", "drop_last", "seed", "world_size"),
        )
        return {name: getattr(order, name) for name in names} | {
            "has_sampler": order.sampler is not None
        }

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch taken. It is plain JSON, and the same on every rank."""
        return self._reached.to_state(self._settings())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next loop go on from `state`, with the batches that would have come next."""
        self._next = self._reached = Position.from_state(state, self._settings())
        self._is_pinned = False
        self._unplaced_order.set_sampler_epoch(self._next.epoch)

    def close(self) -> None:
        """Frees the pipelines and workers that are kept between epochs, as deleting it does."""
        if self._parts:
            self._parts[0].close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another process, as spawning makes one, builds a pipeline of its own."""
        return vars(self) | {"_parts": None, "_batch_sampler": type(None)}

    def __iter__(self) -> Iterator[Any]:
        """An epoch starts with its first batch, so an unused iterator costs none."""
        return self._loop()

    def _make_parts(self) -> tuple[Producer, Delivery]:
        gpu = placement.find_gpu(self._device, self._framework)
        threads = self._threads or placement.find_threads()
        framework = FRAMEWORKS[self._framework](gpu)
        delivery = Delivery(
            framework,
            self.recipe,
            self._reading.channels,
            self._ragged,
            self._named,
            may_repeat=self._unplaced_order.sampler is not None,
        )
        maker = SampleMaker(self.recipe, self._reading)
        producer = Producer(
            reader=Reader(self.source, maker),
            make_graph=delivery.graph,
            make_pool=partial(_make_pool, self._workers, threads),
            dtype=self._dtype,
            skips=self._skips,
            threads=threads,
            gpu=gpu,
        )
        return producer if self._cache is None else cached(producer, *self._cache), delivery

    def _start_epoch(self, order: Order, first_step: int | None) -> tuple[Position, list[Rows]]:
        at = replace(self._next) if self.epoch == self._next.epoch else Position(self.epoch)
        if first_step is not None:
            at = Position(at.epoch, first_step)
        steps = [] if self._streams else order.steps(at.epoch)
        count: int | None = len(steps)
        if self._streams:
            count = None if stated_length(self.source) is None else len(self)
        is_over = at.batches_done and count is not None and at.batches_done >= count
        if is_over and not self._is_pinned:
            at = Position(at.epoch + 1)
            steps = [] if self._streams else order.steps(at.epoch)
        if at.world_size is not None:
            require_same("world_size", at.world_size, order.world_size)
        if self._streams and at.batches_done and not is_over:
            raise TypeError(
                "an iterable dataset has no random access, so it cannot resume in mid-epoch; use "
                "set_epoch to start the next one"
            )
        self._reached, self._next, self._is_pinned = at, Position(at.epoch + 1), False
        order.set_sampler_epoch(at.epoch + 1)
        return at, steps

    def _loop(self, first_step: int | None = None) -> Iterator[Any]:
        order, process = self._order(must_be_sure=True), os.getpid()
        if self._parts and isinstance(self.source, Iterator):
            raise ValueError("the source is an iterator, which the first epoch has used up")
        producer, delivery = self._parts = self._parts or self._make_parts()
        at, steps = self._start_epoch(order, first_step)

        seed = seeding.derive("dataset", order.seed, at.epoch, order.rank)
        results: Any
        if self._streams and not at.batches_done:
            ids = itertools.count(order.rank, order.world_size)
            results = producer.from_stream(order.batch_size, order.drop_last, ids, at.epoch, seed)
        else:
            results = producer.from_steps(steps, at.batches_done, at.epoch, seed, order.shuffle)
        with contextlib.closing(results):
            for result in results:
                batch = delivery.to_batch(result, at.epoch, producer.reader.name)
                chosen = batch if self._outputs is None else _as_tuple(batch, self._outputs)
                at.batches_done += 1
                yield chosen
                if os.getpid() != process:
                    raise RuntimeError(
                        "a loop cannot go on in a forked child; start a new one there"
                    )
        if self._reached is at:
            self._reached = self._next


def _as_tuple(batch: dict[str, Any], names: Sequence[str]) -> tuple[Any, ...]:
    if missing := [name for name in names if name not in batch]:
        raise ValueError(f"outputs names {missing[0]!r}, but a batch has only {list(batch)}")
    return tuple(batch[name] for name in names)


def _make_pool(num_workers: int, threads: int, reader: Reader) -> workers.Inline:
    if isinstance(reader.dataset, Source):
        return workers.Threads(reader, min(threads, MOST_READING_THREADS))
    return workers.Processes(reader, num_workers) if num_workers else workers.Inline(reader)
