"""Steps that change what kind of thing comes out, or how the recipe runs."""

import pickle

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
import fronts
from augfuse.torch import Augment
from helpers import assert_close, assert_same_bytes, noise
from loading.data import encode
from recipes.chains import AFFINE, FLIPS, JITTER, NEWER, REFUSE_MASKS

SIZE, IDS = (30, 44), np.arange(6)
WHO = {"ids": IDS, "epoch": 2}


@pytest.fixture
def images(rng):
    return noise(rng, (6, *SIZE, 3))


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize(
    "step", [af.ColorJitter(hue=0.1, p=0), af.RandomHsv(), af.Grayscale(), af.RandAugment()]
)
def test_a_colour_step_refuses_other_channels_even_if_not_drawn(front, step, channels):
    with pytest.raises(fronts.ERRORS, match=f"needs a grey or RGB image, but this has {channels}"):
        front.recipe(af.Compose([step]), np.zeros((1, 4, 4, channels), np.uint8))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([af.Pad(1, (1, 2))], "Pad: fill has 2 values, but the image has 3"),
        ([af.Grayscale(p=0.5)], "only some samples would change their channels"),
        ([af.Grayscale(), af.Normalize([0.5] * 3, 1)], "Normalize has 3 means, but .* has 1"),
        ([af.RandomCrop(31)], "pass pad_if_needed=True"),
        ([af.RandomSolarize(0.5, 1)], "in the image's units, which run from 0 to 255"),
        ([af.RandomSolarize(256, 1)], "in the image's units"),
    ],
)
def test_what_does_not_suit_the_image_is_refused(steps, message, images):
    with pytest.raises(ValueError, match=message):
        af.Compose(steps)(images)


@pytest.mark.parametrize(
    "step",
    [
        af.RandomRotate90(),
        af.RandomResize(8, 99),
        af.Pad(1, p=0.5),
        af.OneOf([af.RandomGamma(), af.Resize(8), af.Resize(9), af.Resize(10)]),
    ],
)
def test_a_batch_of_random_sizes_is_a_list_of_what_each_image_gives(step, images):
    batch = step(images, ids=range(6), epoch=0)
    assert len({image.shape for image in batch}) > 1
    np.testing.assert_equal(batch, [step(x, ids=i, epoch=0) for i, x in enumerate(images)])


def test_sizes_may_vary_in_mid_recipe(front, images):
    choice = af.OneOf([af.Resize(20), af.Pad(9)], p=0.7)
    assert front.recipe(af.Compose([choice, af.CenterCrop(16)]), images).shape == (6, 16, 16, 3)


def test_pillow_images_change_their_mode_with_their_channels(images):
    grey = af.Grayscale()(Image.fromarray(images[0]))
    colour = af.Grayscale(3)(grey)
    assert (grey.mode, colour.mode) == ("L", "RGB")
    assert_same_bytes(np.asarray(colour), af.Grayscale(3)(images[0]))


def test_a_compose_runs_all_its_steps_or_none(front, images):
    recipe = af.Compose([af.Compose([af.RandomHorizontalFlip(1), af.RandomInvert(1)], p=0.5)])
    result = front.recipe(recipe, images, **WHO)
    ran = [bool(drawn) for drawn in recipe.draws(SIZE, **WHO)]
    assert set(ran) == {False, True}
    assert_same_bytes(
        result, np.where(np.reshape(ran, (6, 1, 1, 1)), 255 - images[:, :, ::-1], images)
    )


@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_window(front, dtype, rng):
    scans = rng.integers(-1024, 3000, (2, *SIZE, 1)).astype(dtype)
    steps = [af.Pad(1, -1024), af.Window(-160, 240), af.RandomGamma(2), af.Normalize(0.5, 0.5)]
    padded = np.pad(scans, [(0, 0), (1, 1), (1, 1), (0, 0)], constant_values=-1024)
    expected = 2 * np.clip((padded + 160) / 400, 0, 1) ** 2 - 1
    assert_close(front.recipe(af.Compose(steps), scans), expected, 1e-5)
    assert front.recipe(af.Compose(steps[:2]), scans).dtype == np.float32


