"""The recipes that most people train with, which hold no spline, as each library writes them.

Each library draws its own numbers, so only the recipe without draws can be compared.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torchvision.transforms import v2

import augfuse as af
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import MEAN, STD, copy_of, on_each, photos

BATCH, DRAWS, SIDE = 8, 25, 224
UNCACHED = 512  # images, which take 288 MB


@dataclass(frozen=True)
class Ordinary:
    ours: af.Compose
    torchvision: v2.Compose
    albumentations: Callable[[], Any]  # makes the chain
    dali: Callable[[Any, Any], Any]  # from `fn` and a node


def _normalised(
    ours: list[Any], torchvision: list[Any], albumentations: Any, dali: Any
) -> Ordinary:
    """The last two are given their module, which an offline GPU host may lack."""

    def chain() -> Any:
        import albumentations as a

        return a.Compose([*albumentations(a), a.Normalize(MEAN, STD)], seed=0)

    as_floats = [v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD, inplace=True)]
    return Ordinary(
        af.Compose([*ours, af.Normalize(MEAN, STD)]),
        v2.Compose([*torchvision, *as_floats]),
        chain,
        dali,
    )


def dalis_normalize(fn: Any, images: Any, **options: Any) -> Any:
    mean, std = np.multiply([MEAN, STD], 255).tolist()
    return fn.crop_mirror_normalize(images, mean=mean, std=std, **options)


def _dalis_affine_tone(fn: Any, images: Any) -> Any:
    uniform, centre = fn.random.uniform, (SIDE / 2, SIDE / 2)
    zoom = uniform(range=(0.8, 1.2))
    matrix = fn.transforms.rotation(angle=uniform(range=(-20, 20)), center=centre)
    matrix = fn.transforms.scale(matrix, scale=fn.stack(zoom, zoom), center=centre)
    matrix = fn.transforms.translation(matrix, offset=uniform(range=(-22, 22), shape=2))
    images = fn.random_resized_crop(images, size=SIDE)
    images = fn.warp_affine(images, matrix=matrix, fill_value=0, inverse_map=False)
    images = fn.brightness(images, brightness=uniform(range=(0.8, 1.2)))
    return dalis_normalize(fn, images, mirror=fn.random.coin_flip())


CROP_FLIP = _normalised(
    [af.RandomResizedCrop(SIDE), af.RandomHorizontalFlip()],
    [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()],
    lambda a: [a.RandomResizedCrop((SIDE, SIDE)), a.HorizontalFlip()],
    lambda fn, x: dalis_normalize(
        fn, fn.random_resized_crop(x, size=SIDE), mirror=fn.random.coin_flip()
    ),
)
AFFINE_TONE = _normalised(
    [
        af.RandomResizedCrop(SIDE),
        af.RandomHorizontalFlip(),
        af.RandomAffine(20, translate=0.1, scale=(0.8, 1.2), p=1),
        af.RandomContrast((0.8, 1.2), p=1),
    ],
    [
        v2.RandomResizedCrop(SIDE),
        v2.RandomHorizontalFlip(),
        v2.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), interpolation=v2.InterpolationMode.BILINEAR),
        v2.ColorJitter(brightness=0.2),  # a gain, as our contrast is
    ],
    lambda a: [
        a.RandomResizedCrop((SIDE, SIDE)),
        a.HorizontalFlip(),
        a.Affine((0.8, 1.2), (-0.1, 0.1), rotate=(-20, 20), keep_ratio=True, p=1),
        a.RandomBrightnessContrast(0, 0.2, p=1),
    ],
    _dalis_affine_tone,
)
EVALUATION = _normalised(
    [af.Resize(256), af.CenterCrop(SIDE)],
    [v2.Resize(256), v2.CenterCrop(SIDE)],
    lambda a: [a.SmallestMaxSize(256), a.CenterCrop(SIDE, SIDE)],
    lambda fn, x: dalis_normalize(fn, fn.resize(x, resize_shorter=256), crop=(SIDE, SIDE)),
)
RECIPES = {
    "crop, flip, normalise": CROP_FLIP,
    "crop, flip, affine, gain, normalise": AFFINE_TONE,
    "resize, centre crop, normalise": EVALUATION,
}


def from_arrays(name: str, recipe: Ordinary) -> Case:
    """One image a call, as in a `Dataset`."""
    images, chain = photos(BATCH, 375, 500), recipe.albumentations()
    tensors = [torch.from_numpy(image).permute(2, 0, 1) for image in images]

    is_fixed = not recipe.ours.is_random
    contenders = {
        OURS: Contender(on_each(recipe.ours, images), (lambda x: [x]) if is_fixed else None),
        "Albumentations": Contender(
            on_each(lambda image: chain(image=image), images),
            mark=3.5 if recipe is CROP_FLIP else 2,
        ),
        "torchvision": Contender(
            on_each(recipe.torchvision, tensors), lambda x: [x.permute(1, 2, 0)], 2
        ),
        FLOOR: copy_of(images),
    }
    level = 1 / 255 / min(STD)
    return Case(
        f"{name}, from 375x500 uint8", BATCH, contenders, (2 * level, level / 2), draws=DRAWS
    )


def uncached(antialias: bool) -> Case:
    """Beside the strongest peer at this recipe, on more images than the processor's cache holds."""
    import variopinta

    images, flip = photos(UNCACHED, 375, 500), af.RandomHorizontalFlip()
    crop = af.RandomResizedCrop(SIDE, antialias=antialias)
    steps = [variopinta.RandomResizedCrop(SIDE, SIDE, antialias=antialias)]
    peer = variopinta.Pipeline([*steps, variopinta.HorizontalFlip(), variopinta.Normalize()])
    contenders = {
        OURS: Contender(on_each(af.Compose([crop, flip, af.Normalize(MEAN, STD)]), images)),
        "variopinta": Contender(on_each(peer.compile(), images), mark=2.3),
    }
    name = f"crop, flip, normalise, uncached{'' if antialias else ', not antialiased'}"
    return Case(f"{name}, from 375x500 uint8", UNCACHED, contenders, draws=10)


def cases() -> Iterator[Case]:
    torch.manual_seed(0)
    np.random.seed(0)
    for name, recipe in RECIPES.items():
        yield from_arrays(name, recipe)
    yield from map(uncached, (True, False))
