"""DICOM, by pydicom. Grey pixels are measurements, so they keep their numbers, as float32."""

import io
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

PALETTE, INVERTED = "PALETTE COLOR", "MONOCHROME1"
EXACT_IN_FLOAT32 = 2**24
STRIP_PIXELS = 1 << 19  # converted at once, so that what lies between stays in the cache
PLAIN = ("1.2.840.10008.1.2", "1.2.840.10008.1.2.1")  # uncompressed, and little-endian
# pydicom reads these compressions only through a plugin: this module is one, for grey images.
CODECS = {
    **dict.fromkeys(("1.2.840.10008.1.2.4.51", "1.2.840.10008.1.2.4.57"), "jpeg8_decode"),
    "1.2.840.10008.1.2.4.70": "jpeg8_decode",
    **dict.fromkeys(("1.2.840.10008.1.2.4.80", "1.2.840.10008.1.2.4.81"), "jpegls_decode"),
}


def is_available(transfer_syntax: str) -> bool:
    return transfer_syntax in CODECS


def decode_frame(data: bytes, runner: Any) -> bytes:
    frame = getattr(library("imagecodecs"), CODECS[runner.transfer_syntax])(data)
    if frame.shape != (runner.rows, runner.columns):
        raise ValueError(f"its compressed pixels have the shape {frame.shape}")
    return bytes(frame.astype(f"<u{runner.bits_allocated // 8}").tobytes())


def _rescaling(file: Any) -> Any:
    """The part of the file that holds its slope and intercept, or its table."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for group in file.get(groups) or ():
            if group.get("PixelValueTransformationSequence"):
                return group.PixelValueTransformationSequence[0]
    return file


def _slope_and_intercept(file: Any) -> tuple[float, float]:
    rescaling = _rescaling(file)
    return float(rescaling.get("RescaleSlope") or 1), float(rescaling.get("RescaleIntercept") or 0)


def _dtype(file: Any) -> str:
    if file.PhotometricInterpretation == PALETTE:
        return image_dtype(file.RedPaletteColorLookupTableDescriptor[2])
    if file.SamplesPerPixel > 1:
        return image_dtype(file.BitsAllocated)
    is_rescaled = _slope_and_intercept(file) != (1, 0) or _rescaling(file).get(
        "ModalityLUTSequence"
    )
    is_plain = file.BitsAllocated <= 8 and not file.PixelRepresentation and not is_rescaled
    return "uint8" if is_plain else "float32"


def read_header(data: bytes) -> Header:
    file = library("pydicom").dcmread(io.BytesIO(data), stop_before_pixels=True)
    if not file.get("Rows"):
        raise ValueError("it holds no image")
    if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
        raise NotImplementedError(f"it has {frames} frames")
    # Each element states its own type, so damage can make any of these text or a list.
    height, width, bands = map(operator.index, (file.Rows, file.Columns, file.SamplesPerPixel))
    return Header("DICOM", height, width, bands, _dtype(file))


def _stored(file: Any, **options: bool) -> NDArray[Any]:
    syntax = file.file_meta.TransferSyntaxUID
    decoder = library("pydicom.pixels").get_decoder(syntax)
    if syntax in CODECS and file.SamplesPerPixel == 1:
        decoder = type(decoder)(syntax)
        decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    pixels: NDArray[Any] = decoder.as_array(file, index=0, **options)[0]
    is_wide = pixels.dtype.kind in "iu" and pixels.itemsize > 2
    if is_wide and np.abs(pixels, dtype=float).max() > EXACT_IN_FLOAT32:
        raise NotImplementedError("its pixels have more bits than float32 holds")
    return pixels


def _stored_grey(file: Any, data: bytes) -> tuple[NDArray[Any], int]:
    """Plain 16-bit pixels stay in `data`, since copies would be most of the work. So it also
    returns how many of their top bits are yet to be dropped."""
    element = file.get_item("PixelData", keep_deferred=True)
    is_plain = file.file_meta.TransferSyntaxUID in PLAIN and file.BitsAllocated == 16
    if element is None or not is_plain:
        return _stored(file), 0
    pixels = memoryview(data)[element.value_tell :][: element.length]
    file["PixelData"] = element._replace(value=pixels)
    return _stored(file, view_only=True, correct_unused_bits=False), 16 - file.BitsStored


def _measured(stored: NDArray[Any], file: Any) -> NDArray[Any]:
    if _rescaling(file).get("ModalityLUTSequence"):
        return np.asarray(library("pydicom.pixels").apply_modality_lut(stored, _rescaling(file)))
    slope, intercept = _slope_and_intercept(file)
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _black_plus_white(file: Any) -> Any:
    least = -(2 ** (file.BitsStored - 1)) if file.PixelRepresentation else 0
    return _measured(np.array([least, least + 2**file.BitsStored - 1]), file).sum()


def _grey(file: Any, data: bytes) -> NDArray[Any]:
    stored, unused_bits = _stored_grey(file, data)
    is_whole, is_inverted = stored.dtype.kind in "iu", file.PhotometricInterpretation == INVERTED
    grey = np.empty(stored.shape, _dtype(file))
    ends = grey.dtype.type(_black_plus_white(file) if is_whole and is_inverted else 0)
    strips = -(-stored.size // STRIP_PIXELS)
    for strip, out in zip(*(np.array_split(x, strips) for x in (stored, grey)), strict=True):
        out[:] = _measured(strip << unused_bits >> unused_bits if unused_bits else strip, file)
        if is_inverted:
            np.subtract(ends, out, out=out)
    return grey


def decode(data: bytes) -> Raster:
    file = library("pydicom").dcmread(io.BytesIO(data), defer_size="64 KB")
    if file.PhotometricInterpretation == PALETTE:
        colours = library("pydicom.pixels").apply_color_lut(_stored(file), file)
        return Raster.usual(colours.astype(_dtype(file)))
    pixels = _stored(file) if file.SamplesPerPixel > 1 else _grey(file, data)
    return Raster.usual(pixels, None if _dtype(file) == "float32" else 2**file.BitsStored - 1)
