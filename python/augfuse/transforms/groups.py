"""What the steps that hold other steps have in common."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from augfuse.transforms.base import NOT_A_STEP, Step, plain
from augfuse.transforms.function import cut_at_lambdas

# These hold for a whole recipe. The native library is told the last two with each call instead.
OPTION_DEFAULTS: dict[str, Any] = {
    "seed": 0,
    "min_value": None,
    "max_value": None,
    "units": None,
    "mask_fill": 0,
    "keypoint_flip": None,
    "min_visibility": 0.0,
    "min_size": 1.0,
    "min_area": 0.0,
    "drop_hidden": False,
    "tight_boxes": False,
    "volumes": False,
    "box_format": "xyxy",
    "roles": None,
}


class Group(Step):
    holds: ClassVar[str] = "steps"  # the name of the field that has them

    def __post_init__(self) -> None:
        super().__post_init__()
        options = self.options
        object.__setattr__(self, "field_roles", options["roles"] or {})
        object.__setattr__(self, "field_box_format", options["box_format"])
        object.__setattr__(self, "field_flips", tuple(_flips_by_field(options)))
        flip = options["keypoint_flip"]
        object.__setattr__(self, "field_sides", len(flip) if isinstance(flip, tuple) else 0)
        object.__setattr__(self, "field_mask_fill", options["mask_fill"] or 0)
        spans = [getattr(step, "epochs", None) or () for step in walk(self)]
        turning = {epoch for span in spans for epoch in span if epoch is not None}
        object.__setattr__(self, "turning_epochs", tuple(turning))
        if not self.views:
            cut_at_lambdas(self, list(walk(self)))

    @property
    def children(self) -> Sequence[Step]:
        steps: Sequence[Step] = getattr(self, self.holds)
        return steps

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that hold for this recipe, whichever `Compose` in it has them."""
        groups = [step for step in walk(self) if isinstance(step, Group)]
        options = {}
        for name, default in OPTION_DEFAULTS.items():
            given = [value for step in groups if (value := getattr(step, name, default)) != default]
            if any(value != given[0] for value in given):
                raise self._refuse(name, "the same in nested recipes", given)
            options[name] = given[0] if given else default
        return options

    def _plain_field(self, name: str, value: Any) -> Any:
        if name != self.holds:
            return plain(value)
        if not isinstance(value, (list, tuple)):
            raise self._refuse(name, "a list of augfuse steps", value)
        for step in value:
            if not isinstance(step, Step):
                error = self._refuse("each step", "one of augfuse's", step)
                raise ValueError(f"{error}; {NOT_A_STEP}") if callable(step) else error
        return tuple(value)

    def _field_as_code(self, name: str, value: Any) -> str:
        if name != self.holds:
            return repr(value)
        lines = "".join(f"{step!r},\n" for step in value)
        return f"[\n{textwrap.indent(lines, '    ')}]" if lines else "[]"

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        children = [step._description(is_saved) for step in self.children]
        own = super()._description(is_saved) | {self.holds: children}
        return own if is_saved else {k: v for k, v in own.items() if k not in OPTION_DEFAULTS}

    def _program_description(self) -> dict[str, Any]:
        options = self.options
        del options["box_format"], options["roles"]
        if options["mask_fill"] is None:
            options["mask_fill"] = "unsettled"
        if flips := _flips_by_field(options):
            options["keypoint_flip"] = None
            options |= {f"keypoint_flip {n}": flip for n, flip in enumerate(flips.values(), 1)}
        return self._description() | options

    def _draws(self) -> bool:
        is_certain = getattr(self, "p", 1) == 1 and not getattr(self, "epochs", None)
        return not is_certain or any(step.is_random for step in self.children)


def _flips_by_field(options: Mapping[str, Any]) -> Mapping[str, Sequence[int]]:
    flip = options["keypoint_flip"]
    return flip if isinstance(flip, Mapping) else {}


def walk(step: Step) -> Iterator[Step]:
    """A step and all those inside it, parents first."""
    yield step
    for child in step.children if isinstance(step, Group) else ():
        yield from walk(child)


def rebuilt(group: Any, change: Callable[[Step], Step | None], **fields: Any) -> Any:
    """The group with change(step) in place of each step in it, and no options within."""

    def inner(step: Step) -> Step | None:
        if not isinstance(step, Group):
            return change(step)
        defaults = {k: v for k, v in OPTION_DEFAULTS.items() if hasattr(step, k)}
        bare: Step = rebuilt(step, change, **defaults)
        return bare

    return replace(group, **{group.holds: list(filter(None, map(inner, group.children))), **fields})
