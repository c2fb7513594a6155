"""Each step of torchvision and timm beside its conversion."""

import numpy as np
import pytest
import timm.data
import torch
import torchvision
from comparing import assert_alike, assert_same_draws, photo, ramps, rebuilt
from PIL import Image
from timm.data import auto_augment, random_erasing
from timm.data import transforms as timms
from torchvision import transforms as v1
from torchvision.transforms import v2

import augfuse as af

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor")
BILINEAR, BICUBIC = v1.InterpolationMode.BILINEAR, v1.InterpolationMode.BICUBIC
EXACT, ROUNDED = {"most": 0}, {"most": 1}
# torchvision fades a warp's rim twice, and Pillow not at all.
WARPED = {"most": 2, "share": 0.05}
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def at(value):
    return value, value


def picture(pixels):
    return Image.fromarray(pixels)


def tensor(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1).contiguous()


def name_of(value):
    if isinstance(value, dict):
        return ""
    module = type(value).__module__
    return getattr(value, "__name__", ("v2." if ".v2." in module else "") + type(value).__name__)


def fixed_steps(T):
    return [
        (T.RandomHorizontalFlip(1), EXACT),
        (T.RandomVerticalFlip(1), EXACT),
        (T.CenterCrop((40, 120)), EXACT),
        (T.Pad((1, 2), fill=30), EXACT),
        (T.Pad(3, padding_mode="symmetric"), EXACT),
        (T.Resize(48), ROUNDED),
        (T.Resize(60, BICUBIC, max_size=70), {"most": 2, "share": 0.001}),
        (T.RandomAffine(at(20), None, at(1.1), (*at(10), *at(-5)), BILINEAR, fill=50), WARPED),
        (T.RandomAffine(at(-15), center=(20, 30)), {"most": 0, "share": 0.005}),
        (T.RandomRotation(at(25), BILINEAR, expand=True), WARPED),
        (T.RandomRotation(at(25), center=(10, 50), fill=200), {"most": 0, "share": 0.005}),
        (T.ColorJitter(at(1.3)), ROUNDED),
        (T.Grayscale(), ROUNDED),
        (T.Grayscale(3), ROUNDED),
        (T.RandomGrayscale(1), ROUNDED),
        (T.RandomInvert(1), EXACT),
        (T.RandomPosterize(3, 1), EXACT),
        (T.RandomSolarize(100, 1), EXACT),
        (T.RandomAutocontrast(1), ROUNDED),
        (T.RandomEqualize(1), EXACT),
        (T.RandomAdjustSharpness(2, 1), ROUNDED),
        (T.GaussianBlur((5, 3), at(1.3)), ROUNDED),
    ]


@pytest.mark.parametrize("kind", [picture, tensor])
@pytest.mark.parametrize(
    ("step", "tolerance"),
    [*fixed_steps(v1), *fixed_steps(v2), (v2.JPEG(35), EXACT), (v2.Identity(), EXACT)],
    ids=name_of,
)
def test_fixed_parameters_give_the_same_pixels(step, tolerance, kind):
    recipe = af.convert(step)
    assert_alike(recipe(kind(photo())), step(kind(photo())), **tolerance)
    assert rebuilt(recipe) == recipe == af.from_dict(recipe.to_dict())


@pytest.mark.parametrize("mode", [BILINEAR, BICUBIC])
def test_tensors_are_resized_without_antialiasing_if_asked_but_pillow_images_never(mode):
    resize = v2.Resize(31, mode, antialias=False)
    assert_alike(af.convert(resize)(tensor(photo())), resize(tensor(photo())), 1)
    chain = v2.Compose([resize, v2.PILToTensor()])
    assert_alike(af.convert(chain)(picture(photo())), chain(picture(photo())), 1)


