import contextlib
import io
import json
import pickle

import numpy as np
import pycocotools.coco
import pycocotools.mask
import pytest
import torch

import augfuse as af
from augfuse.fields.sizes import LabelledSize, UnstatedSize
from augfuse.sources import Coco
from augfuse.sources.wrappers import fitted
from helpers import assert_close, assert_same_bytes
from loading.data import assert_same_batches, write_coco
from loading.labelled import (
    FLIP,
    SIZE,
    batches,
    png,
    released_fingerprint,
    turned_jpeg,
    write,
    write_coco_set,
)


@pytest.fixture
def coco(tmp_path):
    return write_coco_set(tmp_path)


def test_coco_gives_corners_and_dense_labels(coco):
    source = Coco(coco, coco.parent, keypoints=True)
    assert (source.classes, source.category_ids) == (["cat", "kite"], [7, 90])
    (batch,) = batches(source)
    assert [x.tolist() for x in batch["boxes"]] == [
        [[18, 3, 28, 8.5], [28, 0, 30, 2]],
        [],
        [[28, 0, 30, 2]],
    ]
    assert [x.tolist() for x in batch["box_labels"]] == [[0, 1], [], [0]]
    assert batch["image_id"].tolist() == [0, 10, 20]
    assert batch["image_size"].tolist() == [list(SIZE)] * 3
    assert batch["keypoints"][2][0, 1].tolist() == [25, 5, 2]  # the left one is now the right
    assert batch["keypoints_visible"][2].tolist() == [[False, True]]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: torch.utils.data.Subset(x, range(3))])
def test_cocos_masks_are_those_of_pycocotools(coco, wrap):
    (batch,) = batches(wrap(Coco(coco, coco.parent, masks=True, crowds=True)))
    with contextlib.redirect_stdout(io.StringIO()):
        reference = pycocotools.coco.COCO(coco)
    for image, masks in zip(batch["image_id"], batch["masks"], strict=True):
        expected = [reference.annToMask(each)[:, ::-1] for each in reference.imgToAnns[image]]
        np.testing.assert_array_equal(masks, np.reshape(expected, (-1, *SIZE)))
    assert batch["is_crowd"][0].tolist() == [False, False, True]


def test_coco_is_the_same_from_a_cache_a_copy_and_a_file_with_a_mark(coco, tmp_path):
    source = Coco(coco, coco.parent, keypoints=True, masks=True)
    recipe = [af.Resize((10, 15)), af.RandomAffine(30, p=1)]
    expected = batches(source, recipe)
    assert_same_batches(batches(pickle.loads(pickle.dumps(source)), recipe), expected)
    cached = batches(source, recipe, cache=tmp_path / "cache")
    assert_same_batches(
        [{k: x[k] for k in x if k != "image"} for x in cached],
        [{k: x[k] for k in x if k != "image"} for x in expected],
    )
    before = source.fingerprint()
    coco.write_text(coco.read_text(), "utf-8-sig", newline="\r\n")
    assert_same_batches(
        batches(Coco(coco, coco.parent, keypoints=True, masks=True), recipe), expected
    )
    assert Coco(coco, coco.parent, keypoints=True, masks=True).fingerprint() != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"height": 20', '"height": 21', "0.png: it is 30x20, but its labels are for 30x21"),
        ('"category_id": 90', '"category_id": 8', r"annotations\[1\]: its category_id"),
        ('"id": 10,', '"id": 0,', "more than one image with the id 0"),
        ("5.5", "-5.5", r"annotations\[0\]: its bbox has a negative"),
        ("5.5", '"wide"', r"annotations\[0\]: .*bbox\[3\]"),
        ('"width": 30', '"width" 30', "coco.json, line 7: it is not JSON"),
        ('"images"', '"pictures"', "not in COCO's format.*images"),
    ],
)
def test_a_fault_in_a_coco_file_is_named(coco, old, new, message):
    coco.write_text(coco.read_text().replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        batches(Coco(coco, coco.parent))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"size": SIZE, "counts": "12"}, "do not add up"),
        ({"size": SIZE, "counts": [1, 2]}, "do not add up"),
        ({"size": SIZE[::-1], "counts": [600]}, "has the size"),
        ({"size": SIZE, "counts": "o" * 20 + "0"}, "do not add up"),
        ({"size": SIZE, "counts": "é"}, "do not add up"),
        ([[0, 0, 200, 200] * 4000], "outline of its polygons"),
        ([[0, 0, 1e9, 0, 5, 5]], "in or near its image"),
        ([], "no segmentation"),
    ],
)
def test_a_broken_coco_mask_is_named(tmp_path, shape, message):
    path = write_coco(
        write(tmp_path, {"0.png": png()}) / "a.json", {"0.png": (SIZE, [{"segmentation": shape}])}
    )
    with pytest.raises(ValueError, match=rf"annotations\[0\]: .*{message}"):
        Coco(path, tmp_path, masks=True)[0]


