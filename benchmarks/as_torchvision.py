"""torchvision's own functions for a step, with the parameters that augfuse drew."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional as tv

from augfuse.transforms.policies import OPERATIONS

MODES = {mode.name.lower(): mode for mode in v2.InterpolationMode}
JITTERS = ("brightness", "contrast", "saturation", "hue")
Function = Callable[[torch.Tensor], torch.Tensor]


def _as_list(value: Any) -> list[Any]:
    return np.ravel(0 if value is None else value).tolist()


def _resize(image: torch.Tensor, size: Any, step: Any, **options: Any) -> torch.Tensor:
    mode = "nearest_exact" if step.interpolation == "nearest" else step.interpolation
    return tv.resize(image, size and _as_list(size), MODES[mode], **options)


def _operation(image: torch.Tensor, name: str, amount: float, step: Any) -> torch.Tensor:
    """One of a policy's, by the policy's own method."""
    magnitude = amount - 1 if name in ("Brightness", "Color", "Contrast", "Sharpness") else amount
    fill = {"others": step.fill and _as_list(step.fill)}
    return v2.RandAugment()._apply_image_or_video_transform(
        image, name, magnitude, MODES[step.interpolation], fill
    )


def _policy(step: Any, values: dict[str, Any], image: torch.Tensor) -> torch.Tensor:
    for index, amount in values["operations"].tolist():
        image = _operation(image, OPERATIONS[int(index)], amount, step)
    return image


def _jitter(values: dict[str, Any], image: torch.Tensor) -> torch.Tensor:
    for name in (JITTERS[int(index)] for index in values["order"][0]):
        if name in values:
            image = getattr(tv, f"adjust_{name}")(image, values[name])
    return image


def _padded_crop(step: Any, values: dict[str, Any], image: torch.Tensor) -> torch.Tensor:
    (height, width), (rows, cols) = np.broadcast_to(step.size, 2).tolist(), image.shape[-2:]
    left, top = int(values["left"]), int(values["top"])
    margins = [max(x, 0) for x in (-left, -top, left + width - cols, top + height - rows)]
    if any(margins):
        image = tv.pad(image, margins, _as_list(step.fill), step.padding_mode)
    return tv.crop(image, max(top, 0), max(left, 0), height, width).clone()


def _letterbox(step: Any, image: torch.Tensor) -> torch.Tensor:
    size = np.broadcast_to(step.size, 2)
    inner = np.rint(min(size / image.shape[-2:]) * np.array(image.shape[-2:])).astype(int)
    rows, cols = (size - inner).tolist()
    margins = [cols // 2, rows // 2, math.ceil(cols / 2), math.ceil(rows / 2)]
    return tv.pad(_resize(image, inner.tolist(), step), margins, _as_list(step.fill))


def _erased(step: Any, values: dict[str, Any], image: torch.Tensor) -> torch.Tensor:
    for left, top, right, bottom in np.array(values.get("blocks", []), int).tolist():
        fill = torch.tensor(step.value).reshape(-1, 1, 1)
        image = tv.erase(image, top, left, bottom - top, right - left, fill)
    return image


def _in_perspective(step: Any, values: dict[str, Any], image: torch.Tensor) -> torch.Tensor:
    bottom, right = (side - 1 for side in image.shape[-2:])
    start, end = [[0, 0], [right, 0], [right, bottom], [0, bottom]], values["corners"].tolist()
    fill = _as_list(step.fill) if step.fill else None
    return tv.perspective(image, start, end, MODES[step.interpolation], fill)


def _low_resolution(scale: float, image: torch.Tensor) -> torch.Tensor:
    size = list(image.shape[-2:])
    return tv.resize(tv.resize(image, [round(scale * side) for side in size]), size)


def function_for(step: Any, values: dict[str, Any]) -> Function | None:
    """Of one CHW tensor. None for a step that torchvision cannot be made to do."""
    functions: dict[str, Function] = {
        "ColorJitter": lambda x: _jitter(values, x),
        "Grayscale": lambda x: tv.rgb_to_grayscale(x, step.num_output_channels).contiguous(),
        "RandomGrayscale": lambda x: tv.rgb_to_grayscale(x, len(x)).contiguous(),
        "RandomInvert": tv.invert,
        "RandomSolarize": lambda x: tv.solarize(x, step.threshold),
        "RandomPosterize": lambda x: tv.posterize(x, step.bits),
        "RandomAutocontrast": tv.autocontrast,
        "RandomEqualize": tv.equalize,
        "GaussianBlur": lambda x: tv.gaussian_blur(
            x, np.broadcast_to(step.kernel_size, 2).tolist(), values["sigma"]
        ),
        "RandomAdjustSharpness": lambda x: tv.adjust_sharpness(x, step.sharpness_factor),
        "RandomLowResolution": lambda x: _low_resolution(values["scale"], x),
        "GaussianNoise": lambda x: tv.gaussian_noise(x, step.mean, step.sigma, step.clip),
        "RandomErasing": lambda x: _erased(step, values, x),
        "RandomCrop": lambda x: _padded_crop(step, values, x),
        "Pad": lambda x: tv.pad(x, _as_list(step.padding), _as_list(step.fill), step.padding_mode),
        "Resize": lambda x: _resize(x, step.size, step, max_size=step.max_size),
        "RandomResize": lambda x: _resize(x, int(values["size"]), step),
        "Letterbox": lambda x: _letterbox(step, x),
        "RandomPerspective": lambda x: _in_perspective(step, values, x),
        "RandomRotate90": lambda x: x.rot90(int(values["turns"]), (-2, -1)).contiguous(),
        "RandAugment": lambda x: _policy(step, values, x),
        "TrivialAugmentWide": lambda x: _policy(step, values, x),
        "Window": lambda x: x.sub(float(step.low)).div_(step.high - step.low).clamp_(0, 1),
        "CenterCrop": lambda x: tv.center_crop(x, _as_list(step.size)),
    }
    return functions.get(type(step).__name__)
