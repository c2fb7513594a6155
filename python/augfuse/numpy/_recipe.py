"""Recipes on NumPy arrays: see `augfuse.transforms.fronts`."""

from typing import Any

import numpy as np

from augfuse import _native
from augfuse.numpy._arrays import readable
from augfuse.transforms.fronts import is_ragged, process_salt


def identities(ids: Any, epoch: Any, view: Any) -> tuple[Any, ...]:
    return readable(ids), readable(epoch), readable(view)


def fresh_identities(is_random: bool) -> tuple[Any, ...]:
    entropy = np.random.randint(2**63, dtype=np.int64) if is_random else 0  # follows np.random.seed
    return None, np.array(entropy), np.array(process_salt())


def images(image: Any, *context: Any) -> list[Any]:
    return _native.recipe_image(readable(image), *context)


def masks(mask: Any, image: Any, *context: Any) -> list[Any]:
    return _native.recipe_mask(readable(mask), image, *context)


def rows(given: Any, columns: int, image: Any, *context: Any) -> tuple[Any, Any]:
    ragged = is_ragged(given)
    tables = [readable(table) for table in (given if ragged else [given])]
    results = _native.recipe_rows(tables, ragged, columns, image, *context)
    return (results[::2], results[1::2]) if ragged else (results[0], results[1])
