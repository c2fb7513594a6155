"""Runs a step as it is, on the Pillow image or tensor that it would have had in torchvision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.converting.calling import StandIn, seeded
from augfuse.converting.conversion import library_of
from augfuse.converting.like_torchvision import KIND, as_kind, kind_of
from augfuse.fields import kinds

TYPE_OF_NAME = {
    "mask": "Mask",
    "masks": "Mask",
    "classes": "Mask",
    "boxes": "BoundingBoxes",
    "keypoints": "KeyPoints",
}


@dataclass(frozen=True, eq=False)
class OnPictures(StandIn):
    form: str  # as `FromTorchvision` names them

    def _shown(self, image: Any, kind: str) -> Any:
        from torchvision.transforms.v2.functional import to_dtype

        shown = as_kind(image, {"given": kind, "pillow": "pillow"}.get(self.form, "tensor"))
        is_cast = self.form in ("float", "unscaled")
        return to_dtype(shown, scale=self.form == "float") if is_cast else shown

    def _taken(self, result: Any, like: Any) -> Any:
        if not (kinds.is_pillow(result) or getattr(result, "ndim", 0) in (2, 3)):
            raise ValueError(f"{self.name} must give an image, but gave a {type(result).__name__}")
        if kinds.is_tensor(result):
            planes = result.as_subclass(type(like) if kinds.is_tensor(like) else type(result))
            planes = planes if planes.ndim == 3 else planes[None]
            return planes if kinds.is_tensor(like) else planes.movedim(0, -1).numpy()
        pixels = np.atleast_3d(np.array(result))
        if kinds.is_tensor(like):
            return kinds.as_tensor(pixels).movedim(-1, 0)
        return pixels[..., 0] if like.ndim == 2 and pixels.shape[2] == 1 else pixels

    def __call__(self, sample: dict[str, Any], generator: np.random.Generator) -> dict[str, Any]:
        is_v2 = any(
            library_of(kind) == "torchvision" and ".v2." in kind.__module__
            for kind in type(self.transform).__mro__
        )
        types = {key: TYPE_OF_NAME.get(key.rpartition(" ")[2]) for key in sample} if is_v2 else {}
        labels = {key: name for key, name in types.items() if name and sample[key] is not None}
        self.require_only(sample, ["image", *labels])
        if sample.get("images"):
            raise ValueError(f"{self.name} runs as it is, and takes one image")
        image = self._shown(
            sample["image"],
            sample.get(KIND, "tensor" if kinds.is_tensor(sample["image"]) else "pillow"),
        )
        size = as_kind(sample["image"], "tensor").shape[-2:]
        typed = [_typed(sample[key], name, size) for key, name in labels.items()]
        with seeded(generator):
            results = self.transform(image, *typed)
        image, *moved = results if typed else [results]
        result = sample | {"image": self._taken(image, sample["image"])}
        if KIND in sample:
            result[KIND] = kind_of(image)
        for key, value in zip(labels, moved, strict=True):
            if f"{key}_visible" in sample and value.shape != sample[key].shape:
                raise ValueError(f"{self.name} runs as it is, and must keep every row")
            result[key] = value.data
        return result


def _typed(value: Any, name: str, size: tuple[int, ...]) -> Any:
    from torchvision import tv_tensors

    attributes = {"Mask": {}, "KeyPoints": {"canvas_size": size}}
    return getattr(tv_tensors, name)(
        value, **attributes.get(name, {"canvas_size": size, "format": "XYXY"})
    )
