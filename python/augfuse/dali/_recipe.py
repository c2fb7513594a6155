"""Recipes on DALI nodes: see `augfuse.calls.fronts`. Only a `Lambda` adds any Python."""

import secrets
from typing import Any

import numpy as np
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode

from augfuse._arguments import MIXED_DECODER
from augfuse._ranks import process_salt
from augfuse.fields import NativeFields
from augfuse.fields.native import NOTHING, ON_ITS_DEVICE
from augfuse.transforms.function import FunctionCall
from augfuse.transforms.program import Program


def identities(ids: Any, epoch: Any, view: Any) -> tuple[Any, ...]:
    if not (isinstance(ids, DataNode) and isinstance(epoch, DataNode)):
        raise ValueError(
            "in DALI, ids and epoch must both be nodes: a constant would be fixed when the "
            "pipeline is built, and repeat the same draws for ever"
        )
    return ids, epoch, view


def fresh_identities(is_random: bool) -> tuple[Any, ...]:
    # Pipelines without a seed take it from the clock, so two built together could share one.
    pipeline = Pipeline.current()
    seed = secrets.randbits(63) if pipeline is not None and pipeline.seed is None else None
    return fn.augfuse.fresh_ids(seed=seed), 0, process_salt(rereads_environment=True)


def layout_of(image: Any) -> None:
    """A node's layout and shape are not known until the pipeline runs."""
    return None  # DALI's autograph warns of a function that has only a docstring


def adopt(value: Any, name: str) -> Any:
    if not isinstance(value, DataNode):
        raise TypeError(f"{name} must be a DALI node, as the image is, not {type(value).__name__}")
    return value


def _require_dynamic_executor() -> None:
    pipeline = Pipeline.current()
    if pipeline is not None and not pipeline.exec_dynamic:
        raise ValueError(
            "labels on the CPU for an image on the GPU need DALI's default executor; leave "
            "exec_dynamic, exec_async and exec_pipelined on, with one prefetch_queue_depth"
        )


def _arguments(program: Program, who: tuple[Any, ...]) -> dict[str, Any]:
    return {"program": program.text, "ids": who[0], "epoch": who[1], "view": who[2]}


def sizes_of(encoded: Any) -> Any:
    return fn.peek_image_shape(encoded, dtype=types.INT32)


def region_of(program: Program, sizes: Any, who: tuple[Any, ...]) -> list[Any]:
    """The corner and the extent of what each draw reads."""
    return list(fn.augfuse.region(sizes, **_arguments(program, who)))


def decode(encoded: Any, region: list[Any], device: str, **options: Any) -> Any:
    """Without a region, and on a GPU, it decodes the whole."""
    if device == "mixed":
        return fn.decoders.image(encoded, device=device, **MIXED_DECODER, **options)
    if not region:
        return fn.decoders.image(encoded, device=device, **options)
    return fn.decoders.image_slice(
        encoded, *region, device=device, normalized_anchor=False, normalized_shape=False, **options
    )


def run(
    program: Program,
    image: Any,
    fields: NativeFields,
    who: tuple[Any, ...],
    layout: str | None,
    sizes: Any = None,
) -> list[list[Any]]:
    """One operator for each device. With `sizes`, the images may be only their regions."""
    if program.needs_lists or program.varies or fields.needs_lists():
        return _run_on_lists(program, image, fields, _arguments(program, who), layout, sizes)
    given = fields.arrays
    nodes = [
        x if fields.has_pixels(i) or x.device == "cpu" else x.cpu() for i, x in enumerate(given)
    ]
    arguments = _arguments(program, who) | {"sizes": sizes}
    results: list[list[Any]] = [[] for _ in range(len(nodes) + 1)]
    for device in ("cpu", "gpu"):
        here = [index for index, node in enumerate(nodes) if node.device == device]
        has_image = image.device == device
        if not (here or has_image):
            continue
        if (device, image.device) == ("cpu", "gpu"):
            _require_dynamic_executor()
        own = fields.only(here)
        operator = fn.augfuse.recipe if has_image else fn.augfuse.recipe_fields
        inputs = [nodes[index] for index in here]
        described = {"roles": own.roles, "flips": own.flips} if here else {}
        outputs = operator(image, *inputs, device=device, layout=layout, **described, **arguments)
        outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        parts = own.split(outputs, program.outputs, has_image)
        if has_image:
            results[0] = parts[0]
        for place, index in enumerate(here, 1):
            was_moved = given[index].device != device
            results[index + 1] = (
                [node.gpu() for node in parts[place]] if was_moved else parts[place]
            )
    return results


