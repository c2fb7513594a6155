import contextlib
import io
import re
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.pixels import apply_modality_lut

import augfuse as af
from augfuse import formats
from augfuse.cli import main
from helpers import assert_close, assert_same_bytes
from loading.data import dicom, write_tar
from loading.scans import compressed_dicom

SHIPPED = Path(pydicom.__file__).parent / "data" / "test_files"
RAMP = np.arange(4096).reshape(64, 64)


def read(data, channels=1):
    pixels = formats.read_image(data, channels)
    assert pixels.dtype == formats.read_header(data).dtype
    return pixels[..., 0] if channels == 1 else pixels


@pytest.mark.parametrize(
    "name", ["CT_small", "MR_small", "JPEG2000", "examples_overlay", "rtdose_1frame", "image_dfl"]
)
def test_real_scans_keep_their_numbers(name):
    file = pydicom.dcmread(path := SHIPPED / f"{name}.dcm")
    np.testing.assert_array_equal(
        read(path.read_bytes()), apply_modality_lut(file.pixel_array, file)
    )


@pytest.mark.parametrize(
    "kind", ["RLE", "bigendian", "implicit", "jp2klossless", "jpeg_ls_lossless"]
)
def test_each_lossless_encoding_gives_the_same_scan(kind):
    expected = read((SHIPPED / "MR_small.dcm").read_bytes())
    assert_same_bytes(read((SHIPPED / f"MR_small_{kind}.dcm").read_bytes()), expected)


@pytest.mark.parametrize(
    ("stored", "bits"),
    [(RAMP.astype("u2"), 12), (RAMP.astype("i2") - 2048, 12), (RAMP.astype("i2") - 3000, 16)],
)
def test_lossless_jpeg_keeps_every_bit(stored, bits, tmp_path):
    (tmp_path / "a.dcm").write_bytes(dicom(stored, bits=bits))
    file, low_bits = pydicom.dcmread(tmp_path / "a.dcm"), stored.view("u2") & (2**bits - 1)
    frame = imagecodecs.jpeg8_encode(low_bits, lossless=True, bitspersample=bits)
    file.PixelData = pydicom.encaps.encapsulate([frame])
    file.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    file.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(read((tmp_path / "a.dcm").read_bytes()), stored)


@pytest.mark.parametrize(
    ("stored", "elements", "expected"),
    [
        (RAMP.astype("u2"), {"bits": 12}, RAMP),
        (RAMP.astype("u2") * 16 + 15, {}, RAMP * 16 + 15),
        (RAMP.astype("i2") - 2048, {"bits": 12}, RAMP - 2048),
        (RAMP.astype("u2"), {"RescaleSlope": 0.5, "RescaleIntercept": -1024}, RAMP / 2 - 1024),
        (RAMP.astype("u1"), {"RescaleSlope": 2, "RescaleIntercept": 0}, RAMP % 256 * 2),
        (RAMP.astype("u1"), {"photometric": "MONOCHROME1"}, 255 - RAMP % 256),
        (RAMP.astype("u2") // 2, {"photometric": "MONOCHROME1", "bits": 12}, 4095 - RAMP // 2),
        (RAMP.astype("i2") - 99, {"photometric": "MONOCHROME1"}, 98 - RAMP),
        (
            RAMP.astype("u2"),
            {"photometric": "MONOCHROME1", "bits": 12, "RescaleSlope": 2, "RescaleIntercept": 5},
            (4095 - RAMP) * 2 + 5,
        ),
    ],
)
def test_rescale_sign_and_inversion(stored, elements, expected):
    np.testing.assert_array_equal(read(dicom(stored, **elements)), expected)


@pytest.mark.parametrize("side", [64, 768])
@pytest.mark.parametrize("kind", ["u2", "i2"])
@pytest.mark.parametrize(
    "syntax", ["ImplicitVRLittleEndian", "ExplicitVRLittleEndian", "DeflatedExplicitVRLittleEndian"]
)
def test_unused_bits_are_dropped_and_a_cut_is_seen_at_any_size(side, kind, syntax, tmp_path):
    noise = np.random.default_rng(0).integers(2**16, size=(side, side)).astype(kind)
    (path := tmp_path / "a.dcm").write_bytes(dicom(noise >> 4, bits=12, RescaleSlope=2))
    file = pydicom.dcmread(path)
    file.PixelData = (noise >> 4 & 0xFFF | noise << 12).tobytes()
    file.file_meta.TransferSyntaxUID = getattr(pydicom.uid, syntax)
    file.save_as(path)
    np.testing.assert_array_equal(read(path.read_bytes()), 2 * (noise >> 4))
    with pytest.raises(ValueError, match=r"less than expected|truncated"):
        read(path.read_bytes()[:-100])


def test_an_enhanced_file_has_its_rescale_in_a_group():
    group, rescale = pydicom.Dataset(), pydicom.Dataset()
    rescale.RescaleSlope, rescale.RescaleIntercept = 1, -1000
    group.PixelValueTransformationSequence = [rescale]
    data = dicom(RAMP.astype("u2"), SharedFunctionalGroupsSequence=[group])
    np.testing.assert_array_equal(read(data), RAMP - 1000)


def test_colour_is_rgb_whatever_was_stored():
    plain = read((SHIPPED / "SC_rgb_rle.dcm").read_bytes(), 3)
    assert plain[0, 0].tolist() == [255, 0, 0]
    assert_close(read((SHIPPED / "SC_ybr_full_422_uncompressed.dcm").read_bytes(), 3), plain, 6)
    assert np.ptp(read((SHIPPED / "examples_palette.dcm").read_bytes(), 3), axis=2).any()


def j2k(pixels, bits, **options):
    return imagecodecs.jpeg2k_encode(pixels, 0, codecformat="j2k", bitspersample=bits, **options)


def lossless_jpeg(pixels, bits):
    spaces = {"colorspace": "RGB", "outcolorspace": "RGB"} if pixels.ndim == 3 else {}
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits, **spaces)


