import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

import augfuse as af
from benchmarks.harness import OURS, Case, Contender, Figure
from benchmarks.loading.epochs import CORES, epoch_of
from benchmarks.memory import mebibytes_and_seconds
from benchmarks.volumes import peers

SIDES, CASES = (160, 192, 176), 12


def scan(channels: int, classes: int, sides: tuple[int, ...] = SIDES) -> tuple[Any, Any]:
    """Noise, and a mask with a ball for each class but 0."""
    random = np.random.default_rng(0)
    mask, (z, y, x) = np.zeros(sides, np.uint8), np.ogrid[tuple(map(slice, sides))]
    for number in range(1, classes):
        a, b, c = random.uniform(0.2, 0.8, 3) * sides
        mask[(z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2 < random.uniform(12, 30) ** 2] = number
    return random.standard_normal((channels, *sides), np.float32), mask


def _on_arrays(name: str, side: int, sample: tuple[Any, Any], only_warps: bool) -> Case:
    (image, mask), ids, v = sample, itertools.count(), af.volumes
    warps = [v.RandomRotation(30), v.RandomZoom((0.7, 1.4), of_view=True), v.RandomPatch(side)]
    recipe = af.Compose(warps) if only_warps else af.presets.nnunet(side)
    given = {"image": torch.from_numpy(image), "segmentation": torch.from_numpy(mask[None])}
    theirs, lazy = (peer((side,) * 3, only_warps) for peer in (peers.batchgenerators, peers.monai))
    count, mark = (1, 20) if only_warps else (8, 10)
    calls = {
        OURS: lambda: recipe(image, mask=mask, ids=next(ids), epoch=0),
        "batchgeneratorsv2": lambda: theirs(**given),
        "MONAI, lazy, masks by nearest": lambda: lazy(given),
    }
    contenders = {
        who: Contender(
            lambda call=call: [len(call()) for _ in range(count)],
            mark=None if who == OURS else mark,
        )
        for who, call in calls.items()
    }
    np.random.seed(0), torch.manual_seed(0)
    return Case(name, count, contenders, draws=15)


class _Mapped(Dataset):
    def __init__(self, folder: Path) -> None:
        self.folder, self.transform = folder, peers.batchgenerators((128,) * 3)

    def __len__(self) -> int:
        return CASES

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image, mask = (
            torch.from_numpy(np.load(self.folder / f"{index}{end}.npy", mmap_mode="c"))
            for end in ("", "_seg")
        )
        result = self.transform(image=image, segmentation=mask)
        return result["image"], result["segmentation"]


def _from_files(folder: Path) -> Case:
    image, mask = scan(1, 5)
    for index in range(CASES):
        np.save(folder / f"{index}.npy", image), np.save(folder / f"{index}_seg.npy", mask[None])
    source, order = af.sources.Volumes(folder, folder, suffix="_seg"), list(range(CASES)) * 4
    ours = af.Loader(source, 2, af.presets.nnunet(128), sampler=order, device="cpu")
    theirs = DataLoader(
        _Mapped(folder), 2, sampler=order, num_workers=CORES, persistent_workers=True
    )
    contenders = {
        OURS: Contender(epoch_of(ours, "image")),
        "DataLoader, batchgeneratorsv2": Contender(epoch_of(theirs), mark=8),
    }
    return Case("nnU-Net from .npy files, 128 cubed, on all cores", len(order), contenders, draws=4)


def _memory() -> Figure:
    script = """
import numpy as np, augfuse as af
image, mask = np.ones((1, 256, 256, 256), np.float32), np.ones((256, 256, 256), np.uint8)
recipe = af.presets.nnunet(128)
start()
for index in range(200):
    recipe(image, mask=mask, ids=index, epoch=0)
"""
    patches = mebibytes_and_seconds(script)[0] * 2**20 / (4 * 128**3)
    return Figure("memory of nnU-Net's recipe beyond its input", patches, "patches", 4)


def cases() -> Iterator[Case | Figure]:
    for side, channels in itertools.product((96, 128), (1, 4)):
        name = f"nnU-Net, {side} cubed, {channels} channel{'s' * (channels > 1)}"
        yield _on_arrays(name, side, scan(channels, 5), only_warps=False)
    for classes in (3, 14):
        name = f"rotation and zoom, 128 cubed, {classes} classes"
        yield _on_arrays(name, 128, scan(1, classes), only_warps=True)
    with tempfile.TemporaryDirectory() as folder:
        yield _from_files(Path(folder))
    yield _memory()
