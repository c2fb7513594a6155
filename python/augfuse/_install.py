"""Finds frameworks and native libraries, and says how to get the ones that are missing."""

import importlib
import os
from pathlib import Path
from types import ModuleType

from augfuse import _native

REBUILD = "pip install --force-reinstall --no-deps ."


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


def binding_path(framework: str) -> str:
    """The native library for `torch` or `dali`."""
    path = Path(_native.__file__).with_name(f"libaugfuse_{framework}.so")
    if not path.exists():
        raise ImportError(
            f"augfuse was built without its {framework} binding. "
            f"In the augfuse checkout, run: {REBUILD}"
        )
    return str(path)


def require_dali_version(installed: str) -> None:
    """DALI's symbols are versioned, so a plugin loads only into the release it was built for."""
    built = _native.DALI_VERSION
    if installed != built:
        raise ImportError(
            f"augfuse was built for DALI {built}, but DALI {installed} is installed. Either run: "
            f"pip install nvidia-dali-cuda120=={built} (or -cuda130, whichever you have), or "
            "build for your DALI in the augfuse checkout: scripts/build-here.sh"
        )


def gpu_is_usable() -> bool:
    """Whether there is a GPU. Raises, with the fix, if its driver is too old for our kernels."""
    runtime, driver = _native.cuda_versions()
    if not driver or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    if problem := _native.driver_problem(runtime, driver):
        raise ImportError(f'{problem} (to use the CPU instead, set CUDA_VISIBLE_DEVICES="")')
    return _native.gpu_count() > 0
