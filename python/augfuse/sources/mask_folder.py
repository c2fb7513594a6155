from collections.abc import Iterable
from typing import Any

from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.base import PathLike, Source, path_list, read_file
from augfuse.sources.listing import some_of, warn_of
from augfuse.sources.pairing import files_under, pair, stem_of


class MaskFolder(Source):
    """Images and their masks, paired by name: `images/a/1.jpg` goes with `masks/a/1.png`.

    Each sample has an "image" and a "mask". A mask keeps the numbers that its file stores, so a
    palette gives its indices.

    suffix: what the masks' names have more than the images', such as "_mask".
    allow_unpaired: leave out files without a partner, with a warning, rather than refuse them.
    """

    def __init__(
        self, images: PathLike, masks: PathLike, *, suffix: str = "", allow_unpaired: bool = False
    ) -> None:
        image_root, mask_root = path_list([images, masks])
        mask_files = files_under(mask_root, IMAGE_SUFFIXES)
        image_files = files_under(image_root, IMAGE_SUFFIXES)
        if image_root == mask_root:
            mask_files = [x for x in mask_files if stem_of(x, "").lower().endswith(suffix.lower())]
        image_files = sorted(set(image_files) - set(mask_files))
        partners = pair(
            image_files,
            [stem_of(path, image_root) + suffix for path in image_files],
            mask_files,
            [stem_of(path, mask_root) for path in mask_files],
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
                f"no image under {image_root} has a mask under {mask_root}; if the masks' names "
                f"are longer, pass suffix=. There are {'; '.join(found) or 'no files'}"
            )
        if found and not allow_unpaired:
            raise ValueError(
                f"there are {'; '.join(found)}. Pass allow_unpaired=True to leave them out"
            )
        for what, files in unpaired.items():
            warn_of(files, what)

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        image, mask = self._pairs[index]
        return {"image": read_file(image), "mask": read_file(mask)}

    def name(self, index: int) -> str:
        return " with ".join(self._pairs[index])

    def _identity(self) -> tuple[Iterable[str], Any]:
        return (path for files in self._pairs for path in files), None
