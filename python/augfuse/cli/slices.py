"""`augfuse preview` for volumes: three slices through the middle of each draw."""

from typing import Any

import numpy as np
from PIL import Image

from augfuse.cli import overlays, sheet
from augfuse.transforms import Compose


def picture(sample: dict[str, Any]) -> Image.Image:
    """Across the depth, the height and the width of the first channel, to scale."""
    volume, half = sample["image"][0], sheet.CELL // 2
    spacing = np.asarray(sample.get("spacing", np.ones(3)), float)
    pixels = spacing * (half - 2) / (spacing * volume.shape).max()
    least, most = np.percentile(np.nan_to_num(volume[::2, ::2, ::2]), (0.5, 99.5))
    result = Image.new("RGB", (sheet.CELL, sheet.CELL), "white")
    for axis, corner in enumerate([(0, 0), (0, half), (half, 0)]):
        picks = [
            [length // 2] if other == axis else (np.arange(0.5, max(length * each, 1)) / each)
            for other, (length, each) in enumerate(zip(volume.shape, pixels, strict=True))
        ]
        at = np.ix_(
            *(np.minimum(x, n - 1).astype(int) for x, n in zip(picks, volume.shape, strict=True))
        )
        plane = {"image": volume[at].squeeze(axis)[..., None]}
        if "mask" in sample:
            plane["mask"] = np.maximum(sample["mask"][at].squeeze(axis), 0)
        side = max(plane["image"].shape)
        result.paste(overlays.picture(plane, (least, max(most, least + 1e-6)), side), corner)
    return result


def row_of(recipe: Compose, sample: dict[str, Any], index: int, epochs: range) -> list[Image.Image]:
    """The sample, and its draws in those epochs."""
    cells, size = [sheet.captioned(picture(sample), f"sample {index}")], sample["image"].shape
    if recipe.program.reads_mask:
        sample = {"mask": np.zeros(size[1:], np.uint8)} | sample
    for epoch in epochs:
        for view in recipe.views or [recipe]:
            steps = view.draws(size, ids=[index], epoch=epoch, labels=sample)[0]
            names = dict.fromkeys(type(step).__name__.removeprefix("Random") for step, _ in steps)
            drawn = picture(view(sample, ids=index, epoch=epoch))
            cells.append(sheet.captioned(drawn, ", ".join(names) or "nothing drawn"))
    return cells[: 1 + len(epochs)]
