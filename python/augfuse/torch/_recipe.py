"""Recipes on torch tensors: see `augfuse.calls.fronts`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from augfuse._ranks import process_salt
from augfuse.fields import NativeFields
from augfuse.torch._axes import DEFAULT_LAYOUTS
from augfuse.torch._operators import CPU
from augfuse.transforms.function import CALLS, FunctionCall
from augfuse.transforms.program import Program

_RECIPE_ALONE = torch.ops.augfuse.recipe_alone.default


@torch.library.custom_op(
    "augfuse::process_salt", mutates_args=(), tags=(torch.Tag.cudagraph_unsafe,)
)
def _salt_at_run_time(after: Tensor) -> Tensor:
    """Keeps the rank and the worker out of a compiled graph, which other processes may reuse."""
    return _integers(process_salt())


_salt_at_run_time.register_fake(torch.empty_like)


def _integers(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.cpu()
    if isinstance(values, int):
        return torch.full((), values, dtype=torch.int64, device=CPU)
    return (
        torch.as_tensor(values.copy(), device=CPU)
        if isinstance(values, np.ndarray)
        else torch.tensor(values, device=CPU)
    )


def as_tensors(who: tuple[Any, ...]) -> tuple[Tensor | None, Tensor, Tensor]:
    return None if who[0] is None else _integers(who[0]), _integers(who[1]), _integers(who[2])


def identities(ids: Any, epoch: Any, view: Any) -> tuple[Any, ...]:
    return ids, epoch, view


def fresh_identities(is_random: bool) -> tuple[Any, ...]:
    if not is_random:
        return None, 0, 0
    entropy = torch.randint(2**62, (), device=CPU)
    if torch.compiler.is_compiling():
        return None, entropy, _salt_at_run_time(entropy)
    return None, entropy.item(), process_salt()


def layout_of(image: Tensor) -> str:
    return DEFAULT_LAYOUTS.get(image.ndim, "")


def adopt(value: Any, name: str) -> Tensor:
    if isinstance(value, np.ndarray):
        return torch.from_numpy(value.astype(value.dtype.newbyteorder("=")))
    if not isinstance(value, Tensor):
        is_rows = isinstance(value, (list, tuple)) and value and isinstance(value[0], Tensor)
        return torch.stack(list(value)) if is_rows else torch.tensor(value, device=CPU)
    if value.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"recipes are not differentiable, but {name} needs a gradient; detach it, or use "
            "augfuse.torch.gamma, grid_split and thin_plate_spline, which are"
        )
    is_plain = type(value) is Tensor or torch.compiler.is_exporting()  # its stand-ins must stay
    return value if is_plain else value.as_subclass(Tensor)


def run(
    program: Program, image: Tensor, fields: NativeFields, who: tuple[Any, ...], layout: str | None
) -> list[list[Tensor]]:
    # Rows are moved on the host.
    arrays = [
        x if x.is_cpu or fields.has_pixels(i) else x.cpu() for i, x in enumerate(fields.arrays)
    ]
    outputs = torch.ops.augfuse.recipe.default(
        image,
        arrays,
        fields.roles,
        fields.owners,
        fields.channels_first,
        fields.flips,
        program.text,
        *as_tensors(who),
        layout,
    )
    results = fields.split(outputs, program.outputs)
    for index, given in enumerate(fields.arrays):
        if given is not arrays[index]:
            results[index + 1] = [result.to(given.device) for result in results[index + 1]]
    return results


run_rows = run


def run_alone(program: Program, image: Tensor, who: tuple[Any, ...], layout: str | None) -> Any:
    ids, epoch, view = who
    are_ints = type(epoch) is int and type(view) is int and (ids is None or type(ids) is int)
    # A compiled graph would take Python's numbers for constants.
    if are_ints and not image.requires_grad and not torch.compiler.is_compiling():
        return _RECIPE_ALONE(image, program.text, ids, epoch, view, layout)
    return run(program, adopt(image, "image"), NativeFields(), who, layout)[0]


@torch.library.custom_op(
    "augfuse::call_function", mutates_args=["image"], tags=(torch.Tag.cudagraph_unsafe,)
)
def _call_function(
    image: Tensor, token: int, layout: str, ids: Tensor | None, epoch: Tensor, view: Tensor
) -> None:
    """Keeps the user's function out of a compiled graph."""
    CALLS[token].apply(image, layout, (ids, epoch, view))


def call_function(
    call: FunctionCall, image: Tensor, who: tuple[Any, ...], layout: str | None
) -> Tensor:
    _call_function(image, call.token, layout or layout_of(image), *as_tensors(who))
    return image


def mix(
    program: Program, image: Tensor, label: Tensor, valid: Any, who: tuple[Any, ...], layout: str
) -> list[Tensor]:
    flags = None if valid is None else valid.cpu()
    mixed, soft = torch.ops.augfuse.mix.default(
        image, label.cpu(), flags, program.text, *as_tensors(who), layout
    )
    return [mixed, soft.to(label.device)]


def is_compiling() -> bool:
    return torch.compiler.is_compiling()


def uncompiled(function: Any) -> Any:
    return torch.compiler.disable(function) if is_compiling() else function
