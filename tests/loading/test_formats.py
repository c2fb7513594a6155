"""Every kind of image file against the array that was written to it."""

import io
import struct
from collections import defaultdict

import numpy as np
import pytest
import tifffile
from PIL import Image

import augfuse as af
from augfuse import formats
from augfuse.cli import main
from augfuse.loader import BadSample
from helpers import assert_close, assert_same_bytes
from loading.data import assert_same_batches, encode
from loading.image_files import (
    HEIGHT,
    WIDTH,
    WRITERS,
    files,
    named,
    plain,
    random_levels,
    smooth_levels,
    tiff,
)

RGB = random_levels("rgb", 255)


def load(items, **options):
    (batch,) = af.Loader(items, len(items), framework="numpy", **options)
    return batch


def assert_shows(pixels, file, channels):
    expected = file.image(channels)
    is_mixed = channels == 1 and file.model in ("rgb", "rgba", "palette", "cmyk")
    if file.white is None:
        precision = np.finfo(file.dtype).eps + 1e-5 if is_mixed else 1e-12
        rounding = precision * np.abs(expected).max()
    else:
        # libpng cuts two of grey's weights to 15 bits, adds the rest to the third, and truncates.
        rounding = 1 + 2 * file.top / 2**15 if is_mixed else 0.501
    assert (pixels.dtype, pixels.shape) == (file.dtype, expected.shape), file.name
    assert np.abs(pixels - expected).max() <= rounding + file.loss * file.top, file.name


@pytest.mark.parametrize("family", WRITERS)
def test_images_are_what_was_written(family):
    alike = defaultdict(list)
    for file in files(family):
        for channels in [file.written.shape[2]] if file.model == "bands" else (1, 3):
            alike[channels, file.dtype].append(file)
    for (channels, _), group in alike.items():
        batch = load([file.data for file in group], channels=channels)
        for file, pixels in zip(group, batch["image"], strict=True):
            assert_shows(pixels, file, channels)
            # The library too, for the files that went to DALI.
            assert_shows(formats.read_image(file.data, channels), file, channels)


@pytest.mark.parametrize("family", WRITERS)
def test_masks_are_the_numbers_that_were_written(family):
    alike = defaultdict(list)
    for file in files(family):
        if not file.loss:
            mask = formats.decode(file.data).as_mask()
            assert mask.dtype.isnative and np.array_equal(mask, plain(file.written)), file.name
            if mask.dtype.kind != "f":
                alike[mask.dtype, mask.shape].append(file)
    for group in alike.values():
        items = [{"image": RGB, "mask": file.data} for file in group]
        masks = load(items, recipe=af.RandomHorizontalFlip(1))["mask"]
        assert np.array_equal(masks, [plain(file.written)[:, ::-1] for file in group])


def test_ordinary_jpegs_take_the_fast_route():
    for name in ("grey False", "420 False", "444 True", "trailer"):
        assert formats.read_header(named("jpegs", name).data).is_ordinary_jpeg, name


def test_no_level_is_lost_on_the_way_to_white():
    data = b"P5 32 32 1023\n" + np.arange(1024, dtype=">u2").tobytes()
    levels = load([data], channels=1)["image"].ravel()
    assert (len(np.unique(levels)), levels[0], levels[-1]) == (1024, 0, 65535)


def test_first_values_that_look_like_the_end_of_a_header():
    for header, dtype in ((b"P5 4 1 255\n", "u1"), (b"Pf\n1 1\n-1.0\n", "<f4")):
        for raw in (b"\n \n?", b"#1\n?"):
            image = load([header + raw], channels=1)["image"]
            assert_same_bytes(image.ravel(), np.frombuffer(raw, dtype))


MIXED = [
    ("jpegs", "420 False"),
    ("tiffs", "rgb None >u1 planes"),
    ("others", "GIF palette"),
    ("pngs", "rgb 8 plain"),
    ("netpbms", "rgb 1023 raw"),
    ("pngs", "grey 16 plain"),
    ("netpbms", "PFM rgb <"),
]


@pytest.mark.parametrize(("dtype", "count"), [("uint8", 6), ("uint16", 6), ("float32", 7)])
@pytest.mark.parametrize("order", [1, -1])
def test_formats_share_a_batch(dtype, count, order, device):
    mixed = [named(*each) for each in MIXED[:count]][::order]
    top = 1 if dtype == "float32" else np.iinfo(dtype).max
    for batch_size in (1, 2, count):
        loader = af.Loader([file.data for file in mixed], batch_size, dtype=dtype, device=device)
        images = np.concatenate([batch["image"].cpu().numpy() for batch in loader])
        assert images.dtype == dtype
        for file, planes in zip(mixed, images, strict=True):
            tolerance = file.loss + (1 / 255 if dtype == "uint8" else 1 / 65535)
            assert_close(planes.transpose(1, 2, 0) / top, file.image(3) / file.top, tolerance)


