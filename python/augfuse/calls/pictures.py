"""Turns each kind of image and mask that a dataset may give into what the native library takes."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.calls.exif import Exif, to_apply
from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.formats import UPRIGHT, EncodedImage, Pixels, Raster
from augfuse.numpy._arrays import readable
from augfuse.transforms import Normalize

PIXEL_TYPES = tuple(map(np.dtype, ("uint8", "uint16", "int16", "float16", "float32")))


class Reading(NamedTuple):
    """How files become pixels. The first three are the loader's arguments of those names."""

    channels: int = 3
    exif: Exif = None
    max_pixels: int = formats.MAX_PIXELS
    refuses_alpha: bool = False  # since the recipe would treat it as a colour


@runtime_checkable
class Film(Protocol):
    """Frames of a video that are not yet decoded."""

    @property
    def orientation(self) -> int: ...
    def encoded(self, channels: int, orientation: int, max_pixels: int) -> EncodedImage: ...


def as_bytes(value: Any) -> bytes | None:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    if getattr(value, "ndim", None) == 1 and str(value.dtype).endswith("uint8"):
        return as_array(value).tobytes()
    return None


def files_of(image: Any) -> list[bytes]:
    """The file of an encoded image, or those of a clip's frames. Other kinds have none."""
    parts = image if isinstance(image, (list, tuple)) else [image]
    return [data for data in map(as_bytes, parts) if data is not None]


def read_image(image: Any, reading: Reading) -> tuple[Pixels, Sequence[int]]:
    """HWC or THWC pixels, and the orientations that their files state, applied or not."""
    channels, exif, max_pixels, _ = reading
    if type(image) is bytes and (bare := EncodedImage.of_bare_jpeg(image, channels, max_pixels)):
        return bare, ()
    if type(image) is np.ndarray and image.ndim > 1:
        return channels_last(image, channels), ()
    if files := files_of(image):
        return _from_files(files, isinstance(image, (list, tuple)), reading)
    if hasattr(image, "ndim"):
        return channels_last(image, channels), ()
    if isinstance(image, (str, os.PathLike)):
        raise ValueError(f"its image is the path {image!r}; give the file's bytes instead")
    if isinstance(image, Film):
        turned = image.encoded(channels, to_apply(image.orientation, exif), max_pixels)
        return turned, [image.orientation]
    if not formats.is_pillow_image(image):
        return channels_last(image, channels), ()
    raster, orientation = formats.from_pillow(image)
    _require_colours(raster, reading)
    pixels = _narrowed(raster).turned(to_apply(orientation, exif)).as_image(channels)
    return channels_last(pixels, channels), [orientation]


def _require_colours(raster: Raster, reading: Reading) -> None:
    if reading.refuses_alpha and raster.gives_alpha(reading.channels):
        raise SettingsAtFault(
            f"with channels={reading.channels} its last channel is alpha, which the recipe would "
            "change as if it were a colour; pass channels=3, or leave out the steps of tone"
        )


def _narrowed(raster: Raster) -> Raster:
    """Pillow holds some 16-bit images in 32-bit integers."""
    samples = raster.samples
    if samples.dtype == np.int32 and samples.min() >= 0 and samples.max() <= 65535:
        return Raster.usual(samples.astype(np.uint16))
    return raster


def _from_files(files: list[bytes], is_clip: bool, reading: Reading) -> tuple[Pixels, list[int]]:
    channels, exif, max_pixels, refuses_alpha = reading
    headers = [formats.read_header(data, max_pixels) for data in files]
    frames = [
        EncodedImage.of(data, header, channels, to_apply(header.orientation, exif))
        for data, header in zip(files, headers, strict=True)
    ]
    if refuses_alpha and channels not in (1, 3):
        _require_colours(formats.decode(files[0]), reading)
    stated = [header.orientation for header in headers]
    if not is_clip:
        return frames[0], stated
    if len(sizes := {frame.shape[:2] for frame in frames}) > 1:
        raise ValueError(f"its frames differ in size: {sorted(sizes)}")
    dtype = np.dtype(_deepest({header.dtype for header in headers}))
    stack = partial(_stacked, [converted(frame, dtype) for frame in frames])
    return EncodedImage(stack, (len(frames), *frames[0].shape), dtype), stated


def _stacked(frames: list[Pixels]) -> NDArray[Any]:
    return np.stack(list(map(formats.decoded, frames)))


def _deepest(dtypes: set[str]) -> str:
    if len(dtypes) == 1:
        return dtypes.pop()
    return "uint16" if dtypes == {"uint8", "uint16"} else "float32"


def converted(pixels: Pixels, dtype: np.dtype[Any]) -> Pixels:
    """In another type, from white to white."""
    if pixels.dtype == dtype:
        return pixels
    return EncodedImage(partial(_decoded_as, pixels, dtype), pixels.shape, dtype)


def _decoded_as(pixels: Pixels, dtype: np.dtype[Any]) -> NDArray[Any]:
    convert = Normalize(0, 1, dtype=dtype)
    result: NDArray[Any] = convert(formats.decoded(pixels), layout="THWC"[-pixels.ndim :])
    return result


def read_mask(mask: Any, reading: Reading) -> tuple[NDArray[Any], int]:
    """The mask, and the orientation that it states."""
    if (data := as_bytes(mask)) is not None:
        orientation = formats.read_header(data, reading.max_pixels).orientation
        raster = formats.decode(data)
    elif formats.is_pillow_image(mask):
        raster, orientation = formats.from_pillow(mask)
    else:
        array = as_array(mask)
        if array.dtype == bool:  # if it came from Pillow, true is the byte 255
            array = array.view(np.uint8) != 0
        return array, UPRIGHT
    return raster.turned(to_apply(orientation, reading.exif)).as_mask(), orientation


def as_array(value: Any) -> NDArray[Any]:
    """From NumPy, torch or Paddle, in native byte order."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if "bfloat16" in str(value.dtype) else value
    return readable(value)


def channels_last(value: Any, channels: int) -> NDArray[Any]:
    """As HWC or THWC. Where both ends could be the channels, tensors are CHW and arrays HWC."""
    pixels = as_array(value)
    if pixels.dtype == np.float64:
        pixels = pixels.astype(np.float32)
    if pixels.dtype not in PIXEL_TYPES:
        raise ValueError(
            f"its pixels are {pixels.dtype}, but must be uint8, uint16, int16 or floats"
        )
    shape = pixels.shape
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim not in (3, 4) or not pixels.size:
        raise ValueError(f"its image has shape {shape}, but must be HW, HWC or THWC")
    first, last = pixels.shape[-3] in (1, channels), pixels.shape[-1] in (1, channels)
    if first and len(shape) > 2 and (hasattr(value, "detach") or not last):
        pixels = np.moveaxis(pixels, -3, -1)
    elif not last:
        raise ValueError(
            f"its image of shape {shape} is not HWC, CHW, THWC or TCHW with channels={channels}"
        )
    if pixels.shape[-1] != channels:
        pixels = pixels.repeat(channels, -1)
    return pixels
