"""A sample as a picture, with its labels drawn over it."""

import colorsys
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from augfuse.transforms import Compose, Resize

GOLDEN_TURN = 0.618034  # hues this far apart stay distinct however many there are
MASK_OPACITY, POINT_RADIUS = 0.45, 2.5


def _colour(number: float) -> tuple[int, ...]:
    hue = (float(number) * GOLDEN_TURN + 0.3) % 1
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.9, 1))


def _tint(pixels: Any, where: Any, number: float) -> None:
    pixels[where] += MASK_OPACITY * (_colour(number) - pixels[where])


def _tinted(pixels: Any, sample: dict[str, Any]) -> Any:
    """Each class but 0 has a colour, as has each instance."""
    if "mask" in sample:
        bands = np.atleast_3d(sample["mask"])
        classes = bands @ 256.0 ** np.arange(bands.shape[2])[::-1].clip(max=2)
        for number in np.unique(classes[classes != 0]):
            _tint(pixels, classes == number, number)
    for number, instance in enumerate(sample.get("masks", ())):
        _tint(pixels, instance != 0, number)
    return pixels


def _visible(sample: dict[str, Any], name: str, scale: Any) -> Any:
    """The place of each visible row, and the row's coordinates in the picture."""
    rows = np.asarray(sample.get(name, np.zeros((0, 4))), float)
    shown = sample.get(f"{name}_visible", np.isfinite(rows).all(-1))
    if name == "boxes":
        rows = rows * np.tile(scale, 2)
    else:
        shown = shown & (rows[..., 2:] > 0).all(-1)
        rows = (rows[..., :2] + 0.5) * scale
    return zip(np.argwhere(shown)[:, -1], rows[shown].tolist(), strict=True)


def _rings(sample: dict[str, Any]) -> Iterator[tuple[int, Any]]:
    """Of each visible polygon and rotated box, with its place."""
    for name in ("polygons", "rotated_boxes"):
        for place, shape in enumerate(sample.get(name, ())):
            if f"{name}_visible" not in sample or sample[f"{name}_visible"][place]:
                rings = shape if isinstance(shape, list) else [shape]
                yield from ((place, ring.reshape(-1, 2)) for ring in rings if len(ring))


def picture(sample: dict[str, Any], levels: tuple[float, float], side: int) -> Image.Image:
    """Its longer side is `side`. `levels` are the values to show as black and white."""
    size = np.array(sample["image"].shape[:2])
    fitted = np.maximum(np.rint(size * side / size.max()), 1).astype(int)
    planes = {name: sample[name] for name in ("image", "mask", "masks") if name in sample}
    planes["image"] = np.nan_to_num(planes["image"].astype(np.float32))
    small = Compose([Resize(fitted)], roles={"masks": "mask"})(planes)
    (black, white), scale = levels, (fitted / size)[::-1]
    pixels = ((small["image"] - black) * (255 / (white - black))).clip(0, 255)
    pixels = np.broadcast_to(pixels, (*fitted, 3)).copy()

    result = Image.fromarray(np.rint(_tinted(pixels, small)).astype(np.uint8))
    pen = ImageDraw.Draw(result)
    for place, (left, top, right, bottom) in _visible(sample, "boxes", scale):
        colour = _colour(sample["box_labels"][place] if "box_labels" in sample else 0)
        corner = max(left, right - 1), max(top, bottom - 1)
        pen.rectangle((left, top, *corner), outline=colour, width=2)
    for place, ring in _rings(sample):
        colour = _colour(sample["box_labels"][place] if "box_labels" in sample else 0)
        pen.line((np.concatenate([ring, ring[:1]]) * scale).ravel().tolist(), colour, 1)
    for place, centre in _visible(sample, "keypoints", scale):
        pen.circle(centre, POINT_RADIUS, fill=_colour(place), outline="black")
    return result


def draw_grid(picture: Image.Image, rows: int, cols: int) -> None:
    pen, (width, height) = ImageDraw.Draw(picture), picture.size
    for row in range(1, rows):
        pen.line((0, row * height // rows, width, row * height // rows), "white", 3)
    for col in range(1, cols):
        pen.line((col * width // cols, 0, col * width // cols, height), "white", 3)
