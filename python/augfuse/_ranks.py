"""Which of a job's processes this one is. Launchers and frameworks say so in many ways."""

import functools
import hashlib
import multiprocessing
import os
import sys
from typing import NamedTuple

# Each launcher's variables for the rank and the world size. Those of the first two say how to share
# the data. The others only count tasks, which may as well be separate experiments.
TRAINING_LAUNCHERS = (("RANK", "WORLD_SIZE"), ("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"))
TASK_LAUNCHERS = (
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),  # only srun sets the second; sbatch does not
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
)
LOCAL_RANKS = (
    "LOCAL_RANK",
    "PADDLE_LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "SLURM_LOCALID",
)
LOCAL_SIZES = ("LOCAL_WORLD_SIZE", "PADDLE_LOCAL_SIZE")
RANKS = tuple(rank for rank, _ in (*TRAINING_LAUNCHERS, *TASK_LAUNCHERS))


class Ranks(NamedTuple):
    rank: int
    world_size: int
    doubt: str = ""  # why the two are only a guess


def number_in(*variables: str) -> int | None:
    """From the first of these environment variables that is set."""
    for name in variables:
        if text := os.environ.get(name):
            if not text.strip().removeprefix("-").isdecimal():
                raise ValueError(f"the variable {name} must be a whole number, but is {text!r}")
            if int(text) >= 0:  # scripts write -1 for "not distributed"
                return int(text)
    return None


def of_process_group() -> Ranks | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not (distributed.is_available() and distributed.is_initialized()):
        return None
    return Ranks(distributed.get_rank(), distributed.get_world_size())


def _detect() -> tuple[int | None, int | None, str]:
    """The rank and world size as far as they are known, and what is amiss."""
    if group := of_process_group():
        return group
    for rank_name, size_name in TRAINING_LAUNCHERS:
        rank, size = number_in(rank_name), number_in(size_name)
        if size == 1 or (size and rank is not None):
            return rank or 0, size, ""
        if size:
            return None, size, f"{size_name} is {size}, but {rank_name} is not set"
        if rank:
            return rank, None, f"{rank_name} is {rank}, but {size_name} is not set"
    for _, size_name in TASK_LAUNCHERS:
        if (size := number_in(size_name) or 1) > 1:
            return None, None, f"this is one of {size} tasks ({size_name}) with no process group"
    return number_in("RANK"), 1, ""


def find_ranks(rank: int | None, world_size: int | None) -> Ranks:
    """Completes what the user gave. Call it as late as possible, after any process group is up."""
    if rank is None and world_size == 1:
        rank = 0
    doubt = ""
    if rank is None or world_size is None:
        found_rank, found_size, amiss = _detect()
        world_size = found_size if world_size is None else world_size
        if rank is None:
            rank = 0 if world_size == 1 else found_rank
        if rank is None or world_size is None:
            doubt = amiss or f"world_size is {world_size}, but nothing says which rank this is"
            rank, world_size = rank or 0, world_size or (rank or 0) + 1
    if not 0 <= rank < world_size:
        raise ValueError(f"rank must be from 0 to world_size - 1, but is {rank} of {world_size}")
    return Ranks(rank, world_size, doubt)


@functools.cache
def _launchers_rank() -> int:
    return number_in(*RANKS) or 0


os.register_at_fork(after_in_child=_launchers_rank.cache_clear)


def process_salt(rereads_environment: bool = False) -> int:
    """Differs between ranks and between workers, however alike their generators were seeded."""
    if rereads_environment:  # which takes longer than a small call
        _launchers_rank.cache_clear()
    group, torch = of_process_group(), sys.modules.get("torch")
    # A DataLoader's worker has a new seed each epoch, which follows torch.manual_seed.
    worker = torch.utils.data.get_worker_info() if torch is not None else None
    process = worker.seed if worker else multiprocessing.current_process().name
    return _hashed(group.rank if group else _launchers_rank(), process)


@functools.lru_cache(maxsize=16)
def _hashed(rank: int, process: object) -> int:
    return int.from_bytes(hashlib.blake2b(f"{rank} {process}".encode(), digest_size=6).digest())
