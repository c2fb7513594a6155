"""The standard recipe on one CPU thread, averaged over draws.

Each library draws its own numbers, so outputs cannot be compared here; the tests compare each step
with Kornia's under equal parameters.
"""

from collections.abc import Iterator

import numpy as np
import torch

import augfuse as af
import augfuse.numpy
from benchmarks import peers
from benchmarks.dali_operators import in_dali, with_torch
from benchmarks.harness import FLOOR, OURS, Case, Contender
from benchmarks.inputs import as_float_planes, copy_of, landmarks, photos, scans
from benchmarks.operators import BATCH, SIDE

DRAWS = 24
# Kornia picks affine or spline once a batch, so its mean settles slowly.
KORNIA_DRAWS = 100
RECIPE = af.standard_recipe()


def in_memory() -> Iterator[Case]:
    images = photos(BATCH, SIDE, SIDE)
    planes, kornia, chain = (
        as_float_planes(images),
        peers.kornia_recipe(),
        peers.albumentations_recipe(),
    )
    contenders = {
        OURS: Contender(lambda: RECIPE(planes)),
        "Kornia": Contender(lambda: kornia(planes), mark=25),
        FLOOR: copy_of(planes),
    }
    yield Case("recipe, float32 CHW", BATCH, contenders, draws=KORNIA_DRAWS)
    contenders = {
        OURS: Contender(lambda: RECIPE(images)),
        "Kornia, on float32": Contender(lambda: kornia(planes), mark=25),
        "Albumentations": Contender(lambda: [chain(image=image) for image in images], mark=8),
        FLOOR: copy_of(images),
    }
    yield Case("recipe, uint8 HWC", BATCH, contenders, draws=KORNIA_DRAWS)


def spline_always_drawn() -> Case:
    images, (src, dst) = photos(BATCH, SIDE, SIDE), landmarks(BATCH, 5)
    *flips, _, tones = RECIPE.steps
    recipe = af.Compose([*flips, af.RandomThinPlateSpline(0.25, p=1), tones])
    contenders = {
        OURS: Contender(lambda: recipe(images)),
        "our spline alone": Contender(
            lambda: augfuse.numpy.thin_plate_spline(images, src, dst, normalized=True), mark=1 / 1.5
        ),
        FLOOR: copy_of(images),
    }
    return Case("recipe with the spline always drawn, uint8 HWC", BATCH, contenders, draws=DRAWS)


def in_a_pipeline() -> Case:
    images = photos(BATCH, SIDE, SIDE)
    contenders = {
        OURS: Contender(in_dali(RECIPE, images).run),
        "Kornia in TorchPythonFunction": Contender(
            in_dali(with_torch(peers.kornia_recipe()), images).run
        ),
        FLOOR: copy_of(images),
    }
    return Case("DALI recipe, uint8 HWC", BATCH, contenders, draws=DRAWS)


def deep_scans() -> Case:
    images, kornia, chain = scans(4), peers.kornia_recipe(), peers.albumentations_recipe()
    floats = images.astype(np.float32) / 65535
    planes = torch.from_numpy(floats).permute(0, 3, 1, 2).contiguous()
    contenders = {
        OURS: Contender(lambda: RECIPE(images)),
        "Kornia, on float32": Contender(lambda: kornia(planes)),
        "Albumentations, on float32": Contender(lambda: [chain(image=image) for image in floats]),
        FLOOR: copy_of(images),
    }
    return Case("recipe, 4x1x2048x2048 uint16", 4, contenders, draws=8)


def cases() -> Iterator[Case]:
    torch.manual_seed(0)
    np.random.seed(0)
    yield from in_memory()
    yield spline_always_drawn()
    yield in_a_pipeline()
    yield deep_scans()
