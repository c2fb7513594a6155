"""Loaders whose batches are on record. Run it under a release to record that one's.

python tests/loading/released.py tests/loading/golden/0.2.0.npz
"""

import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import augfuse as af

PHOTOS = sorted((Path(af.__file__).parent / "photos").glob("*.jpg"))
COUNT = 11
CROP = [af.RandomResizedCrop((9, 12)), af.RandomHorizontalFlip()]
SMALL = af.Resize((10, 13))


def saved(image, format, orientation=1):
    exif = Image.Exif()
    exif[274] = orientation
    image.save(file := io.BytesIO(), format, **({"exif": exif} if orientation > 1 else {}))
    return file.getvalue()


def write_folder(root):
    """JPEGs, a turned one, PNGs of three kinds, and a damaged file."""
    small = Image.open(PHOTOS[1]).crop((100, 80, 171, 133))
    files = [path.read_bytes() for path in PHOTOS]
    files += [saved(small, "JPEG", 6), saved(small.convert("L"), "JPEG")]
    files += [saved(small.convert(mode), "PNG") for mode in ("RGB", "RGBA")]
    files += [saved(small.convert("P"), "PNG"), files[-1][:200]]
    for index, data in enumerate(files):
        path = root / "images" / f"class{index % 3}" / f"{index}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return af.sources.ImageFolder(root / "images")


def labelled():
    samples = []
    for index, path in enumerate(PHOTOS):
        width, height = Image.open(path).size
        mask = np.add.outer(np.arange(height) // 90, np.arange(width) // 110).astype(np.uint8)
        boxes = np.float32([[20 + 9 * k, 30, 200, 150 + 20 * k] for k in range(index % 3)])
        points = np.float32([[100, 50 + index], [220, 200]])
        sample = {"image": path.read_bytes(), "mask": mask, "keypoints": points}
        samples.append(sample | {"boxes": boxes.reshape(-1, 4), "label": index})
    return samples


class Drawing:
    """Draws from the global generators."""

    def __len__(self):
        return 6

    def __getitem__(self, index):
        image = np.random.randint(0, 256, (10, 12, 3), np.uint8)
        return {"image": image, "label": int(torch.randint(1000, ()))}


def loaders(root):
    folder, skips = write_folder(root), {"on_error": "skip", "shuffle": True, "seed": 3}
    weighted = torch.utils.data.WeightedRandomSampler(range(1, COUNT + 1), 14)
    views = af.Views([af.Compose(CROP), af.Compose([SMALL])])
    return {
        "crop": (folder, 4, [*CROP, af.Normalize(0.4, 0.2)], skips),
        "grey": (folder, 4, CROP, skips | {"channels": 1}),
        "floats": (folder, 4, [SMALL, af.RandomGamma(p=1)], skips | {"dtype": "float32"}),
        "second rank": (folder, 2, CROP, skips | {"rank": 1, "world_size": 3}),
        "dropping": (folder, 2, CROP, skips | {"rank": 0, "world_size": 2, "drop_last": True}),
        "sampler": (folder, 5, CROP, {"on_error": "skip", "sampler": weighted}),
        "batches": (folder, None, CROP, {"on_error": "skip", "batch_sampler": [[3, 3], [0, 9, 5]]}),
        "views": (folder, 6, views, skips),
        "cached": (folder, 4, [af.Resize(16), *CROP], skips | {"cache": root / "cache"}),
        "labels": (labelled(), 3, [*CROP, af.RandomAffine(20)], {"shuffle": True}),
        "own draws": (Drawing(), 4, CROP, {"seed": 5}),
        "own draws in workers": (Drawing(), 4, CROP, {"seed": 5, "num_workers": 2}),
    }


def two_epochs(source, batch_size, recipe, options):
    """Each array by its place, and the state after each batch."""
    loader = af.Loader(source, batch_size, recipe, device="cpu", **options)
    arrays, states = {}, []
    for epoch in range(2):
        for step, batch in enumerate(loader):
            states.append(loader.state_dict())
            for key, value in batch.items():
                for entry, array in enumerate(value if isinstance(value, list) else [value]):
                    arrays[f"{epoch}/{step}/{key}/{entry}"] = array.numpy()
    return arrays, states


def record(path):
    kept = {}
    with tempfile.TemporaryDirectory() as root:
        for name, arguments in loaders(Path(root)).items():
            arrays, states = two_epochs(*arguments)
            kept |= {f"{name}/{place}": array for place, array in arrays.items()}
            kept[name] = np.array(json.dumps(states))
    np.savez_compressed(path, **kept)


if __name__ == "__main__":
    record(sys.argv[1])
