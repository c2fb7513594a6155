"""16-bit scans that hold 12 bits, with masks that follow them.

python examples/scans_with_masks.py scans/ masks/     (PNG or DICOM, paired by name)
"""

import sys

import augfuse as af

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

source = af.sources.MaskFolder(sys.argv[1], sys.argv[2])
for batch in af.Loader(source, batch_size=4, recipe=recipe, channels=1):
    image, mask = batch["image"], batch["mask"]
    print(list(image.shape), f"{image.max():.2f}", list(mask.shape), mask.unique().tolist())
