"""Importing this loads the DALI plugin, which adds `nvidia.dali.fn.augfuse`.

Import it before `nvidia.dali.experimental.dynamic`, which sees only plugins loaded by then.
"""

from augfuse import _install, _native

__all__ = ["library_path"]


def library_path() -> str:
    """The plugin library, for `nvidia.dali.plugin_manager.load_library` or a serving system."""
    if (path := _install.binding_path("dali")) is None:
        raise ImportError(
            "augfuse was built without its DALI plugin. Install DALI, and then a wheel of augfuse, "
            "or build for your DALI in the augfuse checkout: scripts/build-here.sh"
        )
    return path


def _load() -> None:
    path = library_path()
    package = f"nvidia-dali-cuda120=={_native.DALI_VERSION}"
    dali = _install.require("nvidia.dali", "augfuse.dali", package)
    _install.require_dali_version(dali.__version__)
    from nvidia.dali import plugin_manager

    plugin_manager.load_library(path)


_load()
