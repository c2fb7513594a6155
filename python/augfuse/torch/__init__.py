"""The operators on torch tensors, on the CPU or a CUDA device.

The rank picks the layout (HW, CHW, NCHW or NTCHW) and `layout=` overrides it. Images are uint8,
uint16, float16, bfloat16 or float32, with any strides; channels-last stays channels-last. A
parameter is one value for the batch or one per sample. Parameters are read on the host, so passing
them as CUDA tensors costs one synchronisation.
"""

from augfuse import _install

_install.require("torch", "augfuse.torch", "torch")

from augfuse.torch import _gradients, _recipe, _shapes  # noqa: F401 (they register themselves)
from augfuse.torch._module import Augment
from augfuse.torch._operators import (
    gamma,
    grid_split,
    merge,
    thin_plate_spline,
    tile,
    tile_origins,
    warp_points,
)

__all__ = [
    "Augment",
    "gamma",
    "grid_split",
    "merge",
    "thin_plate_spline",
    "tile",
    "tile_origins",
    "warp_points",
]
