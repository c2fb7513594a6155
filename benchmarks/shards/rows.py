import contextlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import datasets
import numpy as np
import torch
import webdataset
from torchvision.io import decode_image

import augfuse as af
from augfuse.sources import shard_index
from benchmarks.harness import OURS, Case, Contender, Figure
from benchmarks.jpeg_files import folder_of, jpegs
from benchmarks.loading import data
from benchmarks.loading.epochs import (
    BATCH,
    ROUNDS,
    by_hand,
    dalis_crop_and_flip,
    in_turboloader,
    in_workers,
    ours,
)
from benchmarks.memory import mebibytes_and_seconds
from benchmarks.ordinary import CROP_FLIP

DELAY, SHARD_BYTES = 0.03, 1 << 25


def _packed(name: str, files: af.sources.Source, folder: Path) -> Iterator[Figure]:
    began = time.perf_counter()
    af.sources.pack(files, folder, shard_bytes=SHARD_BYTES, threads=1)
    milliseconds = 1000 * (time.perf_counter() - began) / len(files)
    before = sum(Path(path).stat().st_size for path in files.files())
    after = sum(path.stat().st_size for path in folder.iterdir())
    mark = 1000 / 150 if name == "500x375" else None
    yield Figure(f"packing {name} JPEGs on one core", milliseconds, "ms a file", mark)
    yield Figure(f"their shards beside the {name} files", 100 * after / before, "%", 103)


def _beside_plain(
    name: str, files: af.sources.Source, folder: Path, mark: float, batch: int
) -> Case:
    contenders = {
        OURS: Contender(ours(af.sources.WebDataset(folder), CROP_FLIP.ours, batch=batch)),
        "DALI's own operators, on the plain files": Contender(
            by_hand(files, dalis_crop_and_flip, batch), mark=mark
        ),
        "ours from the plain files": Contender(ours(files, CROP_FLIP.ours, batch=batch)),
    }
    if batch == BATCH:
        shard = data.shard_of(folder.with_suffix(".tar"), files)
        contenders["turboloader, not antialiased (other pixels)"] = Contender(
            in_turboloader(shard, batch, False)
        )
    return Case(f"packed {name}: crop, flip, normalise", len(files), contenders, draws=ROUNDS)


@contextlib.contextmanager
def served(folder: Path) -> Iterator[str]:
    command = [sys.executable, Path(__file__).with_name("server.py"), folder, str(DELAY)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def from_a_server(folder: Path, url: str) -> Case:
    chain, local = CROP_FLIP.albumentations(), af.sources.WebDataset(folder)

    def load(sample: dict[str, Any]) -> Any:
        image = cv2.imdecode(np.frombuffer(sample["jpg"], np.uint8), cv2.IMREAD_COLOR_RGB)
        return torch.from_numpy(chain(image=image)["image"]).permute(2, 0, 1), int(sample["cls"])

    urls = [f"{url}/{path.name}" for path in sorted(folder.glob("*.tar"))]
    streamed = webdataset.WebDataset(urls, shardshuffle=100).shuffle(100).map(load)
    contenders = {
        OURS: Contender(ours(af.sources.WebDataset(url), CROP_FLIP.ours, shuffle=True)),
        "DataLoader, webdataset, OpenCV, Albumentations": Contender(in_workers(streamed), mark=2),
        "ours from local shards": Contender(ours(local, CROP_FLIP.ours, shuffle=True), mark=0.7),
    }
    return Case(
        "packed 500x375, from a server that answers after 30 ms",
        len(local),
        contenders,
        draws=ROUNDS,
    )


def from_parquet(files: af.sources.Source, folder: Path) -> Case:
    images = [{"bytes": files[index]["image"], "path": None} for index in range(len(files))]
    columns = {"image": images, "label": [0] * len(files)}
    table = datasets.Dataset.from_dict(columns).cast_column("image", datasets.Image(decode=False))
    table.to_parquet(folder / "all.parquet", batch_size=100)
    theirs = datasets.Dataset.from_parquet(
        str(folder / "all.parquet"), cache_dir=str(folder / "arrow")
    )

    def load(rows: dict[str, Any]) -> dict[Any, Any]:
        encoded = (
            torch.frombuffer(bytearray(x["bytes"]), dtype=torch.uint8) for x in rows["image"]
        )
        return {0: [CROP_FLIP.torchvision(decode_image(each, "RGB")) for each in encoded]}

    # A quarter of the rows, so that no epoch finds them all in memory.
    source = af.sources.Parquet(folder / "all.parquet", shuffle_bytes=1 << 26)
    contenders = {
        OURS: Contender(ours(source, CROP_FLIP.ours, shuffle=True)),
        "DataLoader, datasets, torchvision": Contender(
            in_workers(theirs.with_transform(load), shuffle=True), mark=2
        ),
    }
    return Case("Parquet, 500x375: crop, flip, normalise", len(files), contenders, draws=ROUNDS)


def _large_index(folder: Path) -> Iterator[Figure]:
    samples, shards = 10_000_000, 2000
    members = np.ones(2 * samples, shard_index.MEMBER)
    index = shard_index.Index([("cls", "jpg")], np.zeros(samples, shard_index.KIND), members)
    listed = [{"name": f"{n}.tar", "bytes": 0, "samples": samples // shards} for n in range(shards)]
    names = shard_index.DESCRIPTION, shard_index.TABLE, *(each["name"] for each in listed)
    for name, content in zip(names, [*index.stored(shards=listed), *[b""] * shards], strict=True):
        (folder / name).write_bytes(content)
    script = f"from augfuse import sources\nstart()\nsources.WebDataset({str(folder)!r})"
    mebibytes, seconds = mebibytes_and_seconds(script)
    yield Figure("opening an index of 10 million samples", seconds, "s", 2)
    yield Figure("its memory", mebibytes, "MiB", 400)


def _photos(folder: Path) -> Iterator[Case | Figure]:
    files = folder_of(folder / "all", 3072, jpegs((375, 500), 4.5))
    yield from _packed("500x375", files, folder / "packed")
    yield _beside_plain("500x375", files, folder / "packed", 2.8, BATCH)
    with served(folder / "packed") as url:
        yield from_a_server(folder / "packed", url)
    yield from_parquet(files, folder)


def _large(folder: Path) -> Iterator[Case | Figure]:
    files = folder_of(folder / "all", 48, jpegs((3000, 4000), 2.5))
    yield from _packed("12-megapixel", files, folder / "packed")
    yield _beside_plain("12 megapixels", files, folder / "packed", 2, 8)


def cases(only: str = "") -> Iterator[Case | Figure]:
    groups = {
        "packed 500x375 server Parquet": _photos,
        "12 megapixels": _large,
        "index": _large_index,
    }
    chosen = [rows for words, rows in groups.items() if re.search(only, words)]
    for rows in chosen or groups.values():
        with tempfile.TemporaryDirectory() as folder:
            yield from rows(Path(folder))
