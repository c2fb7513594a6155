"""From arrays on one thread, and whole epochs from files with every core for every contender."""

import functools
import itertools
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, default_collate, get_worker_info

import augfuse as af
from benchmarks.detection import scenes
from benchmarks.detection.opencv_yolo import SIDE, Yolo
from benchmarks.detection.peers import PEERS, Transform
from benchmarks.detection.scenes import Scene
from benchmarks.harness import OURS, Case, Contender
from benchmarks.loading.epochs import CORES, ROUNDS, epoch_of, ours

BATCH, IN_MEMORY, ON_DISK, DRAWS = 16, 32, 512, 12
OBJECTS = ("boxes", "box_labels")
Run = Callable[[], Any]


def _on_batches(work: Callable[[list[Scene]], Any], given: list[Scene]) -> Run:
    def run() -> Any:
        for start in range(0, len(given), BATCH):
            last = work(given[start : start + BATCH])
        return last

    return run


def yolo_from_arrays(has_masks: bool) -> Case:
    given, recipe, peer = scenes.in_memory(IN_MEMORY), af.presets.yolo(), Yolo(has_masks)

    def in_augfuse(batch: list[Scene]) -> Any:
        columns = {name: [scene[name] for scene in batch] for name in ("image", *OBJECTS)}
        if has_masks:
            columns["masks"] = [af.PolygonMasks(scene["polygons"]) for scene in batch]
        return recipe(columns)

    contenders = {
        OURS: Contender(_on_batches(in_augfuse, given)),
        "OpenCV": Contender(_on_batches(peer.on_batch, given), mark=3 if has_masks else 3.5),
    }
    return Case(f"arrays: yolo{', with masks' * has_masks}", IN_MEMORY, contenders, draws=DRAWS)


def from_arrays(name: str) -> Case:
    """One image a call, as in a `Dataset`."""
    given, recipe = scenes.in_memory(IN_MEMORY), getattr(af.presets, name)()
    labels = ("mask",) if name == "ade20k" else OBJECTS

    def each(transform: Transform) -> Run:
        return lambda: all(map(transform, given))

    contenders = {OURS: Contender(each(lambda x: recipe({k: x[k] for k in ("image", *labels)})))}
    contenders |= {
        peer: Contender(each(run), mark=3) for peer, run in PEERS[name](scenes.SIZE).items()
    }
    return Case(f"arrays: {name}", IN_MEMORY, contenders, draws=DRAWS)


def _batches_of(count: int) -> list[list[int]]:
    return np.random.default_rng(0).permutation(count).reshape(-1, BATCH).tolist()


def yolo_on_threads(given: list[Scene], has_masks: bool) -> Run:
    """OpenCV lets go of the GIL, so threads spare it the workers' shared memory."""
    own, seeds, pool = threading.local(), itertools.count(), ThreadPoolExecutor(CORES)

    def make_batch(ids: list[int]) -> Any:
        if not hasattr(own, "yolo"):
            own.yolo = Yolo(has_masks, next(seeds))
        images = own.yolo.new_batch(len(ids))
        labels = [own.yolo.with_recent(given[i], images[row]) for row, i in enumerate(ids)]
        return torch.from_numpy(images).permute(0, 3, 1, 2), labels

    return lambda: epoch_of(pool.map(make_batch, _batches_of(len(given))))()


class _Batches:
    def __init__(self, given: list[Scene], make: Callable[[list[Scene]], Any]) -> None:
        self._given, self._make, self._ids = given, make, _batches_of(len(given))

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: int) -> Any:
        return self._make([self._given[i] for i in self._ids[index]])


def _in_workers(given: list[Scene], make: Callable[[list[Scene]], Any]) -> Run:
    batches: Any = _Batches(given, make)
    return epoch_of(DataLoader(batches, None, num_workers=CORES, persistent_workers=True))


def _yolo_in_workers(given: list[Scene], has_masks: bool) -> Run:
    yolo_of = functools.cache(functools.partial(Yolo, has_masks))

    def make_batch(batch: list[Scene]) -> Any:
        worker: Any = get_worker_info()
        images = torch.empty(len(batch), SIDE, SIDE, 3).share_memory_()
        labels = list(map(yolo_of(worker.id).with_recent, batch, images.numpy()))
        return images.permute(0, 3, 1, 2), labels

    return _in_workers(given, make_batch)


def _coco(folder: Path, **options: Any) -> af.sources.Coco:
    return af.sources.Coco(folder / "coco.json", folder / "images" / "photos", **options)


