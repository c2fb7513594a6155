"""Reads an encoded image's header, and turns other kinds of image into arrays."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS, MAX_SIDE = 80_000_000, 32768
DALI_FORMATS = {"JPEG", "MPO", "PNG", "BMP", "TIFF", "WEBP", "PPM", "JPEG2000"}
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "PPM", "JPEG2000", "GIF", "AVIF")
BITS_PER_SAMPLE = 258
JPEG2000_START, JPEG2000_DEPTH_OFFSET = b"\xff\x4f\xff\x51", 42
JPEG_END = b"\xff\xd9"
TOO_LARGE = f"past the limit of {MAX_PIXELS:,} pixels and {MAX_SIDE} a side"


def open_image(data: bytes) -> Image.Image:
    """Reads the header alone, and refuses an image that is too large."""
    Image.init()
    try:
        image = Image.open(
            io.BytesIO(data), formats=[name for name in FORMATS if name in Image.OPEN]
        )
    except Image.DecompressionBombError:
        raise ValueError(f"its header gives a size {TOO_LARGE}") from None
    except UnidentifiedImageError:
        start = f"it starts with {data[:16]!r}" if data else "it is empty"
        raise ValueError(f"it is not an image, or its header is damaged: {start}") from None
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise ValueError(f"it is {image.width}x{image.height}, {TOO_LARGE}")
    return image


def _is_deep(image: Any, data: bytes) -> bool:
    """Pillow shows 16-bit colour as 8-bit, so its mode does not tell."""
    if image.format == "JPEG2000":
        depth = data.find(JPEG2000_START) + JPEG2000_DEPTH_OFFSET
        return data[depth] & 0x7F >= 8  # the bits of the first component, less one
    if image.format == "TIFF":
        return bool(max(image.tag_v2.get(BITS_PER_SAMPLE, (1,))) > 8)
    if image.format == "PPM" and image.tile[0].codec_name != "raw" and image.mode != "1":
        return bool(image.tile[0].args[-1] > 255)
    return image.mode.startswith("I") or (image.format == "PNG" and ";16" in str(image.tile))


def inspect_encoded(data: bytes, channels: int) -> tuple[Any, str]:
    """What to hand to DALI, as bytes or as pixels if they are floats, and its element type."""
    image = open_image(data)
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        pixels = from_pillow(image, channels)
        return pixels, pixels.dtype.name
    if image.format not in DALI_FORMATS:
        plain = io.BytesIO()
        ImageOps.exif_transpose(image).convert("RGB").save(plain, "PPM")
        return plain.getvalue(), "uint8"
    if image.format == "JPEG" and JPEG_END not in data[-64:]:
        image.load()  # a GPU's decoder might pad a truncated file without a word
    return data, "uint16" if _is_deep(image, data) else "uint8"


def from_pillow(image: Image.Image, channels: int) -> NDArray[Any]:
    image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I"):
        pixels = np.asarray(image)
        fits = image.mode != "F" and pixels.min() >= 0 and pixels.max() <= 65535
        return pixels.astype(np.uint16) if fits else pixels
    return np.asarray(image.convert({1: "L", 4: "RGBA"}.get(channels, "RGB")))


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
    if pixels.dtype.name not in ("uint8", "uint16", "float16", "float32"):
        raise ValueError(f"its pixels are {pixels.dtype}, but must be uint8, uint16 or floats")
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
