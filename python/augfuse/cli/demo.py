"""`augfuse demo`: JPEGs through one DALI pipeline, with our operators and with PythonFunction."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import augfuse.dali
from augfuse import _install, _native, formats
from augfuse.cli import python_operators, sheet
from augfuse.transforms import Normalize

from nvidia.dali import Pipeline, fn, types  # isort: skip (augfuse.dali reports a missing DALI)
from PIL import Image  # isort: skip (`sheet` reports a missing Pillow)

PHOTOS = Path(augfuse.__file__).with_name("photos")
SKIPPED = (".", "augfuse-demo.")  # hidden files, and the sheet of an earlier run
BATCH, MOST_FILES, SHEET_ROWS, TILE = 16, 64, 6, (224, 224)
MEAN, STD = [123.7, 116.3, 103.5], [58.4, 57.1, 57.4]
LATTICE = np.stack(np.meshgrid(*[np.linspace(-1, 1, 4, dtype=np.float32)] * 2), -1).reshape(-1, 2)
ROUNDS, SECONDS_PER_ROUND = 3, 0.5


def with_augfuse(images: Any, src: Any, dst: Any, gamma: Any) -> list[Any]:
    images = fn.augfuse.thin_plate_spline(images, src=src, dst=dst, normalized=True)
    images = fn.augfuse.gamma(images, gamma=gamma)
    return list(fn.augfuse.grid_split(images, rows=2, cols=2, size=TILE, include_whole=True))


def with_python(images: Any, src: Any, dst: Any, gamma: Any) -> list[Any]:
    def augment(image: Any, src: Any, dst: Any, gamma: Any) -> tuple[Any, ...]:
        image = python_operators.gamma(python_operators.thin_plate_spline(image, src, dst), gamma)
        return image, *python_operators.quarters(image)

    parts = fn.python_function(
        images, src, dst, gamma, function=augment, num_outputs=5, output_layouts=["HWC"] * 5
    )
    on_gpu = Pipeline.current().device_id is not None
    return [
        fn.resize(part.gpu() if on_gpu else part, size=TILE, interp_type=types.INTERP_TRIANGULAR)
        for part in parts
    ]


def build(files: list[Path], augment: Callable[..., list[Any]], on_gpu: bool) -> Pipeline:
    """Its outputs are the decoded images and then the five normalised parts."""
    threads = min(len(os.sched_getaffinity(0)), BATCH)
    with Pipeline(BATCH, threads, device_id=0 if on_gpu else None) as pipeline:
        encoded, _ = fn.readers.file(files=list(map(str, files)))
        # Python needs its pixels on the CPU.
        decoder = "mixed" if on_gpu and augment is with_augfuse else "cpu"
        images = fn.decoders.image(encoded, device=decoder)
        dst = types.Constant(LATTICE, device="cpu")
        src = dst + fn.random.uniform(range=(-0.12, 0.12), shape=LATTICE.shape, seed=1)
        parts = augment(images, src, dst, fn.random.uniform(range=(0.5, 1.8), seed=2))
        pipeline.set_outputs(
            images, *(fn.crop_mirror_normalize(x, mean=MEAN, std=STD) for x in parts)
        )
    return pipeline


def images_per_second(pipeline: Pipeline) -> float:
    """Drains the prefetch queue first, so that no batch is counted for free."""
    for _ in range(pipeline.cpu_queue_size + 1):
        pipeline.run()
    batches, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_ROUND or batches < 2:
        pipeline.run()
        batches += 1
    time.sleep(pipeline.cpu_queue_size * elapsed / batches)  # its prefetching ends meanwhile
    return batches * BATCH / elapsed


def find_images(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in formats.IMAGE_SUFFIXES
        and not path.name.startswith(SKIPPED)
        and path.is_file()
    )
    if not files:
        raise ValueError(f"{folder} holds no images ({', '.join(formats.IMAGE_SUFFIXES)})")
    return files


def fit_for_dali(path: Path, copy: Path) -> Path:
    """The file itself if DALI is known to decode it rightly, and else a PNG `copy` of it."""
    data = path.read_bytes()
    try:
        header = formats.read_header(data)
        if header.is_ordinary_jpeg and header.orientation == formats.UPRIGHT:
            return path
        pixels = formats.read_image(data, channels=3)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    Image.fromarray(Normalize(0, 1, dtype="uint8")(pixels, ids=0, epoch=0)).save(copy)
    return copy


def first_batch(pipeline: Pipeline) -> list[list[Any]]:
    """For each sample, the decoded image and its parts, as RGB bytes."""
    images, *parts = ([np.array(sample) for sample in batch.as_cpu()] for batch in pipeline.run())
    restored = [
        np.rint(np.stack(x).transpose(0, 2, 3, 1) * STD + MEAN).astype(np.uint8) for x in parts
    ]
    return [list(row) for row in zip(images, *restored, strict=True)]


def run(folder: Path | None, output: Path) -> None:
    files = find_images(folder or PHOTOS)
    sheet.require_writable(output, files)
    with tempfile.TemporaryDirectory() as scratch:
        fit = [fit_for_dali(x, Path(scratch, f"{i}.png")) for i, x in enumerate(files[:MOST_FILES])]
        compare(fit, folder, output)


def compare(files: list[Path], folder: Path | None, output: Path) -> None:
    on_gpu = _install.gpu_is_usable()
    where = "the GPU" if on_gpu else f"the CPU ({_native.active_isa()})"
    print(f"{len(files)} images on {where}: decode, spline, gamma, whole and 2x2 tiles, normalise")

    ours, theirs = build(files, with_augfuse, on_gpu), build(files, with_python, on_gpu)
    try:
        rows, their_rows = first_batch(ours), first_batch(theirs)
        speeds = [[images_per_second(each) for each in (ours, theirs)] for _ in range(ROUNDS)]
    except RuntimeError as error:
        raise ValueError(f"the pipeline failed on {folder or PHOTOS}: {error}") from None
    fast, slow = np.median(speeds, axis=0)
    ours_parts, their_parts = (np.array([row[1:] for row in each]) for each in (rows, their_rows))
    difference = np.abs(ours_parts.astype(np.int16) - their_parts).mean()
    print(f"  augfuse        {fast:8.0f} images/s")
    print(f"  PythonFunction {slow:8.0f} images/s")
    print(f"augfuse is {fast / slow:.1f}x as fast; mean pixel difference {difference:.2f} of 255")

    titles = ["before", "after: whole", *(f"tile {index}" for index in range(1, 5))]
    shown = rows[: min(len(files), SHEET_ROWS)]
    sheet.write_sheet(output, titles, [list(map(sheet.cell, row)) for row in shown])
    print(f"Wrote {output}")
