"""Cuts an epoch's steps into the blocks of a mosaic's pool, and has each augmented in turn."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

from augfuse.loader.batches.augmenting import Augmented, Augmenter
from augfuse.loader.batches.pooling import Piece, Pool, joined
from augfuse.loader.order.steps import Rows
from augfuse.loader.reading.pools import AHEAD_BYTES, Read
from augfuse.loader.reading.reader import Loaded

Submit = Callable[..., Future[Any]]  # to the engine's one thread
Started = tuple[Rows, Future[Augmented]]


def start_of_block(steps: list[Rows], step: int, size: int) -> tuple[int, int]:
    """The step in which the block of that step's first row starts, and the rows before that."""
    before = sum(map(len, steps[:step]))
    start = before - before % size
    while before > start:
        step -= 1
        before -= len(steps[step])
    return step, before


class _Step:
    def __init__(self, read: Read, is_wanted: bool) -> None:
        self.read, self.is_wanted = read, is_wanted
        self.parts: list[Future[Augmented]] = []
        self._samples: deque[Loaded] | None = None

    def take(self, count: int) -> list[Loaded]:
        """Its next samples."""
        if self._samples is None:
            try:
                self._samples = deque(self.read.samples())
            finally:
                self.read.release()
        return [self._samples.popleft() for _ in range(count)]


class Blocks:
    """`first_row` is the place in the rank's epoch of the first row that is read. The first
    `unwanted` steps, from before a resume, only fill the pool."""

    def __init__(
        self, augmenter: Augmenter, submit: Submit, first_row: int = 0, unwanted: int = 0
    ) -> None:
        assert augmenter.recipe.program.mosaic is not None
        self._augmenter, self._pool, self._submit = augmenter, Pool(augmenter), submit
        self._size, self._row, self._unwanted = (
            augmenter.recipe.program.mosaic[1],
            first_row,
            unwanted,
        )
        self._block: list[tuple[_Step, Piece, bool]] = []  # and whether the piece ends its step
        self._adding: list[tuple[Future[None], int]] = []  # and the bytes that wait for it

    def steps(self, reads: Iterator[Read]) -> Iterator[Started]:
        """A block is read only once the last step of the one before it has been asked for."""
        try:
            for number, read in enumerate(reads):
                yield from self._cut(_Step(read, number >= self._unwanted))
        except Exception:
            yield from self._finish_block()
            raise
        yield from self._finish_block()

    def _cut(self, step: _Step) -> Iterator[Started]:
        rows, start, waiting = step.read.rows, 0, step.read.bytes_at_hand()
        while start < len(rows):
            count = min(len(rows) - start, self._size - self._row % self._size)
            piece = Piece(rows[start : start + count])
            start, self._row = start + count, self._row + count
            self._block.append((step, piece, start == len(rows)))
            self._adding.append((self._submit(self._add, step, piece), waiting))
            if self._row % self._size == 0:
                yield from self._finish_block()
        # A dataset's own arrays may be far larger than they will be in the pool.
        while sum(size for done, size in self._adding if not done.done()) > AHEAD_BYTES:
            next(done for done, _ in self._adding if not done.done()).exception()

    def _add(self, step: _Step, piece: Piece) -> None:
        self._pool.add(piece, step.take(len(piece.rows)))

    def _finish_block(self) -> Iterator[Started]:
        block, added = self._block, [done for done, _ in self._adding]
        self._block, self._adding = [], []
        while block:
            step, piece, ends_step = block.pop(0)
            if not step.is_wanted:
                continue
            step.parts.append(self._submit(self._augment, piece, added))
            if ends_step:
                yield step.read.rows, self._submit(self._join, step)
        self._submit(self._pool.clear)

    def _augment(self, piece: Piece, added: list[Future[None]]) -> Augmented:
        for done in added:
            done.result()
        return self._pool.augment(piece)

    def _join(self, step: _Step) -> Augmented:
        parts, step.parts = step.parts, []
        return joined([part.result() for part in parts], self._augmenter)
