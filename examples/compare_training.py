"""Trains one small network with our RandAugment, with torchvision's and with none.

The data are the UCI handwritten digits (Alpaydin and Kaynak, 1998) that scikit-learn ships. Only
300 are trained on, so that augmentation matters, and the other 1,497 are the test.

python examples/compare_training.py
"""

import argparse
from collections.abc import Callable

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torchvision.transforms import v2

import augfuse as af

TRAINED, BATCH = 300, 30

parser = argparse.ArgumentParser()
parser.add_argument("--seeds", type=int, default=5)
parser.add_argument("--epochs", type=int, default=60)
options = parser.parse_args()

digits = load_digits()
small = torch.tensor(digits.images * 255 / 16).round().byte()[:, None]
images, labels = af.Resize((24, 24))(small), torch.tensor(digits.target)


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())


def accuracy(augment: Callable[[Tensor], Tensor], seed: int) -> float:
    torch.manual_seed(seed)
    model = nn.Sequential(
        block(1, 16), block(16, 32), block(32, 64), nn.Flatten(), nn.Linear(576, 10)
    )
    optimizer = torch.optim.AdamW(model.parameters())
    steps = options.epochs * TRAINED // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, steps)
    for _ in range(options.epochs):
        for rows in torch.randperm(TRAINED).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(augment(images[rows]) / 255), labels[rows]).backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        guesses = model.eval()(images[TRAINED:] / 255).argmax(1)
    return 100 * (guesses == labels[TRAINED:]).float().mean().item()


theirs = v2.RandAugment()
policies: dict[str, Callable[[Tensor], Tensor]] = {
    "augfuse": af.RandAugment(),
    "torchvision": lambda batch: torch.stack([theirs(image) for image in batch]),
    "none": lambda batch: batch,
}
for name, augment in policies.items():
    scores = torch.tensor([accuracy(augment, seed) for seed in range(options.seeds)])
    print(f"{name}: {scores.mean():.1f} % right, from {scores.min():.1f} to {scores.max():.1f}")
