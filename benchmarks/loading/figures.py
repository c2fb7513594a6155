"""What is measured by itself, with no peer beside it."""

import os
import resource
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import augfuse as af
from augfuse.calls.lists import ListCall, OnCpu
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
    files = sum(os.path.getsize(photos.name(i % len(photos))) for i in range(256))
    for step in ("RandomResizedCrop(224)", "Resize((224, 224))"):
        loader = f"af.Loader(af.sources.FileList('{path}'), 256, af.{step}, device='cpu')"
        name = f"a batch of 256 12-megapixel photos through {step}: memory"
        mebibytes, _ = mebibytes_and_seconds(f"import augfuse as af\nlist({loader})")
        yield Figure(f"{name} in all", mebibytes, "MiB", 2048)
        mebibytes, _ = mebibytes_and_seconds(
            f"import augfuse as af, torch\nloader = {loader}\nstart()\nlist(loader)\nheld = {files}"
        )
        yield Figure(f"{name} beyond the files", mebibytes, "MiB", 300)


def of_waiting(name: str, source: af.sources.Source, recipe: af.Step, batch: int) -> Figure:
    """A user who spends as long on each batch as the loader does should never wait."""
    ids = [index % len(source) for index in range(batch * 12)]
    loader = af.Loader(source, batch, recipe, sampler=ids, device="cpu", num_threads=CORES)
    list(loader)
    start = time.perf_counter()
    steps = sum(1 for _ in loader)
    each = (time.perf_counter() - start) / steps
    batches, waits = iter(loader), []
    next(batches)
    for _ in range(8):
        time.sleep(each)
        start = time.perf_counter()
        next(batches)
        waits.append(time.perf_counter() - start)
    label = f"wait for a batch of {name} after idling for one, as a share of its time"
    return Figure(label, 100 * statistics.median(waits) / each, "%", 10)


def _user_seconds() -> float:
    """Of Python's threads alone."""
    stats = (Path(f"/proc/self/task/{thread.native_id}/stat") for thread in threading.enumerate())
    ticks = sum(int(stat.read_text().rpartition(")")[2].split()[11]) for stat in stats)
    return ticks / os.sysconf("SC_CLK_TCK")


def of_python_time(name: str, source: af.sources.Source, recipe: af.Step) -> Figure:
    """A bound on the time under the GIL: that of Python's threads, less the call that moves pixels.
    That call holds the GIL to read its arguments, so a like one that moves nothing is counted."""
    batch, steps, moving, run = 512, 80, [0.0], OnCpu.run

    def timed(engine: OnCpu, call: ListCall) -> Any:
        run(engine, call._replace(moves_images=False))
        start = resource.getrusage(resource.RUSAGE_THREAD).ru_utime
        result = run(engine, call)
        moving[0] += resource.getrusage(resource.RUSAGE_THREAD).ru_utime - start
        return result

    ids = [index % len(source) for index in range(batch * (steps + 20))]
    batches = iter(af.Loader(source, batch, recipe, sampler=ids, device="cpu", num_threads=CORES))
    readings = []
    with mock.patch.object(OnCpu, "run", timed):
        for count in (10, steps):
            for _ in range(count):
                next(batches)
            time.sleep(1)  # for the batches that are made ahead
            readings.append(_user_seconds() - moving[0])
    each = (readings[1] - readings[0]) / (batch * steps)
    return Figure(f"time under the GIL for a sample from {name}", each * 1e6, "µs", 10)
