import multiprocessing
import signal
import struct
import subprocess
import sys
import threading
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import augfuse as af
from augfuse.cli import main
from augfuse.loader import BadSample
from augfuse.sources import ImageFolder
from helpers import ROOT, assert_close, assert_same_bytes, noise
from loading.data import assert_same_batches, column, encode, numbered

PHOTO = Image.open(ROOT / "python/augfuse/photos/cat.jpg").resize((64, 48))
JPEG, PNG = encode(PHOTO, "JPEG"), encode(PHOTO)


def claims_to_be(side):
    header = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    return PNG[:12] + header + struct.pack(">I", zlib.crc32(header)) + PNG[33:]


BAD_FILES = {
    "empty": (b"", "it is empty"),
    "html": (b"<!DOCTYPE html><p>404", "not an image.*DOCTYPE"),
    "cut-jpeg": (JPEG[:-300], "truncated"),
    "cut-png": (PNG[:2000], "cannot be decoded"),
    "tables": (JPEG[:185] + b"\xff" * 20 + JPEG[205:], "cannot be decoded"),
    "bomb": (claims_to_be(20000), "past the limit of 80,000,000 pixels"),
}
RESIZE = af.Resize((12, 16))


def load_one(data, **options):
    return next(iter(af.Loader([data], framework="numpy", **options)))["image"][0]


@pytest.mark.parametrize("kind", BAD_FILES)
def test_a_bad_file_is_named_after_the_good_batches(folder, kind, device):
    (folder / "class1" / "013.png").write_bytes(BAD_FILES[kind][0])
    seen = []
    with pytest.raises(BadSample, match=rf"013\.png: .*{BAD_FILES[kind][1]}"):
        for batch in af.Loader(ImageFolder(folder), 4, RESIZE, device=device):
            seen += batch["id"].tolist()
    assert seen == list(range(12))


@pytest.mark.parametrize("bad", [[0], [5, 22], [0, 1, 2, 3, 4, 9], list(range(2, 23))])
def test_skipping_keeps_the_rest_and_the_ranks_in_step(folder, bad, caplog, device):
    source = ImageFolder(folder)
    for index, (data, _) in zip(bad, [*BAD_FILES.values()][::-1] * 4, strict=False):
        with open(source.name(index), "wb") as file:
            file.write(data)
    loaders = [
        af.Loader(source, 2, RESIZE, on_error="skip", rank=r, world_size=2, device=device)
        for r in (0, 1)
    ]
    for _ in range(2):
        epochs = [
            [{key: value.cpu() for key, value in batch.items()} for batch in loader]
            for loader in loaders
        ]
        assert [len(batch["id"]) for epoch in epochs for batch in epoch] == [2] * 12
        assert sorted(column(epochs[0]) + column(epochs[1])) == sorted(set(range(23)) - set(bad))
        for batch in epochs[0] + epochs[1]:
            assert batch["image"][:, 0, 0, 0].tolist() == batch["id"].tolist()
    assert sorted(loaders[0].skipped | loaders[1].skipped) == bad
    assert all(source.name(index) in caplog.text for index in bad)


def test_skipping_gives_up_if_nothing_loads():
    for data in (b"", PNG[:2000]):
        with pytest.raises(BadSample, match=r"commonest cause .* sample 0 of list"):
            list(af.Loader([data] * 3, 2, on_error="skip"))


def test_bad_labels_and_streams_are_skipped_too():
    items = [{"image": numbered(i), "boxes": [[0, 0, 5, -5 if i == 2 else 5]]} for i in range(5)]
    with pytest.raises(BadSample, match=r"sample 2 of list: .*XYXY"):
        list(af.Loader(items, 2))
    assert column(af.Loader(items, 2, on_error="skip")) == [0, 1, 3, 4]
    assert column(af.Loader(iter([b"", b"", PNG, PNG[:2000], PNG]), 2, on_error="skip")) == [2, 4]


def test_a_stand_in_does_not_fail_by_a_draw_of_its_own():
    items = [{"image": numbered(i), "boxes": [[2, 2, 8, 7]]} for i in range(32)]
    loader = af.Loader(items, 4, af.RandomRoll(p=1), on_error="skip")
    assert sorted(column(loader) + list(loader.skipped)) == list(range(32)) and loader.skipped


def test_a_resumed_loader_picks_the_same_substitutes(folder):
    (folder / "class1" / "013.png").write_bytes(PNG[:2000])
    first, second = (
        af.Loader(ImageFolder(folder), 4, af.standard_recipe(), on_error="skip") for _ in "ab"
    )
    second.load_state_dict(first.state_dict() | {"batches_done": 3})
    assert_same_batches(second, list(first)[3:])


def test_unequal_sizes_ask_for_a_size_step():
    with pytest.raises(ValueError, match=r"sample 0 .* sample 1 .* add a size step"):
        list(af.Loader([PNG, encode(numbered(0))], 2))


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("P", "PNG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("1", "PNG"),
        ("P", "GIF"),
        ("RGB", "WEBP"),
        ("RGB", "BMP"),
        ("RGB", "PPM"),
        ("CMYK", "TIFF"),
    ],
)
def test_colour_modes_come_out_as_rgb(mode, format, tmp_path):
    PHOTO.convert(mode).save(tmp_path / "image", format)
    expected = np.asarray(Image.open(tmp_path / "image").convert("RGB"))
    assert_close(load_one((tmp_path / "image").read_bytes()), expected, 1)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_exif_rotation(orientation, format, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PHOTO.save(tmp_path / "image", format, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "image")))
    assert_close(load_one((tmp_path / "image").read_bytes()), expected, 1)


