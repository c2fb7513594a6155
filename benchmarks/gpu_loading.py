"""Whole epochs from JPEG files to a batch on the GPU, with every core for every contender."""

import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils.data import DataLoader
from torchvision.io import ImageReadMode, decode_jpeg, read_file

import augfuse as af
from augfuse.calls.devices import DaliDecoder
from benchmarks.harness import OURS, Case, Contender, Missing
from benchmarks.jpeg_files import folder_of, jpegs
from benchmarks.ordinary import CROP_FLIP

CORES, STEPS = len(os.sched_getaffinity(0)), 8


def ours(source: af.sources.Source, batch: int, device: str, uses_dali: bool) -> Callable[[], Any]:
    loader = af.Loader(source, batch, CROP_FLIP.ours, device=device)
    with mock.patch.object(DaliDecoder, "is_installed", return_value=uses_dali):
        next(iter(loader))  # which settles its route
    return lambda: [batch["image"].shape for batch in loader]


def _read_end_to_end(paths: list[str]) -> tuple[torch.Tensor, list[int]]:
    """One tensor leaves a worker far sooner than many."""
    files = list(map(read_file, paths))
    return torch.cat(files), list(map(len, files))


def torchvisions(
    source: af.sources.Source, batch: int, device: str, shares_draw: bool
) -> Callable[[], Any]:
    """Workers read the files, and nvJPEG decodes a batch of them in one call."""
    paths = [source.name(index) for index in range(len(source))]
    files = DataLoader(
        paths,
        batch,
        collate_fn=_read_end_to_end,
        num_workers=min(CORES, 4),
        persistent_workers=True,
    )

    def augmented(encoded: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        images = decode_jpeg(list(encoded.split(lengths)), ImageReadMode.RGB, device)
        if shares_draw:
            return CROP_FLIP.torchvision(torch.stack(images))
        return torch.stack(list(map(CROP_FLIP.torchvision, images)))

    return lambda: [augmented(*encoded).shape for encoded in files]


def cases(device: str = "cuda", batch: int = 256) -> Iterator[Case | Missing]:
    if device == "cuda" and not torch.cuda.is_available():
        raise ImportError("there is no GPU")
    with tempfile.TemporaryDirectory() as folder:
        source = folder_of(Path(folder), STEPS * batch, jpegs((375, 500), 4.5))
        contenders = {
            OURS: Contender(ours(source, batch, device, uses_dali=False)),
            "torchvision's GPU decoding, a draw for each image": Contender(
                torchvisions(source, batch, device, shares_draw=False), mark=2
            ),
            "the same with one draw for the batch": Contender(
                torchvisions(source, batch, device, shares_draw=True)
            ),
        }
        if DaliDecoder.is_installed():
            contenders["ours with DALI's decoder"] = Contender(ours(source, batch, device, True))
        else:
            yield Missing("DALI's decoder")
        name = "GPU load 500x375: crop, flip, normalise, with the CPU decoding"
        yield Case(name, len(source), contenders, on_gpu=device == "cuda", draws=3)
