"""The axes of a tensor's layout, for the code that runs beside the native kernels."""

from dataclasses import dataclass

from torch import Tensor

DEFAULT_LAYOUTS = {2: "HW", 3: "CHW", 4: "NCHW", 5: "NTCHW"}
CANONICAL = "NTCHW"


@dataclass(frozen=True)
class Axes:
    letters: str

    @classmethod
    def of(cls, image: Tensor, layout: str | None) -> "Axes":
        letters = (layout or DEFAULT_LAYOUTS.get(image.ndim, "")).replace("F", "T")
        if len(letters) != image.ndim or "HW" not in letters:
            raise ValueError(f"image of shape {tuple(image.shape)} does not fit layout {layout}")
        return cls(letters)

    @classmethod
    def of_tiles(cls, tiles: Tensor, layout: str | None) -> tuple["Axes", Tensor]:
        """The axes without that of the tiles, and the first tile."""
        axes = cls.of(tiles[..., 0], layout)
        return axes, tiles.select(axes.leading, 0)

    @property
    def leading(self) -> int:
        """How many axes come before those of one image."""
        return len(self.letters) - len(self.letters.lstrip("NT"))

    def size(self, tensor: Tensor) -> tuple[int, int]:
        axis = self.letters.index("H")
        return tensor.shape[axis], tensor.shape[axis + 1]

    def spread(self, plane: Tensor) -> Tensor:
        """An HW plane, as it broadcasts over images of this layout."""
        return plane[..., None] if self.letters.endswith("C") else plane

    def to_planes(self, tensor: Tensor) -> Tensor:
        """As (N, T * C, H, W): all planes of a sample share its parameters."""
        present = [letter for letter in CANONICAL if letter in self.letters]
        tensor = tensor.permute([self.letters.index(letter) for letter in present])
        for axis, letter in enumerate(CANONICAL):
            if letter not in present:
                tensor = tensor.unsqueeze(axis)
        return tensor.flatten(1, 2)

    def from_planes(self, planes: Tensor, like: Tensor) -> Tensor:
        """The inverse of `to_planes(like)`."""
        present = [letter for letter in CANONICAL if letter in self.letters]
        shape = [like.shape[self.letters.index(letter)] for letter in present]
        return planes.reshape(shape).permute([present.index(letter) for letter in self.letters])
