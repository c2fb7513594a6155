import contextlib
import operator
import os
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from augfuse._ranks import find_ranks
from augfuse.calls.exif import EXIF_CHOICES, Exif
from augfuse.calls.pictures import Reading
from augfuse.calls.samples import SampleMaker
from augfuse.formats import MAX_PIXELS
from augfuse.loader import placement, seeding
from augfuse.loader.batches.frameworks import FRAMEWORKS, framework_for
from augfuse.loader.batches.schema import HOLDS, Wishes
from augfuse.loader.cache.opening import cached
from augfuse.loader.faults import BadSample
from augfuse.loader.order import torch_like
from augfuse.loader.order.position import Position, require_same
from augfuse.loader.order.samplers import Sampling
from augfuse.loader.order.steps import Epoch, Order, Rows
from augfuse.loader.reading.reader import Reader, is_framework_iterable, is_iterable, stated_length
from augfuse.loader.stages import Stages
from augfuse.sources.base import Grouping
from augfuse.sources.wrappers import as_source, fitted, sources_in
from augfuse.transforms import Compose, Step
from augfuse.transforms.base import Roles
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import dtype_name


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
    pad_to: pad each batch at the right and bottom to its largest image, rounded up to a multiple of
        this, and add "content_size". Without it, images whose size is random come as a list.
    shuffle, sampler, batch_sampler, drop_last: as for torch's DataLoader. Each loop is a new epoch.
        With a sampler, a batch's "repeat" counts how often each id has come before in the epoch.
    sampler_is_sharded: whether the sampler draws only this rank's share. By default the ranks
        compare what they draw.
    seed: for the order, and mixed into the recipe's.
    rank, world_size, device: from the environment when a loop starts, unless given. Rows that keep
        ranks in step or stand in for a skipped file are real samples with "valid" false.
    dtype: of the decoded pixels; by default that of the first sample. channels: 1 or 3, or as many
        as arrays and multi-band files have.
    exif: files are turned upright, and a turned image whose labels carry no such tag is an error.
        "apply" takes such labels to fit the upright image; "ignore" leaves every file as stored.
    max_pixels: a file whose header gives more is a bad sample.
    num_threads: for decoding and the recipe. num_workers: processes for a dataset of your own.
    persistent_workers: whether those are kept between epochs, with their copies of the dataset.
    cache: a folder in which to keep decoded pixels, after any opening `Resize`. A dataset of your
        own also needs a `cache_key`, which you change whenever its samples change.
    on_error: "raise" names the bad file or record; "skip" logs it and marks its row invalid,
        unless most of an epoch is bad.
    framework: "torch" and "paddle" give (N, C, H, W) images, and "numpy" gives (N, H, W, C).
        Volumes are (N, C, D, H, W) in all three.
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
        pad_to: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Iterable[int]] | None = None,
        sampler_is_sharded: bool | None = None,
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
        persistent_workers: bool = False,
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
                cache is not None and cache_key is None and as_source(source) is None,
                "caching a dataset of your own would freeze any randomness in it, and cannot see "
                "it change; pass a cache_key, and change it whenever the samples change",
            ),
        ):
            if is_wrong:
                raise ValueError(message)

        self._source, self._given_ranks = source, (rank, world_size)
        self._sampling, seed = None, _whole("seed", seed, 0)
        if (given := sampler if batch_sampler is None else batch_sampler) is not None:
            gives_batches = batch_sampler is not None
            self._sampling = Sampling(given, gives_batches, source, seed, sampler_is_sharded)
        size = _whole("batch_size", 1 if batch_size is None else batch_size, 1)
        self._unplaced_order = Order(0, size, bool(shuffle), self._sampling, bool(drop_last), seed)

        self._framework, self._device = framework, placement.parse_device(device)
        self._reading = Reading(
            _whole("channels", channels, 1), exif, _whole("max_pixels", max_pixels, 1)
        )
        self._roles, self._outputs = roles or {}, None if outputs is None else tuple(outputs)
        self._ragged = set(ragged).union(*(each.ragged for each in sources_in(source)))
        self._named = {*ragged, *(name for name, role in self._roles.items() if role)}
        self._dtype, self._skips = None if dtype is None else dtype_name(dtype), on_error == "skip"
        self._threads = None if num_threads is None else _whole("num_threads", num_threads, 1)
        self._workers = _whole("num_workers", num_workers, 0)
        self._pad_to = 0 if pad_to is None else _whole("pad_to", pad_to, 1)
        self._keeps_workers = bool(persistent_workers)
        self._cache = None if cache is None else (Path(cache).expanduser().absolute(), cache_key)

        self._stages: Stages | None = None  # made when a loop starts
        self._stages_are_for: int | None = None  # so many samples
        self._skipped: dict[int, BadSample] = {}
        self._mixed_seeds: set[int] = set()
        self.recipe = recipe
        self._batch_sampler: weakref.ref[torch_like.BatchSampler] | None = None
        self._next = Position(self._sampler_epoch() or 0)  # where the next loop starts
        self._reached = self._next  # what `state_dict` saves
        self._is_pinned = False  # by `set_epoch`
        self._has_looped = False
        self._streams_epoch = 0  # as this loader last left the `epoch` of an iterable dataset
        if self._sampling or None not in self._given_ranks:
            world_size = find_ranks(rank, world_size).world_size
            if self._sampling:
                self._sampling.announce(world_size)

    @property
    def recipe(self) -> Compose:
        """The recipe with the loader's seed mixed in, which replays any row of any batch. One that
        is assigned counts from the next loop on."""
        return self._recipe

    @recipe.setter
    def recipe(self, steps: Step | Sequence[Step] | None) -> None:
        given, own_seed = as_recipe(steps or []), self._unplaced_order.seed
        if self._framework == "numpy" and given.program.dtype == "bfloat16":
            raise ValueError("NumPy has no bfloat16")
        if self._pad_to and (given.program.returns_list or given.program.grid):
            raise ValueError("pad_to cannot go with Views or GridSplit")
        if given.program.mixes and self._pad_to and not given.program.fixed_size:
            raise ValueError("mixing needs images of one size, so add a size step before it")
        seed = given.options["seed"]
        if own_seed and seed not in self._mixed_seeds:  # or it came from this loader
            seed ^= seeding.derive("recipe", own_seed)
        self._recipe = fitted(given.changed(seed=seed, roles=self._roles), self._source)
        self._mixed_seeds.add(seed)
        self.close()

    @property
    def source(self) -> Any:
        return self._source

    dataset = source

    @property
    def batch_size(self) -> int | None:
        has_batches = self._sampling is not None and self._sampling.gives_batches
        return None if has_batches else self._unplaced_order.batch_size

    @property
    def drop_last(self) -> bool:
        return self._unplaced_order.drop_last

    def _order(self, must_be_sure: bool = False, deals: bool = True) -> Order:
        """Looks anew each time, since a process group may have started or the dataset grown."""
        rank, world_size, doubt = find_ranks(*self._given_ranks)
        if doubt and must_be_sure and not (self._sampling and self._sampling.stated_share(rank)):
            raise ValueError(
                f"the loader cannot tell which share of the data is this process's: {doubt}. Start "
                "a process group before the loop, or pass rank= and world_size= (0 and 1 if each "
                "process is to see all of the data)"
            )
        return replace(
            self._unplaced_order,
            samples=0 if self._streams else len(self._source),
            rank=rank,
            world_size=world_size,
            share=self._sampling.share(rank, world_size) if self._sampling and deals else None,
            pads_last=torch_like.is_under_accelerate(),
            grouping=self._grouping,
        )

    def _grouping(self) -> Grouping | None:
        """A cache is read in any order."""
        source = as_source(self._source) if self._cache is None else None
        return None if source is None else source.grouping()

    def _sampler_epoch(self) -> int | None:
        return self._sampling.epoch if self._sampling else None

    def _tell_epoch(self, epoch: int) -> None:
        if self._sampling:
            self._sampling.set_epoch(epoch)
        if self._streams and hasattr(self._source, "set_epoch"):
            self._source.set_epoch(epoch)
            self._streams_epoch = getattr(self._source, "epoch", 0)

    def _next_steps(self) -> list[Rows]:
        if self._streams:
            raise TypeError("an iterable dataset has no ids to sample")
        return self._order(must_be_sure=True).epoch(self.epoch, is_preview=True).steps

    @property
    def rank(self) -> int:
        return find_ranks(*self._given_ranks).rank

    @property
    def world_size(self) -> int:
        return find_ranks(*self._given_ranks).world_size

    @property
    def epoch(self) -> int:
        """The epoch of the next loop."""
        from_sampler = self._sampler_epoch()
        return self._next.epoch if from_sampler is None else from_sampler

    @property
    def skipped(self) -> dict[int, str]:
        """The ids that `on_error="skip"` has skipped so far, and why."""
        return {index: str(fault) for index, fault in self._skipped.items()}

    @property
    def sampler(self) -> torch_like.Sampler:
        """This rank's ids in the next epoch. Lightning calls its `set_epoch`."""
        return torch_like.Sampler(self, self._next_steps, self._sampling and self._sampling.sampler)

    @property
    def batch_sampler(self) -> torch_like.BatchSampler:
        """With `collate_fn`, what Accelerate's `skip_first_batches` needs."""
        sampler = None if self._batch_sampler is None else self._batch_sampler()
        if sampler is None:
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
        self._tell_epoch(self._next.epoch)

    def __len__(self) -> int:
        """The number of batches in an epoch, which is the same on every rank."""
        if not self._streams:
            return self._order().count_steps(self.epoch)
        if (length := stated_length(self.source)) is None:
            raise TypeError("the loader has no length, since its iterable dataset has none")
        return replace(self._unplaced_order, samples=length).count_steps(0)

    def _settings(self) -> dict[str, Any]:
        order = self._order(deals=False)
        names = "samples", "batch_size", "shuffle", "drop_last", "seed", "world_size"
        return {name: getattr(order, name) for name in names} | {
            "has_sampler": bool(self._sampling)
        }

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch taken. It is plain JSON, and the same on every rank."""
        return self._reached.to_state(self._settings())

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next loop go on from `state`, with the batches that would have come next."""
        self._next = self._reached = Position.from_state(state, self._settings())
        self._is_pinned = False
        self._tell_epoch(self._next.epoch)

    def close(self) -> None:
        """Frees the memory and any workers that are kept between epochs, as deleting it does."""
        stages, self._stages = self._stages, None
        if stages is not None:
            stages.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy for another process, as spawning makes one, has stages of its own."""
        return vars(self) | {"_stages": None, "_batch_sampler": None}

    def __iter__(self) -> Iterator[Any]:
        """An epoch starts with its first batch, so an unused iterator costs none."""
        return self._loop()

    def _stages_for(self, samples: int) -> Stages:
        if self._stages is not None and self._stages_are_for == samples:
            return self._stages
        self.close()
        threads, recipe = self._threads or placement.find_threads(), self._recipe
        gpu = placement.find_gpu(self._device, self._framework)
        framework = framework_for(self._framework, recipe, gpu, threads)
        maker = SampleMaker(recipe, self._reading._replace(refuses_alpha=recipe.program.clamps))
        source = as_source(self._source)
        stages = Stages(
            Reader(self._source if source is None else source.for_recipe(recipe), maker),
            framework,
            Wishes(
                recipe,
                self._dtype,
                self._ragged,
                self._named,
                framework.channels_first,
                self._pad_to,
            ),
            self._skips,
            threads,
            self._workers,
            self._keeps_workers,
            gives_repeats=self._sampling is not None,
            skipped=self._skipped,
        )
        self._stages = stages if self._cache is None else cached(stages, self._source, *self._cache)
        self._stages_are_for = samples
        return self._stages

    def _start_epoch(self, order: Order, first_step: int | None) -> tuple[Position, Epoch]:
        at = replace(self._next) if self.epoch == self._next.epoch else Position(self.epoch)
        if first_step is not None:
            at = Position(at.epoch, first_step)
        epoch = Epoch([], 0) if self._streams else order.epoch(at.epoch)
        count: int | None = len(epoch.steps)
        if self._streams:
            count = None if stated_length(self._source) is None else len(self)
        is_over = at.batches_done and count is not None and at.batches_done >= count
        if is_over and not self._is_pinned:
            at = Position(at.epoch + 1)
            epoch = epoch if self._streams else order.epoch(at.epoch)
        if at.world_size is not None:
            require_same("world_size", at.world_size, order.world_size)
        if not is_over and None not in (at.drawn, epoch.digest) and at.drawn != epoch.digest:
            raise ValueError(
                "the sampler does not draw this epoch as it did before the state was saved, so "
                "some samples would be repeated and others lost. Resume with a new sampler whose "
                "generator is seeded as before, or use set_epoch to start another epoch"
            )
        if self._streams and at.batches_done and not is_over:
            raise TypeError(
                "an iterable dataset has no random access, so it cannot resume in mid-epoch; use "
                "set_epoch to start the next one"
            )
        at.drawn = epoch.digest
        self._reached, self._next, self._is_pinned = at, Position(at.epoch + 1), False
        if self._sampling:
            self._sampling.set_epoch(at.epoch + 1)
        return at, epoch

    def _batches(self, stages: Stages, order: Order, at: Position, epoch: Epoch) -> Iterator[Any]:
        seed = seeding.derive("dataset", order.seed, at.epoch, order.rank)
        if not self._streams or at.batches_done:
            return stages.from_steps(epoch.steps, at.batches_done, at.epoch, seed, order.shuffle)
        told = None
        if hasattr(self._source, "set_epoch"):
            # A user who sets the dataset's epoch directly has the last word.
            if getattr(self._source, "epoch", 0) == self._streams_epoch:
                self._tell_epoch(at.epoch)
            told = getattr(self._source, "epoch", at.epoch)
        return stages.from_stream(order, at.epoch, seed, told)

    def _require_to_show_repeats(self, order: Order) -> None:
        """A repeated row does no harm in training, but a metric would count it twice."""
        if self._outputs is None or "valid" in self._outputs or order.shuffle:
            return
        drops_padding = order.pads_last  # in Accelerate's `gather_for_metrics`
        if self._skips or (not drops_padding and order.is_padded(self.epoch)):
            why = "stand in for bad samples" if self._skips else "keep the ranks in step"
            raise ValueError(
                f"rows that {why} repeat other samples, and these outputs would hide which; add "
                '"valid" to outputs, and weigh the loss or metric by it'
            )

    def _loop(self, first_step: int | None = None) -> Iterator[Any]:
        order, process = self._order(must_be_sure=True), os.getpid()
        if self._has_looped and isinstance(self._source, Iterator):
            raise ValueError("the source is an iterator, which the first epoch has used up")
        stages, self._has_looped = self._stages_for(order.samples), True
        self._require_to_show_repeats(order)
        at, epoch = self._start_epoch(order, first_step)
        progress = torch_like.Progress(epoch.valid_in_last)
        batches: Any = self._batches(stages, order, at, epoch)
        with contextlib.closing(batches), progress.shown_to_accelerate():
            for batch in batches:
                chosen = batch if self._outputs is None else _as_tuple(batch, self._outputs)
                at.batches_done += 1
                progress.end_of_dataloader = at.batches_done == len(epoch.steps)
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
