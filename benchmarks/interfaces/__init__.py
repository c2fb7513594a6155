"""Each feature through each interface, at sizes that nothing was tuned on."""

import re
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.harness import Case
from benchmarks.interfaces import conversions, files, images, volumes

GROUPS = {"arrays": images, "volumes": volumes, "files": files, "converted": conversions}


def cases(only: str = "") -> Iterator[Case]:
    torch.manual_seed(0)
    np.random.seed(0)
    chosen = [group for word, group in GROUPS.items() if re.match(rf"\^?{word}", only)]
    for group in chosen or GROUPS.values():
        yield from group.cases()
