"""Small labelled datasets, for the tests of the sources."""

import hashlib
import os

import numpy as np
import pycocotools.coco
import pycocotools.mask
from PIL import Image

import augfuse as af
from loading.data import encode, numbered, write_coco

SIZE = (20, 30)
FLIP = af.RandomHorizontalFlip(p=1)
LINES = "0 0.5 0.5 1 1\n2 0.25 0.5 0.1 0.2\n"
BOXES = [[0, 0, 30, 20], [6, 8, 9, 12]]


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def png(index=0, size=SIZE):
    return encode(numbered(index, size))


def turned_jpeg():
    """It is stored on its side, and is of SIZE once upright."""
    exif = Image.Exif()
    exif[274] = 6
    return encode(numbered(0, SIZE[::-1]), "JPEG", exif=exif)


def batches(source, recipe=FLIP, batch_size=8, **options):
    return list(af.Loader(source, batch_size, recipe, framework="numpy", **options))


def classes_of(index):
    return (np.arange(600).reshape(SIZE) // 50 + index).astype(np.uint8)


def palette_png(index):
    picture = Image.fromarray(classes_of(index))
    picture.putpalette(bytes(range(255, -1, -1)) * 3)
    return encode(picture)


def write_pairs(root):
    images = {"images/a.png": png(0), "images/b/A.PNG": png(1), "images/c.1.png": png(2)}
    masks = ("masks/a.png", "masks/B/a.png", "masks/c.1.PNG")
    return write(root, images | {name: palette_png(i) for i, name in enumerate(masks)})


def write_coco_set(root):
    blob = np.asfortranarray(classes_of(0) % 3 == 1, np.uint8)
    compressed = pycocotools.mask.encode(blob)["counts"].decode()
    first = [
        {"bbox": [2, 3, 10, 5.5], "segmentation": [[2, 3, 12, 3, 12, 8.5], [20, 1, 28, 1, 24, 9]]},
        {"category_id": 90, "segmentation": {"size": SIZE, "counts": compressed}},
        {"iscrowd": 1, "segmentation": {"size": SIZE, "counts": [100, 50, 450]}},
    ]
    last = [{"keypoints": [4, 5, 2, 0, 0, 0], "segmentation": [[0, 0, 9, 0, 9, 9, 0, 9]]}]
    images = {"0.png": (SIZE, first), "1.png": (SIZE, []), "more\\2.png": (SIZE, last)}
    write(root, {"0.png": png(0), "1.png": png(1), "more/2.png": png(2)})
    return write_coco(root / "coco.json", images, keypoints=["left", "right"])


def members(ids):
    return {
        name: content
        for i in ids
        for name, content in ((f"./x.y/{i}.PNG", png(i)), (f"./x.y/{i}.cls", f"{i}\r\n".encode()))
    }


def released_fingerprint(source, files, facts):
    """The formula by which users' caches are found."""
    digest = hashlib.sha256(repr((type(source).__name__, len(source), facts)).encode())
    for path in files:
        status = os.stat(path)
        digest.update(
            repr((str(path), (status.st_size, status.st_mtime_ns, status.st_ctime_ns))).encode()
        )
    return digest.hexdigest()
