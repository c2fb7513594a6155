import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import webdataset

import augfuse as af
from augfuse import cli, sources
from helpers import noise
from loading import data, labelled

RELEASED = Path(__file__).with_name("golden") / "shards-format-1"
CROP = [af.RandomResizedCrop(24), af.RandomHorizontalFlip()]


@pytest.fixture
def photos(tmp_path, rng):
    files = {
        f"{'ab'[i % 2]}/{i}.jpg": data.encode(noise(rng, (70, 200, 3)), "JPEG") for i in range(11)
    }
    files |= {"a/turned.jpg": labelled.turned_jpeg(), "b/plain.png": labelled.png()}
    labelled.write(tmp_path / "photos", files)
    return sources.ImageFolder(tmp_path / "photos")


def assert_same_value(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, af.PolygonMasks):
        assert actual.size == expected.size
        actual, expected = actual.polygons, expected.polygons
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same_value(*pair)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def assert_same_samples(packed, source):
    assert len(packed) == len(source)
    assert packed.classes == getattr(source, "classes", [])
    for index in range(len(source)):
        ours, theirs = packed[index], source[index]
        assert ours.keys() == theirs.keys()
        for name in theirs.keys() - {"image"}:
            assert_same_value(ours[name], theirs[name])


def loaded(source, recipe=CROP, **options):
    return af.Loader(source, 4, recipe, shuffle=True, framework="numpy", **options)


def test_a_packed_folder_gives_the_same_batches(photos, tmp_path):
    before = photos.fingerprint()
    packed = sources.pack(photos, tmp_path / "packed", shard_bytes=40_000)
    assert len(list((tmp_path / "packed").glob("*.tar"))) > 2
    assert_same_samples(packed, photos)
    data.assert_same_batches(loaded(packed), loaded(photos))
    data.assert_same_batches(loaded(packed, cache=tmp_path / "cache"), loaded(photos))
    assert photos.fingerprint() == before
    assert packed[0]["image"] != photos[0]["image"] and packed[-1]["image"] == photos[-1]["image"]


def test_the_webdataset_package_reads_it(photos, tmp_path):
    sources.pack(photos, tmp_path / "packed", shard_bytes=40_000)
    shards = sorted(map(str, (tmp_path / "packed").glob("*.tar")))
    theirs = (
        webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8").to_tuple("jpg;png", "cls")
    )
    images, labels = zip(*theirs, strict=True)
    assert list(labels) == [photos[i]["label"] for i in range(len(photos))]
    np.testing.assert_array_equal(images[0], af.Compose([]).decode(photos[0]["image"]))


def labelled_sources(root):
    labelled.write_pairs(root / "pairs")
    yield sources.MaskFolder(root / "pairs/images", root / "pairs/masks")
    (root / "coco").mkdir()
    size, ring = (70, 90), [2, 3, 40, 3, 40, 30]
    labelled.write(root / "coco", {f"{i}.png": labelled.png(i, size) for i in range(3)})
    objects = [{"segmentation": [ring, ring], "keypoints": [5, 6, 2, 0, 0, 0]}]
    images = {f"{i}.png": (size, objects * i) for i in range(3)}
    data.write_coco(root / "coco.json", images, ["left_eye", "right_eye"])
    details = {"masks": True, "polygons": True, "keypoints": True, "crowds": True}
    yield sources.Coco(root / "coco.json", root / "coco", **details)
    rows = {"labels/0.txt": b"0 .1 .2 .7 .2 .7 .9 .1 .8", "labels/1.txt": b""}
    labelled.write(
        root / "yolo", {"images/0.png": labelled.png(), "images/1.png": labelled.png(), **rows}
    )
    yield sources.Yolo(root / "yolo/images", masks=True, polygons=True, rotated_boxes=True)
    members = {"0.png": labelled.png(), "0.json": b'{"__types__": [1]}', "0.txt": "é".encode()}
    data.write_tar(root / "other.tar", members | {"0.mp3": b"sound", "0.cls": b"3"})
    yield sources.WebDataset(root / "other.tar")


@pytest.mark.parametrize("number", range(4))
def test_labels_keep_their_values_types_and_meanings(number, tmp_path):
    source = list(labelled_sources(tmp_path))[number]
    packed = sources.pack(source, tmp_path / "packed")
    assert_same_samples(packed, source)
    assert packed.keypoint_flip == source.keypoint_flip
    options = {"roles": {"json": None}} if number == 3 else {}
    data.assert_same_batches(loaded(packed, **options), loaded(source, **options))
    for name, value in sources.WebDataset(tmp_path / "packed/shard-000000.tar")[0].items():
        assert_same_value(value, packed[0][name])


