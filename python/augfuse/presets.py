"""Well-known training recipes, for images of any type. Copy one to change it."""

from collections.abc import Sequence

from augfuse import transforms as t
from augfuse import volumes as v

__all__ = [
    "ade20k",
    "deit",
    "detection",
    "detr",
    "dino",
    "face",
    "imagenet",
    "large_scale_jitter",
    "mammography",
    "nnunet",
    "rtdetr",
    "segmentation",
    "ssd",
    "three_augment",
    "trivial_augment",
    "yolo",
]

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _normalize() -> t.Normalize:
    return t.Normalize(IMAGENET_MEAN, IMAGENET_STD)


def _mixing(num_classes: int | None) -> list[t.Step]:
    if num_classes is None:
        return []
    return [
        t.OneOf([t.MixUp(alpha=0.8, num_classes=num_classes), t.CutMix(num_classes=num_classes)])
    ]


def imagenet(size: int = 224) -> t.Compose:
    """The Inception crop and a flip, as in torchvision's first ResNet recipe."""
    return t.Compose([t.RandomResizedCrop(size), t.RandomHorizontalFlip(), _normalize()])


def trivial_augment(size: int = 224) -> t.Compose:
    """TrivialAugment (Müller and Hutter, 2021) and erasing, as in torchvision's second recipe.

    That recipe also mixes its batches, and trains at 176 pixels.
    """
    return t.Compose(
        [
            t.RandomResizedCrop(size),
            t.RandomHorizontalFlip(),
            t.TrivialAugmentWide(interpolation="bilinear"),
            _normalize(),
            t.RandomErasing(p=0.1),
        ]
    )


def deit(size: int = 224, num_classes: int | None = None) -> t.Compose:
    """DeiT (Touvron et al., 2021), as timm builds it. With `num_classes` it also mixes the batch.

    The policy's warps are bilinear, not bicubic. Each sample draws its own mixing, and labels are
    not smoothed; give the loss `label_smoothing=0.1`.
    """
    return t.Compose(
        [
            t.RandomResizedCrop(size, interpolation="bicubic"),
            t.RandomHorizontalFlip(),
            t.RandAugment.from_timm("rand-m9-mstd0.5-inc1", fill=(124, 116, 104)),
            _normalize(),
            t.RandomErasing(p=0.25, scale=(0.02, 1 / 3), value="random"),
            *_mixing(num_classes),
        ],
        units=255,
    )


def three_augment(size: int = 224, num_classes: int | None = None) -> t.Compose:
    """3-Augment of DeiT III (Touvron et al., 2022). With `num_classes` it also mixes the batch.

    The blur is a true Gaussian, where Pillow's is made of box filters.
    """
    return t.Compose(
        [
            t.RandomResizedCrop(size, interpolation="bicubic"),
            t.RandomHorizontalFlip(),
            t.OneOf([t.RandomGrayscale(p=1), t.RandomSolarize(128, p=1), t.GaussianBlur(13)]),
            t.ColorJitter(0.3, 0.3, 0.3),
            _normalize(),
            *_mixing(num_classes),
        ],
        units=255,
    )


def dino(large: int = 224, small: int = 96, small_views: int = 8) -> t.Compose:
    """Multi-crop of DINO (Caron et al., 2021): a list of two large views and then the small ones.

    The blur is a true Gaussian, where Pillow's is made of box filters.
    """

    def view(size: int, scale: tuple[float, float], blur: float, solarize: float = 0) -> t.Compose:
        return t.Compose(
            [
                t.RandomResizedCrop(size, scale, interpolation="bicubic"),
                t.RandomHorizontalFlip(),
                t.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
                t.RandomGrayscale(p=0.2),
                t.GaussianBlur(13, p=blur),
                t.RandomSolarize(128, p=solarize),
            ]
        )

    views = [view(large, (0.4, 1), blur=1), view(large, (0.4, 1), blur=0.1, solarize=0.2)]
    views += [view(small, (0.05, 0.4), blur=0.5)] * small_views
    return t.Compose([t.Views(views), _normalize()], units=255)


