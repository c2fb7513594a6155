"""The device and the threads of this rank, from the environment unless given."""

import functools
import logging
import os
import re
import sys

from augfuse import _install
from augfuse._ranks import LOCAL_RANKS, LOCAL_SIZES, number_in


def _framework_gpus(framework: str) -> int:
    if framework == "torch":
        return int(_install.require("torch", 'framework="torch"', "torch").cuda.device_count())
    if framework == "paddle":
        paddle = _install.require("paddle", 'framework="paddle"', "paddlepaddle")
        return int(paddle.device.cuda.device_count())
    return 0


def parse_device(device: object) -> str:
    """ "cpu", "cuda", "cuda:N", or "" for a GPU if there is one. It leaves CUDA alone, since even
    counting its devices ruins a later fork."""
    name = f"cuda:{device}" if isinstance(device, int) else str(device or "")
    if not re.fullmatch(r"|cpu|(cuda|gpu)(:\d+)?", name):
        raise ValueError(f'device must be "cpu", "cuda" or "cuda:N", but is {device!r}')
    return name.replace("gpu", "cuda")


def launchers_gpu(framework: str, count: int) -> int:
    """Paddle's launcher names the GPU; its local rank only counts processes."""
    selected = os.environ.get("FLAGS_selected_gpus", "").partition(",")[0].strip()  # noqa: SIM112
    if framework == "paddle" and selected.isdecimal():
        return int(selected)
    return (number_in(*LOCAL_RANKS) or 0) % count  # a launcher may show each rank only its own GPU


def _problem_for_torch() -> str:
    if _install.binding_path("torch") is None and _framework_gpus("torch"):
        return _install.ONLY_CPU_TENSORS
    return _install.gpu_problem()


@functools.cache
def _say_once(problem: str) -> None:
    logging.getLogger("augfuse").warning("the loader uses the CPU, since %s", problem)


def find_gpu(device: str, framework: str) -> int | None:
    """The index of the GPU to use, or None for the CPU."""
    if device == "cpu":
        return None
    # Paddle gets the CPU's batches, so our own kernels need not run on its GPU.
    if framework == "torch" and (problem := _problem_for_torch()):
        if device:
            raise ValueError(f"device is {device!r}, but {problem}")
        _say_once(problem)
        return None
    if not (_framework_gpus(framework) and (framework == "paddle" or _install.gpu_is_usable())):
        if device:
            raise ValueError(f"device is {device!r}, but {framework} can use no GPU here")
        return None
    if index := device.partition(":")[2]:
        return int(index)
    if framework == "torch":
        current = sys.modules["torch"].cuda.current_device()
    else:
        current = int(sys.modules["paddle"].device.get_device().partition(":")[2] or 0)
    return current or launchers_gpu(framework, _framework_gpus(framework))


def find_threads() -> int:
    """This rank's share of the cores."""
    return max(len(os.sched_getaffinity(0)) // (number_in(*LOCAL_SIZES) or 1), 1)
