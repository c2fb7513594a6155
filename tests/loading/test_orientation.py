"""Every way to state an orientation, for images, masks and video."""

import io
import struct

import av
import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import augfuse as af
from augfuse import formats
from augfuse.sources import VideoClips
from helpers import assert_close, assert_same_bytes
from loading.data import column, encode
from loading.image_files import chunk, png, smooth_levels, tiff

STORED = smooth_levels("rgb", 255)
# From EXIF's table of where the stored first row and first column belong.
UPRIGHT_OF = {
    1: lambda x: x,
    2: np.fliplr,
    3: lambda x: np.rot90(x, 2),
    4: np.flipud,
    5: lambda x: np.rot90(np.fliplr(x)),
    6: lambda x: np.rot90(x, -1),
    7: lambda x: np.rot90(np.flipud(x)),
    8: np.rot90,
}
LOSS = 8  # a wrong turn moves some pixel by over 50


def exif(value):
    tags = Image.Exif()
    tags[274] = value
    return tags.tobytes()


def xmp(value):
    return b'<rdf:Description tiff:Orientation="%d"/>' % value


def jpeg(*blocks, **options):
    data = encode(STORED, "JPEG", quality=95, **options)
    segments = [b"\xff\xe1" + struct.pack(">H", len(block) + 2) + block for block in blocks]
    return b"".join([data[:2], *segments, data[2:]])


def png_with_text(key, text, method):
    info = PngImagePlugin.PngInfo()
    getattr(info, method)(key, text, zip=True)
    return encode(STORED, pnginfo=info)


def png_with_late_exif(value):
    data = png(STORED, "rgb", 8)
    return data[:-12] + chunk(b"eXIf", exif(value)[6:]) + data[-12:]


def tiff_with(value, **options):
    return tiff(STORED, photometric="rgb", extratags=[(274, "H", 1, value)], **options)


def pillow_tiff(mode, value):
    image = Image.fromarray(STORED).convert(mode)
    return encode(image, "TIFF", compression="tiff_lzw", tiffinfo={274: value})


LONG_ENTRY = b"Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\4\0\0\0\1\0\0\0%c\0\0\0\0"
TAGGED = {
    "JPEG": lambda o: jpeg(exif(o)),
    "JPEG with XMP": lambda o: jpeg(xmp=xmp(o)),
    "JPEG whose XMP disagrees": lambda o: jpeg(exif(o), xmp=xmp(9 - o)),
    "JPEG with two blocks": lambda o: jpeg(exif(o), exif(9 - o)),
    "JPEG with a long entry": lambda o: jpeg(LONG_ENTRY % o),
    "JPEG in RGB": lambda o: jpeg(exif(o), keep_rgb=True),
    "PNG": lambda o: encode(STORED, exif=exif(o)),
    "PNG with a late chunk": png_with_late_exif,
    "PNG with XMP": lambda o: png_with_text("XML:com.adobe.xmp", xmp(o).decode(), "add_itxt"),
    "PNG with a profile": lambda o: png_with_text(
        "Raw profile type exif", f"\nexif\n32\n{exif(o).hex()}\n", "add_text"
    ),
    "TIFF": tiff_with,
    "TIFF in planes": lambda o: tiff_with(o, is_planar=True, compression="zlib", byteorder=">"),
    "TIFF with XMP": lambda o: tiff(STORED, photometric="rgb", extratags=[(700, "B", 0, xmp(o))]),
    "TIFF in YCbCr": lambda o: pillow_tiff("YCbCr", o),
    "TIFF in Lab": lambda o: pillow_tiff("LAB", o),
    "WebP": lambda o: encode(STORED, "WEBP", lossless=True, exif=exif(o)),
    "WebP with XMP": lambda o: encode(STORED, "WEBP", lossless=True, xmp=xmp(o)),
    "AVIF": lambda o: encode(STORED, "AVIF", quality=95, speed=10, exif=exif(o)),
}


def load(item, **options):
    (batch,) = af.Loader([item], framework="numpy", **options)
    return {key: value[0] for key, value in batch.items()}


def opened(data):
    return Image.open(io.BytesIO(data))


@pytest.mark.parametrize("kind", TAGGED)
@pytest.mark.parametrize("wrap", [bytes, opened])
def test_image_and_mask_are_turned_alike_and_once(kind, wrap):
    items = [{key: wrap(TAGGED[kind](o)) for key in ("image", "mask")} for o in UPRIGHT_OF]
    # The same objects serve each loader, and loading one must not use up its tag.
    for choice in (None, "ignore", "apply"):
        loader = af.Loader(items, exif=choice, framework="numpy")
        for batch, upright in zip(loader, UPRIGHT_OF.values(), strict=True):
            expected = STORED if choice == "ignore" else upright(STORED)
            assert_close(batch["image"][0], expected, LOSS)
            assert_same_bytes(batch["mask"], batch["image"])