def _run_on_lists(
    program: Program,
    image: Any,
    fields: NativeFields,
    arguments: dict[str, Any],
    layout: str | None,
    sizes: Any,
) -> list[list[Any]]:
    """Each device's operator reads all that lies on the host, since the draws and the objects of
    both depend on it. Masks are written on their own device, and rows on the CPU."""
    indices = range(len(fields.arrays))
    on_host = [fields.is_read_on_host(index, program) for index in indices]
    nodes = [
        x.cpu() if on_host[i] and x.device == "gpu" else x for i, x in enumerate(fields.arrays)
    ]
    homes = [
        "cpu" if on_host[i] and not fields.gives_masks(i) else fields.arrays[i].device
        for i in indices
    ]
    results: list[list[Any]] = [[] for _ in range(len(nodes) + 1)]
    for device in ("cpu", "gpu"):
        gives = [homes[i] == device and fields.gives[i] != NOTHING for i in indices]
        has_image = image.device == device
        if not (any(gives) or has_image):
            continue
        if "gpu" in (device, image.device):
            _require_dynamic_executor()
        here = [index for index in indices if on_host[index] or gives[index]]
        own = fields.only(here)
        own.gives = [ON_ITS_DEVICE if gives[index] else NOTHING for index in here]
        described = {"roles": own.roles, "flips": own.flips, "gives": [gives[i] for i in here]}
        operator = fn.augfuse.recipe_list if has_image else fn.augfuse.recipe_list_fields
        outputs = operator(
            image,
            *[nodes[index] for index in here],
            device=device,
            layout=layout,
            sizes=sizes,
            valid=fields.valid,
            **(described if here else {}),
            **arguments,
        )
        outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        parts = own.split(outputs, program.outputs, has_image)
        if has_image:
            results[0] = parts[0]
        for place, index in enumerate(here, 1):
            was_moved = fields.arrays[index].device != device
            results[index + 1] += [node.gpu() if was_moved else node for node in parts[place]]
    return results


run_rows = run


def call_function(call: FunctionCall, image: Any, who: tuple[Any, ...], layout: str | None) -> Any:
    """The operator drops the layout, so the next part takes `layout`, or else HW or HWC."""

    def on_sample(pixels: Any, own_layout: Any, *numbers: Any) -> Any:
        letters, own = layout or "HWC"[: pixels.ndim], own_layout.tobytes().decode()
        if not layout and own != letters:
            raise ValueError(f'a recipe with a Lambda must be told of this layout: layout="{own}"')
        changed = np.array(pixels)
        call.apply(changed, letters, tuple(map(np.ravel, numbers)))
        return changed

    on_cpu = image.cpu() if image.device == "gpu" else image
    numbers = [
        x if isinstance(x, DataNode) else types.Constant(np.array([x], np.int64)) for x in who
    ]
    own_layout = fn.get_property(on_cpu, key="layout")
    result = fn.python_function(on_cpu, own_layout, *numbers, function=on_sample)
    return result.gpu() if image.device == "gpu" else result


def mix(
    program: Program, image: Any, label: Any, valid: Any, who: tuple[Any, ...], layout: str
) -> list[Any]:
    if image.device == "gpu":
        _require_dynamic_executor()
    arguments = _arguments(program, who) | {"valid": valid}
    on_cpu = label.cpu() if label.device == "gpu" else label
    soft = fn.augfuse.mix_labels(image, on_cpu, device="cpu", **arguments)
    return [
        fn.augfuse.mix_images(image, **arguments),
        soft.gpu() if label.device == "gpu" else soft,
    ]
