import numpy as np
import pytest
from PIL import Image

import augfuse as af
from augfuse import formats
from augfuse.loader import BadSample
from augfuse.sources import MaskFolder
from augfuse.sources.wrappers import fitted
from helpers import assert_same_bytes
from loading.data import encode
from loading.labelled import (
    SIZE,
    batches,
    classes_of,
    palette_png,
    png,
    released_fingerprint,
    write,
    write_pairs,
)


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path)


def test_masks_are_paired_by_name_and_stay_indices(pairs):
    (batch,) = batches(MaskFolder(pairs / "images", pairs / "masks"))
    assert batch["image"][:, 0, 0, 0].tolist() == [0, 1, 2]
    np.testing.assert_array_equal(batch["mask"], [classes_of(i)[:, ::-1] for i in range(3)])


def test_masks_may_lie_among_their_images(tmp_path):
    write(tmp_path, {"1.png": png(1), "1_mask.png": palette_png(1)})
    source = MaskFolder(tmp_path, tmp_path, suffix="_mask")
    assert list(source) == [{"image": png(1), "mask": palette_png(1)}]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("images/d.png", r"images without a mask \(1\): .*d.png"),
        ("masks/d.png", r"masks without an image \(1\): .*d.png"),
        ("masks/a.bmp", "a.bmp and .*a.png have the same name"),
    ],
)
def test_an_unpaired_file_is_named(pairs, name, message):
    write(pairs, {name: png()})
    with pytest.raises(ValueError, match=message):
        MaskFolder(pairs / "images", pairs / "masks")


def test_unpaired_files_may_be_left_out(pairs, caplog):
    write(pairs, {"images/d.png": png()})
    assert len(MaskFolder(pairs / "images", pairs / "masks", allow_unpaired=True)) == 3
    assert "d.png" in caplog.text


def test_a_one_bit_mask_takes_a_class_to_ignore(tmp_path):
    write(tmp_path, {"images/1.png": png(), "masks/1.png": encode(np.ones(SIZE, bool))})
    source = MaskFolder(tmp_path / "images", tmp_path / "masks")
    (batch,) = batches(source, af.Compose([af.Pad(2)], mask_fill=255))
    assert np.unique(batch["mask"]).tolist() == [1, 255]


def test_a_mask_of_another_size_is_named(pairs):
    write(pairs, {"masks/c.1.PNG": encode(np.zeros((30, 20), np.uint8))})
    with pytest.raises(BadSample, match=r"c.1.png with .*c.1.PNG.*mask"):
        batches(MaskFolder(pairs / "images", pairs / "masks"))


def test_cityscapes_names_pair_among_its_other_labels(tmp_path):
    files = {f"left/ulm/ulm_{i}_leftImg8bit.png": png(i) for i in (1, 2)}
    for kind in ("labelIds", "instanceIds", "color"):
        files |= {f"fine/ulm/ulm_{i}_gtFine_{kind}.png": png(9) for i in (1, 2)}
    files |= {f"fine/ulm/ulm_{i}_gtFine_labelIds.png": palette_png(i) for i in (1, 2)}
    write(tmp_path, files)
    source = MaskFolder(
        tmp_path / "left", tmp_path / "fine", suffix="_gtFine_labelIds", image_suffix="_leftImg8bit"
    )
    assert list(source) == [{"image": png(i), "mask": palette_png(i)} for i in (1, 2)]
    with pytest.raises(ValueError, match="image_suffix="):
        MaskFolder(tmp_path / "left", tmp_path / "fine", suffix="_gtFine_labelIds")


@pytest.mark.parametrize("suffix", ["", "_mask"])
def test_images_with_an_ending_may_lie_among_their_masks(tmp_path, suffix):
    write(tmp_path, {"1_sat.png": png(1), f"1{suffix}.png": palette_png(1)})
    source = MaskFolder(tmp_path, tmp_path, suffix=suffix, image_suffix="_sat")
    assert list(source) == [{"image": png(1), "mask": palette_png(1)}]


SHAPE = np.tri(*SIZE, dtype=bool)
WHITE = SHAPE * np.uint8(255)
IGNORES_WHITE = af.Compose([af.Pad(2)], mask_fill=255)


def with_palette(indices, colours):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(bytes(colours))
    return encode(picture)


