"""Tells a field that has no role, but would be wrong if it stayed behind while the image moved."""

# The lengths of a point, a point with its visibility, a box, and a box with an angle or a class.
COORDINATES = (2, 3, 4, 5)
EDGES = ("xmin", "ymin", "xmax", "ymax")  # each may be a single number
ROLE_OF_WORD = {
    **dict.fromkeys(EDGES, "boxes"),
    **dict.fromkeys(("box", "boxes", "bbox", "bboxes", "bndbox", "xyxy", "xywh"), "boxes"),
    **dict.fromkeys(("mask", "seg", "segs", "segmentation", "segmentations"), "mask"),
    "masks": "instances",
    **dict.fromkeys(("keypoint", "keypoints", "kps", "kpts", "landmark", "landmarks"), "keypoints"),
    **dict.fromkeys(("points", "joints"), "keypoints"),
    **dict.fromkeys(("polygon", "polygons"), "polygons"),
}
# Beside one of these, a name is of facts about labels, as "box_labels" is, or of a text's mask.
OTHER_WORDS = {
    *("label", "labels", "class", "classes", "category", "categories", "id", "ids", "names"),
    *("score", "scores", "area", "areas", "weight", "weights", "num", "count", "counts"),
    *("visible", "visibility", "valid", "path", "paths", "file", "files", "format", "mode"),
    *("attention", "padding", "token", "tokens", "text", "loss"),
}


def _words(name: str) -> list[str]:
    """Of snake_case and camelCase alike, without digits."""
    spaced = ""
    for letter in name:
        starts_word = letter.isupper() and spaced[-1:].islower()
        spaced += (" " + letter if starts_word else letter) if letter.isalpha() else " "
    return spaced.lower().split()


def role_by_name(name: str) -> str | None:
    words = _words(name)
    roles = [ROLE_OF_WORD[word] for word in words if word in ROLE_OF_WORD]
    return roles[-1] if roles and not any(word in OTHER_WORDS for word in words) else None


def has_size(shape: tuple[int, ...], size: tuple[int, int]) -> bool:
    """Whether two axes side by side are the image's height and width."""
    return any(shape[axis : axis + 2] == size for axis in range(len(shape) - 1))


def role_by_shape(shape: tuple[int, ...], is_one_of_many: bool) -> str | None:
    """The likeliest role of numbers that have two or more long axes. A table of coordinates counts
    even with one row or none, and so does each row of a list of them."""
    long_axes = len([length for length in shape if length > 1])
    is_table = len(shape) + is_one_of_many > 1 and len(shape) > 0 and shape[-1] in COORDINATES
    if is_table:
        return "boxes" if shape[-1] > 3 else "keypoints"
    return "mask" if long_axes > 1 else None


class SettingsAtFault(ValueError):
    """The fault is not the sample's, so a loader never skips it."""


def left_behind(path: str, reason: str, role: str) -> SettingsAtFault:
    others = ' ("map" interpolates, and "image" takes every step)' if role == "mask" else ""
    return SettingsAtFault(
        f"{path!r} would not follow the image, although {reason}. Pass "
        f'roles={{"{path}": "{role}"}} to move it{others}, or roles={{"{path}": None}} to leave it '
        "as it is. Loader, Augment and Compose all take roles. What moves must be an array: "
        "pixels for a mask, rows of (x, y) for keypoints, and rows of four numbers for boxes"
    )


def unjoined(paths: list[str]) -> SettingsAtFault:
    names = list(dict.fromkeys(paths))
    roles = ", ".join(f'"{name}": "object"' for name in names)
    return SettingsAtFault(
        f"the recipe joins or drops objects, which {' and '.join(map(repr, names))} would not "
        f"follow. If a field has a row for each object, pass roles={{{roles}}}. If it speaks of "
        "the sample's own image, as a class does, and is to stay as it is, give it the role None"
    )
