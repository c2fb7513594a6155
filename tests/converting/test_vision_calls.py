"""A converted transform of torchvision is called as that was, labels and all."""

import pickle
import random

import numpy as np
import pytest
import torch
from comparing import assert_alike, photo, rebuilt
from PIL import Image, ImageFilter, ImageOps
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
from helpers import run_python

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CORNERS = torch.tensor([[10, 12, 40, 50], [70, 5, 100, 30], [0, 60, 12, 74], [55, 30, 61, 33]])
GEOMETRY = [v2.CenterCrop((51, 71)), v2.RandomHorizontalFlip(1), v2.Pad(2)]


def picture():
    return Image.fromarray(photo())


def target(box_format="XYXY", dtype=torch.float32):
    boxes = tv_tensors.BoundingBoxes(CORNERS.to(dtype), format="XYXY", canvas_size=(75, 101))
    masks = torch.zeros(4, 75, 101, dtype=torch.uint8)
    for mask, (left, top, right, bottom) in zip(masks, CORNERS.tolist(), strict=True):
        mask[top:bottom, left:right] = 1
    return {
        "boxes": v2.ConvertBoundingBoxFormat(box_format)(boxes),
        "masks": tv_tensors.Mask(masks),
        "labels": torch.arange(4),
        "area": torch.rand(4),
        "image_id": 17,
    }


def assert_same_structure(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        ours, theirs = list(ours.values()), list(theirs.values())
    if isinstance(theirs, (list, tuple)):
        for pair in zip(ours, theirs, strict=True):
            assert_same_structure(*pair)
    elif torch.is_tensor(theirs):
        torch.testing.assert_close(ours.data, theirs.data)
        for name in ("format", "canvas_size"):
            assert getattr(ours, name, None) == getattr(theirs, name, None)
    else:
        assert np.array_equal(ours, theirs)


def assert_called_alike(original, *inputs, **options):
    assert_same_structure(af.convert(original, **options)(*inputs), original(*inputs))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64])
@pytest.mark.parametrize("box_format", ["XYXY", "XYWH"])
@pytest.mark.parametrize(
    "ending",
    [
        [],
        [v2.SanitizeBoundingBoxes()],
        [v2.SanitizeBoundingBoxes(4, labels_getter=lambda x: (x[1]["labels"], x[1]["area"]))],
        [v2.SanitizeBoundingBoxes(min_area=100, labels_getter=None), v2.ToPureTensor()],
        [v2.ConvertBoundingBoxFormat("XYXY"), v2.ClampBoundingBoxes()],
    ],
)
def test_a_detection_sample(ending, box_format, dtype):
    steps = [v2.ToImage(), *GEOMETRY, v2.ToDtype(torch.float32, scale=True), *ending]
    given = target(box_format, dtype)
    if not any(isinstance(step, v2.SanitizeBoundingBoxes) for step in ending):
        given["boxes"][2] = given["boxes"][0]  # since one that has left has no place to compare
    assert_called_alike(v2.Compose(steps), picture(), given)


def test_any_structure_comes_back_as_it_was():
    image, mask = torch.from_numpy(photo()).permute(2, 0, 1), target()["masks"][0]
    original = v2.Compose([*GEOMETRY, v2.RandomInvert(1)])
    assert_called_alike(original, image, 3, torch.eye(2))
    assert_called_alike(original, {"x": [picture(), picture()], "y": (tv_tensors.Mask(mask), "a")})
    assert_called_alike(original, tv_tensors.Video(image.expand(2, -1, -1, -1)))
    assert_called_alike(original, image.expand(2, -1, -1, -1))


class PadIfSmaller(v2.Transform):
    """Has the name, place and attributes of the step in torchvision's references."""

    __module__ = "v2_extras"

    def __init__(self, size, fill=0):
        super().__init__()
        self.size, self.fill = size, fill

    def transform(self, value, params):
        height, width = v2.functional.get_size(value)
        fill = self.fill[tv_tensors.Mask if isinstance(value, tv_tensors.Mask) else "others"]
        return v2.functional.pad(value, [0, 0, max(self.size - width, 0), self.size - height], fill)


class SegmentationPresetTrain:
    def __init__(self):
        types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
        steps = [v2.ToImage(), PadIfSmaller(101, {tv_tensors.Mask: 255, "others": 0})]
        steps += [v2.RandomCrop(101), v2.ToDtype(types, scale=True), v2.Normalize(MEAN, STD)]
        self.transforms = v2.Compose([*steps, v2.ToPureTensor()])

    def __call__(self, image, mask):
        return self.transforms(image, mask)


def test_a_reference_preset():
    assert_called_alike(SegmentationPresetTrain(), picture(), tv_tensors.Mask(target()["masks"][0]))


def test_ssds_recipe_keeps_each_label_with_its_box_and_mask():
    steps = [v2.RandomZoomOut({tv_tensors.Image: (123, 117, 104), "others": 0}), v2.RandomIoUCrop()]
    recipe = af.convert(v2.Compose([v2.ToImage(), *steps, v2.SanitizeBoundingBoxes()]))
    assert rebuilt(recipe) == recipe == af.from_dict(recipe.to_dict())
    counts = set()
    for index in range(40):
        _, moved = recipe(picture(), target(), ids=index, epoch=0)
        counts.add(len(moved["labels"]))
        for box, mask in zip(moved["boxes"], moved["masks"], strict=True):
            rows, columns = torch.nonzero(mask).T
            assert box.tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    assert len(counts) > 2


