"""Rank, world size, device and threads, from the environment unless given."""

import os
import re
import sys
from typing import Any

from augfuse import _install


def _variable(default: int, *names: str) -> int:
    return int(next(filter(None, map(os.environ.get, names)), default))


def find_ranks(rank: int | None, world_size: int | None) -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed is not None and distributed.is_available() and distributed.is_initialized():
        found = distributed.get_rank(), distributed.get_world_size()
    else:
        found = (
            _variable(0, "RANK", "PADDLE_TRAINER_ID"),
            _variable(1, "WORLD_SIZE", "PADDLE_TRAINERS_NUM"),
        )
    world_size = found[1] if world_size is None else world_size
    rank = (found[0] if world_size > 1 else 0) if rank is None else rank
    if not 0 <= rank < world_size:
        raise ValueError(f"rank must be from 0 to world_size - 1, but is {rank} of {world_size}")
    return rank, world_size


def _framework_gpus(framework: str) -> int:
    if framework == "torch":
        return int(_install.require("torch", 'framework="torch"', "torch").cuda.device_count())
    if framework == "paddle":
        return int(
            _install.require(
                "paddle", 'framework="paddle"', "paddlepaddle"
            ).device.cuda.device_count()
        )
    return 0


def find_gpu(device: Any, framework: str) -> int | None:
    """The index of the GPU to use, or None for the CPU."""
    name = f"cuda:{device}" if isinstance(device, int) else str(device or "")
    if name == "cpu":
        return None
    if not (match := re.fullmatch(r"|(?:cuda|gpu)(?::(\d+))?", name)):
        raise ValueError(f'device must be "cpu", "cuda" or "cuda:N", but is {device!r}')
    count = _framework_gpus(framework)
    if not (count and _install.gpu_is_usable()):
        if name:
            raise ValueError(f"device is {device!r}, but {framework} can use no GPU here")
        return None
    if match[1]:
        return int(match[1])
    current = sys.modules["torch"].cuda.current_device() if framework == "torch" else 0
    # A launcher may show each rank only its own GPU.
    return current or _variable(0, "LOCAL_RANK", "PADDLE_LOCAL_RANK") % count


def find_threads() -> int:
    """This rank's share of the cores."""
    return max(
        len(os.sched_getaffinity(0)) // _variable(1, "LOCAL_WORLD_SIZE", "PADDLE_LOCAL_SIZE"), 1
    )
