"""Whole epochs from JPEG files, with every core for every contender."""

from benchmarks.loading.rows import cases

__all__ = ["cases"]
