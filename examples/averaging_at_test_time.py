"""Test-time augmentation: averages a network's maps over flipped and turned copies of a photo.

python examples/averaging_at_test_time.py photo.jpg
"""

import sys

import torch
from torchvision.io import decode_image

import augfuse as af

COPIES = 8


def network(images: torch.Tensor) -> torch.Tensor:
    """Stands in for yours: it scores the bright pixels, with errors of its own each time."""
    brightness = images.mean(1, keepdim=True)
    return brightness + 0.3 * torch.randn_like(brightness)


recipe = af.Compose(
    [af.RandomHorizontalFlip(), af.RandomAffine(15, scale=(0.9, 1.1)), af.Normalize(0.5, 0.5)]
)
photo, ids = decode_image(sys.argv[1], "RGB"), list(range(COPIES))
scores = network(recipe(photo.expand(COPIES, -1, -1, -1), ids=ids, epoch=0))

back = recipe.invert(photo.shape[-2:], map=scores, ids=ids, epoch=0)
votes = back["covered"].sum(0)  # a turned copy does not see the corners
mean = back["map"].sum(0)[0] / votes.clamp(min=1)

truth = photo.float().mean(0) > 127.5
for name, answer in (("one copy", back["map"][0, 0]), (f"{COPIES} copies", mean)):
    print(f"{name}: {((answer > 0) == truth).float().mean():.1%} of pixels right")
