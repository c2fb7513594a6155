"""The steps that are Albumentations', each as the OpenCV calls that it comes down to."""

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import augfuse as af
from benchmarks.steps.task import Peers, Task

Function = Callable[[Any], Any]


def _by_kernel(taps: Any) -> Function:
    """From rows of (x, y, weight)."""
    radius = int(np.abs(taps[:, :2]).max())
    kernel = np.zeros((2 * radius + 1,) * 2, np.float32)
    kernel[taps[:, 1].astype(int) + radius, taps[:, 0].astype(int) + radius] = taps[:, 2]
    return lambda x: cv2.filter2D(x, -1, kernel)


def _defocus(task: Task) -> Function:
    radius = int(task.values["radius"])
    y, x = np.ogrid[-radius - 1 : radius + 2, -radius - 1 : radius + 2]
    disc = cv2.GaussianBlur(
        np.float32(x * x + y * y <= radius**2), (3, 3), task.values["alias_blur"]
    )
    return functools.partial(cv2.filter2D, ddepth=-1, kernel=disc / disc.sum())


def _clahe(task: Task) -> Function:
    equalize = cv2.createCLAHE(task.values["clip_limit"], (8, 8)).apply

    def run(image: Any) -> Any:
        lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
        cv2.insertChannel(equalize(cv2.extractChannel(lab, 0)), lab, 0)
        return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)

    return run


def _jpeg(task: Task) -> Function:
    options = [cv2.IMWRITE_JPEG_QUALITY, int(task.values["quality"])]
    return lambda x: cv2.imdecode(cv2.imencode(".jpg", x, options)[1], cv2.IMREAD_UNCHANGED)


def _hsv_shift(task: Task) -> Function:
    levels, values = np.arange(256), task.values
    saturation = (levels + 255 * values["saturation"]) * (levels > 0)
    curves = (levels + 180 * values["hue"]) % 180, saturation, levels + 255 * values["value"]
    table = np.rint(np.stack(curves, -1)).clip(0, 255).astype(np.uint8)[None]
    return lambda x: cv2.cvtColor(
        cv2.LUT(cv2.cvtColor(x, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB
    )


def _mixing_channels(matrix: Any) -> Function:
    return lambda x: cv2.transform(x, matrix)


def _channel_shift(task: Task) -> Function:
    shifts, gains = task.values["channels"][:3].T
    return _mixing_channels(np.c_[np.diag(gains), shifts * task.white])


def _channel_dropout(task: Task) -> Function:
    kept = [float(channel not in task.values["channels"]) for channel in range(3)]
    return _mixing_channels(np.diag(kept))


def _brightness_contrast(task: Task) -> Function:
    gain, shift = 1 + task.values["contrast"], task.white * task.values["brightness"]
    return lambda x: cv2.addWeighted(x, gain, x, 0, shift)


def _multiplied_by_noise(task: Task) -> Function:
    def run(image: Any) -> Any:
        noise = np.empty(image.shape[:2], np.float32)
        cv2.randu(noise, *task.step.multiplier)
        depth = {1: cv2.CV_8U, 2: cv2.CV_16U, 4: cv2.CV_32F}[image.itemsize]
        return cv2.multiply(image, cv2.merge([noise] * 3), dtype=depth)

    return run


def _output_size(task: Task) -> tuple[int, int]:
    blank = np.zeros(task.size, np.uint8)
    return task.step(blank, ids=0, epoch=0).shape[::-1]  # type: ignore[no-any-return]


def _resized(task: Task) -> Function:
    size, values = _output_size(task), task.values
    top, left = int(values.get("top", 0)), int(values.get("left", 0))
    bottom, right = top + int(values.get("height", 1e9)), left + int(values.get("width", 1e9))
    flag = cv2.INTER_NEAREST_EXACT if task.is_mask else cv2.INTER_LINEAR
    return lambda x: cv2.resize(x[top:bottom, left:right], size, interpolation=flag)


def _padded(task: Task) -> Function:
    columns, rows = np.subtract(_output_size(task), task.size[::-1]).tolist()
    margins = rows // 2, rows - rows // 2, columns // 2, columns - columns // 2
    return lambda x: cv2.copyMakeBorder(x, *margins, cv2.BORDER_CONSTANT)


def _symmetry(task: Task) -> Function:
    turns = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    turn = turns.get(task.values["turns"])
    if not task.values["mirrors"]:
        return np.copy if turn is None else lambda x: cv2.rotate(x, turn)
    return {
        0: lambda x: cv2.flip(x, 1),
        1: cv2.transpose,
        2: lambda x: cv2.flip(x, 0),
        3: lambda x: cv2.flip(cv2.transpose(x), -1),
    }[task.values["turns"]]


def _flag(task: Task) -> int:
    word = getattr(task.step, "resample", None) or task.step.interpolation
    flags = {"bilinear": cv2.INTER_LINEAR, "bicubic": cv2.INTER_CUBIC}
    return cv2.INTER_NEAREST if task.is_mask else flags[word]


def _projected(task: Task) -> Function:
    """The matrix comes from where the step takes four points."""
    corners = np.float32([[1, 1], [3, 1], [3, 3], [1, 3]]) * np.float32(task.size[::-1]) / 4
    moved = task.step(np.zeros(task.size, np.uint8), keypoints=corners, ids=0, epoch=0)["keypoints"]
    matrix, flag = cv2.getPerspectiveTransform(corners, moved), _flag(task)
    if task.name == "Perspective":
        return lambda x: cv2.warpPerspective(x, matrix, task.size[::-1], flags=flag)
    return lambda x: cv2.warpAffine(x, matrix[:2], task.size[::-1], flags=flag)


def remapped(task: Task) -> Peers:
    height, width = task.size
    grid = np.float32(np.stack(np.meshgrid(range(width), range(height)), -1))
    # Where the step leaves the image, the fill takes these below 0.
    positions, flag = af.Compose([task.step])(grid + 2, ids=0, epoch=0) - 2, _flag(task)
    return {"OpenCV, map ready": lambda x: cv2.remap(x, positions, None, flag)}


BENDS = ("RandomElastic", "ElasticTransform", "GridDistortion", "OpticalDistortion")
FUNCTIONS: dict[str, Callable[[Task], Function]] = {
    "BoxBlur": lambda task: functools.partial(cv2.blur, ksize=(task.step.kernel_size,) * 2),
    "MedianBlur": lambda task: functools.partial(cv2.medianBlur, ksize=task.step.kernel_size),
    **dict.fromkeys(("MotionBlur", "Sharpen", "Emboss"), lambda x: _by_kernel(x.values["taps"])),
    "Defocus": _defocus,
    "CLAHE": _clahe,
    "JPEG": _jpeg,
    "RandomHsvShift": _hsv_shift,
    "RandomChannelShift": _channel_shift,
    "ChannelDropout": _channel_dropout,
    "RandomChannelPermutation": lambda task: _mixing_channels(
        np.eye(3)[task.values["channels"][0].astype(int)]
    ),
    "RandomBrightnessContrast": _brightness_contrast,
    "MultiplicativeNoise": _multiplied_by_noise,
    **dict.fromkeys(
        ("LongestMaxSize", "SmallestMaxSize", "RandomScale", "RandomSizedCrop"), _resized
    ),
    "Crop": lambda task: lambda x: x[: task.step.height, : task.step.width].copy(),
    "PadIfNeeded": _padded,
    "Transpose": lambda _: cv2.transpose,
    "RandomDihedral": _symmetry,
    **dict.fromkeys(("Affine", "RandomRotation", "Perspective"), _projected),
}
