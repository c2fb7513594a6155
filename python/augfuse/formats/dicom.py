"""DICOM, by pydicom. Grey pixels are measurements, so they keep their numbers, as float32."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _native
from augfuse.formats import dicom_file, dicom_frames, dicom_palette
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import Raster

PALETTE, INVERTED = "PALETTE COLOR", "MONOCHROME1"
EXACT_IN_FLOAT32 = 2**24
PLAIN = (dicom_file.IMPLICIT, dicom_file.EXPLICIT)  # uncompressed, and little-endian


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
    file = dicom_file.opened(dicom_file.with_preamble(data), with_pixels=False)
    if not file.get("Rows"):
        raise ValueError("it holds no image")
    if (frames := int(file.get("NumberOfFrames") or 1)) > 1:
        raise NotImplementedError(f"it has {frames} frames")
    # Each element states its own type, so damage can make any of these text or a list.
    height, width, bands = map(operator.index, (file.Rows, file.Columns, file.SamplesPerPixel))
    return Header("DICOM", height, width, bands, _dtype(file))


def _stored(file: Any, **options: bool) -> NDArray[Any]:
    syntax = file.file_meta.TransferSyntaxUID
    if syntax in dicom_frames.CODECS:
        pixels = dicom_frames.decode(file)
    else:
        pixels = library("pydicom.pixels").get_decoder(syntax).as_array(file, index=0, **options)[0]
    dtype = np.dtype(_dtype(file))
    is_image = dtype.kind == "u" and file.PhotometricInterpretation != PALETTE
    if is_image and not np.can_cast(pixels.dtype, dtype):
        if pixels.min() < 0 or pixels.max() > np.iinfo(dtype).max:
            raise ValueError(f"its pixels do not fit the {dtype} that its header states")
        pixels = pixels.astype(dtype)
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


def _as_grey(stored: NDArray[Any], file: Any) -> NDArray[Any]:
    grey = _measured(stored, file).astype(_dtype(file))
    if file.PhotometricInterpretation != INVERTED:
        return grey
    ends = grey.dtype.type(_black_plus_white(file) if stored.dtype.kind in "iu" else 0)
    return np.asarray(ends - grey)


def _grey(file: Any, data: bytes) -> NDArray[Any]:
    stored, unused_bits = _stored_grey(file, data)
    if stored.dtype not in (np.uint16, np.int16) or _dtype(file) != "float32":
        return _as_grey(stored, file)
    # A scan has far more pixels than there are words.
    words = np.arange(2**16, dtype=np.uint16).view(stored.dtype)
    table = _as_grey(words << unused_bits >> unused_bits, file)
    return _native.look_up_words(table, stored.view(np.uint16))


def decode(data: bytes) -> Raster:
    data = dicom_file.with_preamble(data)
    file = dicom_file.opened(data, with_pixels=True)
    if file.PhotometricInterpretation == PALETTE:
        return Raster.usual(dicom_palette.colours_of(_stored(file), file))
    is_grey = file.SamplesPerPixel == 1
    pixels = _grey(file, data) if is_grey else _stored(file).astype(_dtype(file), copy=False)
    return Raster.usual(pixels, None if _dtype(file) == "float32" else 2**file.BitsStored - 1)
