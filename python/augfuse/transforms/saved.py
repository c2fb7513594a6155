"""Rebuilds a recipe from the plain data of `to_dict`. docs/recipes.md describes the format."""

import dataclasses
import difflib
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from augfuse.transforms.base import FORMAT, STEP_CLASSES, VERSION, Step

# YAML's aliases let a short file hold itself, or more steps than memory does.
MOST_STEPS, MOST_DEPTH = 4096, 64


def _unknown(what: str, name: Any, known: Iterable[str]) -> str:
    by_lower_case = {option.lower(): option for option in known}
    close = difflib.get_close_matches(str(name)[:100].lower(), by_lower_case, 1)
    hint = f"did you mean {by_lower_case[close[0]]!r}?" if close else ""
    listed = f"there are {', '.join(sorted(by_lower_case.values()))}"
    return f"there is no {what} {reprlib.repr(name)}; {hint or listed}"


def _build(data: Any, path: str, depth: int, budget: Iterator[int]) -> Step:
    if depth >= MOST_DEPTH or next(budget, None) is None:
        raise ValueError(f"a recipe has at most {MOST_STEPS} steps, nested {MOST_DEPTH} deep")
    if not isinstance(data, Mapping) or not isinstance(data.get("step"), str):
        raise ValueError(
            f'{path} must be a dict that names its "step", but is {reprlib.repr(data)}'
        )
    fields = dict(data)
    name = fields.pop("step")
    classes = {key: kind for key, kind in STEP_CLASSES.items() if dataclasses.is_dataclass(kind)}
    if name not in classes:
        raise ValueError(f"{path}: {_unknown('step', name, classes)}")

    declared = {field.name: field for field in dataclasses.fields(classes[name])}
    for key in fields:
        if key not in declared:
            raise ValueError(f"{path}: in {name}, {_unknown('field', key, declared)}")
    for key, field in declared.items():
        if key not in fields and field.default is dataclasses.MISSING:
            raise ValueError(f"{path}: {name} needs the field {key!r}")
    holds = getattr(classes[name], "holds", None)
    if isinstance(fields.get(holds), (list, tuple)):
        fields[holds] = [
            _build(child, f"{path}.{holds}[{index}]", depth + 1, budget)
            for index, child in enumerate(fields[holds])
        ]
    try:
        return classes[name](**fields)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def from_dict(data: Mapping[str, Any]) -> Any:
    """The recipe or step that `to_dict` gave `data` for, with the same draws.

    A field that is left out takes its default. Nothing in the data is imported or evaluated.
    """
    if not isinstance(data, Mapping) or data.get("format") != FORMAT:
        raise ValueError(f'a saved recipe is a dict with "format": "{FORMAT}"; see to_dict()')
    version = data.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f'a saved recipe needs a "version", such as {VERSION}')
    if version > VERSION:
        raise ValueError("this recipe is from a newer augfuse; upgrade to load it")
    step = {key: value for key, value in data.items() if key not in ("format", "version")}
    return _build(step, "recipe", 0, iter(range(MOST_STEPS)))
