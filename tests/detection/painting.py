"""Scenes whose objects are painted with their own numbers, so that a label shows where it belongs.

Each number has a colour that no blend of others gives over an area. The background is black.
"""

import numpy as np
from matplotlib.path import Path
from scipy import ndimage

CELL = 40
PRESETS = ["yolo", "rtdetr", "ssd", "large_scale_jitter", "detr", "ade20k"]


def colour_of(number):
    return np.array([255 - number, 40 + number * 37 % 200, 40 + number * 91 % 200], np.uint8)


def inside(rings, size):
    """Whether any ring covers each pixel's centre."""
    centres = np.stack(np.meshgrid(*map(np.arange, size[::-1])), -1).reshape(-1, 2) + 0.5
    covered = np.zeros(len(centres), bool)
    for ring in rings:
        covered |= Path(ring).contains_points(centres) if len(ring) > 2 else False
    return covered.reshape(size)


def scene(index, count=None, size=None):
    """Its objects are numbered from 10 * index + 1, and lie apart."""
    rng = np.random.default_rng(index)
    size = size or (CELL * int(rng.integers(2, 4)), CELL * int(rng.integers(2, 4)) + index % 5)
    cells = [(x, y) for y in range(size[0] // CELL) for x in range(size[1] // CELL)]
    count = index % 5 if count is None else count
    centres = (rng.permutation(cells)[:count].reshape(-1, 1, 2) + 0.5) * CELL
    angles = (np.arange(7) + rng.random((count, 1)))[..., None] * 2 * np.pi / 7 - (0, np.pi / 2)
    rings = (centres + rng.uniform(13, 19, (count, 7, 1)) * np.cos(angles)).astype(np.float32)
    numbers = 10 * index + 1 + np.arange(count)
    masks = np.array([inside([ring], size) for ring in rings], np.uint8).reshape(count, *size)
    image, mask = np.zeros((*size, 3), np.uint8), np.zeros(size, np.uint8)
    for number, own in zip(numbers, masks, strict=True):
        image[own == 1], mask[own == 1] = colour_of(number), number
    return {
        "image": image,
        "mask": mask,
        "masks": masks,
        "boxes": np.concatenate([rings.min(1), rings.max(1)], 1),
        "box_labels": numbers,
        "polygons": [[ring] for ring in rings],
        "keypoints": np.dstack(
            [centres + np.float32([[-3, 0], [3, 2]]), np.full((count, 2), 2)]
        ).astype(np.float32),
    }


def columns_of(scenes, names=None):
    return {name: [each[name] for each in scenes] for name in names or scenes[0]}


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def grown(mask, pixels):
    return ndimage.binary_dilation(mask, np.ones((3, 3)), pixels)


def shrunk(mask, pixels):
    return ndimage.binary_erosion(mask, np.ones((3, 3)), pixels)


def _boxed(boxes, size):
    covered = np.zeros(size, bool)
    for left, top, right, bottom in boxes:
        covered[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
    return covered


def assert_labels_land(sample, slack=3):
    """Each label lies on its own object, and each object that shows has its labels.

    slack: how many pixels of an object's rim the recipe may blur.
    """
    image, numbers = sample["image"].astype(int), sample["box_labels"]
    size, is_shown = image.shape[:2], sample["boxes_visible"]
    for name in sample.keys() & {"boxes", "masks", "polygons", "keypoints"}:
        assert len(sample[name]) == len(numbers), name
    for number in {*numbers.tolist(), *(255 - np.unique(image[..., 0])).tolist()} - {255}:
        painted = np.abs(image - colour_of(number)).max(2) == 0
        rows = np.flatnonzero(is_shown & (numbers == number))  # a mosaic may show an image twice
        boxed = _boxed(sample["boxes"][rows], size)
        assert not (shrunk(painted, 1) & ~boxed).any()
        layers = [list(sample["masks"][rows] > 0)] if "masks" in sample else []
        if "polygons" in sample:
            layers.append([inside(sample["polygons"][row], size) for row in rows])
        shapes = [np.any([np.zeros(size, bool), *parts], 0) for parts in layers]
        for shape, parts in zip(shapes, layers, strict=True):
            assert not any((shrunk(part, slack) & ~painted).any() for part in parts)
            assert not (shrunk(painted, 1) & ~grown(shape, 1)).any()
            assert not (shape & ~grown(boxed, 2)).any()
        if "mask" in sample:
            assert (sample["mask"][shrunk(painted, slack)] == number).all()
        points = sample["keypoints"][rows].reshape(-1, 3) if "keypoints" in sample else ()
        for x, y, _ in (point for point in points if point[2]):
            place = min(round(y), size[0] - 1), min(round(x), size[1] - 1)
            assert grown(shapes[0] if shapes else painted, slack)[place]
