"""How other libraries do each step, given its parameters.

Each function here returns, for a step, a function by peer. Whatever can be prepared from the
parameters alone, such as a map, is prepared outside the timing. A peer that lacks a type raises,
and is then left out. Keypoints and boxes cost every peer what the simplest step would.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

import albucore
import cv2
import cykooz_resizer as cykooz
import kornia_rs
import numpy as np
import torch
from nvidia.dali import fn, types
from PIL import Image
from torchvision.transforms.v2 import functional as tv

from benchmarks import as_torchvision
from benchmarks.steps import opencv_peers
from benchmarks.steps.task import Peers, Task
from benchmarks.steps.work import MEAN, SIDE, STD, forward_matrix

SQUARE = (SIDE, SIDE)


def _with_cykooz(task: Task) -> Callable[[Any], Any]:
    """It works on buffers of its own; copying the input into one is not timed."""
    depth = {"uint8": "U8", "uint16": "U16", "float32": "F32"}[np.dtype(task.dtype).name]
    kind, resizer = cykooz.PixelType[f"{depth}x3"], cykooz.Resizer()
    algorithm = cykooz.ResizeAlg.convolution(cykooz.FilterType.bilinear)
    sources: dict[int, Any] = {}

    def resize(image: Any) -> Any:
        if (address := image.ctypes.data) not in sources:
            sources[address] = cykooz.ImageData(*image.shape[1::-1], kind, image.tobytes())
        target = cykooz.ImageData(SIDE, SIDE, kind)
        resizer.resize(sources[address], target, cykooz.ResizeOptions(algorithm))
        return np.frombuffer(target.get_buffer(), task.dtype).reshape(SIDE, SIDE, 3)

    return resize


def move_rows(labels: dict[str, Any], size: tuple[int, int]) -> list[Any]:
    """The least that keypoints and boxes need: a scale, a shift, clipping and flags."""
    points = labels["keypoints"] * 0.9 + 1
    moved = [points, ((points >= 0) & (points < size[::-1])).all(1)]
    if "boxes" in labels:
        boxes = (labels["boxes"] * 0.9 + 1).clip(0, size[::-1] * 2)
        moved += [boxes, (boxes[:, 2:] > boxes[:, :2]).all(1)]
    return moved


def _filled(task: Task, image: Any) -> Any:
    for left, top, right, bottom in task.values["blocks"].astype(int).tolist():
        image[top:bottom, left:right] = 0
    return image


def _on_crops(task: Task, peers: Peers, crop: Callable[..., Any]) -> Peers:
    crops = task.crops
    return {
        name: lambda image, peer=peer: [peer(crop(image, *part)) for part in crops]  # type: ignore[misc]
        for name, peer in peers.items()
    }


def _tone_on_arrays(task: Task) -> Peers:
    white, (slope, offset), gamma = task.white, task.line, task.values.get("gamma")
    if task.dtype == np.float32 and gamma:
        return {
            "OpenCV": lambda x: cv2.pow(x, gamma),
            "NumPy": lambda x: np.power(x, np.float32(gamma)),
        }
    if task.dtype == np.float32:
        return {"Albumentations": lambda x: albucore.multiply_add(x, slope, offset)}
    levels = np.arange(white + 1, dtype=np.float32)

    def make_table() -> Any:
        curve = white * (levels / white) ** gamma if gamma else slope * levels + offset
        return np.rint(curve.clip(0, white)).astype(task.dtype)

    # Each draw needs a table of its own. For bytes that costs next to nothing in a native library.
    table = functools.cache(make_table) if task.dtype == np.uint8 else make_table
    peers: Peers = {"cv2.LUT": lambda x: cv2.LUT(x, table()), "NumPy": lambda x: table().take(x)}
    if task.dtype == np.uint8 and "AUGFUSE_ISA" not in os.environ:  # it cannot be held to AVX2
        peers["Albumentations"] = lambda x: albucore.sz_lut(x, table(), inplace=False)
    return peers if gamma else peers | {"OpenCV": lambda x: cv2.addWeighted(x, slope, x, 0, offset)}


def on_arrays(task: Task) -> Peers:
    """Functions of one HWC or HW array."""
    values, nearest = task.values, task.is_mask
    flag = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    match task.name:
        case "RandomHorizontalFlip":
            return {
                "OpenCV": lambda x: cv2.flip(x, 1),
                "kornia-rs": kornia_rs.imgproc.horizontal_flip,
            }
        case "RandomVerticalFlip":
            return {"OpenCV": lambda x: cv2.flip(x, 0), "NumPy": lambda x: x[::-1].copy()}
        case "RandomRoll":
            shift = int(values["shift_y"]), int(values["shift_x"])
            return {"NumPy": lambda x: np.roll(x, shift, (0, 1))}
        case "RandomAffine":
            matrix = forward_matrix(values, task.size)
            numbers = matrix.ravel().tolist()
            return {
                "OpenCV": lambda x: cv2.warpAffine(x, matrix, task.size[::-1], flags=flag),
                "kornia-rs": lambda x: kornia_rs.imgproc.warp_affine(
                    x, numbers, task.size, "bilinear"
                ),
            }
        case "RandomThinPlateSpline" | "thin_plate_spline":
            maps = task.maps
            return {"OpenCV, map ready": lambda x: cv2.remap(x, *maps, flag)}
        case "CenterCrop" | "GridSplit" if min(task.crops[0]) >= 0:
            return _on_crops(
                task, {"NumPy": np.array}, lambda x, y0, x0, h, w: x[y0 : y0 + h, x0 : x0 + w]
            )
        case "CenterCrop":
            top, left = ((SIDE - extent) // 2 for extent in task.size)
            pads = top, SIDE - task.size[0] - top, left, SIDE - task.size[1] - left
            return {"OpenCV": lambda x: cv2.copyMakeBorder(x, *pads, cv2.BORDER_CONSTANT)}
        case "Resize" | "RandomResizedCrop" | "grid_split":
            peers: Peers = {
                "OpenCV": lambda x: cv2.resize(x, SQUARE, interpolation=cv2.INTER_NEAREST_EXACT)
            }
            if not nearest:
                peers = {
                    "cykooz-resizer": _with_cykooz(task),
                    "Pillow": lambda x: np.asarray(
                        Image.fromarray(x).resize(SQUARE, Image.Resampling.BILINEAR)
                    ),
                }
            return _on_crops(task, peers, lambda x, y0, x0, h, w: x[y0 : y0 + h, x0 : x0 + w])
        case "RandomGamma" | "gamma" | "RandomContrast" | "RandomBrightness":
            return _tone_on_arrays(task)
        case "RandomCutout" | "RandomErasing" | "CoarseDropout":
            return {"NumPy": lambda x: _filled(task, x.copy())}
        case "Normalize":
            mean, scale = np.float32(MEAN) * task.white, 1 / (np.float32(STD) * task.white)
            as_numbers = mean.tolist(), (1 / scale).tolist()
            return {
                "Albumentations": lambda x: albucore.normalize(x, mean, scale),
                "kornia-rs": lambda x: kornia_rs.imgproc.normalize_mean_std(x, *as_numbers),
            }
    return opencv_peers.on_arrays(task)


def on_tensors(task: Task) -> Peers:
    """Functions of one CHW tensor."""
    values, (slope, offset), white = task.values, task.line, task.white
    match task.name:
        case "RandomHorizontalFlip":
            return {"torchvision": tv.horizontal_flip}
        case "RandomVerticalFlip":
            return {"torchvision": tv.vertical_flip}
        case "RandomRoll":
            return {
                "torch": lambda x: x.roll(
                    (int(values["shift_y"]), int(values["shift_x"])), (-2, -1)
                )
            }
        case "CenterCrop":
            return {"torchvision": lambda x: tv.center_crop(x, SQUARE).clone()}
        case "GridSplit":
            return _on_crops(task, {"torchvision": torch.clone}, tv.crop)
        case "Resize" | "RandomResizedCrop" | "grid_split":
            interpolate = functools.partial(
                torch.nn.functional.interpolate, size=SQUARE, mode="bilinear", antialias=True
            )
            return _on_crops(task, {"torch": lambda x: interpolate(x[None])[0]}, tv.crop)
        case "RandomGamma" | "gamma":
            return {"torchvision": lambda x: tv.adjust_gamma(x, values["gamma"])}
        case "RandomContrast" | "RandomBrightness" if task.dtype == np.float32:
            return {"torch": lambda x: (x + offset if offset else x * slope).clamp_(0, white)}
        case "Normalize":
            return {"torchvision": lambda x: tv.normalize(tv.to_dtype(x, scale=True), MEAN, STD)}
    function = as_torchvision.function_for(task.step, values)
    return {"torchvision": function} if function else {}


def on_nodes(task: Task) -> Peers:
    """DALI's own operators."""
    values, (slope, offset), white = task.values, task.line, task.white
    linear = types.INTERP_NN if task.is_mask else types.INTERP_LINEAR

    def crop(x: Any, top: int, left: int, height: int, width: int) -> Any:
        return fn.slice(
            x, start=[top, left], shape=[height, width], axes=[0, 1], out_of_bounds_policy="pad"
        )

    def resize(x: Any, top: int, left: int, height: int, width: int) -> Any:
        region = {"roi_start": [top, left], "roi_end": [top + height, left + width]}
        return fn.resize(x, size=SQUARE, interp_type=linear, antialias=not task.is_mask, **region)

    match task.name:
        case "RandomHorizontalFlip" | "RandomVerticalFlip":
            is_vertical = int("Vertical" in task.name)
            return {"DALI": lambda x: fn.flip(x, horizontal=1 - is_vertical, vertical=is_vertical)}
        case "RandomAffine":
            matrix = forward_matrix(values, task.size)
            matrix[:, 2] += 0.5 - matrix[:, :2].sum(1) / 2  # DALI counts from pixels' corners
            options = {"matrix": matrix.ravel().tolist(), "inverse_map": False, "fill_value": 0}
            return {"DALI": lambda x: fn.warp_affine(x, interp_type=linear, **options)}
        case "CenterCrop" | "GridSplit":
            return {"DALI": lambda x: [crop(x, *part) for part in task.crops]}
        case "Resize" | "RandomResizedCrop" | "grid_split":
            return {"DALI": lambda x: [resize(x, *part) for part in task.crops]}
        case "RandomGamma" | "gamma" if task.dtype == np.uint8:
            table = np.rint(255 * (np.arange(256) / 255) ** values["gamma"]).tolist()
            return {
                "DALI": lambda x: fn.lookup_table(
                    x, keys=list(range(256)), values=table, dtype=types.UINT8
                )
            }
        case "RandomGamma" | "gamma" if task.dtype == np.float32:
            return {"DALI": lambda x: x ** np.float32(values["gamma"])}
        case "RandomContrast" | "RandomBrightness" if task.dtype == np.uint8:
            return {
                "DALI": lambda x: fn.brightness(
                    x, brightness=slope, brightness_shift=offset / white
                )
            }
        case "RandomCutout" | "RandomErasing":
            corners = values["blocks"].reshape(-1, 2, 2)
            anchor, shape = (
                corners[:, 0].ravel().tolist(),
                np.diff(corners, axis=1).ravel().tolist(),
            )
            return {"DALI": lambda x: fn.erase(x, anchor=anchor, shape=shape, axis_names="WH")}
        case "Normalize":
            mean, std = (np.multiply(each, white).tolist() for each in (MEAN, STD))
            return {
                "DALI": lambda x: fn.crop_mirror_normalize(
                    x, mean=mean, std=std, output_layout="HWC"
                )
            }
        case "Grayscale":
            kinds = {"image_type": types.RGB, "output_type": types.GRAY}
            return {"DALI": lambda x: fn.color_space_conversion(x, **kinds)}
        case "RandomInvert" if task.dtype == np.uint8:
            return {"DALI": lambda x: types.Constant(255, types.UINT8) - x}
        case "RandomEqualize" if task.dtype == np.uint8:
            return {"DALI": fn.equalize}
        case "GaussianBlur":
            options = {"window_size": task.step.kernel_size, "sigma": values["sigma"]}
            return {"DALI": lambda x: fn.gaussian_blur(x, **options)}
        case "GaussianNoise":
            return {"DALI": lambda x: fn.noise.gaussian(x, stddev=task.step.sigma * white)}
        case "RandomCrop" | "Pad":
            return {"DALI": lambda x: crop(x, *opencv_peers.padded_window(task))}
    return {}
