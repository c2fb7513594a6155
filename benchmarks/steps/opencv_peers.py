"""torchvision's steps and our own as OpenCV does them, or Albumentations on top of it."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from albumentations.augmentations.pixel import functional as albumentations

from benchmarks.as_torchvision import JITTERS
from benchmarks.steps import opencv_effects
from benchmarks.steps.task import Peers, Task

Function = Callable[[Any], Any]


def padded_window(task: Task) -> tuple[int, int, int, int]:
    """(top, left, height, width), which may reach beyond the image."""
    if task.name == "RandomCrop":
        return int(task.values["top"]), int(task.values["left"]), task.step.size, task.step.size
    margin, (height, width) = task.step.padding, task.size
    return -margin, -margin, height + 2 * margin, width + 2 * margin


def _cropped(image: Any, top: int, left: int, height: int, width: int) -> Any:
    seen = image[max(top, 0) : top + height, max(left, 0) : left + width]
    above, before = max(-top, 0), max(-left, 0)
    margins = above, height - above - seen.shape[0], before, width - before - seen.shape[1]
    return cv2.copyMakeBorder(seen, *margins, cv2.BORDER_CONSTANT)


def _by_channel(function: Function) -> Function:
    return lambda x: cv2.merge(list(map(function, cv2.split(x)))) if x.ndim == 3 else function(x)


def _jitter(task: Task, image: Any) -> Any:
    for name in (JITTERS[int(index)] for index in task.values["order"][0]):
        image = getattr(albumentations, f"adjust_{name}_torchvision")(image, task.values[name])
    return image


def _hsv(task: Task, image: Any) -> Any:
    levels, values = np.arange(256), task.values
    curves = (
        (levels + 180 * values["hue"]) % 180,
        levels * values["saturation"],
        levels * values["value"],
    )
    table = np.rint(np.stack(curves, -1)).clip(0, 255).astype(np.uint8)[None]
    return cv2.cvtColor(cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)


def _sharpened(factor: float, image: Any) -> Any:
    kernel = np.full((3, 3), (1 - factor) / 13, np.float32)
    kernel[1, 1] = factor + 5 * kernel[0, 0]
    return cv2.filter2D(image, -1, kernel)


def _noisy(task: Task, image: Any) -> Any:
    noise = np.empty(image.shape, np.int16 if image.dtype == np.uint8 else np.float32)
    cv2.randn(noise.reshape(len(image), -1), 0, task.step.sigma * task.white)
    return cv2.add(image, noise, dtype={1: cv2.CV_8U, 2: cv2.CV_16U, 4: cv2.CV_32F}[image.itemsize])


def _low_resolution(scale: float, image: Any) -> Any:
    low = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.resize(low, image.shape[1::-1])


def _letterbox(task: Task, image: Any) -> Any:
    side, shrinks = task.step.size, max(task.size) > task.step.size
    height, width = (round(extent * side / max(task.size)) for extent in task.size)
    flag = cv2.INTER_NEAREST if task.is_mask else cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    resized = cv2.resize(image, (width, height), interpolation=flag)
    return _cropped(resized, -((side - height) // 2), -((side - width) // 2), side, side)


def _perspective(task: Task) -> Peers:
    (height, width), flag = task.size, cv2.INTER_NEAREST if task.is_mask else cv2.INTER_LINEAR
    start = np.float32([[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]])
    matrix = cv2.getPerspectiveTransform(start - 0.5, np.float32(task.values["corners"] - 0.5))
    return {"OpenCV": lambda x: cv2.warpPerspective(x, matrix, (width, height), flags=flag)}


def on_arrays(task: Task) -> Peers:
    step, white = task.step, task.white
    if task.name == "RandomPerspective":
        return _perspective(task)
    if task.name in opencv_effects.BENDS:
        return opencv_effects.remapped(task)
    if task.name in opencv_effects.FUNCTIONS:
        return {"OpenCV": opencv_effects.FUNCTIONS[task.name](task)}
    turns = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    functions: dict[str, Function] = {
        "ColorJitter": lambda x: _jitter(task, x),
        "RandomHsv": lambda x: _hsv(task, x),
        "Grayscale": lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY),
        "RandomGrayscale": lambda x: cv2.cvtColor(
            cv2.cvtColor(x, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB
        ),
        "RandomInvert": lambda x: 1 - x if white == 1 else cv2.bitwise_not(x),
        "RandomSolarize": lambda x: (
            np.where(x >= step.threshold, ~x, x)  # Albumentations gets this type wrong
            if x.dtype == np.uint16
            else albumentations.solarize(x, step.threshold / white)
        ),
        "RandomPosterize": lambda x: x & x.dtype.type(int(white) - (int(white) >> step.bits)),
        "RandomAutocontrast": _by_channel(
            lambda x: cv2.normalize(x, None, 0, white, cv2.NORM_MINMAX)
        ),
        "RandomEqualize": _by_channel(cv2.equalizeHist),
        "GaussianBlur": lambda x: cv2.GaussianBlur(x, (step.kernel_size,) * 2, step.sigma),
        "RandomAdjustSharpness": lambda x: _sharpened(step.sharpness_factor, x),
        "RandomLowResolution": lambda x: _low_resolution(step.scale, x),
        "GaussianNoise": lambda x: _noisy(task, x),
        "RandomCrop": lambda x: _cropped(x, *padded_window(task)),
        "Pad": lambda x: _cropped(x, *padded_window(task)),
        "Letterbox": lambda x: _letterbox(task, x),
        "RandomRotate90": lambda x: cv2.rotate(x, turns[task.values["turns"]]),
        "Window": lambda x: ((x - np.float32(step.low)) / np.float32(step.high - step.low)).clip(
            0, 1
        ),
    }
    if task.name not in functions:
        raise NotImplementedError(f"{task.name} has no peer; add one to {__file__}")
    return {"OpenCV": functions[task.name]}