ENCODERS = {
    "JPEGLosslessSV1": lossless_jpeg,
    "JPEGLSLossless": lambda pixels, _: imagecodecs.jpegls_encode(pixels),
    "JPEG2000Lossless": lambda pixels, bits: j2k(pixels, bits, mct=False),
    "HTJ2KLossless": lambda pixels, _: imagecodecs.htj2k_encode(pixels, reversible=True),
    "1.2.840.10008.1.2.4.110": lambda pixels, _: imagecodecs.jpegxl_encode(pixels, lossless=True),
}


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_each_codec_keeps_colours(syntax, dtype, rng):
    pixels = rng.integers(np.iinfo(dtype).max, size=(40, 48, 3)).astype(dtype)
    frame = ENCODERS[syntax](pixels, 8 * pixels.itemsize)
    assert_same_bytes(read(compressed_dicom(pixels, syntax, frame), 3), pixels)


@pytest.mark.parametrize("syntax", list(ENCODERS)[:3])
def test_luma_and_chroma_become_rgb(syntax):
    stored = np.full((40, 48, 3), (124, 86, 182), np.uint8)
    data = compressed_dicom(stored, syntax, ENCODERS[syntax](stored, 8), "YBR_FULL")
    assert read(data, 3)[0, 0].tolist() == [200, 100, 50]


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("bits", [12, 16])
def test_each_codec_keeps_twelve_signed_bits(syntax, bits):
    scan = RAMP.astype("i2") - 2048
    frame = ENCODERS[syntax](scan.view("u2") & 2**bits - 1, bits)
    np.testing.assert_array_equal(read(compressed_dicom(scan, syntax, frame, bits=12)), scan)


@pytest.mark.parametrize("stated", [0, 1])
@pytest.mark.parametrize("bits", [12, 16])
def test_signed_jpeg_2000_keeps_its_sign_whatever_the_file_states(stated, bits):
    scan = RAMP.astype("i2") - 2048
    data = compressed_dicom(
        scan, "JPEG2000", j2k(scan, bits), bits=bits, PixelRepresentation=stated
    )
    np.testing.assert_array_equal(read(data), scan)


def test_jpeg_ls_with_a_scan_for_each_colour(rng):
    pixels = rng.integers(256, size=(40, 48, 3), dtype="u1")
    stream = b"\xff\xd8\xff\xf7\0\x11\x08\0\x28\0\x30\3" + b"\1\x11\0\2\x11\0\3\x11\0"
    for band in range(3):
        alone = bytes(imagecodecs.jpegls_encode(pixels[..., band].copy()))
        scan = alone[alone.index(b"\xff\xda") : -2]
        stream += scan[:5] + bytes([band + 1]) + scan[6:]
    assert_same_bytes(
        read(compressed_dicom(pixels, "JPEGLSLossless", stream + b"\xff\xd9"), 3), pixels
    )


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("shape", [(32, 128), (32, 32), (128, 128)])
def test_a_frame_of_another_size_is_refused(syntax, shape):
    frame = ENCODERS[syntax](np.zeros(shape, "u2"), 16)
    with pytest.raises(ValueError, match="shape"):
        read(compressed_dicom(RAMP.astype("u2"), syntax, frame))


def test_a_cut_lossless_jpeg_is_not_padded():
    scan = RAMP.astype("u2")
    with pytest.raises(ValueError, match="truncated"):
        read(compressed_dicom(scan, "JPEGLosslessSV1", lossless_jpeg(scan, 16)[:400]))


