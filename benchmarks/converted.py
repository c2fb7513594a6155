"""Twenty pipelines as people write them, each beside `convert` of itself.

One image a call from 375x500 uint8, in the form that the original takes.
"""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import albumentations as A
import cv2
import numpy as np
import timm.data
import torch
import transformers
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
from benchmarks.harness import OURS, Case, Contender
from benchmarks.inputs import MEAN, STD, on_each, photos

IMAGES, DRAWS, SIZE = 10, 30, (375, 500)
BOXES = [[40, 30, 200, 180], [220, 90, 470, 350], [10, 250, 90, 370], [300, 20, 340, 70]]
NEVER_SLOWER = 1.0
Size = tuple[int, int]


def _of_albumentations() -> dict[str, Any]:
    tensor, mirror = [A.Normalize(), A.ToTensorV2()], cv2.BORDER_REFLECT_101
    blurs = [A.MotionBlur(5), A.MedianBlur(5), A.GaussianBlur(5), A.GaussNoise((0.02, 0.1))]
    bends = [A.OpticalDistortion(0.3), A.GridDistortion(), A.ElasticTransform(30, 10)]
    boxes = A.BboxParams("pascal_voc", ["labels"], min_visibility=0.2)
    # fmt: off
    return {
        "leaves": A.Compose([
            A.RandomResizedCrop((384, 384)), A.Transpose(), A.HorizontalFlip(), A.VerticalFlip(),
            A.ShiftScaleRotate(), A.HueSaturationValue(), A.RandomBrightnessContrast(0.1, 0.1),
            A.CoarseDropout((1, 8), (8, 24), (8, 24)), *tensor,
        ]),
        "skin": A.Compose([
            A.Transpose(), A.VerticalFlip(), A.HorizontalFlip(), A.RandomBrightnessContrast(p=0.75),
            A.OneOf(blurs, 0.7), A.OneOf(bends, 0.7), A.CLAHE(p=0.7),
            A.HueSaturationValue(10, 20, 10), A.ShiftScaleRotate(0.1, 0.1, 15, p=0.85),
            A.Resize(256, 256), A.CoarseDropout((1, 1), (0.3, 0.4), (0.3, 0.4), p=0.7),
            A.Normalize(),
        ]),
        "pets": A.Compose([
            A.SmallestMaxSize(160), A.ShiftScaleRotate(0.05, 0.05, 15), A.RandomCrop(128, 128),
            A.RGBShift(15, 15, 15), A.RandomBrightnessContrast(), *tensor,
        ]),
        "forged faces": A.Compose([
            A.ImageCompression(quality_range=(60, 100)), A.GaussNoise((0.01, 0.03), p=0.1),
            A.GaussianBlur(3, p=0.05), A.HorizontalFlip(), A.LongestMaxSize(380),
            A.PadIfNeeded(380, 380),
            A.OneOf([A.RandomBrightnessContrast(), A.HueSaturationValue()], 0.7), A.ToGray(p=0.2),
            A.ShiftScaleRotate(0.1, 0.2, 10), *tensor,
        ]),
        "documents": A.Compose([
            A.Rotate(3, border_mode=cv2.BORDER_REPLICATE), A.Perspective((0.02, 0.05), p=0.3),
            A.SomeOf([A.Defocus((1, 3)), A.Downscale((0.5, 0.9)), A.Sharpen(), A.Emboss()], 2),
            A.RandomGamma(), A.MultiplicativeNoise(elementwise=True, p=0.3), A.ToGray(p=0.3),
        ]),
        "validation": A.Compose([A.SmallestMaxSize(256), A.CenterCrop(224, 224), *tensor]),
        "flips alone": A.Compose([A.HorizontalFlip(), A.RandomBrightnessContrast(p=0.2)]),
        "streets, with a mask": A.Compose([
            A.HorizontalFlip(), A.Affine((0.5, 1.5), (-0.1, 0.1), p=1), A.PadIfNeeded(320, 320),
            A.RandomCrop(320, 320), A.GaussNoise((0.02, 0.05), p=0.2), A.Perspective(),
            A.OneOf([A.CLAHE(), A.RandomBrightnessContrast(), A.RandomGamma()], 0.9),
            A.OneOf([A.Sharpen(), A.Blur(3), A.MotionBlur(3)], 0.9),
            A.OneOf([A.RandomBrightnessContrast(), A.HueSaturationValue()], 0.9),
        ]),
        "satellites, with a mask": A.Compose([
            A.RandomCrop(256, 256), A.D4(), A.ColorJitter(0.2, 0.2, 0.2, 0.05),
            A.ChannelShuffle(p=0.1), *tensor,
        ]),
        "organs, with a mask": A.Compose([
            A.Resize(320, 320), A.Rotate(35, border_mode=mirror, p=0.8), A.HorizontalFlip(),
            A.OneOf([A.GridDistortion(5, 0.05), A.ElasticTransform(50, 12)], 0.5),
            A.Normalize(0, 1), A.ToTensorV2(),
        ]),
        "wheat, with boxes": A.Compose([
            A.RandomSizedCrop((280, 375), (512, 512), p=0.5),
            A.OneOf([A.HueSaturationValue(), A.RandomBrightnessContrast()], 0.9), A.ToGray(p=0.01),
            A.HorizontalFlip(), A.VerticalFlip(), A.Resize(512, 512), A.ToFloat(), A.ToTensorV2(),
        ], boxes),
        "poses, with keypoints": A.Compose([
            A.Affine((0.75, 1.25), rotate=(-30, 30), keep_ratio=True, p=0.8), A.Resize(256, 192),
            A.Blur(p=0.1), A.MedianBlur(p=0.1), A.CoarseDropout((1, 1), (0.2, 0.4), (0.2, 0.4)),
            *tensor,
        ], keypoint_params=A.KeypointParams("xy", remove_invisible=False)),
    }
    # fmt: on


