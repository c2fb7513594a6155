"""Sends the torch binding's calls down its GPU branch, linked to the host build of the kernels."""

import functools

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from augfuse.torch._library import SCHEMAS
from fronts import BUILD


@functools.cache
def library():
    declared = torch.library.Library("augfuse_on_host", "DEF")
    for schema in SCHEMAS:
        declared.define(schema)
    torch.ops.load_library(BUILD / "tests/native/libhost_torch.so")
    return declared


class GpuBranch(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        name = function.overloadpacket.__name__
        if (
            function.namespace == "augfuse"
            and library()
            and hasattr(torch.ops.augfuse_on_host, name)
        ):
            function, self.calls = getattr(torch.ops.augfuse_on_host, name), self.calls + 1
        return function(*args, **(kwargs or {}))