@pytest.mark.parametrize(
    ("suffix", "channels"), [(s, c) for s in ("png", "tif", "pnm", "jp2") for c in (1, 3)]
)
def test_sixteen_bit_images_keep_every_bit(suffix, channels, rng):
    pixels = noise(rng, (40, 50, channels), np.uint16)
    options = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if suffix == "jp2" else []
    data = cv2.imencode(f".{suffix}", pixels[..., ::-1], options)[1].tobytes()
    assert_same_bytes(load_one(data, channels=channels), pixels)
    assert_close(load_one(data, channels=channels, dtype="float32"), pixels / 65535, 1e-7)


def test_float_tiffs_keep_their_values(rng):
    pixels = rng.normal(0, 100, (5, 6)).astype(np.float32)
    assert_same_bytes(load_one(encode(pixels, "TIFF"), channels=1), pixels[..., None])


@pytest.mark.parametrize("convert", [encode, np.asarray])
def test_mixed_depths(convert):
    shallow, deep = (
        convert(np.full((4, 4), 255, np.uint8)),
        convert(np.full((4, 4), 257 * 9, np.uint16)),
    )
    with pytest.raises(BadSample, match="sample 1 of list: it is uint16, deeper"):
        list(af.Loader([shallow, deep], 2))
    assert next(iter(af.Loader([deep, shallow], 2)))["image"][:, 0, 0, 0].tolist() == [
        257 * 9,
        65535,
    ]
    assert next(iter(af.Loader([deep, shallow], 2, dtype="uint8")))["image"][
        :, 0, 0, 0
    ].tolist() == [9, 255]


def test_check_lists_the_bad_files(folder, capsys):
    assert main(["check", str(folder)]) == 0
    for index, (data, _) in enumerate(BAD_FILES.values()):
        (folder / "class0" / f"{index:03}.png").write_bytes(data)
    assert main(["check", str(folder)]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert (lines[0], lines[-1]) == (
        "ImageFolder: 23 samples, 0 bad",
        "ImageFolder: 23 samples, 6 bad",
    )
    assert all(f"{index:03}.png: " in line for index, line in enumerate(lines[1:-1]))


@pytest.mark.parametrize("num_workers", [None, 2])
def test_a_break_leaves_no_thread(folder, num_workers):
    source = ImageFolder(folder) if num_workers is None else [PNG] * 40
    loader, before = af.Loader(source, 2, num_workers=num_workers or 0), set(threading.enumerate())
    children = set(multiprocessing.active_children())
    for _ in loader:
        assert set(threading.enumerate()) - before
        break
    loader.close()  # some threads are kept with the pipelines
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
    assert set(threading.enumerate()) <= before
    assert set(multiprocessing.active_children()) <= children


@pytest.mark.parametrize("num_workers", [0, 2])
def test_ctrl_c_ends_a_stuck_loader(num_workers):
    script = f"""
import signal, time, numpy as np, augfuse as af
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
class Stuck:
    def __len__(self): return 100
    def __getitem__(self, i):
        if i == 20:
            print("stuck", flush=True)
        time.sleep(1000 * (i >= 20))
        return np.zeros((4, 4, 3), np.uint8)
for batch in af.Loader(Stuck(), 2, num_workers={num_workers}, framework="numpy"):
    pass
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout.readline() == "stuck\n"
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()


@pytest.mark.parametrize("make", [list, iter])
def test_skipping_stops_when_most_of_an_epoch_is_bad(make):
    items = [PNG if i % 5 == 0 else b"" if i % 5 == 1 else b"<html>%d" % i for i in range(100)]
    with pytest.raises(BadSample, match=r"most of the epoch is bad.*commonest.*not an image"):
        list(af.Loader(make(items), 10, on_error="skip"))
    assert len(column(af.Loader(make([b""] * 45 + [PNG] * 55), 10, on_error="skip"))) == 55


def test_a_shuffled_epoch_of_bad_files_stops_early():
    loader = af.Loader([PNG] + [b""] * 100_000, 64, on_error="skip", shuffle=True)
    with pytest.raises(BadSample, match="256 of 256 samples so far"):
        list(loader)


@pytest.mark.parametrize("dtype", [None, "uint8"])
def test_floats_on_another_scale_are_refused(dtype):
    scans = [np.full((4, 4), value, np.float32) for value in (0.5, 200)]
    with pytest.raises(BadSample, match=r"sample 1 of list: .*max_value"):
        list(af.Loader(scans, 2, [af.RandomGamma(2)] if dtype is None else [], dtype=dtype))
    (batch,) = af.Loader(scans, 2, af.Compose([af.RandomGamma(2)], max_value=400))
    assert batch["image"][1, 0, 0, 0] == pytest.approx(100)
