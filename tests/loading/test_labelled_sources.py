import contextlib
import gzip
import io
import json
import os
import pickle
import tarfile

import numpy as np
import pycocotools.coco
import pycocotools.mask
import pytest
import torch
from PIL import Image

import augfuse as af
from augfuse.cli import main
from augfuse.loader import BadSample
from augfuse.sources import Coco, MaskFolder, WebDataset, Yolo
from helpers import assert_close
from loading.data import assert_same_batches, column, encode, numbered, write_coco, write_tar

SIZE = (20, 30)
FLIP = af.RandomHorizontalFlip(p=1)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def png(index=0, size=SIZE):
    return encode(numbered(index, size))


def turned_jpeg():
    """It is stored on its side, and is of SIZE once upright."""
    exif = Image.Exif()
    exif[274] = 6
    return encode(numbered(0, SIZE[::-1]), "JPEG", exif=exif)


def batches(source, recipe=FLIP, batch_size=8, **options):
    return list(af.Loader(source, batch_size, recipe, framework="numpy", **options))


def classes_of(index):
    return (np.arange(600).reshape(SIZE) // 50 + index).astype(np.uint8)


def palette_png(index):
    picture = Image.fromarray(classes_of(index))
    picture.putpalette(bytes(range(255, -1, -1)) * 3)
    return encode(picture)


@pytest.fixture
def pairs(tmp_path):
    images = {"images/a.png": png(0), "images/b/A.PNG": png(1), "images/c.1.png": png(2)}
    masks = ("masks/a.png", "masks/B/a.png", "masks/c.1.PNG")
    return write(tmp_path, images | {name: palette_png(i) for i, name in enumerate(masks)})


def test_masks_are_paired_by_name_and_stay_indices(pairs):
    (batch,) = batches(MaskFolder(pairs / "images", pairs / "masks"))
    assert batch["image"][:, 0, 0, 0].tolist() == [0, 1, 2]
    np.testing.assert_array_equal(batch["mask"], [classes_of(i)[:, ::-1] for i in range(3)])


def test_masks_may_lie_among_their_images(tmp_path):
    write(tmp_path, {"1.png": png(1), "1_mask.png": palette_png(1)})
    source = MaskFolder(tmp_path, tmp_path, suffix="_mask")
    assert list(source) == [{"image": png(1), "mask": palette_png(1)}]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("images/d.png", r"images without a mask \(1\): .*d.png"),
        ("masks/d.png", r"masks without an image \(1\): .*d.png"),
        ("masks/a.bmp", "a.bmp and .*a.png have the same name"),
    ],
)
def test_an_unpaired_file_is_named(pairs, name, message):
    write(pairs, {name: png()})
    with pytest.raises(ValueError, match=message):
        MaskFolder(pairs / "images", pairs / "masks")


def test_unpaired_files_may_be_left_out(pairs, caplog):
    write(pairs, {"images/d.png": png()})
    assert len(MaskFolder(pairs / "images", pairs / "masks", allow_unpaired=True)) == 3
    assert "d.png" in caplog.text


def test_a_one_bit_mask_takes_a_class_to_ignore(tmp_path):
    write(tmp_path, {"images/1.png": png(), "masks/1.png": encode(np.ones(SIZE, bool))})
    source = MaskFolder(tmp_path / "images", tmp_path / "masks")
    (batch,) = batches(source, af.Compose([af.Pad(2)], mask_fill=255))
    assert np.unique(batch["mask"]).tolist() == [1, 255]


def test_a_mask_of_another_size_is_named(pairs):
    write(pairs, {"masks/c.1.PNG": encode(np.zeros((30, 20), np.uint8))})
    with pytest.raises(BadSample, match=r"c.1.png with .*c.1.PNG.*mask"):
        batches(MaskFolder(pairs / "images", pairs / "masks"))


