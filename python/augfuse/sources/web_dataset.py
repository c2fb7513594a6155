import io
import json
import math
import os
import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse import _install, _native
from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources.base import Parts, Paths, Source, path_list
from augfuse.sources.listing import numeric_order
from augfuse.sources.shards import members_of
from augfuse.sources.walking import Walk, is_hidden

# The name of a sample ends at the first dot after the last slash.
MEMBER_NAME = re.compile(r"((?:.*/)?[^./]+)\.([^/]+)", re.DOTALL)
LABEL_KEYS = ("cls", "cls2", "class")


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig")


def _whole_number(data: bytes) -> int:
    return int(_text(data))


def _array(data: bytes) -> NDArray[Any]:
    """A view of the bytes, so that a header cannot ask for more memory than the member has."""
    npy, file = np.lib.format, io.BytesIO(data)
    is_first = npy.read_magic(file) == (1, 0)
    shape, is_fortran, dtype = (
        npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    )(file)
    values = np.frombuffer(data, dtype, math.prod(shape), file.tell())
    return values.reshape(shape, order="F" if is_fortran else "C")


DECODERS: dict[str, Callable[[bytes], Any]] = {
    **dict.fromkeys(LABEL_KEYS, _whole_number),
    "txt": _text,
    "json": json.loads,
    "npy": _array,
}


def _shards(paths: Paths) -> Iterator[str]:
    for path in path_list(paths):
        if os.path.isdir(path):
            yield from sorted(Walk([path], (".tar",)).files[0], key=numeric_order)
        elif "{" in path and not os.path.exists(path):
            yield from _install.require("braceexpand", "WebDataset", "braceexpand").braceexpand(
                path
            )
        else:
            yield path


class _Shard:
    """Its samples, whose members may lie in any order."""

    def __init__(self, path: str, keys: Collection[str] | None) -> None:
        self.path, self.encoded_path = path, os.fsencode(path)
        samples: dict[str, dict[str, tuple[int, int]]] = {}
        for name, offset, length in members_of(path):
            parts = MEMBER_NAME.fullmatch(name)
            if not parts or any(is_hidden(x) for x in name.split("/") if x not in (".", "..")):
                continue
            members, key = samples.setdefault(parts[1], {}), parts[2].lower()
            if key in members:
                raise ValueError(f"{path} holds {name!r} twice")
            if keys is None or key in keys:
                members[key] = offset, length
        self.names = list(samples)
        kinds: dict[tuple[str, ...], tuple[str, ...]] = {}  # samples share their equal keys
        self.keys = [kinds.setdefault(x := tuple(sorted(own)), x) for own in samples.values()]
        self.starts, self.places = array("q"), array("q")
        for own, members in zip(self.keys, samples.values(), strict=True):
            self.starts.append(len(self.places))
            self.places.extend(number for key in own for number in members[key])

    def spans(self, sample: int) -> list[tuple[bytes, int, int]]:
        start, places = self.starts[sample], self.places
        ends = range(start, start + 2 * len(self.keys[sample]), 2)
        return [(self.encoded_path, places[i], places[i + 1]) for i in ends]


class WebDataset(Source):
    """Uncompressed tar shards, in which the files of a sample share a name: `7.jpg` and `7.cls`.

    `tars` is a file, a folder, a list, or a pattern such as "train-{000..127}.tar". The shards are
    indexed when the source is made, so shuffling is over all their samples.

    The image becomes "image", and `.cls` becomes "label". Other files become fields: `7.json` is
    "json", and `7.mask.png` is "mask". Text, JSON and `.npy` are decoded; the rest stays bytes, and
    nothing is unpickled.

    image_key: the ending of the image's name, such as "left.png", if a sample has several.
    keys: the endings of the other files to read, such as ["cls"]. By default all are read.
    """

    ragged = ("json",)  # a record for each sample, whatever it holds

    def __init__(
        self, tars: Paths, *, image_key: str | None = None, keys: Collection[str] | None = None
    ) -> None:
        if isinstance(keys, str):
            raise ValueError(f'keys must be a list of endings, such as ["cls"], but is {keys!r}')
        self._image_key = image_key and image_key.lower()
        wanted = {key.lower().lstrip(".") for key in keys or ()}
        image_keys = [self._image_key or x[1:] for x in IMAGE_SUFFIXES]
        self._keys = None if keys is None else sorted({*wanted, *image_keys})
        self._shards = [_Shard(path, self._keys) for path in _shards(tars)]
        self._parts = Parts(len(shard.names) for shard in self._shards)
        self._fields: dict[tuple[str, ...], list[tuple[str, str, Any]]] = {}
        if not self._parts:
            raise ValueError(f"there are no samples in {tars}")
        if missing := wanted.difference(*{own for shard in self._shards for own in shard.keys}):
            raise ValueError(
                f'keys has "{min(missing)}", but no file ends so; that of 7.mask.png is "mask.png"'
            )

    def _image_among(self, keys: tuple[str, ...]) -> str:
        images = [key for key in keys if f".{key}".endswith(IMAGE_SUFFIXES)]
        plain = [key for key in images if "." not in key or key.startswith("image.")]
        found = (
            [key for key in keys if key == self._image_key] if self._image_key else plain or images
        )
        if len(found) != 1:
            raise ValueError(
                f"it must have one image, but its files end in {', '.join(keys)}; pass image_key="
            )
        return found[0]

    def _fields_of(self, keys: tuple[str, ...]) -> list[tuple[str, str, Any]]:
        """Each key, the name of its field, and its decoder if it has one."""
        if keys not in self._fields:
            image = self._image_among(keys)
            fields: list[tuple[str, str, Any]] = []
            for key in keys:
                stem, _, kind = key.rpartition(".")
                name = "image" if key == image else "label" if key in LABEL_KEYS else stem or key
                if any(name == other for _, other, _ in fields):
                    raise ValueError(f"two of its files would be the field {name!r}: {keys}")
                fields.append((key, name, DECODERS.get(kind)))
            self._fields[keys] = fields
        return self._fields[keys]

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        places = [(self._shards[part], row) for part, row in map(self._parts.__getitem__, ids)]
        contents = iter(_native.read_spans([x for shard, row in places for x in shard.spans(row)]))
        samples = []
        for shard, row in places:
            sample = {}
            for (key, name, decode), data in zip(
                self._fields_of(shard.keys[row]), contents, strict=False
            ):
                if data is None:
                    raise OSError("it can no longer be read; has the shard been moved or cut?")
                try:
                    sample[name] = decode(data) if decode else data
                except (ValueError, RecursionError) as error:
                    raise ValueError(f"its .{key} cannot be decoded: {error}") from None
            samples.append(sample)
        return samples

    def __len__(self) -> int:
        return len(self._parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._read_together([index])[0]

    def name(self, index: int) -> str:
        part, row = self._parts[index]
        return f"{self._shards[part].path}, sample {self._shards[part].names[row]}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        return [shard.path for shard in self._shards], (self._image_key, self._keys)