def test_mixed_formats_in_workers_and_in_the_cache(tmp_path):
    items, recipe = [named(*each).data for each in MIXED], [af.Resize(20), af.standard_recipe()]
    expected = list(af.Loader(items, 3, recipe, dtype="float32"))
    for options in ({"num_workers": 1}, {"cache": tmp_path, "cache_key": "a"}):
        assert_same_batches(af.Loader(items, 3, recipe, dtype="float32", **options), expected)


def test_frames_of_mixed_formats_and_depths():
    deep = RGB.astype(np.uint16) * 257
    png, bmp, pnm = encode(RGB), encode(RGB, "BMP"), b"P6 %d %d 65535\n" % (WIDTH, HEIGHT)
    clips = [{"image": x} for x in ([png, pnm + deep.tobytes()], [png, png], [bmp, png])]
    assert_same_bytes(load(clips)["image"], np.broadcast_to(deep, (3, 2, *RGB.shape)))
    with pytest.raises(BadSample, match="frames differ in size"):
        load([{"image": [bmp, encode(RGB[1:], "BMP")]}])


def test_a_decoded_file_mixes_with_arrays():
    scan = random_levels("grey", 255) / np.float32(3)
    for items in ([scan, tiff(scan)], [tiff(scan), scan]):
        assert_same_bytes(load(items, channels=1)["image"], np.stack([scan, scan]))


def test_channels_of_files_with_more_bands():
    four = random_levels("rgba", 65535)
    for extra in ("unassalpha", "unspecified"):
        data = tiff(four, photometric="rgb", extrasamples=[extra])
        assert_same_bytes(load([data], channels=4)["image"][0], four)
        assert_same_bytes(load([data])["image"][0], four[..., :3])
    assert (load([encode(RGB)], channels=4)["image"][0, ..., 3] == 255).all()
    for channels in (1, 3, 4):
        with pytest.raises(BadSample, match=r"it has 5 bands.*pass channels=5"):
            load([named("tiffs", "bands 5 <u2 strips").data], channels=channels)
    with pytest.raises(BadSample, match=r"it has 3 bands.*pass channels=3"):
        load([encode(RGB)], channels=5)


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "CMYK", "YCbCr", "HSV", "RGBX"])
def test_pillow_images_come_out_as_pillow_converts_them(mode):
    image = Image.fromarray(smooth_levels("rgb", 255)).convert(mode)
    for channels, target in ((1, "L"), (3, "RGB"), (4, "RGBA")):
        expected = np.atleast_3d(image.convert("RGB").convert(target))
        assert_close(load([image], channels=channels)["image"][0], expected, mode == "CMYK")


def test_pillow_images_of_32_bit_integers():
    levels = random_levels("grey", 65535)
    for offset, dtype in ((0, np.uint16), (-1000, np.float32)):
        values = levels.astype(np.int32) + offset
        image = load([Image.fromarray(plain(values))], channels=1)["image"][0]
        assert_same_bytes(image, values.astype(dtype))


