import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import albumentations
import cv2
import numpy as np
import torch
from nvidia.dali import fn, types
from nvidia.dali.auto_aug import rand_augment, trivial_augment

import augfuse as af
from benchmarks import peers, presets
from benchmarks.harness import OURS, Case, Contender, Figure
from benchmarks.inputs import MEAN, STD
from benchmarks.jpeg_files import as_png, folder_of, jpegs
from benchmarks.loading import data, figures, labelled
from benchmarks.loading.epochs import (
    BATCH,
    ROUNDS,
    Files,
    by_hand,
    dalis_crop_and_flip,
    in_turboloader,
    in_workers,
    ours,
    with_opencv,
    with_pillow,
    with_torchvision,
)
from benchmarks.ordinary import CROP_FLIP, dalis_normalize

FLIP = af.Compose([af.RandomHorizontalFlip(), af.Normalize(MEAN, STD)])


def crop_and_flip(
    name: str, source: af.sources.Source, folder: Path, mark: float, is_large: bool = False
) -> Case:
    chain, batch = CROP_FLIP.albumentations(), 8 if is_large else BATCH
    contenders = {
        OURS: Contender(ours(source, CROP_FLIP.ours, batch=batch)),
        "DALI's own operators": Contender(by_hand(source, dalis_crop_and_flip, batch), mark=mark),
        "our recipe.decode in a DALI pipeline": Contender(
            by_hand(source, CROP_FLIP.ours.decode, batch)
        ),
        "DataLoader, OpenCV, Albumentations": Contender(
            in_workers(Files(source, with_opencv(chain)), batch), mark=None if is_large else 2
        ),
    }
    if not is_large:
        shard = data.shard_of(folder / "all.tar", source)
        contenders["turboloader, antialiased"] = Contender(
            in_turboloader(shard, batch, True), mark=1.85
        )
        contenders["turboloader, not antialiased (other pixels)"] = Contender(
            in_turboloader(shard, batch, False)
        )
    else:
        reduced = Files(source, with_opencv(chain, cv2.IMREAD_REDUCED_COLOR_4))
        contenders["the same at a quarter of the scale (other pixels)"] = Contender(
            in_workers(reduced, batch)
        )
    return Case(f"load {name}: crop, flip, normalise", len(source), contenders, draws=ROUNDS)


def _dalis_colours(images: Any) -> Any:
    def spread(middle: float, most: float) -> Any:
        return fn.random.uniform(range=(middle - most, middle + most))

    def happens(chance: float) -> Any:
        return fn.random.coin_flip(probability=chance, dtype=types.BOOL)

    if happens(0.8):
        strengths = {"brightness": spread(1, 0.4), "contrast": spread(1, 0.4)}
        images = fn.color_twist(images, **strengths, saturation=spread(1, 0.2), hue=spread(0, 36))
    if happens(0.2):
        images = fn.saturation(images, saturation=0)
    if happens(0.5):
        images = fn.gaussian_blur(images, window_size=9, sigma=spread(1.05, 0.95))
    if happens(0.2):
        solarized = [*range(128), *range(127, -1, -1)]
        images = fn.lookup_table(images, keys=[*range(256)], values=solarized, dtype=types.UINT8)
    return images


IN_DALI = {
    "jitter, grey, blur, solarize": _dalis_colours,
    "RandAugment": lambda images: rand_augment.rand_augment(images, 2, 9, shape=(224, 224)),
    "TrivialAugmentWide": trivial_augment.trivial_augment_wide,
}


def well_known(name: str, source: af.sources.Source) -> Case:
    def in_dali(encoded: Any) -> Any:
        images = fn.resize(fn.decoders.image_random_crop(encoded), size=(224, 224))
        return dalis_normalize(fn, IN_DALI[name](images), mirror=fn.random.coin_flip())

    recipe = presets.RECIPES[name]
    library, load = "torchvision", with_torchvision(recipe.torchvision)
    if recipe.albumentations:
        library, load = "OpenCV, Albumentations", with_opencv(recipe.albumentations(albumentations))
    contenders = {
        OURS: Contender(ours(source, recipe.ours)),
        "DALI's own operators": Contender(by_hand(source, in_dali), mark=2),
        f"DataLoader, {library}": Contender(in_workers(Files(source, load)), mark=2),
    }
    return Case(f"load 500x375: {name}", len(source), contenders, draws=ROUNDS)


def flip_only(name: str, source: af.sources.Source, mark: float, **records: Any) -> Case:
    def in_dali(encoded: Any) -> Any:
        return dalis_normalize(fn, fn.decoders.image(encoded), mirror=fn.random.coin_flip())

    contenders = {
        OURS: Contender(ours(source, FLIP, batch=512)),
        "DALI's own operators": Contender(by_hand(source, in_dali, 512, **records), mark=mark),
    }
    return Case(f"load {name}: flip, normalise", len(source), contenders, draws=ROUNDS)


