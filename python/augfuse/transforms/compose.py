"""Steps that hold other steps."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, get_args

from numpy.typing import ArrayLike

from augfuse.transforms.base import KeypointFlip, Role, Roles, Step, plain
from augfuse.transforms.batches import Mosaic
from augfuse.transforms.explaining import ANY_VOLUME, draws_of, passes_of
from augfuse.transforms.groups import Group, rebuilt, walk
from augfuse.transforms.program import Program

BOX_FORMATS = ("xyxy", "xywh", "cxcywh")
KEEPS_EVERY_BOX: dict[str, Any] = {"min_visibility": 0.0, "min_size": 0.0, "min_area": 0.0}
ANY_SIZE = (1009, 1013)  # by which to compare what size steps make of it


class _Choosing(Group):
    def _make_program(self) -> Program:
        if any(step.views for step in self.children):
            raise ValueError(f"{type(self).__name__}: steps must be without Views")
        return super()._make_program()

    def _draws(self) -> bool:
        return True

    def _for_shape_alone(self) -> Step | None:
        remains = self._for_evaluation()
        return remains and remains._for_shape_alone()


@dataclass(frozen=True)
class OneOf(_Choosing):
    """With probability `p`, picks one of `steps` for each sample, in proportion to `weights`.

    The step picked then applies its own `p`.
    """

    steps: Sequence[Step]
    weights: Sequence[float] | None = None
    _: KW_ONLY
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        """Only the size steps of the likeliest choice, or of the middling one if several tie."""
        weights = self.weights or [1] * len(self.steps)
        possible = [step for step, weight in zip(self.steps, weights, strict=True) if weight]
        if possible.count(possible[0]) == len(possible) and self.p == 1:
            return possible[0]._for_evaluation()
        likeliest = [
            step._for_shape_alone()
            for step, weight in zip(self.steps, weights, strict=True)
            if weight == max(weights)
        ]
        return sorted(likeliest, key=_order_by_size)[(len(likeliest) - 1) // 2]


@dataclass(frozen=True)
class SomeOf(_Choosing):
    """With probability `p`, picks `n` of `steps` for each sample, in proportion to `weights`.

    Each step picked then applies its own `p`. Evaluation keeps only size steps that always run.

    replace: whether a step may be picked again, and then draws again.
    shuffle: whether they run in the order that they were picked, and not as listed.
    """

    steps: Sequence[Step]
    n: int = 1
    weights: Sequence[float] | None = None
    _: KW_ONLY
    replace: bool = False
    shuffle: bool = False
    p: float = 1.0

    def _for_evaluation(self) -> Step | None:
        is_whole = self.n == len(self.steps) and not self.replace
        return Compose(self.steps, p=self.p)._for_evaluation() if is_whole else None


@dataclass(frozen=True)
class RandomOrder(_Choosing):
    """Runs all of `steps` in a random order, with probability `p`. In evaluation, as listed."""

    steps: Sequence[Step]
    _: KW_ONLY
    p: float = 1.0

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        as_choice = {"step": "SomeOf", "n": len(self.steps), "shuffle": True}
        return super()._description(is_saved) | ({} if is_saved else as_choice)

    def _for_evaluation(self) -> Step:
        return Compose(self.steps, p=self.p)._for_evaluation()


def _order_by_size(step: Step | None) -> tuple[int, str, str]:
    given = ANY_VOLUME if step and step.program.takes_volumes else ANY_SIZE
    return (
        math.prod((step and step.program.size_for(given)) or given),
        type(step).__name__,
        repr(step),
    )


@dataclass(frozen=True)
class Compose(Group):
    """A recipe: steps that run natively, in as few passes as their order allows.

    p: the probability that its steps run at all.
    epochs: (first, end). Its steps run from the first up to but not in the second, which may be
        None. A call must then be given `ids` and `epoch`.
    seed: mixed into every draw.
    min_value, max_value: the values of black and white. By default they are 0 and the top of an
        integer type, and 0 and 1 for floats. Steps that clamp or normalise refuse images that are
        plainly on another scale, unless `max_value` is given.
    units: the white of the scale on which the steps' fills and thresholds are written, such as
        255. By default they are in the image's own units.
    mask_fill: the class that masks take beyond a constant border. Instance masks take 0. With
        None, the recipe refuses masks of classes.
    keypoint_flip: the permutation of keypoint rows after an odd number of mirrorings, or a dict of
        those by the field's name.
    min_visibility, min_size, min_area: a box is visible if at least this share of its area stays in
        the image, and it then has these sides and this area, in pixels. `min_size` is one number
        or (height, width).
    drop_hidden: remove each object that is not visible from all fields that have a row for it.
    tight_boxes: bound each box anew around its object's moved polygon or instance mask.
    volumes: whether it takes volumes, even without a step of `augfuse.volumes`.
    box_format: "xyxy", "xywh" or "cxcywh", in pixels.
    roles: how fields without one of the usual names follow the image, such as `{"right": "image",
        "seg": "mask", "depth": "map", "target.bbox": "boxes", "labels": "object"}`. A field whose
        role is None passes through.

    All but `p` and `epochs` hold for the whole recipe, also when a nested `Compose` has them.
    """

    steps: Sequence[Step]
    _: KW_ONLY
    p: float = 1.0
    epochs: Sequence[int | None] | None = None
    seed: int = 0
    min_value: float | None = None
    max_value: float | None = None
    units: float | None = None
    mask_fill: int | None = 0
    keypoint_flip: KeypointFlip | None = field(default=None, hash=False)
    min_visibility: float = 0.0
    min_size: float | Sequence[float] = 1.0
    min_area: float = 0.0
    drop_hidden: bool = False
    tight_boxes: bool = False
    volumes: bool = False
    box_format: str = "xyxy"
    roles: Roles | None = field(default=None, hash=False)

    @property
    def opening_step(self) -> Step | None:
        """What every sample meets first, which may be a group of steps that are not certain."""
        is_certain = (isinstance(x, Compose) and x.p == 1 and not x.epochs for x in walk(self))
        return next(
            (x for x, goes_on in zip(walk(self), is_certain, strict=True) if not goes_on), None
        )

    def changed(
        self,
        change: Callable[[Step], Step | None] = lambda step: step,
        last: Sequence[Step] = (),
        **options: Any,
    ) -> "Compose":
        """The same draws, with change(step) for each step, `last` after them, and other options.

        A step that is changed to None is left out. Roles add to its own.
        """
        roles = {**self.field_roles, **(self._plain_field("roles", options.get("roles")) or {})}
        recipe: Compose = rebuilt(self, change, **{**self.options, **options, "roles": roles})
        return replace(recipe, steps=[*recipe.steps, *last]) if last else recipe

    def draws(
        self,
        size: Sequence[int],
        *,
        ids: ArrayLike,
        epoch: ArrayLike,
        view: ArrayLike = 0,
        labels: Mapping[str, Any] | None = None,
    ) -> list[list[tuple[Step, dict[str, Any]]]]:
        """For each id, the steps that an image of (height, width) draws, with their parameters.

        For a volume, `size` is its shape. A step that draws for each channel is listed for each.

        labels: that image's "boxes" or "mask", if the recipe's draws read those, or its "spacing".
        """
        if self.views:
            raise ValueError("each view has draws of its own; ask recipe.views[i].draws")
        steps = list(walk(self))
        return [
            [(steps[position], parameters) for position, _, parameters in drawn.steps]
            for drawn in draws_of(self, size, (ids, epoch, view), labels or {})
        ]

    def explain(self) -> str:
        """Prints and returns the passes over a sample that draws every step. Others take fewer."""
        lines = [
            f"view {number}, {line}" if self.views else line
            for number, recipe in enumerate(self.views or [self])
            for line in passes_of(recipe)
        ]
        print(text := "\n".join(lines))
        return text

    def for_evaluation(self) -> "Compose":
        """The recipe without the steps that draw anything; random crops become central ones.

        It drops no object for being small or cut, since a metric needs those too.
        """
        fixed = self._for_evaluation()
        return fixed.changed(**KEEPS_EVERY_BOX) if fixed.drop_hidden else fixed

    def _with_only(self, remains: Callable[[Step], Step | None]) -> "Compose":
        """Evaluation is as the last epochs are. A mosaic that is not drawn still sets the size."""
        is_certain = self.p == 1 and (not self.epochs or self.epochs[1] is None)
        given = self.steps if is_certain else [x for x in walk(self) if isinstance(x, Mosaic)]
        steps = [step for step in map(remains, given) if step]
        options: dict[str, Any] = self.options | {"volumes": self.program.takes_volumes}
        return replace(self, steps=steps, p=1.0, epochs=None, **options)

    def _for_evaluation(self) -> "Compose":
        return self._with_only(lambda step: step._for_evaluation())

    def _for_shape_alone(self) -> Step:
        return self._with_only(lambda step: step._for_shape_alone())

    def _make_program(self) -> Program:
        found = [step for step in walk(self) if isinstance(step, Views)]
        if not found:
            return super()._make_program()
        if len(found) > 1 or self.p != 1 or self.epochs:
            raise ValueError("Compose: a recipe has at most one Views, which every sample reaches")
        return _cut_into_views(self, self.steps, found[0])

    def _plain_field(self, name: str, value: Any) -> Any:
        if name == "box_format":
            if (word := str(plain(value)).lower()) not in BOX_FORMATS:
                raise self._refuse(name, f"one of {', '.join(BOX_FORMATS)}", value)
            return word
        if name == "keypoint_flip" and isinstance(value, Mapping):
            return {str(path): plain(flip) for path, flip in value.items()} or None
        if name != "roles" or value is None:
            return super()._plain_field(name, value)
        if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
            raise self._refuse(name, "a dict from a field's name to its role", value)
        for key, role in value.items():
            if role not in (*get_args(Role), None):
                wanted = f"one of {', '.join(get_args(Role))} or None"
                raise self._refuse(f"the role of {key!r}", wanted, role)
        return dict(value) or None

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        description = super()._description(is_saved)
        if not is_saved:  # a subclass's own fields mean nothing natively
            own = {k: v for k, v in description.items() if k in _View.__dataclass_fields__}
            description = {"step": "Compose", **own}
        else:
            description["step"] = "Compose" if isinstance(self, _View) else type(self).__name__
            description["roles"] = self.roles and dict(self.roles)
            if isinstance(self.keypoint_flip, Mapping):
                description["keypoint_flip"] = {k: list(v) for k, v in self.keypoint_flip.items()}
        return description


@dataclass(frozen=True)
class Views(Group):
    """Gives a list, with the result of each of `recipes` on the same image.

    Each view draws for itself, also in any steps before and after this one. `recipe.views` holds
    the whole recipe of each. All must end in the same type and layout.
    """

    recipes: Sequence[Step | Sequence[Step]]
    holds = "recipes"

    def _plain_field(self, name: str, value: Any) -> Any:
        if isinstance(value, (list, tuple)):
            value = [Compose(x) if isinstance(x, (list, tuple)) else x for x in value]
        return super()._plain_field(name, value)

    def _make_program(self) -> Program:
        if not self.children or any(step.views for step in self.children):
            raise self._refuse("recipes", "one or more, without Views of their own", self.recipes)
        return _cut_into_views(self, [self], self)

    def _for_evaluation(self) -> Step:
        return Views([as_recipe(recipe).for_evaluation() for recipe in self.children])


@dataclass(frozen=True, kw_only=True)
class _View(Compose):
    view: Sequence[int]  # its index, and how many there are


def _with_view(steps: Sequence[Step], chosen: Step) -> list[Step]:
    """The steps, with `chosen` in place of the `Views` among or within them."""
    return [
        chosen
        if isinstance(step, Views)
        else replace(step, steps=_with_view(step.steps, chosen))
        if isinstance(step, Compose) and step.views
        else step
        for step in steps
    ]


def _cut_into_views(step: Group, steps: Sequence[Step], views: Views) -> Program:
    """Gives `step` its views, and returns what holds for them all."""
    count = len(views.children)
    recipes = tuple(
        _View(_with_view(steps, chosen), view=(index, count), **step.options)
        for index, chosen in enumerate(views.children)
    )
    object.__setattr__(step, "views", recipes)
    return Program.of_views([recipe.program for recipe in recipes])


def as_recipe(steps: Step | Sequence[Step]) -> Compose:
    if isinstance(steps, Compose):
        return steps
    return Compose(steps if isinstance(steps, Sequence) else [steps])
