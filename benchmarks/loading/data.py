"""Datasets on disk, made from the bundled photos."""

import io
import struct
from pathlib import Path

import av
import numpy as np
from PIL import Image

import augfuse as af
from benchmarks.inputs import PHOTOS, photos

RECORDIO_MAGIC = 0xCED7230A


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


def folder_of(root: Path, count: int, files: list[bytes]) -> af.sources.ImageFolder:
    (root / "photos").mkdir(parents=True)
    for index in range(count):
        (root / "photos" / f"{index:05}.jpg").write_bytes(files[index % len(files)])
    return af.sources.ImageFolder(root)


def records_of(path: Path, count: int, files: list[bytes]) -> af.sources.RecordIO:
    with path.open("wb") as records, path.with_suffix(".idx").open("w") as index:
        for key in range(count):
            body = struct.pack("<IfQQ", 0, key % 10, key, 0) + files[key % len(files)]
            print(key, records.tell(), sep="\t", file=index)
            records.write(
                struct.pack("<II", RECORDIO_MAGIC, len(body)) + body + bytes(-len(body) % 4)
            )
    return af.sources.RecordIO(path)


def video_of(path: Path, frames: int) -> af.sources.VideoClips:
    (photo,) = photos(1, 240, 320)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx264", 25, {"preset": "superfast"}, width=320, height=240, gop_size=30
        )
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(np.roll(photo, index, 1), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return af.sources.VideoClips(path, 8, step=frames // 32)
