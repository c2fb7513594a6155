import numpy as np
import pytest

import augfuse as af
from augfuse.loader import BadSample
from augfuse.sources import Coco, Yolo
from helpers import assert_close
from loading.data import write_coco
from loading.labelled import (
    BOXES,
    LINES,
    SIZE,
    batches,
    png,
    released_fingerprint,
    turned_jpeg,
    write,
)


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n"),
        "\n \n" + LINES.replace("\n", "\r").replace(" ", " \t"),
        "0.0 5e-1 .5 1.0 1\n\n2.000 0.25 0.5 0.1 0.2",
    ],
)
@pytest.mark.parametrize(
    "folders", [("images/train", "labels/train"), ("val/Images", "val/LABELS")]
)
def test_yolo_labels_as_people_save_them(tmp_path, text, folders):
    images, labels = folders
    files = {f"{images}/{name}": png() for name in ("a.PNG", "b.png", "c.png")}
    texts = {"A.TXT": text, "b.txt": "", "classes.txt": "\ufeffcat\r\ndog\r\nred kite\r\n"}
    write(tmp_path, files | {f"{labels}/{name}": content for name, content in texts.items()})
    source = Yolo(tmp_path / images)
    (batch,) = batches(source, [])
    assert source.classes == ["cat", "dog", "red kite"]
    assert [x.tolist() for x in batch["boxes"]] == [BOXES, [], []]
    assert [x.tolist() for x in batch["box_labels"]] == [[0, 2], [], []]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"0 15 10 30 20", "not in pixels"),
        (b"0 0,5 0,5 1 1", "five numbers"),
        (b"0 3 2 27 2 15 18", "polygon must be in shares"),
        (b"0 0.5 0.5 1 1 45", "no confidence"),
        (b"cat 0.5 0.5 1 1", "five numbers"),
        (b"3 0.5 0.5 1 1", "from 0 to 2"),
        (b"0.5 0.5 1 1 0", "whole number"),
        (b"0 nan 0.5 1 1", "shares"),
        ("0 0.5 0.5 1 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_in_yolo_labels_is_named_by_its_line(tmp_path, line, message):
    write(tmp_path, {"images/a.png": png(), "labels/a.txt": LINES.encode() + line})
    with pytest.raises(BadSample, match=f"a.txt, line 3: .*{message}"):
        batches(Yolo(tmp_path / "images", classes=["cat", "dog", "kite"]))


def test_yolo_does_not_take_a_wrong_folder_for_no_objects(tmp_path):
    write(tmp_path, {"images/a.png": png()})
    with pytest.raises(ValueError, match='no "labels" folder'):
        Yolo(tmp_path / "images")
    write(tmp_path, {"labels/b.txt": LINES})
    with pytest.raises(ValueError, match=r"no image under .* has a \.txt"):
        Yolo(tmp_path / "images")


def test_boxes_on_a_turned_photo_follow_exif(tmp_path):
    source = Yolo(write(tmp_path, {"a.jpg": turned_jpeg(), "a.txt": LINES}), tmp_path)
    assert batches(source, [], exif="apply")[0]["boxes"][0].tolist() == BOXES
    (stored,) = batches(source, [], exif="ignore")
    assert stored["boxes"][0].tolist() == [[0, 0, 20, 30], [4, 12, 6, 18]]

    coco = write_coco(tmp_path / "a.json", {"a.jpg": (SIZE, [{}])})
    with pytest.raises(BadSample, match=r"it is 20x30, but .* the other way up"):
        batches(Coco(coco, tmp_path), exif="ignore", on_error="skip")


def test_a_batchs_predictions_go_back_whatever_its_sizes_and_repeats(tmp_path):
    write(tmp_path, {"a.png": png(), "b.png": png(0, (40, 60)), "a.txt": LINES, "b.txt": LINES})
    recipe = [af.Letterbox(64), af.RandomHorizontalFlip()]
    loader = af.Loader(Yolo(tmp_path, tmp_path), 12, recipe, sampler=[0, 1] * 6, seed=5)
    (batch,) = loader
    who = {"ids": batch["id"], "epoch": 0, "view": batch["repeat"]}
    back = loader.recipe.invert(batch["image_size"], boxes=batch["boxes"], **who)
    assert len({tuple(boxes[1].tolist()) for boxes in batch["boxes"][::2]}) == 2
    assert_close(np.stack(back["boxes"]), [BOXES, np.multiply(BOXES, 2)] * 6, 1e-4)


TRIANGLE, TURNED = "1 0.2 0.1 0.8 0.1 0.5 0.9", "1 0.5 0.1 0.8 0.5 0.5 0.9 0.2 0.5"
PLAIN = "1 0.5 0.5 0.6 0.8"
BOX = [[6, 2, 24, 18]]  # of each of those
EITHER = PLAIN + " 0.4 0.4 0.7 0.6"  # a box with two keypoints, or a polygon
AS_POLYGON = [[12, 8, 21, 16]]


def made(root, *texts, others=(), **options):
    for index, text in enumerate(texts):
        write(root, {f"train/images/{index}.png": png(), f"train/labels/{index}.txt": text})
    return Yolo(write(root, dict(others)) / "train/images", **options)


@pytest.mark.parametrize(
    "line",
    [
        TRIANGLE,
        TURNED,
        *(f"{x} 0.93" for x in (PLAIN, TRIANGLE, TURNED)),
        PLAIN + " 0.1 0.1 2",
        PLAIN + " 0.5 0.5 1 0 0 0",
        PLAIN + " 0.5 0.5 2 0.9 0.9 2 0.71",
    ],
)
def test_each_kind_of_row_gives_its_box(tmp_path, line):
    sample = made(tmp_path, f"{line}\n{PLAIN}")[0]
    assert_close(sample["boxes"], BOX * 2, 1e-5)
    assert sample["box_labels"].tolist() == [1, 1]


def test_a_turned_box_may_overhang_its_image(tmp_path):
    assert_close(
        made(tmp_path, "0 0.5 -0.1 1.1 0.5 0.5 1.1 -0.1 0.5")[0]["boxes"], [[-3, -2, 33, 22]], 1e-5
    )


@pytest.mark.parametrize(
    ("more", "options", "expected"),
    [
        ([], {"rows": "poses"}, BOX),
        ([], {"rows": "polygons"}, AS_POLYGON),
        ([], {"others": {"data.yaml": "names: [a, b]\nkpt_shape: [2, 2]"}}, BOX),
        ([], {"others": {"data.yaml": "names: [a, b]"}}, AS_POLYGON),
        ([TRIANGLE], {}, AS_POLYGON),
    ],
)
def test_the_dataset_settles_a_row_that_fits_both_kinds(tmp_path, more, options, expected):
    assert_close(made(tmp_path, EITHER, *more, **options)[0]["boxes"], expected, 1e-5)


def test_rows_that_nothing_settles_are_refused(tmp_path):
    source = made(tmp_path, EITHER, EITHER, PLAIN + " 0.01 0.01 0.99 0.99", PLAIN)
    for index in range(3):
        with pytest.raises(ValueError, match=rf'{index}.txt, line 1: .*rows="poses".*kpt_shape'):
            source[index]
    assert_close(source[3]["boxes"], BOX, 1e-5)


def test_a_polygon_along_the_border_is_no_pose(tmp_path):
    assert made(tmp_path, "0 0 0 1 0 1 1 0 1")[0]["boxes"].tolist() == [[0, 0, 30, 20]]


def test_a_row_of_the_other_kind_is_not_misread(tmp_path):
    pose = PLAIN + " 0.5 0.5 2 0.6 0.6 2"
    assert_close(made(tmp_path / "a", pose, TRIANGLE, TURNED)[0]["boxes"], BOX, 1e-5)
    with pytest.raises(ValueError, match="it may be a polygon"):
        made(tmp_path / "b", TRIANGLE, pose, pose)[0]


def test_a_row_must_fit_the_stated_keypoints(tmp_path):
    source = made(tmp_path, TRIANGLE, others={"data.yaml": "names: [a, b]\nkpt_shape: [17, 3]"})
    with pytest.raises(ValueError, match="7 numbers, but kpt_shape asks for 56"):
        source[0]


@pytest.mark.parametrize(
    "others",
    [
        {"data.yaml": "train: ../train/images\nnc: 2\nnames: ['no', '007']\n"},
        {"pets.yml": "\ufeffnames:\r\n  1: 007\r\n  0: no\r\n", "run.yaml": "epochs: 3"},
        {"train/classes.txt": "no\n007\n"},
        {"obj.names": "no\r\n007", "coco.names": "person"},
        {"train/labels/classes.txt": "no\n007", "data.yaml": "names: [a, b]"},
    ],
)
def test_the_names_of_the_classes_are_found(tmp_path, others):
    assert made(tmp_path, PLAIN, others=others).classes == ["no", "007"]


def test_another_datasets_names_are_not_taken(tmp_path):
    write(
        tmp_path,
        {"data.yaml": "names: [a]", "pets/images/a.png": png(), "pets/labels/a.txt": PLAIN},
    )
    assert Yolo(tmp_path / "pets/images").classes == []


def test_names_that_were_found_leave_the_fingerprint(tmp_path):
    source = made(tmp_path, PLAIN, others={"data.yaml": "names: [a, b]"})
    files = [tmp_path / "train/images/0.png", tmp_path / "train/labels/0.txt"]
    assert source.fingerprint() == released_fingerprint(source, files, [])


@pytest.mark.parametrize(
    "entries",
    [
        "val: ../train/images",
        "valid: train/images",
        "path: train\nval: images",
        "path: /content/elsewhere\nval: train\\images",
        "val: [list.txt]",
    ],
)
def test_a_description_leads_to_its_split(tmp_path, entries):
    others = {"data.yaml": f"{entries}\ntest:\nnames: [a, b]", "list.txt": "train/images/0.png"}
    made(tmp_path / "set", PLAIN, others=others)
    source = Yolo(tmp_path / "set/data.yaml", split="val")
    assert (len(source), source.classes) == (1, ["a", "b"])
    assert_close(source[0]["boxes"], BOX, 1e-5)
    with pytest.raises(ValueError, match=r"data\.yaml has no split 'test'"):
        Yolo(tmp_path / "set/data.yaml", split="test")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: [", "not YAML"),
        ("train: nowhere", "there is no .*nowhere"),
        ("names: {1000000000: a}", "the classes' numbers"),
        ("a: &a [x, x]\nnames: [*a, *a]", "plain list"),
        ("kpt_shape: [17]", r"like \[17, 3\]"),
    ],
)
def test_a_fault_in_a_description_is_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"data.yaml.*{message}"):
        Yolo(write(tmp_path, {"data.yaml": text}) / "data.yaml")


