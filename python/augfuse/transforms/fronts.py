"""Picks the module that runs a recipe on a kind of input. Each has the same functions:

identities(ids, epoch, view) and fresh_identities(is_random) give the three in its own form
images(image, program, ids, epoch, view, layout) and masks(mask, image, ...) give lists
rows(rows, columns, image, ...) gives the moved keypoints or boxes, and their flags
"""

import hashlib
import multiprocessing
import os
import sys
from typing import Any

import numpy as np

RANK_VARIABLES = ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PADDLE_TRAINER_ID")


def front_for(image: Any) -> Any:
    torch, dali = sys.modules.get("torch"), sys.modules.get("nvidia.dali.data_node")
    if torch is not None and isinstance(image, torch.Tensor):
        import augfuse.torch._recipe as torch_front

        return torch_front
    if isinstance(image, np.ndarray):
        import augfuse.numpy._recipe as numpy_front

        return numpy_front
    if dali is not None and isinstance(image, dali.DataNode):
        import augfuse.dali._recipe as dali_front

        return dali_front
    raise TypeError(
        f"a recipe takes a torch tensor, a NumPy array or a DALI node, not {type(image).__name__}"
    )


def is_ragged(rows: Any) -> bool:
    """Whether labels are a list of tables, one per sample, rather than one array."""
    if not isinstance(rows, (list, tuple)) or not rows:
        return False
    first = rows[0]
    return (
        first.ndim > 1 or len(first) == 0
        if hasattr(first, "ndim")
        else np.ndim(first) > 1 or first == []
    )


def process_salt() -> int:
    """Differs between ranks and between workers, however alike their generators were seeded."""
    torch = sys.modules.get("torch")
    if (
        torch is not None
        and torch.distributed.is_available()
        and torch.distributed.is_initialized()
    ):
        rank = str(torch.distributed.get_rank())
    else:
        rank = next(filter(None, map(os.environ.get, RANK_VARIABLES)), "0")
    # A DataLoader's worker has a new seed each epoch, which follows torch.manual_seed.
    worker = torch.utils.data.get_worker_info() if torch is not None else None
    process = worker.seed if worker else multiprocessing.current_process().name
    return int.from_bytes(hashlib.blake2b(f"{rank} {process}".encode(), digest_size=6).digest())
