"""Whether a cache is of the dataset at hand. A key can be reused, and a subclass can change what a
source yields, so the samples themselves are compared."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from augfuse.calls.samples import LABELLED_SIZE
from augfuse.loader.cache.filling import Filler

# A sample that differs is read this many more times, to see whether the dataset is random.
RETRIES = 12
FEW_OUTCOMES = 4


def _are_same(stored: Any, fresh: Any, is_image: bool, filler: Filler) -> bool:
    a, b = np.asarray(stored), np.asarray(fresh)
    if a.shape != b.shape or a.dtype.kind not in "biuf" or b.dtype.kind not in "biuf":
        return a.shape == b.shape and bool(np.all(a == b))
    if not (is_image and a.size and (filler.resizes or filler.on_gpu)):
        return np.array_equal(a, b, equal_nan=True)
    # Releases may resize a level apart, and a GPU shares its work among decoders that differ.
    level = np.iinfo(a.dtype).max / 255 if a.dtype.kind == "u" else np.abs(a).max() / 255
    error = np.abs(np.nan_to_num(a.astype(np.float32) - b))
    return bool(
        error.mean() <= 2 * level
        if filler.on_gpu
        else error.max() <= level and error.mean() <= level / 2
    )


def _digest(value: Any) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(value).data).digest()


def mismatch(cached: Mapping[int, dict[str, Any]], filler: Filler, are_whole: bool) -> str:
    """What differs beyond what the dataset's own randomness explains. Empty if nothing does.

    Unless the entries `are_whole`, only the fields that both sides have are compared.
    """
    if not (cached and filler.examples):
        return ""
    images = {filler.schema.key, *(p for p, x in filler.schema.labels.items() if x.role == "image")}
    unmatched = {
        (i, name) for i, entry in cached.items() for name in entry if name != LABELLED_SIZE
    }
    outcomes: dict[tuple[int, str], set[bytes]] = {}
    for seed in range(1 + RETRIES):
        for index, entry in filler.trial(list(cached), seed).items():
            if are_whole and (odd := (entry.keys() ^ cached[index].keys()) - {LABELLED_SIZE}):
                return f"only one of the two has the field {min(odd)!r}"
            for name in cached[index].keys() & entry.keys():
                stored, fresh = cached[index][name], entry[name]
                outcomes.setdefault((index, name), set()).add(_digest(fresh))
                if _are_same(stored, fresh, name in images, filler):
                    unmatched.discard((index, name))
        unmatched &= outcomes.keys()  # a sample that cannot be read now says nothing
        if not unmatched:
            return ""

    for name in sorted({name for _, name in unmatched}):
        ids = sorted(index for index, field in unmatched if field == name)
        counts = [len(seen) for (_, field), seen in outcomes.items() if field == name]
        # A field with few outcomes, such as a flip, would have given most stored values again.
        is_random = max(counts) > FEW_OUTCOMES or (max(counts) > 1 and len(ids) <= len(counts) / 2)
        if not is_random:
            return f"the {name} of sample {ids[0]} is not what the dataset gives"
    return ""
