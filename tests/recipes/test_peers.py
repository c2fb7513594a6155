"""Each step against Kornia or torchvision, given the parameters that we drew."""

import numpy as np
import pytest
import torch

import augfuse as af
from helpers import POSITION_TOLERANCE, coordinate_image

kornia = pytest.importorskip("kornia")
v2 = pytest.importorskip("torchvision.transforms.v2")
K = kornia.augmentation
SIZE = (45, 62)


@pytest.fixture
def image():
    return torch.rand(1, 3, *SIZE, generator=torch.Generator().manual_seed(0))


def draw(step, image, index=0):
    recipe = af.Compose([step])
    (((_, values),),) = recipe.draws(image.shape[-2:], ids=[index], epoch=0)
    return recipe(image, ids=[index], epoch=0), values


def replay(module, image, **values):
    parameters = module.forward_parameters(image.shape)
    assert values.keys() <= parameters.keys()
    parameters.update(
        {key: torch.tensor(np.array([value])).float() for key, value in values.items()}
    )
    return module(image, params=parameters)


def test_flips(image):
    assert torch.equal(af.RandomHorizontalFlip(p=1)(image), K.RandomHorizontalFlip(p=1)(image))
    assert torch.equal(af.RandomVerticalFlip(p=1)(image), K.RandomVerticalFlip(p=1)(image))


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("index", range(3))
def test_affine(image, padding_mode, index):
    arguments = (40, (0.1, 0.2), (0.7, 1.3, 0.8, 1.1), (-20, 20, -15, 15))
    ours, values = draw(af.RandomAffine(*arguments, padding_mode=padding_mode, p=1), image, index)
    theirs = replay(
        K.RandomAffine(*arguments, padding_mode=padding_mode, p=1),
        image,
        translations=[values["translate_x"], values["translate_y"]],
        scale=[values["scale_x"], values["scale_y"]],
        **{key: values[key] for key in ("angle", "shear_x", "shear_y")},
    )
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)


def test_affine_by_nearest(image):
    ours, values = draw(af.RandomAffine(40, resample="nearest", p=1), image)
    theirs = replay(K.RandomAffine(40, resample="nearest", p=1), image, angle=values["angle"])
    assert (ours != theirs).float().mean() < 1e-3


def test_spline():
    image = torch.from_numpy(coordinate_image(SIZE)).permute(2, 0, 1)[None]
    ours, values = draw(af.RandomThinPlateSpline(0.25, padding_mode="border", p=1), image)
    theirs = replay(K.RandomThinPlateSpline(0.25, padding_mode="border", p=1), image, **values)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=POSITION_TOLERANCE)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomGamma", {"gamma": (0.5, 1.5), "gain": (0.5, 1.5)}),
        ("RandomContrast", {"contrast": (1.1, 1.5)}),
        ("RandomBrightness", {"brightness": (0.6, 1.4)}),
    ],
)
def test_tone(image, name, arguments):
    ours, values = draw(getattr(af, name)(**arguments), image)
    factors = {f"{key}_factor": value for key, value in values.items()}
    theirs = replay(getattr(K, name)(**arguments), image, **factors)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("size", [20, [31], 100, (20, 90), (44, 61), (42, 59), (46, 65), (50, 31)])
@pytest.mark.parametrize("name", ["Resize", "CenterCrop"])
def test_sizes(image, name, size):
    for oriented in (image, image.mT):
        theirs = getattr(v2, name)(size)(oriented)
        torch.testing.assert_close(getattr(af, name)(size)(oriented), theirs, rtol=0, atol=1e-5)


def test_resized_crop(image):
    ours, values = draw(af.RandomResizedCrop((20, 24)), image)
    crop = (int(values[key]) for key in ("top", "left", "height", "width"))
    theirs = v2.functional.resized_crop(image, *crop, [20, 24])
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("size", [(300, 400), (20, 900)])
def test_resized_crops_are_distributed_as_torchvisions(size):
    stats = pytest.importorskip("scipy.stats")
    torch.manual_seed(0)
    theirs = [v2.RandomResizedCrop(8).make_params([torch.empty(1, *size)]) for _ in range(1500)]
    ours = af.Compose([af.RandomResizedCrop(8)]).draws(size, ids=range(1500), epoch=0)
    for key in ("top", "left", "height", "width"):
        samples = [steps[0][1][key] for steps in ours], [values[key] for values in theirs]
        assert stats.ks_2samp(*samples, method="asymp").pvalue > 1e-3


def test_roll_cutout_and_normalize(image):
    ours, values = draw(af.RandomRoll(p=1), image)
    assert torch.equal(ours, image.roll((int(values["shift_y"]), int(values["shift_x"])), (2, 3)))
    ours, values = draw(af.RandomCutout(fill=0.5, p=1), image)
    left, top, right, bottom = map(int, values["blocks"][0])
    assert torch.equal(ours, v2.functional.erase(image, top, left, bottom - top, right - left, 0.5))
    arguments = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    torch.testing.assert_close(af.Normalize(*arguments)(image), v2.Normalize(*arguments)(image))