def test_it_refuses_what_its_source_would(tmp_path):
    mask = np.zeros((12, 16), np.uint8)
    mask[3:9] = 255
    labelled.write(
        tmp_path, {"images/0.png": labelled.png(size=(12, 16)), "masks/0.png": data.encode(mask)}
    )
    packed = sources.pack(
        sources.MaskFolder(tmp_path / "images", tmp_path / "masks"), tmp_path / "out"
    )
    recipe = af.Compose([af.Pad(1)], mask_fill=255)
    with pytest.raises(ValueError, match="binary=True"):
        af.Loader(packed, 1, recipe)
    (batch,) = af.Loader(sources.WebDataset(tmp_path / "out", binary=True), 1, recipe)
    assert batch["mask"].unique().tolist() == [0, 1, 255]


def test_bad_samples_are_named_and_keep_their_ids(photos, tmp_path, capsys):
    Path(photos.name(1)).write_bytes(b"no image")
    Path(photos.name(3)).write_bytes(photos[3]["image"][:-900])
    assert cli.main(["pack", str(tmp_path / "photos"), str(tmp_path / "packed")]) == 0
    printed = capsys.readouterr()
    assert (
        photos.name(1) in printed.out and photos.name(3) in printed.out and "2 bad" in printed.out
    )
    assert "13 samples, about" in printed.err
    loader = loaded(sources.WebDataset(tmp_path / "packed"), on_error="skip")
    assert sorted(data.column(loader)) == [0, 2, *range(4, 13)]
    assert cli.main(["check", str(tmp_path / "packed")]) == 1


def test_it_goes_on_after_being_killed(tmp_path, rng):
    files = {f"a/{i}.jpg": data.encode(noise(rng, (160, 160, 3)), "JPEG") for i in range(300)}
    labelled.write(tmp_path / "photos", files)
    arguments, out = ["pack", str(tmp_path / "photos"), "--shard-size", "0.02"], tmp_path / "packed"
    with subprocess.Popen([sys.executable, "-m", "augfuse", *arguments, out]) as process:
        while not (out / "shard-000002.done").exists():
            assert process.poll() is None
            time.sleep(0.001)
        process.kill()
    for place in (out, out / "shard-000000.tar"):
        with pytest.raises(ValueError, match="not fully packed"):
            sources.WebDataset(place)
    first = (out / "shard-000000.tar").stat()
    assert cli.main([*arguments, str(out)]) == cli.main([*arguments, str(tmp_path / "whole")]) == 0
    assert (out / "shard-000000.tar").stat().st_mtime_ns == first.st_mtime_ns
    contents = [
        {x.name: x.read_bytes() for x in each.iterdir()} for each in (out, tmp_path / "whole")
    ]
    assert contents[0] == contents[1]


def test_it_never_writes_where_it_should_not(photos, tmp_path, capsys):
    labelled.write(tmp_path, {"full/notes.txt": b"mine", "arrays/a/0.npy": b""})
    np.save(tmp_path / "arrays/a/0.npy", np.zeros((4, 4), np.uint8))
    for source, folder, message in (
        ("photos", "photos/packed", "never changes"),
        ("photos", "full", "not empty"),
        ("arrays", "new", "source of image files"),
    ):
        assert cli.main(["pack", str(tmp_path / source), str(tmp_path / folder)]) == 1
        assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists() and not (tmp_path / "photos/packed").exists()


def test_shards_of_format_1_open_whole():
    packed = sources.WebDataset(RELEASED)
    assert (len(packed), packed.classes, packed.box_format) == (3, ["cat", "dog"], "xyxy")
    assert list(packed.bad) == [1]
    assert packed[2]["boxes"].tolist() == [[4, 3, 12, 9]] and packed[2]["box_labels"].tolist() == [
        1
    ]
    assert packed[2]["polygons"][0].shape == (4, 2) and packed[2]["image_size"] == (12, 16)
    np.testing.assert_array_equal(af.Compose([]).decode(packed[0]["image"]), data.numbered(0))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("augfuse-index.bin", lambda x: x[:-1] + b"\7", "damaged"),
        ("augfuse-index.json", lambda x: x[:-9], "damaged"),
        ("augfuse-index.json", lambda x: x.replace(b'"version": 1', b'"version": 2'), "newer"),
        ("augfuse-index.json", lambda x: x.replace(b'"shard-', b'"../shard-'), "damaged"),
        (
            "augfuse-index.json",
            lambda x: json.dumps(json.loads(x) | {"samples": 9}).encode(),
            "damaged",
        ),
        ("shard-000000.tar", lambda x: x + bytes(512), "changed since it was packed"),
    ],
)
def test_a_folder_that_was_tampered_with_does_not_open(name, change, message, tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "copy")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        sources.WebDataset(folder)
