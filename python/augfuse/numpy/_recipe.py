"""Recipes on NumPy arrays: see `augfuse.calls.fronts`."""

from typing import Any

import numpy as np

from augfuse import _native
from augfuse._ranks import process_salt
from augfuse.fields import NativeFields
from augfuse.numpy._arrays import readable
from augfuse.transforms.program import Program

DEFAULT_LAYOUTS = {2: "HW", 3: "HWC", 4: "NHWC", 5: "NTHWC"}


def identities(ids: Any, epoch: Any, view: Any) -> tuple[Any, ...]:
    return readable(ids), readable(epoch), readable(view)


def fresh_identities(is_random: bool) -> tuple[Any, ...]:
    entropy = np.random.randint(2**63, dtype=np.int64) if is_random else 0  # follows np.random.seed
    return None, np.array(entropy), np.array(process_salt())


def layout_of(image: Any) -> str:
    return DEFAULT_LAYOUTS.get(image.ndim, "")


def adopt(value: Any, name: str) -> Any:
    return readable(value)


def run(
    program: Program, image: Any, fields: NativeFields, who: tuple[Any, ...], layout: str | None
) -> list[list[Any]]:
    ids, epoch, view = who
    arrays, roles, owners, first = fields.arrays, fields.roles, fields.owners, fields.channels_first
    outputs = _native.recipe(
        image, arrays, roles, owners, first, program.text, ids, epoch, view, layout
    )
    return fields.split(outputs, program.outputs)
