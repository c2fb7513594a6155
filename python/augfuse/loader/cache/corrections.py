"""Which samples an earlier release may have read otherwise, so that its caches do not serve them.

These are facts about those releases. Nothing here asks how a file would be decoded today.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from augfuse import formats
from augfuse.calls import pictures
from augfuse.calls.samples import LABELLED_SIZE
from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.formats import UPRIGHT, jpeg, orientation, png
from augfuse.loader.cache.store import Store
from augfuse.loader.reading.reader import Reader
from augfuse.sources.video import Clip

# A cache notes how its files were read: 1, or no note, in release 0.1.0, and 2 in release 0.2.0.
READING = 3
CHANNELS_OF_DALI = (1, 3)
LARGEST_CHUNK_OF_DALI = 4 << 20
GAMMA_CHUNKS = {b"gAMA", b"sRGB", b"iCCP"}
# Pillow read every mask, and still reads these formats.
PLAIN_MASK_FORMATS = ("BMP", "GIF", "WebP")
CODECS_OF_DALI = ("vp8", "vp9", "mjpeg")  # which it decoded, to other pixels than PyAV does
PLAIN_PILLOW_MODES = ("1", "L", "P", "LA", "RGB", "RGBA", "I;16", "F")
LABELS_OF_READING_1 = ("mask", "keypoints", "boxes")
NAMES_OF_PLAIN_FILES = (".jpg", ".jpeg", ".png")
# Parts of a DICOM file's header that name compressed pixels, big-endian ones or a palette, and of a
# TIFF file's description that name its channels.
MARKS_OF_DICOM = (b"1.2.840.10008.1.2.4.", b"1.2.840.10008.1.2.2", b"PALETTE COLOR")
MARKS_OF_TIFF = (b"<OME", b"ImageJ=")


def may_have_been_misread(reader: Reader, index: int, store: Store) -> bool:
    """Judges a sample by its headers, and errs towards true. One that cannot be read now is false:
    it may be on a drive that is away."""
    is_of_reading_2 = store.notes.get("reading") == 2
    if is_of_reading_2 and reader.name(index).lower().endswith(NAMES_OF_PLAIN_FILES):
        return False
    try:
        item = reader.dataset[index]
        if is_of_reading_2:
            return any(map(_differs_from_reading_2, _files_in(item)))
        return differs_from_reading_1(reader, item, store.names)
    except (ValueError, OSError):
        return False


def _files_in(value: Any) -> Iterator[bytes]:
    if (data := pictures.as_bytes(value)) is not None:
        yield data
    elif isinstance(value, (Mapping, list, tuple)):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _files_in(part)


def _differs_from_reading_2(data: bytes) -> bool:
    header = formats.read_header(data) if formats.starts_as_image(data) else None
    if header is None or header.format not in ("DICOM", "TIFF"):
        return False
    if header.format == "DICOM":
        return any(mark in data for mark in MARKS_OF_DICOM)
    may_have_alpha = header.bands in (2, 4, 5)
    return may_have_alpha or any(mark in data for mark in MARKS_OF_TIFF)


def differs_from_reading_1(reader: Reader, item: Any, stored_names: Collection[str]) -> bool:
    """A turned image with spatial labels counts too, since that release guessed how they belong
    together. So does a label that it did not know for one, and so stored without its size."""
    channels = reader.maker.reading.channels
    is_plain = isinstance(item, Mapping) and item.keys() <= {"image", "label"}
    if is_plain and isinstance(item.get("label", 0), int):
        return _image_may_differ(item["image"], channels, False)
    try:
        given, key, _, _ = reader.maker.named(item)
        paths = {field.path for field in reader.maker.make(item).fields}
    except SettingsAtFault:
        return True
    names = {f"dataset_{name}" if name in ("id", "valid") else name for name in given}
    if names != {*stored_names} - {LABELLED_SIZE} or not paths.issubset(LABELS_OF_READING_1):
        return True
    if _image_may_differ(given[key], channels, bool(paths)):
        return True
    return "mask" in given and _mask_may_differ(given["mask"])


def _dali_got_right(data: bytes, channels: int) -> bool:
    """DALI decoded nearly every file then."""
    header = formats.read_header(data)
    if header.format == "JPEG":
        segments = jpeg.read_segments(data)
        in_exif, kind = orientation.exif_entry(segments.exif[0] if segments.exif else b"")
        # It knew nothing of XMP, or of a second EXIF block.
        turns_alike = len(segments.exif) <= 1 and kind == orientation.SHORT
        turns_alike &= header.orientation_tag in (in_exif, None, UPRIGHT)
        return segments.is_ordinary and turns_alike and channels in CHANNELS_OF_DALI
    if header.format != "PNG" or header.orientation != UPRIGHT:
        return False
    chunks = list(png.chunks_of(data))
    kinds = {kind for kind, _, _ in chunks}
    largest = max(stop - start for kind, start, stop in chunks if kind != b"IDAT")
    if b"acTL" in kinds or b"IEND" not in kinds or largest > LARGEST_CHUNK_OF_DALI:
        return False
    has_colour = png.image_header(data)[3] in (2, 3, 6)
    grey_depends_on_gamma = has_colour and bool(kinds & GAMMA_CHUNKS)
    return channels == 3 or (channels == 1 and not grey_depends_on_gamma)


def _image_may_differ(image: Any, channels: int, has_labels: bool) -> bool:
    if isinstance(image, Clip):
        # Mirrors were lost, and PyAV before 17 knew only BT.601.
        return image.video.plain_codec in ("", *CODECS_OF_DALI)
    if formats.is_pillow_image(image):
        # Palettes and colour keys could give alpha.
        differs = image.mode not in PLAIN_PILLOW_MODES or channels not in CHANNELS_OF_DALI
        return differs or (has_labels and formats.from_pillow(image)[1] != UPRIGHT)
    return not all(
        _dali_got_right(data, channels)
        and not (has_labels and formats.read_header(data).orientation != UPRIGHT)
        for data in pictures.files_of(image)
    )


def _mask_may_differ(mask: Any) -> bool:
    if formats.is_pillow_image(mask):
        return mask.mode not in (*PLAIN_PILLOW_MODES, "I")
    if (data := pictures.as_bytes(mask)) is None:
        return False
    header = formats.read_header(data)
    if header.format == "PNG":
        _, _, bits, colour_type = png.image_header(data)
        was_spread = colour_type == png.GREY and bits in (2, 4)  # grey levels, over 0 to 255
        was_reduced = bits == 16 and header.bands > 1
        return was_spread or was_reduced or header.orientation != UPRIGHT
    if header.format == "JPEG":
        return not _dali_got_right(data, 3)
    return header.format not in PLAIN_MASK_FORMATS
