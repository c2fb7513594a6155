import numpy as np
import pytest
import torch
from monai.inferers import sliding_window_inference

import augfuse.numpy as an
import augfuse.torch as at
from fronts import ERRORS, feed, needs_dali, run_pipeline
from helpers import assert_close, assert_same_bytes, noise, rounding_tolerance

# The image, the tile and the overlap.
TILINGS = [
    ((64, 96), (32, 32), 0),
    ((70, 101), (32, 48), 0.25),
    ((45, 131), (20, 33), 0.7),
    ((33, 33), (32, 32), 0.5),
    ((21, 90), (32, 40), 0.3),
    ((9, 14), (16, 19), 0.25),
    ((12, 9), (1, 3), 0.9),
]


def by_monai(planes, size, overlap, model=lambda tile: tile, **options):
    """The tiles that its model is given, and what it makes of the answers."""
    seen = []

    def noting(tile):
        seen.append(tile[0].clone())
        return model(tile)

    merged = sliding_window_inference(planes[None], size, 1, noting, overlap, **options)
    return torch.stack(seen), merged[0]


def planar(pixels):
    return torch.from_numpy(np.moveaxis(pixels, -1, -3).astype(np.float32))


@pytest.mark.parametrize(("image_size", "size", "overlap"), TILINGS)
def test_tiles_are_monais(front, dtype, image_size, size, overlap, rng):
    images = noise(rng, (2, *image_size, 3), dtype)
    fill = 0.5 if np.dtype(dtype).kind == "f" else 7
    if type(front).__name__ == "DaliFront":
        tiles = dali_tiles(images, front.device, size=size, overlap=overlap, fill=fill)
    else:
        tiles = front.call("tile", images, size=size, overlap=overlap, fill=fill)
    for image, own in zip(images, tiles, strict=True):
        expected, _ = by_monai(planar(image), size, overlap, cval=fill)
        assert_same_bytes(own, expected.movedim(1, -1).numpy().astype(dtype))


def dali_tiles(images, device, **options):
    from nvidia.dali import fn

    def build():
        return fn.augfuse.tile(feed(images, device, "HWC"), **options)

    return run_pipeline(len(images), device, build)[0]


@needs_dali
def test_each_image_in_dali_has_its_own_count(dali_device, rng):
    images = [noise(rng, (*size, 3)) for size in ((20, 20), (64, 33), (100, 150))]
    tiles = dali_tiles(images, dali_device, size=32, overlap=0.1)
    assert [len(own) for own in tiles] == [1, 6, 24]
    for image, own in zip(images, tiles, strict=True):
        assert_same_bytes(own, an.tile(image, 32, overlap=0.1))


@pytest.mark.parametrize("window", ["constant", "gaussian"])
@pytest.mark.parametrize("channels", [1, 3, 21])
@pytest.mark.parametrize(("image_size", "size", "overlap"), TILINGS[:-1])
def test_merging_is_monais(dense_front, image_size, size, overlap, channels, window, rng):
    answers = []

    def model(tile):
        answers.append(noise(rng, (*size, channels), np.float32))
        return planar(answers[-1])[None]

    _, expected = by_monai(torch.zeros(1, *image_size), size, overlap, model, mode=window)
    merged = dense_front.call(
        "merge", np.stack(answers)[None], image_size=image_size, overlap=overlap, window=window
    )
    assert_close(merged[0], expected.movedim(0, -1), 1e-5)


@pytest.mark.parametrize("window", ["constant", "gaussian"])
@pytest.mark.parametrize(("image_size", "size", "overlap"), TILINGS)
def test_merging_undoes_tiling(dense_front, dtype, image_size, size, overlap, window, rng):
    clips = noise(rng, (2, 2, *image_size, 3), dtype)
    tiles = dense_front.call("tile", clips, size=size, overlap=overlap)
    assert tiles.shape == (2, 2, len(an.tile_origins(image_size, size, overlap=overlap)), *size, 3)
    merged = dense_front.call("merge", tiles, image_size=image_size, overlap=overlap, window=window)
    assert merged.dtype == dtype
    assert_close(merged, clips, rounding_tolerance(dtype))