def _of_others() -> dict[str, Any]:
    old = [v1.ToTensor(), v1.Normalize(MEAN, STD)]
    new = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    # fmt: off
    return {
        "torchvision's tutorial": v1.Compose([
            v1.RandomResizedCrop(224), v1.RandomHorizontalFlip(), *old,
        ]),
        "torchvision, flowers": v1.Compose([
            v1.RandomRotation(30), v1.Resize(255), v1.RandomCrop(224), v1.RandomHorizontalFlip(),
            v1.ColorJitter(0.2, 0.2, 0.2), *old, v1.RandomErasing(0.3),
        ]),
        "torchvision, AutoAugment": v1.Compose([v1.Resize((224, 224)), v1.AutoAugment(), *old]),
        "torchvision v2, AugMix": v2.Compose([
            v2.ToImage(), v2.RandomResizedCrop(224), v2.AugMix(), *new,
        ]),
        "torchvision v2, contrastive": v2.Compose([
            v2.ToImage(), v2.RandomResizedCrop(224, (0.2, 1)), v2.JPEG((50, 95)),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8), v2.RandomGrayscale(0.2),
            v2.RandomApply([v2.GaussianBlur(23)]), v2.RandomHorizontalFlip(), *new,
        ]),
        "torchvision v2, SSD, with boxes": v2.Compose([
            v2.ToImage(), v2.RandomPhotometricDistort(), v2.RandomZoomOut(side_range=(1, 2)),
            v2.RandomIoUCrop(), v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes(), new[0],
        ]),
        "timm": timm.data.create_transform(
            224, is_training=True, auto_augment="rand-m9-mstd0.5-inc1", interpolation="bicubic",
            re_prob=0.25, re_mode="pixel",
        ),
        "CLIP's processor": transformers.CLIPImageProcessor(),
    }
    # fmt: on


def _calls(name: str, transform: Any, is_by_keywords: bool, size: Size) -> Callable[[Any], Any]:
    """The function that a dataset would call with an image."""
    mask, scale = photos(1, *size)[0, ..., 0] // 32, np.divide(size, SIZE)[::-1]
    corners = (BOXES * np.tile(scale, 2)).tolist()
    if is_by_keywords:
        labels = {
            "mask": {"mask": mask},
            "boxes": {"bboxes": corners, "labels": [1, 2, 3, 4]},
            "keypoints": {"keypoints": np.random.default_rng(0).uniform(0, min(size), (17, 2))},
        }.get(name.rpartition(" ")[2], {})
        return lambda image: transform(image=image, **labels)
    if name.endswith("boxes"):
        boxes = tv_tensors.BoundingBoxes(np.float32(corners), format="XYXY", canvas_size=size)
        return lambda image: transform(image, {"boxes": boxes, "labels": torch.arange(4)})
    return (lambda x: transform(x, return_tensors="pt")) if "processor" in name else transform


def _case(name: str, original: Any, is_by_keywords: bool, size: Size) -> Case:
    images = [x if is_by_keywords else Image.fromarray(x) for x in photos(IMAGES, *size)]

    ours, theirs = (_calls(name, x, is_by_keywords, size) for x in (af.convert(original), original))
    contenders = {
        OURS: Contender(on_each(ours, images)),
        "the original": Contender(on_each(theirs, images), mark=NEVER_SLOWER),
    }
    title = f"Albumentations, {name}" if is_by_keywords else name
    return Case(f"converted: {title}", IMAGES, contenders, draws=DRAWS)


def cases(size: Size = SIZE) -> Iterator[Case]:
    torch.manual_seed(0)
    np.random.seed(0)
    with warnings.catch_warnings(action="ignore"):  # of names that are out of fashion
        by_keywords = _of_albumentations()
    for name, original in (by_keywords | _of_others()).items():
        yield _case(name, original, name in by_keywords, size)
