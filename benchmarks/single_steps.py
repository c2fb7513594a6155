"""One size and type of the `steps` suite, which is too long to run whole each time."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import steps
from benchmarks.harness import Case


def cases() -> Iterator[Case]:
    return (replace(case, seconds=0.3) for case in steps.cases("NumPy, uint8, 375x500$"))
