"""Trains a small 3-D U-Net on generated scans, with our nnU-Net recipe and batchgeneratorsv2's.

Run it from the checkout, whose benchmarks hold the latter: python examples/train_volumes.py
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import augfuse as af

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks.volumes.peers import batchgenerators

SIDE, PATCH, BATCH, CLASSES = 40, 24, 2, 3


def scan(random: np.random.Generator) -> dict[str, Any]:
    """An organ with a darker lesion in it, in noise, and at a brightness of the scanner's own."""
    places = np.moveaxis(np.indices([SIDE] * 3), 0, -1) - random.uniform(15, 25, 3)
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
    organ = np.linalg.norm(places @ turn / random.uniform(8, 15, 3), axis=-1) < 1
    lesion = np.linalg.norm(places - random.uniform(-4, 4, 3), axis=-1) < random.uniform(3, 6)
    mask = (organ * (1 + lesion)).astype(np.uint8)
    image = np.take([0, 1, 0.45], mask) + random.normal(0, random.uniform(0.2, 0.5), mask.shape)
    return {"image": af.volumes.ZScore()(image[None]), "mask": mask}


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, 1), nn.BatchNorm3d(outputs), nn.LeakyReLU()
    )


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = block(1, 8)
        self.coarse = nn.Sequential(block(8, 16, 2), block(16, 16), nn.ConvTranspose3d(16, 8, 2, 2))
        self.head = nn.Sequential(block(16, 8), nn.Conv3d(8, CLASSES, 1))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.fine(images)
        return self.head(torch.cat([fine, self.coarse(fine)], 1))


def dice(chances: Tensor, masks: Tensor) -> Tensor:
    """The mean over the classes but the background."""
    truth, axes = nn.functional.one_hot(masks, CLASSES).movedim(-1, 1), (0, 2, 3, 4)
    return (2 * (chances * truth).sum(axes) / ((chances + truth).sum(axes) + 1e-6))[1:].mean()


def from_augfuse(cases: list[Any], seed: int) -> Iterator[tuple[Tensor, Tensor]]:
    recipe = af.presets.nnunet(PATCH, foreground=0)  # since the peer's patches ignore the mask too
    loader = af.Loader(
        cases, BATCH, recipe, shuffle=True, seed=seed, device="cpu", outputs=("image", "mask")
    )
    while True:
        yield from loader


def from_batchgenerators(cases: list[Any], seed: int) -> Iterator[tuple[Tensor, Tensor]]:
    transform = batchgenerators((PATCH,) * 3)
    np.random.seed(seed)
    while True:
        for pair in np.random.permutation(cases).reshape(-1, BATCH):
            drawn = [
                transform(
                    image=torch.tensor(x["image"]), segmentation=torch.tensor(x["mask"][None])
                )
                for x in pair
            ]
            yield (
                torch.stack([x["image"] for x in drawn]),
                torch.cat([x["segmentation"] for x in drawn]),
            )


def trained(batches: Iterator[tuple[Tensor, Tensor]], steps: int) -> nn.Module:
    model = UNet()
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, steps + 1)
    for _, (images, masks) in zip(range(steps), batches, strict=False):
        scores = model(images)
        loss = nn.functional.cross_entropy(scores, masks.long()) - dice(
            scores.softmax(1), masks.long()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    cases = list(map(scan, np.random.default_rng(0).spawn(24)))
    images, masks = (torch.tensor(np.stack([x[k] for x in cases[16:]])) for k in ("image", "mask"))
    for name, batches in {
        "augfuse": from_augfuse,
        "batchgeneratorsv2": from_batchgenerators,
    }.items():
        scores = []
        for seed in range(options.seeds):
            torch.manual_seed(seed)
            model = trained(batches(cases[:16], seed), options.steps)
            with torch.no_grad():
                found = nn.functional.one_hot(model(images).argmax(1), CLASSES).movedim(-1, 1)
            scores.append(float(dice(found, masks.long())))
        print(f"{name}: Dice {np.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})")


if __name__ == "__main__":
    main()
