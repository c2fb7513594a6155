"""Whole epochs from 640x480 JPEGs, with every core for every contender."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import albumentations
import cv2
import numpy as np
import torch
from nvidia.dali import Pipeline, fn
from PIL import Image
from torch.utils.data import DataLoader, Dataset

import augfuse as af
from benchmarks import peers
from benchmarks.harness import OURS, Case, Contender
from benchmarks.inputs import MEAN, STD, photos
from benchmarks.ordinary import CROP_FLIP, dalis_normalize

FILES, BATCH, ROUNDS, CORES = 1024, 32, 5, len(os.sched_getaffinity(0))


class Files(Dataset):
    def __init__(self, source: af.sources.Source, load: Callable[[str], Any]) -> None:
        self.paths, self.load = [source.name(i) for i in range(len(source))], load

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.load(self.paths[index]), 0


def with_pillow(side: int) -> Callable[[str], torch.Tensor]:
    def load(path: str) -> torch.Tensor:
        resized = Image.open(path).resize((side, side), Image.Resampling.BILINEAR)
        return torch.from_numpy(np.array(resized)).permute(2, 0, 1)

    return load


def with_opencv(chain: Any) -> Callable[[str], torch.Tensor]:
    def load(path: str) -> torch.Tensor:
        image = chain(image=cv2.imread(path, cv2.IMREAD_COLOR_RGB))["image"]
        return torch.from_numpy(image).permute(2, 0, 1)

    return load


def epoch_of(batches: Any, image: Any = 0) -> Callable[[], Any]:
    """Runs an epoch and returns its last images."""

    def run() -> Any:
        for batch in batches:
            last = batch[image]
        return last

    return run


def ours(source: af.sources.Source, *steps: af.Step, **options: Any) -> Callable[[], Any]:
    return epoch_of(
        af.Loader(source, BATCH, steps, device="cpu", num_threads=CORES, **options), "image"
    )


def in_workers(dataset: Dataset, **options: Any) -> Callable[[], Any]:
    return epoch_of(
        DataLoader(dataset, BATCH, num_workers=CORES, persistent_workers=True, **options)
    )


def augmented(source: af.sources.Source) -> Case:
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
    return Case("load: decode, resize to 224, recipe, normalise", FILES, contenders, draws=ROUNDS)


def by_hand(source: af.sources.Source, work: Callable[[Any], Any]) -> Callable[[], Any]:
    """An epoch of the pipeline that a DALI user would write. `work` takes the encoded files."""
    with Pipeline(BATCH, CORES, None) as pipeline:
        encoded, labels = fn.readers.file(files=[source.name(i) for i in range(FILES)])
        pipeline.set_outputs(work(encoded), labels)

    def run() -> Any:
        for _ in range(FILES // BATCH):
            images, _ = pipeline.run()
        return images

    return run


def crop_and_flip(source: af.sources.Source) -> Case:
    def in_dali(encoded: Any) -> Any:
        images = fn.resize(fn.decoders.image_random_crop(encoded), size=(224, 224))
        return dalis_normalize(fn, images, mirror=fn.random.coin_flip())

    contenders = {
        OURS: Contender(ours(source, CROP_FLIP.ours)),
        "DALI's own operators": Contender(by_hand(source, in_dali), mark=2),
        "DataLoader, OpenCV, Albumentations": Contender(
            in_workers(Files(source, with_opencv(CROP_FLIP.albumentations()))), mark=2
        ),
    }
    return Case("load: decode, crop, flip, normalise", FILES, contenders, draws=ROUNDS)


def decode_only(source: af.sources.Source) -> Case:
    bare_epoch = by_hand(source, fn.decoders.image)
    contenders = {
        OURS: Contender(ours(source), lambda images: [images.permute(0, 2, 3, 1)]),
        "bare DALI readers.file": Contender(bare_epoch, lambda images: [images.as_array()], 0.9),
    }
    return Case("load: decode only", FILES, contenders)


def cached(source: af.sources.Source, cache: Path) -> Case:
    contenders = {
        OURS: Contender(ours(source, af.Resize((352, 352)), cache=cache), list),
        "DataLoader, Pillow": Contender(in_workers(Files(source, with_pillow(352))), list, 16),
    }
    return Case("load: cached epoch, 352x352 uint8", FILES, contenders, (1, 0.3))


def report_long_list(folder: Path) -> None:
    path = folder / "million.csv"
    path.write_text(
        "".join(f"train/n{i % 1000:08}/n{i % 1000:08}_{i}.JPEG,{i % 1000}\n" for i in range(10**6))
    )
    script = """
import re, sys, time, augfuse.sources
start = time.perf_counter()
augfuse.sources.FileList(sys.argv[1])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
print(f"| a million-entry list opens in {time.perf_counter() - start:.1f} s and {peak} MiB |")
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


def cases() -> Iterator[Case]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "photos").mkdir()
        for index, image in enumerate(photos(FILES, 480, 640)):
            Image.fromarray(image).save(folder / "photos" / f"{index:04}.jpg", quality=90)
        source = af.sources.ImageFolder(folder)
        yield crop_and_flip(source)
        yield augmented(source)
        yield decode_only(source)
        yield cached(source, folder / ".cache")
        report_long_list(folder)
