"""Many samples at once. The commonest kind is kept as columns, since an object for each sample
would cost more than all the rest of the loader's work under the GIL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import formats
from augfuse.loader.images import Picture
from augfuse.loader.labels import Slot
from augfuse.loader.samples import BadSample, Sample, SampleMaker, has_at_most_a_number

Loaded = Sample | BadSample


@dataclass(frozen=True)
class Columns(Sequence[Sample]):
    """Samples that are each one upright 8-bit file for DALI, and perhaps a number."""

    files: list[bytes]
    sizes: NDArray[np.int32]
    fields: dict[str, list[Any]]

    @classmethod
    def of(cls, items: list[dict[str, Any]], maker: SampleMaker) -> "Columns | None":
        """None unless all the items are of that kind, and have the same keys."""
        if not items or maker.recipe.field_roles or not all(map(has_at_most_a_number, items)):
            return None
        files, (channels, _, max_pixels) = [item["image"] for item in items], maker.reading
        if set(map(type, files)) != {bytes} or len(set(map(len, items))) > 1:
            return None
        if (sizes := formats.plain_sizes(files, channels, max_pixels)) is None:
            return None
        fields = {key: [item[key] for item in items] for key in items[0]}
        return cls(files, sizes, fields | {"image": [Slot("image")] * len(items)})

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        size = tuple(self.sizes[row].tolist())
        picture = Picture("encoded", [self.files[row]], "uint8", size, [formats.UPRIGHT])
        fields = {key: values[row] for key, values in self.fields.items()}
        return Sample({"image": picture}, {}, fields, size)


def joined(parts: Sequence[Sequence[Loaded]]) -> Sequence[Loaded]:
    columns = [part for part in parts if isinstance(part, Columns)]
    are_alike = len({len(part.fields) for part in columns}) == 1
    if not are_alike or any(len(part) and not isinstance(part, Columns) for part in parts):
        return [sample for part in parts for sample in part]
    return Columns(
        [data for part in columns for data in part.files],
        np.concatenate([part.sizes for part in columns]),
        {key: [x for part in columns for x in part.fields[key]] for key in columns[0].fields},
    )


def bad_rows(samples: Sequence[Loaded]) -> dict[int, BadSample]:
    if isinstance(samples, Columns):
        return {}
    return {row: sample for row, sample in enumerate(samples) if isinstance(sample, BadSample)}


def field_of(samples: Sequence[Sample], key: Any) -> list[Any]:
    if isinstance(samples, Columns):
        return samples.fields[key]
    return [sample.fields[key] for sample in samples]


def sizes_of(samples: Sequence[Sample]) -> NDArray[np.int32]:
    if isinstance(samples, Columns):
        return samples.sizes
    return np.array([sample.size for sample in samples], np.int32)


def files_of(samples: Sequence[Sample], name: str, frame: int) -> list[bytes]:
    if isinstance(samples, Columns):
        return samples.files
    return [sample.images[name].image[frame] for sample in samples]
