"""Whole epochs from packed shards, a slow server and Parquet, each contender on every core."""

from benchmarks.shards.rows import cases

__all__ = ["cases"]
