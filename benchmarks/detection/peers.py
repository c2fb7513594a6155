"""The other presets, as torchvision and Albumentations write them. Each takes and gives a scene.

Albumentations has no IoU crop and no limit on a class's share, so it crops at random, which is less
work. Its resizing is not antialiased, which is less work too.
"""

from collections.abc import Callable
from typing import Any

import albumentations as a
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.detection.scenes import Scene, Size
from benchmarks.inputs import MEAN, STD

Transform = Callable[[Scene], Scene]
GREY, SHORT_SIDES = (123, 117, 104), list(range(480, 801, 32))


def _floats(is_normalised: bool = False) -> list[Any]:
    normalising = [v2.Normalize(MEAN, STD, inplace=True)] if is_normalised else []
    return [v2.ToDtype(torch.float32, scale=True), *normalising]


class _SizeCrop(v2.Transform):
    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        sides = v2.query_size(flat_inputs)
        kept = [int(torch.randint(384, min(side, 600) + 1, ())) for side in sides]
        top, left = (int(torch.randint(x - y + 1, ())) for x, y in zip(sides, kept, strict=True))
        return {"top": top, "left": left, "height": kept[0], "width": kept[1]}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return v2.functional.crop(inpt, **params)


def _in_torchvision(steps: list[Any], has_boxes: bool = True) -> Transform:
    chain = v2.Compose([*steps, v2.SanitizeBoundingBoxes()] if has_boxes else steps)

    def transform(scene: Scene) -> Scene:
        sample = {"image": torch.from_numpy(scene["image"]).permute(2, 0, 1)}
        if not has_boxes:
            return chain(sample | {"mask": tv_tensors.Mask(scene["mask"])})
        size = scene["image"].shape[:2]
        boxes = tv_tensors.BoundingBoxes(scene["boxes"], format="XYXY", canvas_size=size)
        return chain(sample | {"boxes": boxes, "labels": torch.from_numpy(scene["box_labels"])})

    return transform


def _in_albumentations(steps: list[Any], has_boxes: bool = True) -> Transform:
    moves_boxes = a.BboxParams("pascal_voc", ["classes"]) if has_boxes else None
    chain = a.Compose(steps, moves_boxes, seed=0)

    def transform(scene: Scene) -> Scene:
        if has_boxes:
            result = chain(image=scene["image"], bboxes=scene["boxes"], classes=scene["box_labels"])
        else:
            result = chain(image=scene["image"], mask=scene["mask"])
        return result | {"image": torch.from_numpy(result["image"]).permute(2, 0, 1)}

    return transform


def _colours(swaps: bool = True) -> list[Any]:
    """Each of two changes has a chance of a half, so either has three quarters."""
    return [
        a.RandomBrightnessContrast(0.125, 0.5, p=0.75),
        a.HueSaturationValue(9, 64, 0, p=0.75),
        a.ChannelShuffle(p=0.5 if swaps else 0),
    ]


def _ssd(size: Size, side: int, fill: Any, cropped: float) -> dict[str, Transform]:
    zooms = [
        a.PadIfNeeded(*(int(x * factor) for x in size), position="random", fill=fill)
        for factor in (1.375, 2.125, 2.875, 3.625)
    ]
    crop = a.RandomResizedCrop((side, side), (0.09, 1), (0.5, 2), p=cropped * 6 / 7)
    return {
        "torchvision": _in_torchvision(
            [
                v2.RandomPhotometricDistort(),
                v2.RandomZoomOut(fill),
                v2.RandomApply([v2.RandomIoUCrop()], cropped),
                v2.Resize((side, side)),
                v2.RandomHorizontalFlip(),
                *_floats(),
            ]
        ),
        "Albumentations": _in_albumentations(
            [
                *_colours(),
                a.OneOf(zooms, 0.5),
                a.OneOf([crop, a.Resize(side, side, p=1 - crop.p)], 1),
                a.HorizontalFlip(),
                a.ToFloat(),
            ]
        ),
    }


def _large_scale_jitter() -> dict[str, Transform]:
    return {
        "torchvision": _in_torchvision(
            [
                v2.RandomHorizontalFlip(),
                v2.ScaleJitter((1024, 1024)),
                v2.RandomCrop(1024, pad_if_needed=True, fill=GREY),
                *_floats(),
            ]
        ),
        "Albumentations": _in_albumentations(
            [
                a.HorizontalFlip(),
                a.LongestMaxSize(list(range(102, 2049))),
                a.RandomCrop(1024, 1024, pad_if_needed=True, fill=GREY),
                a.ToFloat(),
            ]
        ),
    }


def _detr() -> dict[str, Transform]:
    cropping = [v2.RandomShortestSize([400, 500, 600]), _SizeCrop()]
    crops = [
        a.Sequential([a.SmallestMaxSize(side), a.RandomCrop((384 + side) // 2, 480)], 1)
        for side in (400, 500, 600)
    ]
    return {
        "torchvision": _in_torchvision(
            [
                v2.RandomHorizontalFlip(),
                v2.RandomApply(cropping),
                v2.RandomShortestSize(SHORT_SIDES, 1333),
                *_floats(is_normalised=True),
            ]
        ),
        "Albumentations": _in_albumentations(
            [
                a.HorizontalFlip(),
                a.OneOf(crops, 0.5),
                a.SmallestMaxSize(SHORT_SIDES),
                a.Normalize(MEAN, STD),
            ]
        ),
    }


def _ade20k() -> dict[str, Transform]:
    in_torchvision = [
        v2.RandomResize(256, 1025),
        v2.RandomCrop(512, pad_if_needed=True, fill={tv_tensors.Mask: 255, "others": 0}),
        v2.RandomHorizontalFlip(),
        v2.RandomPhotometricDistort(),
        *_floats(is_normalised=True),
    ]
    in_albumentations = [
        a.SmallestMaxSize(list(range(256, 1025))),
        a.RandomCrop(512, 512, pad_if_needed=True, fill_mask=255),
        a.HorizontalFlip(),
        *_colours(swaps=False),
        a.Normalize(MEAN, STD),
    ]
    return {
        "torchvision": _in_torchvision(in_torchvision, has_boxes=False),
        "Albumentations": _in_albumentations(in_albumentations, has_boxes=False),
    }


# Each takes the size of the images.
PEERS: dict[str, Callable[[Size], dict[str, Transform]]] = {
    "rtdetr": lambda size: _ssd(size, 640, 0, 0.8),
    "ssd": lambda size: _ssd(size, 300, GREY, 1),
    "large_scale_jitter": lambda _: _large_scale_jitter(),
    "detr": lambda _: _detr(),
    "ade20k": lambda _: _ade20k(),
}
