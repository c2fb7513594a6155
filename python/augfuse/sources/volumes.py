import copy
import os
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.formats.volume import (
    NIFTI_SUFFIXES,
    StoredVolume,
    VolumeFile,
    read_nifti,
    require_same_grid,
)
from augfuse.sources import npy
from augfuse.sources.base import PathLike, Source, path_list
from augfuse.sources.indexed import FileState
from augfuse.sources.listing import some_of, warn_of
from augfuse.sources.pairing import files_under, pair, stem_of
from augfuse.transforms import Compose
from augfuse.volumes import find_foreground

SUFFIXES = (*NIFTI_SUFFIXES, ".npy")
CHANNEL_NAME = re.compile(r"(.+)_(\d{4})")
MOST_UNDOUBTED_CHANNELS = 16


def _files_by_stem(root: str) -> list[tuple[str, str]]:
    if not os.path.exists(root):
        raise ValueError(f"{root} does not exist")
    folder, files = (
        (root, files_under(root, SUFFIXES))
        if os.path.isdir(root)
        else (os.path.dirname(root), [root])
    )
    return sorted((stem_of(re.sub(r"(?i)\.gz$", "", path), folder), path) for path in files)


def _by_case(images: list[tuple[str, str]], mask_stems: set[str]) -> list[tuple[str, list[str]]]:
    """`a_0000` and `a_0001` are nnU-Net's channels of the case `a`, unless they number cases."""
    apart = [(stem, [path]) for stem, path in images]
    cases: dict[str, dict[int, str]] = {}
    for stem, path in images:
        name, number = named.groups() if (named := CHANNEL_NAME.fullmatch(stem)) else (stem, "0")
        if cases.setdefault(name, {}).setdefault(int(number), path) != path:
            raise ValueError(f"{path} has the name of another file; remove one")
    count = max(map(len, cases.values()))
    wanted = sorted(mask_stems & cases.keys() if mask_stems else cases)
    lacking = [name for name in wanted if list(cases[name]) != list(range(count))]
    if mask_stems:
        are_channels = len(wanted) >= len(mask_stems.intersection(stem for stem, _ in images))
    else:
        are_channels = all(0 in own for own in cases.values()) and count <= MOST_UNDOUBTED_CHANNELS
        if are_channels and len(cases) == 1 and count > 1:
            raise ValueError(
                f"{images[0][1]} and the files beside it may be one case's channels or {count} "
                "cases; give the masks too, or list each case's files, as in [[a, b], [c, d]]"
            )
    if are_channels and lacking:
        raise ValueError(f"some cases lack one of the {count} channels: {some_of(lacking)}")
    return [(name, list(own.values())) for name, own in cases.items()] if are_channels else apart


def _in_folders(
    image_root: str, mask_root: str | None, suffix: str, allow_unpaired: bool
) -> tuple[list[list[str]], list[str] | None]:
    found = _files_by_stem(mask_root) if mask_root else []
    masks = [(stem.removesuffix(suffix), path) for stem, path in found if stem.endswith(suffix)]
    if mask_root == image_root and not suffix:
        raise ValueError('images and masks share a folder, so give the masks\' suffix, as "_seg"')
    mask_paths = {path for _, path in masks}
    listed = found if mask_root == image_root else _files_by_stem(image_root)
    images = [each for each in listed if each[1] not in mask_paths]
    if not images:
        raise ValueError(f"{image_root} holds no .nii, .nii.gz or .npy files")
    stems, cases = zip(*_by_case(images, {stem for stem, _ in masks}), strict=True)
    if mask_root is None:
        return list(cases), None
    if os.path.isfile(mask_root) and len(cases) == 1:
        return list(cases), [mask_root]
    paired = pair([x[0] for x in cases], stems, [x[1] for x in masks], [x[0] for x in masks])
    unpaired = [files[0] for files, mask in zip(cases, paired, strict=True) if mask is None]
    unpaired += sorted(mask_paths.difference(paired))
    if unpaired and not (allow_unpaired and any(paired)):
        raise ValueError(
            f"some files have no partner of the same name: {some_of(unpaired)}. If the masks' "
            "names end otherwise, give suffix=; to leave these out, pass allow_unpaired=True"
        )
    warn_of(unpaired, "files without a partner")
    kept = [(files, mask) for files, mask in zip(cases, paired, strict=True) if mask]
    return [files for files, _ in kept], [mask for _, mask in kept]


def _is_array(path: str) -> bool:
    return path.lower().endswith(".npy")


def _read(path: str) -> VolumeFile:
    return VolumeFile.of_array(npy.mapped(path)) if _is_array(path) else read_nifti(path)


