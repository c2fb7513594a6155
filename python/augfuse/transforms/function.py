"""A function of the user's as a step. It cuts its recipe into parts, which run natively."""

import secrets
import weakref
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from augfuse import _native
from augfuse.transforms.base import Step, plain


@dataclass(frozen=True)
class Lambda(Step):
    """`function(image, generator)` gives the new values of one image, with probability `p`.

    The image is a tensor if the recipe was given one, and else a NumPy array. The result must have
    its shape and type, and nothing in it may have moved, since labels stay where they are. The
    NumPy generator comes from the sample's draw; the frames of a clip each get an equal one.

    fields: if true, the function gets and returns the sample's dict instead, with the same keys. It
        may then change sizes and types, and move pixels if it moves their labels too. In a batch
        the images must still end in one size. It does not run in DALI.
    in_eval: whether it also runs in evaluation.
    """

    function: Callable[[Any, np.random.Generator], Any]
    _: KW_ONLY
    p: float = 1.0
    fields: bool = False
    in_eval: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        cut_at_lambdas(self, [self])

    def _plain_field(self, name: str, value: Any) -> Any:
        if name != "function":
            return plain(value)
        if not callable(value):
            raise self._refuse(name, "callable", value)
        return value

    def _description(self, is_saved: bool = False) -> dict[str, Any]:
        if is_saved:
            raise ValueError("a recipe with a Lambda cannot be saved as data, but can be pickled")
        return {"step": "Lambda", "p": self.p, "fields": self.fields}

    def _for_evaluation(self) -> Step | None:
        return replace(self, p=1.0) if self.in_eval else None

    def _for_shape_alone(self) -> None:
        return None

    def _draws(self) -> bool:
        return True


@dataclass(frozen=True)
class FunctionCall:
    """A `Lambda` at its place in one recipe."""

    function: Callable[[Any, np.random.Generator], Any]
    takes_fields: bool
    program: str
    position: int
    # By which a compiled graph, that can hold only numbers, finds it in `CALLS`.
    token: int = field(default_factory=lambda: secrets.randbits(62))

    def __post_init__(self) -> None:
        CALLS[self.token] = self

    def seeds(self, count: int, who: tuple[Any, ...]) -> list[int | None]:
        """None for each sample that does not draw it."""
        ids = np.arange(count) if who[0] is None else np.asarray(who[0])
        return _native.lambda_seeds(self.program, self.position, ids, *map(np.asarray, who[1:]))

    def apply(self, images: Any, letters: str, who: tuple[Any, ...]) -> None:
        """Changes an array or a tensor in place. `who` has the ids, epoch and view on the host."""
        batch = images if letters.startswith("N") else images[None]
        for sample, seed in zip(batch, self.seeds(len(batch), who), strict=True):
            if seed is None:
                continue
            for image in sample if letters.lstrip("N")[0] in "TF" else [sample]:
                image[...] = self._checked(self.function(image, np.random.default_rng(seed)), image)

    @staticmethod
    def _checked(result: Any, image: Any) -> Any:
        given, returned = (
            (getattr(x, "dtype", type(x).__name__), tuple(getattr(x, "shape", ())))
            for x in (image, result)
        )
        if given != returned:
            raise ValueError(
                f"Lambda: the function was given {given[0]} of shape {given[1]}, and must return "
                f"the same, but returned {returned[0]} of shape {returned[1]}"
            )
        return result


CALLS = weakref.WeakValueDictionary[int, FunctionCall]()


def cut_at_lambdas(recipe: Step, steps: list[Step]) -> None:
    """Gives a recipe its `calls` and `parts`. `steps` are all of its steps, parents first."""
    calls = tuple(
        FunctionCall(step.function, step.fields, recipe.program.text, position)
        for position, step in enumerate(steps)
        if isinstance(step, Lambda)
    )
    if calls:
        object.__setattr__(recipe, "calls", calls)
        parts = tuple(recipe.program.given(part=index) for index in range(len(calls) + 1))
        object.__setattr__(recipe, "parts", parts)
