"""On a CUDA device, with inputs larger than its L2 cache.

A mark beside the copy is a share of its bandwidth. Times include the host's part of each call.
"""

from collections.abc import Iterator

import kornia
import torch

import augfuse as af
import augfuse.torch
from benchmarks import peers
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import as_float_planes, copy_of, gammas, landmarks, one, photos

RECIPE = af.standard_recipe()


def beside_the_copy(kind: str, images: torch.Tensor, warp_share: float) -> Iterator[Case]:
    count = len(images)
    src, dst, exponents = map(torch.from_numpy, (*landmarks(count), gammas(count)))
    for name, run, share in (
        ("gamma", lambda: augfuse.torch.gamma(images, exponents), 0.85),
        ("grid split", lambda: augfuse.torch.grid_split(images), 0.85),
        ("grid split with resize", lambda: augfuse.torch.grid_split(images, size=(224, 224)), None),
        (
            "spline, 4x4 points",
            lambda: augfuse.torch.thin_plate_spline(images, src, dst, normalized=True),
            warp_share,
        ),
        ("recipe", lambda: RECIPE(images), warp_share),
    ):
        contenders = {OURS: Contender(run), FLOOR: copy_of(images, share)}
        yield Case(f"GPU {name}, {kind}", count, contenders, on_gpu=images.is_cuda)


def beside_kornia(device: str, count: int) -> Iterator[Case]:
    images = as_float_planes(photos(count, 224, 224), device)
    src, dst, exponents = map(torch.from_numpy, (*landmarks(count), gammas(count)))
    on_device = [x.to(device) for x in (src, dst, exponents)]
    recipe = peers.kornia_recipe().to(device)
    works = {
        "gamma": {
            OURS: Contender(lambda: augfuse.torch.gamma(images, exponents), one),
            "Kornia": Contender(lambda: kornia.enhance.adjust_gamma(images, on_device[2]), one),
        },
        "spline": {
            OURS: Contender(
                lambda: augfuse.torch.thin_plate_spline(images, src, dst, normalized=True), one
            ),
            "Kornia": Contender(lambda: peers.kornia_spline(images, *on_device[:2]), one),
        },
        "grid split with resize": {
            OURS: Contender(
                lambda: augfuse.torch.grid_split(images, size=(96, 96), include_whole=True), list
            ),
            "interpolate": Contender(
                lambda: [peers.resize(x, (96, 96)) for x in peers.whole_and_quarters(images)], list
            ),
        },
        "recipe": {
            OURS: Contender(lambda: RECIPE(images)),
            "Kornia": Contender(lambda: recipe(images), mark=20),
        },
    }
    for name, contenders in works.items():
        contenders[FLOOR] = copy_of(images)
        title = f"GPU {name}, {count} of 224x224 float32"
        yield Case(title, count, contenders, (0.05, 2e-4), images.is_cuda, 24 * (name == "recipe"))


def cases(device: str = "cuda", count: int = 256) -> Iterator[Case]:
    if device == "cuda" and not torch.cuda.is_available():
        raise ImportError("there is no GPU")
    pixels = photos(count, 512, 512)
    yield from beside_the_copy(
        "uint8 HWC", torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2), 0.25
    )
    yield from beside_the_copy("float32 CHW", as_float_planes(pixels, device), 0.55)
    yield from beside_kornia(device, count)