def test_int16_keeps_its_sign(front, rng):
    scans = rng.integers(-32768, 32768, (2, 20, 40, 3)).astype(np.int16)
    for steps in ([af.Resize((10, 31))], [AFFINE], [af.GaussianBlur(3)], FLIPS):
        recipe = af.Compose([af.RandomGrayscale(0), *steps], min_value=-32768, max_value=32767)
        floats = front.recipe(recipe, scans.astype(np.float32), ids=[0, 1], epoch=0)
        assert_close(front.recipe(recipe, scans, ids=[0, 1], epoch=0), floats, 0.51)


def test_evaluation_keeps_only_what_shapes_the_image():
    steps = [
        af.Window(0, 99),
        af.RandomResize(10, 31),
        af.RandomCrop(8, 2, fill=1),
        af.OneOf([af.Grayscale(3), JITTER]),
        af.Compose([af.Grayscale(3)], p=0.2),
        af.Lambda(brighten),
        af.Grayscale(),
        af.Normalize(0, 1),
        af.RandomErasing(),
        af.MixUp(),
    ]
    evaluation = af.Compose(steps).for_evaluation()
    names = [type(step).__name__ for step in evaluation.steps if step != af.Compose([])]
    assert names == ["Window", "Resize", "CentralCrop", "Grayscale", "Normalize"]
    assert not evaluation.is_random


VIEWS = af.Compose(
    [af.Views([[af.RandomResizedCrop(size), *FLIPS] for size in (16, 16, 8)]), af.Normalize(0, 1)]
)


def test_each_view_draws_for_itself_and_replays(images):
    masks = images[..., 0]
    views = VIEWS(images, mask=masks, **WHO)
    assert [view["mask"].shape[1:] for view in views] == [(16, 16), (16, 16), (8, 8)]
    assert (views[0]["image"] != views[1]["image"]).any((1, 2, 3)).all()
    assert (VIEWS(images, **WHO, view=1)[0] != views[1]["image"]).any((1, 2, 3)).all()
    for view, recipe in zip(views, VIEWS.views, strict=True):
        assert_same_bytes(recipe(images, **WHO), view["image"])


def test_views_in_every_front(front, images):
    for view, expected in zip(
        front.recipe(VIEWS, images, **WHO), VIEWS(images, **WHO), strict=True
    ):
        assert_close(view, expected, 1.01 / 255)


def brighten(image, generator):
    return image // 2 + int(generator.integers(100))


WITH_LAMBDA = af.Compose(
    [
        af.RandomCrop(24),
        af.OneOf([af.Lambda(brighten), af.RandomInvert(1)]),
        *FLIPS,
        af.Normalize(0, 1),
    ]
)


@pytest.mark.parametrize("frames", [(), (2,)])
def test_a_lambda_runs_between_the_other_steps(dense_front, frames, rng):
    images = noise(rng, (6, *frames, *SIZE, 3))
    points = rng.uniform(0, 30, (6, 5, 2))
    result = dense_front.recipe(WITH_LAMBDA, images, mask=images[..., :1], keypoints=points, **WHO)
    unchanged = WITH_LAMBDA.changed(lambda x: af.RandomInvert(0) if isinstance(x, af.Lambda) else x)
    expected = unchanged(images, mask=images[..., :1], keypoints=points, **WHO)
    draws = WITH_LAMBDA.draws(SIZE, **WHO)
    seeds = {row: int(drawn[1][1]["seed"]) for row, drawn in enumerate(draws) if drawn[1][1]}
    assert 0 < len(seeds) < 6
    for row, seed in seeds.items():
        levels = np.rint(255 * expected["image"][row])
        expected["image"][row] = brighten(levels, np.random.default_rng(seed)) / 255
    for name in expected:
        assert_close(result[name], expected[name].astype(float), 1e-6)


@fronts.needs_dali_builtins
def test_a_lambda_in_dali(dali_device, images):
    result = fronts.DaliFront(dali_device).recipe(WITH_LAMBDA, images, **WHO)
    assert_close(result, WITH_LAMBDA(images, **WHO), 1e-6)
    assert "in DALI, a PythonFunction" in WITH_LAMBDA.explain()


def test_a_lambda_must_keep_the_shape_and_type(images):
    for function in (lambda x, _: x[1:], lambda x, _: x / 2, lambda x, _: None):
        with pytest.raises(ValueError, match=r"was given uint8 of shape \(30, 44, 3\), and must"):
            af.Lambda(function)(images)


def test_a_lambda_pickles_but_is_no_data(images):
    assert_same_bytes(
        pickle.loads(pickle.dumps(WITH_LAMBDA))(images, **WHO), WITH_LAMBDA(images, **WHO)
    )
    with pytest.raises(ValueError, match="Lambda cannot be saved"):
        WITH_LAMBDA.to_dict()


