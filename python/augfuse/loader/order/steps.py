"""Deals an epoch's ids out to the ranks and their steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augfuse.loader import seeding
from augfuse.loader.order.samplers import Draw, Ids, Sampling, Share
from augfuse.sources.base import Grouping


@dataclass(frozen=True)
class Rows:
    ids: Ids
    views: Ids
    valid: NDArray[np.bool_]

    @classmethod
    def of(cls, ids: ArrayLike, views: Ids | int = 0) -> "Rows":
        ids = np.asarray(ids, np.int64)
        return cls(ids, np.zeros_like(ids) + views, np.ones(len(ids), bool))

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*(np.concatenate([vars(x)[name] for x in parts]) for name in vars(parts[0])))

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: slice | Ids | list[int]) -> "Rows":
        return Rows(self.ids[index], self.views[index], self.valid[index])

    def as_padding(self, where: NDArray[np.bool_] | np.bool_) -> "Rows":
        # A negative view is one that no valid row has, so padding gets a draw of its own.
        return Rows(self.ids, np.where(where, -1 - self.views, self.views), self.valid & ~where)


@dataclass(frozen=True)
class Epoch:
    steps: list[Rows]
    valid_in_last: int  # over all ranks, or 0 if the last step has no padding or that is not known
    digest: str | None = None  # of a sampler's draw, if all ranks share it


def occurrences(ids: Ids) -> Ids:
    """How many times each id has come before."""
    order = np.argsort(ids, kind="stable")
    counts = np.empty_like(ids)
    counts[order] = np.arange(len(ids)) - np.searchsorted(ids[order], ids[order])
    return counts


def _shuffled_by_groups(grouping: Grouping, ranks: int, shuffler: np.random.RandomState) -> Ids:
    """The groups are shuffled and cut into a run for each rank. Each sample then moves on by up to
    a window of groups, so that one group is opened as another is finished."""
    groups, window = grouping
    turns = shuffler.permutation(groups.max(initial=0) + 1)[groups]
    # Where all are kept in memory, the shuffle is over all of them.
    places = shuffler.random_sample(len(groups)) * window + turns * (
        window <= groups.max(initial=0)
    )
    lined_up, ids = (
        np.argsort(turns + shuffler.random_sample(len(groups)), kind="stable"),
        np.empty_like(groups),
    )
    for rank, run in enumerate(np.array_split(lined_up, ranks)):
        ids[rank::ranks] = run[np.argsort(places[run], kind="stable")]
    return ids


@dataclass(frozen=True)
class Order:
    samples: int
    batch_size: int
    shuffle: bool
    sampling: Sampling | None
    drop_last: bool
    seed: int
    rank: int = 0
    world_size: int = 1
    share: Share | None = None  # if the sampler draws only this rank's ids
    pads_last: bool = False  # in the ranks' last batches, laid end to end, padding comes last
    grouping: Callable[[], Grouping | None] | None = None  # of the source

    @property
    def _draws_batches(self) -> bool:
        return self.sampling is not None and self.sampling.gives_batches

    @property
    def _sharing(self) -> int:
        return 1 if self.share else self.world_size

    def _turns(self, drawn: int) -> int:
        """How many ids or batches this rank takes, with padding."""
        return self.share.padded(drawn) if self.share else -(-drawn // self.world_size)

    def _steps_for(self, drawn: int) -> int:
        per_step = 1 if self._draws_batches else self.batch_size
        if self.drop_last:
            return (self._turns(drawn) if self.share else drawn // self.world_size) // per_step
        return -(-self._turns(drawn) // per_step)

    def _drawn_in(self, epoch: int) -> int:
        return self.sampling.count(epoch) if self.sampling else self.samples

    def count_steps(self, epoch: int) -> int:
        return self._steps_for(self._drawn_in(epoch))

    def is_padded(self, epoch: int) -> bool:
        """Whether rows are repeated to keep the ranks in step: any rank's, or with a sampler that
        takes its share, this one's."""
        drawn = self._drawn_in(epoch)
        return not self.drop_last and self._turns(drawn) * self._sharing > drawn

    def _views(self, ids: Ids) -> Ids | int:
        if self.share is None:
            return occurrences(ids) if self.sampling else 0
        rank, ranks = self.share.rank, self.share.ranks
        if (
            self.share.dealt_from
        ):  # in turn, and some are repeated at the end to fill the last round
            return (np.arange(len(ids)) * ranks + rank) // self.share.dealt_from
        return occurrences(ids) * ranks + rank  # what the other ranks drew is unknown

    def _own_draw(self, epoch: int) -> Draw:
        # RandomState's stream is frozen, so a saved state resumes under any NumPy.
        shuffler = np.random.RandomState(
            seeding.as_words(seeding.derive("order", self.seed, epoch))
        )
        if self.shuffle and self.grouping and (grouping := self.grouping()):
            return Draw(_shuffled_by_groups(grouping, self.world_size, shuffler), None)
        return Draw((shuffler.permutation if self.shuffle else np.arange)(self.samples), None)

    def epoch(self, number: int, is_preview: bool = False) -> Epoch:
        """A preview leaves the sampler as it is."""
        if self.sampling is None:
            draw = self._own_draw(number)
        else:
            draw = self.sampling.preview(number) if is_preview else self.sampling.draw(number)
        if len(outside := draw.ids[(draw.ids < 0) | (draw.ids >= self.samples)]):
            raise ValueError(
                f"the sampler gave id {outside[0]}, but the source has {self.samples} samples"
            )
        digest = draw.digest() if self.sampling and not self.share else None
        everything, drawn, ranks = (
            Rows.of(draw.ids, self._views(draw.ids)),
            len(draw),
            self._sharing,
        )
        count, rank = self._steps_for(drawn), self.rank % ranks
        # Ranks take turns. Where the last turn falls short, the first entries stand in.
        turns = rank + ranks * np.arange(self._turns(drawn))
        is_padded = drawn % ranks != 0 and not self.drop_last
        if draw.edges is not None:
            starts, ends = draw.edges[turns % drawn], draw.edges[turns % drawn + 1]
            steps = [
                everything[start:end].as_padding(turn >= drawn)
                for start, end, turn in zip(starts, ends, turns, strict=True)
            ]
            valid_in_last = len(draw.ids) - draw.edges[drawn - drawn % ranks]
            return Epoch(steps, int(valid_in_last), digest)

        last = turns[(count - 1) * self.batch_size :]
        before_last = (len(turns) - len(last)) * ranks
        if self.pads_last and is_padded:
            last[:] = before_last + rank * len(last) + np.arange(len(last))
        mine, size = everything[turns % max(drawn, 1)].as_padding(turns >= drawn), self.batch_size
        steps = [mine[step * size : (step + 1) * size] for step in range(count)]
        return Epoch(steps, drawn - before_last if is_padded else 0, digest)
