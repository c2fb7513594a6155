"""Records, shards and videos, made from the bundled photos."""

import struct
import tarfile
from pathlib import Path

import av
import numpy as np

import augfuse as af
from benchmarks.inputs import photos

RECORDIO_MAGIC = 0xCED7230A


def records_of(path: Path, count: int, files: list[bytes]) -> af.sources.RecordIO:
    with path.open("wb") as records, path.with_suffix(".idx").open("w") as index:
        for key in range(count):
            body = struct.pack("<IfQQ", 0, key % 10, key, 0) + files[key % len(files)]
            print(key, records.tell(), sep="\t", file=index)
            records.write(
                struct.pack("<II", RECORDIO_MAGIC, len(body)) + body + bytes(-len(body) % 4)
            )
    return af.sources.RecordIO(path)


def shard_of(path: Path, files: af.sources.Source) -> Path:
    with tarfile.open(path, "w") as archive:
        for index in range(len(files)):
            archive.add(files.name(index), f"{index}.jpg")
    return path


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
