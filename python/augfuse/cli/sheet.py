"""Contact sheets."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from augfuse import _install

_install.require("PIL", "A contact sheet", "pillow")

from PIL import Image, ImageDraw, ImageOps  # noqa: E402

CELL, GAP, HEADER = 224, 6, 26


def require_writable(path: Path, inputs: Sequence[Path]) -> None:
    """Fails before the work rather than after it."""
    if path.exists() and any(map(path.samefile, inputs)):
        raise ValueError(f"--output {path} would overwrite an input image")
    if Image.registered_extensions().get(path.suffix.lower()) not in Image.SAVE:
        raise ValueError(f"--output {path} must be an image file, such as sheet.png")
    if not path.parent.is_dir():
        raise ValueError(f"--output {path}: there is no folder {path.parent}")


def cell(pixels: NDArray[Any]) -> Image.Image:
    """Fits a uint8 RGB image to one cell."""
    return ImageOps.pad(Image.fromarray(pixels), (CELL, CELL), color="white")


def write_sheet(path: Path, titles: Sequence[str], rows: Sequence[Sequence[Image.Image]]) -> None:
    """Writes rows of cells under a title for each column."""
    pitch = CELL + GAP
    columns = max(map(len, rows))
    sheet = Image.new("RGB", (GAP + columns * pitch, HEADER + len(rows) * pitch), "white")
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(titles):
        middle = (GAP + column * pitch + CELL // 2, HEADER // 2)
        pen.text(middle, title, fill="black", anchor="mm", font_size=15)
    for row, images in enumerate(rows):
        for column, image in enumerate(images):
            sheet.paste(image, (GAP + column * pitch, HEADER + row * pitch))
    sheet.save(path)
