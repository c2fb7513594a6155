"""Recipes and their steps. Everything here is also importable from `augfuse`."""

from augfuse.transforms.base import Step
from augfuse.transforms.compose import Compose, OneOf
from augfuse.transforms.geometry import (
    RandomAffine,
    RandomHorizontalFlip,
    RandomRoll,
    RandomThinPlateSpline,
    RandomVerticalFlip,
)
from augfuse.transforms.output import GridSplit, Normalize
from augfuse.transforms.saved import from_dict
from augfuse.transforms.size import CenterCrop, RandomResizedCrop, Resize
from augfuse.transforms.standard import standard_recipe
from augfuse.transforms.tone import RandomBrightness, RandomContrast, RandomCutout, RandomGamma

__all__ = [
    "CenterCrop",
    "Compose",
    "GridSplit",
    "Normalize",
    "OneOf",
    "RandomAffine",
    "RandomBrightness",
    "RandomContrast",
    "RandomCutout",
    "RandomGamma",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomRoll",
    "RandomThinPlateSpline",
    "RandomVerticalFlip",
    "Resize",
    "Step",
    "from_dict",
    "standard_recipe",
]
