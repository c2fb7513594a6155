"""The meaning of a chain, for one HWC image and the (step, parameters) pairs that it drew."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from reference import operators
from reference import values as value_steps

PADDINGS = {"constant": "zeros", "edge": "border", "symmetric": "reflection", "reflect": "mirror"}


@dataclass
class Move:
    """A geometric step: `back` maps its output positions to its input, which has size `frame`."""

    back: Any
    frame: tuple
    size: tuple
    border: str = "border"
    fill: Any = 0.0
    interpolates: bool = False
    kind: str = "bilinear"  # of a resize


def affine_matrix(values, size):
    angle, shear_x, shear_y = np.radians([values[key] for key in ("angle", "shear_x", "shear_y")])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    shears = np.array([[1, 0], [-np.tan(shear_y), 1]]) @ [[1, -np.tan(shear_x)], [0, 1]]
    centre = (np.array(size[::-1]) - 1) / 2
    shift = np.array([values["translate_x"], values["translate_y"]])
    return rotation @ np.diag([values["scale_x"], values["scale_y"]]) @ shears, centre, shift


def square(size):
    return (size, size) if isinstance(size, int) else tuple(size)


def crop(frame, size, left, top, padding_mode="constant", fill=0):
    border = PADDINGS[padding_mode]
    return Move(lambda p: p + np.array([left, top]), frame, size, border, np.array(fill))


def stretch(frame, size, kind):
    def back(p):
        return (p + 0.5) * np.divide(frame, size)[::-1] - 0.5

    return Move(back, frame, size, "resize", kind=kind)


def with_shorter_side(frame, length):
    return tuple(int(length * side / min(frame)) for side in frame)


def perspective(corners, frame):
    """From the moved corners back to the image's, which are given by the edges of pixels."""
    bottom, right = frame[0] - 1, frame[1] - 1
    start, rows = np.array([[0, 0], [right, 0], [right, bottom], [0, bottom]]), []
    for (x, y), (u, v) in zip(corners, start, strict=True):
        rows += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    matrix = np.append(np.linalg.solve(rows, start.ravel()), 1).reshape(3, 3)

    def back(p):
        moved = (p + 0.5) @ matrix[:, :2].T + matrix[:, 2]
        return moved[..., :2] / moved[..., 2:] - 0.5

    return back


def elastic(nodes, spacing, frame):
    """The lattice starts one spacing before the image's edge."""
    shape = np.ceil(np.divide(frame, spacing)).astype(int) + 3

    def back(p):
        at = np.moveaxis(np.clip((p[..., ::-1] + 0.5) / spacing, 0, shape - 3) + 1, -1, 0)
        planes = nodes.T.reshape(2, *shape)
        shifts = [ndimage.map_coordinates(x, at, mode="nearest", prefilter=False) for x in planes]
        return p + np.stack(shifts, -1)

    return back


def quarter_turn(frame):
    return Move(lambda p: p[..., ::-1] * [-1, 1] + [frame[1] - 1, 0], frame, frame[::-1])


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
        case "RandomElastic":
            back = elastic(values["nodes"], step.spacing, frame)
        case "RandomPerspective":
            back = perspective(values["corners"], frame)
            return [Move(back, frame, frame, "zeros", np.array(step.fill), True)]
        case "RandomRotate90":
            return [quarter_turn(frame[:: (-1) ** i]) for i in range(int(values["turns"]))]
        case "RandomCrop" | "CentralCrop":
            corner = values["left"], values["top"]
            return [crop(frame, square(step.size), *corner, step.padding_mode, step.fill)]
        case "Pad":
            left, top, right, bottom = np.resize(step.padding, 4)
            size = frame[0] + top + bottom, frame[1] + left + right
            return [crop(frame, size, -left, -top, step.padding_mode, step.fill)]
        case "Letterbox":
            size = square(step.size)
            inner = tuple(round(side * min(np.divide(size, frame))) for side in frame)
            top, left = np.subtract(size, inner) // 2
            resized = stretch(frame, inner, step.interpolation)
            return [resized, crop(inner, size, -left, -top, fill=step.fill)]
        case "RandomResize":
            return [stretch(frame, with_shorter_side(frame, values["size"]), step.interpolation)]
        case "CenterCrop":
            size = square(step.size)
            top, left = (
                round((a - b) / 2) if a >= b else -((b - a) // 2)
                for a, b in zip(frame, size, strict=True)
            )
            return [crop(frame, size, left, top)]
        case "Resize":
            size = with_shorter_side(frame, step.size) if isinstance(step.size, int) else step.size
            return [stretch(frame, size, step.interpolation)]
        case "RandomResizedCrop" | "CentralResizedCrop":
            size = int(values["height"]), int(values["width"])
            return [
                crop(frame, size, values["left"], values["top"]),
                stretch(size, square(step.size), step.interpolation),
            ]
        case _:
            return []
    border = "zeros" if step.padding_mode == "fill" else step.padding_mode
    return [Move(back, frame, frame, border, np.array(step.fill_value or 0), True)]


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
    if move.border == "mirror":
        last = extent - 1
        positions = last - np.abs(positions % np.maximum(2 * last, 1) - last)
    inside = positions if move.border == "wrap" else np.clip(positions, 0, extent - 1)
    return inside, np.abs(positions - inside) * (move.border == "zeros")


def sample_once(image, run):
    # Whole-pixel moves that come first are exact, so they can be made beforehand.
    while run and not run[0].interpolates:
        positions, outside = _confine(run[0], run[0].back(operators.pixel_grid(run[0].size)))
        x, y = np.moveaxis(np.rint(positions).astype(int), -1, 0)
        image = np.where(outside.any(-1, keepdims=True), run[0].fill, image[y, x])
        run = run[1:]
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
    if (changed := value_steps.change(step, values, image / white)) is not None:
        return changed * white
    image = image.copy()
    for left, top, right, bottom in np.array(values.get("blocks", []), int):
        image[top:bottom, left:right] = getattr(step, "fill", getattr(step, "value", 0))
    return image


def augment(image, drawn, white=None, opening=None):
    """`opening` is the recipe's first step. Normalize and GridSplit are left to the caller."""
    dtype, white = image.dtype, white or operators.white(image.dtype)
    image, run = image.astype(np.float64), []
    for step, values in drawn:
        added = moves(step, values, run[-1].size if run else image.shape[:2])
        if not added:
            image, run = tone(step, values, sample_once(image, run), white), []
        for move in added:
            if move.border != "resize":
                run.append(move)
                continue
            image, run = operators.resize(sample_once(image, run), move.size, move.kind), []
            if step is opening and dtype.kind == "f":
                image = image.astype(dtype).astype(float)
            elif dtype.kind != "f" and (step is opening or move.kind == "bicubic"):
                image = np.rint(image).clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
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
