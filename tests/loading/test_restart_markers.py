"""Decoding only the intervals that a crop touches, and transcoding a file so that it can be."""

import io
import re

import numpy as np
import pytest
from PIL import Image, ImageOps

import augfuse as af
from augfuse import _native
from helpers import ROOT, assert_same_bytes, noise
from loading.data import encode

cv2 = pytest.importorskip("cv2")
SAMPLINGS = ("444", "422", "420", "440", "411", "grey")
MARKER = re.compile(rb"\xff[\xd0-\xd7]")


def jpeg(rng, size, sampling, *options):
    pixels = noise(rng, (*size, 1 if sampling == "grey" else 3))
    factor = getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling.replace('grey', '444')}")
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factor, *options])[
        1
    ].tobytes()


def by_pillow(data, mode="RGB"):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert(mode))


def crops_in(rng, height, width, count=25):
    yield from [(0, 0, 1, 1), (height - 1, width - 1, 1, 1), (0, width - 3, height, 3)]
    for _ in range(count):
        top, left = int(rng.integers(height)), int(rng.integers(width))
        yield top, left, int(rng.integers(height - top)) + 1, int(rng.integers(width - left)) + 1


def assert_crops_are_the_wholes(data, whole, rng, **options):
    for top, left, height, width in crops_in(rng, *whole.shape[:2]):
        part = af.Crop(top, left, height, width).decode(data, **options)
        assert_same_bytes(part, whole[top : top + height, left : left + width])


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("size", [(75, 257), (130, 193), (49, 368), (200, 66)], ids=str)
@pytest.mark.parametrize("is_progressive", [0, 1])
def test_transcoding_keeps_every_pixel_and_so_does_a_crop(sampling, size, is_progressive, rng):
    original = jpeg(rng, size, sampling, cv2.IMWRITE_JPEG_PROGRESSIVE, is_progressive)
    packed = _native.jpeg_with_restart_markers(original)
    assert_same_bytes(by_pillow(packed), by_pillow(original))
    assert len(_native.jpeg_cutout(packed, 20, 20, 8, 8)[0]) < len(packed) * 0.7
    assert_crops_are_the_wholes(packed, af.Compose([]).decode(original), rng)
    assert_crops_are_the_wholes(
        packed, af.Compose([]).decode(original, channels=1), rng, channels=1
    )


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("interval", [1, 2, 3, 5, 24, 48, 1000])
def test_the_markers_of_other_encoders(sampling, interval, rng):
    data = jpeg(rng, (101, 190), sampling, cv2.IMWRITE_JPEG_RST_INTERVAL, interval)
    assert (_native.jpeg_cutout(data, 0, 0, 9, 9) is None) == (interval in (5, 1000))
    assert_crops_are_the_wholes(data, af.Compose([]).decode(data), rng)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_and_other_metadata_are_kept(orientation, rng):
    exif = Image.Exif()
    exif[274] = orientation
    metadata = {"exif": exif, "icc_profile": b"a profile", "comment": b"a comment"}
    original = encode(noise(rng, (90, 260, 3)), "JPEG", **metadata)
    packed = _native.jpeg_with_restart_markers(original)
    assert (
        Image.open(io.BytesIO(packed)).info.items() >= Image.open(io.BytesIO(original)).info.items()
    )
    assert_crops_are_the_wholes(packed, af.Compose([]).decode(original), rng)


def test_padding_before_a_marker_and_a_marker_at_the_end_are_harmless(rng):
    data = jpeg(rng, (64, 128), "420", cv2.IMWRITE_JPEG_RST_INTERVAL, 4)
    odd = MARKER.sub(lambda found: b"\xff" + found[0], data)[:-2] + b"\xff\xd7\xff\xd9"
    assert_crops_are_the_wholes(odd, af.Compose([]).decode(data), rng)


@pytest.mark.parametrize("fault", ["wrong", "missing", "doubled", "ending"])
@pytest.mark.parametrize("number", [0, 5, -1])
def test_a_wrong_or_missing_marker_is_damage_wherever_the_crop_lies(fault, number, rng):
    data = jpeg(rng, (128, 128), "420", cv2.IMWRITE_JPEG_RST_INTERVAL, 4)
    found = list(MARKER.finditer(data))[number]
    other = {"wrong": bytes([255, found[0][1] ^ 1]), "missing": b"", "ending": b"\xff\xd9"}
    damaged = data[: found.start()] + other.get(fault, found[0] * 2) + data[found.end() :]
    for crop in ((0, 0, 9, 9), (119, 119, 9, 9), (0, 0, 128, 128)):
        with pytest.raises(ValueError, match="damaged"):
            af.Crop(*crop).decode(damaged)


def test_what_cannot_be_transcoded_is_left(rng):
    for path in (ROOT / "tests/loading/jpegs").iterdir():
        assert _native.jpeg_with_restart_markers(path.read_bytes()) == b""
    progressive = jpeg(rng, (64, 64), "420", cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    coarse = progressive[: progressive.rindex(b"\xff\xda")] + b"\xff\xd9"
    assert _native.jpeg_with_restart_markers(coarse) == b""
