"""Trains a small detector on generated shapes, with and without the mosaic, and prints COCO's AP.

Few images are trained on, so that augmentation matters.

python examples/train_detector.py
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

import augfuse as af

SIDE, STRIDE, BATCH = 96, 4, 16
KINDS = ("ellipse", "rectangle", "triangle")

parser = argparse.ArgumentParser()
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--epochs", type=int, default=100)
options = parser.parse_args()


def write_shapes(folder: Path, count: int, seed: int) -> Path:
    """Images of several sizes, and their COCO file."""
    folder.mkdir()
    rng, images, objects = np.random.default_rng(seed), [], []
    for index in range(count):
        width, height = rng.integers(100, 200, 2).tolist()
        image = Image.fromarray(rng.integers(110, size=(6, 6, 3), dtype=np.uint8))
        pen = ImageDraw.Draw(image := image.resize((width, height)))
        for _ in range(rng.integers(1, 4)):
            w, h = (rng.integers(22, 50) * rng.uniform(0.8, 1.25, 2)).astype(int).tolist()
            x, y, kind = rng.integers([width - w, height - h, len(KINDS)]).tolist()
            colour, right, bottom = tuple(rng.integers(130, 256, 3).tolist()), x + w - 1, y + h - 1
            if KINDS[kind] == "triangle":
                pen.polygon([(x, bottom), (right, bottom), (x + w // 2, y)], colour)
            else:
                getattr(pen, KINDS[kind])((x, y, right, bottom), colour)
            place = {"bbox": [x, y, w, h], "area": w * h, "iscrowd": 0}
            objects.append({"id": len(objects) + 1, "image_id": index, "category_id": kind} | place)
        image.save(folder / f"{index}.jpg", quality=90)
        images.append({"id": index, "file_name": f"{index}.jpg", "width": width, "height": height})
    categories = [{"id": index, "name": name} for index, name in enumerate(KINDS)]
    content = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    (folder / "coco.json").write_text(json.dumps(content))
    return folder / "coco.json"


def block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def new_detector() -> nn.Module:
    """Each cell scores the classes of an object whose centre it holds, and gives its box."""
    head = nn.Conv2d(32, len(KINDS) + 4, 1)
    nn.init.constant_(head.bias[: len(KINDS)], -4)
    return nn.Sequential(
        block(3, 16, 2), block(16, 32, 2), *(block(32, 32, dilation=x) for x in (1, 2, 2)), head
    )


def loss_of(output: Tensor, batch: dict[str, Any]) -> Tensor:
    rows = torch.repeat_interleave(torch.tensor([len(boxes) for boxes in batch["boxes"]]))
    boxes = torch.cat(batch["boxes"]) / STRIDE
    x, y = ((boxes[:, :2] + boxes[:, 2:]) / 2).long().T
    wanted = torch.zeros_like(output[:, : len(KINDS)])
    wanted[rows, torch.cat(batch["box_labels"]), y, x] = 1
    classes = sigmoid_focal_loss(output[:, : len(KINDS)], wanted, 0.5, reduction="sum")
    edges = output[rows, len(KINDS) :, y, x] - (boxes - torch.stack([x, y, x, y], 1))
    return (4 * classes + edges.abs().sum() / 4) / max(len(boxes), 1)


def detections_of(output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The boxes, scores and classes of each image's ten highest peaks."""
    scores, classes = output[:, : len(KINDS)].sigmoid().max(1)
    peaks = scores * (scores == nn.functional.max_pool2d(scores, 3, 1, 1))
    best, cells = peaks.flatten(1).topk(10)
    rows, y, x = torch.arange(len(output))[:, None], *torch.unravel_index(cells, scores.shape[1:])
    boxes = (output[rows, len(KINDS) :, y, x] + torch.stack([x, y, x, y], -1)) * STRIDE
    boxes[..., 2:] = boxes[..., 2:].maximum(boxes[..., :2])
    return boxes, best, classes[rows, y, x]


@torch.no_grad()
def average_precision(model: nn.Module, recipe: af.Compose, path: Path) -> float:
    source, results = af.sources.Coco(path, path.parent), []
    for batch in af.Loader(source, BATCH, recipe, device="cpu"):
        boxes, scores, classes = detections_of(model(batch["image"]))
        back = recipe.invert(batch["image_size"], boxes=list(boxes))["boxes"]
        for row, image in enumerate(batch["image_id"].tolist()):
            for (x0, y0, x1, y1), score, label in zip(
                back[row].tolist(), scores[row].tolist(), classes[row].tolist(), strict=True
            ):
                found = {"bbox": [x0, y0, x1 - x0, y1 - y0], "score": score}
                results.append(
                    found | {"image_id": image, "category_id": source.category_ids[label]}
                )
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(path)
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return 100 * float(evaluation.stats[0])


def trained(recipe: af.Compose, path: Path, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    model, source = new_detector(), af.sources.Coco(path, path.parent)
    loader = af.Loader(source, BATCH, recipe, shuffle=True, seed=seed, device="cpu")
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, options.epochs * len(loader))
    for _ in range(options.epochs):
        for batch in loader:
            optimizer.zero_grad()
            loss_of(model(batch["image"]), batch).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


with tempfile.TemporaryDirectory() as folder:
    training = write_shapes(Path(folder, "training"), 64, seed=0)
    testing = write_shapes(Path(folder, "testing"), 200, seed=1)
    for name, until in (("with the mosaic", options.epochs * 9 // 10), ("without it", 0)):
        recipe = af.presets.yolo(SIDE, mosaic_until=until)
        scores = [
            average_precision(trained(recipe, training, seed), recipe.for_evaluation(), testing)
            for seed in range(options.seeds)
        ]
        print(f"{name}: AP {np.mean(scores):.1f}, from {min(scores):.1f} to {max(scores):.1f}")
