from collections.abc import Iterable
from typing import Any

from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.base import PathLike, Source, path_list, read_file
from augfuse.sources.binary_masks import BinaryMasks
from augfuse.sources.listing import logger, some_of, warn_of
from augfuse.sources.pairing import files_under, pair, stem_of
from augfuse.transforms import Compose


def _named(files: Iterable[str], suffix: str) -> list[str]:
    return [path for path in files if stem_of(path, "").lower().endswith(suffix.lower())]


def _stems(files: list[str], root: str, suffix: str) -> list[str]:
    return [stem_of(path, root)[: -len(suffix) or None] for path in files]


def _images_and_masks(
    image_root: str, mask_root: str, image_suffix: str, suffix: str
) -> tuple[list[str], list[str]]:
    pictures = files_under(image_root, IMAGE_SUFFIXES)
    if image_root == mask_root:  # a name that has both endings goes with the longer
        images, masks = set(_named(pictures, image_suffix)), set(_named(pictures, suffix))
        if len(image_suffix) > len(suffix):
            return sorted(images), sorted(masks - images)
        return sorted(images - masks), sorted(masks)

    labels = files_under(mask_root, IMAGE_SUFFIXES)
    pictures = sorted(set(pictures) - set(labels))
    chosen, own = _named(pictures, image_suffix), _named(labels, suffix)
    warn_of(sorted(set(pictures) - set(chosen)), f'images whose names lack "{image_suffix}"')
    if len(own) < len(labels):  # other kinds of label often lie among the masks
        logger.info('left out masks whose names lack "%s" (%d)', suffix, len(labels) - len(own))
    return chosen, own


class MaskFolder(Source):
    """Images and their masks, paired by name: `images/a/1.jpg` goes with `masks/a/1.png`.

    Each sample has an "image" and a "mask". A mask keeps the numbers that its file stores, so a
    palette gives its indices. Where most masks are black and white, those saved as JPEG, 1-bit or
    RGB come as the others do.

    suffix: how the masks' names end, such as "_mask". Other files among the masks are left out.
    image_suffix: how the images' names end, such as "_leftImg8bit".
    binary: True gives masks of 0 and 1. False keeps the stored numbers of every mask.
    allow_unpaired: leave out files without a partner, with a warning, rather than refuse them.
    """

    def __init__(
        self,
        images: PathLike,
        masks: PathLike,
        *,
        suffix: str = "",
        image_suffix: str = "",
        binary: bool | None = None,
        allow_unpaired: bool = False,
    ) -> None:
        image_root, mask_root = path_list([images, masks])
        image_files, mask_files = _images_and_masks(image_root, mask_root, image_suffix, suffix)
        partners = pair(
            image_files,
            _stems(image_files, image_root, image_suffix),
            mask_files,
            _stems(mask_files, mask_root, suffix),
        )
        pairs = list(zip(image_files, partners, strict=True))
        self._pairs = [(image, mask) for image, mask in pairs if mask]
        unpaired = {
            "images without a mask": [image for image, mask in pairs if not mask],
            "masks without an image": sorted(set(mask_files) - set(partners)),
        }
        found = [f"{what} ({len(x)}): {some_of(x)}" for what, x in unpaired.items() if x]
        if not self._pairs:
            raise ValueError(
                f"no image under {image_root} has a mask under {mask_root}; if their names end "
                "differently, pass suffix= for the masks and image_suffix= for the images. "
                f"There are {'; '.join(found) or 'no such files'}"
            )
        if found and not allow_unpaired:
            raise ValueError(
                f"there are {'; '.join(found)}. Pass allow_unpaired=True to leave them out"
            )
        for what, files in unpaired.items():
            warn_of(files, what)
        self._binary = BinaryMasks(binary, self._read_mask, len(self))

    def _read_mask(self, index: int, length: int | None = None) -> bytes:
        with open(self._pairs[index][1], "rb", buffering=0) as file:
            return file.read(length or -1)

    def check_recipe(self, recipe: Compose) -> None:
        self._binary.check_recipe(recipe, type(self).__name__)

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        image = read_file(self._pairs[index][0])
        return {"image": image, "mask": self._binary.uniform(self._read_mask(index))}

    def name(self, index: int) -> str:
        return " with ".join(self._pairs[index])

    def _identity(self) -> tuple[Iterable[str], Any]:
        facts = self._binary.facts(self._read_mask, len(self))
        return (path for files in self._pairs for path in files), facts or None
