"""The parts of torch's DataLoader that Lightning and Accelerate reach for."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from augfuse.loader.order.steps import Rows


class Epochs(Protocol):
    def set_epoch(self, epoch: int) -> None: ...
    def __len__(self) -> int: ...


class Sampler:
    """This rank's ids in the next epoch. Other attributes are those of the user's own sampler."""

    def __init__(self, loader: Epochs, steps: Callable[[], list[Rows]], given: Any) -> None:
        self.set_epoch, self._steps, self._given = loader.set_epoch, steps, given

    def __iter__(self) -> Iterator[int]:
        return (index for rows in self._steps() for index in rows.ids.tolist())

    def __len__(self) -> int:
        return sum(map(len, self._steps()))

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_given"), name)


class BatchSampler:
    """This rank's batches of ids in the next epoch.

    Accelerate's `skip_first_batches` puts this and `collate` into a plain DataLoader, which would
    yield raw samples. So `collate` sets those aside, and gives the loader's own batch for the step
    that was last asked for.
    """

    def __init__(
        self, loader: Epochs, steps: Callable[[], list[Rows]], loop: Callable[[int], Iterator[Any]]
    ) -> None:
        self.set_epoch, self._loader, self._steps, self._loop = (
            loader.set_epoch,
            loader,
            steps,
            loop,
        )
        self._step: int | None = None
        self._batches: Iterator[Any] | None = None

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator[list[int]]:
        self._batches = None
        try:
            for self._step, rows in enumerate(self._steps()):  # noqa: B020
                yield rows.ids.tolist()
        finally:
            self._step = self._batches = None

    def collate(self, samples: Any) -> Any:
        if self._step is None:
            raise TypeError("this works only with the loader's batch_sampler, in the same process")
        self._batches = self._batches or self._loop(self._step)
        return next(self._batches)


def is_under_accelerate() -> bool:
    state = sys.modules.get("accelerate.state")
    return state is not None and bool(state.is_initialized())


class Progress:
    """What Accelerate asks of the loader in use, to drop padding in `gather_for_metrics` and to end
    an accumulation of gradients with the epoch."""

    def __init__(self, remainder: int) -> None:
        self.remainder, self.end_of_dataloader = remainder, False

    @contextlib.contextmanager
    def shown_to_accelerate(self) -> Iterator[None]:
        if not is_under_accelerate():
            yield
            return
        state = sys.modules["accelerate.state"].GradientState()
        state._add_dataloader(self)
        try:
            yield
        finally:
            with contextlib.suppress(AttributeError):  # Accelerate has been reset meanwhile
                state._remove_dataloader(self)
