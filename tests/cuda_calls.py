"""A call of every kernel, on a batch of tensors."""

import numpy as np
import torch

import augfuse as af
import augfuse.torch
from helpers import lattice

DST = lattice((70, 90), 4)
SRC = DST + 3 * np.sin(DST)
RECIPE = af.Compose([af.Resize((50, 61)), af.standard_recipe(), af.Normalize(0, 1, layout="CHW")])
PACKED = af.Compose([af.Resize((52, 60)), af.RandomAffine(20, padding_mode="border", p=1)])
COLOUR = af.Compose(
    [
        af.Resize((52, 60), "bicubic"),
        af.ColorJitter(0.2, 0.2, 0.2, 0.1),
        af.GaussianBlur(11, 2),
        af.RandomElastic(16, 3, padding_mode="border", p=1),
        af.RandomAutocontrast(1),
        af.GaussianNoise(),
    ]
)
IDS = torch.arange(4)
CALLS = {
    "gamma": lambda x: augfuse.torch.gamma(x, 0.7),
    "split": lambda x: augfuse.torch.grid_split(x, 3, 4)[5],
    "resize": lambda x: augfuse.torch.grid_split(x, size=(20, 21), stack=True),
    "spline": lambda x: augfuse.torch.thin_plate_spline(x, SRC, DST, border="replicate"),
    "packed": lambda x: PACKED(
        x.contiguous(memory_format=torch.channels_last), ids=IDS[: len(x)], epoch=0
    ),
    "recipe": lambda x: RECIPE(x, ids=torch.arange(len(x)), epoch=0),
    "colour": lambda x: COLOUR(x, ids=IDS[: len(x)], epoch=0),
    "packed colour": lambda x: COLOUR(
        x.contiguous(memory_format=torch.channels_last), ids=IDS[: len(x)], epoch=0
    ),
    "mix": lambda x: af.MixUp(num_classes=4)(x, IDS[: len(x)], ids=IDS[: len(x)], epoch=0)[0],
}