def test_a_recipe_cannot_misread_a_sources_boxes(coco):
    with pytest.raises(ValueError, match='Coco gives its boxes as "xyxy"'):
        af.Loader(Coco(coco, coco.parent), 2, af.Compose([FLIP], box_format="xywh"))


SQUARE = {"bbox": [2, 4, 10, 8], "segmentation": [[2, 4, 12, 4, 12, 12, 2, 12]]}
PAINTED = {"iscrowd": 1, "segmentation": {"size": SIZE, "counts": [100, 50, 450]}}
BOX = [[2, 4, 12, 12]]


def made(root, *images, change=lambda file: None, **options):
    """Of images with these objects. `change` may edit the file's content."""
    write(root, {f"{i}.png": png(i) for i in range(len(images))})
    path = write_coco(root / "a.json", {f"{i}.png": (SIZE, x) for i, x in enumerate(images)})
    change(file := json.loads(path.read_text()))
    path.write_text(json.dumps(file))
    return Coco(path, root, **options)


def counts(source):
    return [len(sample["boxes"]) for sample in source]


def as_datumaros(file):
    file["licenses"] = [{"name": "", "id": 0, "url": ""}]


@pytest.mark.parametrize(
    ("images", "options", "expected"),
    [
        ([[PAINTED], [PAINTED] * 2], {}, [1, 2]),
        ([[PAINTED, PAINTED, SQUARE], [PAINTED], [SQUARE]], {}, [3, 1, 1]),
        ([[SQUARE] * 40 + [PAINTED | {"attributes": {"occluded": False}}]], {}, [41]),
        ([[SQUARE] * 40 + [PAINTED]], {"change": as_datumaros}, [41]),
        ([[SQUARE, PAINTED]], {"rle_crowds": False}, [2]),
        ([[SQUARE] * 40, [PAINTED]], {}, [40, 0]),
        ([[SQUARE, SQUARE, PAINTED]], {}, [2]),
        ([[PAINTED | {"iscrowd": 0}], [PAINTED] * 3], {}, [1, 0]),
        ([[PAINTED]], {"rle_crowds": True}, [0]),
        ([[{"iscrowd": 1}, PAINTED]], {"change": as_datumaros}, [1]),
        ([[SQUARE, SQUARE | {"ignore": 1}, SQUARE | {"ignore": False}]], {}, [2]),
    ],
)
def test_painted_masks_are_objects_and_crowds_are_not(tmp_path, images, options, expected):
    assert counts(made(tmp_path, *images, **options)) == expected
    kept = made(tmp_path, *images, crowds=True, **options)
    assert [int((~sample["is_crowd"]).sum()) for sample in kept] == expected


def test_crowds_that_the_file_does_not_settle_are_warned_of(tmp_path, caplog):
    made(tmp_path, [SQUARE] * 40 + [PAINTED])
    assert not caplog.text
    made(tmp_path, [SQUARE, PAINTED])
    assert "taken for crowds; pass rle_crowds=" in caplog.text


@pytest.mark.parametrize(
    ("objects", "stays"),
    [
        ([SQUARE] * 40 + [PAINTED], True),
        ([SQUARE | {"ignore": 0, "attributes": {"rotation": 0.0}}], True),
        ([PAINTED], False),
        ([SQUARE | {"ignore": 1}], False),
        ([{"attributes": {"rotation": 30.0}}], False),
    ],
)
def test_the_fingerprint_changes_only_with_the_samples(tmp_path, objects, stays):
    source, files = made(tmp_path, objects), [tmp_path / "a.json", tmp_path / "0.png"]
    assert (source.fingerprint() == released_fingerprint(source, files, (0, False, False))) == stays


