"""A sampler of the user's, which may keep state, and may or may not take its rank's share."""

import copy
import hashlib
import itertools
from collections.abc import Iterable, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse.loader import seeding
from augfuse.loader.order.ranks import Comparison

Ids = NDArray[np.int64]
# A sampler that goes on past all of these is taken to be endless.
TIMES_THE_DATASET, TIMES_ITS_LENGTH, FEWEST_ALLOWED = 10, 2, 2_000_000
SHARDING_CLASSES = ("DistributedSampler", "DistributedBatchSampler")  # torch's and Paddle's
WORLD_SIZES = ("num_replicas", "nranks", "world_size")


@dataclass(frozen=True)
class Draw:
    ids: Ids
    edges: Ids | None  # where each batch starts, and the last ends, if the sampler gave batches

    def __len__(self) -> int:
        return len(self.ids) if self.edges is None else len(self.edges) - 1

    def digest(self, in_order: bool = True) -> str:
        ids = self.ids if in_order else np.sort(self.ids)
        return hashlib.sha256(ids.tobytes()).hexdigest()[:16]


class Share(NamedTuple):
    """A sampler's own part of the epoch."""

    rank: int
    ranks: int
    dealt_from: int = 0  # the length of its dataset, if it deals that out as torch's does
    drawn: int = 0  # when the ranks were compared: by this one, and by the one that drew most
    most: int = 0

    def padded(self, drawn: int) -> int:
        return self.most if drawn == self.drawn > 0 else drawn


def _chain(sampler: object) -> list[Any]:
    """The sampler and those that it wraps."""
    found = [sampler]
    while (inner := getattr(found[-1], "sampler", None)) is not None and len(found) < 16:
        found.append(inner)
    return found


def _set_epoch(sampler: object, epoch: int) -> None:
    for each in _chain(sampler):
        if hasattr(each, "set_epoch"):
            each.set_epoch(epoch)


def _as_ids(numbers: list[Any]) -> Ids:
    ids = np.array(numbers)
    if ids.size and (ids.ndim != 1 or ids.dtype.kind not in "iu"):
        raise ValueError("a sampler must give whole-number ids, and a batch_sampler lists of them")
    return ids.astype(np.int64)


