"""Photos with objects like COCO's: about seven each, most of them small, with 24 corners."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.inputs import photos
from benchmarks.jpeg_files import folder_of, jpegs

SIZE, MEAN_OBJECTS, CORNERS, CLASSES = (480, 640), 7, 24, 80
Scene = dict[str, Any]
Size = tuple[int, int]


def objects_of(rng: np.random.Generator, count: int, size: Size = SIZE) -> Scene:
    radii = np.exp(rng.uniform(np.log(8), np.log(200), (count, 1, 1))) * rng.uniform(
        0.6, 1, (count, 1, 2)
    )
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)[:, None] + (0, np.pi / 2)
    around = radii * np.cos(angles) * rng.uniform(0.7, 1, (count, CORNERS, 1))
    centres = rng.uniform(0.1, 0.9, (count, 1, 2)) * size[::-1]
    rings = (centres + around * size[0] / SIZE[0]).clip(0, size[::-1])
    return {
        "boxes": np.c_[rings.min(1), rings.max(1)].astype(np.float32),
        "box_labels": rng.integers(CLASSES, size=count),
        "polygons": list(rings.astype(np.float32)),
    }


def all_objects(count: int, size: Size) -> list[Scene]:
    rng = np.random.default_rng(0)
    return [objects_of(rng, 1 + rng.poisson(MEAN_OBJECTS - 1), size) for _ in range(count)]


def class_masks(count: int, size: Size) -> list[Any]:
    """Four classes in large regions, so that some crops are drawn again."""
    regions = [cv2.medianBlur(photo[..., 0].copy(), 51) // 64 for photo in photos(5, *size)]
    return [regions[index % len(regions)] for index in range(count)]


def in_memory(count: int, size: Size = SIZE) -> list[Scene]:
    """Each image has memory of its own, so that few of them fit in the processor's cache."""
    objects, masks = all_objects(count, size), class_masks(count, size)
    parts = zip(photos(count, *size), objects, masks, strict=True)
    return [{"image": image, "mask": mask, **objects} for image, objects, mask in parts]


def on_disk(folder: Path, count: int, size: Size = SIZE) -> list[Scene]:
    """Writes images/photos, masks and coco.json. Each scene has paths in place of its pixels."""
    paths = list(folder_of(folder / "images", count, jpegs(size, 4.2)).files())
    (folder / "masks").mkdir()
    scenes, annotations = [], []
    for index, (objects, mask) in enumerate(
        zip(all_objects(count, size), class_masks(count, size), strict=True)
    ):
        mask_path = str(folder / "masks" / f"{Path(paths[index]).stem}.png")
        cv2.imwrite(mask_path, mask)
        scenes.append({"image": paths[index], "mask": mask_path, **objects})
        annotations += [
            {
                "image_id": index,
                "category_id": int(label),
                "bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()],
                "segmentation": [ring.astype(float).round(2).ravel().tolist()],
            }
            for box, label, ring in zip(*objects.values(), strict=True)
        ]
    images = [
        {"id": index, "file_name": Path(path).name, "height": size[0], "width": size[1]}
        for index, path in enumerate(paths)
    ]
    categories = [{"id": index} for index in range(CLASSES)]
    content = {"images": images, "categories": categories, "annotations": annotations}
    (folder / "coco.json").write_text(json.dumps(content))
    return scenes
