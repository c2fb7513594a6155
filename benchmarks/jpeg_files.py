"""Folders of JPEG files, made from the bundled photos."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

import augfuse as af
from benchmarks.inputs import PHOTOS, photos


def jpegs(size: tuple[int, int], bits_per_pixel: float) -> list[bytes]:
    """Decoding costs by the bit, so each photo gets the grain that brings it to this rate."""
    files = []
    for photo in photos(len(PHOTOS), *size):
        grain = np.random.default_rng(0).standard_normal((*size, 1), np.float32)
        for strength in (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20, 24):
            grainy = (photo + strength * grain).clip(0, 255).astype(np.uint8)
            Image.fromarray(grainy).save(file := io.BytesIO(), "JPEG", quality=92)
            if 8 * file.tell() >= bits_per_pixel * size[0] * size[1]:
                break
        files.append(file.getvalue())
    return files


def as_png(jpeg: bytes) -> bytes:
    Image.open(io.BytesIO(jpeg)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def folder_of(root: Path, count: int, files: list[bytes]) -> af.sources.ImageFolder:
    (root / "photos").mkdir(parents=True)
    for index in range(count):
        (root / "photos" / f"{index:05}.jpg").write_bytes(files[index % len(files)])
    return af.sources.ImageFolder(root)
