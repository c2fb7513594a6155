"""DICOM's compressed pixels, by imagecodecs, once their own header agrees with the file's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.formats import embedded, jpeg2000
from augfuse.formats.libraries import library

CODECS = {
    f"1.2.840.10008.1.2.4.{number}": codec
    for codec, numbers in {
        "JPEG": (50, 51, 53, 55),
        "lossless JPEG": (57, 70),
        "JPEG-LS": (80, 81),
        "JPEG 2000": (90, 91, 92, 93, 201, 202, 203),  # the last three are High-Throughput
        "JPEG XL": (110, 111, 112),
    }.items()
    for number in numbers
}
SUITS_PYDICOM = ("1.2.840.10008.1.2.4.50", "1.2.840.10008.1.2.4.51")
LUMA_AND_CHROMA = ("YBR_FULL", "YBR_FULL_422")
YCBCR_TO_RGB = np.array([[1, 1, 1], [0, -0.344136, 1.772], [1.402, -0.714136, 0]], np.float32)
JPEG_END = b"\xff\xd9"


def _to_rgb(samples: NDArray[Any], bits: int) -> NDArray[Any]:
    half = 2 ** (bits - 1)
    rgb = (samples - np.array([0, half, half], np.float32)) @ YCBCR_TO_RGB
    rounded: NDArray[Any] = np.rint(rgb).clip(0, 2 * half - 1).astype(samples.dtype)
    return rounded


def _as_stated(samples: NDArray[Any], file: Any, precision: int) -> NDArray[Any]:
    """Only JPEG 2000 can tell its sign. The others hold signed numbers as so many plain bits."""
    if samples.dtype.kind == "i" or not file.PixelRepresentation:
        return samples
    unused = 32 - min(precision, int(file.BitsStored))
    return samples.astype(np.int32) << unused >> unused


def _jpeg(data: bytes, file: Any) -> NDArray[Any]:
    if JPEG_END not in data:  # libjpeg would pad it
        raise EOFError
    # Naming one colour space on both sides leaves the samples as they are stored.
    spaces = {"colorspace": "RGB", "outcolorspace": "RGB"} if file.SamplesPerPixel == 3 else {}
    samples: NDArray[Any] = library("imagecodecs").jpeg8_decode(data, **spaces)
    unused = max(8 * samples.itemsize - int(file.BitsStored), 0)
    return np.asarray(samples << unused >> unused)


def _jpeg_xl(data: bytes, file: Any) -> NDArray[Any]:
    """The decoder refuses an array of another size than its header's."""
    shape = (file.Rows, file.Columns, file.SamplesPerPixel)[: 2 + (file.SamplesPerPixel > 1)]
    out = np.empty(shape, np.uint8 if file.BitsStored <= 8 else np.uint16)
    library("imagecodecs").jpegxl_decode(data, 0, keeporientation=True, out=out)
    return out


def decode(file: Any) -> NDArray[Any]:
    """HW or HWC samples. Colours are RGB."""
    syntax = file.file_meta.TransferSyntaxUID
    data = library("pydicom.encaps").get_frame(file.PixelData, 0, number_of_frames=1)
    codec, stated = CODECS[syntax], (file.Rows, file.Columns, file.SamplesPerPixel)
    if codec == "JPEG XL":
        return _as_stated(_jpeg_xl(data, file), file, file.BitsStored)

    frame = embedded.frame_of(data)
    if frame[:3] != stated:
        raise ValueError(f"its compressed pixels have the shape {frame[:3]}, not {stated}")
    needs_rgb = frame.bands == 3 and file.PhotometricInterpretation in LUMA_AND_CHROMA
    if codec == "JPEG 2000":
        start, _, _, components, _ = jpeg2000.layout_of(data)
        samples = jpeg2000.decode(data[start:]).samples  # the file describes it, not its boxes
        samples = samples if frame.bands > 1 else samples[..., 0]
        is_converted = len(set(components)) > 1 or jpeg2000.has_colour_transform(data[start:])
        needs_rgb = needs_rgb and not is_converted
    elif codec == "JPEG-LS":
        samples = library("imagecodecs").jpegls_decode(data)
    elif syntax in SUITS_PYDICOM and frame.bits == 8:
        # It knows the ways in which such files misstate their colours.
        pixels: NDArray[Any] = library("pydicom.pixels").pixel_array(file, index=0)
        return pixels
    else:
        samples = _jpeg(data, file)
    if needs_rgb:
        return _to_rgb(samples, file.BitsStored)
    return _as_stated(samples, file, file.BitsStored if codec.endswith("JPEG") else frame.bits)
