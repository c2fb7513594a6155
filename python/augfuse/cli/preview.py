"""`augfuse preview`: a contact sheet of a recipe's random draws."""

import importlib
import math
import os
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from augfuse import formats, presets
from augfuse.cli import overlays, sheet, slices
from augfuse.cli.opening import open_source
from augfuse.sources.base import Source
from augfuse.sources.wrappers import fitted
from augfuse.transforms import Compose, CutMix, MixUp, Step, Window, standard_recipe
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.groups import Group, walk
from augfuse.transforms.output import OutputStep
from augfuse.transforms.policies import OPERATIONS

COLUMNS = 5
SHOWN = ("image", "mask", "masks", "boxes", "box_labels", "keypoints", "polygons", "rotated_boxes")
PARTNERS = 3
Sample = dict[str, Any]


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


def _is_image(path: Path) -> bool:
    if path.suffix.lower() in formats.IMAGE_SUFFIXES or not path.is_file():
        return path.suffix.lower() in formats.IMAGE_SUFFIXES and not path.is_dir()
    with path.open("rb") as file:  # scans often have no extension
        return formats.starts_as_image(file.read(256))


def _read_image(path: Path) -> Sample:
    try:
        return {"image": formats.read_image(path.read_bytes(), channels=3)}
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_sample(source: Source, index: int, exif: Any) -> Sample:
    """As the loader gives it. Of a clip, the first frame."""
    from augfuse.loader import Loader

    options: dict[str, Any] = {"framework": "numpy", "rank": 0, "world_size": 1, "exif": exif}
    (batch,) = Loader(source, sampler=[index], **options)
    sample = {name: batch[name][0] for name in SHOWN if name in batch}
    if sample["image"].ndim == 4:
        return {"image": sample["image"][0]}
    return sample


def _levels(pixels: Any) -> tuple[float, float]:
    """A black and a white under which it can be seen: a 12-bit scan uses little of its type."""
    least, most = float(np.nanmin(pixels)), float(np.nanmax(pixels))
    if pixels.dtype.kind == "u":
        return 0, max(2 ** int(most).bit_length() - 1, 255)
    return (0, 1) if least >= 0 and most <= 1 else (min(least, 0), max(most, 1))


def _caption(recipe: Compose, sample: Sample, index: int, epoch: int) -> str:
    if recipe.program.draws_mosaic and (recipe.program.reads_boxes or recipe.program.reads_mask):
        return f"epoch {epoch}"
    names, size = [], sample["image"].shape[:2]
    for step, parameters in recipe.draws(size, ids=[index], epoch=epoch, labels=sample)[0]:
        if "operations" in parameters:
            names += [OPERATIONS[int(number)] for number, _ in parameters["operations"]]
        elif not isinstance(step, Group):
            names.append(type(step).__name__.removeprefix("Random"))
    return ", ".join(names) or "nothing drawn"


def _for_pictures(recipe: Compose, has_objects: bool) -> Compose:
    """Without the steps whose result is no picture, and those that mix only classes."""
    left_out = (OutputStep, CutMix) if has_objects else (OutputStep, CutMix, MixUp)
    return recipe.changed(lambda step: None if isinstance(step, left_out) else step)


def _with_stand_ins(sample: Sample, recipe: Compose) -> Sample:
    """A bare image gets the labels that the recipe needs: one object in its middle."""
    program, size = recipe.program, np.array(sample["image"].shape[:2])
    (top, left), (bottom, right) = size // 4, size - size // 4
    mask = np.zeros(size, np.uint8)
    mask[top:bottom, left:right] = 1
    corner = {"xyxy": [left, top, right, bottom], "xywh": [left, top, right - left, bottom - top]}
    box = corner.get(
        recipe.field_box_format, [size[1] / 2, size[0] / 2, right - left, bottom - top]
    )
    labels = {
        "boxes": (program.reads_boxes, np.array([box], np.float32)),
        "mask": (program.reads_mask, mask),
        "masks": (program.pastes, mask[None]),
    }
    return sample | {name: value for name, (is_needed, value) in labels.items() if is_needed}