TONES = [v2.RandomInvert(0.4), v2.RandomSolarize(90, 1), v2.ColorJitter((0.4, 0.6))]
RANDOM = [
    v2.RandomResizedCrop(24, (0.2, 1)),
    v1.RandomCrop(30, 4, fill=77),
    v2.RandomCrop(48, pad_if_needed=True, padding_mode="edge"),
    v2.RandomResize(20, 50),
    v2.ScaleJitter((40, 60), (0.5, 1.5)),
    v2.RandomShortestSize([20, 30, 44], 50),
    v2.RandomZoomOut(60, (1, 2)),
    v2.RandomAffine(20, (0.1, 0.2), (0.8, 1.3), 10),
    v1.RandomRotation((-10, 40), expand=True),
    v2.RandomPerspective(0.5, 0.8),
    v2.ElasticTransform(80, 4),
    v1.ColorJitter(0.4, 0.4, 0.4, 0.1),
    v2.RandomPhotometricDistort(),
    v2.RandomChannelPermutation(),
    v2.GaussianBlur(7),
    v2.JPEG((5, 60)),
    v2.RandomErasing(0.8, value=(10, 20, 30)),
    v2.RandAugment(2, 15),
    v1.TrivialAugmentWide(fill=90),
    *(v2.AutoAugment(policy) for policy in v2.AutoAugmentPolicy),
    v2.AugMix(8),
    v1.AugMix(5, 2, 2, all_ops=False),
    v2.RandomApply(TONES, 0.3),
    v1.RandomChoice(TONES),
    v2.RandomChoice(TONES, [1, 5, 2]),
    v2.RandomOrder(TONES),
]


@pytest.mark.parametrize("step", RANDOM, ids=name_of)
def test_draws_have_the_same_distribution(step):
    recipe, image = af.convert(step), tensor(ramps())
    assert_same_draws(lambda: recipe(image), lambda: step(image))
    assert rebuilt(recipe) == recipe


FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
ENDINGS = [
    [v1.ToTensor()],
    [v1.PILToTensor()],
    [v2.ToImage()],
    [v1.ToTensor(), v1.Normalize(MEAN, STD)],
    [v1.PILToTensor(), v1.ConvertImageDtype(torch.float16)],
    [*FLOATS, v2.Normalize(MEAN, STD)],
    [*FLOATS, v2.Normalize(MEAN, STD), v2.ToDtype(torch.float16), v2.ToPureTensor()],
    [v2.ToImage(), v2.ToDtype(torch.float32)],
    [v2.ToImage(), v2.ToDtype(torch.float32), v2.Normalize([123.7, 116.3, 103.5], [58.4] * 3)],
    [v1.ToTensor(), v1.Pad(2, fill=0.5), v1.RandomSolarize(0.7, 1)],
    [v1.Pad(1, fill=200), v1.ToTensor(), v1.Pad(2, fill=0.25)],
    [v1.ToTensor(), v1.Normalize(MEAN, STD), v1.CenterCrop(30), v1.RandomHorizontalFlip(1)],
    [v1.ToTensor(), v1.ToPILImage(), v1.Pad(2, fill=200), v1.ToTensor()],
    [v2.RGB(), v1.Grayscale(), v1.ToTensor(), v1.Normalize([0.5], [0.5])],
]


@pytest.mark.parametrize("steps", ENDINGS)
def test_types_scales_and_layouts_are_the_originals(steps):
    original = v2.Compose(steps)
    theirs = original(picture(photo()))
    level = theirs.max().item() / 255
    assert_alike(af.convert(original)(picture(photo())), theirs, 2.1 * level, 1.1 * level)


@pytest.mark.parametrize(
    "steps",
    [
        [v1.ToTensor(), v1.RandomErasing(1, value="random"), v1.Normalize(MEAN, STD)],
        [v1.ToTensor(), v1.Normalize(MEAN, STD), v1.RandomErasing(1, value=1.5)],
        [v1.ToTensor(), v1.RandomErasing(1, value=0.5)],
        [*FLOATS, v2.GaussianNoise(0.1, 0.4, clip=False)],
    ],
)
def test_noise_and_erasing_keep_their_scale(steps):
    original, image = v2.Compose(steps), picture(ramps())
    recipe = af.convert(original)
    assert_same_draws(lambda: recipe(image), lambda: original(image), slack=0.01)


