"""Draws docs/gallery.md, its pictures and the README's: python scripts/gallery.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

import augfuse as af
from augfuse.cli import overlays, slices
from augfuse.transforms.compose import as_recipe
from augfuse.transforms.output import OutputStep

DOCS, PHOTOS = Path(__file__).parents[1] / "docs", Path(af.__file__).with_name("photos")
SIDE, GAP, DRAWS = 150, 4, 4
EPOCH = 4  # in which a step of p=0.5 is drawn for two of the four
INTRODUCTION = """# Gallery

Each row has the input on the left, and then what the code above it made of it. A mask, a box and
two keypoints follow the steps that move pixels; they are model-labelled.
[Steps and presets](steps.md) explains each, and `scripts/gallery.py` draws this page.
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
    "Presets": [f"presets.{name}()" for name in af.presets.__all__ if name != "nnunet"],
    "Volumes": [
        "volumes.RandomRotation(30)",
        "volumes.RandomZoom((0.7, 1.4))",
        "volumes.RandomElastic(0.15, 40)",
        "volumes.RandomFlip()",
        "volumes.RandomRotate90()",
        "volumes.RandomPatch(40, foreground=0.5)",
        "volumes.CenterPatch((30, 60, 120))",
        "volumes.Resize(16)",
        "volumes.GaussianBlur((1, 3))",
        "volumes.RandomLowResolution((0.1, 0.3))",
        "volumes.ZScore(clip=(0.3, 0.7))",
        "presets.nnunet(64)",
    ],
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


def cover() -> Image.Image:
    """A cup and a spoon, each with its mask and box."""
    outlines = [
        "290 18 360 35 400 75 408 125 390 190 350 250 315 278 255 283 225 308 197 290 200 262 "
        "217 236 185 195 173 110 190 58 235 27",
        "398 70 415 66 425 77 400 165 384 235 405 275 392 310 362 326 335 314 326 282 338 255 "
        "370 235 390 185 408 120",
    ]
    shapes = [np.array(each.split(), np.float32).reshape(-1, 2) for each in outlines]
    boxes = np.array([[*shape.min(0), *shape.max(0)] for shape in shapes])
    sample = {"image": photo("coffee"), "boxes": boxes, "box_labels": np.arange(2)}
    sample["masks"] = af.PolygonMasks(shapes)
    warp = af.RandomAffine(
        40, translate=0.1, scale=(0.8, 1.3), padding_mode="fill", fill_value=114, p=1
    )
    recipe = af.Compose(
        [warp, af.RandomHorizontalFlip(), af.RandomHsv(0.03, 0.5, 0.3)], tight_boxes=True
    )
    draws = [af.Compose([])(sample), *(recipe(sample, ids=i, epoch=EPOCH) for i in range(3))]
    row = side_by_side([overlays.picture(each, (0, 255), 300) for each in draws], 300)
    return row.crop((0, 50, row.width - GAP, 250))


def phantom() -> dict[str, Any]:
    """A striped head with two classes in it."""
    z, y, x = np.mgrid[-1:1:64j, -1:1:96j, -1:1:80j]
    head = np.sqrt(z**2 + y**2 + x**2)
    mask = 1 * (np.sqrt(z**2 + (y + 0.3) ** 2 + x**2) < 0.25)
    mask[(abs(z - 0.2) < 0.3) & (abs(y - 0.15) < 0.2) & (abs(x - 0.15) < 0.25)] = 2
    stripes = 0.45 + 0.12 * (np.sign(np.sin(14 * x)) + np.sign(np.sin(14 * y)))
    return {"image": np.select([head < 0.8, head < 0.9], [stripes, 1])[None], "mask": mask}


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
    if step.program.takes_volumes:
        draws = (step(phantom(), ids=i, epoch=EPOCH) for i in range(DRAWS if step.is_random else 1))
        return side_by_side([slices.picture(each) for each in (phantom(), *draws)])
    if code.startswith(("presets", "AsTensor")):  # as they look before they are normalised
        step = as_recipe(step).changed(lambda each: None if isinstance(each, OutputStep) else each)
    sample = {"image": photo(OTHER_PHOTOS.get(code, "cat"))}
    sample |= labels_of_the_cat() if has_labels else {}
    samples = [sample, *results_of(step, sample)]
    whites = [1 if each["image"].dtype.kind == "f" else 255 for each in samples]
    return side_by_side(
        [overlays.picture(x, (0, white), SIDE) for x, white in zip(samples, whites, strict=True)]
    )


def side_by_side(pictures: list[Image.Image], side: int = SIDE) -> Image.Image:
    row = Image.new("RGB", (len(pictures) * (side + GAP), side), "white")
    for column, picture in enumerate(pictures):
        row.paste(ImageOps.pad(picture, (side, side), color="white"), (column * (side + GAP), 0))
    return row


def main() -> None:
    (DOCS / "gallery").mkdir(exist_ok=True)
    cover().save(DOCS / "preview.jpg", quality=88, optimize=True)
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
