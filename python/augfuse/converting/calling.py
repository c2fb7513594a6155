"""What the recipes that are called as another library's transforms have in common."""

import contextlib
import functools
import random
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from augfuse.fields import kinds
from augfuse.transforms import Compose
from augfuse.transforms.base import Roles


class _Like(Compose):
    """To the loader, `decode` and `invert` it is a recipe as any other."""

    def _inner_roles(self) -> Roles:
        return {}

    @functools.cached_property
    def _inner(self) -> Compose:
        """The same draws, for the sample that a call makes of its arguments."""
        fields = {name: getattr(self, name) for name in Compose.__dataclass_fields__}
        return Compose(**fields).changed(
            roles=self._inner_roles(), box_format="xyxy", drop_hidden=False
        )

    def given(self, **options: Any) -> Any:
        variant = super().given(**options)
        for name in ("_inner", "_for_bare_images"):  # which were made from other programs
            vars(variant).pop(name, None)
        return variant


def narrowed(image: Any) -> Any:
    """float64 as float32."""
    if not str(getattr(image, "dtype", "")).endswith("float64"):
        return image
    return image.float() if kinds.is_tensor(image) else image.astype(np.float32)


def layout_option(image: Any) -> dict[str, str]:
    """To these libraries three axes are one image, however many channels it then has."""
    if getattr(image, "ndim", 0) != 3:
        return {}
    layout = "CHW" if kinds.is_tensor(image) else "HWC"
    return {"layout": layout} if image.shape[layout.index("C")] > 4 else {}


@dataclass(frozen=True)
class StandIn:
    """The function of a `Lambda` that runs another library's step as it is."""

    transform: Any

    @property
    def name(self) -> str:
        return str(getattr(self.transform, "__name__", type(self.transform).__name__))

    @property
    def purpose(self) -> str:
        return f"{self.name} as it is"

    def __hash__(self) -> int:
        return id(self.transform)

    def require_only(self, sample: Mapping[Any, Any], known: Collection[str]) -> None:
        """Any other label would stay behind if the step moved pixels."""
        for key, value in sample.items():
            name = str(key).removesuffix("_visible")
            has_places = name != key or isinstance(value, Mapping) or getattr(value, "ndim", 0) > 1
            if has_places and name not in known:
                raise ValueError(f"{self.name} runs as it is, and cannot be given {name!r}")


@contextlib.contextmanager
def seeded(generator: np.random.Generator) -> Iterator[int]:
    """Seeds the global generators that a step may draw from, and then puts them back."""
    seed, torch = int(generator.integers(2**32)), sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    random.seed(seed)
    np.random.seed(seed)
    if torch:
        torch.default_generator.manual_seed(seed)
    try:
        yield seed
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        if torch:
            torch.set_rng_state(states[2])
