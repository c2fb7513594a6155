"""Drawing first and decoding only what the draw reads gives the bytes of a whole decode."""

import numpy as np
import pytest
from PIL import Image

import augfuse as af
import fronts
from fronts import feed, needs_dali_builtins, run_pipeline
from helpers import assert_close, assert_same_bytes, noise
from loading.data import encode

IDS = np.arange(24)
CROP = af.RandomResizedCrop((24, 31), scale=(0.02, 1))
RECIPES = {
    "faint-blur": [
        af.RandomCrop(20, pad_if_needed=True),
        af.GaussianBlur(5, (0.15, 0.25)),
        af.CenterCrop(10),
    ],
    "function": [
        af.RandomCrop(20, pad_if_needed=True),
        af.Lambda(lambda image, _: 255 - image),
        af.RandomCrop(10),
    ],
    "crop": [CROP, af.RandomHorizontalFlip()],
    "mirrored first": [af.RandomHorizontalFlip(), af.RandomVerticalFlip(), CROP],
    "changed first": [af.RandomCutout(p=1), af.RandomGamma((0.5, 2), p=1), CROP],
    "two crops": [af.CenterCrop((41, 37)), CROP, af.RandomAffine(20, p=1)],
    "padded": [af.CenterCrop((40, 200))],
    "resized first": [af.Resize(40), af.CenterCrop(33)],
    "warped first": [af.RandomAffine(20), CROP],
}


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return {"format": "JPEG", "exif": exif}


SAVED_AS = [
    *({"format": "JPEG", "subsampling": subsampling} for subsampling in (0, 1, 2)),
    {"format": "JPEG", "progressive": True},
    {"format": "JPEG", "restart_marker_blocks": 3},
    {"format": "PNG"},
    *map(turned, (2, 3, 5, 6, 8)),
]


def files(rng):
    sizes = rng.integers(60, 130, (len(IDS), 2))
    pixels = [
        noise(rng, (*size, 3))[..., 0 if i == 22 else slice(3)] for i, size in enumerate(sizes)
    ]
    return [encode(image, **SAVED_AS[i % len(SAVED_AS)]) for i, image in enumerate(pixels)]


def as_node(encoded):
    return feed([np.frombuffer(data, np.uint8) for data in encoded])


@needs_dali_builtins
@pytest.mark.parametrize("name", RECIPES)
def test_decode_equals_a_whole_decode_and_a_call(name, dali_device, rng):
    recipe, encoded = af.Compose(RECIPES[name]), files(rng)
    device = "mixed" if dali_device == "gpu" else "cpu"

    def build():
        node, points = as_node(encoded), feed(rng.uniform(0, 60, (len(IDS), 5, 2)))
        whole = fronts.fn.decoders.image(node, device=device, jpeg_fancy_upsampling=True)
        given = {"mask": whole // 32, "keypoints": points, "ids": feed(IDS), "epoch": feed(IDS % 3)}
        return [*recipe.decode(node, device, **given).values(), *recipe(whole, **given).values()]

    outputs = run_pipeline(len(IDS), dali_device, build)
    for actual, expected in zip(outputs[:4], outputs[4:], strict=True):
        assert_same_bytes(np.stack(actual), np.stack(expected))


@needs_dali_builtins
def test_only_the_crop_is_decoded():
    recipe = af.Compose([af.RandomHorizontalFlip(), CROP])

    def build():
        who = {"ids": feed(IDS), "epoch": 0, "view": 0}
        return fronts.fn.augfuse.region(feed([[90, 120]] * 24), program=recipe.program.text, **who)

    extents = run_pipeline(len(IDS), "cpu", build)[1]
    crops = [drawn[-1][1] for drawn in recipe.draws((90, 120), ids=IDS, epoch=0)]
    assert np.array(extents).tolist() == [[crop["width"], crop["height"]] for crop in crops]


@needs_dali_builtins
def test_decode_draws_afresh_without_ids(rng):
    encoded = [encode(noise(rng, (80, 90, 3)), "JPEG")] * 8
    (images,) = run_pipeline(8, "cpu", lambda: CROP.decode(as_node(encoded)))
    assert len({image.tobytes() for image in images}) == 8 and images[0].shape == (24, 31, 3)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("channels", [1, 3])
def test_the_loaders_batches_replay_from_whole_images(name, channels, rng):
    encoded = [*files(rng), encode(noise(rng, (70, 60, 3)), "BMP")]
    options = {"framework": "numpy", "channels": channels, "exif": "apply"}
    wholes = [batch["image"][0] for batch in af.Loader(encoded, **options)]
    dataset = [
        {"image": data, "mask": whole[..., 0] // 32, "boxes": np.float32([[3, 4, 50, 55]])}
        for data, whole in zip(encoded, wholes, strict=True)
    ]
    loader = af.Loader(dataset, 25, RECIPES[name], shuffle=True, **options)
    (batch,) = loader
    for row, index in enumerate(batch["id"]):
        expected = loader.recipe(dataset[index] | {"image": wholes[index]}, ids=index, epoch=0)
        for key in ("image", "mask"):
            assert_same_bytes(batch[key][row], expected[key])
        assert_close(batch["boxes"][row], expected["boxes"], 0)


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_deep_files_with_their_own_white(dtype, rng):
    scan = noise(rng, (70, 90, 1), np.uint16) // 16
    levels = {"max_value": 4095} if dtype is None else {}
    recipe = af.Compose([CROP, af.RandomGamma(2, p=1)], **levels)
    options = {"channels": 1, "framework": "numpy", "dtype": dtype}
    (from_file,), (from_array,) = (
        af.Loader([image] * 4, 4, recipe, **options) for image in (encode(scan[..., 0]), scan)
    )
    assert_same_bytes(from_file["image"], from_array["image"])
