"""Epochs from files, with every core: the loader, `decode` in a DataLoader's workers, and DALI."""

import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import nibabel
import numpy as np
import torch

import augfuse as af
from benchmarks.detection import scenes
from benchmarks.detection.rows import yolo_on_threads
from benchmarks.harness import OURS, Case, Contender
from benchmarks.jpeg_files import folder_of, jpegs
from benchmarks.loading import data
from benchmarks.loading.epochs import (
    Files,
    by_hand,
    dalis_crop_and_flip,
    in_turboloader,
    in_workers,
    ours,
    with_opencv,
)
from benchmarks.ordinary import CROP_FLIP
from benchmarks.shards import rows as shards
from benchmarks.volumes.peers import batchgenerators
from benchmarks.volumes.rows import scan

COUNTS, BATCH, ROUNDS = {(203, 317): 1536, (1013, 1531): 128}, 32, 6


def _peers(source: af.sources.Source, folder: Path) -> dict[str, Contender]:
    load = with_opencv(CROP_FLIP.albumentations(), cv2.IMREAD_COLOR_RGB)
    shard = data.shard_of(folder / "all.tar", source)
    return {
        "DALI's own operators": Contender(by_hand(source, dalis_crop_and_flip)),
        "DataLoader, OpenCV, Albumentations": Contender(in_workers(Files(source, load))),
        "turboloader, not antialiased": Contender(in_turboloader(shard, BATCH, False)),
    }


class _Decoded:
    def __init__(self, source: af.sources.Source) -> None:
        self._source = source

    def __len__(self) -> int:
        return len(self._source)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return CROP_FLIP.ours.decode(self._source[index]["image"], framework="torch"), 0


def _photos(folder: Path, size: tuple[int, int], name: str) -> Iterator[Case]:
    plain = folder_of(folder / "plain", COUNTS[size], jpegs(size, 3.5))
    af.sources.pack(plain, folder / "packed", shard_bytes=1 << 23)
    peers = _peers(plain, folder)
    for kind, source in {"JPEG": plain, "packed": af.sources.WebDataset(folder / "packed")}.items():
        contenders = {
            OURS: Contender(ours(source, CROP_FLIP.ours)),
            "ours in a DataLoader": Contender(in_workers(_Decoded(source))),
        }
        if source is plain:
            contenders["ours in DALI"] = Contender(by_hand(plain, CROP_FLIP.ours.decode))
        title = f"files: {kind}, {name}"
        yield Case(title, len(source), contenders | peers, draws=ROUNDS)
    yield replace(shards.from_parquet(plain, folder), name=f"files: Parquet, {name}")
    with shards.served(folder / "packed") as url:
        case = shards.from_a_server(folder / "packed", url)
        del case.contenders["ours from local shards"]
        yield replace(case, name=f"files: packed, from a server, {name}")


def _objects(folder: Path, size: tuple[int, int], name: str) -> Iterator[Case]:
    given = scenes.on_disk(folder, min(COUNTS[size], 256), size)
    for has_masks in (False, True):
        source = af.sources.Coco(folder / "coco.json", folder / "images/photos", masks=has_masks)
        contenders = {
            OURS: Contender(ours(source, af.presets.yolo(), batch=16, shuffle=True)),
            "threads, OpenCV": Contender(yolo_on_threads(given, has_masks)),
        }
        title = f"files: yolo{' with masks' * has_masks}, {name}"
        yield Case(title, len(given), contenders, draws=ROUNDS)


def _scans(folder: Path, ending: str) -> Case:
    (image, mask), patch = scan(1, 5, (101, 150, 133)), (64, 96, 80)
    for kind, array in {"images": (100 * image[0]).astype(np.int16), "masks": mask}.items():
        (folder / kind).mkdir()
        for index in range(24):
            nibabel.save(
                nibabel.Nifti1Image(array.T, np.eye(4)), folder / kind / f"{index}{ending}"
            )
    source, transform = (
        af.sources.Volumes(folder / "images", folder / "masks"),
        batchgenerators(patch),
    )

    def load(path: str) -> Any:
        image, mask = (
            torch.from_numpy(np.asarray(nibabel.load(x).dataobj).T[None])
            for x in (path, folder / "masks" / Path(path).name)
        )
        return transform(image=image.float(), segmentation=mask)

    contenders = {
        OURS: Contender(ours(source, af.presets.nnunet(patch), batch=2)),
        "DataLoader, nibabel, batchgeneratorsv2": Contender(in_workers(Files(source, load), 2)),
    }
    return Case(f"files: nnunet from {ending}", len(source), contenders, draws=ROUNDS)


def cases() -> Iterator[Case]:
    for rows, size in itertools.product((_photos, _objects), COUNTS):
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(Path(folder), size, f"{size[1]}x{size[0]}")
    for ending in (".nii", ".nii.gz"):
        with tempfile.TemporaryDirectory() as folder:
            yield _scans(Path(folder), ending)