@pytest.mark.parametrize(
    "name", ["MR_small", "MR_small_implicit", "MR_small_bigendian", "image_dfl"]
)
def test_a_scan_needs_no_preamble(name):
    data = (SHIPPED / f"{name}.dcm").read_bytes()
    past_file_information = 144 + int.from_bytes(data[140:144], "little")
    for start in (128, 132, past_file_information)[: 2 if name == "image_dfl" else 3]:
        assert_same_bytes(read(data[start:]), read(data))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("bits", "step"), [(16, 256), (8, 256), (8, 1)])
def test_a_palette_in_either_byte_order(order, bits, step):
    file = pydicom.dcmread(io.BytesIO(dicom(RAMP.astype("u2") % 256, "PALETTE COLOR")))
    file.PixelData = (RAMP % 256).astype(f"{order}u2").tobytes()
    for colour in ("Red", "Green", "Blue"):
        file.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [250, 3, bits])
        table = (np.arange(250) * step).astype(f"{order}u2")
        file.add_new(f"{colour}PaletteColorLookupTableData", "OW", table.tobytes())
    if order == ">":
        file.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRBigEndian
    options = {"implicit_vr": False, "little_endian": order == "<", "force_encoding": True}
    pydicom.dcmwrite(saved := io.BytesIO(), file, **options)
    expected = (RAMP % 256 - 3).clip(0, 249) << bits - 8
    np.testing.assert_array_equal(read(saved.getvalue(), 3)[..., 1], expected)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rtdose", "15 frames"),
        ("rtplan", "no image"),
        ("MR_truncated", "less than expected"),
        ("SC_rgb_rle_32bit", "more bits than float32"),
    ],
)
def test_what_cannot_be_one_whole_image_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        read((SHIPPED / f"{name}.dcm").read_bytes(), 3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("stated", [b"IS", b"DS", b"SH", b"AT", b"FL", b"PN"])
def test_a_number_stored_as_another_type_is_refused_or_harmless(stated):
    good = dicom(RAMP.astype("u2"), bits=12)
    places = [found.start() for found in re.finditer(rb"US\x02\x00", good[: -2 * RAMP.size])]
    assert len(places) > 5
    for at in places:
        with contextlib.suppress(ValueError):
            np.testing.assert_array_equal(read(good[:at] + stated + good[at + 2 :]), RAMP)


@pytest.mark.parametrize("kind", ["folder", "list", "tar"])
def test_scans_of_each_kind_share_a_batch(kind, tmp_path):
    scans = {
        "1.dcm": dicom(RAMP.astype("u2"), bits=12),
        "2.DCM": dicom(RAMP.astype("i2") - 1024, RescaleSlope=1, RescaleIntercept=1024),
    }
    for name, data in scans.items():
        (tmp_path / name).write_bytes(data)
    (tmp_path / "list.txt").write_text("1.dcm 0\n2.DCM 1\n")
    source = {
        "folder": af.sources.ImageFolder(tmp_path),
        "list": af.sources.FileList(tmp_path / "list.txt"),
        "tar": af.sources.WebDataset(write_tar(tmp_path / "a.tar", scans)),
    }[kind]
    (batch,) = af.Loader(source, 2, af.Window(0, 4095), channels=1)
    assert_close(batch["image"].numpy()[:, 0], [RAMP / 4095] * 2, 1e-6)


@pytest.mark.parametrize(("names", "dtype"), [("12", None), ("21", "float32")])
def test_a_scan_is_not_mixed_with_images_on_another_scale(names, dtype, tmp_path):
    (tmp_path / f"{names[0]}.dcm").write_bytes(dicom(RAMP.astype("u2"), bits=12))
    Image.fromarray(RAMP.astype("u2")).save(tmp_path / f"{names[1]}.png")
    with pytest.raises(ValueError, match="share no scale"):
        list(af.Loader(af.sources.ImageFolder(tmp_path), 2, channels=1, dtype=dtype))


@pytest.mark.parametrize("name", ["scan.png", "IM0001"])
@pytest.mark.parametrize("options", [[], ["--preset", "mammography"]])
def test_a_preview_makes_twelve_bits_visible(name, options, tmp_path):
    Image.fromarray(RAMP.astype("u2")).save(tmp_path / "scan.png")
    (tmp_path / "IM0001").write_bytes(dicom(RAMP.astype("u2"), bits=12))
    output = tmp_path / "sheet.png"
    assert main(["preview", str(tmp_path / name), *options, "--output", str(output)]) == 0
    cells = np.asarray(Image.open(output))[26:250]
    assert abs(cells[:, 6:230].mean() - 127.5) < 1 and 30 < cells[:, 300:400].mean() < 225
