"""DICOM, by pydicom. Grey pixels are measurements, so they keep their numbers, as float32."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

PALETTE, INVERTED = "PALETTE COLOR", "MONOCHROME1"
EXACT_IN_FLOAT32 = 2**24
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
    return Header("DICOM", file.Rows, file.Columns, file.SamplesPerPixel, _dtype(file))


def _stored(file: Any) -> NDArray[Any]:
    syntax = file.file_meta.TransferSyntaxUID
    decoder = library("pydicom.pixels").get_decoder(syntax)
    if syntax in CODECS and file.SamplesPerPixel == 1:
        decoder = type(decoder)(syntax)
        decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    pixels: NDArray[Any] = decoder.as_array(file, index=0)[0]
    return pixels


def _measured(stored: NDArray[Any], file: Any) -> NDArray[Any]:
    if _rescaling(file).get("ModalityLUTSequence"):
        return np.asarray(library("pydicom.pixels").apply_modality_lut(stored, _rescaling(file)))
    slope, intercept = _slope_and_intercept(file)
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _grey(stored: NDArray[Any], file: Any) -> NDArray[Any]:
    is_whole = stored.dtype.kind in "iu"
    if is_whole and stored.itemsize > 2 and np.abs(stored, dtype=float).max() > EXACT_IN_FLOAT32:
        raise NotImplementedError("its pixels have more bits than float32 holds")
    values, dtype = _measured(stored, file), _dtype(file)
    if file.PhotometricInterpretation != INVERTED:
        return values.astype(dtype)
    least = -(2 ** (file.BitsStored - 1)) if file.PixelRepresentation else 0
    ends = _measured(np.array([least, least + 2**file.BitsStored - 1]), file) if is_whole else [0]
    inverted: NDArray[Any] = np.subtract(np.sum(ends), values, dtype=dtype, casting="unsafe")
    return inverted


def decode(data: bytes) -> Raster:
    file = library("pydicom").dcmread(io.BytesIO(data))
    stored = _stored(file)
    if file.PhotometricInterpretation == PALETTE:
        colours = library("pydicom.pixels").apply_color_lut(stored, file)
        return Raster.usual(colours.astype(_dtype(file)))
    if _dtype(file) != "float32":
        return Raster.usual(
            stored if file.SamplesPerPixel > 1 else _grey(stored, file), 2**file.BitsStored - 1
        )
    return Raster.usual(_grey(stored, file))
