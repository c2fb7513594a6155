"""Contact sheets."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from augfuse import _install

_install.require("PIL", "A contact sheet", "pillow")

from PIL import Image, ImageDraw, ImageOps  # noqa: E402

CELL, GAP, HEADER = 224, 6, 26
CAPTION_LINES, LINE, LINE_LETTERS = 3, 14, 40


def require_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Fails before the work rather than after it."""
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"--output {path} would overwrite an input image")
    if Image.registered_extensions().get(path.suffix.lower()) not in Image.SAVE:
        raise ValueError(f"--output {path} must be an image file, such as sheet.png")
    if not path.parent.is_dir():
        raise ValueError(f"--output {path}: there is no folder {path.parent}")


def cell(pixels: NDArray[Any]) -> Image.Image:
    """Fits a uint8 RGB image to one cell."""
    return ImageOps.pad(Image.fromarray(pixels), (CELL, CELL), color="white")


def captioned(picture: Image.Image, caption: str) -> Image.Image:
    """A cell with the picture in its middle, and a few lines beneath."""
    result = Image.new("RGB", (CELL, CELL + CAPTION_LINES * LINE), "white")
    result.paste(picture, ((CELL - picture.width) // 2, (CELL - picture.height) // 2))
    lines = textwrap.wrap(caption, LINE_LETTERS, max_lines=CAPTION_LINES, placeholder=" ...")
    for number, line in enumerate(lines):
        place = CELL // 2, CELL + number * LINE
        ImageDraw.Draw(result).text(place, line, fill="black", anchor="ma", font_size=11)
    return result


def write_sheet(path: Path, titles: Sequence[str], rows: Sequence[Sequence[Image.Image]]) -> None:
    """Writes rows of cells under a title for each column."""
    across, down = CELL + GAP, rows[0][0].height + GAP
    columns = max(map(len, rows))
    sheet = Image.new("RGB", (GAP + columns * across, HEADER + len(rows) * down), "white")
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(titles):
        middle = (GAP + column * across + CELL // 2, HEADER // 2)
        pen.text(middle, title, fill="black", anchor="mm", font_size=15)
    for row, images in enumerate(rows):
        for column, image in enumerate(images):
            sheet.paste(image, (GAP + column * across, HEADER + row * down))
    sheet.save(path)
