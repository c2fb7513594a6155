"""`augfuse.Loader`: from files, records and video to augmented batches, through a DALI pipeline."""

import augfuse.dali  # noqa: F401 (reports a missing DALI)
from augfuse import _install

_install.require("PIL", "augfuse.Loader", "pillow")

from augfuse.loader.loader import Loader  # noqa: E402
from augfuse.loader.samples import BadSample  # noqa: E402

__all__ = ["BadSample", "Loader"]
