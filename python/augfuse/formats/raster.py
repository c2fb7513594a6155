"""A file's samples as stored, and what they are as an image and as a mask."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augfuse.formats.header import image_dtype
from augfuse.formats.orientation import orient

# "bands" are measurements that make no colour.
Model = Literal["grey", "inverted grey", "palette", "rgb", "cmyk", "bands"]
COLOUR_SAMPLES = {"grey": 1, "inverted grey": 1, "palette": 1, "rgb": 3, "cmyk": 4}
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # BT.601


def model_of(bands: int) -> tuple[Model, bool]:
    """The usual meaning of so many samples, and whether the last is alpha."""
    return "bands" if bands > 4 else "rgb" if bands > 2 else "grey", bands in (2, 4)


@dataclass(frozen=True)
class Raster:
    samples: NDArray[Any]  # HWC
    model: Model
    has_alpha: bool = False  # in the sample after the colour
    white: int | None = None  # the top level, if it is not that of the samples' type
    palette: NDArray[Any] | None = None  # a row of RGB or RGBA for each index
    is_premultiplied: bool = False  # its colours have been multiplied by its alpha

    @classmethod
    def usual(cls, samples: NDArray[Any], white: int | None = None) -> "Raster":
        """Of HW or HWC samples that are grey or RGB, with or without alpha."""
        samples = np.atleast_3d(samples)
        return cls(samples, *model_of(samples.shape[2]), white)

    def turned(self, orientation: int) -> "Raster":
        return replace(self, samples=orient(self.samples, orientation))

    def gives_alpha(self, channels: int) -> bool:
        """Whether the last channel of `as_image` is alpha."""
        if self.model == "bands" or channels in (1, 3):
            return False
        return self.has_alpha or (
            channels == 4 and self.samples.shape[2] <= COLOUR_SAMPLES[self.model]
        )

    def as_mask(self) -> NDArray[Any]:
        """The stored numbers, since they are classes: HW for one band, and else HWC."""
        samples = self.samples.astype(self.samples.dtype.newbyteorder("="), copy=False)
        return samples[..., 0] if samples.shape[2] == 1 else samples

    def as_image(self, channels: int) -> NDArray[Any]:
        """HWC, with an unsigned type's top as white. Other numbers keep their values, as floats."""
        if self.palette is not None:
            colours = self.palette.take(self.samples[..., 0], axis=0, mode="clip")
            return Raster.usual(colours, self.white).as_image(channels)

        levels = self._levels()
        bands = levels.shape[2]
        if self.model == "bands" or channels not in (1, 3, 4):
            if channels != bands:
                raise ValueError(
                    f"it has {bands} band{'s' * (bands > 1)}, but {channels} channels are asked "
                    f"for; pass channels={bands}"
                )
            return levels
        count = COLOUR_SAMPLES[self.model]
        has_extra_bands = bands > count + self.has_alpha
        if has_extra_bands and channels == bands:
            return levels

        top = np.iinfo(levels.dtype).max if levels.dtype.kind == "u" else 1
        colour = levels[..., :count]
        if self.is_premultiplied:
            colour = _unmultiplied(colour, levels[..., count, None], top)
        if self.model == "inverted grey" and levels.dtype.kind == "u":
            colour = top - colour
        elif self.model == "cmyk":
            unlit = top - colour.astype(np.float32)
            colour = _rounded(unlit[..., :3] * unlit[..., 3:] / top, levels.dtype)

        if channels == 1:
            return colour if count == 1 else _luma(colour)
        rgb = colour.repeat(3, axis=2) if count == 1 else colour
        if channels == 3:
            return rgb
        alpha = levels[..., count] if self.has_alpha else np.full_like(levels[..., 0], top)
        return np.dstack([rgb, alpha])

    def _levels(self) -> NDArray[Any]:
        stored = self.samples.dtype
        dtype = np.dtype(image_dtype(8 * stored.itemsize, stored.kind))
        white = 1 if stored.kind == "b" else self.white
        if dtype.kind == "f" or white in (None, np.iinfo(dtype).max):
            return self.samples.astype(dtype, copy=False)
        assert white is not None
        spread = _rounded(np.linspace(0, np.iinfo(dtype).max, white + 1), dtype)
        return spread.take(self.samples, mode="clip")


def _rounded(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return (np.rint(values) if dtype.kind == "u" else values).astype(dtype)


def _unmultiplied(colour: NDArray[Any], alpha: NDArray[Any], top: int) -> NDArray[Any]:
    gain = np.divide(top, alpha, out=np.ones(alpha.shape, np.float32), where=alpha > 0)
    straight = colour * gain
    return _rounded(straight.clip(0, top) if colour.dtype.kind == "u" else straight, colour.dtype)


def _luma(rgb: NDArray[Any]) -> NDArray[Any]:
    if rgb.dtype.kind == "f":
        grey = rgb @ LUMA_WEIGHTS
    else:  # in 65536ths, as Pillow does
        grey = (rgb @ np.rint(LUMA_WEIGHTS * 65536).astype(np.uint32) + 32768) >> 16
    return np.atleast_3d(grey.astype(rgb.dtype))
