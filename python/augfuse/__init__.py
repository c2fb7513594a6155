"""Fast, correct image augmentation for NVIDIA DALI, PyTorch and NumPy.

The operators are in `augfuse.numpy`, `augfuse.torch` and, after `import augfuse.dali`,
`nvidia.dali.fn.augfuse`. Importing this package imports neither torch nor DALI.
"""

from importlib.metadata import version

from augfuse.transforms import (
    CenterCrop,
    Compose,
    GridSplit,
    Normalize,
    OneOf,
    RandomAffine,
    RandomBrightness,
    RandomContrast,
    RandomCutout,
    RandomGamma,
    RandomHorizontalFlip,
    RandomResizedCrop,
    RandomRoll,
    RandomThinPlateSpline,
    RandomVerticalFlip,
    Resize,
    Step,
    standard_recipe,
)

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
    "standard_recipe",
]
__version__ = version("augfuse")
