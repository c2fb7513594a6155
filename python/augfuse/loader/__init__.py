"""`augfuse.Loader`: from files, records and video to augmented batches.

A step of an epoch passes through `order`, `reading` and `batches`, which `stages.py` joins.
"""

from augfuse.loader.faults import BadSample
from augfuse.loader.loader import Loader

__all__ = ["BadSample", "Loader"]
