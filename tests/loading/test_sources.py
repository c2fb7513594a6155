import gzip
import pickle

import av
import numpy as np
import pytest
from torchvision import datasets

import augfuse as af
import fronts
from augfuse import sources
from helpers import assert_close, assert_same_bytes, noise
from loading import data
from loading.data import column, encode, numbered

IMAGES = [encode(numbered(i)) for i in range(6)]
LABELS = [5, 0, 3, 3, 1, 200]


def assert_agrees_with_dali(source, reader):
    """`reader` is given DALI's readers. Without them, the rest of a test still runs."""
    if not (fronts.HAS_DALI and hasattr(fronts.fn, "readers")):
        return
    images, labels = fronts.run_pipeline(len(source), "cpu", lambda: reader(fronts.fn.readers))
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        assert source[index]["image"] == image.tobytes()
        assert np.ravel(source[index]["label"]).tolist() == label.ravel().tolist()


def assert_loads(source, labels=LABELS):
    (batch,) = af.Loader(pickle.loads(pickle.dumps(source)), 99, framework="numpy")
    assert_same_bytes(batch["image"], np.stack([numbered(i) for i in range(len(labels))]))
    assert_same_bytes(batch["label"], np.array(labels))


def test_image_folder_is_numbered_as_by_torchvision_but_for_hidden_entries(tmp_path):
    for name in (
        "b/2.png",
        "b/10.PNG",
        "b/deep/1.png",
        "B/x.png",
        "10/x.png",
        "9/x.png",
        "b/notes.txt",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(IMAGES[0])
    theirs = datasets.ImageFolder(tmp_path)
    for name in (".ipynb_checkpoints/a.png", "b/._2.png", "__MACOSX/b/._2.png", "b/.git/1.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"")
    (tmp_path / "b/deep/loop").symlink_to(tmp_path / "b")
    ours = sources.ImageFolder(tmp_path)
    assert ours.classes == theirs.classes
    assert [(ours.name(i), ours[i]["label"]) for i in range(len(ours))] == theirs.samples


def test_a_flat_folder_has_no_labels_and_an_empty_one_is_refused(folder, tmp_path):
    assert next(iter(af.Loader(sources.ImageFolder(folder / "class0")))).keys() == {
        "image",
        "id",
        "valid",
    }
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="holds no files"):
        sources.ImageFolder(tmp_path / "empty")


def test_recordio(tmp_path):
    path, split = (
        tmp_path / "train.rec",
        IMAGES[5] + bytes(-len(IMAGES[5]) % 4) + data.MAGIC * 2 + b"end",
    )
    index = data.write_recordio(path, zip(range(6), LABELS, [*IMAGES[:5], split], strict=True))
    assert_agrees_with_dali(
        sources.RecordIO(path),
        lambda readers: readers.mxnet(path=[str(path)], index_path=[str(index)]),
    )
    assert sources.RecordIO(path)[5]["image"] == split
    for stale in (index.read_text().splitlines()[:4], ["nonsense"], []):
        index.write_text("\n".join(stale))
        assert_loads(sources.RecordIO(path))
    index.unlink()
    assert_loads(sources.RecordIO(path))
    assert list(tmp_path.iterdir()) == [path]


def test_recordio_with_several_or_fractional_labels(tmp_path):
    path = tmp_path / "train.rec"
    index = data.write_recordio(path, [(i, [i, i / 2, 7], IMAGES[i]) for i in range(6)])
    assert_agrees_with_dali(
        sources.RecordIO(path),
        lambda readers: readers.mxnet(path=[str(path)], index_path=[str(index)]),
    )
    assert_loads(sources.RecordIO(path), np.float32([[i, i / 2, 7] for i in range(6)]))
    with pytest.raises(ValueError, match=r"record 1 .*not whole"):
        list(af.Loader(sources.RecordIO(path, integer_labels=True)))


@pytest.mark.parametrize("header_first", [False, True])
def test_face_recordio_gives_only_the_images(tmp_path, header_first):
    images = [(i + 1, [LABELS[i], 0.5] if i % 2 else LABELS[i], IMAGES[i]) for i in range(6)]
    header, identities = [(0, [7, 9], b"")], [(7, [1, 4], b""), (8, [4, 7], b"")]
    data.write_recordio(
        tmp_path / "faces.rec", (header + images if header_first else images + header) + identities
    )
    assert_loads(sources.RecordIO(tmp_path / "faces.rec"))


def test_a_file_sorted_by_class_is_shuffled_globally(tmp_path):
    data.write_recordio(tmp_path / "a.rec", [(i, i // 20, IMAGES[0]) for i in range(2000)])
    batch = next(iter(af.Loader(sources.RecordIO(tmp_path / "a.rec"), 256, shuffle=True)))
    assert len(batch["label"].unique()) > 80


def test_tfrecord(tmp_path):
    paths, labels = [tmp_path / f"{i}.tfrecord" for i in range(2)], [*LABELS[:4], -1, 3_000_000_000]
    records = list(zip(IMAGES, labels, strict=True))
    indexes = [
        data.write_tfrecord(paths[0], records[:2]),
        data.write_tfrecord(paths[1], records[2:]),
    ]

    def reader(readers):
        from nvidia.dali import tfrecord

        features = {
            "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
            "image/class/label": tfrecord.FixedLenFeature([1], tfrecord.int64, 0),
        }
        outputs = readers.tfrecord(
            path=list(map(str, paths)), index_path=list(map(str, indexes)), features=features
        )
        return [outputs[key] for key in features]

    assert_agrees_with_dali(sources.TFRecord(paths), reader)
    indexes[1].unlink()
    assert_loads(sources.TFRecord(paths), labels)


def test_bad_tfrecords(tmp_path):
    path = tmp_path / "a.tfrecord"
    data.write_tfrecord(path, zip(IMAGES, LABELS, strict=True))
    with pytest.raises(
        ValueError, match=r"no key 'label'; its keys are \['image/class/label', 'image/encoded'\]"
    ):
        sources.TFRecord(path, label_key="label")
    good = path.read_bytes()
    path.write_bytes(good[:-5] + b"\x07" + good[-4:])  # the last label
    with pytest.raises(ValueError, match=r"a\.tfrecord, record 5 .*checksum is wrong"):
        list(af.Loader(sources.TFRecord(path)))
    for damaged, message in (
        (good[:-9], "record 5 .*truncated"),
        (gzip.compress(good), "compressed"),
    ):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=message):
            sources.TFRecord(path)


@pytest.mark.parametrize(
    ("message", "reader"), [(data.datum, "caffe"), (data.tensor_protos, "caffe2")]
)
def test_lmdb(tmp_path, message, reader):
    path = data.write_lmdb(tmp_path / "encoded", map(message, IMAGES, LABELS))
    assert_agrees_with_dali(
        sources.Lmdb(path), lambda readers: getattr(readers, reader)(path=str(path))
    )
    assert_loads(sources.Lmdb(path))
    assert_loads(
        sources.Lmdb(
            data.write_lmdb(tmp_path / "raw", map(message, map(numbered, range(6)), LABELS))
        )
    )
    (tmp_path / "cut.mdb").write_bytes((path / "data.mdb").read_bytes()[:-4096])
    with pytest.raises(ValueError, match=r"truncated|not a readable LMDB"):
        sources.Lmdb(tmp_path / "cut.mdb")


def test_numpy_files(tmp_path, rng):
    scans = noise(rng, (12, 6, 7), np.uint16)
    for i, scan in enumerate(scans):
        np.save(tmp_path / f"scan{i}.npy", np.asfortranarray(scan).astype(">u2") if i % 2 else scan)
    (batch,) = af.Loader(sources.NumpyFiles(tmp_path, range(12)), 12, channels=1, framework="numpy")
    assert_same_bytes(batch["image"], scans[..., None])
    np.save(tmp_path / "scan3.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(ValueError, match=r"scan3\.npy: .*Python objects"):
        list(af.Loader(sources.NumpyFiles(tmp_path)))


def test_frame_sequences_go_in_numeric_order(tmp_path):
    for sequence, frames in (("walk/take1", 12), ("run/take1", 5)):
        (tmp_path / sequence).mkdir(parents=True)
        for i in range(1, frames + 1):
            (tmp_path / sequence / f"{i}.png").write_bytes(encode(numbered(i)))
    source = sources.FrameSequences(tmp_path, 3, stride=2, step=3)
    (batch,) = af.Loader(source, 9)
    assert batch["image"].shape == (4, 3, 3, 12, 16)
    assert batch["image"][:, :, 0, 0, 0].tolist() == [[1, 3, 5], [1, 3, 5], [4, 6, 8], [7, 9, 11]]
    assert [source.classes[i] for i in batch["label"]] == ["run", "walk", "walk", "walk"]


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [
        ("libx264", "mp4"),
        ("libx264", "mkv"),
        ("libx264", "avi"),
        ("mpeg4", "avi"),
        ("mpeg4", "mp4"),
        ("libvpx-vp9", "webm"),
        ("mjpeg", "avi"),
    ],
)
def test_video_clips(tmp_path, codec, suffix, device):
    data.write_video(tmp_path / "a" / f"1.{suffix}", codec, 30)
    data.write_video(tmp_path / "b" / f"1.{suffix}", codec, 9, first=100)
    source = sources.VideoClips(tmp_path, 3, stride=2, step=4)
    (batch,) = af.Loader(source, 20, device=device)
    assert batch["image"].shape == (9, 3, 3, 48, 64)
    starts = np.array([*range(0, 208, 32), 100, 132])
    assert_close(
        batch["image"].float().mean((2, 3, 4)).cpu().numpy(), starts[:, None] + [0, 16, 32], 3
    )
    assert batch["label"].tolist() == [0] * 7 + [1] * 2


def test_an_unreadable_video_is_one_bad_sample(tmp_path):
    good = data.write_video(tmp_path / "1.mp4", "libx264", 8)
    (tmp_path / "2.mp4").write_bytes(good.read_bytes()[:700])
    with pytest.raises(ValueError, match=r"2\.mp4.*not a readable video"):
        list(af.Loader(sources.VideoClips(tmp_path, 4)))
    assert column(af.Loader(sources.VideoClips(tmp_path, 4), 2, on_error="skip")) == [0, 1]


@pytest.mark.parametrize(
    ("colorspace", "color_range"), [("ITU601", 1), ("ITU709", 1), ("ITU601", 2)]
)
def test_video_colours_follow_the_files_tags(tmp_path, colorspace, color_range):
    with av.open(str(tmp_path / "a.webm"), "w") as container:
        stream = container.add_stream("libvpx-vp9", rate=25, width=64, height=48)
        stream.codec_context.colorspace = {"ITU601": 5, "ITU709": 1}[colorspace]
        stream.codec_context.color_range = color_range
        frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), (30, 200, 60), np.uint8), "rgb24")
        tagged = frame.reformat(
            format="yuv420p", dst_colorspace=colorspace, dst_color_range=color_range
        )
        container.mux([*stream.encode(tagged), *stream.encode()])
    (batch,) = af.Loader(sources.VideoClips(tmp_path, 1), framework="numpy")
    assert_close(batch["image"][0, 0, 20, 20], [30, 200, 60], 4)


def test_old_caffe_records_without_a_flag_or_a_label(tmp_path):
    source = sources.Lmdb(data.write_lmdb(tmp_path, [data.field(4, IMAGES[0])]))
    assert source[0] == {"image": IMAGES[0]}
