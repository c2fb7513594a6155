"""A recipe that takes and returns what Hugging Face's image processors do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse import _install
from augfuse.calls import run
from augfuse.converting.calling import _Like, narrowed
from augfuse.converting.like_torchvision import with_three_channels
from augfuse.fields import kinds

CHANNEL_COUNTS = (1, 3, 4)


def _flattened(images: Any) -> list[Any]:
    if isinstance(images, (list, tuple)) or getattr(images, "ndim", 0) > 3:
        return [image for each in images for image in _flattened(each)]
    return [images]


def _in_usual_order(image: Any) -> Any:
    """Channels come first if they may, whether it is an array or a tensor."""
    if kinds.is_pillow(image) or getattr(image, "ndim", 0) != 3:
        return image[None] if kinds.is_tensor(image) else image
    is_first = image.shape[0] in CHANNEL_COUNTS
    if kinds.is_tensor(image):
        return image if is_first else image.movedim(-1, 0)
    return np.moveaxis(image, 0, -1) if is_first else image


@dataclass(frozen=True, kw_only=True)
class LikeProcessor(_Like):
    """What `convert` makes of an image processor. It gives a `BatchFeature` of `pixel_values`.

    to_rgb: as `do_convert_rgb`. gives_arrays: whether those are NumPy's without `return_tensors`.
    """

    to_rgb: bool = False
    gives_arrays: bool = False

    def __call__(self, images: Any, return_tensors: Any = None, **options: Any) -> Any:
        if kinds.is_node(images):
            return super().__call__(images, **options)
        kind = getattr(return_tensors, "value", return_tensors)
        if options or kind not in (None, "pt", "np"):
            raise TypeError(
                f'the recipe takes images and return_tensors="pt" or "np", not {options or kind}; '
                "change the processor's settings before converting it"
            )
        pictures = map(_in_usual_order, map(narrowed, _flattened(images)))
        pictures = map(with_three_channels, pictures) if self.to_rgb else pictures
        values: Any = [run(self, (picture,), {}) for picture in pictures]
        if kind is not None:
            values = values[0][None] if len(values) == 1 else kinds.stacked(values)
        if kind == "np" or (kind is None and self.gives_arrays):
            values = values.numpy() if kind else [each.numpy() for each in values]
        base = _install.require("transformers.image_processing_base", "This recipe", "transformers")
        return base.BatchFeature({"pixel_values": values})

    preprocess = __call__
