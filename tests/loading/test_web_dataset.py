import gzip
import io
import json
import os
import pickle
import tarfile

import numpy as np
import pytest

import augfuse as af
from augfuse import formats
from augfuse.loader import BadSample
from augfuse.sources import WebDataset
from augfuse.sources.wrappers import fitted
from loading.data import column, encode, write_tar
from loading.labelled import (
    BOXES,
    SIZE,
    batches,
    classes_of,
    members,
    palette_png,
    png,
    released_fingerprint,
    write,
)


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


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


def shard_of(root, files):
    """Of (name, content) pairs, in which a name may return."""
    with tarfile.open(root / "a.tar", "w") as archive:
        for name, content in files:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return WebDataset(root / "a.tar")


def test_an_empty_file_is_an_empty_field(tmp_path):
    source = shard_of(tmp_path, [("1.png", png()), ("1.txt", b""), ("1.bin", b"")])
    assert source[0] == {"image": png(), "txt": "", "bin": b""}


@pytest.mark.parametrize("names", ["aba", "aab"])
def test_a_name_that_is_used_again_is_another_sample(tmp_path, names):
    files = [
        x
        for i, name in enumerate(names)
        for x in ((f"{name}.cls", b"%d" % i), (f"{name}.png", png(i)))
    ]
    assert list(shard_of(tmp_path, files)) == [{"image": png(i), "label": i} for i in range(3)]


def test_scattered_files_of_a_repeated_name_are_not_paired_by_guess(tmp_path):
    images = [(f"{name}.png", png(i)) for i, name in enumerate("abac")]
    source = shard_of(tmp_path, images + [(f"{x}.cls", b"%d" % i) for i, x in enumerate("abac")])
    assert [source[i].get("label") for i in range(4)] == [None, 1, None, 3]


@pytest.mark.parametrize(
    ("old", "new"), [(b"}", b"["), (b"(3,), ", b"(-1,),"), (b"'<i8'", b"[[1]]"), (b"(3,)", b"(9,)")]
)
def test_a_damaged_array_is_a_value_error(tmp_path, old, new):
    damaged = npy(np.arange(3)).replace(old, new, 1)
    with pytest.raises(ValueError, match=r"its \.npy cannot be decoded"):
        shard_of(tmp_path, [("1.png", png()), ("1.npy", damaged)])[0]
    with pytest.raises(ValueError):
        af.sources.NumpyFiles(write(tmp_path, {"a.npy": damaged}) / "a.npy")[0]


def test_black_and_white_masks_follow_the_rules_of_a_folder(tmp_path):
    shape = np.tri(*SIZE, dtype=bool)
    masks = {"1.mask.png": encode(shape), "2.mask.jpg": encode(shape * np.uint8(255), "JPEG")}
    source = shard_of(tmp_path, [*masks.items(), ("1.png", png()), ("2.png", png())])
    for sample in source:
        np.testing.assert_array_equal(formats.decode(sample["mask"]).as_mask(), 255 * shape)
    with pytest.raises(ValueError, match=r"WebDataset\(binary=True\)"):
        fitted(af.presets.segmentation(), source)


def test_a_shard_keeps_its_fingerprint(tmp_path):
    source = WebDataset(path := write_tar(tmp_path / "a.tar", members(range(2))))
    assert source.fingerprint() == released_fingerprint(source, [path], (None, None))
