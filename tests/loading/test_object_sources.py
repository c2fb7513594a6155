"""Polygons, keypoints and rotated boxes from YOLO and COCO, and Pascal VOC."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from augfuse.cli import main
from detection.painting import assert_labels_land, inside, rows_of, scene
from helpers import assert_close
from loading.data import encode

FLIP = af.RandomHorizontalFlip(1)
BLANK = np.zeros((50, 100, 3), np.uint8)


def yolo_of(root, texts, description="", image=None):
    for folder in ("images/train", "labels/train"):
        (root / folder).mkdir(parents=True)
    for index, text in enumerate(texts):
        (root / f"images/train/{index}.jpg").write_bytes(image or encode(BLANK, "JPEG"))
        (root / f"labels/train/{index}.txt").write_text(text)
    (root / "data.yaml").write_text(f"train: images/train\nnames: [a, b]\n{description}")
    return root / "data.yaml"


def first_batch(source, *steps, **options):
    return next(iter(af.Loader(source, len(source), steps, framework="numpy", **options)))


def test_yolo_gives_polygons_and_masks(tmp_path):
    path = yolo_of(tmp_path, ["1 0.1 0.2 0.5 0.2 0.3 0.8\n0 0.5 0.5 0.2 0.4\n", ""])
    source = af.sources.Yolo(path, polygons=True, masks=True)
    rings = [[[10, 10], [50, 10], [30, 40]], [[40, 15], [60, 15], [60, 35], [40, 35]]]
    assert [ring.round(3).tolist() for ring in source[0]["polygons"]] == rings
    batch, masks = first_batch(source, FLIP), [inside([ring], (50, 100)) for ring in rings]
    assert np.array_equal(source[0]["masks"], masks)
    assert np.array_equal(batch["masks"][0][..., ::-1], masks)
    assert batch["masks"][1].shape == (0, 50, 100) and batch["polygons"][1] == []
    assert_close(batch["polygons"][0][0], [[90, 10], [50, 10], [70, 40]], 1e-4)


def test_yolo_gives_rotated_boxes(tmp_path):
    path = yolo_of(tmp_path, ["0 0.1 0.4 0.2 0.2 0.4 0.6 0.3 0.8", "0 0.1 0.1 0.5 0.1 0.3 0.3"])
    source = af.sources.Yolo(path, rotated_boxes=True)
    assert_close(source[0]["rotated_boxes"], [[[10, 20], [20, 10], [40, 30], [30, 40]]], 1e-4)
    with pytest.raises(ValueError, match="line 1: a rotated box must have four corners"):
        source[1]


@pytest.mark.parametrize(
    ("shape", "points"),
    [("[3, 3]", "0.5 0.5 2 0.4 0.3 1 0 0 0"), ("[3, 2]", "0.5 0.5 0.4 0.3 0 0")],
)
def test_yolo_gives_keypoints_and_follows_flip_idx(tmp_path, shape, points):
    description = f"kpt_shape: {shape}\nflip_idx: [0, 2, 1]"
    source = af.sources.Yolo(
        yolo_of(tmp_path, [f"0 0.5 0.5 0.6 0.6 {points}", ""], description), keypoints=True
    )
    assert_close(source[0]["keypoints"][0, :, :2], [[49.5, 24.5], [39.5, 14.5], [0, 0]], 1e-4)
    batch = first_batch(source, FLIP)
    assert_close(batch["keypoints"][0][0, [0, 2], :2], [[49.5, 24.5], [59.5, 14.5]], 1e-4)
    assert batch["keypoints_visible"][0].tolist() == [[True, False, True]]
    assert batch["keypoints"][1].shape == (0, 3, 3)


def test_yolo_refuses_a_flip_if_it_cannot_tell_left_from_right(tmp_path):
    source = af.sources.Yolo(
        yolo_of(tmp_path, ["0 0.5 0.5 0.6 0.6 0.5 0.5 2 0.4 0.3 2"]), keypoints=True
    )
    assert source[0]["keypoints"].shape == (1, 2, 3)
    with pytest.raises(ValueError, match="flip_idx"):
        af.Loader(source, 1, FLIP)


def test_yolos_shares_fit_a_file_that_is_left_as_stored(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    path = yolo_of(tmp_path, ["0 0.1 0.2 0.5 0.2 0.3 0.8"], image=encode(BLANK, "JPEG", exif=exif))
    batch = first_batch(af.sources.Yolo(path, polygons=True, masks=True), exif="ignore")
    ring = [[10, 10], [50, 10], [30, 40]]
    assert_close(batch["polygons"][0][0], ring, 1e-4)
    assert np.array_equal(batch["masks"][0][0], inside([ring], (50, 100)))


def coco_of(root, runs=False):
    from pycocotools import mask as tools

    images, annotations = [], []
    for index, given in enumerate(map(scene, range(8))):
        (root / f"{index}.png").write_bytes(encode(given["image"]))
        height, width = given["mask"].shape
        images.append({"id": index, "file_name": f"{index}.png", "height": height, "width": width})
        for box, number, rings, mask in zip(
            *(given[x] for x in ("boxes", "box_labels", "polygons", "masks")), strict=True
        ):
            shape = [ring.ravel().tolist() for ring in rings]
            if runs and number % 2:
                shape = tools.encode(np.asfortranarray(mask))
                shape["counts"] = shape["counts"].decode()
            bbox = [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()]
            annotations.append(
                {"image_id": index, "category_id": int(number), "bbox": bbox, "segmentation": shape}
            )
    content = {
        "images": images,
        "annotations": annotations,
        "categories": [{"id": x} for x in range(80)],
    }
    (root / "coco.json").write_text(json.dumps(content))
    return root / "coco.json", root


MOSAIC = af.Compose([af.Mosaic(100), af.RandomAffine(20), af.CenterCrop(120)], drop_hidden=True)


@pytest.mark.parametrize("runs", [False, True])
def test_cocos_objects_land_through_a_mosaic_also_from_a_cache(tmp_path, runs):
    source = af.sources.Coco(*coco_of(tmp_path, runs), polygons=True, masks=True, crowds=True)
    assert isinstance(source[3]["masks"], np.ndarray)
    assert isinstance(source.for_recipe(MOSAIC)[3]["masks"], np.ndarray) == runs
    batch = first_batch(source, MOSAIC)
    for sample in rows_of(batch):
        assert_labels_land(sample)
        assert len(sample["is_crowd"]) == len(sample["boxes"])
    np.testing.assert_equal(first_batch(source, MOSAIC, cache=tmp_path / "cache"), batch)
    np.testing.assert_equal(first_batch(torch.utils.data.Subset(source, range(8)), MOSAIC), batch)


def test_the_rings_of_run_lengths_cover_just_their_pixels(tmp_path):
    sample = af.sources.Coco(*coco_of(tmp_path, runs=True), polygons=True, masks=True)[4]
    for row in (0, 2):
        assert np.array_equal(
            inside(sample["polygons"][row], sample["image_size"]), sample["masks"][row]
        )


def box(*edges):
    names = ("xmin", "ymin", "xmax", "ymax")
    return (
        f"<bndbox>{''.join(f'<{x}>{y}</{x}>' for x, y in zip(names, edges, strict=True))}</bndbox>"
    )


def xml_of(*objects, size=(100, 50)):
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>"
    inner = "".join(f"\n\t<object>{each}</object>" for each in objects)
    return f"<annotation>\n\t<filename>other.jpg</filename>{stated}{inner}\n</annotation>"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


PERSON = f"<name>person</name><part><name>head</name>{box(20, 5, 30, 9)}</part>{box(1, 5, 100, 40)}"
HARD = f"<name>cat</name><difficult>1</difficult>{box(11, 11, 20, 20)}"


def test_voc_reads_the_devkits_layout(tmp_path):
    files = {f"JPEGImages/{name}.jpg": encode(BLANK, "JPEG") for name in "abc"}
    files |= {"Annotations/a.xml": xml_of(HARD, PERSON), "Annotations/b.xml": xml_of()}
    files |= {"Annotations/c.xml": xml_of(PERSON.replace("person", "bird"))}
    files |= {"ImageSets/Main/val.txt": "b\r\na\r\n", "SegmentationClass/a.png": encode(BLANK)}
    source = af.sources.Voc(write(tmp_path, files), split="val")
    assert (len(source), source.classes) == (2, ["bird", "cat", "person"])
    assert source[0]["boxes"].shape == (0, 4)
    assert source[1]["boxes"].tolist() == [[0, 4, 100, 40]] and source[1][
        "box_labels"
    ].tolist() == [2]
    crop = af.Compose([af.CenterCrop(50)], drop_hidden=True)
    batch = first_batch(af.sources.Voc(tmp_path, difficult=True), crop)
    assert batch["is_difficult"][0].tolist() == [False] and batch["box_labels"][0].tolist() == [2]
    assert main(["check", str(tmp_path)]) == 0


ROTATION = (
    "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (xml_of(f"<name>猫</name>{box(11, 6, 30, 20)}"), [10, 5, 30, 20]),
        ("\ufeff" + xml_of(f"<name> 猫\n</name>{box(0, 6, 30, 20)}", size=(0, 0)), [0, 5, 30, 20]),
        (
            '\n<?xml version="1.0" ?>' + xml_of(f"<name>猫</name>{box(10.5, 5.0, 30.0, 20.25)}"),
            [10.5, 5, 30, 20.25],
        ),
        (xml_of(f"<name>猫</name>{box(10.0, 20.0, 30.0, 30.0)}{ROTATION}"), [15, 15, 25, 35]),
        (xml_of(f"<name>猫</name>{box(11, 6, 30, 20)}").encode("utf-16"), [10, 5, 30, 20]),
    ],
    ids=["labelImg", "no size", "CVAT", "CVAT, turned", "UTF-16"],
)
def test_voc_reads_what_labelling_tools_write(tmp_path, content, expected):
    source = af.sources.Voc(write(tmp_path, {"1.JPG": encode(BLANK, "JPEG"), "1.xml": content}))
    assert source.classes == ["猫"]
    assert_close(first_batch(source)["boxes"][0], [expected], 1e-5)


LAUGHS = "".join(f'<!ENTITY e{i} "{f"&e{i - 1};" * 10}">' for i in range(1, 12))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (xml_of(PERSON)[:-9], "is not XML"),
        (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><annotation>&e11;</annotation>', "is not XML"),
        ("<annotations/>", "not in Pascal VOC's format"),
        (xml_of(PERSON, "<name>cat</name>"), "object 2: its bndbox/xmin must be a number"),
        (xml_of(f"<name>person</name>{box(9, 9, 2, 20)}"), "ends before it starts"),
        (xml_of(PERSON.replace("person", "dog")), "'dog', which is not among the classes"),
        (xml_of(PERSON, size=(200, 100)), "its labels are for 200x100"),
    ],
    ids=range(7),
)
def test_a_bad_voc_file_is_a_bad_sample(tmp_path, content, message):
    files = {
        "1.png": encode(BLANK),
        "1.xml": xml_of(PERSON),
        "2.png": encode(BLANK),
        "2.xml": content,
    }
    source = af.sources.Voc(write(tmp_path, files), classes=["person"])
    loader = af.Loader(source, 2, FLIP, framework="numpy", on_error="skip")
    list(loader)
    assert list(loader.skipped) == [1] and message in loader.skipped[1]


@pytest.mark.parametrize("preset", ["yolo", "ssd", "detr", "ade20k"])
def test_preview_shows_the_new_presets(tmp_path, preset):
    path, _ = coco_of(tmp_path)
    sources = [[tmp_path / "3.png"]] + [[path, "--with", "polygons", "masks"]] * (
        preset != "ade20k"
    )
    for source in sources:
        output = tmp_path / "sheet.jpg"
        arguments = ["preview", *source, "--preset", preset, "--count", 4, "--output", output]
        assert main(list(map(str, arguments))) == 0 and np.asarray(Image.open(output)).std() > 20


def test_splits_side_by_side_number_their_classes_alike(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
    for split, names in (("train", ["cat", "dog"]), ("valid", ["dog"])):
        (tmp_path / split).mkdir()
        (tmp_path / split / "1.png").write_bytes(encode(np.zeros((12, 16, 3), np.uint8)))
        objects = "".join(f"<object><name>{name}</name>{box}</object>" for name in names)
        (tmp_path / split / "1.xml").write_text(f"<annotation>{objects}</annotation>")
    for source in (af.sources.Voc(tmp_path / "valid"), af.sources.Voc(tmp_path, split="valid")):
        assert source.classes == ["cat", "dog"] and source[0]["box_labels"].tolist() == [1]
    (tmp_path / "valid" / "labelmap.txt").write_text("# label\nbackground:0,0,0::\nant:9,9,9::\n")
    assert af.sources.Voc(tmp_path / "valid").classes == ["ant", "cat", "dog"]
