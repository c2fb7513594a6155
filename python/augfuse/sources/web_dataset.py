import json
from collections.abc import Callable, Collection, Iterable
from typing import Any

from augfuse.formats import IMAGE_SUFFIXES
from augfuse.sources import npy, packed_fields, remote
from augfuse.sources.base import Paths, Source
from augfuse.sources.binary_masks import WHITE, BinaryMasks
from augfuse.sources.indexed import IndexedFile
from augfuse.sources.shard_index import Keys
from augfuse.sources.shard_sets import InStore, OnDisk, open_shards
from augfuse.sources.shards import BLOCK
from augfuse.transforms import Compose, RandomHorizontalFlip

# By these `pack` finds out what a source refuses, so that its shards can refuse the same.
PROBES = {"flips": Compose([RandomHorizontalFlip()]), "white_fill": Compose([], mask_fill=WHITE)}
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


class WebDataset(Source):
    """Uncompressed tar shards, in which the files of a sample share a name: `7.jpg` and `7.cls`.

    `tars` is a folder that `augfuse pack` wrote, or any file, folder, list, or pattern such as
    "train-{000..127}.tar". Each may also be a URL: s3://, gs://, az:// or http(s)://. Shards
    without an index are indexed when the source is made, so shuffling is over all their samples.

    The image becomes "image", and `.cls` becomes "label". Other files become fields: `7.json` is
    "json", and `7.mask.png` is "mask". Text, JSON and `.npy` are decoded; the rest stays bytes, and
    nothing is unpickled.

    image_key: the ending of the image's name, such as "left.png", if a sample has several.
    keys: the endings of the other files to read, such as ["cls"]. By default all are read.
    binary: for "mask", as in `MaskFolder`.
    storage_options: for a URL, the keywords of `obstore.store.from_url`, such as `endpoint`,
        `skip_signature` and `retry_config`. Credentials also come from the usual variables.
    """

    def __init__(
        self,
        tars: Paths,
        *,
        image_key: str | None = None,
        keys: Collection[str] | None = None,
        binary: bool | None = None,
        storage_options: remote.Options = None,
    ) -> None:
        if isinstance(keys, str):
            raise ValueError(f'keys must be a list of endings, such as ["cls"], but is {keys!r}')
        self._image_key = image_key and image_key.lower()
        wanted = {key.lower().lstrip(".") for key in keys or ()}
        image_keys = [self._image_key or x[1:] for x in IMAGE_SUFFIXES]
        self._keys = None if keys is None else sorted({*wanted, *image_keys})
        self._shards = shards = open_shards(tars, storage_options)
        self._fields: dict[Keys, list[tuple[str, str, Any]]] = {}
        if not shards.parts:
            where = tars if isinstance(shards, OnDisk) else "the shards at that URL"
            raise ValueError(f"there are no samples in {where}")
        if missing := wanted.difference(*shards.index.keys):
            raise ValueError(
                f'keys has "{min(missing)}", but no file ends so; that of 7.mask.png is "mask.png"'
            )
        if isinstance(shards, OnDisk):
            self._indexed = shards.files
        else:
            self.rows_ahead = remote.rows_ahead(sum(x.size for x in shards.files) / len(self))
        self._take_facts(shards.facts)
        has_masks = not MASK_KEYS.isdisjoint(key for own in shards.index.keys for key in own)
        is_settled = binary is None and (bool(shards.facts) or not has_masks)
        self._binary = BinaryMasks(False if is_settled else binary, self._read_mask, len(self))
        self._makes_masks_binary = bool(binary)

    def _take_facts(self, facts: dict[str, Any]) -> None:
        """Of the source that was packed."""
        self.classes: list[str] = facts.get("classes", [])
        self.category_ids: list[int | str] = facts.get("category_ids", [])
        self.bad: dict[int, str] = {int(index): why for index, why in facts.get("bad", {}).items()}
        self.roles, self.box_format = facts.get("roles", {}), facts.get("box_format")
        self.keypoint_flip = facts.get("keypoint_flip", {})
        self.ragged = facts.get("ragged", ["json"])  # a record for each sample, whatever it holds
        self._refusals: dict[str, str] = facts.get("refusals", {})

    def _members_of(self, index: int) -> tuple[Keys, list[tuple[int, int, int]]]:
        keys, members = self._shards.index[index]
        if self._keys is None:
            return keys, members
        kept = {key: x for key, x in zip(keys, members, strict=True) if key in self._keys}
        return tuple(kept), list(kept.values())

    def _read_mask(self, index: int, most: int | None) -> bytes:
        for key, (block, length, checksum) in zip(*self._members_of(index), strict=True):
            if key in MASK_KEYS and key != self._image_key:
                length = length if self._shards.facts else min(length, most or length)
                return self._shards.read(
                    [(self._shards.parts[index][0], [(block, length, checksum)])]
                )[0]
        return b""

    def check_recipe(self, recipe: Compose) -> None:
        super().check_recipe(recipe)
        self._binary.check_recipe(recipe, type(self).__name__)
        if "flips" in self._refusals:
            self._refuse_flips(recipe, "the packed source could not tell left keypoints from right")
        is_white = recipe.options["mask_fill"] == WHITE and not self._makes_masks_binary
        if (
            is_white
            and "white_fill" in self._refusals
            and recipe.field_roles.get("mask", "mask") == "mask"
        ):
            raise ValueError(
                f"the masks are black and white, but the recipe pads them with mask_fill={WHITE}. "
                "Pass WebDataset(binary=True) for masks of 0 and 1, or pack them with --no-binary"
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
                stem, _, kind = key.removesuffix(
                    ".gz" if key.endswith(".npy.gz") else ""
                ).rpartition(".")
                name = "image" if key == image else "label" if key in LABEL_KEYS else stem or key
                if any(name == other for _, other, _ in fields):
                    raise ValueError(f"two of its files would be the field {name!r}: {keys}")
                fields.append((key, name, self._decoder_of(key, kind, key == image)))
            self._fields[keys] = fields
        return self._fields[keys]

    def _decoder_of(self, key: str, kind: str, is_the_image: bool) -> Any:
        if key in MASK_KEYS and not is_the_image:
            return self._binary.uniform
        if key == packed_fields.KEY:
            return packed_fields.fields_in
        return packed_fields.inflated_array if key.endswith(".npy.gz") else DECODERS.get(kind)

    def _indexed_for(self, ids: list[int]) -> Iterable[IndexedFile]:
        parts = self._shards.parts.holding(ids) if self._indexed else ()
        return [self._indexed[part] for part in parts]

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        ids = [index + len(self) if index < 0 else index for index in ids]
        places = list(map(self._members_of, ids))
        for index in self.bad.keys() & ids:
            if not self._shards.index[index][0]:
                raise ValueError(f"it was not packed: {self.bad[index]}")
        parts, _ = self._shards.parts.of_each(ids)
        with self._as_indexed(ids):
            wanted = [(part, members) for part, (_, members) in zip(parts, places, strict=True)]
            contents = iter(self._shards.read(wanted))
        samples = []
        for keys, _ in places:
            sample: dict[str, Any] = {}
            for (key, name, decode), data in zip(self._fields_of(keys), contents, strict=False):
                try:
                    value: Any = decode(data) if decode else data
                except (ValueError, RecursionError) as error:
                    raise ValueError(f"its .{key} cannot be decoded: {error}") from None
                if key == packed_fields.KEY:
                    sample.update(value)
                else:
                    sample[name] = value
            samples.append(sample)
        return samples

    def __len__(self) -> int:
        return len(self._shards.parts)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._read_together([range(len(self))[index]])[0]

    def name(self, index: int) -> str:
        shards, index = self._shards, range(len(self))[index]
        path = shards.files[shards.parts[index][0]].path
        if shards.names or shards.facts:
            return f"{path}, sample {shards.names[index] if shards.names else f'{index:09}'}"
        return f"{path}, the sample at byte {min(x[0] for x in shards.index[index][1]) * BLOCK}"

    def _identity(self) -> tuple[Iterable[str], Any]:
        facts: tuple[Any, ...] = self._image_key, self._keys
        if isinstance(shards := self._shards, InStore):
            versions = [(file.path, file.size, file.version) for file in shards.files]
            return (), (*facts, self._binary.settings, versions, shards.facts.get("table_crc32"))
        facts += self._binary.facts(self._read_mask, len(self))
        return [file.path for file in self._indexed], facts