@pytest.mark.parametrize("family", WRITERS)
def test_a_truncated_file_is_never_taken_for_whole(family):
    # Half of a file of two pictures may hold all of the first.
    cut = [f for f in files(family) if "two" not in f.name and "animated" not in f.name]
    for file in (file for file in cut if file.name != "trailer"):
        with pytest.raises(ValueError, match="cannot be decoded") as caught:
            formats.read_image(file.data[: len(file.data) // 2], file.written.shape[2])
        assert "not supported" not in str(caught.value), file.name


def with_tiff_tag(name, value):
    file = io.BytesIO(tiff(RGB, photometric="rgb"))
    with tifffile.TiffFile(file) as opened:
        opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


JPEG = encode(RGB, "JPEG")
UNSUPPORTED = {
    "complex": tiff(RGB[..., :1].astype(np.complex64)),
    "CFA": with_tiff_tag("PhotometricInterpretation", 32803),
    "JBIG": with_tiff_tag("Compression", 34661),
    "hierarchical": JPEG.replace(b"\xff\xc0", b"\xff\xc5", 1),
    "HEIF": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "QOI": encode(RGB, "QOI"),
    "supported format": encode(RGB, "TGA"),
}


@pytest.mark.parametrize("kind", UNSUPPORTED)
def test_an_unsupported_file_is_not_called_damaged(kind):
    with pytest.raises(BadSample, match=kind) as caught:
        load([UNSUPPORTED[kind]])
    assert "supported" in str(caught.value) and "damaged" not in str(caught.value)


def test_damage_that_only_dali_meets_is_called_damage():
    png = encode(RGB)
    with pytest.raises(BadSample, match="sample 1 of list: it is damaged"):
        load([png, png[:60] + bytes(200) + png[260:]])


def test_size_limits_refuse_from_the_header():
    size = struct.pack(">HH", HEIGHT, WIDTH)
    for data in (
        JPEG.replace(size, struct.pack(">HH", 9000, 9000), 1),
        with_tiff_tag("ImageWidth", 40000),
        b"P5 9000 9000 255\n",
        encode(RGB, "GIF").replace(b",\0\0\0\0%c\0%c\0" % (WIDTH, HEIGHT), b",\0\0\0\0@@@@", 1),
        b"P7\nWIDTH 4000\nHEIGHT 4000\nDEPTH 100\nMAXVAL 255\nENDHDR\n",
        encode(RGB, "BMP").replace(struct.pack("<II", WIDTH, HEIGHT), b"\0\x40\0\0" * 2, 1),
    ):
        for item in (data, {"image": RGB, "mask": data}):
            with pytest.raises(BadSample, match="past the limit"):
                load([item])


def test_the_commands_read_what_the_loader_reads(tmp_path):
    flat = np.full((20, 20, 3), (200, 100, 50), np.uint16) * 257
    (tmp_path / "photos").mkdir()
    path, sheet = tmp_path / "photos" / "planar.tif", tmp_path / "sheet.png"
    path.write_bytes(tiff(flat, is_planar=True, photometric="rgb"))
    for command, source in (("preview", path), ("demo", path.parent)):
        assert main([command, str(source), "--output", str(sheet)]) == 0
        assert Image.open(sheet).getpixel((100, 100)) == (200, 100, 50)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", WRITERS)
def test_a_damaged_header_is_read_or_raises_value_error(family, rng):
    small = [file for file in files(family) if len(file.data) < 1 << 16]
    outcomes = set()
    for _ in range(400):
        data = bytearray(small[rng.integers(len(small))].data)
        for at in rng.integers(0, min(len(data), 250), 3):
            data[at] = rng.integers(256)
        try:
            outcomes.add(type(formats.read_header(bytes(data))))
        except ValueError:
            outcomes.add(ValueError)
    assert outcomes == {formats.Header, ValueError}


def tiff_of(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("stored", "straight"),
    [
        (np.uint8([100, 50, 25, 128]), [199, 100, 50, 128]),
        (np.uint8([0, 0, 0, 0]), [0, 0, 0, 0]),
        (np.uint16([100, 13107]), [500, 500, 500, 13107]),
        (np.float32([0.25, 0.5, 1, 0.5]), [0.5, 1, 2, 0.5]),
    ],
)
def test_premultiplied_alpha_is_divided_out(stored, straight):
    photometric = "rgb" if len(stored) == 4 else "minisblack"
    data = tiff_of(np.tile(stored, (8, 8, 1)), photometric=photometric, extrasamples=["assocalpha"])
    assert formats.read_image(data, 4)[0, 0].tolist() == straight
    assert formats.read_image(data, 3)[0, 0].tolist() == straight[:3]


@pytest.mark.parametrize(
    ("kind", "axes"),
    [("ome", "CYX"), ("ome", "ZCYX"), ("ome", "CZYX"), ("ome", "TCZYX"), ("imagej", "ZCYX")],
)
def test_a_microscopes_channels_are_the_bands_of_its_first_picture(kind, axes, rng):
    stack = rng.integers(2**16, size=[{"C": 5, "Y": 6, "X": 7}.get(x, 2) for x in axes], dtype="u2")
    data = tiff_of(stack, photometric="minisblack", metadata={"axes": axes}, **{kind: True})
    first = stack[tuple(slice(None) if axis in "CYX" else 0 for axis in axes)]
    np.testing.assert_array_equal(formats.read_image(data, 5), np.moveaxis(first, 0, 2))
    with pytest.raises(ValueError, match="pass channels=5"):
        formats.read_image(data, 3)
