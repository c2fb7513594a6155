"""What all steps share: checking their arguments, and writing their line of the program."""

from collections.abc import Sequence
from typing import Any

Range = Sequence[float]

MAX_SIDE = 32768
HUGE = 1e20
TINY = 1e-20  # as a lower bound, it reads "above 0"


def as_list(value: Any) -> list[Any] | None:
    """The items of a sequence, array or tensor; None for a single value."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else None


class Step:
    """One step of a recipe. Steps are immutable, and check their arguments when they are built."""

    def __post_init__(self) -> None:
        self._line()

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        """Runs this step as a recipe of its own."""
        from augfuse.transforms.compose import Compose

        return Compose([self])(*inputs, **options)

    def _arguments(self) -> Sequence[float]:
        """The numbers that the step's function in csrc/ops/recipe/steps.cpp reads."""
        return ()

    def _line(self) -> str:
        probability = self._number("p", getattr(self, "p", 1), 0, 1)
        return line(type(self).__name__, probability, *self._arguments())

    def _for_evaluation(self) -> "Step | None":
        """What remains of the step when nothing is to be random."""
        return None

    def _refuse(self, name: str, wanted: str, value: Any) -> ValueError:
        return ValueError(f"{type(self).__name__}: {name} must be {wanted}, but is {value!r}")

    def _number(self, name: str, value: Any, low: float = -HUGE, high: float = HUGE) -> float:
        is_number = hasattr(value, "__float__") and as_list(value) is None
        if not (is_number and low <= float(value) <= high):
            lower = "" if low == -HUGE else " above 0" if low == TINY else f" from {low:g}"
            upper = "" if high == HUGE else f" up to {high:g}"
            raise self._refuse(name, f"a finite number{lower}{upper}", value)
        return float(value)

    def _integer(self, name: str, value: Any, low: int, high: int) -> int:
        if not (hasattr(value, "__index__") and as_list(value) is None and low <= value <= high):
            raise self._refuse(name, f"a whole number from {low} to {high}", value)
        return int(value)

    def _pair(self, name: str, value: Any, low: float, high: float) -> tuple[float, float]:
        """Two numbers; one stands for both."""
        items = as_list(value)
        items = [value, value] if items is None else items
        if len(items) != 2:
            raise self._refuse(name, "one number or two", value)
        return self._number(name, items[0], low, high), self._number(name, items[1], low, high)

    def _range(
        self, name: str, value: Any, low: float, high: float, centre: float | None = None
    ) -> tuple[float, float]:
        """(least, most). One number is that much either side of `centre`, or else a fixed value."""
        if centre is not None and as_list(value) is None:
            spread = self._number(name, value, 0, high)
            return max(centre - spread, low), min(centre + spread, high)
        least, most = self._pair(name, value, low, high)
        if least > most:
            raise self._refuse(name, "(least, most)", value)
        return least, most

    def _size(self, name: str, value: Any) -> tuple[int, int]:
        """(height, width); one number is a square."""
        items = as_list(value)
        items = [value] if items is None else items
        if len(items) not in (1, 2):
            raise self._refuse(name, "one side or (height, width)", value)
        return self._integer(name, items[0], 1, MAX_SIDE), self._integer(
            name, items[-1], 1, MAX_SIDE
        )

    def _choice(self, name: str, value: Any, choices: Sequence[str]) -> int:
        word = str(getattr(value, "name", value)).lower()  # Kornia's enumerations too
        if word not in choices:
            raise self._refuse(name, f"one of {', '.join(choices)}", value)
        return choices.index(word)


def line(name: str, *numbers: float) -> str:
    return " ".join([name, *(repr(float(number)).removesuffix(".0") for number in numbers)])
