"""`augfuse preview`: a contact sheet of a recipe's random draws."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from augfuse import formats
from augfuse.cli import sheet
from augfuse.transforms import Compose, Step, standard_recipe
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import OutputStep

COLUMNS = 5


def load_recipe(reference: str) -> Compose:
    module, _, name = reference.rpartition(":")
    if not module:
        raise ValueError(f"--recipe must be module:name, but is {reference!r}")
    path = Path(module)
    sys.path.insert(0, os.fspath(path.parent))
    found = getattr(importlib.import_module(path.name.removesuffix(".py")), name, None)
    if found is None:
        raise ValueError(f"{module} has no recipe named {name}")
    found = getattr(found, "recipe", found)  # an Augment module
    if not isinstance(found, (Step, list, tuple)):
        raise ValueError(
            f"{reference} is a {type(found).__name__}, not a recipe, a list of steps or an Augment"
        )
    return as_recipe(found)


def read_image(path: Path) -> Any:
    try:
        return formats.read_image(path.read_bytes(), channels=3)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def run(image: Path, recipe: str | None, output: Path, count: int, epoch: int) -> None:
    if not 1 <= count <= 400:
        raise ValueError(f"--count must be from 1 to 400, but is {count}")
    sheet.require_writable(output, [image])
    # Without Normalize and GridSplit, whose results are not one picture.
    steps = (load_recipe(recipe) if recipe else standard_recipe()).changed(
        lambda step: None if isinstance(step, OutputStep) else step
    )
    pixels = read_image(image)
    white = steps.max_value
    if pixels.dtype == np.uint8 and white:
        pixels = pixels * np.float32(white / 255)
    if pixels.dtype.kind == "f" and not white and pixels.max() > 1:
        raise ValueError(f"{image} has floats above 1; give the recipe their white as max_value")
    to_bytes = 255 / (white or (1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max))

    steps.explain()
    cells = []
    for index in range(-1, count):
        drawn = pixels if index < 0 else steps(pixels, ids=index, epoch=epoch)
        cells.append(sheet.cell(np.rint(drawn * to_bytes).clip(0, 255).astype(np.uint8)))
    rows = [cells[start : start + COLUMNS] for start in range(0, len(cells), COLUMNS)]
    sheet.write_sheet(output, ["original, then draws"], rows)
    print(f"Wrote {output}")
