"""Runs a step on what a user calls it with, through the front for that kind of image."""

from augfuse.calls.sample import run

__all__ = ["run"]
