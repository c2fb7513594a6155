"""Compares a fact among the ranks of torch's process group.

It goes through the group's store and not a collective, so a rank that asks alone cannot disturb the
collectives of the others.
"""

import datetime
import json
import sys
from collections import Counter
from typing import Any

from augfuse._ranks import of_process_group

PATIENCE = datetime.timedelta(minutes=2)  # for a rank that may never tell
_made: Counter[str] = Counter()


class Comparison:
    """The ranks' n-th comparisons of one kind belong together."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._keys: list[str] = []
        self._answers: list[Any] | None = None
        self._has_waited = False

    def is_due(self, world_size: int) -> bool:
        """Whether these ranks are a group's, and this one has yet to tell its fact."""
        group = of_process_group()
        return not self._keys and group is not None and group.world_size == world_size > 1

    @property
    def is_unanswered(self) -> bool:
        return self._has_waited and self._answers is None

    def tell(self, fact: object) -> None:
        group = of_process_group()
        assert group is not None
        _made[self._kind] += 1
        name = f"augfuse/{self._kind}/{_made[self._kind]}"
        self._keys = [f"{name}/{rank}" for rank in range(group.world_size)]
        _store().set(self._keys[group.rank], json.dumps(fact))

    def answers(self) -> list[Any] | None:
        """Each rank's fact. None without a group, or if some rank has not told its own in time."""
        if self._answers is None and self._keys and of_process_group():
            store = _store()
            if not self._has_waited:
                self._has_waited = True
                try:
                    store.wait(self._keys, PATIENCE)
                except RuntimeError:
                    return None
            if store.check(self._keys):
                self._answers = [json.loads(store.get(key)) for key in self._keys]
        return self._answers


def _store() -> Any:
    return sys.modules["torch.distributed"].distributed_c10d._get_default_store()
