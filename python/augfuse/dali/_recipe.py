"""Recipes on DALI nodes: see `augfuse.transforms.fronts`. They add native operators only."""

import secrets
from typing import Any

from nvidia.dali import Pipeline, fn
from nvidia.dali.data_node import DataNode

from augfuse.transforms.fronts import process_salt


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
    return fn.augfuse.fresh_ids(seed=seed), 0, process_salt()


def _keywords(program: str, ids: Any, epoch: Any, view: Any, layout: str | None) -> dict[str, Any]:
    # No zip(strict=True) here: with enable_conditionals, DALI swaps in a zip that lacks it.
    return {"program": program, "ids": ids, "epoch": epoch, "view": view, "layout": layout}


def _as_list(outputs: Any) -> list[Any]:
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def _require_dynamic_executor(image: Any) -> None:
    pipeline = Pipeline.current()
    if image.device == "gpu" and pipeline is not None and not pipeline.exec_dynamic:
        raise ValueError(
            "labels on the CPU for an image on the GPU need DALI's default executor; leave "
            "exec_dynamic, exec_async and exec_pipelined on, with one prefetch_queue_depth"
        )


def images(image: Any, *context: Any) -> list[Any]:
    return _as_list(fn.augfuse.recipe_image(image, **_keywords(*context)))


def masks(mask: Any, image: Any, *context: Any) -> list[Any]:
    if mask.device == "cpu":
        _require_dynamic_executor(image)
    return _as_list(fn.augfuse.recipe_mask(mask, image, device=mask.device, **_keywords(*context)))


def rows(given: Any, columns: int, image: Any, *context: Any) -> tuple[Any, Any]:
    _require_dynamic_executor(image)
    on_gpu = given.device == "gpu"
    moved, visible = fn.augfuse.recipe_rows(
        given.cpu() if on_gpu else given,
        image,
        device="cpu",
        columns=columns,
        **_keywords(*context),
    )
    return (moved.gpu(), visible.gpu()) if on_gpu else (moved, visible)