def test_deep_avif_is_turned_by_its_boxes():
    deep = smooth_levels("rgb", 1023)
    data = imagecodecs.avif_encode(deep, 100, bitspersample=10, speed=10)
    # The optional box that describes the colours gives way to a rotation of the same length.
    at = data.index(b"pixi")
    length = int.from_bytes(data[at - 4 : at])
    turned = data[:at] + b"irot\1".ljust(length - 4, b"\0") + data[at + length - 4 :]
    listed = turned.index(b"ipma") + 16  # the item's second property, now an essential one
    turned = turned[:listed] + bytes([turned[listed] | 0x80]) + turned[listed + 1 :]
    assert_same_bytes(load({"image": turned, "mask": turned})["mask"], np.rot90(deep))


def test_photos_that_exif_turns_take_the_fast_route():
    assert all(formats.read_header(jpeg(exif(o))).is_ordinary_jpeg for o in UPRIGHT_OF)


@pytest.mark.parametrize("block", [exif(0), exif(9), b"Exif\0\0", b"Exif\0\0II*\0\xff\xff\0\0"])
def test_broken_metadata_turns_nothing(block):
    for data in (jpeg(block), encode(STORED, exif=block)):
        assert_close(load({"image": data, "boxes": [[1, 1, 2, 2]]})["image"], STORED, LOSS)


CLASSES = STORED[..., 1] // 16
UNTAGGED_LABELS = {
    "array": {"mask": CLASSES},
    "file": {"mask": encode(CLASSES)},
    "Pillow": {"mask": Image.fromarray(CLASSES)},
    "another tag": {"mask": encode(CLASSES, exif=exif(2))},
    "keypoints": {"keypoints": [[3, 4]]},
    "boxes beside a tagged mask": {"mask": encode(CLASSES, exif=exif(3)), "boxes": [[1, 2, 5, 6]]},
}


@pytest.mark.parametrize("labels", UNTAGGED_LABELS)
@pytest.mark.parametrize("wrap", [bytes, opened])
def test_labels_without_the_tag_are_ambiguous(labels, wrap):
    item = {"image": wrap(jpeg(exif(3))), **UNTAGGED_LABELS[labels]}
    with pytest.raises(ValueError, match=r'sample 0 of list: .*EXIF.*exif="apply".*exif="ignore"'):
        load(item)
    assert_close(load(item, exif="ignore")["image"], STORED, LOSS)
    assert_close(load(item, exif="apply")["image"], STORED[::-1, ::-1], LOSS)


def test_labels_are_in_the_frame_that_was_chosen():
    image, flip = jpeg(exif(6)), af.RandomHorizontalFlip(1)
    for choice, mask in (("apply", np.rot90(CLASSES, -1)), ("ignore", CLASSES)):
        sample = load({"image": image, "mask": mask}, recipe=flip, exif=choice)
        assert_same_bytes(sample["mask"], mask[:, ::-1])
        assert_close(sample["image"][..., 1] // 16, sample["mask"], 1)
    with pytest.raises(ValueError, match="exif must be"):
        af.Loader([image], exif=True)


@pytest.mark.parametrize("how", ["inline", "workers", "stream", "stream in a worker", "cache"])
@pytest.mark.parametrize("place", [0, 3])
def test_skipping_does_not_swallow_the_ambiguity(how, place, tmp_path):
    items = [{"image": jpeg(exif(3 if i == place else 1)), "mask": CLASSES} for i in range(5)]
    options = {"cache": tmp_path, "cache_key": "a"} if how == "cache" else {}
    source = iter(items) if "stream" in how else items
    with pytest.raises(ValueError, match=f"sample {place} of .*EXIF"):
        column(af.Loader(source, 2, on_error="skip", num_workers=int("worker" in how), **options))


def test_frames_are_turned_too():
    clip = [jpeg(exif(8)), encode(STORED, exif=exif(8))]
    assert_close(load({"image": clip})["image"], np.stack([np.rot90(STORED)] * 2), LOSS)
    with pytest.raises(ValueError, match="EXIF"):
        load({"image": clip, "keypoints": [[3, 4]]})


FRAME = STORED[:32, :40]
# A display matrix's top left corner, which maps a stored (x, y) row to the screen, with y down.
MATRICES = [
    *([[x, 0], [0, y]] for x in (1, -1) for y in (1, -1)),
    *([[0, y], [x, 0]] for x in (1, -1) for y in (1, -1)),
]


def write_turned_video(path, matrix, codec="libvpx-vp9"):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, width=40, height=32, bit_rate=10**6)
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(FRAME), "rgb24")
        container.mux([*stream.encode(frame), *stream.encode()])
    data = bytearray(path.read_bytes())
    (a, b), (c, d) = np.array(matrix) << 16
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    return VideoClips(path, 1)


@pytest.mark.parametrize("matrix", MATRICES, ids=str)
def test_video_follows_its_display_matrix(matrix, tmp_path):
    item = write_turned_video(tmp_path / "a.mp4", matrix)[0]
    y, x = np.mgrid[:32, :40]
    shown = np.dstack([x, y]) @ matrix
    shown -= shown.min((0, 1))
    expected = np.zeros((*shown.max((0, 1))[::-1] + 1, 3))
    expected[shown[..., 1], shown[..., 0]] = FRAME
    assert_close(load(item)["image"][0], expected, LOSS)
    assert_close(load(item, exif="ignore")["image"][0], FRAME, LOSS)
    if matrix != [[1, 0], [0, 1]]:
        with pytest.raises(ValueError, match="EXIF"):
            load({**item, "boxes": [[1, 2, 5, 6]]})
