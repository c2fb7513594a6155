import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from augfuse import _install, _native
from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources import npy
from augfuse.sources.base import Parts, Paths, Source, path_list
from augfuse.sources.binary_masks import BinaryMasks
from augfuse.sources.indexed import IndexedFile
from augfuse.sources.listing import numeric_order
from augfuse.sources.shards import Shard
from augfuse.sources.walking import Walk
from augfuse.transforms import Compose

LABEL_KEYS = ("cls", "cls2", "class")
MASK_KEYS = {f"mask{suffix}" for suffix in IMAGE_SUFFIXES}


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig")


def _whole_number(data: bytes) -> int:
    number = int(_text(data))
    if abs(number) >= 2**63:
        raise ValueError("it is too large for a label")
    return number


DECODERS: dict[str, Callable[[bytes], Any]] = {
    **dict.fromkeys(LABEL_KEYS, _whole_number),
    "txt": _text,
    "json": json.loads,
    "npy": npy.from_bytes,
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


def _read_spans(spans: list[tuple[bytes, int, int]]) -> list[bytes]:
    contents = _native.read_spans(spans)
    if any(data is None and length for data, (_, _, length) in zip(contents, spans, strict=True)):
        raise OSError("it can no longer be read; has the shard been moved?")
    return [data or b"" for data in contents]


class WebDataset(Source):
    """Uncompressed tar shards, in which the files of a sample share a name: `7.jpg` and `7.cls`.

    `tars` is a file, a folder, a list, or a pattern such as "train-{000..127}.tar". The shards are
    indexed when the source is made, so shuffling is over all their samples.

    The image becomes "image", and `.cls` becomes "label". Other files become fields: `7.json` is
    "json", and `7.mask.png` is "mask". Text, JSON and `.npy` are decoded; the rest stays bytes, and
    nothing is unpickled.

    image_key: the ending of the image's name, such as "left.png", if a sample has several.
    keys: the endings of the other files to read, such as ["cls"]. By default all are read.
    binary: for "mask", as in `MaskFolder`.
    """

    ragged = ("json",)  # a record for each sample, whatever it holds

    def __init__(
        self,
        tars: Paths,
        *,
        image_key: str | None = None,
        keys: Collection[str] | None = None,
        binary: bool | None = None,
    ) -> None:
        if isinstance(keys, str):
            raise ValueError(f'keys must be a list of endings, such as ["cls"], but is {keys!r}')
        self._image_key = image_key and image_key.lower()
        wanted = {key.lower().lstrip(".") for key in keys or ()}
        image_keys = [self._image_key or x[1:] for x in IMAGE_SUFFIXES]
        self._keys = None if keys is None else sorted({*wanted, *image_keys})
        self._shards = [Shard(path, self._keys) for path in _shards(tars)]
        self._indexed = [shard.file for shard in self._shards]
        self._parts = Parts(len(shard.names) for shard in self._shards)
        self._fields: dict[tuple[str, ...], list[tuple[str, str, Any]]] = {}
        if not self._parts:
            raise ValueError(f"there are no samples in {tars}")
        if missing := wanted.difference(*{own for shard in self._shards for own in shard.keys}):
            raise ValueError(
                f'keys has "{min(missing)}", but no file ends so; that of 7.mask.png is "mask.png"'
            )
        self._binary = BinaryMasks(binary, self._read_mask, len(self))

    def _read_mask(self, index: int, most: int | None) -> bytes:
        part, row = self._parts[index]
        shard = self._shards[part]
        for key, (path, offset, length) in zip(shard.keys[row], shard.spans(row), strict=True):
            if key in MASK_KEYS and key != self._image_key:
                return _read_spans([(path, offset, min(length, most or length))])[0]
        return b""

    def check_recipe(self, recipe: Compose) -> None:
        self._binary.check_recipe(recipe, type(self).__name__)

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
                is_mask = key in MASK_KEYS and key != image
                fields.append((key, name, self._binary.uniform if is_mask else DECODERS.get(kind)))
            self._fields[keys] = fields
        return self._fields[keys]

    def _indexed_for(self, ids: list[int]) -> Iterable[IndexedFile]:
        return [self._indexed[part] for part in self._parts.holding(ids)]

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        places = [(self._shards[part], row) for part, row in map(self._parts.__getitem__, ids)]
        with self._as_indexed(ids):
            contents = iter(_read_spans([x for shard, row in places for x in shard.spans(row)]))
        samples = []
        for shard, row in places:
            sample = {}
            for (key, name, decode), data in zip(
                self._fields_of(shard.keys[row]), contents, strict=False
            ):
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
        return f"{self._shards[part].file.path}, sample {self._shards[part].names[row]}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        facts = self._image_key, self._keys, *self._binary.facts(self._read_mask, len(self))
        return [file.path for file in self._indexed], facts
