"""A fuzz target: damages a good file of each format, which must then load or raise ValueError.

test_parser_fuzz.py runs it with seeded bytes, and scripts/harden.sh under Atheris.
"""

import contextlib
import functools
import gc
import sys
import tempfile
import types
from pathlib import Path

import numpy as np


@functools.cache
def formats():
    """For each format: a good file, and a function that reads every sample of it."""
    from augfuse import Compose, sources
    from augfuse.calls.pictures import Reading
    from augfuse.calls.samples import SampleMaker
    from augfuse.formats import read_image
    from augfuse.loader.cache import store
    from augfuse.loader.reading.reader import Reader
    from augfuse.sources import lmdb, messages
    from loading import data

    formats.folder = tempfile.TemporaryDirectory()
    root, pixels = Path(formats.folder.name), data.numbered(1, (3, 2))
    png = data.encode(pixels)
    data.write_recordio(
        root / "a.rec", [(1, [2, 3], png), (0, [2, 3], b""), (2, 1, data.MAGIC * 2)]
    )
    data.write_tfrecord(root / "b.tfrecord", [(png, 1), (png, 2)])
    (root / "c.csv").write_text('title\nname,label\n"a b.jpg",1\nc.png,2\n')
    np.save(root / "d.npy", pixels)
    for name, message in (("datum", data.datum), ("protos", data.tensor_protos)):
        (root / name).write_bytes(message(pixels, 3))
    (root / "example").write_bytes((root / "b.tfrecord").read_bytes()[12:])
    entries = [
        {"image": pixels, "path": "a"},
        store.Failure("bad", True),
        {"image": pixels, "path": ""},
    ]
    store.open_or_build(root / "augfuse-f", "f", lambda: ({}, 3, entries), lambda _: False)

    (root / "images").mkdir()
    (root / "images" / "e.png").write_bytes(png)
    (root / "e.txt").write_text("0 0.5 0.5 1 1\n\n1 0.25 0.5 0.5 0.1\n0 0.1 0.1 0.9 0.1 0.5 0.9")
    (root / "i.yaml").write_text("path: .\ntrain: [images]\nnames: {0: a, 1: b}\nkpt_shape: [1, 2]")
    shapes = [
        [[0, 0, 2, 0, 2, 3]],
        {"size": [3, 2], "counts": "123"},
        {"size": [3, 2], "counts": [1, 5]},
    ]
    objects = [{"segmentation": shape, "keypoints": [1, 1, 2]} for shape in shapes]
    data.write_coco(root / "f.json", {"e.png": ((3, 2), objects)}, keypoints=["nose"])
    array = (root / "d.npy").read_bytes()
    data.write_tar(root / "g.tar", {"1.png": png, "1.cls": b"3", "1.json": b"{}", "1.x.npy": array})
    (root / "h.dcm").write_bytes(data.dicom(pixels[..., 0].astype(np.int16), RescaleSlope=2))

    maker = SampleMaker(Compose([], roles=sources.Coco.roles), Reading())

    def load_all(source):
        for index in range(len(source)):
            Reader(source, maker).load(index)  # which must report any failure, not raise it

    def read_cache(_):
        try:
            opened = store.Store.open(root / "augfuse-f", "f")
        except store.NewerFormat:  # the right answer to a raised version number
            return
        if opened:
            for index in range(opened.samples):
                try:
                    opened[index]
                except ValueError as error:
                    raise AssertionError("a cache that opens must be whole") from error

    readers = {
        "a.rec": lambda path: load_all(sources.RecordIO(path)),
        "a.idx": lambda _: load_all(sources.RecordIO(root / "a.rec")),
        "b.tfrecord": lambda path: load_all(sources.TFRecord(path)),
        "b.idx": lambda _: load_all(sources.TFRecord(root / "b.tfrecord")),
        "c.csv": lambda path: load_all(sources.FileList(path)),
        "d.npy": lambda path: load_all(sources.NumpyFiles(path)),
        "e.txt": lambda _: load_all(sources.Yolo(root / "images", root)),
        "f.json": lambda x: load_all(sources.Coco(x, root / "images", keypoints=True, masks=True)),
        "g.tar": lambda path: load_all(sources.WebDataset(path)),
        "h.dcm": lambda path: read_image(path.read_bytes(), 1),
        "i.yaml": lambda path: load_all(sources.Yolo(path, root)),
        "datum": lambda path: lmdb._from_caffe(path.read_bytes()),
        "protos": lambda path: lmdb._from_caffe2(data.field(1, b"") + path.read_bytes()),
        "example": lambda path: messages.parse("Example", path.read_bytes()),
        **{
            f"augfuse-f/{name}": read_cache
            for name in (
                "manifest.json",
                "0.values.npy",
                "0.shapes.npy",
                "1.values.npy",
                "1.shapes.npy",
            )
        },
    }
    return [(root / name, (root / name).read_bytes(), read) for name, read in readers.items()]


def feed(script):
    """The first byte picks the format. Each four after it are an edit: kind, place and value."""
    path, good, read = formats()[script[0] % len(formats()) if script else 0]
    damaged = bytearray(good)
    for kind, high, low, value in zip(*[iter(script[1:])] * 4, strict=False):
        at = (high * 256 + low) % (len(damaged) + 1)
        removed, added = ((1, 1), (1, 1), (0, 1), (1, 0), (4, 4), (len(damaged), 0))[kind % 6]
        damaged[at : at + removed] = bytes([value]) * added
    path.write_bytes(damaged)
    try:
        with contextlib.suppress(ValueError):
            read(path)
    finally:
        path.write_bytes(good)


if __name__ == "__main__":
    import atheris

    formats()
    # Instrumenting on import does not see through an editable install.
    for value in gc.get_objects():
        if type(value) is types.FunctionType and str(value.__module__).startswith("augfuse"):
            atheris.instrument_func(value)
    atheris.Setup(sys.argv, feed)
    atheris.Fuzz()
