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
    return _integers(ids), _integers(epoch), _integers(view)


def _integers(values: Any) -> Any:
    return values if type(values) is int and abs(values) < 2**63 else readable(values)


def fresh_identities(is_random: bool) -> tuple[Any, ...]:
    if not is_random:
        return None, 0, 0
    # It follows np.random.seed, as randint does, in a tenth of the time.
    bits = np.random.get_bit_generator().random_raw  # type: ignore[attr-defined]
    return None, (bits() << 32 | bits()) & (2**63 - 1), process_salt()


def layout_of(image: Any) -> str:
    return DEFAULT_LAYOUTS.get(image.ndim, "")


def adopt(value: Any, name: str) -> Any:
    return readable(value)


def _as_arrays(who: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    return None if who[0] is None else np.asarray(who[0]), np.asarray(who[1]), np.asarray(who[2])


def run(
    program: Program, image: Any, fields: NativeFields, who: tuple[Any, ...], layout: str | None
) -> list[list[Any]]:
    described = fields.roles, fields.owners, fields.channels_first, fields.flips
    outputs = _native.recipe(
        image, fields.arrays, *described, program.text, *_as_arrays(who), layout
    )
    return fields.split(outputs, program.outputs)


def run_alone(program: Program, image: Any, who: tuple[Any, ...], layout: str | None) -> list[Any]:
    ids, epoch, view = who
    if type(epoch) is type(view) is int and (ids is None or type(ids) is int):
        return _native.recipe_alone(readable(image), program.text, ids, epoch, view, layout)
    return run(program, readable(image), NativeFields(), who, layout)[0]


run_rows = run


def call_function(call: Any, image: Any, who: tuple[Any, ...], layout: str | None) -> Any:
    call.apply(image, layout or layout_of(image), who)
    return image


def mix(
    program: Program, image: Any, label: Any, valid: Any, who: tuple[Any, ...], layout: str
) -> list[Any]:
    return _native.mix(image, label, valid, program.text, *_as_arrays(who), layout)


def is_compiling() -> bool:
    return False


def uncompiled(function: Any) -> Any:
    return function
