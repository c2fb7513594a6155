"""What a sample may say of the size of its image."""

from typing import NamedTuple


class LabelledSize(NamedTuple):
    """The size of the image that a sample's labels were made for. The loader holds it to that."""

    height: int
    width: int


class AssumedSize(LabelledSize):
    """The boxes were stored as shares of the image, so they can be scaled to another size. The
    tools that write such labels turn an image upright first."""


class UnstatedSize(LabelledSize):
    """The labels state no size, so this is the file's own, upright. It settles nothing."""
