"""Every public step and operator alone, in every front, type and size, on one thread.

Each cell stands beside a copy and the fastest peer that does the same work. Peers are given the
parameters that augfuse drew, so their results are compared with ours before anything is timed.
"""

from benchmarks.steps.cells import cases, summary

__all__ = ["cases", "summary"]