class Previewer:
    """Draws samples before and after a recipe."""

    def __init__(self, recipe: Compose, fits_levels: bool = False) -> None:
        self._grid, self._fits_levels = recipe.program.grid, fits_levels
        self._given, self.recipe = recipe, _for_pictures(recipe, has_objects=False)

    @property
    def needs_partners(self) -> bool:
        return self._given.program.draws_mosaic or self._given.program.mixes

    def _prepared(self, sample: Sample) -> tuple[Compose, Sample, tuple[float, float]]:
        """The recipe, its input, and the black and white of that."""
        has_objects = not sample.keys() <= {"image", "mask"}
        recipe, pixels = _for_pictures(self._given, has_objects), sample["image"]
        black, white = _levels(pixels)
        if recipe.max_value is None:
            is_fitted = self._fits_levels and pixels.dtype != np.uint8
            fitted = recipe.changed(min_value=black, max_value=white) if is_fitted else recipe
            return fitted, sample, (black, white)
        black, white = recipe.min_value or 0, recipe.max_value
        if pixels.dtype == np.uint8:  # a photo stands in for a scan
            sample = sample | {"image": black + pixels * np.float32((white - black) / 255)}
        return recipe, sample, (black, white)

    def original(self, sample: Sample, caption: str) -> Any:
        _, sample, levels = self._prepared(sample)
        return sheet.captioned(overlays.picture(sample, levels, sheet.CELL), caption)

    def draws(
        self, sample: Sample, index: int, epoch: int, partners: list[Sample]
    ) -> Iterator[Any]:
        """A cell for each view."""
        recipe, sample, levels = self._prepared(sample)
        for view in recipe.views or [recipe]:
            has_window = any(isinstance(step, Window) for step in walk(view))
            if self.needs_partners:
                batch = [sample, *(self._prepared(partner)[1] for partner in partners)]
                columns = {name: [each[name] for each in batch] for name in sample}
                ids = [index, *range(-len(partners), 0)]
                drawn = {name: x[0] for name, x in view(columns, ids=ids, epoch=epoch).items()}
            else:
                drawn = view(sample, ids=index, epoch=epoch)
            picture = overlays.picture(drawn, (0, 1) if has_window else levels, sheet.CELL)
            if self._grid:
                overlays.draw_grid(picture, *self._grid[:2])
            yield sheet.captioned(picture, _caption(view, sample, index, epoch))


def _cells_of_image(previewer: Previewer, path: Path, count: int, epoch: int) -> list[Any]:
    sample = _with_stand_ins(_read_image(path), previewer.recipe)
    partners = [sample] * PARTNERS
    draws = (cell for i in range(count) for cell in previewer.draws(sample, i, epoch, partners))
    return [previewer.original(sample, "original"), *islice(draws, count)]


def _cells_of_source(
    previewer: Previewer, source: Source, count: int, epoch: int, exif: Any
) -> list[Any]:
    """A row for each of a few samples from all over it, with its draws in successive epochs."""
    rows, cells = min(math.ceil(count / (COLUMNS - 1)), len(source)), []
    for index in np.linspace(0, len(source) - 1, rows).astype(int).tolist():
        if source.gives_volumes:
            epochs = range(epoch, epoch + COLUMNS - 1)
            cells += slices.row_of(previewer.recipe, source[index], index, epochs)
            continue
        sample = _read_sample(source, index, exif)
        epochs = range(epoch, epoch + COLUMNS)
        others = range(index + 1, index + 1 + PARTNERS) if previewer.needs_partners else ()
        partners = [_read_sample(source, other % len(source), exif) for other in others]
        draws = (cell for each in epochs for cell in previewer.draws(sample, index, each, partners))
        cells += [previewer.original(sample, f"sample {index}"), *islice(draws, COLUMNS - 1)]
    return cells


def run(
    source: Path | str,
    recipe: str | None,
    preset: str | None,
    output: Path,
    count: int,
    epoch: int,
    exif: Any,
    **options: Any,
) -> None:
    if not 1 <= count <= 400:
        raise ValueError(f"--count must be from 1 to 400, but is {count}")
    steps = standard_recipe()
    if recipe or preset:
        steps = load_recipe(recipe) if recipe else getattr(presets, str(preset))()
    if isinstance(source, Path) and _is_image(source):
        if steps.program.takes_volumes:
            raise ValueError(f"the recipe is for volumes, but {source} is a flat image")
        sheet.require_writable(output, [source])
        previewer = Previewer(steps, fits_levels=not recipe)
        cells = _cells_of_image(previewer, source, count, epoch)
    else:
        samples = open_source(source, steps.program.takes_volumes, **options)
        sheet.require_writable(output, map(Path, samples.files()))
        if samples.gives_volumes and not (recipe or preset):
            steps = presets.nnunet(np.minimum(samples[0]["image"].shape[1:], 128))
        previewer = Previewer(fitted(steps, samples), not recipe)
        cells = _cells_of_source(previewer, samples, count, epoch, exif)

    previewer.recipe.explain()
    rows = [cells[start : start + COLUMNS] for start in range(0, len(cells), COLUMNS)]
    sheet.write_sheet(output, ["original, then draws"], rows)
    print(f"Wrote {output}")