class Sampling:
    def __init__(
        self,
        sampler: Iterable[Any],
        gives_batches: bool,
        dataset: Sized,
        seed: int,
        is_sharded: bool | None,
    ) -> None:
        self.sampler, self.gives_batches, self._dataset = sampler, gives_batches, dataset
        self._seed, self._is_sharded = seed, is_sharded
        self._draws = 0  # so far, which a sampler with a generator of its own remembers
        self._counted: tuple[object, int] | None = None
        self._first_ids: tuple[int, int] | None = None  # how many, and how many distinct
        self._comparison = Comparison(type(sampler).__name__)

    @property
    def epoch(self) -> int | None:
        """The epoch that the sampler is set to, if it keeps one."""
        keepers = (
            x for x in _chain(self.sampler) if hasattr(x, "set_epoch") and hasattr(x, "epoch")
        )
        return next((int(sampler.epoch) for sampler in keepers), None)

    def set_epoch(self, epoch: int) -> None:
        _set_epoch(self.sampler, epoch)

    def _copy(self) -> Iterable[Any]:
        try:
            return copy.deepcopy(self.sampler, {id(self._dataset): self._dataset})
        except (TypeError, RuntimeError):  # it holds something like a lock
            return self.sampler

    def _listed(self, sampler: Iterable[Any]) -> Draw:
        most = max(TIMES_THE_DATASET * len(self._dataset), FEWEST_ALLOWED)
        most_entries = (
            TIMES_ITS_LENGTH * len(sampler) + 1000 if isinstance(sampler, Sized) else most
        )
        entries = iter(sampler)
        numbers, edges = [], [0]
        if self.gives_batches:
            for batch in itertools.islice(entries, most_entries):
                numbers.extend(batch)
                edges.append(len(numbers))
                if len(numbers) > most and not isinstance(sampler, Sized):
                    break
        else:
            numbers = list(itertools.islice(entries, most_entries))
        if list(itertools.islice(entries, 1)):
            raise ValueError(
                f"the sampler goes on after {len(numbers):,} ids, but the loader draws each epoch "
                "whole. Give it a sampler that ends, and loop over the loader again for more"
            )
        return Draw(_as_ids(numbers), np.unique(edges) if self.gives_batches else None)

    def _draw_from(self, sampler: Iterable[Any], epoch: int) -> Draw:
        generators: list[Any] = [getattr(each, "generator", None) for each in _chain(sampler)]
        own = [generator for generator in generators if hasattr(generator, "manual_seed")]
        seed = seeding.derive("order", self._seed, epoch)
        before = self.epoch
        _set_epoch(sampler, epoch)
        with seeding.seeded(seeding.derive(seed, *(x.initial_seed() for x in own)), *own):
            draw = self._listed(sampler)
        if before is not None:
            _set_epoch(sampler, before)
        return draw

    def _catch_up(self, sampler: Iterable[Any], epoch: int) -> None:
        """A sampler that remembers its draws first makes those that a resume has skipped."""
        if epoch <= self._draws:
            return
        trial = self._copy()
        if self._draw_from(trial, epoch).digest() != self._draw_from(trial, epoch).digest():
            for earlier in range(self._draws, epoch):
                self._draw_from(sampler, earlier)

    def draw(self, epoch: int) -> Draw:
        self._catch_up(self.sampler, epoch)
        self._draws = max(self._draws, epoch) + 1
        return self._draw_from(self.sampler, epoch)

    def preview(self, epoch: int) -> Draw:
        """What `draw` would give. One rank may ask for it alone, so it changes nothing."""
        sampler = self._copy()
        self._catch_up(sampler, epoch)
        return self._draw_from(sampler, epoch)

    def count(self, epoch: int) -> int:
        """Of ids or batches. A batch sampler's own length is often only an estimate."""
        length = len(self.sampler) if isinstance(self.sampler, Sized) else None
        if length is not None and not self.gives_batches:
            return length
        facts = epoch, length, len(self._dataset)
        if self._counted is None or self._counted[0] != facts:
            self._counted = facts, len(self.preview(epoch))
        return self._counted[1]

    def stated_share(self, rank: int) -> Share | None:
        """As the sampler's attributes have it."""
        for each, name in itertools.product(_chain(self.sampler), WORLD_SIZES):
            if isinstance(ranks := getattr(each, name, None), (int, np.integer)):
                is_torchs = type(each).__module__ == "torch.utils.data.distributed"
                own = getattr(each, "rank", getattr(each, "local_rank", rank))
                return Share(own, int(ranks), len(each.dataset) if is_torchs else 0)
        return None

    def _is_known_to_shard(self) -> bool:
        bases = (base for each in _chain(self.sampler) for base in type(each).__mro__)
        return any(
            base.__name__ in SHARDING_CLASSES and base.__module__.startswith(("torch.", "paddle."))
            for base in bases
        )

    def announce(self, world_size: int) -> None:
        """Tells the other ranks what it draws, so that one of them can ask for its length alone."""
        is_in_doubt = self._is_sharded is None and not self._is_known_to_shard()
        if is_in_doubt and self._comparison.is_due(world_size):
            draw = self.preview(0)
            self._comparison.tell([draw.digest(), draw.digest(in_order=False), len(draw)])

    def share(self, rank: int, world_size: int) -> Share | None:
        """None if all ranks draw the same ids, which are then for the loader to deal out."""
        stated = self.stated_share(rank)
        own = stated or Share(rank, world_size)
        if self._is_sharded is not None:
            return own if self._is_sharded else None
        if world_size == 1 or self._is_known_to_shard():
            return stated
        self.announce(world_size)
        if (answers := self._comparison.answers()) is not None:
            in_order, in_any_order, counts = zip(*answers, strict=True)
            if len(set(in_order)) == 1:
                return None
            if len(set(in_any_order)) == 1:
                raise ValueError(
                    "each rank's sampler draws the same ids, but in an order of its own, so they "
                    "cannot be dealt out. Seed its generator alike on all ranks"
                )
            return own._replace(drawn=counts[rank], most=max(counts))
        if self._comparison.is_unanswered:
            raise ValueError(
                "the other ranks have made no loader with this sampler to compare with. Pass "
                "sampler_is_sharded=True or False, or world_size=1 if only this rank uses it"
            )
        return self._share_without_asking(stated, world_size)

    def _share_without_asking(self, stated: Share | None, world_size: int) -> Share | None:
        if self._first_ids is None:
            ids = self.preview(0).ids
            self._first_ids = len(ids), len(np.unique(ids))
        (count, distinct), samples = self._first_ids, len(self._dataset)
        if stated and distinct < samples:
            return stated
        if abs(count - samples / world_size) < 1 and count < samples:
            raise ValueError(
                f"the sampler draws {count} of {samples} ids, which may be this rank's share or a "
                "subset for all ranks, and no process group is there to compare them. Start one, "
                "or pass sampler_is_sharded=True or False"
            )
        return None
