"""Picks the module that runs a recipe on a kind of image. Each has the same functions:

identities(ids, epoch, view) and fresh_identities(is_random) give those three in its own form
layout_of(image) gives the default layout for its rank
adopt(value, name) gives one of its own arrays
run(program, image, fields, identities, layout) gives what `NativeFields.split` does
run_rows(...) does the same, but need not move the image
run_alone(program, image, identities, layout), in NumPy and torch, gives the image's outputs
call_function(call, image, identities, layout) gives the image after a `Lambda`
mix(program, image, label, valid, identities, layout) gives the mixed image and label
is_compiling() and uncompiled(function), in NumPy and torch, keep lists out of a compiled graph
"""

import sys
from typing import Any

import numpy as np

from augfuse.fields import kinds
from augfuse.numpy import _recipe as numpy_front


def front_for_bare(image: Any) -> Any:
    """None unless it is an array or a tensor, and of no subclass."""
    if type(image) is np.ndarray:
        return numpy_front
    torch = sys.modules.get("torch")
    return torch_front() if torch is not None and type(image) is torch.Tensor else None


def torch_front() -> Any:
    if "augfuse.torch._recipe" not in sys.modules:
        import augfuse.torch._recipe  # noqa: F401
    return sys.modules["augfuse.torch._recipe"]


def front_for(image: Any) -> Any:
    """None if it is not an image."""
    if kinds.is_tensor(image):
        return torch_front()
    if isinstance(image, np.ndarray) or kinds.is_pillow(image):
        return numpy_front
    if kinds.is_node(image):
        import augfuse.dali._recipe as dali_front

        return dali_front
    return None
