"""Pillow's images, and the formats that it reads in full: BMP, GIF and WebP."""

import io
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.formats import orientation
from augfuse.formats.header import Header
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

PLUGINS = {
    "AVIF": ("AvifImagePlugin", "AvifImageFile"),
    "BMP": ("BmpImagePlugin", "BmpImageFile"),
    "DIB": ("BmpImagePlugin", "DibImageFile"),
    "GIF": ("GifImagePlugin", "GifImageFile"),
    "JPEG": ("JpegImagePlugin", "JpegImageFile"),
    "JPEG 2000": ("Jpeg2KImagePlugin", "Jpeg2KImageFile"),
    "PNG": ("PngImagePlugin", "PngImageFile"),
    "WebP": ("WebPImagePlugin", "WebPImageFile"),
}
OTHER_COLOUR_MODES = {
    "La": "LA",
    "RGBa": "RGBA",
    "RGBX": "RGB",
    "YCbCr": "RGB",
    "HSV": "RGB",
    "LAB": "RGB",
}


def is_pillow_image(value: Any) -> bool:
    return "PIL.Image" in sys.modules and isinstance(value, sys.modules["PIL.Image"].Image)


def _open(name: str, data: bytes) -> Any:
    """Unlike `Image.open`, a plugin says what is wrong, and leaves the limit on size to us."""
    module, plugin = PLUGINS[name]
    return getattr(library(f"PIL.{module}"), plugin)(io.BytesIO(data))


def _orientation_tag(image: Any) -> int | None:
    info = image.info
    exif = info.get("exif") or orientation.exif_from_text(info.get("Raw profile type exif", ""))
    xmp = info.get("xmp") or info.get("XML:com.adobe.xmp", "")
    xmp = xmp.encode() if isinstance(xmp, str) else xmp if isinstance(xmp, bytes) else b""
    return orientation.read_tag(orientation.exif_entry(exif)[0], xmp)


def _raster(image: Any) -> Raster:
    if image.mode in OTHER_COLOUR_MODES:
        image = image.convert(OTHER_COLOUR_MODES[image.mode])
    samples = np.atleast_3d(np.asarray(image))
    if image.mode == "1":  # Pillow's true is the byte 255
        return Raster(samples.view(np.uint8) != 0, "grey")
    if image.mode in ("P", "PA"):
        image = image.copy()
        image.apply_transparency()
        palette = np.zeros((256, 4), np.uint8)
        colours = np.array(image.getpalette("RGBA") or [], np.uint8).reshape(-1, 4)
        palette[: len(colours)] = colours
        return Raster(samples, "palette", palette=palette)
    return Raster(samples, "cmyk") if image.mode == "CMYK" else Raster.usual(samples)


def from_lab(samples: NDArray[np.uint8]) -> Raster:
    """sRGB from lightness and signed a and b, or grey from lightness alone."""
    height, width, bands = samples.shape
    if bands < 3:
        return Raster.usual(samples)
    lab = library("PIL.Image").frombytes("LAB", (width, height), samples[..., :3].tobytes())
    return _raster(lab)


def read_header(name: str, data: bytes) -> Header:
    image = _open(name, data)
    bands = len(image.getbands())
    return Header(name, image.height, image.width, bands, "uint8", _orientation_tag(image))


def decode(name: str, data: bytes) -> Raster:
    return _raster(_open(name, data))


def from_pillow(image: Any) -> tuple[Raster, int]:
    """A Pillow image's pixels, and the orientation that is still to be applied to them."""
    if image.format == "TIFF" and image.tile:
        # Loading turns a TIFF and forgets its tag, so a turned one is read from a copy.
        turned_by = image.getexif().get(orientation.ORIENTATION_TAG)
        if turned_by != orientation.UPRIGHT and turned_by in orientation.TURNS:
            image.fp.seek(0)
            copy = type(image)(io.BytesIO(image.fp.read()))
            copy.seek(image.tell())
            return _raster(copy).turned(orientation.inverse(turned_by)), turned_by
    image.load()  # a PNG's tags may follow its pixels
    return _raster(image), _orientation_tag(image) or orientation.UPRIGHT
