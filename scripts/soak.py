"""Runs 20,000 batches through a DALI pipeline and through the loader. Memory must stay flat."""

import itertools
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn
from PIL import Image

import augfuse as af
import augfuse.dali

BATCHES, WARM_UP, ALLOWED_MIB = 20_000, 4_000, 8
RECIPE = af.Compose([af.RandomResizedCrop(32), af.standard_recipe(), af.Normalize(0.5, 0.25)])


def usage() -> tuple[float, int, int]:
    """Resident MiB, threads and open files."""
    status = dict(re.findall(r"(\w+):\s*(\d+)", Path("/proc/self/status").read_text()))
    return (
        int(status["VmRSS"]) / 1024,
        int(status["Threads"]),
        len(list(Path("/proc/self/fd").iterdir())),
    )


def stays_flat(name: str, batches: Iterator[Any]) -> bool:
    readings = [
        usage()
        for i, _ in zip(range(BATCHES + 1), batches, strict=False)
        if i in (WARM_UP, BATCHES)
    ]
    (before, *had), (after, *has) = readings
    print(f"{name}: {before:.1f} to {after:.1f} MiB; threads and files {had} to {has}")
    return after - before <= ALLOWED_MIB and all(np.subtract(has, had) <= 4)


def pipeline_batches(folder: Path) -> Iterator[Any]:
    with Pipeline(4, 2, None) as pipeline:
        images = fn.decoders.image(fn.readers.file(file_root=str(folder), random_shuffle=True)[0])
        tiles = fn.augfuse.grid_split(fn.augfuse.gamma(images, gamma=0.8), size=(9, 9))
        pipeline.set_outputs(RECIPE(images), *tiles)
    return iter(pipeline.run, None)


def main() -> bool:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "class").mkdir()
        for index in range(200):
            pixels = rng.integers(0, 255, (*rng.integers(24, 64, 2), 3), np.uint8)
            Image.fromarray(pixels).save(folder / "class" / f"{index}.jpg")
        loader = af.Loader(af.sources.ImageFolder(folder), 4, RECIPE, shuffle=True)
        epochs = itertools.chain.from_iterable(itertools.repeat(loader))
        return stays_flat("pipeline", pipeline_batches(folder)) & stays_flat("loader", epochs)


if __name__ == "__main__":
    sys.exit(not main())