@pytest.mark.parametrize("shape", [[], [[]], None, SQUARE["segmentation"][0]])
def test_a_rectangle_among_polygons_is_its_box(tmp_path, shape):
    first, second = made(tmp_path, [SQUARE, SQUARE | {"segmentation": shape}], masks=True)[0][
        "masks"
    ]
    assert first.sum() == 80 and first[4:12, 2:12].all()
    assert_same_bytes(second, first)


def test_cvats_turned_rectangle_is_turned(tmp_path):
    turned = {"bbox": [10, 8, 12, 4], "segmentation": [], "attributes": {"rotation": 90.0}}
    slanted = turned | {"attributes": {"rotation": 45.0}}
    sample = made(tmp_path, [turned, slanted, SQUARE], masks=True)[0]
    assert_close(sample["boxes"][0], [14, 4, 18, 16], 1e-5)
    assert sample["masks"][0].sum() == 48 and sample["masks"][0, 4:16, 14:18].all()
    assert sample["masks"][1, 13, 19] and not sample["masks"][1, 6, 19]  # clockwise


@pytest.mark.parametrize("density", [0, 0.01, 0.5, 1])
def test_compressed_runs_are_read_as_pycocotools_writes_them(tmp_path, rng, density):
    mask = np.asfortranarray(rng.random(SIZE) < density, np.uint8)
    runs = {"size": SIZE, "counts": pycocotools.mask.encode(mask)["counts"].decode()}
    np.testing.assert_array_equal(
        made(tmp_path, [{"segmentation": runs}], masks=True)[0]["masks"], [mask]
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda file: file["annotations"][0].update(area=float("nan"), score=-float("inf")),
        lambda file: file["annotations"][0].update(image_id="0", category_id="7", iscrowd=None),
        lambda file: file["annotations"][0].update(image_id=0.0, bbox=["2", "4", "10", "8"]),
        lambda file: file["images"][0].update(id="0", height="20", width=30.0),
        lambda file: file["categories"].append(file["categories"][0]),
        lambda file: file["images"].append(file["images"][0]),
        lambda file: file["annotations"][0].pop("bbox"),
        lambda file: file["annotations"][0].update(
            bbox=[], segmentation=[], keypoints=[2, 12, 1, 0, 0, 0, 12, 4, 2]
        ),
        lambda file: file["categories"][0].pop("name"),
        lambda file: file["annotations"].append({"image_id": 99}),
    ],
)
def test_a_harmless_oddity_changes_nothing(tmp_path, change):
    assert made(tmp_path, [SQUARE], change=change)[0]["boxes"].tolist() == BOX


def test_a_name_with_nan_in_it_is_left_alone(tmp_path):
    def change(file):
        file["categories"][1]["name"], file["info"] = 'a "NaN"', float("nan")

    assert made(tmp_path, [], change=change).classes == ['a "NaN"', "kite"]


def test_an_annotation_without_an_image_is_warned_of_unless_most_are(tmp_path, caplog):
    assert counts(made(tmp_path, [SQUARE, SQUARE | {"image_id": 5}])) == [1]
    assert "annotations[1]" in caplog.text
    with pytest.raises(ValueError, match="that of no image in the file"):
        made(tmp_path, [SQUARE | {"image_id": 5}])


@pytest.mark.parametrize(
    ("records", "odd"),
    [
        ("annotations", {"bbox": None, "segmentation": []}),
        ("annotations", {"bbox": [1, 2, 3, 4, 5]}),
        ("annotations", {"bbox": [1, 2, float("nan"), 4]}),
        ("annotations", {"bbox": [1, 2, 1e300, 4]}),
        ("annotations", {"category_id": 8}),
        ("annotations", {"segmentation": "round"}),
        ("annotations", {"segmentation": [[0, 0, "nan", 0, 5, 5]]}),
        ("images", {"file_name": None}),
        ("images", {"height": "tall"}),
    ],
)
def test_an_odd_record_costs_only_its_own_sample(tmp_path, records, odd):
    source = made(
        tmp_path, [SQUARE], [SQUARE], change=lambda x: x[records][0].update(odd), masks=True
    )
    with pytest.raises(ValueError, match=rf"a.json, {records}\[0\]: "):
        source[0]
    assert source[1]["boxes"].tolist() == BOX


