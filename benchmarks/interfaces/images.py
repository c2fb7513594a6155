"""The presets for detection and segmentation, and each kind of object, from arrays."""

import functools
from collections.abc import Iterator
from typing import Any

import albumentations as a
import cv2
import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
from benchmarks.detection import scenes
from benchmarks.detection.opencv_yolo import SIDE, Yolo
from benchmarks.detection.peers import PEERS
from benchmarks.detection.scenes import Scene
from benchmarks.harness import Case, Contender
from benchmarks.inputs import on_each
from benchmarks.interfaces.fronts import in_each_front

SIZES, BATCH, DRAWS = ((203, 317), (1013, 1531)), 12, 8
OBJECTS = ("boxes", "box_labels")


def _case(
    name: str, recipe: af.Step, given: list[Scene], fields: tuple[str, ...], peers: dict[str, Any]
) -> Case:
    samples = [{field: scene[field] for field in ("image", *fields)} for scene in given]
    contenders = in_each_front(recipe, samples, "HWC")
    contenders |= {peer: Contender(run) for peer, run in peers.items()}
    height, width = given[0]["image"].shape[:2]
    return Case(f"arrays: {name}, {width}x{height}", BATCH, contenders, draws=DRAWS)


def _presets(given: list[Scene], size: scenes.Size) -> Iterator[Case]:
    by_hand = {"OpenCV": functools.partial(Yolo(False).on_batch, given)}
    by_hand["OpenCV"]()  # so that its three batches are all in use before it is timed
    yield _case("yolo", af.presets.yolo(), given, OBJECTS, by_hand)
    for name, peers in PEERS.items():
        runs = {peer: on_each(transform, given) for peer, transform in peers(size).items()}
        fields = ("mask",) if name == "ade20k" else OBJECTS
        yield _case(name, getattr(af.presets, name)(), given, fields, runs)


def _with_shapes(scene: Scene, size: scenes.Size) -> Scene:
    masks = np.zeros((len(scene["polygons"]), *size), np.uint8)
    for mask, ring in zip(masks, scene["polygons"], strict=True):
        cv2.fillPoly(mask, [ring.astype(np.int32)], 1)
    low, high = np.split(scene["boxes"], 2, 1)
    turned = np.c_[(low + high) / 2, high - low, np.full(len(low), 20)].astype(np.float32)
    return scene | {
        "masks": masks,
        "rotated_boxes": turned,
        "polygons": np.stack(scene["polygons"]),
    }


def _shapes(given: list[Scene], size: scenes.Size) -> Iterator[Case]:
    """Under a rotation and a resize. No peer moves polygons, or mixes objects."""
    steps = [af.RandomAffine(20, p=1), af.Resize((SIDE, SIDE))]
    recipe = af.Compose(steps, drop_hidden=True)
    moves_boxes = a.BboxParams("pascal_voc", ["classes"])
    chain = a.Compose([a.Rotate(20, p=1), a.Resize(SIDE, SIDE)], moves_boxes, seed=0)
    turn = v2.RandomRotation(20, v2.InterpolationMode.BILINEAR)
    vision = v2.Compose([turn, v2.Resize((SIDE, SIDE))])

    def with_masks(x: Scene) -> Any:
        return chain(image=x["image"], masks=x["masks"], bboxes=x["boxes"], classes=x["box_labels"])

    def with_turned_boxes(x: Scene) -> Any:
        boxes = tv_tensors.BoundingBoxes(x["rotated_boxes"], format="CXCYWHR", canvas_size=size)
        return vision(torch.from_numpy(x["image"]).permute(2, 0, 1), boxes)

    masks = (*OBJECTS, "masks")
    for name, own, fields, peers in (
        ("instance masks", recipe, masks, {"Albumentations": with_masks}),
        ("rotated boxes", recipe, ("rotated_boxes",), {"torchvision": with_turned_boxes}),
        ("polygons", recipe.changed(tight_boxes=True), (*OBJECTS, "polygons"), {}),
        ("MixUp of objects", recipe.changed(last=[af.MixUp()]), OBJECTS, {}),
        ("CopyPaste", recipe.changed(last=[af.CopyPaste()]), masks, {}),
    ):
        runs = {peer: on_each(call, given) for peer, call in peers.items()}
        yield _case(name, own, given, fields, runs)


def cases() -> Iterator[Case]:
    for size in SIZES:
        given = scenes.in_memory(BATCH, size)
        yield from _presets(given, size)
        yield from _shapes([_with_shapes(scene, size) for scene in given], size)
