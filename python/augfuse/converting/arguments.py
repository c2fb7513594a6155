"""Reads a transform's arguments, and knows which of them nobody has read."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from augfuse.transforms.base import plain

Value = TypeVar("Value")
_MISSING = object()


class Unsupported(ValueError):
    """Says why a step cannot be converted."""


class Arguments:
    """Stands for a transform. An argument that a table does not read must have its default."""

    def __init__(self, transform: Any, look_up: Callable[[Any, str, Any], Any] = getattr) -> None:
        self.transform, self._look_up, self._read = transform, look_up, set[str]()

    def __getattr__(self, name: str) -> Any:
        self._read.add(name)
        if (value := self._look_up(self.transform, name, _MISSING)) is _MISSING:
            raise Unsupported(f"it has no {name}, so it is from a release that is not supported")
        return value

    def named(self, names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names.split()}

    def settle(self, names: str) -> Self:
        """For arguments that were read under other names, or have no effect here."""
        self._read.update(names.split())
        return self

    def choice(self, name: str, meanings: Mapping[Any, Value]) -> Value:
        if (value := plain(getattr(self, name))) not in meanings:
            raise self.refuse(name)
        return meanings[value]

    def refuse(self, name: str, why: str = "") -> Unsupported:
        value = self._look_up(self.transform, name, _MISSING)
        shown = name if value is _MISSING else f"{name}={reprlib.repr(value)}"
        return Unsupported(f"{shown} is not supported{why}")

    def unread(self) -> list[Unsupported]:
        parameters = list(inspect.signature(type(self.transform).__init__).parameters.values())
        return [
            self.refuse(each.name)
            for each in parameters[1:]
            if each.name not in self._read
            and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            and plain(self._look_up(self.transform, each.name, _MISSING)) != plain(each.default)
        ]
