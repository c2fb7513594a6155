"""TIFF, by tifffile, or by libtiff for YCbCr, LogLuv and the old kind of JPEG."""

import io
import math
from typing import Any

import numpy as np

from augfuse.formats import embedded, ome, orientation, pillow
from augfuse.formats.header import Header, image_dtype
from augfuse.formats.libraries import library
from augfuse.formats.raster import COLOUR_SAMPLES, Model, Raster

# By photometric interpretation.
MODELS: dict[int, Model] = {
    0: "inverted grey",
    1: "grey",
    2: "rgb",
    3: "palette",
    4: "grey",
    5: "cmyk",
}
YCBCR, CIELAB, LOG_L, LOG_LUV = 6, 8, 32844, 32845
UNCOMPRESSED, OLD_JPEG, JPEG, LERC = 1, 6, 7, 34887
INTERLEAVED = 1
PREMULTIPLIED, ALPHAS = 1, (1, 2)  # of the kinds of extra sample
# The compressions whose strips and tiles state a size of their own: JPEG, JPEG 2000, PNG and WebP.
SELF_DESCRIBED = (JPEG, 33007, 34892, 33003, 33004, 33005, 34712, 34933, 34927, 50001)
XMP_TAG = 700
PADDING_VALUES = 1 << 20
MOST_PAGES_AS_BANDS, MOST_CHANNELS = 32, 1024


def _open(data: bytes) -> Any:
    # OME metadata can name other files, which tifffile would go and open.
    file = library("tifffile").TiffFile(io.BytesIO(data), is_ome=False)
    if not file.pages:
        raise EOFError
    return file


def _needs_libtiff(page: Any) -> bool:
    if page.photometric == YCBCR:  # JPEG's own decoder gives RGB
        return bool(page.compression != JPEG or page.planarconfig != INTERLEAVED)
    return page.photometric in (LOG_L, LOG_LUV) or page.compression == OLD_JPEG


def _band_axis(file: Any) -> int | None:
    """Of an array with bands that was written as a page for each band, or for each row."""
    if not (file.is_shaped or file.is_imagej) or file.pages.first.photometric != 1:
        return None
    series = file.series[0]
    if series.ndim != 3 or file.pages.first.samplesperpixel != 1 or series.axes[0] not in "QC":
        return None
    first, middle, last = series.shape
    if 1 < last < min(first, middle) and last <= MOST_PAGES_AS_BANDS:
        return 2
    return 0 if 1 < first <= MOST_PAGES_AS_BANDS else None


def _channel_pages(file: Any) -> list[Any]:
    """Those of the first picture, in a microscope's file that has a page for each channel."""
    first, numbers = file.pages.first, None
    if first.samplesperpixel != 1 or MODELS.get(first.photometric) not in ("grey", "palette"):
        return []
    if first.is_ome:
        numbers = ome.channel_pages(first.description, MOST_CHANNELS)
    elif file.is_imagej and _band_axis(file) is None:  # a stack, in which channels come first
        numbers = list(range(min(int(file.imagej_metadata.get("channels", 1)), MOST_CHANNELS)))
    if not numbers or len(numbers) == 1 or len(file.pages) == 1:
        return []
    pages = [file.pages.get(number) for number in numbers]
    if any(page.hash != first.hash for page in pages):
        raise ValueError("its channels differ in size or type")
    return pages


def _bits(page: Any) -> int:
    """tifffile spreads samples of unequal depths over their type."""
    bits = page.bitspersample
    return int(bits if isinstance(bits, int) else 8 * page.dtype.itemsize)


def _stored_orientation(page: Any) -> int | None:
    value = page.tags.valueof(orientation.ORIENTATION_TAG)
    return int(value) if isinstance(value, int) else None


