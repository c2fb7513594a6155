"""Recipes on torch tensors: see `augfuse.transforms.fronts`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from augfuse.torch._operators import CPU, on_host
from augfuse.transforms.fronts import is_ragged, process_salt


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


def identities(ids: Any, epoch: Any, view: Any) -> tuple[Any, ...]:
    return _integers(ids), _integers(epoch), _integers(view)


def fresh_identities(is_random: bool) -> tuple[Any, ...]:
    if not is_random:
        return None, _integers(0), _integers(0)
    entropy = torch.randint(2**62, (), device=CPU)
    compiling = torch.compiler.is_compiling()
    return None, entropy, _salt_at_run_time(entropy) if compiling else _integers(process_salt())


def _plain(tensor: Tensor, name: str) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, as the image is, not {type(tensor).__name__}")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"recipes are not differentiable, but {name} needs a gradient; detach it, or use "
            "augfuse.torch.gamma, grid_split and thin_plate_spline, which are"
        )
    is_plain = type(tensor) is Tensor or torch.compiler.is_exporting()  # its stand-ins must stay
    return tensor if is_plain else tensor.as_subclass(Tensor)


def _with_image(image: Tensor, context: tuple[Any, ...]) -> tuple[Any, ...]:
    """The last arguments of each operator. A torchvision `Video` has frames, not samples."""
    *draws, layout = context
    if layout is None and type(image) is not Tensor and type(image).__name__ == "Video":
        layout = "NTCHW"[-image.ndim :]
    return _plain(image, "image"), *draws, layout


def images(image: Tensor, *context: Any) -> Any:
    return torch.ops.augfuse.recipe_image.default(*_with_image(image, context))


def masks(mask: Tensor, image: Tensor, *context: Any) -> Any:
    return torch.ops.augfuse.recipe_mask.default(_plain(mask, "mask"), *_with_image(image, context))


def as_table(table: Any, name: str) -> Tensor:
    box_format = getattr(table, "format", None)  # torchvision's BoundingBoxes
    if box_format is not None and box_format.name != "XYXY":
        raise ValueError(
            f"boxes must be XYXY, but are {box_format.name}; convert them with torchvision's "
            "ConvertBoundingBoxFormat"
        )
    return _plain(table, name) if isinstance(table, Tensor) else on_host(table).float()


def rows(given: Any, columns: int, image: Tensor, *context: Any) -> tuple[Any, Any]:
    ragged = is_ragged(given)
    name = "keypoints" if columns == 2 else "boxes"
    tables = [as_table(table, name) for table in (given if ragged else [given])]
    results = torch.ops.augfuse.recipe_rows.default(
        [table.cpu() for table in tables], ragged, columns, *_with_image(image, context)
    )
    results = [result.to(tables[i // 2].device) for i, result in enumerate(results)]
    return (results[::2], results[1::2]) if ragged else (results[0], results[1])
