"""Steps that change values, on one float64 HWC image that runs from 0 to 1."""

import colorsys

import numpy as np
from scipy import ndimage

from reference import operators


def grey(image):
    return image if image.shape[2] == 1 else image @ [[0.2989], [0.587], [0.114]]


def away_from(base, image, factor):
    return np.clip(base + factor * (image - base), 0, 1)


def in_hsv(image, turn=0.0, saturation=1.0, value=1.0):
    if image.shape[2] == 1:
        return np.minimum(image * value, 1)
    h, s, v = np.vectorize(colorsys.rgb_to_hsv)(*np.moveaxis(image, -1, 0))
    changed = (h + turn) % 1, np.minimum(s * saturation, 1), np.minimum(v * value, 1)
    return np.stack(np.vectorize(colorsys.hsv_to_rgb)(*changed), -1)


JITTERS = {
    "brightness": lambda image, factor: away_from(0, image, factor),
    "contrast": lambda image, factor: away_from(grey(image).mean(), image, factor),
    "saturation": lambda image, factor: away_from(grey(image), image, factor),
    "hue": in_hsv,
}


def blur(image, kernel_size, sigma):
    for axis, taps in zip((1, 0), np.broadcast_to(kernel_size, 2), strict=True):
        weights = np.exp(-0.5 * ((np.arange(taps) - taps // 2) / sigma) ** 2)
        image = ndimage.correlate1d(image, weights / weights.sum(), axis, mode="mirror")
    return image


def sharpen(image, factor):
    smooth = ndimage.correlate(image, np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]])[..., None] / 13)
    result = np.clip(image, 0, 1)
    result[1:-1, 1:-1] = away_from(smooth, image, factor)[1:-1, 1:-1]
    return result


def autocontrast(image):
    least, most = image.min((0, 1)), image.max((0, 1))
    return np.where(most > least, (image - least) / np.maximum(most - least, 1e-300), image)


def change(step, values, image):
    """None for any other step. Those that jump from one value to another are not here."""
    match type(step).__name__:
        case "ColorJitter":
            for name in (list(JITTERS)[int(index)] for index in values["order"][0]):
                image = JITTERS[name](image, values[name]) if name in values else image
            return image
        case "RandomHsv":
            return in_hsv(image, values["hue"], values["saturation"], values["value"])
        case "RandomGrayscale":
            return grey(image).repeat(image.shape[2], 2)
        case "Grayscale":
            return grey(image).repeat(step.num_output_channels, 2)
        case "RandomInvert":
            return 1 - image
        case "RandomAutocontrast":
            return autocontrast(image)
        case "GaussianBlur":
            return blur(image, step.kernel_size, values["sigma"])
        case "RandomAdjustSharpness":
            return sharpen(image, step.sharpness_factor)
        case "RandomLowResolution":
            low = [max(round(values["scale"] * side), 1) for side in image.shape[:2]]
            return operators.resize(operators.resize(image, low), image.shape[:2])
    return None
