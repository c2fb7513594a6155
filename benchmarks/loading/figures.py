"""What is measured by itself, with no peer beside it."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

import augfuse as af
from benchmarks.harness import Figure
from benchmarks.loading.epochs import CORES
from benchmarks.memory import mebibytes_and_seconds


def of_opening(
    name: str, source: str, marks: tuple[float | None, float | None] = (None, None)
) -> Iterator[Figure]:
    mebibytes, seconds = mebibytes_and_seconds(f"import augfuse as af\naf.sources.{source}")
    yield Figure(f"opening {name}: time", seconds, "s", marks[0])
    yield Figure(f"opening {name}: memory", mebibytes, "MiB", marks[1])


def of_long_list(folder: Path) -> Iterator[Figure]:
    path = folder / "million.csv"
    path.write_text(
        "".join(f"train/n{i % 1000:08}/n{i % 1000:08}_{i}.JPEG,{i % 1000}\n" for i in range(10**6))
    )
    return of_opening("a list of a million files", f"FileList('{path}')")


def of_large_batch(folder: Path, photos: af.sources.Source) -> Iterator[Figure]:
    path = folder / "large.txt"
    path.write_text("".join(f"{photos.name(i % len(photos))} 0\n" for i in range(256)))
    for step in ("RandomResizedCrop(224)", "Resize((224, 224))"):
        loader = f"af.Loader(af.sources.FileList('{path}'), 256, af.{step}, device='cpu')"
        mebibytes, _ = mebibytes_and_seconds(f"import augfuse as af\nlist({loader})")
        name = f"a batch of 256 12-megapixel photos through {step}: memory"
        yield Figure(name, mebibytes, "MiB", 2048)


def _user_seconds() -> float:
    """Of Python's threads alone, which bounds the time that the GIL was held."""
    stats = (Path(f"/proc/self/task/{thread.native_id}/stat") for thread in threading.enumerate())
    ticks = sum(int(stat.read_text().rpartition(")")[2].split()[11]) for stat in stats)
    return ticks / os.sysconf("SC_CLK_TCK")


def of_python_time(name: str, source: af.sources.Source, recipe: af.Step) -> Figure:
    batch, steps = 512, 80
    ids = [index % len(source) for index in range(batch * (steps + 20))]
    batches = iter(af.Loader(source, batch, recipe, sampler=ids, device="cpu", num_threads=CORES))
    readings = []
    for count in (10, steps):
        for _ in range(count):
            next(batches)
        readings.append(_user_seconds())
    each = (readings[1] - readings[0]) / (batch * steps)
    return Figure(f"time in Python's threads for a sample from {name}", each * 1e6, "µs", 15)