def test_a_subclass_of_a_step_is_pointed_to_lambda():
    class Own(af.Step):
        pass

    with pytest.raises(TypeError, match=r"Own cannot be a step: .* augfuse\.Lambda"):
        Own()


@pytest.mark.parametrize("recipe", [*NEWER.values(), WITH_LAMBDA], ids=[*NEWER, "lambda"])
def test_one_compiled_graph(recipe, images, device):
    torch.compiler.reset()
    sample = {
        "image": torch.from_numpy(images).permute(0, 3, 1, 2).to(device),
        "label": torch.arange(6) % 2,
    }
    who, module = {"ids": torch.arange(6), "epoch": torch.tensor(1)}, Augment(recipe)
    compiled = torch.compile(module, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(sample, **who), module(sample, **who), rtol=0, atol=0)


@pytest.mark.parametrize("name", [name for name in NEWER if name != "views"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_compiler_is_told_the_right_shapes(name, packed, images):
    tensor = torch.from_numpy(images).permute(0, 3, 1, 2)
    tensor, text, zero = (
        tensor if packed else tensor.contiguous(),
        NEWER[name].program.text,
        torch.tensor(0),
    )
    operator, arguments = torch.ops.augfuse.recipe_alone, (tensor, text, None, 0, 0, None)
    if name == "mixing":
        operator, arguments = (
            torch.ops.augfuse.mix,
            (tensor, torch.arange(6) % 2, None, text, None, zero, zero, "NCHW"),
        )
    torch.library.opcheck(operator, arguments, test_utils="test_faketensor")


@pytest.mark.parametrize(
    "recipe",
    [*(NEWER[name] for name in NEWER if name not in REFUSE_MASKS), VIEWS, WITH_LAMBDA],
    ids=[*(name for name in NEWER if name not in REFUSE_MASKS), "crops", "lambda"],
)
def test_the_loader_gives_what_a_call_does(recipe, images):
    dataset = [{"image": encode(image), "mask": image[..., 0]} for image in images]
    loader = af.Loader(dataset, 6, recipe, framework="numpy")
    (batch,) = loader
    expected = loader.recipe(images, mask=images[..., 0], ids=IDS, epoch=0)
    for name in ("image", "mask"):
        wanted = [view[name] for view in expected] if recipe.views else expected[name]
        np.testing.assert_equal(batch[name], wanted)


def test_the_cache_tells_resizes_apart(images, tmp_path):
    for resize in (
        af.Resize(20),
        af.Resize(20, "bicubic"),
        af.Resize(20, max_size=23),
        af.Resize(20, antialias=False),
    ):
        options = {"framework": "numpy", "cache": tmp_path, "cache_key": "noise"}
        (batch,) = af.Loader(list(images), 6, [resize, af.RandomEqualize(1)], **options)
        assert_same_bytes(batch["image"], af.Compose([resize, af.RandomEqualize(1)])(images))


def test_the_loader_takes_signed_scans(rng):
    scans = rng.integers(-1024, 3000, (2, *SIZE, 1)).astype(np.int16)
    (batch,) = af.Loader(list(scans), 2, af.Window(-160, 240), channels=1, framework="numpy")
    assert_close(batch["image"], np.clip((scans + 160) / 400, 0, 1), 1e-6)
    with pytest.raises(ValueError, match="would rescale it under the recipe's Window"):
        list(af.Loader(list(scans), 2, af.Window(-160, 240), channels=1, dtype="float32"))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (af.RandomAffine((45, 45), p=1), af.RandomAffine((-45, -45), p=1)),
        (af.CenterCrop(30), af.CenterCrop(14)),
        (af.Resize(8), af.Resize(80)),
    ],
)
def test_a_lambda_changes_no_box(front, before, after):
    images, boxes = np.zeros((2, 40, 40, 3), np.uint8), np.tile([[0.0, 15, 22, 25]], (2, 1, 1))
    plain, cut = (
        front.recipe(
            af.Compose([before, between, after], min_visibility=0.5, min_size=4),
            images,
            boxes=boxes,
            ids=np.arange(2),
            epoch=0,
        )
        for between in (af.Compose([]), af.Lambda(lambda image, generator: image))
    )
    for name in ("boxes", "boxes_visible"):
        np.testing.assert_array_equal(cut[name], plain[name])
