"""The meaning of a chain, for one HWC image and the (step, parameters) pairs that it drew."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from reference import operators


@dataclass
class Move:
    """A geometric step: `back` maps its output positions to its input, which has size `frame`."""

    back: Any
    frame: tuple
    size: tuple
    border: str = "border"
    fill: float = 0.0
    interpolates: bool = False


def affine_matrix(values, size):
    angle, shear_x, shear_y = np.radians([values[key] for key in ("angle", "shear_x", "shear_y")])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shears = np.array([[1, 0], [-np.tan(shear_y), 1]]) @ [[1, -np.tan(shear_x)], [0, 1]]
    centre = (np.array(size[::-1]) - 1) / 2
    shift = np.array([values["translate_x"], values["translate_y"]])
    return rotation @ np.diag([values["scale_x"], values["scale_y"]]) @ shears, centre, shift


def square(size):
    return (size, size) if isinstance(size, int) else tuple(size)


def crop(frame, size, left, top):
    return Move(lambda p: p + np.array([left, top]), frame, size, "zeros")


def stretch(frame, size):
    return Move(lambda p: (p + 0.5) * np.divide(frame, size)[::-1] - 0.5, frame, size, "resize")


def moves(step, values, frame):
    """The step's geometry, if it has any."""
    extent = np.array(frame[::-1])
    match type(step).__name__:
        case "RandomHorizontalFlip":
            return [Move(lambda p: p * [-1, 1] + [frame[1] - 1, 0], frame, frame)]
        case "RandomVerticalFlip":
            return [Move(lambda p: p * [1, -1] + [0, frame[0] - 1], frame, frame)]
        case "RandomRoll":
            shift = [values["shift_x"], values["shift_y"]]
            return [Move(lambda p: (p - shift + 0.5) % extent - 0.5, frame, frame, "wrap")]
        case "RandomAffine":
            matrix, centre, shift = affine_matrix(values, frame)

            def back(p):
                return (p - centre - shift) @ np.linalg.inv(matrix).T + centre
        case "RandomThinPlateSpline":

            def back(p):
                normalized = operators.to_normalized(p, frame)
                return operators.to_pixels(
                    operators.spline(values["src"], values["dst"], normalized), frame
                )
        case "CenterCrop":
            size = square(step.size)
            top, left = (
                round((a - b) / 2) if a >= b else -((b - a) // 2)
                for a, b in zip(frame, size, strict=True)
            )
            return [crop(frame, size, left, top)]
        case "Resize":
            size = step.size
            if isinstance(size, int):
                size = tuple(int(step.size * side / min(frame)) for side in frame)
            return [stretch(frame, size)]
        case "RandomResizedCrop" | "CentralResizedCrop":
            size = int(values["height"]), int(values["width"])
            return [
                crop(frame, size, values["left"], values["top"]),
                stretch(size, square(step.size)),
            ]
        case _:
            return []
    border = "zeros" if step.padding_mode == "fill" else step.padding_mode
    return [Move(back, frame, frame, border, step.fill_value or 0.0, True)]


def all_moves(drawn, size):
    result = []
    for step, values in drawn:
        result += moves(step, values, result[-1].size if result else size)
    return result


def map_back(run, positions):
    """Through each step's map alone."""
    for move in reversed(run):
        positions = move.back(positions)
    return positions


def _confine(move, positions):
    """Positions inside the move's frame, and how far outside each was beyond a constant border."""
    extent = np.array(move.frame[::-1])
    if move.border == "reflection":
        positions = extent - np.abs((positions + 0.5) % (2 * extent) - extent) - 0.5
    inside = positions if move.border == "wrap" else np.clip(positions, 0, extent - 1)
    return inside, np.abs(positions - inside) * (move.border == "zeros")


def sample_once(image, run):
    # Whole-pixel moves that come first are exact, so they can be made beforehand.
    while run and not run[0].interpolates:
        positions, outside = _confine(run[0], run[0].back(operators.pixel_grid(run[0].size)))
        x, y = np.moveaxis(np.rint(positions).astype(int), -1, 0)
        image, run = image[y, x] * ~outside.any(-1, keepdims=True), run[1:]
    if not run:
        return image
    positions, cover, backdrop = operators.pixel_grid(run[-1].size), 1.0, 0.0
    for move in reversed(run):
        positions, outside = _confine(move, move.back(positions))
        share = np.clip(1 - outside, 0, 1).prod(-1, keepdims=True)
        cover, backdrop = cover * share, backdrop + cover * (1 - share) * move.fill
    return cover * operators.sample(image, positions, border="replicate") + backdrop


def tone(step, values, image, white):
    match type(step).__name__:
        case "RandomGamma":
            return operators.gamma(image, values["gamma"], values["gain"], white)
        case "RandomContrast":
            return np.clip(image * values["contrast"], 0, white)
        case "RandomBrightness":
            return np.clip(image + (values["brightness"] - 1) * white, 0, white)
    image = image.copy()
    for left, top, right, bottom in np.array(values.get("blocks", []), int):
        image[top:bottom, left:right] = step.fill
    return image


def augment(image, drawn, white=None, opening=None):
    """`opening` is the recipe's first step. Normalize and GridSplit are left to the caller."""
    dtype, white = image.dtype, white or operators.white(image.dtype)
    image, run = image.astype(np.float64), []
    for step, values in drawn:
        added = moves(step, values, run[-1].size if run else image.shape[:2])
        if not added:
            image, run = tone(step, values, sample_once(image, run), white), []
        elif added[-1].border != "resize":
            run += added
        else:
            image, run = operators.resize(sample_once(image, run + added[:-1]), added[-1].size), []
            if step is opening:
                image = (np.rint(image) if dtype.kind == "u" else image.astype(dtype)).astype(float)
    return sample_once(image, run)


def mask(labels, drawn, fill=0):
    """Returns the mask, and where a position within `margin` of a pixel's edge leaves it open."""
    run = all_moves(drawn, labels.shape[:2])
    positions = operators.pixel_grid(run[-1].size if run else labels.shape[:2])
    filled = undecided = np.zeros(positions.shape[:2], bool)
    for move in reversed(run):
        positions, outside = _confine(move, move.back(positions))
        filled = filled | (outside > 0.5).any(-1)
        undecided = undecided | (np.abs(outside - 0.5) < 1 / 32).any(-1)
    undecided = undecided | (np.abs(positions % 1 - 0.5) < 1 / 32).any(-1)
    x, y = np.moveaxis(np.floor(positions + 0.5).astype(int) % labels.shape[1::-1], -1, 0)
    result = labels[y, x]
    result[filled] = fill
    return result, undecided