def standard(source: af.sources.Source) -> Case:
    kornia, mean, std = peers.kornia_recipe(), *torch.tensor([MEAN, STD])[..., None, None]

    def collate_with_kornia(items: list[Any]) -> tuple[torch.Tensor]:
        """In the workers, so that Kornia has every core too."""
        return (kornia(torch.stack([image for image, _ in items]) / 255).sub_(mean).div_(std),)

    chain = albumentations.Compose(
        [
            albumentations.Resize(224, 224),
            peers.albumentations_recipe(),
            albumentations.Normalize(MEAN, STD),
        ]
    )

    contenders = {
        OURS: Contender(
            ours(source, af.Resize((224, 224)), af.standard_recipe(), af.Normalize(MEAN, STD))
        ),
        "DataLoader, Pillow, Kornia": Contender(
            in_workers(Files(source, with_pillow(224)), collate_fn=collate_with_kornia), mark=4
        ),
        "DataLoader, OpenCV, Albumentations": Contender(
            in_workers(Files(source, with_opencv(chain))), mark=2
        ),
    }
    return Case(
        "load 500x375: resize, standard recipe, normalise", len(source), contenders, draws=ROUNDS
    )


def decode_only(source: af.sources.Source) -> Case:
    contenders = {
        OURS: Contender(ours(source)),
        "bare DALI readers.file": Contender(by_hand(source, fn.decoders.image), mark=0.9),
    }
    return Case("load 500x375: decode only", len(source), contenders, draws=ROUNDS)


def cached(source: af.sources.Source, folder: Path) -> Case:
    load, shape = with_pillow(352), (len(source), 3, 352, 352)
    memmap = np.lib.format.open_memmap(folder / "pixels.npy", "w+", np.uint8, shape)
    for index in range(len(source)):
        memmap[index] = load(source.name(index)).numpy()

    def from_memmap() -> Any:
        for ids in np.arange(len(source)).reshape(-1, BATCH):
            images = torch.from_numpy(memmap[ids])
        return images

    contenders = {
        OURS: Contender(ours(source, af.Resize((352, 352)), cache=folder / "cache"), list),
        "DataLoader, Pillow": Contender(in_workers(Files(source, load)), list, 16),
        "a NumPy memmap, already CHW": Contender(from_memmap, list, 0.8),
    }
    return Case("load cached, 352x352 uint8", len(source), contenders, (2, 0.3))


def subset(name: str, source: af.sources.Source, recipe: af.Step, batch: int) -> Case:
    part = torch.utils.data.Subset(source, range(len(source)))
    contenders = {
        OURS: Contender(ours(part, recipe, batch=batch)),
        "ours from the source itself": Contender(ours(source, recipe, batch=batch), mark=0.95),
    }
    return Case(f"load {name}: through torch's Subset", len(source), contenders, draws=ROUNDS)


def long_video(folder: Path) -> Case:
    long, short = (data.video_of(folder / f"{frames}.mp4", frames) for frames in (6000, 600))
    contenders = {
        OURS: Contender(ours(long, batch=4, sampler=range(32))),
        "ours from 600 frames": Contender(ours(short, batch=4, sampler=range(32)), mark=0.9),
    }
    return Case("load video: a clip from 6,000 frames", 32, contenders, draws=ROUNDS)


def _photos(folder: Path) -> Iterator[Case | Figure]:
    source = folder_of(folder / "all", 1024, jpegs((375, 500), 4.5))
    yield crop_and_flip("500x375", source, folder, 2.3)
    for name in IN_DALI:
        yield well_known(name, source)
    yield standard(source)
    yield decode_only(source)
    yield cached(source, folder)
    yield subset("500x375", source, CROP_FLIP.ours, BATCH)
    yield figures.of_python_time("500x375 files", source, CROP_FLIP.ours)


def _large(folder: Path) -> Iterator[Case | Figure]:
    source = folder_of(folder / "all", 48, jpegs((3000, 4000), 2.5))
    yield crop_and_flip("12 megapixels", source, folder, 1.3, is_large=True)
    yield from figures.of_large_batch(folder, source)
    yield figures.of_waiting("12-megapixel photos", source, CROP_FLIP.ours, 32)


def _small(folder: Path) -> Iterator[Case | Figure]:
    faces = jpegs((112, 112), 3)
    files = folder_of(folder / "faces", 8192, faces)
    records = data.records_of(folder / "faces.rec", 8192, faces)
    paths = {"path": str(folder / "faces.rec"), "index_path": str(folder / "faces.idx")}
    yield flip_only("small, 112x112 files", files, 1.5)
    yield flip_only("small, 112x112 RecordIO", records, 1.5, **paths)
    yield flip_only("small, 32x32 files", folder_of(folder / "tiny", 16384, jpegs((32, 32), 0)), 1)
    pngs = folder_of(folder / "pngs", 8192, list(map(as_png, jpegs((32, 32), 0))))
    yield flip_only("small, 32x32 PNG files", pngs, 1)
    yield subset("small, 112x112 files", files, FLIP, 512)
    yield figures.of_python_time("112x112 files", files, FLIP)
    yield figures.of_python_time("112x112 RecordIO", records, FLIP)


def _others(folder: Path) -> Iterator[Case | Figure]:
    yield long_video(folder)
    yield from figures.of_long_list(folder)


def cases(only: str = "") -> Iterator[Case | Figure]:
    """Making a dataset is slow, so `only` is first tried on the words that its rows begin with."""
    groups = {
        "500x375 cached": _photos,
        "12 megapixels": _large,
        "small": _small,
        "video": _others,
        "labelled": labelled.rows,
    }
    chosen = [rows for words, rows in groups.items() if re.search(only, f"load {words}")]
    for rows in chosen or groups.values():
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(Path(folder))