@pytest.mark.parametrize("root", ["", "val2017"])
def test_lvis_names_its_images_by_their_address(tmp_path, root):
    image = {"id": 1, "coco_url": "http://images.example/val2017/a.png"}
    write(tmp_path, {"val2017/a.png": png(3), "a.json": json.dumps({"images": [image]})})
    assert Coco(tmp_path / "a.json", tmp_path / root)[0]["image"] == png(3)


@pytest.mark.parametrize(
    ("stated", "kind", "size"),
    [
        (SIZE, LabelledSize, SIZE),
        (SIZE[::-1], LabelledSize, SIZE[::-1]),
        ((0, 0), UnstatedSize, SIZE),
        ((None, None), UnstatedSize, SIZE),
    ],
)
def test_a_turned_image_may_state_either_size_or_none(tmp_path, stated, kind, size):
    path = write_coco(
        write(tmp_path, {"a.jpg": turned_jpeg()}) / "a.json", {"a.jpg": (stated, [SQUARE])}
    )
    sample = Coco(path, tmp_path, masks=True)[0]
    assert type(sample["image_size"]) is kind
    assert sample["image_size"] == sample["masks"].shape[1:] == size


def with_points(root, cat, kite=None):
    """Each category has these names, and one object."""

    def change(file):
        file["categories"][0]["keypoints"], file["categories"][1]["keypoints"] = kite, cat

    objects = [
        {"category_id": number, "keypoints": [3, 4, 2] * len(names or [])}
        for number, names in ((7, cat), (90, kite))
    ]
    return made(root, objects, change=change, keypoints=True)


@pytest.mark.parametrize(
    "sides",
    [
        "left_eye right_eye",
        "l_eye r_eye",
        "LeftEye RightEye",
        "eye_left eye_right",
        "L_Ear R_Ear",
        "LShoulder RShoulder",
        "lear rear",
        "rear.L rear.R",
        "TL TR",
        "LEFT-1 right_1",
    ],
)
def test_a_flip_swaps_what_is_named_left_and_right(tmp_path, sides):
    left, right = sides.split()
    source = with_points(tmp_path, [right, "lip", "left_alone", left])
    assert source.keypoint_flip == {"keypoints": [3, 1, 2, 0]}


def test_keypoints_need_no_names_and_may_be_missing(tmp_path):
    source = made(tmp_path, [{"keypoints": [7, 9, 2, float("nan"), None, 0]}, {}], keypoints=True)
    assert source[0]["keypoints"].tolist() == [[[7, 9, 2], [0, 0, 0]], [[0, 0, 0]] * 2]
    assert not source.keypoint_flip
    for mirror in (FLIP, af.Transpose(), af.RandomDihedral()):
        with pytest.raises(ValueError, match="does not name its keypoints"):
            fitted(af.Compose([mirror]), source)


def test_a_shorter_skeleton_is_padded(tmp_path):
    source = with_points(tmp_path, ["l_eye", "r_eye", "tail"], ["left", "right"])
    assert source.keypoint_flip == {"keypoints": [1, 0, 2]}
    assert source[0]["keypoints"][:, :, 2].tolist() == [[2, 2, 2], [2, 2, 0]]


def test_skeletons_that_disagree_refuse_only_a_flip(tmp_path):
    source = with_points(tmp_path, ["nose", "l_eye", "r_eye"], ["left", "right", "tail"])
    assert not source.keypoint_flip
    fitted(af.Compose([af.Resize(8)]), source)
    fitted(af.Compose([FLIP], keypoint_flip=[0, 1, 2]), source)
    with pytest.raises(ValueError, match="no one flip suits them all"):
        fitted(af.Compose([FLIP]), source)
