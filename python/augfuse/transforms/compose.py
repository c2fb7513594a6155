"""Steps that hold other steps."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from augfuse import _native
from augfuse.transforms import fronts
from augfuse.transforms.base import HUGE, TINY, Step, as_list, line
from augfuse.transforms.output import GridSplit, OutputStep

OPTION_DEFAULTS = {"seed": 0, "max_value": None, "mask_fill": 0, "keypoint_flip": None}
TABLE_COLUMNS = {"src": 2, "dst": 2, "blocks": 4}
EXPLAINED_SIZE, EXPLAINED_DRAWS = (1009, 1013), 256


@dataclass(frozen=True)
class _Group(Step):
    steps: Sequence[Step]

    def __post_init__(self) -> None:
        if not isinstance(self.steps, (list, tuple)):
            raise self._refuse("steps", "a list of augfuse steps", self.steps)
        for step in self.steps:
            if not isinstance(step, Step):
                raise self._refuse("each step", "one of augfuse's", step)
        object.__setattr__(self, "steps", tuple(self.steps))
        super().__post_init__()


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

    def _arguments(self) -> Sequence[float]:
        if not self.steps or any(isinstance(step, OutputStep) for step in walk(self)):
            raise self._refuse("steps", "one or more, without Normalize or GridSplit", self.steps)
        given = [1] * len(self.steps) if self.weights is None else as_list(self.weights) or []
        weights = [self._number("weights", weight, 0) for weight in given]
        if len(weights) != len(self.steps) or not any(weights):
            raise self._refuse("weights", "one per step, and not all 0", self.weights)
        return weights

    def _for_evaluation(self) -> Step | None:
        """The likeliest choice, of which only the size steps remain."""
        return self.steps[int(np.argmax(self._arguments()))]._for_evaluation()


@dataclass(frozen=True)
class Compose(_Group):
    """A recipe: steps that run natively, in as few passes as their order allows.

    seed: mixed into every draw.
    max_value: the value of white; by default 255 for uint8, 65535 for uint16 and 1 for floats.
    mask_fill: the class that masks take beyond a constant border.
    keypoint_flip: the permutation of keypoint rows after an odd number of mirrorings.

    These four hold for the whole recipe, also when they are given to a nested `Compose`.
    """

    _: KW_ONLY
    seed: int = 0
    max_value: float | None = None
    mask_fill: int = 0
    keypoint_flip: Sequence[int] | None = None
    _program: str = field(init=False, repr=False, compare=False)
    _returns_list: bool = field(init=False, repr=False, compare=False)
    _is_random: bool = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        steps = self._program_steps()
        program = "\n".join([self._options_line(), *(step._line() for step in steps)])
        _native.recipe_size(program, EXPLAINED_SIZE)  # refuses choices of unequal size
        splits = any(isinstance(step, GridSplit) and not step.stack for step in steps)
        is_random = any(step._for_evaluation() is not step for step in self._leaves())
        object.__setattr__(self, "_program", program)
        object.__setattr__(self, "_returns_list", splits)
        object.__setattr__(
            self, "_is_random", is_random or any(isinstance(s, OneOf) for s in steps)
        )

    def __call__(
        self,
        image: Any,
        *,
        mask: Any = None,
        keypoints: Any = None,
        boxes: Any = None,
        ids: Any = None,
        epoch: Any = None,
        view: Any = 0,
        layout: str | None = None,
    ) -> Any:
        """Augments a torch tensor, a NumPy array or a DALI node, and returns the same kind.

        Given a mask, keypoints (x, y) or boxes (XYXY), it returns a dict with the same keys and
        `keypoints_visible` and `boxes_visible`. With `ids` and `epoch`, a sample's draws depend
        only on (seed, epoch, id, view); without them, each call draws afresh.
        """
        front = fronts.front_for(image)
        if (ids is None) != (epoch is None):
            raise ValueError(
                "ids and epoch go together: ids alone would repeat the same draws every epoch, "
                "and epoch alone would do nothing"
            )
        if ids is None:
            identities = front.fresh_identities(self._is_random)
        else:
            identities = front.identities(ids, epoch, view)
        context = (self._program, *identities, layout)

        images = front.images(image, *context)
        result = {"image": images if self._returns_list else images[0]}
        if mask is not None:
            masks = front.masks(mask, image, *context)
            result["mask"] = masks if self._returns_list else masks[0]
        for name, rows, columns in (("keypoints", keypoints, 2), ("boxes", boxes, 4)):
            if rows is not None:
                result[name], result[f"{name}_visible"] = front.rows(rows, columns, image, *context)
        return result if len(result) > 1 else result["image"]

    def draws(
        self, size: Sequence[int], *, ids: ArrayLike, epoch: ArrayLike, view: ArrayLike = 0
    ) -> list[list[tuple[Step, dict[str, Any]]]]:
        """For each id, the steps that an image of (height, width) draws, with their parameters."""
        steps = self._program_steps()

        def shaped(name: str, values: list[float]) -> Any:
            return (
                np.reshape(values, (-1, TABLE_COLUMNS[name]))
                if name in TABLE_COLUMNS
                else values[0]
            )

        ids, epoch, view = np.asarray(ids), np.asarray(epoch), np.asarray(view)
        return [
            [
                (steps[line - 1], {k: shaped(k, v) for k, v in values.items()})
                for line, _, values in drawn
            ]
            for drawn, _ in _native.recipe_draws(self._program, size, ids, epoch, view, False)
        ]

    def explain(self) -> str:
        """Prints and returns the passes over a sample that draws every step. Others take fewer."""
        steps, ids, zero = self._program_steps(), np.arange(EXPLAINED_DRAWS), np.array(0)
        pass_of: dict[int, int] = {}
        for drawn, last in _native.recipe_draws(
            self._program, EXPLAINED_SIZE, ids, zero, zero, True
        ):
            outputs = [(n, last) for n, step in enumerate(steps, 1) if isinstance(step, OutputStep)]
            for line_number, index in [entry[:2] for entry in drawn] + outputs:
                pass_of[line_number] = max(pass_of.get(line_number, 0), index)
        passes = [
            ", ".join(type(steps[n - 1]).__name__ for n in sorted(pass_of) if pass_of[n] == index)
            for index in range(max(pass_of.values(), default=0) + 1)
        ]
        text = "\n".join(f"pass {i + 1}: {names or 'copy'}" for i, names in enumerate(passes))
        print(text)
        return text

    def for_evaluation(self) -> "Compose":
        """The recipe without its random steps; `RandomResizedCrop` takes the central crop."""
        steps = [step._for_evaluation() for step in self.steps]
        return replace(self, steps=[step for step in steps if step], **self._options())

    def _for_evaluation(self) -> Step:
        return self.for_evaluation()

    def _rebuilt(self, outputs: Sequence[Step], **options: Any) -> "Compose":
        """The same steps and draws, with other output steps or options."""

        def bare(step: Step) -> Step:
            if not isinstance(step, _Group):
                return step
            steps = [bare(child) for child in step.steps if not isinstance(child, OutputStep)]
            return Compose(steps) if isinstance(step, Compose) else replace(step, steps=steps)

        steps = [bare(step) for step in self.steps if not isinstance(step, OutputStep)]
        return Compose([*steps, *outputs], **{**self._options(), **options})

    def _arguments(self) -> Sequence[float]:
        return [sum(not isinstance(step, OutputStep) for step in self.steps)]

    def _leaves(self) -> list[Step]:
        return [step for step in walk(self) if not isinstance(step, _Group)]

    def _program_steps(self) -> list[Step]:
        """In the order of the program's lines, where the output steps follow the tree."""
        leaves = self._leaves()
        outputs = [step for step in leaves if isinstance(step, OutputStep)]
        for output, following in pairwise(leaves):
            if isinstance(output, OutputStep) and not isinstance(following, OutputStep):
                raise ValueError(
                    f"{type(following).__name__} cannot follow {type(output).__name__}: "
                    "Normalize and GridSplit come last"
                )
        if len(outputs) > len(set(map(type, outputs))):
            raise ValueError("Compose: a recipe has at most one Normalize and one GridSplit")
        return [step for step in walk(self) if not isinstance(step, OutputStep)] + outputs

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {}
        for name, default in OPTION_DEFAULTS.items():
            values = [getattr(step, name) for step in walk(self) if isinstance(step, Compose)]
            given = [as_list(v) or v for v in values if as_list(v) or v != default]
            if any(value != given[0] for value in given):
                raise self._refuse(name, "the same in nested recipes", given)
            options[name] = given[0] if given else default
        return options

    def _options_line(self) -> str:
        seed, max_value, mask_fill, flip = self._options().values()
        seed = self._integer("seed", seed, -(2**63), 2**64 - 1)
        flip = [] if flip is None else as_list(flip)
        if flip is None or sorted(flip) != list(range(len(flip))):
            raise self._refuse("keypoint_flip", "a permutation of 0 to K - 1", self.keypoint_flip)
        return line(
            "Options",
            *(seed >> shift & 0xFFFF for shift in (48, 32, 16, 0)),
            0 if max_value is None else self._number("max_value", max_value, TINY, HUGE),
            self._integer("mask_fill", mask_fill, -(2**53), 2**53),
            *flip,
        )


def as_recipe(steps: Step | Sequence[Step]) -> Compose:
    if isinstance(steps, Compose):
        return steps
    return Compose(steps if isinstance(steps, Sequence) else [steps])