def test_the_draws_follow_torchs_seed():
    recipe = pickle.loads(pickle.dumps(af.convert(v1.RandomCrop(9))))
    crops = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        crops.append(recipe(picture()).tobytes())
    assert crops[0] == crops[1] != crops[2]


def test_mixing_takes_a_batch():
    images, labels = af.convert(
        v2.RandomChoice([v2.MixUp(num_classes=5), v2.CutMix(num_classes=5)])
    )([torch.rand(4, 3, 8, 8), torch.arange(4)])
    assert images.shape == (4, 3, 8, 8)
    torch.testing.assert_close(labels.sum(1), torch.ones(4))


class PillowBlur:
    def __call__(self, image):
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))


def test_code_of_ones_own_is_listed_or_falls_back_with_a_seed():
    original = v1.Compose([v1.RandomApply([PillowBlur()], 1), v1.Resize(9, Image.LANCZOS)])
    with pytest.raises(ValueError, match=r"(?s)PillowBlur.*Resize: interpolation"):
        af.convert(original)
    recipe, state = af.convert(original, fallback=True), random.getstate()
    first, again, other = (recipe(picture(), ids=i, epoch=0).tobytes() for i in (1, 1, 2))
    assert first == again != other
    assert random.getstate() == state


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize(
    "steps",
    [
        [v1.CenterCrop(40), v1.Lambda(ImageOps.mirror), v1.Pad(1)],
        [lambda image: image.convert("RGB"), v1.ToTensor(), v1.Normalize(MEAN, STD)],
        [
            v1.ToTensor(),
            lambda x: x[:1].repeat(3, 1, 1) / 2,
            v1.Pad(1, 0.5),
            v1.Normalize(MEAN, STD),
        ],
        [v1.PILToTensor(), v1.Lambda(lambda x: x // 2)],
        [v1.ToTensor(), v1.Normalize(0.5, 0.5), v1.Lambda(lambda x: x * 3), v1.Pad(1, -2.0)],
    ],
)
def test_a_step_that_falls_back_gets_what_it_would_have(steps, mode):
    original, image = v1.Compose(steps), picture().convert(mode)
    assert_alike(af.convert(original, fallback=True)(image), original(image), 1e-5)


class Upside(v2.Transform):
    def transform(self, value, params):
        return v2.functional.vertical_flip(value)


def test_a_v2_step_that_falls_back_moves_the_labels():
    original = v2.Compose([*GEOMETRY, Upside(), v2.SanitizeBoundingBoxes(), v2.ToImage()])
    assert_called_alike(original, picture(), target("XYWH"), fallback=True)
    with pytest.raises(ValueError, match="cannot be given"):
        af.convert(v2.Compose([ImageOps.flip]), fallback=True)(picture(), target())


def test_no_library_is_imported_to_convert():
    code = "import sys, augfuse as af; af.convert(af.Pad(1)); print(*sys.modules)"
    loaded = set(run_python("-c", code).split())
    assert "augfuse.converting" in loaded
    assert not loaded & {"torch", "torchvision", "timm", "albumentations", "kornia", "transformers"}


def palette_picture():
    classes = Image.fromarray(photo()[..., 0] // 100 * 3)
    classes.putpalette([0, 0, 0, *[128, 0, 0] * 3, *[0, 128, 0] * 3])
    return classes


@pytest.mark.parametrize("ending", [[], [v1.PILToTensor()], [v1.ToTensor()]])
def test_a_palette_image_keeps_its_classes(ending):
    original = v1.Compose([v1.Resize((150, 202)), v1.Pad(2), *ending])
    assert_called_alike(original, palette_picture())
    pair = v2.Compose([v2.RandomHorizontalFlip(1), v2.RandomVerticalFlip(1), v2.ToImage()])
    assert_called_alike(pair, picture(), palette_picture())


def test_masks_alone_keep_their_classes():
    classes = torch.from_numpy(np.array(palette_picture()))
    steps = [v2.Resize((150, 202)), v2.Pad(3, {tv_tensors.Mask: 255, "others": 0})]
    assert_called_alike(
        v2.Compose([*steps, v2.ToDtype(torch.float32, True)]), tv_tensors.Mask(classes)
    )
    assert_called_alike(v1.Resize((150, 202), Image.NEAREST), classes[None].long())


def test_arrays_of_many_channels_and_pairs_of_them():
    original = v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1)])
    assert_called_alike(original, np.dstack([photo()] * 2))
    assert_called_alike(original, photo(), photo()[..., 0].copy())
    with pytest.raises(ValueError, match="would not scale"):
        af.convert(v1.ToTensor())(photo().astype(np.uint16))


def test_what_would_pad_after_normalize_raises():
    recipe = af.convert(v1.Compose([v1.ToTensor(), v1.Normalize(MEAN, STD), v1.CenterCrop(96)]))
    with pytest.raises(ValueError, match="the crop is"):
        recipe(picture())


def as_planes(image):
    return torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255


@pytest.mark.parametrize("steps", [[as_planes, v1.Normalize(MEAN, STD)], [np.array]])
def test_a_step_that_falls_back_decides_the_type(steps):
    assert_called_alike(v1.Compose([v1.CenterCrop(30), *steps]), picture(), fallback=True)