@pytest.fixture
def coco(tmp_path):
    blob = np.asfortranarray(classes_of(0) % 3 == 1, np.uint8)
    compressed = pycocotools.mask.encode(blob)["counts"].decode()
    first = [
        {"bbox": [2, 3, 10, 5.5], "segmentation": [[2, 3, 12, 3, 12, 8.5], [20, 1, 28, 1, 24, 9]]},
        {"category_id": 90, "segmentation": {"size": SIZE, "counts": compressed}},
        {"iscrowd": 1, "segmentation": {"size": SIZE, "counts": [100, 50, 450]}},
    ]
    last = [{"keypoints": [4, 5, 2, 0, 0, 0], "segmentation": [[0, 0, 9, 0, 9, 9, 0, 9]]}]
    images = {"0.png": (SIZE, first), "1.png": (SIZE, []), "more\\2.png": (SIZE, last)}
    write(tmp_path, {"0.png": png(0), "1.png": png(1), "more/2.png": png(2)})
    return write_coco(tmp_path / "coco.json", images, keypoints=["left", "right"])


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
    assert batch["keypoints"][2][0, 0].tolist() == [25, 5, 2]
    assert batch["keypoints_visible"][2].tolist() == [[True, False]]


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
    assert source.fingerprint() != before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"height": 20', '"height": 21', "0.png: it is 30x20, but its labels are for 30x21"),
        ('"image_id": 20', '"image_id": 21', r"annotations\[3\]: its image_id is that of no image"),
        ('"category_id": 90', '"category_id": 8', r"annotations\[1\]: its category_id"),
        ('"id": 10,', '"id": 0,', "more than one image with the id 0"),
        ("5.5", "-5.5", r"annotations\[0\]: its bbox has a negative"),
        ("5.5", '"wide"', r"annotations\[0\].bbox\[3\]"),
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


LINES = "0 0.5 0.5 1 1\n2 0.25 0.5 0.1 0.2\n"
BOXES = [[0, 0, 30, 20], [6, 8, 9, 12]]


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
        (b"0 0.1 0.1 0.9 0.1 0.5 0.9", "five numbers"),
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


def test_boxes_on_a_turned_photo_are_never_guessed(tmp_path):
    source = Yolo(write(tmp_path, {"a.jpg": turned_jpeg(), "a.txt": LINES}), tmp_path)
    assert batches(source, [], exif="apply")[0]["boxes"][0].tolist() == BOXES
    (stored,) = batches(source, [], exif="ignore")
    assert stored["boxes"][0].tolist() == [[0, 0, 20, 30], [4, 12, 6, 18]]
    with pytest.raises(BadSample, match='exif="apply"'):
        batches(source, on_error="skip")

    coco = write_coco(tmp_path / "a.json", {"a.jpg": (SIZE, [{}])})
    with pytest.raises(BadSample, match=r"it is 20x30, but .* EXIF orientation turns it"):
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


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def members(ids):
    return {
        name: content
        for i in ids
        for name, content in ((f"./x.y/{i}.PNG", png(i)), (f"./x.y/{i}.cls", f"{i}\r\n".encode()))
    }


@pytest.mark.parametrize("given", ["", "s-{08..10}.tar"])
def test_shards_are_shuffled_as_one(tmp_path, given):
    for shard in range(3):
        write_tar(tmp_path / f"s-{shard + 8:02}.tar", members(range(8 * shard, 8 * shard + 8)))
    source, files = WebDataset(tmp_path / given), sorted(os.listdir(tmp_path))
    assert source.name(9) == f"{tmp_path}/s-09.tar, sample ./x.y/9"
    loaded = batches(source, shuffle=True)
    assert (
        sorted(column(loaded, "label")) == list(range(24)) and sorted(os.listdir(tmp_path)) == files
    )
    assert (
        column(loaded, "label")
        == column(loaded)
        == [x for b in loaded for x in b["image"][:, 0, 0, 0]]
    )
    assert len(set(loaded[0]["label"] // 8)) > 1


@pytest.mark.parametrize("lacking", [3, 8, 10, 20, 31])
def test_a_sample_without_its_label_is_the_only_bad_one(tmp_path, lacking):
    files = {name: x for name, x in members(range(40)).items() if name != f"./x.y/{lacking}.cls"}
    loader = af.Loader(WebDataset(write_tar(tmp_path / "a.tar", files)), 20, on_error="skip")
    assert column(loader, "label") == [i for i in range(40) if i != lacking]


def test_a_first_sample_without_its_label_does_not_lose_the_others(tmp_path):
    files = {name: x for name, x in members(range(8)).items() if name != "./x.y/0.cls"}
    with pytest.raises(BadSample, match="label"):
        batches(WebDataset(write_tar(tmp_path / "a.tar", files)))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a data file was unpickled",)


def test_the_members_of_a_sample_become_its_fields(tmp_path):
    files = {
        "1.mask.png": palette_png(1),
        "2.png": png(2),
        "._1.png": b"left by macOS",
        "README": b"",
        "1.png": png(1),
        "1.boxes.npy": npy(np.asfortranarray(BOXES)),
        "1.txt": "\ufeffun café".encode(),
        "1.json": json.dumps({"score": 3}).encode(),
        "1.pyd": pickle.dumps(Trap()),
    }
    source = WebDataset(write_tar(tmp_path / "a.tar", files))
    (batch,) = batches(source, sampler=[0], on_error="skip")
    assert len(source) == 2 and batch["boxes"][0].tolist() == [[0, 0, 30, 20], [21, 8, 24, 12]]
    np.testing.assert_array_equal(batch["mask"][0], classes_of(1)[:, ::-1])
    assert (batch["txt"], batch["pyd"]) == (["un café"], [files["1.pyd"]])
    assert batch["json"] == [{"score": 3}]
    with pytest.raises(ValueError, match='keys has "mask", but no file ends so'):
        WebDataset(tmp_path / "a.tar", keys=["mask"])
    assert WebDataset(tmp_path / "a.tar", keys=["TXT"])[0].keys() == {"image", "txt"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.cls": b"3"}, "must have one image"),
        ({"1.png": png(), "1.jpg": png()}, "image_key="),
        ({"1.png": png(), "1.cls": b"cat"}, r"its \.cls cannot be decoded"),
        ({"1.png": png(), "1.npy": npy(np.array([Trap()]))}, r"its \.npy cannot be decoded"),
    ],
)
def test_a_bad_sample_in_a_shard_is_named(tmp_path, files, message):
    with pytest.raises(BadSample, match=f"a.tar, sample 1: .*{message}"):
        batches(WebDataset(write_tar(tmp_path / "a.tar", files)))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (gzip.compress, "unpack it"),
        (lambda data: data[:1600], "unexpected end of data"),
        (lambda data: data[:2048], "truncated"),
        (lambda data: data[:2100], "truncated"),
        (lambda data: data[:2050] + b"?" + data[2051:], "damaged"),
        (lambda data: data + data, "joined"),
    ],
)
def test_a_spoilt_shard_loses_no_samples_in_silence(tmp_path, spoil, message):
    path = write_tar(tmp_path / "a.tar", members(range(4)))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=f"a.tar.*{message}"):
        WebDataset(path)


