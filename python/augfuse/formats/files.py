"""Tells a file's format by its first bytes, and says why a file cannot be read."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from augfuse.formats import avif, dicom, dicom_file, jpeg, jpeg2000, netpbm, pillow, png, tiff
from augfuse.formats.header import Header
from augfuse.formats.raster import Raster

MAX_PIXELS, MAX_SIDE = 80_000_000, 32768
SAMPLES_PER_PIXEL = 4  # allowed for at the limit
Result = TypeVar("Result")


class FileFormat(NamedTuple):
    name: str
    signature: re.Pattern[bytes]
    suffixes: str
    read_header: Callable[[bytes], Header]
    decode: Callable[[bytes], Raster]
    # Its library reads every valid file that `read_header` accepts, so a failure proves damage.
    is_read_in_full: bool


def _signature(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


def _by_module(
    name: str, signature: bytes, suffixes: str, module: Any, in_full: bool
) -> FileFormat:
    return FileFormat(
        name, _signature(signature), suffixes, module.read_header, module.decode, in_full
    )


def _by_pillow(name: str, signature: bytes, suffixes: str, in_full: bool) -> FileFormat:
    read_header, decode = partial(pillow.read_header, name), partial(pillow.decode, name)
    return FileFormat(name, _signature(signature), suffixes, read_header, decode, in_full)


FORMATS = (
    # First, since its preamble may be anything, and is often a TIFF header.
    _by_module("DICOM", rb".{128}DICM", ".dcm .dicom .ima", dicom, in_full=False),
    _by_module("JPEG", rb"\xff\xd8\xff", ".jpg .jpeg .jpe .jfif .jif .mpo", jpeg, in_full=True),
    _by_module("PNG", re.escape(png.SIGNATURE), ".png .apng", png, in_full=True),
    _by_module("TIFF", rb"II[*+]\0|MM\0[*+]", ".tif .tiff .btf .tf8", tiff, in_full=False),
    _by_pillow("WebP", rb"RIFF....WEBP", ".webp", in_full=True),
    _by_pillow("GIF", rb"GIF8[79]a", ".gif", in_full=True),
    _by_pillow("BMP", rb"BM", ".bmp", in_full=False),
    _by_module("AVIF", rb"....ftyp(?:....){0,12}avi[fs]", ".avif .avifs", avif, in_full=False),
    _by_module(
        "JPEG 2000",
        jpeg2000.SIGNATURE.pattern,
        ".jp2 .j2k .j2c .jpc .jpf .jpx",
        jpeg2000,
        in_full=False,
    ),
    _by_module("Netpbm", rb"P[1-7fF][\s#]", ".pbm .pgm .ppm .pnm .pam .pfm", netpbm, in_full=False),
    _by_pillow("DIB", rb"[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", ".dib", in_full=False),
    _by_module("DICOM", dicom_file.BARE_SIGNATURE, "", dicom, in_full=False),
)
IMAGE_SUFFIXES = tuple(suffix for each in FORMATS for suffix in each.suffixes.split())
UNSUPPORTED_FORMATS = {
    "HEIF": rb"....ftyp(?:hei|hev|m[is]f1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "Radiance HDR": rb"#\?(?:RADIANCE|RGBE)",
    "Photoshop": rb"8BPS",
    "QOI": rb"qoif",
}
# How the libraries word a kind of file that they cannot read.
LACKS_SUPPORT = re.compile("unsupported|not supported|not implemented|not a known", re.IGNORECASE)
ENDS_EARLY = re.compile("truncated|failed to read|cannot reshape|too small", re.IGNORECASE)


def starts_as_image(start: bytes) -> bool:
    return any(each.signature.match(start) for each in FORMATS)


def _format_of(data: bytes) -> FileFormat:
    for each in FORMATS:
        if each.signature.match(data):
            return each
    for name, signature in UNSUPPORTED_FORMATS.items():
        if _signature(signature).match(data):
            raise ValueError(f"its format, {name}, is not supported")
    start = f"it starts with {data[:16]!r}" if data else "it is empty"
    raise ValueError(f"it is not an image in a supported format: {start}")


def _explained(kind: FileFormat, read: Callable[[bytes], Result], data: bytes) -> Result:
    try:
        return read(data)
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # the libraries raise all kinds
        if type(error).__name__ == "DecompressionBombError":
            message = f"its header gives a size past the limit of Pillow: {error}"
        elif isinstance(error, NotImplementedError) or LACKS_SUPPORT.search(str(error)):
            message = f"this kind of {kind.name} file is not supported: {error}"
        elif isinstance(error, EOFError) or ENDS_EARLY.search(str(error)):
            message = "it is damaged and cannot be decoded: it is truncated"
        elif str(error).startswith("it is damaged"):
            raise
        elif kind.is_read_in_full:
            message = f"it is damaged and cannot be decoded: {error}"
        else:
            message = f"it cannot be decoded as {kind.name}: {error}"
        raise ValueError(message) from None


def read_header(data: bytes, max_pixels: int = MAX_PIXELS) -> Header:
    """Raises ValueError for a file that is of no supported kind, or too large."""
    kind = _format_of(data)
    header = _explained(kind, kind.read_header, data)
    height, width = header.height, header.width
    if height * width > max_pixels or height > MAX_SIDE or width > MAX_SIDE:
        raise ValueError(
            f"it is {width}x{height}, past the limit of {max_pixels:,} pixels (max_pixels) and "
            f"{MAX_SIDE} a side"
        )
    if height * width * header.bands > SAMPLES_PER_PIXEL * max_pixels:
        raise ValueError(
            f"it is {width}x{height} with {header.bands} bands, past the limit of "
            f"{SAMPLES_PER_PIXEL * max_pixels:,} values"
        )
    if header.values_decoded > SAMPLES_PER_PIXEL * max_pixels:
        raise ValueError(
            f"it is {width}x{height}, but lies in tiles or slices of {header.values_decoded:,} "
            f"values, past the limit of {SAMPLES_PER_PIXEL * max_pixels:,} (max_pixels)"
        )
    if height < 1 or width < 1:
        raise ValueError(f"it has no pixels: its header says {width}x{height}")
    return header


def decode(data: bytes) -> Raster:
    """The samples as stored, of a file that `read_header` has accepted."""
    kind = _format_of(data)
    return _explained(kind, kind.decode, data)


def read_image(data: bytes, channels: int, max_pixels: int = MAX_PIXELS) -> NDArray[Any]:
    """A file's upright HWC pixels, by its format's library."""
    orientation = read_header(data, max_pixels).orientation
    return decode(data).turned(orientation).as_image(channels)


def suffix_of(data: bytes, otherwise: str | None = None) -> str:
    """The usual ending of the name of such a file, without its dot."""
    names = (each.name for each in FORMATS if each.signature.match(data))
    if (name := next(names, None)) is not None:
        return next(each for each in FORMATS if each.name == name).suffixes.split()[0][1:]
    if otherwise is None:
        read_header(data)  # which says why it is no image
    return otherwise or "bin"
