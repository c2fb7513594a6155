"""Draws docs/gallery.md and its pictures: python scripts/gallery.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import augfuse as af
from augfuse.cli import overlays
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import OutputStep

DOCS, PHOTOS = Path(__file__).parents[1] / "docs", Path(af.__file__).with_name("photos")
SIDE, GAP, DRAWS = 150, 4, 4
EPOCH = 4  # in which a step of p=0.5 is drawn for two of the four
INTRODUCTION = """# Gallery

Each row has the input on the left, and then what the code above it made of it. A mask, a box and
two keypoints follow the steps that move pixels. [Steps and presets](steps.md) explains each, and
`scripts/gallery.py` draws this page.
"""
SECTIONS = {
    "Size": [
        "Resize((120, 300))",
        "RandomResizedCrop(224)",
        "Compose([RandomResize(150, 500), CenterCrop(300)])",
        "Compose([RandomShortestSize((150, 250, 400)), CenterCrop(300)])",
        "Compose([ScaleJitter(400, (0.4, 2)), CenterCrop(300)])",
        "CenterCrop(200)",
        "Crop(40, 100, 200, 280)",
        "LongestMaxSize(60, antialias=False)",
        "SmallestMaxSize(60)",
        "Compose([RandomScale((0.5, 1.5)), CenterCrop(300)])",
        "RandomSizedCrop((120, 280), 224)",
        'PadIfNeeded(multiple=256, position="random", fill=114)',
        "RandomCrop(200)",
        "RandomSizeCrop(150, 400)",
        "RandomIoUCrop()",
        "RandomZoomOut(114, (1, 2), p=1)",
        'Pad(70, padding_mode="reflect")',
        "Letterbox(320, fill=114)",
        "Mosaic(320, fill=114)",
    ],
    "Geometry": [
        "RandomHorizontalFlip()",
        "RandomVerticalFlip()",
        "Transpose()",
        "RandomDihedral()",
        'RandomRotation(40, "bilinear", expand=True)',
        'Affine(scale=(0.6, 1.3), shear=(-20, 20), padding_mode="mirror", p=1)',
        "Compose([RandomRotate90(p=1), Letterbox(320)])",
        "RandomAffine(25, translate=0.1, scale=(0.7, 1.2), p=1)",
        "RandomPerspective(0.5, p=1)",
        "Perspective((0.1, 0.2), p=1)",
        "GridDistortion(distort_limit=0.6, p=1)",
        "OpticalDistortion(1.5, p=1)",
        "ElasticTransform(900, 14)",
        "RandomThinPlateSpline(0.3, p=1)",
        "RandomElastic(spacing=50, magnitude=20, p=1)",
        "RandomRoll(0.15, p=1)",
    ],
    "Tone and colour": [
        "ColorJitter(0.5, 0.5, 0.5, 0.15)",
        "RandomPhotometricDistort()",
        "RandomHsv(0.05, 0.7, 0.4)",
        "RandomHsvShift(p=1)",
        "RandomChannelPermutation()",
        "RandomChannelShift(0.15, 0.2, p=1)",
        "ChannelDropout(p=1)",
        "RandomBrightnessContrast(0.3, 0.5, p=1)",
        "Grayscale()",
        "RandomGrayscale(p=0.5)",
        "RandomGamma((0.4, 2.2))",
        "RandomContrast(0.6)",
        "RandomBrightness(0.3)",
        "RandomInvert()",
        "RandomSolarize(150)",
        "RandomPosterize(2)",
        "RandomAutocontrast()",
        "RandomEqualize()",
        "Window(60, 160)",
    ],
    "Filters and noise": [
        "GaussianBlur(31, (1, 8))",
        "BoxBlur((5, 25))",
        "MedianBlur((7, 15))",
        "MotionBlur((15, 45))",
        "Defocus((4, 14))",
        "Sharpen((0.5, 1))",
        "Emboss((0.5, 1), (1, 3))",
        "CLAHE((2, 8))",
        "JPEG((2, 12))",
        "RandomAdjustSharpness(12)",
        "RandomLowResolution((0.04, 0.2), p=1)",
        "GaussianNoise(sigma=0.3)",
        "MultiplicativeNoise((0.1, 1.9))",
        'CoarseDropout((2, 6), fill="random_color", p=1)',
        "RandomErasing(p=1)",
        "RandomCutout((2, 6), p=1)",
    ],
    "Policies and mixing": [
        "RandAugment(magnitude=15)",
        'RandAugment.from_timm("rand-m9-mstd0.5-inc1")',
        "TrivialAugmentWide()",
        "AutoAugment()",
        "AugMix(8)",
        "TimmRandAugment(num_ops=3)",
        'TimmOperations(["Rotate", "Solarize"], [0.7, 0.5], [8, 5])',
        "MixUp(num_classes=5)",
        "CutMix(num_classes=5)",
        "CopyPaste(p=1)",
    ],
    "Output and structure": [
        "Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))",
        "GridSplit(2, 2)",
        "AsTensor()",
        "SomeOf([RandomInvert(p=1), GaussianBlur(31, 6), Grayscale(3)], 2)",
        "RandomOrder([RandomSolarize(150, p=1), RandomInvert(p=1)])",
        "OneOf([RandomInvert(p=1), GaussianBlur(31, 6)])",
        "Views([RandomResizedCrop(224, (0.5, 1))] * 2 + [RandomResizedCrop(96, (0.05, 0.2))] * 2)",
        "Lambda(lambda image, generator: image[..., generator.permutation(3)])",
    ],
    "Presets": [f"presets.{name}()" for name in af.presets.__all__],
}
WITH_OBJECTS = ("detection", "segmentation", "yolo", "rtdetr", "ssd", "large_scale_jitter", "detr")
LABELLED = ("Size", "Geometry", *(f"presets.{name}()" for name in (*WITH_OBJECTS, "ade20k")))
OTHER_PHOTOS = {"presets.face()": "astronaut", "presets.mammography()": "retina"}


def photo(name: str) -> Any:
    return np.asarray(Image.open(PHOTOS / f"{name}.jpg"))


def labels_of_the_cat() -> dict[str, Any]:
    mask = Image.new("L", (451, 300))
    ImageDraw.Draw(mask).polygon([(228, 226), (298, 226), (264, 270)], 1)
    eyes, box = [[172, 114], [318, 136]], [[125, 80, 355, 175]]
    return {"mask": np.asarray(mask), "keypoints": np.array([eyes]), "boxes": np.array(box)}


def results_of(step: Any, sample: dict[str, Any]) -> Iterator[dict[str, Any]]:
    names = ("coffee", "cat", "rocket", "cat", "astronaut")
    batch = np.stack([af.Resize((300, 451))(photo(name)) for name in names])
    who = {"ids": np.arange(5), "epoch": 1}
    if step.program.draws_mosaic:
        cat = labels_of_the_cat()
        none = {
            "mask": 0 * cat["mask"],
            "keypoints": np.zeros((0, 2, 2)),
            "boxes": np.zeros((0, 4)),
        }
        labels = {key: [cat[key] if name == "cat" else none[key] for name in names] for key in cat}
        result = step(list(batch), **labels, **who)
        yield from ({key: rows[row] for key, rows in result.items()} for row in range(DRAWS))
    elif step.program.pastes:
        oval = 150 + 130 * np.cos(np.linspace(0, 2 * np.pi, 30)[:, None] - (0, np.pi / 2))
        result = step(list(batch), polygons=[[oval * (1.2, 0.8) + (60, 0)]] * 5, **who)
        yield from ({"image": image} for image in result["image"][1:])
    elif step.program.mixes:
        yield from ({"image": image} for image in step(batch, np.arange(5), **who)[0][1:])
    elif step.program.grid:
        yield from ({"image": tile} for tile in step(sample["image"]))
    elif step.views:
        yield from step(sample, ids=0, epoch=0)[:DRAWS]
    else:
        yield from (step(sample, ids=i, epoch=EPOCH) for i in range(DRAWS if step.is_random else 1))


def row_of(code: str, has_labels: bool) -> Image.Image:
    step = eval(code, vars(af))
    if code.startswith(("presets", "AsTensor")):  # as they look before they are normalised
        step = as_recipe(step).changed(lambda each: None if isinstance(each, OutputStep) else each)
    sample = {"image": photo(OTHER_PHOTOS.get(code, "cat"))}
    sample |= labels_of_the_cat() if has_labels else {}
    samples = [sample, *results_of(step, sample)]
    row = Image.new("RGB", (len(samples) * (SIDE + GAP), SIDE), "white")
    for column, each in enumerate(samples):
        levels = (0, 1) if each["image"].dtype.kind == "f" else (0, 255)
        cell = ImageOps.pad(overlays.picture(each, levels, SIDE), (SIDE, SIDE), color="white")
        row.paste(cell, (column * (SIDE + GAP), 0))
    return row


def main() -> None:
    (DOCS / "gallery").mkdir(exist_ok=True)
    lines = [INTRODUCTION]
    for title, codes in SECTIONS.items():
        lines.append(f"## {title}\n")
        for code in codes:
            name = code.removeprefix("Compose([").partition("(")[0].replace(".", "-")
            row = row_of(code, title in LABELLED or code in LABELLED)
            row.save(DOCS / "gallery" / f"{name}.jpg", quality=80, optimize=True)
            lines.append(f"`{code}`\n\n![{name}](gallery/{name}.jpg)\n")
    (DOCS / "gallery.md").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
