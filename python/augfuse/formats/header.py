from typing import NamedTuple

from augfuse.formats.orientation import UPRIGHT, is_transposed


class Header(NamedTuple):
    """What is known of a file before it is decoded."""

    format: str
    height: int  # as stored, before any turn
    width: int
    bands: int  # the samples of a pixel, with any alpha
    dtype: str  # of the image that it decodes to
    orientation_tag: int | None = None  # 1 to 8, if the file carries one
    is_ordinary_jpeg: bool = False  # complete, 8-bit, Huffman-coded, and grey or YCbCr
    values_decoded: int = 0  # at once, where that may be more than the image has
    is_ordinary_png: bool = False  # complete, 8-bit, still, and without a palette

    @property
    def orientation(self) -> int:
        return self.orientation_tag or UPRIGHT

    @property
    def upright_size(self) -> tuple[int, int]:
        size = self.height, self.width
        return size[::-1] if is_transposed(self.orientation) else size


def image_dtype(bits: int, kind: str = "u") -> str:
    """The type of an image whose samples have so many bits and are of this NumPy kind."""
    if kind in "ub" and bits <= 16:
        return "uint8" if bits <= 8 else "uint16"
    return "float16" if (kind, bits) == ("f", 16) else "float32"