SAVED = {
    "grey": encode(WHITE),
    "1-bit": encode(SHAPE),
    "RGB": encode(np.dstack([WHITE] * 3)),
    "RGBA": encode(np.dstack([WHITE] * 3 + [np.full(SIZE, 255, np.uint8)])),
    "grey JPEG": encode(WHITE, "JPEG", quality=50),
    "colour JPEG": encode(np.dstack([WHITE] * 3), "JPEG"),
    "palette, white first": with_palette(~SHAPE, [255, 255, 255, 0, 0, 0]),
    "1-bit BMP": encode(SHAPE, "BMP"),
    "GIF": encode(WHITE, "GIF"),
    "TIFF": encode(WHITE, "TIFF"),
}


def folder_of(root, masks, **options):
    for index, mask in enumerate(masks):
        write(root, {f"images/{index:03}.png": png(), f"masks/{index:03}.png": mask})
    return MaskFolder(root / "images", root / "masks", **options)


def mask_of(source, index):
    return formats.decode(source[index]["mask"]).as_mask()


@pytest.mark.parametrize("way", SAVED)
@pytest.mark.parametrize(("binary", "white"), [(None, 255), (True, 1)])
def test_a_black_and_white_mask_is_the_same_however_it_was_saved(tmp_path, way, binary, white):
    source = folder_of(tmp_path, [SAVED["grey"], SAVED[way]], binary=binary)
    for index in (0, 1):
        assert_same_bytes(mask_of(source, index), SHAPE * np.uint8(white))


@pytest.mark.parametrize(
    ("usual", "stray", "white"), [("grey", "1-bit", 255), ("1-bit", "grey", 1)]
)
def test_a_mask_that_was_not_surveyed_follows_the_others(tmp_path, usual, stray, white):
    source = folder_of(tmp_path, [SAVED[stray if i == 15 else usual] for i in range(40)])
    np.testing.assert_array_equal(mask_of(source, 15), SHAPE * white)


def test_a_jpeg_mask_keeps_its_orientation(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    source = folder_of(tmp_path, [encode(WHITE, "JPEG", exif=exif)])
    assert formats.read_header(source[0]["mask"]).orientation == 6
    assert_same_bytes(mask_of(source, 0), WHITE)


def test_a_jpeg_mask_with_a_third_class_is_not_merged(tmp_path):
    three = WHITE.copy()
    three[:10, 16:] = 128
    source = folder_of(tmp_path, [SAVED["grey JPEG"]] * 2 + [encode(three, "JPEG")])
    with pytest.raises(ValueError, match=r"not black and white.*binary=False"):
        source[2]


@pytest.mark.parametrize(
    "masks",
    [
        [encode(classes_of(0)), SAVED["grey"]],  # in which 255 is the class to ignore
        [encode(np.dstack([WHITE, 0 * WHITE, 0 * WHITE])), encode(np.zeros((*SIZE, 3), np.uint8))],
        [SAVED["palette, white first"]],
        [SAVED["1-bit"]],
    ],
)
def test_classes_keep_their_files_and_their_fingerprint(tmp_path, masks):
    source = folder_of(tmp_path, masks)
    assert [sample["mask"] for sample in source] == masks
    assert source.fingerprint() == released_fingerprint(source, source.files(), None)
    fitted(IGNORES_WHITE, source)


@pytest.mark.parametrize(("way", "stays"), [("grey", True), ("1-bit", False), ("grey JPEG", False)])
def test_the_fingerprint_changes_only_with_the_masks(tmp_path, way, stays):
    source = folder_of(tmp_path, [SAVED["grey"], SAVED[way]])
    assert (source.fingerprint() == released_fingerprint(source, source.files(), None)) == stays


SOFT = encode(np.asarray(Image.fromarray(WHITE).rotate(10, Image.BICUBIC)))


@pytest.mark.parametrize("mask", [SAVED["grey"], SAVED["colour JPEG"], SOFT])
def test_padding_is_never_the_object(tmp_path, mask):
    masks = [encode(0 * WHITE)] * 30 + [mask]
    with pytest.raises(ValueError, match=r"mask_fill=255.*MaskFolder\(binary=True\)"):
        fitted(IGNORES_WHITE, folder_of(tmp_path, masks))
    stored = folder_of(tmp_path, masks, binary=False)
    assert fitted(IGNORES_WHITE, stored).field_roles == {} and stored[30]["mask"] == mask
    (batch,) = batches(folder_of(tmp_path, masks, binary=True), IGNORES_WHITE, sampler=[30])
    assert np.unique(batch["mask"][0, 2:-2, 2:-2]).tolist() == [0, 1]