def segmentation(size: int = 480, base: int = 520, ignored_class: int = 255) -> t.Compose:
    """torchvision's segmentation recipe: half to twice `base`, a flip and a crop.

    A small image is padded on any side, where that recipe pads the right and the bottom.
    """
    return t.Compose(
        [
            t.RandomResize(base // 2, 2 * base + 1),
            t.RandomHorizontalFlip(),
            t.RandomCrop(size, pad_if_needed=True),
            _normalize(),
        ],
        mask_fill=ignored_class,
    )


def detection(size: int | Sequence[int] = 640) -> t.Compose:
    """A letterbox, a zoom and shift, HSV and a flip, with YOLOv5's published strengths.

    It is `yolo` without the mosaic, and keeps every row: a box is only flagged as hidden if less
    than a tenth of it, or two pixels of a side, is left. The result runs from 0 to 1.
    """
    return t.Compose(
        [
            t.Letterbox(size, fill=114),
            t.RandomAffine(0, 0.1, (0.5, 1.5), padding_mode="fill", fill_value=114, p=1),
            t.RandomHsv(hue=0.015, saturation=0.7, value=0.4),
            t.RandomHorizontalFlip(),
            t.Normalize(0, 1),
        ],
        units=255,
        min_visibility=0.1,
        min_size=2,
    )


def _until(epoch: int | None, steps: list[t.Step]) -> t.Compose:
    return t.Compose(steps, epochs=None if epoch is None else (0, epoch))


def yolo(size: int = 640, mosaic_until: int | None = None) -> t.Compose:
    """The recipe of YOLOv5 and its successors: a mosaic, a zoom and shift, HSV and a flip.

    They train their last 10 epochs without the mosaic; `mosaic_until` is the first of those. The
    hue is added to, where YOLOv5 multiplies it. The result runs from 0 to 1. An object is dropped
    if less than a tenth of it, or two pixels of a side, is left. In evaluation it is a letterbox.
    """
    return t.Compose(
        [
            _until(mosaic_until, [t.Mosaic(size, fill=114)]),
            # A tenth of `size` is a twentieth of the canvas.
            t.RandomAffine(0, 0.05, (0.5, 1.5), padding_mode="fill", fill_value=114, p=1),
            t.CenterCrop(size),
            t.RandomHsv(hue=0.015, saturation=0.7, value=0.4),
            t.RandomHorizontalFlip(),
            t.Normalize(0, 1),
        ],
        units=255,
        min_visibility=0.1,
        min_size=2,
        drop_hidden=True,
    )


def rtdetr(size: int = 640, strong_until: int | None = None) -> t.Compose:
    """RT-DETR (Zhao et al., 2024): SSD's three steps, a flip and a resize to a square.

    The first three stop at the epoch `strong_until`, which the authors put just before the end.
    The result runs from 0 to 1.
    """
    strong = [t.RandomPhotometricDistort(), t.RandomZoomOut(), t.RandomIoUCrop(p=0.8)]
    return t.Compose(
        [
            _until(strong_until, strong),
            t.RandomHorizontalFlip(),
            t.Resize((size, size)),
            t.Normalize(0, 1),
        ],
        drop_hidden=True,
    )


def ssd(size: int = 300) -> t.Compose:
    """SSD (Liu et al., 2016), as torchvision trains it. The result runs from 0 to 1, since
    torchvision's detectors normalise for themselves."""
    return t.Compose(
        [
            t.RandomPhotometricDistort(),
            t.RandomZoomOut(fill=(123, 117, 104)),
            t.RandomIoUCrop(),
            t.RandomHorizontalFlip(),
            t.Resize((size, size)),
            t.Normalize(0, 1),
        ],
        units=255,
        drop_hidden=True,
    )


def large_scale_jitter(size: int = 1024, copy_paste: float = 0.0) -> t.Compose:
    """A tenth to twice `size`, a crop and a flip (Ghiasi et al., 2021).

    copy_paste: the probability of pasting instances, as that paper goes on to do.

    A small image is padded on any side, where torchvision pads the right and the bottom. The result
    runs from 0 to 1.
    """
    return t.Compose(
        [
            t.ScaleJitter((size, size)),
            t.RandomCrop(size, pad_if_needed=True, fill=(123, 117, 104)),
            t.RandomHorizontalFlip(),
            t.Normalize(0, 1),
            *([t.CopyPaste(copy_paste)] if copy_paste else []),
        ],
        units=255,
        drop_hidden=True,
    )


def detr() -> t.Compose:
    """DETR (Carion et al., 2020): a flip, perhaps a crop, and a shorter side of 480 to 800.

    Each image has a size of its own, so give the loader `pad_to=32`, or take its lists.
    """
    crop = [t.RandomShortestSize((400, 500, 600)), t.RandomSizeCrop(384, 600)]
    return t.Compose(
        [
            t.RandomHorizontalFlip(),
            t.Compose(crop, p=0.5),
            t.RandomShortestSize(range(480, 801, 32), max_size=1333),
            _normalize(),
        ],
        drop_hidden=True,
    )


def ade20k(size: int = 512, ignored_class: int = 255) -> t.Compose:
    """mmsegmentation's recipe for ADE20K: half to twice 2048x512, a crop in which no class fills
    over three quarters, a flip and changes of colour.

    The colours change by torchvision's formulas, and a small image is padded on any side.
    """
    return t.Compose(
        [
            t.ScaleJitter((4 * size, size), (0.5, 2), either_way=True),
            t.RandomCrop(size, pad_if_needed=True, max_class_share=0.75),
            t.RandomHorizontalFlip(),
            t.RandomPhotometricDistort(swap_channels=False),
            _normalize(),
        ],
        mask_fill=ignored_class,
    )


def mammography(
    size: int | Sequence[int] = (1024, 512), max_value: float | None = None
) -> t.Compose:
    """Flips, a warp, a change of tone and cutout, for grey scans of any type.

    It follows no one paper, but what entries to the RSNA's 2023 screening challenge had in common.
    Give `max_value=4095` for 12-bit scans. The result runs from 0 to 1.
    """
    warps = [
        t.RandomAffine(20, translate=0.1, scale=(0.8, 1.2), shear=10, p=1),
        t.RandomElastic(spacing=128, magnitude=24, p=1),
    ]
    return t.Compose(
        [
            t.Resize((size, size) if isinstance(size, int) else size),
            t.RandomHorizontalFlip(),
            t.RandomVerticalFlip(),
            t.OneOf(warps, p=0.8),
            t.OneOf([t.RandomGamma((0.7, 1.5)), t.ColorJitter(0.2, 0.2)], p=0.5),
            t.RandomCutout((1, 6), (0.05, 0.15), p=0.2),
            t.Normalize(0, 1),
        ],
        max_value=max_value,
    )


def face(size: int = 112) -> t.Compose:
    """ArcFace's flip and scale from -1 to 1, with AdaFace's loss of resolution and colour jitter
    (Kim et al., 2022), for aligned faces.

    It leaves out AdaFace's blanking of the border, and always resizes bilinearly.
    """
    return t.Compose(
        [
            t.Resize((size, size)),
            t.RandomLowResolution((0.2, 1), p=0.2),
            t.ColorJitter(0.5, 0.5, 0.5, p=0.2),
            t.RandomHorizontalFlip(),
            t.Normalize(0.5, 0.5),
        ]
    )


def nnunet(patch: int | Sequence[int] = 128, foreground: float = 1 / 3) -> t.Compose:
    """nnU-Net's 3-D recipe (Isensee et al., 2021), for volumes that are already normalised.

    foreground: the share of patches that are centred on a class. With 0 it needs no mask.
    """
    gamma = {"balanced": True, "keep_statistics": True, "per_channel": True}
    return t.Compose(
        [
            v.RandomRotation(30, p=0.2),
            v.RandomZoom((0.7, 1.4), p=0.2, of_view=True),
            v.RandomPatch(patch, foreground),
            t.GaussianNoise(sigma=(0, 0.1), p=0.1),
            v.GaussianBlur((0.5, 1), p=0.2, per_channel=True, per_axis=True, channel_p=0.5),
            t.RandomContrast((0.75, 1.25), per_channel=True, p=0.15),
            t.RandomContrast((0.75, 1.25), about_mean=True, per_channel=True, p=0.15),
            v.RandomLowResolution((0.5, 1), p=0.25, per_channel=True, channel_p=0.5),
            t.RandomGamma((0.7, 1.5), on_negative=True, **gamma, p=0.1),
            t.RandomGamma((0.7, 1.5), **gamma, p=0.3),
            v.RandomFlip(),
        ]
    )
