"""Which fields of a sample's dict follow its image."""

from collections.abc import Iterable

from augfuse.transforms import tone
from augfuse.transforms.compose import Compose
from augfuse.transforms.output import OutputStep

ROW_COLUMNS = {"keypoints": 2, "boxes": 4}
SPATIAL = ("mask", *ROW_COLUMNS)
# Other libraries' names for labels that would be left behind when the image moves.
LOOKALIKES = ("masks", "segmentation", "bbox", "bboxes", "box", "keypoint", "landmarks")


def moves_pixels(recipe: Compose) -> bool:
    return any(
        not isinstance(step, OutputStep) and type(step).__module__ != tone.__name__
        for step in recipe._leaves()
    )


def refuse_lookalikes(names: Iterable[str]) -> None:
    for name in names:
        if name in LOOKALIKES:
            raise ValueError(
                f'{name!r} would not follow the image; call it "mask", "keypoints" or "boxes" '
                "so that it does, or give it another name to pass it through unchanged"
            )
