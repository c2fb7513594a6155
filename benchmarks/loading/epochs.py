"""One epoch of each kind of loader, as a function that returns its last images."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import turboloader
from nvidia.dali import fn, pipeline_def
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision.io import decode_image

import augfuse as af
from benchmarks.ordinary import dalis_normalize

BATCH, ROUNDS, CORES = 32, 5, len(os.sched_getaffinity(0))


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


def with_opencv(chain: Any, flags: int = cv2.IMREAD_COLOR_RGB) -> Callable[[str], torch.Tensor]:
    def load(path: str) -> torch.Tensor:
        image = chain(image=cv2.imread(path, flags))["image"]
        return torch.from_numpy(image).permute(2, 0, 1)

    return load


def with_torchvision(transform: Any) -> Callable[[str], torch.Tensor]:
    return lambda path: transform(decode_image(path, "RGB"))


def epoch_of(batches: Any, image: Any = 0) -> Callable[[], Any]:
    """Runs an epoch and returns its last images."""

    def run() -> Any:
        for batch in batches:
            last = batch[image]
        return last

    return run


def ours(source: Any, *steps: af.Step, batch: int = BATCH, **options: Any) -> Callable[[], Any]:
    return epoch_of(
        af.Loader(source, batch, steps, device="cpu", num_threads=CORES, **options), "image"
    )


def in_workers(dataset: Dataset, batch: int = BATCH, **options: Any) -> Callable[[], Any]:
    return epoch_of(
        DataLoader(dataset, batch, num_workers=CORES, persistent_workers=True, **options)
    )


def in_turboloader(shard: Path, batch: int, antialias: bool) -> Callable[[], Any]:
    """Its fastest route, which crops, flips and normalises the JPEGs of a tar file in C++."""
    loader = turboloader.DataLoader(
        str(shard),
        batch_size=batch,
        num_workers=CORES,
        image_size=224,
        output_format="pytorch",
        transform=turboloader.ImageNetNormalize(),
        train_aug=True,
        antialias=antialias,
    )
    return epoch_of(loader)


def dalis_crop_and_flip(encoded: Any) -> Any:
    images = fn.resize(fn.decoders.image_random_crop(encoded), size=(224, 224))
    return dalis_normalize(fn, images, mirror=fn.random.coin_flip())


def by_hand(
    source: af.sources.Source, work: Callable[[Any], Any], batch: int = BATCH, **records: Any
) -> Callable[[], Any]:
    """The pipeline that a DALI user would write. `work` takes the encoded files."""

    @pipeline_def(batch_size=batch, num_threads=CORES, device_id=None, enable_conditionals=True)
    def graph() -> Any:
        if records:
            encoded, labels = fn.readers.mxnet(**records)
        else:
            encoded, labels = fn.readers.file(files=list(map(source.name, range(len(source)))))
        # This ends each epoch, or the pipeline would work ahead while others are being timed.
        ticks = fn.external_source([np.zeros(batch)] * (len(source) // batch), cycle="raise")
        return work(encoded), labels, ticks

    pipeline = graph()

    def run() -> Any:
        with contextlib.suppress(StopIteration):
            while True:
                images, *_ = pipeline.run()
        pipeline.reset()
        return images

    return run
