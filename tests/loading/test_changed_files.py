"""A source reads some files once, when it is made. It must notice if they change later."""

import os
import pickle
import time

import pytest

from augfuse import sources
from augfuse.sources import SourceChanged
from loading import data
from loading.labelled import LINES, SIZE, png, write


def coco(root, label):
    path = data.write_coco(root / "a.json", {"a.png": (SIZE, [{"bbox": [label, 0, 2, 2]}])})
    return path, lambda: sources.Coco(path, root)


def file_list(root, label):
    return write(root, {"a.csv": f"a.png,{label}"}) / "a.csv", lambda: sources.FileList(
        root / "a.csv"
    )


def yolo(root, label):
    write(root, {"list.txt": "a.png\n" * label, "a.txt": LINES})
    return root / "list.txt", lambda: sources.Yolo(root / "list.txt")


def shard(root, label):
    path = data.write_tar(root / "a.tar", {"1.png": png(), "1.cls": b"%d" % label})
    return path, lambda: sources.WebDataset(path)


def recordio(root, label):
    data.write_recordio(path := root / "a.rec", [(1, label, png())])
    return path, lambda: sources.RecordIO(path)


def tfrecord(root, label):
    data.write_tfrecord(path := root / "a.tfrecord", [(png(), label)])
    return path, lambda: sources.TFRecord(path)


def lmdb(root, label):
    written = data.write_lmdb(root / f"db{label}", [data.datum(png(), label)]) / "data.mdb"
    (path := root / "a.mdb").write_bytes(written.read_bytes())
    return path, lambda: sources.Lmdb(path)


def video(root, label):
    path = data.write_video(root / "a.avi", "mjpeg", 2, first=50 * label)
    return path, lambda: sources.VideoClips(path, 2)


READ_WHOLE = [coco, file_list, yolo]
KINDS = [*READ_WHOLE, shard, recordio, tfrecord, lmdb, video]


def made(root, kind):
    path, make = kind(write(root, {"a.png": png()}), 1)
    source = make()
    time.sleep(0.02)  # a file system's clock moves in ticks
    return path, source


@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_file_raises_even_with_its_old_size_and_time(tmp_path, kind):
    path, source = made(tmp_path, kind)
    before, copy = path.stat(), pickle.loads(pickle.dumps(source))
    kind(tmp_path, 2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for use in (source.fingerprint, lambda: source[0], lambda: copy.read_many([0]) or copy[0]):
        with pytest.raises(SourceChanged, match=f"{path.name} has changed"):
            use()


@pytest.mark.parametrize("kind", KINDS)
def test_new_permissions_are_no_change(tmp_path, kind):
    path, source = made(tmp_path, kind)
    path.chmod(0o400)
    assert "image" in source[0]


@pytest.mark.parametrize("kind", READ_WHOLE)
def test_annotations_may_be_written_again_or_removed(tmp_path, kind):
    path, source = made(tmp_path, kind)
    fingerprint = kind(tmp_path, 1)[1]().fingerprint()
    assert source.fingerprint() == fingerprint
    path.unlink()
    assert source.fingerprint() == fingerprint and source[0]["image"] == png()


def test_a_cut_shard_is_a_change_and_spoils_no_other(tmp_path):
    paths = [data.write_tar(tmp_path / f"{i}.tar", {"1.png": png(i)}) for i in range(2)]
    source = sources.WebDataset(paths)
    paths[1].write_bytes(b"")
    assert source[0] == {"image": png(0)}
    with pytest.raises(SourceChanged):
        source.read_many([0, 1])
