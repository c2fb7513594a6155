"""Subsets and concatenations, as torch and Paddle make them. Of sources, they are sources too."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from augfuse.sources.arrow_rows import DatasetRows
from augfuse.sources.base import Grouping, Parts, Source
from augfuse.transforms import Compose
from augfuse.transforms.base import Role


def _is_subset(dataset: object) -> bool:
    return type(dataset).__name__ == "Subset"


def _parts_of(dataset: Any) -> list[Any] | None:
    if _is_subset(dataset):
        return [dataset.dataset]
    return list(dataset.datasets) if type(dataset).__name__ == "ConcatDataset" else None


def sources_in(dataset: object) -> list[Source]:
    if (parts := _parts_of(dataset)) is not None:
        return [source for part in parts for source in sources_in(part)]
    return [dataset] if isinstance(dataset, Source) else []


def _place_of(dataset: Any, index: int) -> tuple[Any, int]:
    """The innermost dataset that holds a sample, and its index there."""
    while (parts := _parts_of(dataset)) is not None:
        part = 0
        if _is_subset(dataset):
            index = int(dataset.indices[index])
        else:
            part, index = Parts(map(len, parts))[index]
        dataset = parts[part]
    return dataset, index


def name_of(dataset: object, index: int) -> str:
    inner, index = _place_of(dataset, index)
    return (
        inner.name(index)
        if isinstance(inner, Source)
        else f"sample {index} of {type(inner).__name__}"
    )


def selection_of(dataset: object) -> str:
    """A digest of the indices of any subsets. Stored caches hold it, so it must not change."""

    def indices(part: Any) -> list[Any]:
        if _is_subset(part):
            return [np.asarray(part.indices).tolist(), indices(part.dataset)]
        return list(map(indices, _parts_of(part) or []))

    return hashlib.sha256(repr(indices(dataset)).encode()).hexdigest()


class _Wrapper(Source):
    def __init__(self, wrapper: Any, parts: list[Source]) -> None:
        self._wrapper, self._parts = wrapper, parts
        self.rows_ahead = max(part.rows_ahead for part in parts)

    def grouping(self) -> Grouping | None:
        found = [part.grouping() for part in self._parts]
        if not any(found):
            return None
        window, groups, count = min(each.window for each in found if each), [], 0
        for part, own in zip(self._parts, found, strict=True):
            groups.append(count + (own.groups if own else np.arange(len(part))))
            count = groups[-1].max(initial=count) + 1
        joined = np.concatenate(groups)
        is_subset = _is_subset(self._wrapper)
        return Grouping(
            joined[np.asarray(self._wrapper.indices, int)] if is_subset else joined, window
        )

    def __len__(self) -> int:
        return len(self._wrapper)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if _is_subset(self._wrapper):
            return self._parts[0][int(self._wrapper.indices[index])]
        part, index = Parts(map(len, self._parts))[index]
        return self._parts[part][index]

    def for_recipe(self, recipe: Compose) -> Source:
        """All parts must give one form, which for some may only be the plain one."""
        parts = [part.for_recipe(recipe) for part in self._parts]
        is_changed = [new is not old for new, old in zip(parts, self._parts, strict=True)]
        return _Wrapper(self._wrapper, parts) if all(is_changed) else self

    def name(self, index: int) -> str:
        return name_of(self._wrapper, index)

    def _identity(self) -> tuple[Iterable[str], Any]:
        return (), (selection_of(self._wrapper), [part.fingerprint() for part in self._parts])

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        if _is_subset(self._wrapper):
            indices = self._wrapper.indices
            return self._parts[0].read_many([int(indices[index]) for index in ids])
        parts, items = Parts(map(len, self._parts)).of_each(ids)
        wanted: dict[int, list[int]] = {}
        for part, index in zip(parts, items, strict=True):
            wanted.setdefault(part, []).append(index)
        read = {
            part: iter(self._parts[part].read_many(own) or [self._parts[part][i] for i in own])
            for part, own in wanted.items()
        }
        return [next(read[part]) for part in parts]


def as_source(dataset: object) -> Source | None:
    """None for a dataset of the user's, and for a wrapper around any of the user's code."""
    if (parts := _parts_of(dataset)) is None:
        if DatasetRows.suits(dataset):
            return DatasetRows(dataset)
        return dataset if isinstance(dataset, Source) else None
    sources = [
        source for source in map(as_source, parts) if source is not None and source.reads_as_ours
    ]
    return _Wrapper(dataset, sources) if len(sources) == len(parts) else None


def fitted(recipe: Compose, dataset: object) -> Compose:
    """The recipe with what the dataset's sources know of their fields. Its own options come first.
    Raises if it would make their labels wrong."""
    roles: dict[str, Role | None] = {}
    sources, flip = sources_in(dataset), recipe.options["keypoint_flip"]
    for source in sources:
        source.check_recipe(recipe)
        roles.update(source.roles)
    known = [{k: tuple(v) for k, v in source.keypoint_flip.items()} for source in sources]
    if flip is None or isinstance(flip, dict):
        merged = [own | (flip or {}) for own in known] or [flip or {}]
        if recipe.program.moves_pixels and merged.count(merged[0]) != len(merged):
            raise ValueError(
                "the sources do not agree on which keypoints are left and right; give the recipe "
                "a keypoint_flip"
            )
        flip = merged[0] or flip
    volumes = recipe.options["volumes"] or any(source.gives_volumes for source in sources)
    return recipe.changed(
        roles={**roles, **recipe.field_roles}, keypoint_flip=flip, volumes=volumes
    )
