"""What converting from any library involves: its table, the steps at the end, and the problems."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

import augfuse.transforms as af
from augfuse.converting.arguments import Arguments, Unsupported
from augfuse.transforms import Compose, Step
from augfuse.transforms.batches import Mixing
from augfuse.transforms.crops import CentralCrop
from augfuse.transforms.groups import Group, walk
from augfuse.transforms.output import OutputStep

Recipe = TypeVar("Recipe", bound=Compose)
Converter = Callable[[Arguments, Any], Step | Sequence[Step]]  # the second is its `Conversion`
Table = Mapping[str, Converter]

# They give the same before `Normalize` as after it.
COMMUTING = (
    *(af.RandomHorizontalFlip, af.RandomVerticalFlip, af.Transpose, af.RandomRotate90),
    *(af.RandomDihedral, af.Resize, af.RandomResizedCrop, af.RandomSizedCrop, af.RandomResize),
    *(af.LongestMaxSize, af.SmallestMaxSize, af.RandomScale, af.CenterCrop, af.Crop),
    *(af.GaussianBlur, af.BoxBlur, af.MotionBlur),
)


def library_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def alike(step: Callable[..., Step], names: str = "", **fixed: Any) -> Converter:
    """For a step whose arguments have the same `names` and meanings here."""
    return lambda given, _: step(**given.named(names), **fixed)


def with_probability(steps: Sequence[Step], p: float) -> list[Step]:
    """In place of any `p` that a single step has."""
    if len(steps) == 1 and "p" in steps[0].__dataclass_fields__:
        return [replace(steps[0], p=p)]
    return list(steps) if p == 1 else [Compose(steps, p=p)]


def normalize_from(mean: Any, std: Any, white: float) -> af.Normalize:
    """`(x / white - mean) / std`, whatever the scale of those two."""
    mean, std = np.asarray(mean, float), np.asarray(std, float)
    unit = max(mean.max(), std.max(), 1.0)
    return af.Normalize(mean / unit, std / unit, max_pixel_value=white * unit)


def _is_cast(step: Step) -> bool:
    return isinstance(step, af.Normalize) and (step.mean, step.std, step.max_pixel_value) == (
        (0, 1, None)
    )


def _only_moves(step: Step) -> bool:
    if isinstance(step, af.RandomCrop):
        return not (step.padding or step.pad_if_needed)
    return isinstance(step, (Group, *COMMUTING))


def _ends_a_recipe(step: Step) -> bool:
    return all(isinstance(x, (Group, af.RandomErasing, Mixing)) for x in walk(step))


def _may_follow_normalize(step: Step) -> bool:
    is_output = isinstance(step, (af.AsTensor, af.Normalize))
    return is_output or _ends_a_recipe(step) or all(map(_only_moves, walk(step)))


def _merged(first: af.Normalize, second: af.Normalize) -> af.Normalize:
    if _is_cast(first) and (first.dtype == "uint8" or _is_cast(second)):
        return second
    if _is_cast(second):
        return replace(first, dtype=second.dtype)
    unit = np.multiply(first.std, second.max_pixel_value or 1)
    mean, std = (
        (np.multiply(unit, second.mean) + first.mean).tolist(),
        np.multiply(unit, second.std).tolist(),
    )
    if first.max_pixel_value is None:
        return replace(first, mean=mean, std=std)
    return normalize_from(mean, std, first.max_pixel_value)


def _in_native_order(steps: Iterable[Step]) -> list[Step]:
    """A recipe converts its type and layout as it writes its output."""
    body, tail, layout = list[Step](), list[Step](), list[Step]()
    output: af.Normalize | None = None
    for step in steps:
        is_normalized = output is not None and not _is_cast(output)
        if isinstance(step, af.AsTensor):
            layout = [step]
        elif isinstance(step, af.Normalize):
            output = step if output is None else _merged(output, step)
        elif is_normalized and isinstance(step, af.CenterCrop) and not step.round_down:
            body.append(CentralCrop(step.size))  # which refuses to pad, since black has moved
        else:
            (tail if is_normalized and _ends_a_recipe(step) else body).append(step)
    return [*body, *([output] if output else []), *tail, *layout]


def stays_in_evaluation(transform: Any) -> bool:
    """Of a step that runs as it is, only its probability and its name can be seen."""
    return getattr(transform, "p", 1) == 1 and not type(transform).__name__.startswith("Random")


class Conversion:
    """One transform on its way to a recipe. Each library fills in the methods."""

    tables: ClassVar[Mapping[str, Table]]  # by the package that defines the class

    def __init__(self, falls_back: bool) -> None:
        self.falls_back = falls_back
        self.problems: list[str] = []
        self.options: dict[str, Any] = {}  # of the recipe
        self.mask_fills: set[Any] = set()

    def arguments_of(self, transform: Any) -> Arguments:
        return Arguments(transform)

    def in_turn(self, transform: Any) -> Sequence[Any] | None:
        """Its steps, if it only runs them all in order."""
        raise NotImplementedError

    def stand_in(self, transform: Any) -> Step:
        """A `Lambda` that runs it. Raises Unsupported if there can be none."""
        raise NotImplementedError

    def finished(self, steps: Sequence[Step], given: Arguments) -> list[Step]:
        """With what all of the library's steps have in common."""
        return list(steps)

    def converter_for(self, transform: Any) -> Converter | None:
        """A subclass may do anything, so only the class itself is known."""
        kind = type(transform)
        return self.tables.get(library_of(kind), {}).get(kind.__name__)

    def steps_of(self, transform: Any) -> list[Step]:
        given = self.arguments_of(transform)
        try:
            if (converter := self.converter_for(transform)) is None:
                raise Unsupported("there is no such step")
            converted = converter(given, self)
            steps = self.finished([converted] if isinstance(converted, Step) else converted, given)
            reasons: Sequence[object] = given.unread()
        except ValueError as error:
            reasons = [error]
        return self.give_up(transform, reasons) if reasons else steps

    def one_step_of(self, transform: Any) -> Step:
        """For a member of a group that draws."""
        steps = self.steps_of(transform)
        if any(isinstance(step, OutputStep) for step in steps):
            raise Unsupported(f"{type(transform).__name__} cannot be left to chance")
        return steps[0] if len(steps) == 1 else Compose(steps)

    def give_up(self, transform: Any, reasons: Sequence[object]) -> list[Step]:
        if self.falls_back:
            try:
                return [self.stand_in(transform)]
            except Unsupported as error:
                reasons = [*reasons, error]
        name = getattr(transform, "__name__", type(transform).__name__)
        self.problems += [f"{name}: {str(why).removeprefix(f'{name}: ')}" for why in reasons]
        return []

    def _flattened(self, transform: Any) -> list[Any]:
        inner = self.in_turn(transform)
        return (
            [transform] if inner is None else [x for each in inner for x in self._flattened(each)]
        )

    def all_steps_of(self, transforms: Sequence[Any]) -> list[Step]:
        transforms = [x for each in transforms for x in self._flattened(each)]
        self.look_ahead(transforms)
        steps: list[Step] = []
        for index, transform in enumerate(transforms):
            own = self.steps_of(transform)
            if any(isinstance(x, af.Normalize) and not self.may_wait(x) for x in own):
                steps += self._from_normalize(own, transforms[index:])
                break
            steps += own
        try:
            return _in_native_order(steps)
        except ValueError:
            self.problems.append("Normalize: it is not on the scale that the steps before it give")
            return []

    def may_wait(self, step: af.Normalize) -> bool:
        """Whether later steps are converted so that they mean the same before this one."""
        return False

    def look_ahead(self, transforms: Sequence[Any]) -> None:
        """It is shown the outermost steps before any is converted."""

    def _from_normalize(self, own: list[Step], transforms: Sequence[Any]) -> list[Step]:
        """Values are then past black and white, which few steps can take."""
        later = [(transform, self.steps_of(transform)) for transform in transforms[1:]]
        steps = [*own, *(step for _, steps in later for step in steps)]
        odd = [x for x, steps in later if not all(map(_may_follow_normalize, steps))]
        if not odd:
            return steps
        if not self.falls_back:
            return [x for each in odd for x in self.give_up(each, ["it must precede Normalize"])]
        rest = [x for x, steps in later if not steps or steps[-1] != af.AsTensor()]
        layout = [step for step in steps if isinstance(step, af.AsTensor)]
        return [*(x for each in (transforms[0], *rest) for x in self.give_up(each, [])), *layout]

    def build(self, kind: type[Recipe], steps: Sequence[Step]) -> Recipe:
        if self.problems:
            advice = "" if self.falls_back else "\nWith fallback=True, such steps run as they are."
            listed = "".join(f"\n- {problem}" for problem in dict.fromkeys(self.problems))
            raise ValueError(f"the transform cannot be converted:{listed}{advice}")
        fill, *others = self.mask_fills or [0]
        is_settled = not others and isinstance(fill, (int, float)) and fill == int(fill)
        return kind(steps, mask_fill=int(fill) if is_settled else None, **self.options)
