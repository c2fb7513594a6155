"""The first stage: which samples one rank loads in each step of an epoch."""

from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.loader import seeding


@dataclass(frozen=True)
class Rows:
    ids: NDArray[np.int64]
    views: NDArray[np.int64]
    valid: NDArray[np.bool_]

    @classmethod
    def of(cls, ids: Any, views: Any = 0) -> "Rows":
        ids = np.asarray(ids, np.int64)
        return cls(ids, np.zeros_like(ids) + views, np.ones(len(ids), bool))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        columns = zip(*((part.ids, part.views, part.valid) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> "Rows":
        return Rows(self.ids[index], self.views[index], self.valid[index])

    def marked_invalid(self, rows: list[int]) -> "Rows":
        valid = self.valid.copy()
        valid[rows] = False
        return Rows(self.ids, self.views, valid)

    def invalid_where(self, padding: Any) -> "Rows":
        # A negative view is one that no valid row has, so a stand-in gets a draw of its own.
        return Rows(self.ids, np.where(padding, -1 - self.views, self.views), self.valid & ~padding)


def occurrences(ids: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many times each id has come before."""
    order = np.argsort(ids, kind="stable")
    counts = np.empty_like(ids)
    counts[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return counts


def _as_ids(group: Iterable[Any]) -> NDArray[np.int64]:
    ids = np.array(list(group))
    if ids.size and (ids.ndim != 1 or ids.dtype.kind not in "iu"):
        raise ValueError("a sampler must give whole-number ids, and a batch_sampler lists of them")
    return ids.astype(np.int64)


@dataclass(frozen=True)
class Order:
    samples: int
    batch_size: int
    shuffle: bool
    sampler: Any  # of ids or, if `batches`, of lists of ids
    batches: bool
    drop_last: bool
    seed: int
    rank: int
    world_size: int

    def _samplers(self) -> list[Any]:
        """The sampler and those that it wraps."""
        found = [self.sampler]
        while (inner := getattr(found[-1], "sampler", None)) is not None and len(found) < 16:
            found.append(inner)
        return found

    def distributed_sampler(self) -> Any:
        marks = ("num_replicas", "nranks")  # torch's and Paddle's
        return next((s for s in self._samplers() if any(hasattr(s, mark) for mark in marks)), None)

    def sampler_epoch(self) -> int | None:
        """The epoch that the sampler is set to, if it keeps one."""
        keepers = (s for s in self._samplers() if hasattr(s, "set_epoch") and hasattr(s, "epoch"))
        return next((int(sampler.epoch) for sampler in keepers), None)

    def set_sampler_epoch(self, epoch: int) -> None:
        for sampler in self._samplers():
            if hasattr(sampler, "set_epoch"):
                sampler.set_epoch(epoch)

    def _sharing(self) -> int:
        return 1 if self.distributed_sampler() is not None else self.world_size

    def _steps_for(self, drawn: int) -> int:
        """Given how many ids or batches all ranks share."""
        per_step = self._sharing() * (1 if self.batches else self.batch_size)
        return drawn // per_step if self.drop_last else -(-drawn // per_step)

    def count_steps(self, epoch: int) -> int:
        if self.sampler is None:
            return self._steps_for(self.samples)
        if isinstance(self.sampler, Sized) and not self.batches:
            return self._steps_for(len(self.sampler))
        return len(self.steps(epoch))

    def _draw(self, epoch: int) -> tuple[NDArray[np.int64], list[int]]:
        """All the epoch's ids and, from a batch sampler, the length of each batch."""
        seed = seeding.derive("order", self.seed, epoch)
        if self.sampler is None:
            # RandomState's stream is frozen, so a saved state resumes under any NumPy.
            shuffler = np.random.RandomState(seeding.as_words(seed))
            return (shuffler.permutation if self.shuffle else np.arange)(self.samples), []

        generators: list[Any] = [getattr(s, "generator", None) for s in self._samplers()]
        own = [generator for generator in generators if hasattr(generator, "manual_seed")]
        seed = seeding.derive(seed, *(generator.initial_seed() for generator in own))
        before = self.sampler_epoch()
        self.set_sampler_epoch(epoch)
        with seeding.seeded(seed, *own):
            groups: list[Iterable[Any]] = list(self.sampler) if self.batches else [self.sampler]
            drawn = [ids for group in groups if len(ids := _as_ids(group))]
        if before is not None:
            self.set_sampler_epoch(before)
        ids = np.concatenate([np.zeros(0, np.int64), *drawn])
        if len(outside := ids[(ids < 0) | (ids >= self.samples)]):
            raise ValueError(
                f"the sampler gave id {outside[0]}, but the source has {self.samples} samples"
            )
        return ids, list(map(len, drawn))

    def _views(self, ids: NDArray[np.int64]) -> Any:
        if self.sampler is None:
            return 0
        distributed = self.distributed_sampler()
        if distributed is None:
            return occurrences(ids)
        ranks = getattr(distributed, "num_replicas", None) or distributed.nranks
        rank = getattr(distributed, "rank", getattr(distributed, "local_rank", self.rank))
        if type(distributed).__module__ == "torch.utils.data.distributed":
            # It deals the ids out in turn, and repeats some at the end to fill the last round.
            return (np.arange(len(ids)) * ranks + rank) // len(distributed.dataset)
        return occurrences(ids) * ranks + rank  # what the other ranks drew is unknown

    def steps(self, epoch: int) -> list[Rows]:
        ids, lengths = self._draw(epoch)
        everything, ranks = Rows.of(ids, self._views(ids)), self._sharing()
        drawn = len(lengths) if self.batches else len(ids)
        steps = self._steps_for(drawn)
        # Ranks take turns. Where the last turn falls short, the first entries stand in.
        turns = np.arange(self.rank % ranks, -(-drawn // ranks) * ranks, ranks)
        if self.batches:
            edges = np.cumsum([0, *lengths])
            return [
                everything[edges[turn % drawn] : edges[turn % drawn + 1]].invalid_where(
                    turn >= drawn
                )
                for turn in turns[:steps]
            ]
        mine = everything[turns % max(drawn, 1)].invalid_where(turns >= drawn)
        return [
            mine[step * self.batch_size : (step + 1) * self.batch_size] for step in range(steps)
        ]
