"""The loader's stages, and the memory that they take."""

from pathlib import Path

import numpy as np
import pytest
from torch.utils import data

import augfuse as af
from augfuse import _native
from augfuse.loader import BadSample
from helpers import noise, run_python
from loading.data import (
    assert_same_batches,
    encode,
    image_folder,
    numbered,
    write_recordio,
    write_video,
)

RECIPE = [af.RandomResizedCrop(8), af.RandomHorizontalFlip()]


def test_batches_come_before_a_later_error(rng):
    class Failing:
        def __iter__(self):
            yield from ((noise(rng, (4, 4, 3)), label) for label in range(5))
            raise KeyError("late")

    seen = []
    with pytest.raises(KeyError, match="late"):
        for batch in af.Loader(Failing()):
            seen += batch["label"].tolist()
    assert seen == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("framework", ["torch", "numpy"])
def test_a_source_and_a_list_of_its_samples_give_the_same_batches(folder, framework):
    paths = sorted(folder.glob("*/*.png"))
    for index in (0, 1, 2, 13):
        paths[index].write_bytes(paths[index].read_bytes()[:-30])
    source = af.sources.ImageFolder(folder)

    def epochs(dataset):
        loader = af.Loader(dataset, 10, RECIPE, on_error="skip", framework=framework, device="cpu")
        return [*loader, *loader]

    batches = epochs(source)
    assert_same_batches(epochs([source[i] for i in range(len(source))]), batches)
    assert batches[0]["id"].tolist() == [3, 3, 3, *range(3, 10)]
    assert batches[0]["valid"].tolist() == [False] * 3 + [True] * 7


def test_a_stand_in_shares_no_memory_with_its_original(rng):
    good = {"image": noise(rng, (8, 8, 3)), "masks": np.ones((2, 8, 8), np.uint8)}
    dataset = [good, good | {"image": b"junk"}]
    (batch,) = af.Loader(dataset, 2, roles={"masks": "mask"}, on_error="skip", framework="numpy")
    assert not np.shares_memory(*batch["masks"])


MEMORY = """
import re, sys, augfuse as af
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
source = af.sources.FileList(sys.argv[1])
(batch,) = af.Loader(source, 96, af.Resize((32, 32)), framework="numpy", num_threads=2)
print(len(batch["image"]), peak())
"""


def test_a_batch_of_large_photos_is_never_decoded_at_once(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(np.zeros((3000, 4000, 3), np.uint8), "JPEG"))
    (tmp_path / "list.txt").write_text("a.jpg 0\n" * 96)
    rows, mebibytes = map(int, run_python("-c", MEMORY, tmp_path / "list.txt").split())
    assert rows == 96 and mebibytes < 300  # they decode to 3,300


def test_the_limit_on_pixels_is_an_argument(folder):
    source = af.sources.ImageFolder(folder)
    assert len(list(af.Loader(source, 23, max_pixels=12 * 16))) == 1
    with pytest.raises(BadSample, match=r"16x12, past the limit of 191 pixels \(max_pixels\)"):
        list(af.Loader(source, max_pixels=191))


def test_outputs_gives_tuples(folder):
    source = af.sources.ImageFolder(folder)
    (batch,) = af.Loader(source, 23, device="cpu")
    for images, labels in af.Loader(source, 23, outputs=("image", "label"), device="cpu"):
        assert images.equal(batch["image"]) and labels.equal(batch["label"])
    with pytest.raises(ValueError, match=r"outputs names 'labels', but a batch has only \['image'"):
        list(af.Loader(source, outputs=["image", "labels"]))
    with pytest.raises(ValueError, match="outputs must be a list"):
        af.Loader(source, outputs="image")


@pytest.mark.parametrize("options", [{"rank": 0, "world_size": 2}, {"on_error": "skip"}])
def test_tuples_do_not_hide_repeats_from_a_metric(options, folder):
    def count(*outputs, **more):
        loader = af.Loader(af.sources.ImageFolder(folder), 23, outputs=outputs, **options, **more)
        return len(list(loader))

    with pytest.raises(ValueError, match='add "valid" to outputs'):
        count("image", "label")
    assert count("image", "valid") == count("image", shuffle=True) == 1


