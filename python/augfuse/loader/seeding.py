"""Seeds the global generators that samplers and datasets draw from."""

import contextlib
import hashlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np


def derive(*parts: Any) -> int:
    """A 63-bit seed. Saved loader states rely on it never changing."""
    digest = hashlib.sha256(" ".join(map(str, parts)).encode()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def as_words(seed: int) -> list[int]:
    return [seed & 0xFFFFFFFF, seed >> 32]


def _framework_generators() -> list[Any]:
    torch, paddle = sys.modules.get("torch"), sys.modules.get("paddle")
    return [
        *([torch.default_generator] if torch else []),
        *([paddle.framework.core.default_cpu_generator()] if paddle else []),
    ]


def seed_all(seed: int, *generators: Any) -> None:
    random.seed(derive(seed))  # the same seed would give NumPy's very numbers
    np.random.seed(as_words(seed))
    for generator in (*_framework_generators(), *generators):
        generator.manual_seed(seed)


@contextlib.contextmanager
def seeded(seed: int, *generators: Any) -> Iterator[None]:
    """Leaves the generators as it found them. `generators` are further ones of torch's."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    states = [(each, each.get_state()) for each in (*_framework_generators(), *generators)]
    seed_all(seed, *generators)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for generator, state in states:
            generator.set_state(state)
