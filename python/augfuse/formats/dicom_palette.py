"""The colours of a DICOM file's palette."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.formats.dicom_file import BIG_ENDIAN
from augfuse.formats.libraries import library

COLOURS = ("Red", "Green", "Blue", "Alpha")
MOST_ENTRIES = 2**16
LISTED, LINEAR = 0, 1  # the kinds of segment


def _require_short(segments: list[int]) -> None:
    """A few bytes can stand for any number of entries."""
    at = entries = 0
    while at + 1 < len(segments):
        kind, length = segments[at : at + 2]
        if kind not in (LISTED, LINEAR):
            raise NotImplementedError("its palette has indirect segments")
        at, entries = at + 2 + (length if kind == LISTED else 1), entries + length
    if entries > MOST_ENTRIES:
        raise ValueError(f"its palette has {entries:,} entries")


def _table(file: Any, count: int, first: int, bits: int) -> NDArray[Any]:
    """A row for each entry."""
    order = ">" if file.file_meta.TransferSyntaxUID == BIG_ENDIAN else "<"
    if "RedPaletteColorLookupTableData" not in file:
        for colour in COLOURS:
            segments = file.get(f"Segmented{colour}PaletteColorLookupTableData") or b""
            _require_short(np.frombuffer(segments, f"{order}u{bits // 8}").tolist())
        indices = np.arange(first, first + count)
        return np.asarray(library("pydicom.pixels").apply_color_lut(indices, file))

    columns = filter(None, (file.get(f"{x}PaletteColorLookupTableData") for x in COLOURS))
    words = np.stack([np.frombuffer(column, f"{order}u2") for column in columns]).astype("<u2")
    if words.shape[1] == (count + 1) // 2 < count:  # two entries in each word
        return words.view(np.uint8)[:, :count].T * np.uint16(1 if bits == 8 else 257)
    if words.shape[1] != count:
        raise ValueError(f"its palette has {words.shape[1]} entries, not {count}")
    return words.T >> 8 if bits == 8 and words.max() > 255 else words.T


def colours_of(indices: NDArray[Any], file: Any) -> NDArray[Any]:
    """As RGB or RGBA."""
    count, first, bits = file.RedPaletteColorLookupTableDescriptor
    if bits not in (8, 16) or not 0 <= count <= MOST_ENTRIES:
        raise ValueError(f"its palette has {count} entries of {bits} bits")
    table = _table(file, count or MOST_ENTRIES, first, bits).astype(f"u{bits // 8}")
    colours: NDArray[Any] = table.take(indices.astype(np.int32) - first, axis=0, mode="clip")
    return colours
