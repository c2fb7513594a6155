"""16-bit scans that hold 12 bits, with masks that follow them.

python examples/scans_with_masks.py scans/ masks/     (PNG files with matching names)
"""

import sys
from pathlib import Path

import augfuse as af


class Scans:
    def __init__(self, scans: Path, masks: Path) -> None:
        self.pairs = [(path, masks / path.name) for path in sorted(scans.glob("*.png"))]

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: int) -> dict[str, bytes]:
        scan, mask = self.pairs[index]
        return {"image": scan.read_bytes(), "mask": mask.read_bytes()}


recipe = af.Compose(
    [
        af.Resize((256, 256)),
        af.RandomThinPlateSpline(scale=0.15, grid=(4, 4), p=0.8),
        af.RandomGamma(gamma=(0.7, 1.4)),
        af.Normalize(mean=0, std=1),
    ],
    max_value=4095,
    mask_fill=255,  # for the loss to ignore
)

if __name__ == "__main__":
    dataset = Scans(*map(Path, sys.argv[1:]))
    for batch in af.Loader(dataset, batch_size=4, recipe=recipe, channels=1, num_workers=2):
        image, mask = batch["image"], batch["mask"]
        print(list(image.shape), f"{image.max():.2f}", list(mask.shape), mask.unique().tolist())
