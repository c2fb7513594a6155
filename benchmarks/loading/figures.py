"""What is measured by itself, with no peer beside it."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import augfuse as af
from benchmarks.loading.epochs import CORES

PEAK = """
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024
print(f"| {sys.argv[2]} takes {time.perf_counter() - start:.1f} s and {peak} MiB |")
"""


def _report_peak(what: str, statement: str, path: Path) -> None:
    script = f"import re, sys, time, augfuse as af\nstart = time.perf_counter()\n{statement}{PEAK}"
    subprocess.run([sys.executable, "-c", script, path, what], check=True)


def report_long_list(folder: Path) -> None:
    path = folder / "million.csv"
    path.write_text(
        "".join(f"train/n{i % 1000:08}/n{i % 1000:08}_{i}.JPEG,{i % 1000}\n" for i in range(10**6))
    )
    _report_peak("opening a million-entry list", "af.sources.FileList(sys.argv[1])", path)


def report_large_batch(folder: Path, photos: af.sources.Source) -> None:
    path = folder / "large.txt"
    path.write_text("".join(f"{photos.name(i % len(photos))} 0\n" for i in range(256)))
    for step in ("RandomResizedCrop(224)", "Resize((224, 224))"):
        statement = (
            f"list(af.Loader(af.sources.FileList(sys.argv[1]), 256, af.{step}, device='cpu'))"
        )
        _report_peak(f"a batch of 256 12-megapixel photos through {step}", statement, path)


def _user_seconds() -> float:
    """Of Python's threads alone, which bounds the time that the GIL was held."""
    stats = (Path(f"/proc/self/task/{thread.native_id}/stat") for thread in threading.enumerate())
    ticks = sum(int(stat.read_text().rpartition(")")[2].split()[11]) for stat in stats)
    return ticks / os.sysconf("SC_CLK_TCK")


def report_python_time(name: str, source: af.sources.Source, recipe: af.Step) -> None:
    batch, steps = 512, 80
    ids = [index % len(source) for index in range(batch * (steps + 20))]
    batches = iter(af.Loader(source, batch, recipe, sampler=ids, device="cpu", num_threads=CORES))
    readings = []
    for count in (10, steps):
        for _ in range(count):
            next(batches)
        readings.append(_user_seconds())
    each = (readings[1] - readings[0]) / (batch * steps)
    print(
        f"| Python's threads take {each * 1e6:.1f} us a sample for {name} (mark: 15) |", flush=True
    )
