"""Steps that hold other steps."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from augfuse import _native
from augfuse.transforms.base import Role, Roles, Step, plain
from augfuse.transforms.output import OutputStep

BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
# These hold for a whole recipe. The native library is told the last two with each call instead.
OPTION_DEFAULTS: dict[str, Any] = {
    "seed": 0,
    "min_value": None,
    "max_value": None,
    "mask_fill": 0,
    "keypoint_flip": None,
    "box_format": "xyxy",
    "roles": None,
}
EXPLAINED_SIZE, EXPLAINED_DRAWS = (1009, 1013), 256


@dataclass(frozen=True)
class _Group(Step):
    steps: Sequence[Step]

    def __post_init__(self) -> None:
        super().__post_init__()
        options = self.options
        object.__setattr__(self, "field_roles", options["roles"] or {})
        object.__setattr__(self, "field_box_format", options["box_format"])

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments that hold for this recipe, whichever `Compose` in it has them."""
        recipes = [step for step in walk(self) if isinstance(step, Compose)]
        options = {}
        for name, default in OPTION_DEFAULTS.items():
            given = [value for step in recipes if (value := getattr(step, name)) != default]
            if any(value != given[0] for value in given):
                raise self._refuse(name, "the same in nested recipes", given)
            options[name] = given[0] if given else default
        return options

    def _plain_field(self, name: str, value: Any) -> Any:
        if name != "steps":
            return plain(value)
        if not isinstance(value, (list, tuple)):
            raise self._refuse("steps", "a list of augfuse steps", value)
        for step in value:
            if not isinstance(step, Step):
                raise self._refuse("each step", "one of augfuse's", step)
        return tuple(value)

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"steps": [step._description() for step in self.steps]}

    def _program_description(self) -> dict[str, Any]:
        options = self.options
        del options["box_format"], options["roles"]
        return _without_options(self._description()) | options

    def _draws(self) -> bool:
        return isinstance(self, OneOf) or any(step.is_random for step in self.steps)


def _without_options(description: dict[str, Any]) -> dict[str, Any]:
    if "steps" not in description:
        return description
    own = {name: value for name, value in description.items() if name not in OPTION_DEFAULTS}
    return own | {"steps": list(map(_without_options, description["steps"]))}


def walk(step: Step) -> Iterator[Step]:
    """A step and all those inside it, parents first."""
    yield step
    for child in step.steps if isinstance(step, _Group) else ():
        yield from walk(child)


@dataclass(frozen=True)
class OneOf(_Group):
    """With probability `p`, picks one of `steps` for each sample, in proportion to `weights`.

    The step picked then applies its own `p`. All choices must give the same size.
    """

    weights: Sequence[float] | None = None
    _: KW_ONLY
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        """The likeliest choice, of which only the size steps remain."""
        return self.steps[int(np.argmax(self.weights or [1]))]._for_evaluation()