def _classes_in(file: VolumeFile) -> NDArray[Any]:
    """Many tools save classes as floats, and nibabel may scale those, which blurs them a little."""
    if len(file.channels) > 1:
        raise ValueError(f"its mask has {len(file.channels)} channels, but must have one")
    if file.stored.dtype.kind != "f" and not file.channels[0].is_scaled:
        classes: NDArray[Any] = file.stored[0]
        return classes
    values = StoredVolume(file.channels).read()[0]
    classes = np.rint(values)
    if not np.abs(values - classes).max() < 0.05 or np.abs(classes).max() >= 2**15:
        raise ValueError("its mask must hold classes, which are whole numbers below 32,768")
    return np.asarray(classes, np.int16)


class Volumes(Source):
    """Scans in `.nii`, `.nii.gz` or `.npy` files, and their masks, paired by name.

    Each sample has an "image" of (C, D, H, W), its "spacing" and any "mask" of (D, H, W). Channels
    come from the fourth axis of a NIfTI file, or from files named as nnU-Net's are: `a_0000.nii.gz`
    and `a_0001.nii.gz` go with the mask `a.nii.gz`.

    images, masks: folders or single files; or lists, with a file or a list of channels' files for
        each case.
    suffix: how the masks' names end, such as "_seg". Without `masks`, they lie among the images.
    spacing: the voxel's (depth, height, width) in `.npy` files, which do not state it.
    allow_unpaired: leave out files without a partner, with a warning, rather than refuse them.
    """

    gives_volumes = True

    def __init__(
        self,
        images: PathLike | Sequence[PathLike | Sequence[PathLike]],
        masks: PathLike | Sequence[PathLike] | None = None,
        *,
        suffix: str = "",
        spacing: Sequence[float] = (1.0, 1.0, 1.0),
        allow_unpaired: bool = False,
    ) -> None:
        if masks is None and suffix and isinstance(images, (str, os.PathLike)):
            masks = images
        mask_paths = None if masks is None else path_list(masks)
        if isinstance(images, (str, os.PathLike)):
            if not isinstance(masks, (str, os.PathLike, type(None))):
                raise ValueError("images and masks must both be folders, or both lists")
            mask_root = mask_paths[0] if mask_paths else None
            cases, mask_paths = _in_folders(path_list(images)[0], mask_root, suffix, allow_unpaired)
        else:
            cases = list(map(path_list, images))
        if mask_paths is not None and len(mask_paths) != len(cases):
            raise ValueError(f"there are {len(cases)} images, but {len(mask_paths)} masks")
        self._cases, self._masks, self._spacing = cases, mask_paths, tuple(map(float, spacing))
        self._is_lazy = self._finds_foreground = False
        self._foregrounds: dict[str, tuple[FileState, NDArray[Any]]] = {}

    def __len__(self) -> int:
        return len(self._cases)

    def name(self, index: int) -> str:
        return self._cases[index][0]

    def _identity(self) -> tuple[Iterable[str], Any]:
        files = [*(path for case in self._cases for path in case), *(self._masks or ())]
        return files, (self._spacing, self._finds_foreground)

    def for_recipe(self, recipe: Compose) -> Source:
        if not self.reads_as_ours:
            return self
        lazy = copy.copy(self)
        lazy._is_lazy, lazy._finds_foreground = True, recipe.program.reads_mask
        return lazy

    def __getitem__(self, index: int) -> dict[str, Any]:
        paths = [*self._cases[index], *([self._masks[index]] if self._masks else [])]
        if len(set(map(_is_array, paths))) > 1:
            raise ValueError("its files mix NIfTI and .npy, whose axes may be in another order")
        state, files = FileState.of(paths[-1]), list(map(_read, paths))
        for path, file in zip(paths[1:], files[1:], strict=True):
            require_same_grid(files[0], file, path)
        sample = {"image": self._image(files[: len(self._cases[index])])}
        if self._masks:
            sample["mask"] = _classes_in(files[-1])
        if self._masks and self._finds_foreground:
            if self._foregrounds.get(paths[-1], (None,))[0] != state:
                self._foregrounds[paths[-1]] = state, find_foreground(sample["mask"])
            sample["foreground"] = self._foregrounds[paths[-1]][1]
        return sample | {"spacing": np.array(files[0].spacing or self._spacing, np.float32)}

    def _image(self, files: list[VolumeFile]) -> Any:
        first = files[0]
        if len(files) == 1 and not first.channels[0].is_scaled and first.stored.dtype.isnative:
            return first.stored
        volume = StoredVolume([channel for file in files for channel in file.channels])
        return volume if self._is_lazy else volume.read()