def read_header(data: bytes) -> Header:
    file = _open(data)
    page = file.pages.first
    shape = [page.imagelength, page.imagewidth, page.samplesperpixel]
    if (axis := _band_axis(file)) is not None:
        shape = list(file.series[0].shape)
        shape.append(shape.pop(axis))
    if channels := _channel_pages(file):
        shape[2] = len(channels)
    if _needs_libtiff(page) or page.photometric == CIELAB:
        dtype = "uint8"
    elif page.photometric not in (*MODELS, YCBCR):
        name = getattr(page.photometric, "name", page.photometric)
        raise NotImplementedError(f"its colour model is {name}")
    elif page.dtype is None or page.dtype.kind not in "buif":
        raise NotImplementedError(f"its samples are {page.dtype or 'of no known type'}")
    elif MODELS.get(page.photometric) == "palette" and not channels:
        dtype = "uint8"
    else:
        dtype = image_dtype(_bits(page), page.dtype.kind)
    xmp = page.tags.valueof(XMP_TAG, b"")
    xmp = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
    height, width, bands = map(int, shape)
    tag = orientation.read_tag(_stored_orientation(page), xmp)
    values = max(math.prod(page.shaped), math.prod(page.chunks), math.prod(page.chunked))
    return Header("TIFF", height, width, bands, dtype, tag, values_decoded=values)


def _require_sound_segments(data: bytes, page: Any) -> None:
    """Its strips or tiles."""
    segments = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    # Some writers overstate the length of raw strips, which fail by themselves if they are short.
    if page.compression != UNCOMPRESSED and max(map(sum, segments), default=0) > len(data):
        raise EOFError
    if page.compression not in (*SELF_DESCRIBED, LERC) or page.jpegheader:
        return
    for start, length in segments:
        # LERC may be deflated in turn, which hides its header.
        if start and length and (page.compression != LERC or data.startswith(embedded.LERC, start)):
            height, width, bands, _ = embedded.frame_of(data[start : start + length])
            # Some writers pad the last strip, or give each strip the image's height.
            most = max(math.prod(page.chunks), math.prod(page.shaped))
            if height * width * bands > 4 * most + PADDING_VALUES:
                raise ValueError(f"one of its strips or tiles says that it is {width}x{height}")


def _decode_with_libtiff(data: bytes, page: Any) -> Raster:
    rgb = library("imagecodecs").tiff_decode(data, asrgb=True)[..., :3]
    # libtiff mirrors by the tag but never transposes, and takes 5 to 8 for 1 to 4.
    tag = orientation.read_tag(_stored_orientation(page), b"") or orientation.UPRIGHT
    return Raster(rgb, "rgb").turned(tag - 4 if tag > 4 else tag)


def decode(data: bytes) -> Raster:
    file = _open(data)
    page = file.pages.first
    channels = _channel_pages(file)
    for each in channels or [page]:
        _require_sound_segments(data, each)
    if _needs_libtiff(page):
        return _decode_with_libtiff(data, page)

    white = 2 ** _bits(page) - 1 if page.dtype.kind == "u" else None
    if channels:
        return Raster(np.dstack([x.asarray(maxworkers=1) for x in channels]), "bands", white=white)
    if (axis := _band_axis(file)) is not None:
        samples = np.moveaxis(file.series[0].asarray(maxworkers=1), axis, 2)
        # Pages may as well be a stack of pictures, of which the first is the image.
        return Raster(samples, "bands" if axis else "grey", white=white)

    # The axes are planes, slices of a volume, rows, columns and interleaved samples.
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, 2).reshape(*planes.shape[1:3], -1)
    if page.photometric == CIELAB:
        return pillow.from_lab((samples >> (_bits(page) - 8)).astype(np.uint8))
    model = MODELS.get(page.photometric, "rgb")
    if model == "palette":
        colours = page.colormap.T  # of 16 bits, but some writers put bytes there
        palette = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        return Raster(samples, model, palette=palette)
    extra_samples = samples.shape[2] - COLOUR_SAMPLES[model]
    has_alpha = extra_samples > 0 and any(kind in ALPHAS for kind in page.extrasamples[:1])
    if extra_samples < 0 or (model.endswith("grey") and extra_samples > has_alpha):
        model = "bands"
    is_premultiplied = has_alpha and page.extrasamples[0] == PREMULTIPLIED
    return Raster(samples, model, has_alpha, white, is_premultiplied=is_premultiplied)
