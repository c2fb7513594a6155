"""The rows of a table as samples, where Hugging Face's `datasets` has written it."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from augfuse.sources.base import Source, read_file

IMAGE_PARTS = {"bytes", "path"}


def is_image(kind: Any) -> bool:
    import pyarrow

    return pyarrow.types.is_struct(kind) and {part.name for part in kind} == IMAGE_PARTS


def _is_list(kind: Any) -> bool:
    return hasattr(kind, "value_type") and hasattr(kind, "value_field")


def _holds_numbers(kind: Any) -> bool:
    import pyarrow.types as types

    while _is_list(kind):
        kind = kind.value_type
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def _parts_of(kind: Any) -> Any:
    """Of a record, or of each in a list of them, which is then given as a record of lists."""
    import pyarrow

    inner = kind.value_type if _is_list(kind) else kind
    return list(inner) if pyarrow.types.is_struct(inner) and not is_image(inner) else None


def _value_of(value: Any, kind: Any) -> Any:
    import pyarrow

    if value is None:
        return None
    if is_image(kind):
        return value if value["bytes"] is None else value["bytes"]
    if (parts := _parts_of(kind)) is not None:
        if not _is_list(kind):
            return {x.name: _value_of(value[x.name], x.type) for x in parts}
        return {
            x.name: _value_of([each and each[x.name] for each in value], pyarrow.list_(x.type))
            for x in parts
        }
    if not _is_list(kind):
        return value
    if _holds_numbers(kind):
        leaf = kind
        while _is_list(leaf):
            leaf = leaf.value_type
        try:
            return np.array(value, leaf.to_pandas_dtype())
        except (TypeError, ValueError):  # its rows differ in length, or have gaps
            pass
    return [_value_of(each, kind.value_type) for each in value]


def _lists_in(name: str, kind: Any, is_listed: bool = False) -> Iterator[str]:
    if (parts := _parts_of(kind)) is not None:
        for part in parts:
            yield from _lists_in(f"{name}.{part.name}", part.type, is_listed or _is_list(kind))
    elif is_listed or (_is_list(kind) and "." in name):
        yield name


class ArrowRows(Source):
    """What `Parquet` and a `datasets.Dataset` have in common."""

    def _read_schema(
        self, schema: Any, image_key: str | None, label_key: str | None, where: str
    ) -> None:
        import pyarrow

        images = [each.name for each in schema if is_image(each.type)]
        images = images or [each.name for each in schema if pyarrow.types.is_binary(each.type)]
        if image_key is None and ("image" in schema.names or len(images) == 1):
            image_key = "image" if "image" in schema.names else images[0]
        for wanted, argument in ((image_key, "image_key"), (label_key or image_key, "label_key")):
            if wanted not in schema.names:
                raise ValueError(
                    f"pass {argument}= as one of the columns of {where}: {schema.names}"
                )
        self._names: dict[Any, str] = {
            image_key: "image",
            **({label_key: "label"} if label_key else {}),
        }
        # A column that has lost its name to another keeps its values under a new one.
        self._names |= {x: f"dataset_{x}" for x in self._names.values() if x not in self._names}
        self._kinds = {each.name: each.type for each in schema}
        self.ragged = [x for name, kind in self._kinds.items() for x in _lists_in(name, kind)]
        features = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
        label = features.get("info", {}).get("features", {}).get(label_key or "label")
        self.classes: list[str] = label.get("names", []) if isinstance(label, dict) else []

    def _samples_in(self, table: Any) -> list[dict[str, Any]]:
        columns = {
            self._names.get(name, name): [_value_of(x, kind) for x in table[name].to_pylist()]
            for name, kind in self._kinds.items()
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def with_files(value: Any) -> Any:
    """An image that is not decoded holds its file, or else only its path."""
    if not isinstance(value, dict):
        return value
    if value.keys() == IMAGE_PARTS:
        return value["bytes"] or read_file(value["path"])
    return {name: with_files(each) for name, each in value.items()}


class DatasetRows(ArrowRows):
    """A `datasets.Dataset` whose images are not decoded, read without its Python formatting."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset.with_format("arrow")
        self._read_schema(dataset.features.arrow_schema, None, None, "the dataset")

    @staticmethod
    def suits(dataset: Any) -> bool:
        """Not if it has a format or a transform, which are the user's wishes."""
        if (type(dataset).__module__, type(dataset).__name__) != (
            "datasets.arrow_dataset",
            "Dataset",
        ):
            return False
        images = {k: x for k, x in dataset.features.items() if type(x).__name__ == "Image"}
        is_plain = (
            dataset.format["type"] is None and dataset.format["columns"] == dataset.column_names
        )
        has_one = len(images) == 1 or "image" in images
        return is_plain and has_one and not any(each.decode for each in images.values())

    def __len__(self) -> int:
        return len(self._dataset)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self._read_together([index])[0]

    def _read_together(self, ids: list[int]) -> list[dict[str, Any]]:
        return list(map(with_files, self._samples_in(self._dataset[ids])))

    def name(self, index: int) -> str:
        return f"sample {index} of Dataset"

    def _identity(self) -> tuple[Iterable[str], Any]:
        return (), self._dataset._fingerprint
