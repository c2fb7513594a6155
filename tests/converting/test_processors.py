import numpy as np
import pytest
import torch
import transformers
from comparing import photo, rebuilt
from PIL import Image

import augfuse as af

DINOV2 = {"size": {"shortest_edge": 256}, "image_mean": (0.485, 0.456, 0.406)}
PROCESSORS = [
    ("ViTImageProcessor", {}),
    ("ViTImageProcessorPil", {"size": 96}),
    ("ViTImageProcessor", {"do_normalize": False}),
    ("CLIPImageProcessor", {}),
    ("CLIPImageProcessorPil", {}),
    ("BitImageProcessor", DINOV2),
    ("DeiTImageProcessor", {}),
    ("SiglipImageProcessor", {}),
]
LEVEL = 1 / 255 / 0.26


def assert_same_features(ours, theirs):
    assert type(ours) is type(theirs)
    assert ours.keys() == theirs.keys()
    assert type(ours.pixel_values) is type(theirs.pixel_values)
    for a, b in zip(ours.pixel_values, theirs.pixel_values, strict=True):
        assert (type(a), a.dtype, a.shape) == (type(b), b.dtype, b.shape)
        errors = np.abs(np.asarray(a) - np.asarray(b))
        assert errors.mean() < LEVEL / 2
        assert (errors > 2 * LEVEL).mean() < 0.002  # where they clamp between their two passes


@pytest.mark.parametrize("return_tensors", [None, "pt", "np"])
@pytest.mark.parametrize(("name", "settings"), PROCESSORS)
def test_a_processor_gives_the_same_features(name, settings, return_tensors):
    original = getattr(transformers, name)(**settings)
    recipe = af.convert(original)
    # The last has an odd margin, on which torchvision's crop is a pixel further on.
    images = [Image.fromarray(photo(*size)) for size in ((375, 500), (300, 200), (224, 299))]
    assert_same_features(*(x(images, return_tensors=return_tensors) for x in (recipe, original)))
    assert rebuilt(recipe) == recipe == af.from_dict(recipe.to_dict())


@pytest.mark.parametrize(
    "images",
    [
        photo(),
        photo().transpose(2, 0, 1),
        torch.from_numpy(photo()).permute(2, 0, 1),
        np.stack([photo()] * 2),
        Image.fromarray(photo()).convert("L"),
        Image.fromarray(photo()).convert("CMYK"),
    ],
    ids=range(6),
)
def test_images_come_in_every_form(images):
    original = transformers.CLIPImageProcessor()
    assert_same_features(
        *(x(images=images, return_tensors="pt") for x in (af.convert(original), original))
    )


def test_settings_that_are_not_followed_raise():
    with pytest.raises(ValueError, match=r"(?s)do_pad.*resample"):
        af.convert(transformers.ViTImageProcessor(do_pad=True, resample=Image.LANCZOS))
    with pytest.raises(ValueError, match="only the processors of"):
        af.convert(transformers.DetrImageProcessor())
    with pytest.raises(TypeError, match="do_rescale"):
        af.convert(transformers.ViTImageProcessor())(photo(), do_rescale=False)


def test_a_grey_image_gains_the_channels_of_the_means():
    original, image = transformers.ViTImageProcessor(), Image.fromarray(photo()).convert("L")
    assert_same_features(af.convert(original)(image), original(image))
