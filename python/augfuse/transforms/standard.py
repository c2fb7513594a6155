from augfuse.transforms.compose import Compose, OneOf
from augfuse.transforms.geometry import RandomHorizontalFlip, RandomVerticalFlip
from augfuse.transforms.tone import RandomBrightness, RandomContrast, RandomGamma
from augfuse.transforms.warps import RandomAffine, RandomThinPlateSpline


def standard_recipe() -> Compose:
    """Flips, one warp and one change of tone: what the benchmarks time and `preview` shows."""
    affine = RandomAffine(degrees=20, translate=0.1, scale=(0.8, 1.2), shear=20, p=0.8)
    tones = [
        RandomGamma(gamma=(0.5, 1.5), gain=(0.5, 1.2), p=0.5),
        RandomContrast(contrast=(0.8, 1.2), p=0.5),
        RandomBrightness(brightness=(0.8, 1.2), p=0.5),
    ]
    return Compose(
        [
            RandomHorizontalFlip(p=0.5),
            RandomVerticalFlip(p=0.5),
            OneOf([affine, RandomThinPlateSpline(scale=0.25, p=0.8)]),
            OneOf(tones),
        ]
    )
