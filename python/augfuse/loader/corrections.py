"""Which samples release 0.1.0 may have read otherwise, so that its caches do not serve them."""

from typing import Any

from augfuse import formats
from augfuse.formats import UPRIGHT, png
from augfuse.loader import images
from augfuse.loader.samples import fields_of
from augfuse.sources.video import Clip
from augfuse.transforms.labels import SPATIAL

# Pillow read every mask, and still reads these formats.
PLAIN_MASK_FORMATS = ("BMP", "GIF", "WebP")
PLAIN_PILLOW_MODES = ("1", "L", "P", "LA", "RGB", "RGBA", "I;16", "F")


def may_have_been_misread(item: Any, channels: int) -> bool:
    """Judges a dataset's raw item by its headers, and errs towards true.

    A turned image with spatial labels counts too, since that release guessed how they belong
    together. So does an item that cannot be read today.
    """
    try:
        fields = fields_of(item)
        has_labels = any(name in fields for name in SPATIAL)
        if _image_may_differ(fields["image"], channels, has_labels):
            return True
        return "mask" in fields and _mask_may_differ(fields["mask"])
    except (ValueError, OSError):
        return True


def _image_may_differ(image: Any, channels: int, has_labels: bool) -> bool:
    if isinstance(image, Clip):
        # Mirrors were lost, and PyAV before 17 knew only the colours that DALI knows.
        return not image.video.codec
    if formats.is_pillow_image(image):
        # Palettes and colour keys could give alpha.
        differs = image.mode not in PLAIN_PILLOW_MODES or channels not in images.DALI_CHANNELS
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
