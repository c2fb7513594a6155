"""Finds frameworks and native libraries, and says how to get the ones that are missing."""

import importlib
import os
from pathlib import Path
from types import ModuleType

from augfuse import _native

REBUILD = "pip install --force-reinstall --no-deps ."

ONLY_CPU_TENSORS = "this build of augfuse takes only CPU tensors; use a wheel for a GPU"


def require(module: str, purpose: str, package: str) -> ModuleType:
    """Imports an optional dependency, or raises with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise ImportError(
            f"{purpose} needs {module}, which is not installed. Run: pip install {package}"
        ) from None


def binding_path(framework: str) -> str | None:
    """The native library for `torch` or `dali`, unless the build left it out."""
    path = Path(_native.__file__).with_name(f"libaugfuse_{framework}.so")
    return str(path) if path.exists() else None


def require_dali_version(installed: str) -> None:
    """DALI's symbols are versioned, so a plugin loads only into the release it was built for."""
    built = _native.DALI_VERSION
    if installed != built:
        raise ImportError(
            f"augfuse was built for DALI {built}, but DALI {installed} is installed. Either run: "
            f"pip install nvidia-dali-cuda120=={built} (or -cuda130, whichever you have), or "
            "build for your DALI in the augfuse checkout: scripts/build-here.sh"
        )


def _gpus_are_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") == ""


def gpu_problem() -> str:
    """Why our kernels cannot run on this machine's driver, with the fix. Empty without a driver."""
    runtime, driver = _native.cuda_versions()
    return _native.driver_problem(runtime, driver) if driver and not _gpus_are_hidden() else ""


def gpu_is_usable() -> bool:
    return not (_gpus_are_hidden() or gpu_problem()) and _native.gpu_count() > 0