def yolo_from_files(folder: Path, given: list[Scene], has_masks: bool, is_cached: bool) -> Case:
    """Beside the cache the peers still read files, and one more has every image in memory."""
    mark = 4 if is_cached else 3 if has_masks else 2.5
    options = {"cache": folder / "cache"} if is_cached else {}
    source = _coco(folder, masks=has_masks)
    contenders = {
        OURS: Contender(ours(source, af.presets.yolo(), batch=BATCH, shuffle=True, **options)),
        "DataLoader, OpenCV": Contender(_yolo_in_workers(given, has_masks), mark=mark),
        "threads, OpenCV": Contender(yolo_on_threads(given, has_masks), mark=mark),
    }
    if is_cached:
        decoded = [x | {"image": cv2.imread(x["image"], cv2.IMREAD_COLOR_RGB)} for x in given]
        contenders["threads, OpenCV, all decoded"] = Contender(yolo_on_threads(decoded, has_masks))
    name = f"{'cache' if is_cached else 'files'}: yolo{', with masks' * has_masks}"
    return Case(name, ON_DISK, contenders, draws=ROUNDS)


def _padded(images: list[torch.Tensor]) -> torch.Tensor:
    height, width = (-(-max(x.shape[axis] for x in images) // 32) * 32 for axis in (1, 2))
    batch = torch.zeros(len(images), height, width, 3).share_memory_().permute(0, 3, 1, 2)
    for row, image in zip(batch, images, strict=True):
        row[:, : image.shape[1], : image.shape[2]] = image
    return batch


def from_files(folder: Path, given: list[Scene], name: str) -> Case:
    has_mask, given = name == "ade20k", given[: ON_DISK // 2]

    def make_batch(transform: Transform, batch: list[Scene]) -> Any:
        results = []
        for scene in batch:
            pixels = {"image": cv2.imread(scene["image"], cv2.IMREAD_COLOR_RGB)}
            if has_mask:
                pixels["mask"] = cv2.imread(scene["mask"], cv2.IMREAD_UNCHANGED)
            results.append(transform(scene | pixels))
        # Stacked as they lie in memory, which is the quickest.
        images = [result.pop("image") for result in results]
        if name == "detr":
            return _padded(images), results
        stacked = default_collate(
            [x.permute(1, 2, 0) if images[0].stride(0) == 1 else x for x in images]
        )
        return stacked, default_collate([x["mask"] for x in results]) if has_mask else results

    source: Any = _coco(folder)
    if has_mask:
        source = af.sources.MaskFolder(folder / "images" / "photos", folder / "masks")
    part = torch.utils.data.Subset(source, range(len(given)))
    options = {"pad_to": 32} if name == "detr" else {}
    recipe = getattr(af.presets, name)()
    contenders = {OURS: Contender(ours(part, recipe, batch=BATCH, shuffle=True, **options))}
    for peer, transform in PEERS[name](scenes.SIZE).items():
        run = _in_workers(given, functools.partial(make_batch, transform))
        contenders[f"DataLoader, OpenCV, {peer}"] = Contender(run, mark=2)
    return Case(f"files: {name}", len(given), contenders, draws=ROUNDS)


def crowded() -> Case:
    """Ten times the objects are to take ten times as long at most."""
    recipe, images = af.presets.yolo(), [scene["image"] for scene in scenes.in_memory(4)]

    def with_objects(count: int) -> Run:
        objects = scenes.objects_of(np.random.default_rng(0), count)
        return lambda: recipe(images, **{name: [value] * 4 for name, value in objects.items()})

    contenders = {
        OURS: Contender(with_objects(500)),
        "ours with 5,000": Contender(with_objects(5000)),
    }
    return Case("arrays: yolo with 500 polygons an image", 4, contenders, draws=DRAWS)


def cases(only: str = "") -> Iterator[Case]:
    torch.manual_seed(0)
    np.random.seed(0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        files = functools.cache(lambda: scenes.on_disk(folder, ON_DISK))
        makers: dict[str, Callable[[], Case]] = {
            "arrays: yolo": lambda: yolo_from_arrays(False),
            "arrays: yolo, with masks": lambda: yolo_from_arrays(True),
            **{f"arrays: {name}": functools.partial(from_arrays, name) for name in PEERS},
            "arrays: yolo with 500 polygons an image": crowded,
            "files: yolo": lambda: yolo_from_files(folder, files(), False, False),
            "files: yolo, with masks": lambda: yolo_from_files(folder, files(), True, False),
            "cache: yolo": lambda: yolo_from_files(folder, files(), False, True),
            **{f"files: {x}": lambda x=x: from_files(folder, files(), x) for x in PEERS},  # type: ignore[misc]
        }
        yield from (make() for name, make in makers.items() if re.search(only, name))
