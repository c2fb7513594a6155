"""Volumes as their files hold them: NIfTI, and arrays that are mapped."""

import math
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augfuse import _install, _native

NIFTI_SUFFIXES = (".nii", ".nii.gz")
MAX_VALUES = 2**30
Box = tuple[slice, ...]


class Channel(NamedTuple):
    stored: NDArray[Any]  # (D, H, W)
    slope: float = 1.0
    offset: float = 0.0

    @property
    def is_scaled(self) -> bool:
        return (self.slope, self.offset) != (1, 0)


class StoredVolume:
    """Channels that are not yet one array of (C, D, H, W). Only what is asked for is read."""

    ndim = 4

    def __init__(self, channels: Sequence[Channel]) -> None:
        self._channels = channels
        self.shape = (len(channels), *channels[0].stored.shape)
        types = [np.float32 if x.is_scaled else x.stored.dtype for x in channels]
        self.dtype: np.dtype[Any] = np.result_type(*types).newbyteorder("=")
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize

    def read(self, box: Box = ()) -> NDArray[Any]:
        values = np.empty((self.shape[0], *self._channels[0].stored[box].shape), self.dtype)
        for target, channel in zip(values, self._channels, strict=True):
            target[...] = channel.stored[box]
            if channel.is_scaled:
                target *= channel.slope
                target += channel.offset
        return values

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(self.read(), dtype)


class VolumeFile(NamedTuple):
    stored: NDArray[Any]  # (C, D, H, W)
    slope: float = 1.0
    offset: float = 0.0
    spacing: tuple[float, ...] | None = None
    to_world: NDArray[Any] | None = None  # from (x, y, z, 1)

    @classmethod
    def of_array(cls, array: NDArray[Any]) -> "VolumeFile":
        require_volume(array.shape, array.dtype)
        return cls(np.asarray(array if array.ndim == 4 else array[None]))

    @property
    def channels(self) -> list[Channel]:
        return [Channel(each, self.slope, self.offset) for each in self.stored]


def require_volume(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    if len(shape) not in (3, 4) or dtype.kind not in "biuf":
        raise ValueError(
            f"a volume must hold real numbers as (D, H, W) or (C, D, H, W), not {dtype} of {shape}"
        )
    _native.require_volume_size(shape[-3:])
    if not 0 < math.prod(shape) <= MAX_VALUES:
        raise ValueError(f"a volume has 1 to 2^30 values, but this has the shape {shape}")


def read_nifti(path: str) -> VolumeFile:
    """Its axes are reversed, as SimpleITK and nnU-Net have them, so that slices come first."""
    nibabel = _install.require("nibabel", "NIfTI", "nibabel")
    damage = nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError
    try:
        file = nibabel.load(path, mmap="r")
        sides: list[int] = [*file.shape, 1, 1]
        shape = math.prod(sides[3:]), *sides[2::-1]
        require_volume(shape, file.get_data_dtype())
        stored = np.asarray(file.dataobj.get_unscaled()).T.reshape(shape)
    except (*damage, EOFError, zlib.error) as error:
        raise ValueError(f"it is no sound NIfTI file: {error}") from None
    # A tool that sets only one of the two leaves the other at 1.
    stated = np.linalg.norm(file.affine[:3, :3], axis=0)
    zooms = [*file.header.get_zooms(), 1, 1][:3] if np.allclose(stated, 1) else stated
    spacing = tuple(map(float, zooms[::-1]))
    scaling = float(file.dataobj.slope), float(file.dataobj.inter)
    return VolumeFile(stored, *scaling, spacing, file.affine)


def require_same_grid(first: VolumeFile, other: VolumeFile, what: str) -> None:
    """Within a tenth of a voxel, since tools round a header in their own ways."""
    sides = first.stored.shape[1:]
    if other.stored.shape[1:] != sides:
        raise ValueError(f"{what} is {other.stored.shape[1:]}, but the image is {sides}")
    if first.to_world is None or other.to_world is None:
        return
    corners = np.array([[*np.multiply(x, sides[::-1]), 1] for x in np.ndindex(2, 2, 2)])
    apart = np.linalg.norm(corners @ (first.to_world - other.to_world).T, axis=1).max()
    if not apart <= 0.1 * np.linalg.norm(first.to_world[:3, :3], axis=0).min():
        raise ValueError(
            f"{what} is on another grid than the image: their headers put the same voxel up to "
            f"{apart:.3g} mm apart; resample it onto the image's"
        )