@pytest.mark.parametrize("start", ["", "./", "data/", "{root}/", "# some\n\n.\\"])
def test_a_list_gives_its_images_in_its_order(tmp_path, start, caplog):
    lines = "".join(f"{start.format(root=tmp_path)}train/images/{i}.png\r\n" for i in (2, 0, 2))
    made(tmp_path, PLAIN, PLAIN, "", others={"train.txt": lines})
    source = Yolo(tmp_path / "train.txt")
    assert [len(sample["boxes"]) for sample in source] == [0, 1, 0] and not caplog.text
    assert source.name(1) == str(tmp_path / "train/images/0.png")


def test_cvats_darknet_export(tmp_path):
    files = {"obj_train_data/a.png": png(), "obj_train_data/a.txt": PLAIN, "obj.names": "a\nb"}
    write(tmp_path, files | {"train.txt": "data/obj_train_data/a.png"})
    for source in (Yolo(tmp_path / "train.txt"), Yolo(tmp_path / "obj_train_data")):
        assert source.classes == ["a", "b"]
        assert_close(source[0]["boxes"], BOX, 1e-5)


def test_labels_beside_some_images_are_read_but_captions_are_not(tmp_path):
    source = made(
        tmp_path, PLAIN, others={"train/images/b.png": png(), "train/images/b.txt": PLAIN}
    )
    assert_close(source[1]["boxes"], BOX, 1e-5)
    write(tmp_path, {"photos/a.png": png(), "photos/a.txt": "2 cats on a mat"})
    with pytest.raises(ValueError, match='no "labels" folder'):
        Yolo(tmp_path / "photos")


def test_exif_is_not_asked_about_where_the_format_or_the_size_settles_it(tmp_path):
    source = Yolo(write(tmp_path, {"a.jpg": turned_jpeg(), "a.txt": LINES}), tmp_path)
    assert batches(source, [])[0]["boxes"][0].tolist() == BOXES
    for stated in (SIZE, SIZE[::-1]):
        coco = write_coco(tmp_path / "a.json", {"a.jpg": (stated, [{"bbox": [2, 3, 4, 5]}])})
        (batch,) = batches(Coco(coco, tmp_path))
        assert batch["image"].shape[1:3] == stated
        assert batch["boxes"][0].tolist() == [[stated[1] - 6, 3, stated[1] - 2, 8]]
