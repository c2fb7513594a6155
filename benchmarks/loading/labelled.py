"""Sources with masks and boxes, shards and scans."""

import json
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import albumentations
import cv2
import numpy as np
import pydicom
import torch
from PIL import Image
from torch.utils.data import default_collate

import augfuse as af
from benchmarks import presets
from benchmarks.harness import OURS, Case, Contender, Figure
from benchmarks.inputs import photos, scans
from benchmarks.jpeg_files import folder_of, jpegs
from benchmarks.loading import data, figures
from benchmarks.loading.epochs import ROUNDS, Files, in_workers, ours, with_opencv
from benchmarks.ordinary import CROP_FLIP

SIZE, COUNT, OBJECTS = (480, 640), 256, 7
PEER = "DataLoader, OpenCV, Albumentations"


def write_coco(path: Path, names: list[str], objects: int) -> Path:
    """Each object has a polygon of 26 corners, so that the file is as large as COCO's own."""
    rng = np.random.default_rng(0)
    images = [
        {"id": index, "file_name": name, "height": SIZE[0], "width": SIZE[1]}
        for index, name in enumerate(names)
    ]
    polygon = json.dumps([rng.uniform(0, 480, 52).round(2).tolist()])
    annotations = (
        f'{{"segmentation": {polygon}, "iscrowd": 0, "image_id": {index % len(names)}, '
        f'"bbox": {box}, "category_id": {index % 80}, "id": {index}}}'
        for index, box in enumerate(rng.uniform(20, 230, (objects, 4)).round(2).tolist())
    )
    categories = [{"id": index, "name": str(index)} for index in range(80)]
    start = json.dumps({"images": images, "categories": categories})[:-1]
    path.write_text(f'{start}, "annotations": [{", ".join(annotations)}]}}')
    return path


def _stacked(samples: list[Any]) -> list[Any]:
    results = [result for result, _ in samples]
    arrays = [name for name in ("image", "mask") if name in results[0]]
    batch = [default_collate([result[name] for result in results]) for name in arrays]
    if "mask" in arrays:
        return batch
    return [*batch, [result["bboxes"] for result in results]]


def detection(source: af.sources.Source) -> Case:
    """The peer has its boxes in memory from the start."""
    recipe = presets.RECIPES["preset detection"]
    moves_boxes = albumentations.BboxParams("pascal_voc", ["classes"])
    chain = albumentations.Compose(recipe.albumentations(albumentations).transforms, moves_boxes)
    labels = {
        source.name(index): {"bboxes": sample["boxes"], "classes": sample["box_labels"]}
        for index, sample in enumerate(source)
    }

    def load(path: str) -> Any:
        return chain(image=cv2.imread(path, cv2.IMREAD_COLOR_RGB), **labels[path])

    contenders = {
        OURS: Contender(ours(source, recipe.ours)),
        PEER: Contender(in_workers(Files(source, load), collate_fn=_stacked)),
    }
    name = f"load labelled {type(source).__name__}: preset detection"
    return Case(name, len(source), contenders, draws=ROUNDS)


def segmentation(source: af.sources.Source) -> Case:
    recipe = presets.RECIPES["preset segmentation"]
    chain = recipe.albumentations(albumentations)

    def load(paths: str) -> Any:
        image, mask = paths.split(" with ")
        pixels = cv2.imread(image, cv2.IMREAD_COLOR_RGB)
        return chain(image=pixels, mask=cv2.imread(mask, cv2.IMREAD_UNCHANGED))

    contenders = {
        OURS: Contender(ours(source, recipe.ours)),
        PEER: Contender(in_workers(Files(source, load), collate_fn=_stacked)),
    }
    return Case("load labelled MaskFolder: preset segmentation", COUNT, contenders, draws=ROUNDS)


def shards(path: Path, files: af.sources.Source) -> Case:
    contenders = {
        OURS: Contender(ours(af.sources.WebDataset(data.shard_of(path, files)), CROP_FLIP.ours)),
        f"{PEER}, from files": Contender(
            in_workers(Files(files, with_opencv(CROP_FLIP.albumentations())))
        ),
        "ours from files": Contender(ours(files, CROP_FLIP.ours)),
    }
    return Case("load labelled WebDataset: crop, flip, normalise", COUNT, contenders, draws=ROUNDS)


def mammograms(folder: Path, count: int = 32) -> Case:
    folder.mkdir()
    for index, scan in enumerate(scans(count)):
        file = pydicom.Dataset()
        file.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
        file.set_pixel_data(scan[..., 0] >> 4, "MONOCHROME1", 12)
        file.save_as(folder / f"{index}.dcm", enforce_file_format=True)
    source = af.sources.ImageFolder(folder)
    chain = presets.RECIPES["preset mammography"].albumentations(albumentations)

    def load(path: str) -> Any:
        pixels = 1 - pydicom.dcmread(path).pixel_array * np.float32(1 / 4095)
        return torch.from_numpy(chain(image=pixels)["image"].copy())

    recipe = af.presets.mammography(max_value=4095)
    contenders = {
        OURS: Contender(ours(source, recipe, batch=8, channels=1)),
        "DataLoader, pydicom, Albumentations": Contender(
            in_workers(Files(source, load), 8), mark=2
        ),
    }
    return Case(
        "load labelled 2048x2048 DICOM: preset mammography", count, contenders, draws=ROUNDS
    )


def rows(folder: Path) -> Iterator[Case | Figure]:
    files = folder_of(folder / "images", COUNT, jpegs(SIZE, 4.2))
    images, names = folder / "images" / "photos", [Path(x).name for x in files.files()]
    coco = af.sources.Coco(write_coco(folder / "a.json", names, OBJECTS * COUNT), images)
    yield detection(coco)

    (labels := folder / "labels").mkdir()
    regions = [cv2.medianBlur(photo[..., 0].copy(), 51) // 64 for photo in photos(5, *SIZE)]
    for index, name in enumerate(names):
        Image.fromarray(regions[index % len(regions)]).save((labels / name).with_suffix(".png"))
        (labels / name).with_suffix(".txt").write_text("3 0.5 0.5 0.31 0.27\n" * OBJECTS)
    yield detection(af.sources.Yolo(images, labels))
    yield segmentation(af.sources.MaskFolder(images, labels))
    yield shards(folder / "a.tar", files)
    yield mammograms(folder / "scans")

    large = write_coco(folder / "b.json", [f"{i:012}.jpg" for i in range(120_000)], 860_000)
    for options in ("", ", masks=True"):
        yield from figures.of_opening(
            f"COCO with 120,000 images and 860,000 objects{options}",
            f"Coco('{large}', '{folder}'{options})",
            marks=(20, 2048),
        )
    with tarfile.open(folder / "b.tar", "w") as archive:
        for index in range(100_000):
            archive.addfile(tarfile.TarInfo(f"{index // 2}.{('jpg', 'cls')[index % 2]}"))
    yield from figures.of_opening("shards of 100,000 files", f"WebDataset('{folder}/b.tar')")
