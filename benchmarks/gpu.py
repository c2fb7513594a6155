"""On a CUDA device, with inputs larger than its L2 cache.

A mark beside the copy is a share of its bandwidth. Times include the host's part of each call.
"""

import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import torch

import augfuse as af
import augfuse.torch
from benchmarks import presets
from benchmarks.harness import FLOOR, OURS, Case, Contender, Missing
from benchmarks.inputs import as_float_planes, copy_of, gammas, landmarks, one, photos
from benchmarks.ordinary import RECIPES, Ordinary

RECIPE, AFFINE = af.standard_recipe(), af.RandomAffine(20, translate=0.1, p=1)


def beside_the_copy(kind: str, images: torch.Tensor, warp_share: float) -> Iterator[Case]:
    count = len(images)
    src, dst, exponents = map(torch.from_numpy, (*landmarks(count), gammas(count)))
    for name, run, share in (
        ("gamma", lambda: augfuse.torch.gamma(images, exponents), 0.8),
        ("grid split", lambda: augfuse.torch.grid_split(images), 0.8),
        ("grid split with resize", lambda: augfuse.torch.grid_split(images, size=(224, 224)), None),
        (
            "spline, 4x4 points",
            lambda: augfuse.torch.thin_plate_spline(images, src, dst, normalized=True),
            warp_share,
        ),
        ("affine", lambda: AFFINE(images), warp_share),
        ("recipe", lambda: RECIPE(images), warp_share),
    ):
        contenders = {OURS: Contender(run), FLOOR: copy_of(images, share)}
        yield Case(f"GPU {name}, {kind}", count, contenders, on_gpu=images.is_cuda)


def beside_kornia(device: str, count: int) -> Iterator[Case]:
    import kornia

    from benchmarks import peers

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


def resize_beside_the_copy(images: torch.Tensor) -> Case:
    """The copy reads and writes the input's size, and a resize to half the side 5/8 of that."""
    resize = af.Resize([side // 2 for side in images.shape[-2:]])
    contenders = {OURS: Contender(lambda: resize(images)), FLOOR: copy_of(images, 0.4 * 8 / 5)}
    return Case("GPU resize to half, uint8 HWC", len(images), contenders, on_gpu=images.is_cuda)


def lacks_of_dali() -> str | None:
    try:
        from nvidia.dali import fn

        import augfuse.dali  # noqa: F401
    except ImportError:
        return "DALI"
    return None if hasattr(fn, "crop_mirror_normalize") else "DALI's own operators"


def dalis_own(recipe: Ordinary, pixels: Any, device: str) -> dict[str, Contender]:
    """Both in a pipeline, as far as DALI is there."""
    if lacks_of_dali() == "DALI":
        return {}
    from nvidia.dali import Pipeline, fn

    def running(graph: Callable[[Any], Any], batch: Any, **source: Any) -> Callable[[], Any]:
        gpu = 0 if device == "gpu" else None
        with Pipeline(len(pixels), 1, gpu, prefetch_queue_depth=1, exec_dynamic=False) as pipeline:
            pipeline.set_outputs(graph(fn.external_source(lambda: batch, layout="HWC", **source)))
        return lambda: pipeline.run()[0]

    upload = running(lambda images: images.gpu() if device == "gpu" else images, pixels)
    staged = functools.partial(running, batch=upload(), device=device, no_copy=True)
    graphs = {"augfuse in DALI": recipe.ours}
    if not lacks_of_dali():
        graphs["DALI's own operators"] = functools.partial(recipe.dali, fn)
    runs = {name: staged(graph) for name, graph in graphs.items()}
    # `upload` owns the batch.
    return {name: Contender(lambda run=run, _=upload: run()) for name, run in runs.items()}


def ordinary(name: str, recipe: Ordinary, device: str, count: int) -> Case:
    pixels = photos(count, 375, 500)
    images = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2)
    contenders = {
        OURS: Contender(lambda: recipe.ours(images)),
        "torchvision, a draw for each image": Contender(
            lambda: torch.stack([recipe.torchvision(image) for image in images]), mark=2
        ),
        "torchvision, one draw for the batch": Contender(lambda: recipe.torchvision(images)),
        **dalis_own(recipe, pixels, "gpu" if device == "cuda" else "cpu"),
        FLOOR: copy_of(images),
    }
    title = f"GPU {name}, {count} of 375x500 uint8"
    return Case(title, count, contenders, on_gpu=images.is_cuda, draws=24)


def well_known(name: str, recipe: presets.Recipe, device: str, count: int) -> Case:
    images = torch.from_numpy(photos(count, 375, 500)).to(device).permute(0, 3, 1, 2)
    contenders = {
        OURS: Contender(lambda: recipe.ours(images)),
        "torchvision, one draw for the batch": Contender(lambda: recipe.torchvision(images)),
        FLOOR: copy_of(images),
    }
    title = f"GPU {name}, {count} of 375x500 uint8"
    return Case(title, count, contenders, on_gpu=images.is_cuda, draws=24)


def cases(device: str = "cuda", count: int = 256) -> Iterator[Case | Missing]:
    if device == "cuda" and not torch.cuda.is_available():
        raise ImportError("there is no GPU")
    pixels = photos(count, 512, 512)
    yield from beside_the_copy(
        "uint8 HWC", torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2), 0.4
    )
    yield resize_beside_the_copy(torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2))
    yield from beside_the_copy("float32 CHW", as_float_planes(pixels, device), 0.6)
    if importlib.util.find_spec("kornia"):
        yield from beside_kornia(device, count)
    else:
        yield Missing("Kornia")
    if lacking := lacks_of_dali():
        yield Missing(lacking)
    for name, recipe in RECIPES.items():
        yield ordinary(name, recipe, device, count)
    for name in list(presets.RECIPES)[:3]:
        yield well_known(name, presets.RECIPES[name], device, count)
