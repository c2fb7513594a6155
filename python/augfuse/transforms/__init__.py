"""Recipes and their steps. Everything here is also importable from `augfuse`."""

from augfuse.transforms.base import Step
from augfuse.transforms.batches import CopyPaste, CutMix, MixUp, Mosaic
from augfuse.transforms.colour import (
    ColorJitter,
    Grayscale,
    RandomAutocontrast,
    RandomEqualize,
    RandomGrayscale,
    RandomHsv,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)
from augfuse.transforms.compose import Compose, OneOf, Views
from augfuse.transforms.detection import (
    RandomIoUCrop,
    RandomPhotometricDistort,
    RandomShortestSize,
    RandomSizeCrop,
    RandomZoomOut,
    ScaleJitter,
)
from augfuse.transforms.filters import GaussianBlur, RandomAdjustSharpness, RandomLowResolution
from augfuse.transforms.function import Lambda
from augfuse.transforms.geometry import (
    RandomAffine,
    RandomElastic,
    RandomHorizontalFlip,
    RandomPerspective,
    RandomRoll,
    RandomRotate90,
    RandomThinPlateSpline,
    RandomVerticalFlip,
)
from augfuse.transforms.noise import GaussianNoise, RandomCutout, RandomErasing
from augfuse.transforms.output import GridSplit, Normalize
from augfuse.transforms.policies import RandAugment, TrivialAugmentWide
from augfuse.transforms.saved import from_dict
from augfuse.transforms.size import (
    CenterCrop,
    Letterbox,
    Pad,
    RandomCrop,
    RandomResize,
    RandomResizedCrop,
    Resize,
)
from augfuse.transforms.standard import standard_recipe
from augfuse.transforms.tone import RandomBrightness, RandomContrast, RandomGamma, Window

__all__ = [
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "CopyPaste",
    "CutMix",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "GridSplit",
    "Lambda",
    "Letterbox",
    "MixUp",
    "Mosaic",
    "Normalize",
    "OneOf",
    "Pad",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomAutocontrast",
    "RandomBrightness",
    "RandomContrast",
    "RandomCrop",
    "RandomCutout",
    "RandomElastic",
    "RandomEqualize",
    "RandomErasing",
    "RandomGamma",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomHsv",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomLowResolution",
    "RandomPerspective",
    "RandomPhotometricDistort",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRoll",
    "RandomRotate90",
    "RandomShortestSize",
    "RandomSizeCrop",
    "RandomSolarize",
    "RandomThinPlateSpline",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "ScaleJitter",
    "Step",
    "TrivialAugmentWide",
    "Views",
    "Window",
    "from_dict",
    "standard_recipe",
]