@pytest.mark.parametrize("image", [photo(), photo()[..., 0], picture(photo()[..., 0])])
def test_arrays_and_grey_images_become_tensors(image):
    assert_alike(af.convert(v1.ToTensor())(image), v1.ToTensor()(image), 1e-6)


@pytest.mark.parametrize(
    "weights",
    [
        torchvision.models.ResNet50_Weights.IMAGENET1K_V2,
        torchvision.models.EfficientNet_B0_Weights.DEFAULT,
        torchvision.models.segmentation.FCN_ResNet50_Weights.DEFAULT,
        torchvision.models.detection.FasterRCNN_ResNet50_FPN_Weights.DEFAULT,
    ],
)
def test_the_transforms_of_pretrained_weights(weights):
    original, image = weights.transforms(), picture(photo(375, 500))
    assert_alike(af.convert(original)(image), original(image), 2 / 255 / 0.224, share=0.001)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interpolation": "bicubic", "crop_pct": 0.95},
        {"crop_mode": "squash"},
        {"crop_mode": "border"},
        {"input_size": (3, 48, 80)},
        {"normalize": False},
        {"use_prefetcher": True},
        {"is_training": True, "no_aug": True},
    ],
    ids=str,
)
def test_timm_for_evaluation(options):
    original = timm.data.create_transform(**{"input_size": 64, **options})
    ours, theirs = af.convert(original)(picture(photo())), original(picture(photo()))
    level = 1 if "uint8" in str(theirs.dtype) else 1 / 255 / 0.224
    assert_alike(ours, theirs, 2 * level, share=0.002)


@pytest.mark.parametrize(
    "options",
    [
        {"interpolation": "random", "vflip": 0.2, "grayscale_prob": 0.3, "color_jitter_prob": 0.5},
        {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic"},
        {"auto_augment": "rand-m7-n3-mstd101", "re_prob": 0.7, "re_mode": "pixel"},
        {"auto_augment": "rand-m9-n1-tweights", "re_prob": 0.7, "re_mode": "rand", "re_count": 3},
        {"auto_augment": "original-mstd0.5", "gaussian_blur_prob": 0.5},
        {"auto_augment": "v0"},
        {"auto_augment": "3a"},
        {"auto_augment": "augmix-m5-w2"},
    ],
    ids=str,
)
def test_timm_for_training(options):
    original = timm.data.create_transform(32, is_training=True, scale=(0.8, 1), **options)
    recipe, image = af.convert(original), picture(ramps())
    assert_same_draws(lambda: recipe(image), lambda: original(image), slack=0.02)
    assert rebuilt(recipe) == recipe


@pytest.mark.parametrize("name", sorted(auto_augment.NAME_TO_OP))
def test_each_operation_of_timm(name):
    settings = {"interpolation": Image.BICUBIC, "translate_const": 20, "img_mean": (124, 116, 104)}
    original = auto_augment.AutoAugment([[auto_augment.AugmentOp(name, 1, 7, settings)]])
    recipe, image = af.convert(original), picture(photo())
    theirs = [np.asarray(original(image), float) for _ in range(20)]  # with either sign
    ours = np.asarray(recipe(image, ids=0, epoch=0))
    assert min(np.abs(ours - each).mean() for each in theirs) < 1.2


def test_timms_other_steps():
    erasing = random_erasing.RandomErasing(0.9, mode="const", min_count=2, device="cpu")
    original = v1.Compose([timms.RandomCropOrPad((48, 40), 9), timms.MaybeToTensor(), erasing])
    recipe, image = af.convert(original), picture(ramps())
    assert_same_draws(lambda: recipe(image), lambda: original(image), slack=0.01)
