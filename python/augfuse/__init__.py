"""Fast, correct image augmentation for NVIDIA DALI, PyTorch and NumPy.

The operators are in `augfuse.numpy`, `augfuse.torch` and, after `import augfuse.dali`,
`nvidia.dali.fn.augfuse`. Importing this package imports neither torch nor DALI.
"""

import importlib
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from augfuse import calls, transforms
from augfuse import presets as presets
from augfuse import volumes as volumes
from augfuse.converting import convert as convert
from augfuse.converting.like_albumentations import LikeAlbumentations as LikeAlbumentations
from augfuse.converting.like_kornia import LikeKornia as LikeKornia
from augfuse.converting.like_processor import LikeProcessor as LikeProcessor
from augfuse.converting.like_torchvision import LikeTorchvision as LikeTorchvision
from augfuse.fields.polygons import PolygonMasks as PolygonMasks
from augfuse.transforms import *  # noqa: F403
from augfuse.transforms import __all__ as __all__

if TYPE_CHECKING:
    from augfuse import sources as sources
    from augfuse.loader import Loader as Loader

__version__ = version("augfuse")

transforms.base.run_steps_with(calls.run)


def __getattr__(name: str) -> Any:
    # On first use, since these need packages that the rest does not.
    if name == "Loader":
        return importlib.import_module("augfuse.loader").Loader
    if name in ("dali", "numpy", "sources", "torch"):
        return importlib.import_module(f"augfuse.{name}")
    raise AttributeError(f"module 'augfuse' has no attribute {name!r}")
