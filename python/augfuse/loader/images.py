"""Turns each kind of image and mask into what the pipeline is fed: files for DALI, or arrays."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.formats import UPRIGHT, Raster
from augfuse.formats.header import Header
from augfuse.formats.jpeg import DALI_CHANNELS
from augfuse.loader.exif import Exif, to_apply
from augfuse.sources.video import Clip
from augfuse.transforms import Normalize

CLIP_KINDS = ("frames", "clip")


class Reading(NamedTuple):
    """The loader's arguments of these names."""

    channels: int = 3
    exif: Exif = None
    max_pixels: int = formats.MAX_PIXELS


class Picture(NamedTuple):
    """An image or a clip."""

    # "encoded": a list of one image's bytes; "frames": of several; "pixels": an HWC array; "clip":
    # a THWC array. In place of files that DALI is not to decode, "encoded" holds an HWC array and
    # "frames" a THWC array.
    kind: str
    image: Any
    dtype: str
    size: tuple[int, int]  # once decoded and turned
    orientations: Sequence[int] = ()  # that its files state, whether or not they were applied
    torchvision_type: str | None = None

    @property
    def is_decoded(self) -> bool:
        return isinstance(self.image, np.ndarray)

    @property
    def is_clip(self) -> bool:
        return self.kind in CLIP_KINDS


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


def read_image(image: Any, reading: Reading) -> Picture:
    channels, exif, _ = reading
    if files := files_of(image):
        return _from_files(files, isinstance(image, (list, tuple)), reading)
    if isinstance(image, (str, os.PathLike)):
        raise ValueError(f"its image is the path {image!r}; give the file's bytes instead")
    orientation = UPRIGHT
    if isinstance(image, Clip):
        orientation = image.video.orientation
        image = image.decode(channels, to_apply(orientation, exif))
    elif formats.is_pillow_image(image):
        raster, orientation = formats.from_pillow(image)
        image = _narrowed(raster).turned(to_apply(orientation, exif)).as_image(channels)
    pixels = channels_last(image, channels)
    kind = "pixels" if pixels.ndim == 3 else "clip"
    return Picture(kind, pixels, pixels.dtype.name, pixels.shape[-3:-1], [orientation])


def _narrowed(raster: Raster) -> Raster:
    """Pillow holds some 16-bit images in 32-bit integers."""
    samples = raster.samples
    if samples.dtype == np.int32 and samples.min() >= 0 and samples.max() <= 65535:
        return Raster.usual(samples.astype(np.uint16))
    return raster


def _from_files(files: list[bytes], is_clip: bool, reading: Reading) -> Picture:
    channels, exif, max_pixels = reading
    kind = "frames" if is_clip else "encoded"
    headers = [formats.read_header(data, max_pixels) for data in files]
    if len(sizes := {_size_of(header, exif) for header in headers}) > 1:
        raise ValueError(f"its frames differ in size: {sorted(sizes)}")
    stated = [header.orientation for header in headers]
    applied = [to_apply(orientation, exif) for orientation in stated]
    dtype = _deepest({header.dtype for header in headers})
    if applied == stated and all(header.suits_dali(channels) for header in headers):
        return Picture(kind, files, dtype, headers[0].upright_size, stated)

    frames = [
        converted(formats.decode(data).turned(orientation).as_image(channels), dtype)
        for data, orientation in zip(files, applied, strict=True)
    ]
    if channels not in DALI_CHANNELS:
        kind = "clip" if is_clip else "pixels"
    pixels = np.stack(frames) if is_clip else frames[0]
    return Picture(kind, np.ascontiguousarray(pixels), dtype, pixels.shape[-3:-1], stated)


def _size_of(header: Header, exif: Exif) -> tuple[int, int]:
    return (header.height, header.width) if exif == "ignore" else header.upright_size


def _deepest(dtypes: set[str]) -> str:
    if len(dtypes) == 1:
        return dtypes.pop()
    return "uint16" if dtypes == {"uint8", "uint16"} else "float32"


def converted(pixels: NDArray[Any], dtype: str) -> NDArray[Any]:
    """HWC or THWC pixels in another type, from white to white."""
    if pixels.dtype == dtype:
        return pixels
    layout = "THWC" if pixels.ndim == 4 else "HWC"
    result: NDArray[Any] = Normalize(0, 1, dtype=dtype)(pixels, ids=0, epoch=0, layout=layout)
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
    array = np.asarray(value)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def channels_last(value: Any, channels: int) -> NDArray[Any]:
    """As HWC or THWC. Where both ends could be the channels, tensors are CHW and arrays HWC."""
    pixels = as_array(value)
    if pixels.dtype == np.float64:
        pixels = pixels.astype(np.float32)
    if pixels.dtype.name not in ("uint8", "uint16", "int16", "float16", "float32"):
        raise ValueError(
            f"its pixels are {pixels.dtype}, but must be uint8, uint16, int16 or floats"
        )
    shape = pixels.shape
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim not in (3, 4) or not pixels.size:
        raise ValueError(f"its image has shape {shape}, but must be HW, HWC or THWC")
    first, last = (pixels.shape[axis] in (1, channels) for axis in (-3, -1))
    if first and len(shape) > 2 and (hasattr(value, "detach") or not last):
        pixels = np.moveaxis(pixels, -3, -1)
    elif not last:
        raise ValueError(
            f"its image of shape {shape} is not HWC, CHW, THWC or TCHW with channels={channels}"
        )
    if pixels.shape[-1] != channels:
        pixels = pixels.repeat(channels, -1)
    return np.ascontiguousarray(pixels)
