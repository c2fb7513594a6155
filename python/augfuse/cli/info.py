"""`augfuse info`: what this installation has, and the fix for what it lacks."""

import importlib
import platform
from collections.abc import Callable

from augfuse import __version__, _install, _native


def _cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _gpus() -> str:
    if problem := _install.gpu_problem():
        return f"unusable: {problem}"
    return f"{_native.gpu_count()} usable" if _install.gpu_is_usable() else "none; the CPU is used"


def _binding(module: str, framework: str) -> str:
    importlib.import_module(f"augfuse.{module}")
    return f"loads, with {framework} {importlib.import_module(framework).__version__}"


def _jpeg_decoder() -> str:
    if _native.LIBJPEG_VERSION:
        return f"libjpeg-turbo {_native.LIBJPEG_VERSION}"
    return (
        "Pillow, which decodes each file whole. For about twice the speed, install libjpeg-dev "
        "(Debian, Ubuntu), libjpeg-turbo-devel (Fedora, RHEL) or libjpeg-turbo (conda-forge), and "
        f"in the augfuse checkout run: {_install.REBUILD}"
    )


def run() -> None:
    runtime, driver = _native.cuda_versions()
    facts: dict[str, Callable[[], str]] = {
        "augfuse": lambda: (
            f"{__version__}, on Python {platform.python_version()} ({platform.machine()})"
        ),
        "instruction set": lambda: (
            f"{_native.active_isa()} (of {', '.join(_native.available_isas())})"
        ),
        "CUDA build": lambda: (
            f"{_cuda_version(runtime)}, for {_native.CUDA_ARCHITECTURES}" if runtime else "none"
        ),
        "driver": lambda: f"supports CUDA {_cuda_version(driver)}" if driver else "not found",
        "GPUs": _gpus,
        "NumPy binding": lambda: _binding("numpy", "numpy"),
        "torch binding": lambda: _binding("torch", "torch"),
        "DALI binding": lambda: _binding("dali", "nvidia.dali"),
        "loader": lambda: _binding("loader", "PIL"),
        "JPEG decoder": _jpeg_decoder,
        "libpng": lambda: _native.LIBPNG_VERSION or "missing; libpng-dev speeds up small PNG files",
    }
    for name, describe in facts.items():
        try:
            print(f"{name:16} {describe()}")
        except (ImportError, OSError, RuntimeError, ValueError) as error:
            print(f"{name:16} unavailable: {error}")
