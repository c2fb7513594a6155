import inspect

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from detection.painting import PRESETS as DETECTION
from helpers import ROOT
from loading.data import image_folder

PHOTOS = ROOT / "python/augfuse/photos"
SHAPES = {
    "imagenet": (3, 224, 224),
    "trivial_augment": (3, 224, 224),
    "deit": (3, 224, 224),
    "three_augment": (3, 224, 224),
    "dino": [(3, 224, 224)] * 2 + [(3, 96, 96)] * 8,
    "segmentation": (3, 480, 480),
    "detection": (3, 640, 640),
    "mammography": (3, 1024, 512),
    "face": (3, 112, 112),
}


def test_those_are_all_of_them():
    functions = dict(inspect.getmembers(af.presets, inspect.isfunction))
    assert {name for name in functions if not name.startswith("_")} == {
        *SHAPES,
        *DETECTION,
        "nnunet",
    }


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("is_training", [True, False])
def test_each_runs_through_the_loader_and_replays(name, is_training):
    recipe = af.from_dict(getattr(af.presets, name)().to_dict())
    source = af.sources.ImageFolder(PHOTOS)
    loader = af.Loader(source, 5, recipe if is_training else recipe.for_evaluation(), device="cpu")
    (batch,) = loader
    photo = torch.from_numpy(np.array(Image.open(source.name(2)))).permute(2, 0, 1)
    replayed, images = loader.recipe(photo, ids=2, epoch=0), batch["image"]
    rows = [view[2] for view in images] if recipe.views else images[2]
    assert ([row.shape for row in rows] if recipe.views else rows.shape) == SHAPES[name]
    torch.testing.assert_close(rows, replayed, rtol=0, atol=0)


def test_deit_mixes_its_batches(tmp_path):
    folder = image_folder(tmp_path, 23)
    recipe = af.presets.deit(32, num_classes=3)
    images, labels = next(
        iter(af.Loader(af.sources.ImageFolder(folder), 23, recipe, outputs=("image", "label")))
    )
    assert images.shape == (23, 3, 32, 32) and labels.shape == (23, 3)
    assert (labels.sum(1) - 1).abs().max() < 1e-6 and (labels.max(1).values < 1).any()


def test_a_pretrained_network_sees_what_timm_would_show_it():
    import timm

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    steps = [af.Resize(int(224 / config["crop_pct"]), config["interpolation"]), af.CenterCrop(224)]
    recipe = af.Compose([*steps, af.Normalize(config["mean"], config["std"], layout="CHW")])
    photos = [Image.open(path) for path in sorted(PHOTOS.glob("*.jpg"))]
    theirs = torch.stack(list(map(timm.data.create_transform(**config), photos)))
    bilinear = recipe.changed(lambda x: af.Resize(x.size) if x is steps[0] else x)
    ours, blurrier = (torch.tensor(np.stack(list(map(x, photos)))) for x in (recipe, bilinear))
    # Pillow rounds between its two passes, which moves some pixels by a level.
    level = 1 / 255 / min(config["std"])
    assert ((ours - theirs).abs() > 1.01 * level).float().mean() < 1e-3

    with torch.no_grad():
        theirs, ours, blurrier = map(model, (theirs, ours, blurrier))
    assert torch.equal(ours.argmax(1), theirs.argmax(1))
    assert (ours - theirs).abs().max() < (blurrier - theirs).abs().max() / 3
