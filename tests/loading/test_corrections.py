"""Which samples a cache from an earlier release may hold wrongly."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import augfuse as af
from augfuse.calls.pictures import Reading
from augfuse.calls.samples import SampleMaker
from augfuse.loader.cache import corrections
from augfuse.loader.cache.store import Plan, open_or_build
from augfuse.loader.reading.reader import Reader
from loading.data import encode, write_video
from loading.image_files import named
from loading.test_orientation import CLASSES, STORED, exif, jpeg, write_turned_video, xmp

GAMMA = named("pngs", "rgb 8 gAMA").data


def with_mask(family, name):
    return {"image": jpeg(), "mask": named(family, name).data}


READ_ALIKE = {
    "JPEG": (jpeg(), 7),
    "turned JPEG": jpeg(exif(6)),
    "PNG with a gamma": GAMMA,
    "16-bit PNG": named("pngs", "rgb 16 plain").data,
    "frames": {"image": [jpeg(), encode(STORED)]},
    "arrays": {"image": STORED, "mask": CLASSES, "boxes": [[1, 2, 3, 4]]},
    "Pillow images": (Image.fromarray(STORED), Image.fromarray(CLASSES)),
    "palette mask": with_mask("pngs", "palette 4 plain"),
    "16-bit grey mask": with_mask("pngs", "grey 16 plain"),
}
# That release gave other pixels for each of these, or guessed at its labels.
READ_OTHERWISE = {
    "planar TIFF": named("tiffs", "rgb None <u2 planes").data,
    "10-bit PGM": (named("netpbms", "grey 1023 raw").data, 7),
    "10-bit AVIF": named("avifs", "rgb 10").data,
    "XMP": jpeg(xmp=xmp(3)),
    "one frame": {"image": [jpeg(), jpeg(xmp=xmp(3))]},
    "turned with labels": {"image": jpeg(exif(3)), "keypoints": [[1, 2]]},
    "16-bit colour mask": with_mask("pngs", "rgb 16 plain"),
    "2-bit mask": with_mask("pngs", "grey 2 plain"),
    "PGM mask": with_mask("netpbms", "grey 15 raw"),
}


def may_have_been_misread(item, channels):
    reader = Reader([item], SampleMaker(af.Compose([]), Reading(channels)))
    names = reader.maker.named(item)[0]
    return corrections.differs_from_reading_1(reader, item, names)


@pytest.mark.parametrize("name", READ_ALIKE | READ_OTHERWISE)
def test_files_and_arrays(name):
    item = (READ_ALIKE | READ_OTHERWISE)[name]
    assert may_have_been_misread(item, 3) == (name in READ_OTHERWISE)


def test_grey_of_a_png_with_a_gamma_and_unreadable_items():
    assert may_have_been_misread(GAMMA, 1) and not may_have_been_misread(encode(STORED), 1)


def test_mirrored_video(tmp_path):
    for x, expected in ((1, False), (-1, True)):
        source = write_turned_video(tmp_path / "a.mp4", [[x, 0], [0, 1]], "libx264")
        assert may_have_been_misread(source[0], 3) == expected


@pytest.mark.parametrize(
    ("name", "by_dali"), [("libx264.mp4", False), ("libvpx.webm", True), ("mjpeg.avi", True)]
)
def test_videos_that_dali_decoded(name, by_dali, tmp_path):
    source = af.sources.VideoClips(write_video(tmp_path / name, name.split(".")[0], 4), 2)
    assert may_have_been_misread(source[0], 3) == by_dali


def test_what_release_0_2_0_read_otherwise(tmp_path):
    planes = np.zeros((3, 8, 8), np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif", planes, ome=True, photometric="minisblack", metadata={"axes": "CYX"}
    )
    tifffile.imwrite(tmp_path / "b.tif", planes[0])
    (tmp_path / "c.jpg").write_bytes(jpeg())
    reader = Reader(af.sources.ImageFolder(tmp_path), SampleMaker(af.Compose([]), Reading()))
    plan = Plan({"reading": 2}, 3, [{"image": planes}] * 3)
    store = open_or_build(tmp_path / "cache", "f", lambda: plan, lambda _: True)
    verdicts = [corrections.may_have_been_misread(reader, index, store) for index in range(3)]
    assert verdicts == [True, False, False]
