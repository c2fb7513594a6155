"""Picks the module that runs a recipe on a kind of image. Each has the same functions:

identities(ids, epoch, view) and fresh_identities(is_random) give those three in its own form
layout_of(image) gives the default layout for its rank
adopt(value, name) gives one of its own arrays
run(program, image, fields, identities, layout) gives what `NativeFields.split` does
"""

from typing import Any

import numpy as np

from augfuse.fields import kinds
from augfuse.numpy import _recipe as numpy_front


def front_for(image: Any) -> Any:
    """None if it is not an image."""
    if kinds.is_tensor(image):
        import augfuse.torch._recipe as torch_front

        return torch_front
    if isinstance(image, np.ndarray) or kinds.is_pillow(image):
        return numpy_front
    if kinds.is_node(image):
        import augfuse.dali._recipe as dali_front

        return dali_front
    return None