@pytest.mark.parametrize(("image_size", "size", "overlap"), [*TILINGS, ((50, 61), (16, 20), 5)])
def test_origins_place_a_tiles_pixels_in_the_image(image_size, size, overlap):
    ys, xs = np.mgrid[: image_size[0], : image_size[1]]
    tiles = an.tile(np.dstack([xs, ys]), size, overlap=overlap, fill=-99)
    origins = an.tile_origins(image_size, size, overlap=overlap)
    within = np.dstack(np.mgrid[: size[0], : size[1]][::-1])
    is_pixel = tiles != -99
    np.testing.assert_array_equal(tiles[is_pixel], (origins[:, None, None] + within)[is_pixel])
    assert at.tile_origins(image_size, size, overlap=overlap).tolist() == origins.tolist()


def test_a_whole_overlap_is_in_pixels():
    assert an.tile_origins((10, 30), 10, overlap=1)[:, 0].tolist() == [0, 9, 18, 20]


def test_tiles_with_any_strides_merge(numpy_front, rng):
    tiles = noise(rng, (3, 24, 2, 32, 32), np.float32).transpose(2, 1, 3, 4, 0)[:, ::-2, ::-1]
    options = {"image_size": (64, 80), "overlap": 0.5, "window": "gaussian"}
    assert_close(
        numpy_front.call("merge", tiles, **options), an.merge(tiles.copy(), **options), 1e-6
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: an.tile(x, 8, overlap=8), "overlap must be"),
        (lambda x: an.tile(x, 8, overlap=1.5), "overlap must be"),
        (lambda x: an.tile(x, 8, overlap=float("nan")), "overlap must be"),
        (lambda x: an.tile(x, 0), "size"),
        (lambda x: an.tile(x, (8, 8, 8)), "size must be"),
        (lambda x: an.tile(x, 32, fill=-1), "uint8 cannot hold"),
        (lambda x: an.tile_origins((30000, 30000), 2), "past the limit"),
        (lambda x: an.merge(an.tile(x, 8), (20, 20), overlap=0.5), "has 16 tiles.*there are 9"),
        (lambda x: an.merge(an.tile(x, 8), 20), "image_size must be"),
        (lambda x: an.merge(an.tile(x, 8), (20, 20), window="hann"), "window must be"),
        (lambda x: an.merge(an.tile(x, 8).astype(int), (20, 20)), "int64"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ERRORS, match=message):
        call(np.zeros((20, 20, 3), np.uint8))


@pytest.mark.parametrize("layout", [None, "HWC"])
@pytest.mark.parametrize("window", ["constant", "gaussian"])
@pytest.mark.parametrize(("image_size", "size", "overlap"), TILINGS[1:6:2])
def test_gradients_are_those_through_monai(device, image_size, size, overlap, window, layout):
    generator = torch.Generator().manual_seed(0)
    image, upstream, gains = (
        torch.rand(shape, generator=generator).to(device).requires_grad_()
        for shape in ((3, *image_size), (3, *image_size), (3, *size))
    )
    expected = sliding_window_inference(
        image[None], size, 4, lambda tile: (tile * gains) ** 2, overlap, window
    )[0]
    there, back = ((-3, -1), (-1, -3)) if layout else ((0, 0), (0, 0))
    tiles = at.tile(image.movedim(*there), size, overlap=overlap, layout=layout).movedim(*back)
    answers = ((tiles * gains) ** 2).movedim(*there)
    merged = at.merge(answers, image_size, overlap=overlap, window=window, layout=layout)
    torch.testing.assert_close(
        torch.autograd.grad(merged.movedim(*back), (image, gains), upstream),
        torch.autograd.grad(expected, (image, gains), upstream),
    )


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_the_operators_are_well_declared(device, memory_format):
    images = torch.rand(2, 3, 30, 41, device=device).contiguous(memory_format=memory_format)
    tiles = at.tile(images, 16, overlap=0.25).requires_grad_()
    torch.library.opcheck(
        torch.ops.augfuse.tile, (images.requires_grad_(), [16, 16], 0.25, 0, None)
    )
    torch.library.opcheck(torch.ops.augfuse.merge, (tiles, [30, 41], 0.25, "gaussian", None))


def test_tiled_inference_compiles_to_one_graph(device):
    def infer(image):
        return at.merge(at.tile(image, 16, overlap=4).sin(), image.shape[-2:], overlap=4)

    compiled = torch.compile(infer, fullgraph=True, backend="aot_eager")
    for size in ((30, 41), (50, 23)):
        image = torch.rand(3, *size, device=device)
        torch.testing.assert_close(compiled(image), image.sin())
