"""The libraries that decode, each imported when a file first needs it."""

from typing import Any

from augfuse import _install


def library(module: str) -> Any:
    package = "pillow" if module.startswith("PIL") else module
    return _install.require(module, "Reading this image", package)
