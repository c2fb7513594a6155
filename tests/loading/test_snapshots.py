import numpy as np
import pytest
import torch

import augfuse as af
from augfuse.loader import BadSample


class OneBuffer:
    def __init__(self, buffer, refills=True):
        self.buffer, self.refills = buffer, refills

    def __len__(self):
        return 4

    def __getitem__(self, index):
        if self.refills:
            self.buffer[...] = index
        return self.buffer


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_a_large_array_that_is_filled_again_is_refused(kind):
    buffer = kind(np.zeros((640, 640, 3), np.uint8))
    (batch,) = af.Loader(OneBuffer(buffer, refills=False), 4, af.RandomCrop(8))
    assert batch["valid"].all()
    with pytest.raises(BadSample, match="return a copy"):
        list(af.Loader(OneBuffer(buffer), 4, af.RandomCrop(8), on_error="skip"))
