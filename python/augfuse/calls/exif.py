"""Whether to turn a sample's files upright, and when that would be a guess."""

from collections.abc import Iterable, Mapping
from typing import Literal

from augfuse.fields.lookalikes import SettingsAtFault
from augfuse.formats import UPRIGHT

Exif = Literal["apply", "ignore"] | None
EXIF_CHOICES = (None, "apply", "ignore")


def to_apply(orientation: int, exif: Exif) -> int:
    """What to do to a file that has this orientation."""
    return UPRIGHT if exif == "ignore" else orientation


def require_unambiguous(images: Iterable[int], labels: Mapping[str, int], exif: Exif) -> None:
    """Takes the orientation of each image or frame, and of each spatial label by its name.

    Labels without a tag, such as arrays and boxes, count as upright. Whoever drew them may have
    seen the image turned or as stored, and nothing in the sample tells which.
    """
    if exif is not None:
        return
    for orientation in images:
        unlike = [name for name, tag in labels.items() if orientation not in (UPRIGHT, tag)]
        if unlike:
            raise SettingsAtFault(
                f"its image is turned or mirrored (EXIF orientation {orientation}), but there is "
                f'no such tag on {", ".join(map(repr, unlike))}. Pass Loader(exif="apply") if '
                'the labels were drawn on the upright image, or Loader(exif="ignore") if on the '
                "pixels as stored"
            )
