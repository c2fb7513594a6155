"""Which samples release 0.1.0 may have read otherwise, so that its caches do not serve them."""

from collections.abc import Collection, Mapping
from typing import Any

from augfuse import formats
from augfuse.formats import UPRIGHT, png
from augfuse.formats.jpeg import DALI_CHANNELS
from augfuse.loader import images
from augfuse.loader.exif import AmbiguousOrientation
from augfuse.loader.filling import LABELLED_SIZE
from augfuse.loader.labels import Slot
from augfuse.loader.reading import Reader
from augfuse.sources.video import Clip

# Pillow read every mask, and still reads these formats.
PLAIN_MASK_FORMATS = ("BMP", "GIF", "WebP")
CODECS_OF_DALI = ("vp8", "vp9", "mjpeg")  # which it decoded, to other pixels than PyAV does
PLAIN_PILLOW_MODES = ("1", "L", "P", "LA", "RGB", "RGBA", "I;16", "F")


RELEASED_LABELS = ("mask", "keypoints", "boxes")


def may_have_been_misread(reader: Reader, index: int, stored_names: Collection[str]) -> bool:
    """Judges a sample by its headers, and errs towards true. One that cannot be read now is false:
    it may be on a drive that is away.

    A turned image with spatial labels counts too, since that release guessed how they belong
    together. So does a label that it did not know for one, and so stored without its size.
    """
    try:
        item = reader.dataset[index]
        if (
            isinstance(item, Mapping)
            and item.keys() <= {"image", "label"}
            and isinstance(item.get("label", 0), int)
        ):
            return _image_may_differ(item["image"], reader.maker.reading.channels, False)
        fields, key, _ = reader.maker.named(item)
        sample = reader.maker.make(item)
    except AmbiguousOrientation:
        return True
    except (ValueError, OSError):
        return False
    given = {
        name
        for name, value in sample.fields.items()
        if not (isinstance(value, Slot) and value.is_flags) or name in fields
    }
    if (
        given != {*stored_names} - {LABELLED_SIZE}
        or sample.labels.keys() - RELEASED_LABELS
        or len(sample.images) > 1
    ):
        return True
    if _image_may_differ(fields[key], reader.maker.reading.channels, bool(sample.labels)):
        return True
    return "mask" in fields and _mask_may_differ(fields["mask"])


def _image_may_differ(image: Any, channels: int, has_labels: bool) -> bool:
    if isinstance(image, Clip):
        # Mirrors were lost, and PyAV before 17 knew only BT.601.
        return image.video.plain_codec in ("", *CODECS_OF_DALI)
    if formats.is_pillow_image(image):
        # Palettes and colour keys could give alpha.
        differs = image.mode not in PLAIN_PILLOW_MODES or channels not in DALI_CHANNELS
        return differs or (has_labels and formats.from_pillow(image)[1] != UPRIGHT)
    # DALI decoded nearly every file then, and decodes these in the same way now.
    return not all(
        header.suits_dali(channels) and (header.orientation == UPRIGHT or not has_labels)
        for header in map(formats.read_header, images.files_of(image))
    )


def _mask_may_differ(mask: Any) -> bool:
    if formats.is_pillow_image(mask):
        return mask.mode not in (*PLAIN_PILLOW_MODES, "I")
    if (data := images.as_bytes(mask)) is None:
        return False
    header = formats.read_header(data)
    if header.format == "PNG":
        _, _, bits, colour_type = png.image_header(data)
        was_spread = colour_type == png.GREY and bits in (2, 4)  # grey levels, over 0 to 255
        was_reduced = bits == 16 and header.bands > 1
        return was_spread or was_reduced or header.orientation != UPRIGHT
    if header.format == "JPEG":
        return not header.suits_dali(3)
    return header.format not in PLAIN_MASK_FORMATS