def test_tuples_need_no_flags_if_no_row_repeats(folder):
    source, options = af.sources.ImageFolder(folder), {"outputs": ["id"], "rank": 0}
    assert len(list(af.Loader(source, world_size=23, **options))) == 1
    assert len(list(af.Loader(source, world_size=2, drop_last=True, **options))) == 11


def test_many_are_read_at_once_as_each_is_alone(tmp_path):
    folder = af.sources.ImageFolder(image_folder(tmp_path / "images", 70))
    records = [(i, i % 5, folder[i]["image"]) for i in range(70)]
    shards = [tmp_path / "a.rec", tmp_path / "b.rec"]
    write_recordio(shards[0], records[:30])
    write_recordio(shards[1], records[30:])
    ids = [index * 37 % 70 for index in range(75)]
    for source in (folder, af.sources.RecordIO(shards)):
        assert source.read_many(ids) == [source[i] for i in ids]


def test_a_span_that_cannot_be_read_spoils_no_other(tmp_path):
    (tmp_path / "a").write_bytes(b"0123456789")
    (tmp_path / "empty").touch()
    good, empty, missing = (bytes(tmp_path / name) for name in ("a", "empty", "missing"))
    spans = {
        (good, 2, 3): b"234",
        (good, 8, 3): None,
        (missing, 0, -1): None,
        (good, -1, 3): None,
        (empty, 0, -1): None,
        (bytes(tmp_path), 0, -1): None,
        (good + b"\0", 0, -1): None,
        (good, 9, 1): b"9",
        (good, 0, -1): b"0123456789",
    }
    assert _native.read_spans(list(spans)) == list(spans.values())


def test_a_subclass_of_a_source_reads_in_its_own_way(folder):
    class Relabelled(af.sources.ImageFolder):
        def __getitem__(self, index):
            return super().__getitem__(index) | {"label": 7}

    (batch,) = af.Loader(Relabelled(folder), 23)
    assert batch["label"].tolist() == [7] * 23


@pytest.mark.parametrize("name", ["libx264.mp4", "libvpx.webm", "mjpeg.avi"])
def test_a_late_clip_is_decoded_from_a_keyframe_near_it(tmp_path, name):
    source = af.sources.VideoClips(write_video(tmp_path / name, name.split(".")[0], 30), 2)
    clip = source[14]["image"]
    assert clip.video.keyframes[-2] >= clip.video.times[20]
    assert np.abs(clip.decode().mean((1, 2, 3)) - [224, 232]).max() < 3


def test_subsets_and_concatenations_of_sources_are_sources(folder, tmp_path):
    source = af.sources.ImageFolder(folder)
    joined = data.ConcatDataset([data.Subset(source, [9, 2, 20]), source])
    expected = [9, 2, 20, *range(23)]
    for options in ({}, {"cache": tmp_path / "cache"}):  # which needs no key for a source
        (batch,) = af.Loader(joined, 26, framework="numpy", **options)
        assert batch["image"][:, 0, 0, 0].tolist() == expected
    Path(source.name(20)).write_bytes(b"junk")
    with pytest.raises(BadSample, match=r"020\.png"):
        list(af.Loader(joined))


RECORDS = """
import re, numpy as np, augfuse as af
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
sample = {"image": np.zeros((64, 64, 3), np.uint8), "objects": [{"x": [5, 5, 9, 9]}] * 6000}
roles = {"objects.x": "boxes"}
(batch,) = af.Loader([sample], 1, af.RandomHorizontalFlip(1), roles=roles, framework="numpy")
print(batch["objects"][0][-1]["x"][0], peak())
"""


def test_a_list_of_records_takes_linear_memory():
    left, mebibytes = map(float, run_python("-c", RECORDS).split())
    assert left == 55 and mebibytes < 200


def test_a_subset_of_records_may_count_from_the_end(tmp_path):
    shards = [tmp_path / "a.rec", tmp_path / "b.rec"]
    for number, shard in enumerate(shards):
        write_recordio(shard, [(i, 3 * number + i, encode(numbered(i))) for i in range(3)])
    (batch,) = af.Loader(data.Subset(af.sources.RecordIO(shards), [-1, 0, -4]), 3)
    assert batch["label"].tolist() == [5, 0, 2]
