"""Replays what a recipe drew on a volume, in float64 with SciPy."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation


def blobs(shape, classes, rng, smoothness=3):
    """A smooth volume of (C, D, H, W), and a mask whose classes are its first channel's bands."""
    image = ndimage.gaussian_filter(rng.normal(size=shape), (0, *[smoothness] * 3), mode="wrap")
    image /= image.std() or 1
    bands = np.quantile(image[0], np.linspace(0, 1, classes + 1)[1:-1])
    return image.astype(np.float32), np.digitize(image[0], bands).astype(np.uint8)


def voxels_of(size):
    return np.moveaxis(np.indices(size, float), 0, -1)


def step_back(step, drawn, places, centre, spacing):
    """Where the input of one warp shows these places of its output."""
    if "waves" in drawn:
        waves = drawn["waves"]
        return places + np.sin(2 * np.pi * (places @ waves[:, :3].T + waves[:, 3])) @ waves[:, 4:]
    if "scale" in drawn:
        return centre + (places - centre) * drawn["scale"] ** (1 if step.of_view else -1)
    angles = [drawn[f"about_{side}"] for side in ("depth", "height", "width")]
    turn = Rotation.from_euler("XYZ", angles, degrees=True).as_matrix()
    return centre + ((places - centre) * spacing) @ turn / spacing


def places_of(draws, size, spacing=(1, 1, 1)):
    """For warps, and perhaps a patch after those that are linear."""
    (last, drawn), centre = draws[-1], (np.array(size) - 1) / 2
    places = voxels_of(size)
    if "corner" in drawn:
        sides, draws = np.broadcast_to(last.size, 3), draws[:-1]
        places = voxels_of(sides) + drawn["corner"][0]
        centre = drawn["corner"][0] + (sides - 1) / 2
    for step, drawn in reversed(draws):
        places = step_back(step, drawn, places, centre, np.array(spacing, float))
    return np.moveaxis(places, -1, 0)


def sampled(channel, places, fill=0.0, mode="grid-constant"):
    return ndimage.map_coordinates(channel.astype(float), places, order=1, mode=mode, cval=fill)


def voted(mask, places, fill=0, mode="grid-constant"):
    """Each class interpolated by itself. Returns the winners, and where they are clear."""
    classes = np.union1d(mask, [fill])
    shares = np.stack([sampled(mask == each, places, each == fill, mode) for each in classes])
    ranked = np.sort(shares, 0)
    second = ranked[-2] if len(classes) > 1 else 0
    return classes[shares.argmax(0)], ranked[-1] - second > 1e-3
