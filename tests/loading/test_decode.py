"""`recipe.decode` on bytes, held to Pillow's decoding."""

import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import augfuse as af
from augfuse import _native
from augfuse.cli import main
from augfuse.formats.files import read_image
from helpers import assert_same_bytes, noise, run_python, waves
from loading.data import encode

CROP = af.Compose([af.RandomResizedCrop((17, 21), scale=(0.001, 1)), af.RandomHorizontalFlip()])
WARP = af.Compose([af.RandomAffine(30, p=1), af.CenterCrop(5), af.Normalize(0, 1)])
EXACT = af.Compose([af.RandomCrop((5, 3))])


def by_pillow(data):
    return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))


def jpeg(pixels, orientation=1, **options):
    exif = Image.Exif()
    exif[274] = orientation
    return encode(pixels, "JPEG", exif=exif, **options)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("subsampling", [0, 1, 2])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_a_region_has_the_bytes_of_the_whole(orientation, subsampling, options, rng):
    sizes = [(5, 5), (16, 32), (33, 17), (67, 90)] * 10
    files = {
        x: jpeg(noise(rng, (*x, 3)), orientation, subsampling=subsampling, **options) for x in sizes
    }
    wholes, who = {x: by_pillow(data) for x, data in files.items()}, {"ids": range(40), "epoch": 0}
    for recipe in (CROP, EXACT, WARP):
        expected = recipe([wholes[size] for size in sizes], **who)
        assert_same_bytes(recipe.decode([files[size] for size in sizes], **who), expected)


def test_one_file_with_its_labels(rng):
    data = jpeg(noise(rng, (40, 50, 3)))
    mask = noise(rng, (40, 50)) // 64
    rest = {"boxes": np.float32([[3, 4, 30, 35]]), "ids": 4, "epoch": 2}
    result = CROP.decode(data, mask=encode(mask), **rest)
    for key, expected in CROP(by_pillow(data), mask=mask, **rest).items():
        assert_same_bytes(result[key], expected)


def test_tensors_have_their_channels_first(rng, device):
    files = [encode(waves((40, 50 + i, 3), np.uint8, rng), "PNG") for i in range(3)]
    tensors = CROP.decode(files, framework="torch", device=device, ids=range(3), epoch=0)
    expected = torch.from_numpy(CROP.decode(files, ids=range(3), epoch=0)).permute(0, 3, 1, 2)
    assert tensors.device.type == device
    torch.testing.assert_close(tensors.cpu(), expected, rtol=0, atol=device == "cuda")


def test_it_serves_a_data_loaders_workers(rng):
    data = jpeg(noise(rng, (40, 50, 3)))

    class Photos:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return CROP.decode(data, framework="torch", ids=index, epoch=0)

    (batch,) = torch.utils.data.DataLoader(Photos(), 4, num_workers=1)
    assert batch.equal(CROP.decode([data] * 4, framework="torch", ids=range(4), epoch=0))


def test_what_is_no_file_is_refused(rng):
    with pytest.raises(TypeError, match="takes bytes, a list of them or a DALI node, not str"):
        CROP.decode("a.jpg")
    with pytest.raises(ValueError, match="sample 1"):
        CROP.decode([jpeg(noise(rng, (9, 9, 3))), b"junk"])


def damaged(good):
    middle = len(good) // 2
    return {
        "short scan": good[:middle] + b"\xff\xd9",
        "cut": good[:middle],
        "bad code": good[:middle] + b"\xff\x00" * 40 + good[middle + 80 :],
    }


@pytest.mark.parametrize("damage", ["short scan", "cut", "bad code"])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_damaged_scan_is_a_bad_sample(damage, mode, rng, tmp_path, capsys):
    good = encode(Image.fromarray(noise(rng, (96, 96, 3))).convert(mode), "JPEG")
    (tmp_path / "a.jpg").write_bytes(good)
    (tmp_path / "b.jpg").write_bytes(damaged(good)[damage])
    (batch,) = af.Loader(af.sources.ImageFolder(tmp_path), 2, on_error="skip")
    assert batch["valid"].tolist() == [True, False]
    assert main(["check", str(tmp_path)]) == 1 and "b.jpg" in capsys.readouterr().out


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 2}])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_short_scan_is_found_without_libjpeg(mode, options, rng, monkeypatch):
    monkeypatch.setattr(_native, "LIBJPEG_VERSION", "")
    pixels = noise(rng, (96, 96, 3))
    pixels[-20:] = 128
    good = encode(Image.fromarray(pixels).convert(mode), "JPEG", **options)
    assert read_image(good, 3).shape == (96, 96, 3)
    with pytest.raises(ValueError, match="truncated"):
        read_image(damaged(good)["short scan"], 3)


def test_check_finds_a_lone_bad_code(rng, tmp_path, capsys):
    good = encode(noise(rng, (96, 96, 3)), "JPEG")
    scan = good.index(b"\xff\xda") + 14
    (tmp_path / "a.jpg").write_bytes(good[:scan] + b"\xff\x00\xff\x00" + good[scan:])
    assert main(["check", str(tmp_path)]) == 1 and "bad Huffman code" in capsys.readouterr().out


def test_harmless_warnings_are_no_damage(rng):
    good = encode(noise(rng, (32, 32, 3)), "JPEG")
    at = good.index(b"\xff\xdb")
    for odd in (good[:at] + b"\0\0\0" + good[at:], good[:-2] + b"\1\2\3" + good[-2:] + b"more"):
        assert_same_bytes(af.Compose([]).decode(odd), by_pillow(good))


WITHOUT = """
import sys, numpy as np
sys.modules["nvidia"] = sys.modules["torch"] = None
from augfuse import _native
_native.LIBJPEG_VERSION = _native.LIBPNG_VERSION = {version}
import augfuse as af
(batch,) = af.Loader(af.sources.ImageFolder(sys.argv[1]), 2, af.RandomCrop(9), framework="numpy")
print(batch["image"].tolist())
"""


@pytest.mark.parametrize("version", ["_native.LIBJPEG_VERSION", "''"])
def test_the_loader_needs_neither_dali_nor_torch_nor_libjpeg(version, rng, tmp_path):
    files = [jpeg(noise(rng, (30, 40, 3)), orientation) for orientation in (1, 6)]
    for index, data in enumerate(files):
        (tmp_path / f"{index}.jpg").write_bytes(data)
    printed = run_python("-c", WITHOUT.format(version=version), tmp_path)
    expected = af.Compose([af.RandomCrop(9)])(list(map(by_pillow, files)), ids=[0, 1], epoch=0)
    assert printed.strip() == str(expected.tolist())


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("size", [(9, 7), (300, 301)])
@pytest.mark.parametrize("channels", [1, 3])
def test_small_and_large_pngs_decode_as_by_pillow(mode, size, channels, rng):
    image = Image.fromarray(noise(rng, (*size, 4))).convert(mode)
    expected = np.atleast_3d(image.convert("RGB" if channels == 3 else "L"))
    data = encode(image)
    assert_same_bytes(af.Compose([]).decode(data, channels=channels), expected)
    with pytest.raises(ValueError, match="damaged"):
        af.Compose([]).decode(data[:50] + bytes(9) + data[59:], channels=channels)
