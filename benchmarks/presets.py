"""The presets, and two more well-known recipes, as each library writes them.

One image a call from 375x500 uint8 arrays, as in a `Dataset`. Each library draws its own numbers.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
from benchmarks.harness import OURS, Case, Contender
from benchmarks.inputs import MEAN, STD, on_each, photos

IMAGES, DRAWS, SIDE = 10, 30, 224
BICUBIC, BILINEAR = v2.InterpolationMode.BICUBIC, v2.InterpolationMode.BILINEAR


@dataclass(frozen=True)
class Recipe:
    ours: af.Compose
    torchvision: Callable[..., Any]
    # Makes the chain from the module, which an offline GPU host may lack.
    albumentations: Callable[[Any], Any] | None = None
    timm: dict[str, Any] = field(default_factory=dict)  # the arguments of `create_transform`
    mark: float = 2.5
    has_mask: bool = False


def _ours(*steps: af.Step) -> af.Compose:
    opening = [af.RandomResizedCrop(SIDE), af.RandomHorizontalFlip()]
    return af.Compose([*opening, *steps, af.Normalize(MEAN, STD)])


def _normalising(mean: Any = MEAN, std: Any = STD) -> list[Any]:
    return [v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std, inplace=True)]


def _torchvisions(*steps: Any, size: int = SIDE, last: Any = (), **crop: Any) -> v2.Compose:
    opening = [v2.RandomResizedCrop(size, **crop), v2.RandomHorizontalFlip()]
    return v2.Compose([*opening, *steps, *_normalising(), *last])


def _albumentations(a: Any, *steps: Any, size: int = SIDE, **crop: Any) -> Any:
    opening = [a.RandomResizedCrop((size, size), **crop), a.HorizontalFlip()]
    return a.Compose([*opening, *steps, a.Normalize(MEAN, STD)], seed=0)


def _colours_of_torchvision(strengths: Any, taps: int, blur: float, solarize: float) -> list[Any]:
    return [
        v2.RandomApply([v2.ColorJitter(*strengths)], 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(taps)], blur),
        v2.RandomSolarize(128, solarize),
    ]


def _blur(a: Any, taps: int, p: float) -> Any:
    return a.GaussianBlur((taps, taps), (0.1, 2), p=p)


def _colours_of_albumentations(
    a: Any, strengths: Any, taps: int, blur: float, solarize: float
) -> list[Any]:
    return [
        a.ColorJitter(*strengths, p=0.8),
        a.ToGray(p=0.2),
        _blur(a, taps, blur),
        a.Solarize(p=solarize),
    ]


JITTER = (0.4, 0.4, 0.2, 0.1)
# Of each view: its size, its share of the area, and the chances of a blur and of solarizing.
DINO = [(224, (0.4, 1), 1, 0), (224, (0.4, 1), 0.1, 0.2), *[(96, (0.05, 0.4), 0.5, 0)] * 8]


def _dino_of_torchvision() -> Callable[[Any], Any]:
    views = [
        _torchvisions(
            *_colours_of_torchvision(JITTER, 13, *chances),
            size=size,
            scale=scale,
            interpolation=BICUBIC,
        )
        for size, scale, *chances in DINO
    ]
    return lambda image: [view(image) for view in views]


def _dino_of_albumentations(a: Any) -> Callable[..., Any]:
    views = [
        _albumentations(
            a,
            *_colours_of_albumentations(a, JITTER, 13, *chances),
            size=size,
            scale=scale,
            interpolation=2,
        )
        for size, scale, *chances in DINO
    ]
    return lambda image: [view(image=image) for view in views]


def _letterbox(image: Any) -> Any:
    resized = v2.functional.resize(image, None, max_size=640)
    rows, cols = (640 - side for side in v2.functional.get_size(resized))
    return v2.functional.pad(
        resized, [cols // 2, rows // 2, cols - cols // 2, rows - rows // 2], 114
    )


def _low_resolution(image: Any) -> Any:
    return v2.functional.resize(v2.functional.resize(image, np.random.randint(22, 113)), 112)


RECIPES = {
    "jitter, grey, blur, solarize": Recipe(
        _ours(
            af.ColorJitter(*JITTER, p=0.8),
            af.RandomGrayscale(0.2),
            af.GaussianBlur(9, p=0.5),
            af.RandomSolarize(128, 0.2),
        ),
        _torchvisions(*_colours_of_torchvision(JITTER, 9, 0.5, 0.2)),
        lambda a: _albumentations(a, *_colours_of_albumentations(a, JITTER, 9, 0.5, 0.2)),
    ),
    "RandAugment": Recipe(_ours(af.RandAugment()), _torchvisions(v2.RandAugment()), mark=4),
    "TrivialAugmentWide": Recipe(
        _ours(af.TrivialAugmentWide()), _torchvisions(v2.TrivialAugmentWide()), mark=3.5
    ),
    "preset imagenet": Recipe(af.presets.imagenet(), _torchvisions(), _albumentations),
    "preset trivial_augment": Recipe(
        af.presets.trivial_augment(),
        _torchvisions(v2.TrivialAugmentWide(interpolation=BILINEAR), last=[v2.RandomErasing(0.1)]),
    ),
    "preset deit": Recipe(
        af.presets.deit(),
        # Its policy applies both of its operations, and timm's one on average.
        _torchvisions(
            v2.RandAugment(1, 27, interpolation=BILINEAR),
            last=[v2.RandomErasing(0.25, value="random")],
            interpolation=BICUBIC,
        ),
        timm={
            "auto_augment": "rand-m9-mstd0.5-inc1",
            "interpolation": "bicubic",
            "re_prob": 0.25,
            "re_mode": "pixel",
        },
    ),
    "preset three_augment": Recipe(
        af.presets.three_augment(),
        _torchvisions(
            v2.RandomChoice([v2.Grayscale(3), v2.RandomSolarize(128, 1), v2.GaussianBlur(13)]),
            v2.ColorJitter(0.3, 0.3, 0.3),
            interpolation=BICUBIC,
        ),
        lambda a: _albumentations(
            a,
            a.OneOf([a.ToGray(), a.Solarize(), _blur(a, 13, 0.5)], 1),
            a.ColorJitter(0.3, 0.3, 0.3, 0, p=1),
            interpolation=2,
        ),
    ),
    "preset dino": Recipe(af.presets.dino(), _dino_of_torchvision(), _dino_of_albumentations),
    "preset segmentation": Recipe(
        af.presets.segmentation(),
        v2.Compose(
            [
                v2.RandomResize(260, 1041),
                v2.RandomCrop(480, pad_if_needed=True),
                v2.RandomHorizontalFlip(),
                *_normalising(),
            ]
        ),
        lambda a: a.Compose(
            [
                a.SmallestMaxSize(list(range(260, 1041))),
                a.RandomCrop(480, 480, pad_if_needed=True),
                a.HorizontalFlip(),
                a.Normalize(MEAN, STD),
            ]
        ),
        has_mask=True,
    ),
    "preset detection": Recipe(
        af.presets.detection(),
        v2.Compose(
            [
                _letterbox,
                v2.RandomAffine(0, (0.1, 0.1), (0.5, 1.5), interpolation=BILINEAR, fill=114),
                v2.ColorJitter(0.4, 0, 0.7, 0.015),
                v2.RandomHorizontalFlip(),
                v2.ToDtype(torch.float32, scale=True),
            ]
        ),
        lambda a: a.Compose(
            [
                a.LongestMaxSize(640),
                a.PadIfNeeded(640, 640, fill=114),
                a.Affine((0.5, 1.5), (-0.1, 0.1), keep_ratio=True, fill=114, p=1),
                a.HueSaturationValue(3, 70, 40, p=1),
                a.HorizontalFlip(),
                a.ToFloat(),
            ]
        ),
    ),
    "preset mammography": Recipe(
        af.presets.mammography(),
        v2.Compose(
            [
                v2.Resize((1024, 512)),
                v2.RandomHorizontalFlip(),
                v2.RandomVerticalFlip(),
                # Its elastic transform is far slower, so an affine one stands in.
                v2.RandomApply([v2.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 10, BILINEAR)], 0.8),
                v2.RandomApply([v2.ColorJitter(0.2, 0.2)]),
                v2.RandomErasing(0.2),
                v2.ToDtype(torch.float32, scale=True),
            ]
        ),
        lambda a: a.Compose(
            [
                a.Resize(1024, 512),
                a.HorizontalFlip(),
                a.VerticalFlip(),
                a.OneOf(
                    [
                        a.Affine((0.8, 1.2), (-0.1, 0.1), rotate=(-20, 20), shear=(-10, 10)),
                        a.GridDistortion(),
                    ],
                    0.8,
                ),
                a.OneOf([a.RandomGamma((70, 150)), a.RandomBrightnessContrast()], 0.5),
                a.CoarseDropout((1, 6), (0.05, 0.15), (0.05, 0.15), p=0.2),
                a.ToFloat(),
            ]
        ),
    ),
    "preset face": Recipe(
        af.presets.face(),
        v2.Compose(
            [
                v2.Resize((112, 112)),
                v2.RandomApply([_low_resolution], 0.2),
                v2.RandomApply([v2.ColorJitter(0.5, 0.5, 0.5)], 0.2),
                v2.RandomHorizontalFlip(),
                *_normalising([0.5], [0.5]),
            ]
        ),
        lambda a: a.Compose(
            [
                a.Resize(112, 112),
                a.Downscale((0.2, 1), p=0.2),
                a.ColorJitter(0.5, 0.5, 0.5, 0, p=0.2),
                a.HorizontalFlip(),
                a.Normalize(0.5, 0.5),
            ]
        ),
    ),
}


def from_arrays(name: str, recipe: Recipe, size: tuple[int, int] = (375, 500)) -> Case:
    import albumentations
    import timm

    images = photos(IMAGES, *size)
    if "mammography" in name:
        images = np.ascontiguousarray(images[..., 1:2])
    samples = [
        {"image": x, "mask": x[..., 0] // 32} if recipe.has_mask else {"image": x} for x in images
    ]
    tensors: list[Any] = [torch.from_numpy(image).permute(2, 0, 1) for image in images]
    if recipe.has_mask:
        tensors = [(x, tv_tensors.Mask(x[0] // 32)) for x in tensors]
    runs = {"torchvision": on_each(recipe.torchvision, tensors)}
    if recipe.albumentations:
        chain = recipe.albumentations(albumentations)
        runs["Albumentations"] = on_each(lambda sample: chain(**sample), samples)
    if recipe.timm:
        transform = timm.data.create_transform(SIDE, is_training=True, **recipe.timm)
        runs["timm"] = on_each(transform, list(map(Image.fromarray, images)))
    ours = on_each(
        lambda x: recipe.ours(x["image"], **{k: x[k] for k in x.keys() - {"image"}}), samples
    )
    contenders = {peer: Contender(run, mark=recipe.mark) for peer, run in runs.items()}
    return Case(
        f"{name}, from {size[0]}x{size[1]} uint8",
        IMAGES,
        {OURS: Contender(ours)} | contenders,
        draws=DRAWS,
    )


def mixing(name: str) -> Case:
    images, labels = torch.rand(32, 3, SIDE, SIDE), torch.arange(32)
    ours, theirs = (getattr(library, name)(num_classes=1000) for library in (af, v2))
    contenders = {
        OURS: Contender(lambda: ours(images, labels)),
        "torchvision": Contender(lambda: theirs(images, labels), mark=0.9),
    }
    return Case(f"{name}, 32 of 224x224 float32", 32, contenders, draws=DRAWS)


def cases() -> Iterator[Case]:
    torch.manual_seed(0)
    np.random.seed(0)
    for name, recipe in RECIPES.items():
        yield from_arrays(name, recipe)
    yield from_arrays("preset face", RECIPES["preset face"], (112, 112))  # as faces are stored
    yield from map(mixing, ("MixUp", "CutMix"))
