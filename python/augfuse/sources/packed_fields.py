"""A sample's fields as the files of a shard, and back, with the types that they had."""

import gzip
import io
import json
import re
import zlib
from typing import Any

import numpy as np

from augfuse.fields.polygons import PolygonMasks
from augfuse.fields.sizes import AssumedSize, LabelledSize, UnstatedSize
from augfuse.formats.files import suffix_of
from augfuse.sources import npy

KEY, TYPES = "augfuse.json", "__types__"
SIZES = {kind.__name__: kind for kind in (LabelledSize, AssumedSize, UnstatedSize)}
MOST_NUMBERS_AS_TEXT, MOST_INFLATED_BYTES = 4096, 1 << 30
FILE_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*")


def _first_array(value: Any) -> Any:
    if isinstance(value, list):
        return next((x for x in map(_first_array, value) if x is not None), None)
    return value if isinstance(value, np.ndarray) else None


def _as_lists(value: Any) -> Any:
    return list(map(_as_lists, value)) if isinstance(value, list) else value.tolist()


def _as_rings(value: Any, dtype: str, depth: int) -> Any:
    if depth == 0:
        return np.array(value, dtype).reshape(-1, 2)
    return [_as_rings(each, dtype, depth - 1) for each in value]


def _as_text(value: Any) -> tuple[Any, dict[str, Any] | None]:
    """As JSON can hold it, and what else it takes to get it back."""
    if isinstance(value, LabelledSize):
        return list(map(int, value)), {"size": type(value).__name__}
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist(), {"dtype": value.dtype.name, "shape": value.shape}
    if isinstance(value, PolygonMasks):
        rings, kind = _as_text(list(value.polygons))
        return rings, {**(kind or {}), "masks": value.size and list(map(int, value.size))}
    if (ring := _first_array(value)) is not None:
        depth = 2 if isinstance(value[0], list) else 1
        return _as_lists(value), {"dtype": ring.dtype.name, "rings": depth}
    return value, None


def _from_text(value: Any, kind: dict[str, Any]) -> Any:
    if "size" in kind:
        return SIZES[kind["size"]](*value)
    if "dtype" in kind and np.dtype(kind["dtype"]).kind not in "biuf":
        raise ValueError("an array must hold numbers")
    if "shape" in kind:
        return np.array(value, kind["dtype"]).reshape(kind["shape"])[()]
    if "rings" in kind:
        value = _as_rings(value, kind["dtype"], kind["rings"])
    return PolygonMasks(value, kind["masks"] and tuple(kind["masks"])) if "masks" in kind else value


def files_of(sample: dict[str, Any]) -> dict[str, bytes]:
    """By the endings of their names."""
    files, texts, types = {}, {}, {}
    for name, value in sample.items():
        is_named_well = FILE_NAME.fullmatch(name) is not None
        is_large = isinstance(value, np.ndarray) and value.size > MOST_NUMBERS_AS_TEXT
        if name == "image":
            files[suffix_of(value)] = value
        elif name == "label" and type(value) is int:
            files["cls"] = str(value).encode()
        elif isinstance(value, bytes) and is_named_well:
            files[f"{name}.{suffix_of(value, 'bin')}"] = value
        elif is_large and is_named_well:
            np.save(array := io.BytesIO(), value, allow_pickle=False)
            files[f"{name}.npy.gz"] = gzip.compress(array.getvalue(), 3, mtime=0)
        else:
            texts[name], types[name] = _as_text(value)
    if texts:
        known = {name: kind for name, kind in types.items() if kind}
        try:
            files[KEY] = json.dumps({**texts, TYPES: known}, separators=(",", ":")).encode()
        except TypeError as error:
            raise ValueError(f"one of its fields cannot be stored: {error}") from None
    return files


def fields_in(data: bytes) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(data)
        types = fields.pop(TYPES)
        return fields | {name: _from_text(fields[name], kind) for name, kind in types.items()}
    except (AttributeError, KeyError, OverflowError, TypeError) as error:
        raise ValueError(repr(error)) from None


def inflated_array(data: bytes) -> Any:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        content = inflater.decompress(data, MOST_INFLATED_BYTES)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    if not inflater.eof:
        raise ValueError(f"it is cut short, or inflates to over {MOST_INFLATED_BYTES:,} bytes")
    return npy.from_bytes(content)
