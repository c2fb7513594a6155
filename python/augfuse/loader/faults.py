"""Bad samples, and when there are too many of them to skip."""

import re
from collections import Counter
from collections.abc import Iterable

FEWEST_BAD = 24  # on a small shard, a few bad files can be most of it by chance
ENOUGH_TO_JUDGE = 256  # of samples that come in random order
STREAM_WINDOW = 2000  # stands for the epoch of a stream that has no length


class BadSample(ValueError):
    """A sample that cannot be loaded. The message names its file or record."""

    is_unread = False  # it failed before decoding, so another try might work
    is_skippable = True  # false if the fault lies with the settings, or with the source as a whole


def commonest_cause(faults: Iterable[BadSample]) -> str:
    """With one sample for an example. Causes that differ only in numbers or quotes count as one."""
    groups: dict[str, BadSample] = {}
    counts: Counter[str] = Counter()
    for fault in faults:
        cause = re.sub(r"\d+|'.*'", "", str(fault).partition(": ")[2])
        groups.setdefault(cause, fault)
        counts[cause] += 1
    ((cause, count),) = counts.most_common(1)
    return f"the commonest cause ({count} times) is as in {groups[cause]}"


class Tally:
    """The samples of one rank's epoch so far."""

    def __init__(self, expected: int | None, is_random: bool) -> None:
        self._expected, self._is_random = expected, is_random
        self._seen, self._faults = 0, list[BadSample]()

    def add(self, samples: int, faults: list[BadSample]) -> None:
        self._seen += samples
        self._faults += faults
        bad = len(self._faults)
        whole = self._expected or max(self._seen, STREAM_WINDOW)
        is_foreseen = self._is_random and self._seen >= ENOUGH_TO_JUDGE and bad > 0.75 * self._seen
        self._stop_if(bad > whole / 2 or is_foreseen)

    def finish(self) -> None:
        self._stop_if(len(self._faults) > self._seen / 2)

    def _stop_if(self, is_mostly_bad: bool) -> None:
        if is_mostly_bad and len(self._faults) >= FEWEST_BAD:
            raise BadSample(
                f"most of the epoch is bad ({len(self._faults)} of {self._seen} samples so far), "
                f"so skipping stops; {commonest_cause(self._faults)}"
            )
