"""Recipes that cover each way in which steps fuse, or do not."""

import augfuse as af

FLIPS = [af.RandomHorizontalFlip(), af.RandomVerticalFlip()]
AFFINE = af.RandomAffine(25, (0.1, 0.2), (0.7, 1.3, 0.8, 1.2), (-15, 15, -10, 10), p=0.9)
SPLINE = af.RandomThinPlateSpline(0.25, p=0.9)
LATTICE = af.RandomThinPlateSpline(0.2, grid=(4, 6), padding_mode="reflection", p=0.9)
FILLED = af.RandomAffine(40, 0.2, padding_mode="fill", fill_value=1, p=1)
ROLL = af.RandomRoll(p=0.9)
GAMMA = af.RandomGamma((1.0, 1.6), (0.7, 1.2))
TONES = [af.RandomContrast(0.3, p=0.7), af.RandomBrightness(0.2, p=0.7), GAMMA]
CUTOUT = af.RandomCutout((1, 3), (0.1, 0.4), fill=1, p=0.9)

CHAINS = {
    "nothing": [],
    "flips-tone": [*FLIPS, *TONES],
    "tone-flips": [GAMMA, CUTOUT, *FLIPS, af.CenterCrop((30, 41)), CUTOUT],
    "one-warp": [*FLIPS, af.OneOf([AFFINE, SPLINE]), af.OneOf(TONES)],
    "warp-flips-crop": [SPLINE, *FLIPS, af.CenterCrop(33), *TONES],
    "spline-affine": [LATTICE, FILLED, CUTOUT],
    "affine-spline": [FILLED, *FLIPS, SPLINE],
    "two-splines": [SPLINE, LATTICE],
    "roll": [FLIPS[0], ROLL, FLIPS[1], GAMMA],
    "roll-warp": [FLIPS[0], ROLL, AFFINE],
    "warp-roll": [SPLINE, ROLL],
    "crop-warp": [af.CenterCrop((21, 30)), *FLIPS, FILLED],
    "pad": [GAMMA, af.CenterCrop((65, 40)), AFFINE],
    "tone-warp-tone": [*TONES, CUTOUT, AFFINE, GAMMA],
    "resize-crop": [af.Resize(40), af.CenterCrop(36), *FLIPS, GAMMA],
    "resize-warp": [af.Resize((31, 90)), *FLIPS, SPLINE, GAMMA],
    "warp-resize": [*FLIPS, AFFINE, af.Resize((20, 25))],
    "flip-resized-crop": [*FLIPS, af.RandomResizedCrop((24, 28), (0.3, 1)), CUTOUT],
    "nested": [
        af.Compose([af.OneOf([af.Compose([AFFINE, GAMMA]), af.OneOf(FLIPS)], [3, 1]), SPLINE])
    ],
}
