"""Small files that ask for gigabytes are refused before anything is allocated."""

import io
import struct
import tarfile
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile

from augfuse import formats, sources
from loading.data import dicom, encode, write_coco, write_video
from loading.labelled import SIZE, png, write
from loading.scans import compressed_dicom

BLANK = np.zeros((16, 16), np.uint8)
HUGE = 20000


def stating_a_huge_size(stream, marker, offset, form):
    at, size = stream.index(marker) + offset, struct.pack(form, HUGE, HUGE)
    return stream[:at] + size + stream[at + len(size) :]


@pytest.mark.parametrize(
    ("stated", "objects", "message"),
    [
        ((HUGE, HUGE), 1, "it is 30x20, but its labels are for 20000x20000"),
        (SIZE, 11, "11 masks .*max_mask_pixels"),
    ],
)
def test_cocos_masks_are_bounded(tmp_path, stated, objects, message):
    triangles = [{"segmentation": [[0, 0, 9, 0, 0, 9]]}] * objects
    path = write_coco(write(tmp_path, {"a.png": png()}) / "a.json", {"a.png": (stated, triangles)})
    with pytest.raises(ValueError, match=message):
        sources.Coco(path, tmp_path, masks=True, max_mask_pixels=6000)[0]


def test_an_image_that_backs_up_a_huge_size_gets_no_masks(tmp_path):
    write(tmp_path, {"a.png": stating_a_huge_size(png(), b"IHDR", 4, ">II")})
    objects = [{"segmentation": [[0, 0, 9, 0, 0, 9]]}]
    path = write_coco(tmp_path / "a.json", {"a.png": ((HUGE, HUGE), objects)})
    with pytest.raises(ValueError, match="max_mask_pixels"):
        sources.Coco(path, tmp_path, masks=True)[0]


@pytest.mark.parametrize("size", [2**31, 2**62, 2**70, -1024])
@pytest.mark.parametrize("kind", [b"L", b"K", b"x", b"g", b"0"])
@pytest.mark.parametrize("before", [0, 1])
def test_a_tar_header_cannot_ask_for_memory(tmp_path, size, kind, before):
    good, damaged = tarfile.TarInfo("0.txt"), tarfile.TarInfo("1.txt")
    damaged.size, damaged.type = size, kind
    headers = [x.tobuf(tarfile.GNU_FORMAT) for x in [good] * before + [damaged]]
    write(tmp_path, {"a.tar": b"".join(headers) + bytes(1024)})
    with pytest.raises(ValueError, match=r"a\.tar"):
        sources.WebDataset(tmp_path / "a.tar")


def test_an_endless_chain_of_tar_headers(tmp_path):
    header = tarfile.TarInfo("name")
    header.type = tarfile.GNUTYPE_LONGNAME
    write(tmp_path, {"a.tar": header.tobuf(tarfile.GNU_FORMAT) * 2000})
    with pytest.raises(ValueError, match=r"a\.tar"):
        sources.WebDataset(tmp_path / "a.tar")


@pytest.mark.parametrize(
    ("syntax", "stream", "place"),
    [
        ("JPEGBaseline8Bit", encode(BLANK, "JPEG"), (b"\xff\xc0", 5, ">HH")),
        (
            "JPEGLosslessSV1",
            imagecodecs.jpeg8_encode(BLANK, lossless=True),
            (b"\xff\xc3", 5, ">HH"),
        ),
        ("JPEGLSLossless", imagecodecs.jpegls_encode(BLANK), (b"\xff\xf7", 5, ">HH")),
        ("JPEG2000", imagecodecs.jpeg2k_encode(BLANK, codecformat="j2k"), (b"\xff\x51", 6, ">II")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_scans_inner_header_must_agree(syntax, stream, place):
    data = compressed_dicom(BLANK, syntax, stating_a_huge_size(bytes(stream), *place))
    with pytest.raises(ValueError, match=r"shape \(20000, 20000, 1\)|tiles"):
        formats.read_image(data, 1)


def deflated(**elements):
    file = pydicom.dcmread(io.BytesIO(dicom(BLANK + 7)))
    file.update(elements)
    file.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    file.save_as(saved := io.BytesIO())
    return saved.getvalue()


def test_a_scan_is_inflated_only_as_far_as_its_pixels():
    padded, bloated = (
        deflated(**{x: bytes(1 << 25)}) for x in ("DataSetTrailingPadding", "ICCProfile")
    )
    tracemalloc.start()
    try:
        assert (formats.read_image(padded, 1) == 7).all()
        with pytest.raises(ValueError, match="bytes of header"):
            formats.read_header(bloated)
        assert tracemalloc.get_traced_memory()[1] < 1 << 24
    finally:
        tracemalloc.stop()


def test_a_segmented_palette_is_bounded():
    segments = np.array([0, 1, 0, *[1, 65535, 9] * 2000], "<u2").tobytes()
    elements = {"RedPaletteColorLookupTableDescriptor": [256, 0, 16]}
    elements |= {
        f"Segmented{x}PaletteColorLookupTableData": segments for x in ("Red", "Green", "Blue")
    }
    with pytest.raises(ValueError, match="palette has 131,070,001 entries"):
        formats.read_image(dicom(BLANK, "PALETTE COLOR", **elements), 3)


def tiff(**options):
    tifffile.imwrite(file := io.BytesIO(), BLANK, metadata=None, **options)
    return file.getvalue()


def test_a_tiffs_tiles_are_bounded():
    file = io.BytesIO(tiff(tile=(16, 16), compression="zlib"))
    with tifffile.TiffFile(file) as opened:
        for name in ("TileWidth", "TileLength"):
            opened.pages.first.tags[name].overwrite(60000)
    with pytest.raises(ValueError, match="tiles or slices of 3,600,000,000 values"):
        formats.read_header(file.getvalue())


@pytest.mark.parametrize(
    ("compression", "place"),
    [
        ("jpeg", (b"\xff\xc0", 5, ">HH")),
        ("png", (b"IHDR", 4, ">II")),
        ("lerc", (b"Lerc2 ", 14, "<II")),
    ],
)
def test_a_tiffs_inner_header_is_bounded(compression, place):
    data = tiff(compression=compression)
    assert not formats.read_image(data, 1).any()
    with pytest.raises(ValueError, match="says that it is 20000x20000"):
        formats.read_image(stating_a_huge_size(data, *place), 1)


def test_jpeg_2000_cannot_have_a_tile_for_each_pixel():
    data = bytearray(imagecodecs.jpeg2k_encode(np.zeros((255, 255), np.uint8), codecformat="j2k"))
    struct.pack_into(">II", data, 24, 1, 1)
    with pytest.raises(ValueError, match="65,025 tiles"):
        formats.read_header(bytes(data))


def test_a_second_png_header_cannot_raise_the_size():
    data = png()
    second = stating_a_huge_size(data[12:29], b"IHDR", 4, ">II")
    chunk = data[8:12] + second + struct.pack(">I", zlib.crc32(second))
    with pytest.raises(ValueError, match="two headers"):
        formats.read_header(data[:33] + chunk + data[33:])


def test_a_videos_frames_are_bounded(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", "libx264", 2)
    with pytest.raises(ValueError, match=r"64x48, past the limit of 1,000 pixels"):
        sources.VideoClips(path, 2)[0]["image"].decode(max_pixels=1000)
    monkeypatch.setattr(sources.video, "MAX_PIXELS", 1000)
    with pytest.raises(ValueError, match="not a readable video"):
        sources.VideoClips(path, 2)[0]
