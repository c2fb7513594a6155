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

RELEASED_CHAINS = {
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
CHAINS = {
    **RELEASED_CHAINS,
    "padded-crop-warp": [af.RandomCrop((40, 80), 7, fill=1), *FLIPS, FILLED],
    "warp-reflected-crop": [AFFINE, af.RandomCrop(52, 9, padding_mode="reflect"), GAMMA],
    "pads": [af.Pad((3, 1, 0, 5), padding_mode="edge"), af.Pad(2, padding_mode="symmetric")],
    "random-size": [af.RandomResize(30, 80), *FLIPS, af.RandomCrop(45, pad_if_needed=True)],
    "resize-to-letterbox": [af.Letterbox((41, 40), fill=1), AFFINE],
    "turns": [af.RandomRotate90(0.9), FLIPS[0], AFFINE, af.CenterCrop(44)],
    "perspective": [FLIPS[0], af.RandomPerspective(0.4, 0.9), *FLIPS, af.CenterCrop(40), GAMMA],
    "elastic": [af.RandomElastic(13, 5, p=0.9), *FLIPS, af.CenterCrop((33, 50))],
    "elastic-warp": [af.RandomElastic(20, 7, padding_mode="reflection", p=1), AFFINE],
}

JITTER = af.ColorJitter(0.4, 0.4, 0.4, 0.2, p=0.9)
BLUR = af.GaussianBlur((5, 9), p=0.8)
# Between them, they hold each step that came after release 0.1.0.
NEWER = {
    name: af.Compose(steps, p=0.9 if name == "colour" else 1)
    for name, steps in {
        "colour": [JITTER, af.RandomHsv(), af.RandomGrayscale(), af.RandomInvert()],
        "levels": [af.RandomSolarize(99), af.RandomPosterize(3), af.Grayscale()],
        "statistics": [af.RandomAutocontrast(), af.RandomEqualize()],
        "filters": [BLUR, af.RandomAdjustSharpness(2), af.RandomLowResolution()],
        "noise": [af.GaussianNoise(), af.Normalize(0.5, 0.5), af.RandomErasing(value="random")],
        "sizes": [af.Pad(2, (1, 2, 3)), af.RandomResize(20, 30, "bicubic"), af.RandomCrop(19)],
        "warps": [
            af.RandomRotate90(),
            af.RandomPerspective(),
            af.RandomElastic(9, 3),
            af.Letterbox(16),
        ],
        "policies": [
            af.RandAugment(),
            af.TrivialAugmentWide(),
            af.RandAugment.from_timm("rand-m7"),
        ],
        "neighbours": [
            af.SomeOf([af.BoxBlur(), af.MedianBlur(), af.MotionBlur(), af.Defocus((1, 4))], 2),
            af.RandomOrder([af.Sharpen(p=0.5), af.Emboss(p=0.5)]),
        ],
        "tiles and blocks": [af.OneOf([af.CLAHE(tile_grid_size=2), af.JPEG((10, 95))])],
        "channels": [
            af.RandomHsvShift(),
            af.RandomChannelShift(0.1, 0.2),
            af.RandomChannelPermutation(0.5),
            af.ChannelDropout((1, 2)),
            af.RandomBrightnessContrast(brightness_by_max=False),
            af.MultiplicativeNoise(p=0.5),
            af.CoarseDropout(fill="random"),
        ],
        "more sizes": [
            af.Transpose(0.5),
            af.RandomScale((0.7, 1.4), "bicubic", antialias=False),
            af.OneOf([af.LongestMaxSize(30, antialias=False), af.SmallestMaxSize([20, 24])]),
            af.PadIfNeeded(multiple=8, position="random"),
            af.RandomSizedCrop((9, 16), 18),
            af.RandomDihedral(),
            af.Crop(1, 2, 15, 16),
        ],
        "more warps": [
            af.Affine(rotate=(-30, 30), shear=(-9, 9), resample="bicubic"),
            af.RandomRotation(20, "bilinear", padding_mode="mirror", p=0.5),
            af.OneOf([af.Perspective(), af.GridDistortion(3), af.OpticalDistortion(0.5)]),
            af.ElasticTransform(p=0.5),
        ],
        "more policies": [
            af.OneOf([af.AutoAugment("svhn"), af.AugMix()]),
            af.TimmOperations(["Rotate", "GaussianBlur"], [0.5, 0.5], [5, 5]),
        ],
        "mixing": [af.OneOf([af.MixUp(num_classes=2), af.CutMix(num_classes=2)])],
        "views": [af.Window(20, 200), af.Views([[af.RandomResizedCrop(9)], JITTER])],
    }.items()
}
REFUSE_MASKS = ("mixing", "more policies")