def test_a_file_that_tar_stored_once_serves_both_samples(tmp_path):
    os.link(write(tmp_path, {"data/1.png": png(1)}) / "data/1.png", tmp_path / "data/2.png")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "data", "data")
    assert list(WebDataset(tmp_path / "a.tar")) == [{"image": png(1)}] * 2


@pytest.mark.parametrize("kind", ["MaskFolder", "Coco", "Yolo", "WebDataset"])
def test_check_names_the_bad_sample_of_each_source(kind, pairs, coco, capsys):
    write(pairs, {"masks/a.png": b"", "1.png": b""})
    write(pairs, {"y/images/a.png": png(), "y/images/b.png": png(), "y/labels/a.txt": "0 0"})
    write_tar(pairs / "a.tar", members(range(3)) | {"9.png": b"", "9.cls": b"1"})
    arguments, named = {
        "MaskFolder": ([pairs / "images", "--masks", pairs / "masks"], "masks/a.png"),
        "Coco": ([coco, "--with", "masks"], "1.png"),
        "Yolo": ([pairs / "y/images"], "a.txt, line 1"),
        "WebDataset": ([pairs / "a.tar"], "sample 9"),
    }[kind]
    assert main(["check", *map(str, arguments)]) == 1
    cause, summary = capsys.readouterr().out.splitlines()
    assert named in cause and summary.startswith(kind) and summary.endswith(" 1 bad")


def test_preview_draws_a_sources_labels_where_the_recipe_puts_them(tmp_path):
    write(tmp_path, {"0.png": encode(np.zeros((224, 224, 3), np.uint8))})
    write(tmp_path, {"flipping.py": "import augfuse\nflips = augfuse.RandomHorizontalFlip(1)"})
    square = [[10, 100, 50, 100, 50, 140, 10, 140]]
    objects = [{"bbox": [10, 20, 40, 40], "segmentation": square, "keypoints": [30, 200, 2]}]
    path = write_coco(tmp_path / "a.json", {"0.png": ((224, 224), objects)}, keypoints=["nose"])
    options = ["--recipe", f"{tmp_path}/flipping.py:flips", "--with", "masks", "keypoints"]
    assert main(["preview", str(path), *options, "--output", str(tmp_path / "a.png")]) == 0
    is_drawn = np.asarray(Image.open(tmp_path / "a.png"))[26:250].any(-1)
    for cell in (is_drawn[:, 6:230], is_drawn[:, 236:460][:, ::-1]):
        assert cell[20:60, 10].all() and cell[100:140, 10:50].all() and cell[200, 30]
        assert not cell[:, 51:].any() and not cell[25:55, 15:45].any()
    assert main(["preview", str(path), "--output", str(tmp_path / "0.png")]) == 1