@dataclass(frozen=True)
class Compose(_Group):
    """A recipe: steps that run natively, in as few passes as their order allows.

    seed: mixed into every draw.
    min_value, max_value: the values of black and white. By default they are 0 and 255 for uint8,
        0 and 65535 for uint16, and 0 and 1 for floats. Steps that clamp refuse floats that are
        plainly on another scale, unless `max_value` is given.
    mask_fill: the class that masks take beyond a constant border.
    keypoint_flip: the permutation of keypoint rows after an odd number of mirrorings.
    box_format: "xyxy", "xywh" or "cxcywh", in pixels.
    roles: how fields with other names than "mask", "keypoints" and "boxes" follow the image, such
        as `{"right": "image", "seg": "mask", "depth": "map", "target.bbox": "boxes"}`. A field
        whose role is None passes through.

    These hold for the whole recipe, also when they are given to a nested `Compose`.
    """

    _: KW_ONLY
    seed: int = 0
    min_value: float | None = None
    max_value: float | None = None
    mask_fill: int = 0
    keypoint_flip: Sequence[int] | None = None
    box_format: str = "xyxy"
    roles: Roles | None = field(default=None, hash=False)

    @property
    def output_steps(self) -> list[Step]:
        """Its `Normalize` and `GridSplit`."""
        return [step for step in walk(self) if isinstance(step, OutputStep)]

    @property
    def opening_step(self) -> Step | None:
        """What every sample meets first, which may be a `OneOf`."""
        return next((step for step in walk(self) if not isinstance(step, Compose)), None)

    def changed(self, output_steps: Sequence[Step] | None = None, **options: Any) -> "Compose":
        """The same steps and draws, with other output steps or options. Roles add to its own."""

        def bare(steps: Sequence[Step]) -> list[Step]:
            return [bare_step(step) for step in steps if not isinstance(step, OutputStep)]

        def bare_step(step: Step) -> Step:
            if isinstance(step, Compose):
                return Compose(bare(step.steps))
            return replace(step, steps=bare(step.steps)) if isinstance(step, OneOf) else step

        roles = {**self.field_roles, **(self._plain_field("roles", options.get("roles")) or {})}
        outputs = self.output_steps if output_steps is None else output_steps
        options = {**self.options, **options, "roles": roles}
        return Compose([*bare(self.steps), *outputs], **options)

    def draws(
        self, size: Sequence[int], *, ids: ArrayLike, epoch: ArrayLike, view: ArrayLike = 0
    ) -> list[list[tuple[Step, dict[str, Any]]]]:
        """For each id, the steps that an image of (height, width) draws, with their parameters."""
        steps, who = list(walk(self)), map(np.asarray, (ids, epoch, view))
        return [
            [(steps[position], parameters) for position, _, parameters in drawn]
            for drawn, _ in _native.recipe_draws(self.program.text, size, *who, False)
        ]

    def explain(self) -> str:
        """Prints and returns the passes over a sample that draws every step. Others take fewer."""
        steps, who = list(walk(self)), (np.arange(EXPLAINED_DRAWS), np.array(0), np.array(0))
        outputs = [position for position, step in enumerate(steps) if isinstance(step, OutputStep)]
        pass_of: dict[int, int] = {}
        for drawn, last in _native.recipe_draws(self.program.text, EXPLAINED_SIZE, *who, True):
            places = [entry[:2] for entry in drawn] + [(position, last) for position in outputs]
            for position, index in places:
                pass_of[position] = max(pass_of.get(position, 0), index)
        passes = [
            ", ".join(type(steps[n]).__name__ for n in sorted(pass_of) if pass_of[n] == index)
            for index in range(max(pass_of.values(), default=0) + 1)
        ]
        text = "\n".join(f"pass {i + 1}: {names or 'copy'}" for i, names in enumerate(passes))
        print(text)
        return text

    def for_evaluation(self) -> "Compose":
        """The recipe without its random steps; `RandomResizedCrop` takes the central crop."""
        steps = [step._for_evaluation() for step in self.steps]
        return replace(self, steps=[step for step in steps if step], **self.options)

    def _for_evaluation(self) -> Step:
        return self.for_evaluation()

    def _plain_field(self, name: str, value: Any) -> Any:
        if name == "box_format":
            if (word := str(plain(value)).lower()) not in BOX_FORMATS:
                raise self._refuse(name, f"one of {', '.join(BOX_FORMATS)}", value)
            return word
        if name != "roles" or value is None:
            return super()._plain_field(name, value)
        if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
            raise self._refuse(name, "a dict from a field's name to its role", value)
        for key, role in value.items():
            if role not in (*get_args(Role), None):
                wanted = f"one of {', '.join(get_args(Role))} or None"
                raise self._refuse(f"the role of {key!r}", wanted, role)
        return dict(value) or None

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"roles": self.roles and dict(self.roles)}


def as_recipe(steps: Step | Sequence[Step]) -> Compose:
    if isinstance(steps, Compose):
        return steps
    return Compose(steps if isinstance(steps, Sequence) else [steps])
