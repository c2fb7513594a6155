"""Where each file of each sample lies in a set of shards. docs/shards.md has the stored format."""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augfuse.sources.shards import BLOCK

FORMAT, VERSION = "augfuse-shard-index", 1
DESCRIPTION, TABLE, UNFINISHED = (
    "augfuse-index.json",
    "augfuse-index.bin",
    "augfuse-unfinished.json",
)
KIND = np.dtype("<u2")
MEMBER = np.dtype([("block", "<u4"), ("length", "<u4"), ("checksum", "<u4")])
MOST_KINDS, MOST_LENGTH = 2**16, 2**32 - 1

Keys = tuple[str, ...]
Member = tuple[int, int, int]  # its offset, length and CRC-32C


@dataclass(frozen=True)
class Index:
    keys: Sequence[Keys]  # of each kind of sample, in the order of its members
    kinds: NDArray[np.uint16]  # of each sample
    members: NDArray[np.void]  # of all samples, end to end

    @classmethod
    def of(cls, samples: Iterable[Mapping[str, Member]], path: str) -> "Index":
        numbers: dict[Keys, int] = {}
        kinds, members = [], []
        for sample in samples:
            kinds.append(numbers.setdefault(tuple(sorted(sample)), len(numbers)))
            members += [(at // BLOCK, *rest) for _, (at, *rest) in sorted(sample.items())]
        if len(numbers) > MOST_KINDS or max(map(max, members), default=0) > MOST_LENGTH:
            raise ValueError(
                f"{path} has a file of over 4 GiB, or over {MOST_KINDS:,} kinds of sample"
            )
        return cls(list(numbers), np.array(kinds, KIND), np.array(members, MEMBER))

    @classmethod
    def joined(cls, parts: Sequence["Index"]) -> "Index":
        keys = list(dict.fromkeys(own for part in parts for own in part.keys))
        if len(keys) > MOST_KINDS:
            raise ValueError(f"the shards have over {MOST_KINDS:,} kinds of sample")
        numbers = {own: number for number, own in enumerate(keys)}
        kinds = [np.array([numbers[x] for x in part.keys], KIND)[part.kinds] for part in parts]
        return cls(keys, np.concatenate(kinds), np.concatenate([x.members for x in parts]))

    @cached_property
    def _starts(self) -> NDArray[np.uint32]:
        starts = np.zeros(len(self.kinds) + 1, np.uint32)
        counts = np.array([len(own) for own in self.keys], np.uint32)
        np.cumsum(counts[self.kinds], out=starts[1:])
        return starts

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, sample: int) -> tuple[Keys, list[tuple[int, int, int]]]:
        """Its keys, and the block, length and checksum of each."""
        keys, start = self.keys[self.kinds.item(sample)], self._starts.item(sample)
        return keys, self.members[start : start + len(keys)].tolist()

    def stored(self, **facts: Any) -> tuple[bytes, bytes]:
        """Its description, with those facts, and its table."""
        table = self.members.tobytes() + self.kinds.tobytes()
        own = {"samples": len(self), "keys": self.keys, "table_crc32": zlib.crc32(table)}
        description = {"format": FORMAT, "version": VERSION, **own, **facts}
        return json.dumps(description, indent=1).encode(), table

    @classmethod
    def from_stored(cls, description: Mapping[str, Any], table: Any, path: str) -> "Index":
        try:
            split = len(table) - description["samples"] * KIND.itemsize
            index = cls(
                [tuple(map(str, own)) for own in description["keys"]],
                np.frombuffer(table, KIND, offset=split),
                np.frombuffer(table, MEMBER, split // MEMBER.itemsize),
            )
            is_whole = zlib.crc32(table) == description["table_crc32"]
            if is_whole and index._starts[-1] == len(index.members):
                return index
        except (KeyError, IndexError, TypeError, ValueError):
            pass
        raise ValueError(f"the index in {path} is damaged, or its two files do not belong together")


def read_description(data: Any, path: str) -> dict[str, Any]:
    try:
        description: dict[str, Any] = json.loads(bytes(data))
        is_ours, is_newer = description["format"] == FORMAT, description["version"] > VERSION
    except (KeyError, TypeError, ValueError, RecursionError):
        is_ours = False
    if not is_ours:
        raise ValueError(f"{path}/{DESCRIPTION} is damaged, or not an index of augfuse's")
    if is_newer:
        raise ValueError(f"{path} was packed by a newer augfuse; upgrade to read it")
    return description
