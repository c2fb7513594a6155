"""Roles, the forms that a sample takes, and the types that come back."""

from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
import fronts
from augfuse.torch import Augment
from helpers import assert_close, assert_same_bytes, noise, waves
from recipes.chains import AFFINE, CHAINS, FILLED, FLIPS, GAMMA
from reference import chain, operators

SIZE, WHO = (12, 20), {"ids": np.arange(3), "epoch": 0}
MASK = np.arange(240, dtype=np.uint8).reshape(SIZE)
IMAGE = np.dstack([MASK, MASK // 2, MASK // 3])
PLANES = torch.from_numpy(IMAGE).permute(2, 0, 1)
FLIP = af.RandomHorizontalFlip(1)
BOX, FLIPPED_BOX = [1.0, 2, 5, 8], [15, 2, 19, 8]


def test_a_second_image_takes_the_same_draw(front, rng):
    recipe = af.Compose(CHAINS["tone-warp-tone"], roles={"right": "image", "deep": "image"})
    left, right = noise(rng, (2, 3, *SIZE, 3))
    deep = noise(rng, (3, *SIZE, 1), np.uint16)
    result = front.recipe(recipe, left, right=right, deep=deep, **WHO)
    for name, image in (("image", left), ("right", right), ("deep", deep)):
        assert_same_bytes(result[name], front.recipe(recipe, image, **WHO))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint16, np.int16, np.int64])
@pytest.mark.parametrize(
    "steps", [[GAMMA, FILLED], [af.RandomResizedCrop((9, 7)), *FLIPS, GAMMA, AFFINE]]
)
def test_a_map_is_interpolated_through_the_geometry_alone(front, dtype, steps, rng):
    recipe = af.Compose([*steps, af.Normalize(0.5, 0.5)], roles={"depth": "map"}, mask_fill=7)
    depth = (waves((3, *SIZE, 1), np.float64, rng) * (900 if dtype == np.uint16 else -900)).astype(
        dtype
    )
    result = front.recipe(recipe, noise(rng, (3, *SIZE, 3)), depth=depth, **WHO)["depth"]
    assert result.dtype == dtype
    for got, given, drawn in zip(result, depth, recipe.draws(SIZE, **WHO), strict=True):
        geometry = [
            (af.RandomAffine(0) if step is FILLED else step, values)
            for step, values in drawn
            if step is not GAMMA
        ]
        expected = chain.augment(given.astype(np.float64), geometry, white=1)
        assert_close(got, expected, 0.02 + 0.5 * (result.dtype.kind != "f"))


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint32, bool, np.float16])
def test_a_map_that_only_moves_keeps_every_bit(front, dtype, rng):
    recipe = af.Compose([FLIP, af.RandomRoll(p=1), af.CenterCrop(14)], roles={"flow": "map"})
    flow = (rng.random((3, *SIZE)) * (2**31 if dtype != np.float16 else 1)).astype(dtype)
    result = front.recipe(recipe, noise(rng, (3, *SIZE, 3)), flow=flow, mask=flow, **WHO)
    assert_same_bytes(result["flow"], result["mask"])


def test_keypoints_with_leading_axes_visibility_and_gaps(front):
    people = np.float32(
        [[[1, 2, 2], [5, 6, 0]], [[np.nan, 1, 1], [40, 6, 1]], [[3, 3, 1], [4, 4, 2]]]
    )
    recipe, images = af.Compose([FLIP], keypoint_flip=[1, 0]), np.stack([IMAGE] * 3)
    result = front.recipe(recipe, images, keypoints=np.stack([people] * 3))
    np.testing.assert_array_equal(
        result["keypoints"][2],
        [[[14, 6, 0], [18, 2, 2]], [[-21, 6, 0], [np.nan, np.nan, 0]], [[15, 4, 2], [16, 3, 1]]],
    )
    assert result["keypoints_visible"][2].tolist() == [[False, True], [False, False], [True, True]]


def test_given_flags_are_honoured_and_permuted(front):
    labels = {
        "keypoints": np.tile([[1, 2], [5, 6]], (3, 1, 1)),
        "keypoints_visible": np.tile([True, False], (3, 1)),
        "boxes": np.tile(BOX, (3, 2, 1)),
        "boxes_visible": np.tile([1, 0], (3, 1)),
    }
    recipe, images = af.Compose([FLIP], keypoint_flip=[1, 0]), np.stack([IMAGE] * 3)
    result = front.recipe(recipe, images, **labels)
    assert result["keypoints_visible"][1].tolist() == [False, True]
    assert result["boxes_visible"][1].tolist() == [True, False]
    with pytest.raises(fronts.ERRORS, match="boxes_visible must have one flag for each row"):
        front.recipe(recipe, images, **labels | {"boxes_visible": np.ones((3, 5), bool)})


@pytest.mark.parametrize(
    ("box_format", "given", "expected"),
    [("xywh", [1, 2, 4, 6], [30, 1, 8, 3]), ("cxcywh", [3, 5, 4, 6], [34, 2.5, 8, 3])],
)
def test_box_formats(front, box_format, given, expected):
    recipe = af.Compose([FLIP, af.Resize((6, 40))], box_format=box_format)
    result = front.recipe(recipe, IMAGE[None], boxes=np.array([[given]]))
    assert result["boxes"].tolist() == [[expected]]


@pytest.mark.parametrize(
    ("name", "value", "path"),
    [
        ("seg", MASK, "seg"),
        ("depth", MASK[None] / 9, "depth"),
        ("clean", IMAGE, "clean"),
        ("alpha", Image.fromarray(MASK), "alpha"),
        ("grid", MASK.tolist(), "grid"),
        ("instances", [MASK, MASK], "instances"),
        ("gt_masks", np.zeros((0, 3, 3)), "gt_masks"),
        ("half", MASK[::2, ::2], "half"),
        ("obb", np.float32([[[5, 5], [9, 5], [9, 8], [5, 8]]]), "obb"),
        ("where", [BOX], "where"),
        ("where", np.zeros((0, 5)), "where"),
        ("segments", [[1, 2, 3, 4, 5, 6], [1, 2, 3, 4, 5, 6, 7, 8]], "segments"),
        ("rings", [np.zeros(12), np.zeros(12)], "rings"),
        ("things", [{"at": BOX}], "things.at"),
        ("bboxes", [], "bboxes"),
        ("gtBoxes2", [BOX], "gtBoxes2"),
        ("landmarks_2d", np.zeros((5, 2)), "landmarks_2d"),
        ("target", {"boxes": [BOX]}, "target.boxes"),
        ("annotations", [{"id": 1}, {"bbox": BOX}], "annotations.bbox"),
        ("voc", {"object": [{"bndbox": {"xmin": "1"}}]}, "voc.object.bndbox"),
        ("record", {"segmentation": {"counts": "abc", "size": [12, 20]}}, "record.segmentation"),
    ],
)
def test_nothing_spatial_stays_behind(name, value, path):
    sample = {"image": IMAGE, name: value}
    for call in (lambda: FLIP(sample), lambda: FLIP(**sample), lambda: Augment(FLIP)(sample)):
        with pytest.raises(ValueError, match=rf"'{path}' would not follow.*roles=\{{\"{path}\""):
            call()
    assert af.RandomGamma()(sample)[name] is value
    for still in (name, path):
        assert Augment(FLIP, roles={still: None})(sample)[name] is value


def test_other_fields_pass_through():
    others = {
        "label": 3,
        "mask_path": "a.png",
        "box_labels": [1, 2],
        "num_keypoints": 17,
        "attention_mask": np.ones(77),
        "size": SIZE,
        "input_ids": np.ones((1, 77)),
        "words": np.array([["a", "b"], ["c", "d"]]),
        "view": "CC",
        "meta": {"tags": ["a"], "has_mask": True},
        "mask": None,
    }
    result = FLIP({"image": IMAGE, **others})
    assert list(result) == ["image", *others] and all(result[k] is v for k, v in others.items())


def test_nested_fields_move_and_the_input_is_left_alone():
    roles = {"target.boxes": "boxes", "records.bbox": "boxes", "right": "image", "left": "image"}
    sample = {
        "left": IMAGE,
        "right": IMAGE,
        "target": {"boxes": [BOX], "boxes_visible": [False]},
        "records": [{"bbox": BOX, "id": 4}, {"id": 5}],
    }
    result = af.Compose([FLIP], roles=roles)(sample)
    assert_same_bytes(result["left"], IMAGE[:, ::-1])
    assert_same_bytes(result["right"], IMAGE[:, ::-1])
    assert result["target"]["boxes"].tolist() == [FLIPPED_BOX]
    assert result["target"]["boxes_visible"].tolist() == [False]
    first, second = result["records"]
    assert (first["bbox"].tolist(), first["id"], second) == (FLIPPED_BOX, 4, {"id": 5})
    assert sample["records"][0] == {"bbox": BOX, "id": 4} and sample["target"]["boxes"] == [BOX]


def test_a_batch_takes_a_list_with_one_entry_for_each_sample():
    recipe = af.Compose([af.RandomRoll(p=1)], roles={"label.masks": "mask"})
    images, stacks = PLANES.expand(3, -1, -1, -1), [PLANES[:count] for count in (2, 0, 3)]
    moved, targets = recipe(images, [{"masks": stack} for stack in stacks])
    for image, target, count in zip(moved, targets, (2, 0, 3), strict=True):
        assert torch.equal(target["masks"], image[:count])
    with pytest.raises(ValueError, match="mask is a list of 2 for 3 images"):
        recipe(images, mask=stacks[:2])


def test_instance_masks_may_be_stacked_at_either_end():
    stack = np.stack([MASK, MASK + 1])
    assert_same_bytes(FLIP(IMAGE, mask=stack)["mask"], stack[..., ::-1])
    assert_same_bytes(FLIP(MASK, mask=stack)["mask"], stack[..., ::-1])
    assert torch.equal(
        FLIP(PLANES, mask=torch.from_numpy(IMAGE))["mask"], PLANES.flip(-1).permute(1, 2, 0)
    )


def test_image_and_target():
    augment = Augment(FLIP)
    for image, target in (augment(PLANES, PLANES[0]), augment((PLANES, PLANES[0]))):
        assert torch.equal(image, PLANES.flip(-1)) and torch.equal(target, PLANES[0].flip(-1))
    assert augment(PLANES, 7)[1] == 7
    _, target = augment(PLANES, {"boxes": torch.tensor([BOX]), "labels": "kept"})
    assert (target["boxes"].tolist(), target["labels"]) == ([FLIPPED_BOX], "kept")
    with pytest.raises(ValueError, match="'field2' would not follow"):
        augment(PLANES, 7, PLANES[0])


def test_torchvisions_types_declare_their_role_and_come_back():
    sample = {
        "photo": tv_tensors.Image(PLANES),
        "regions": tv_tensors.Mask(MASK),
        "objects": {
            "where": tv_tensors.BoundingBoxes([[1, 2, 4, 6]], format="XYWH", canvas_size=SIZE)
        },
        "pose": tv_tensors.KeyPoints([[[3.0, 4]]], canvas_size=SIZE),
    }
    ours = v2.Compose([Augment(af.CenterCrop((10, 18))), v2.RandomHorizontalFlip(1)])(sample)
    theirs = v2.Compose([v2.CenterCrop((10, 18)), v2.RandomHorizontalFlip(1)])(sample)
    for result in (ours, theirs):
        result["objects"] = result["objects"]["where"]
    for name, expected in theirs.items():
        assert type(ours[name]) is type(expected) and vars(ours[name]) == vars(expected)
        assert ours[name].tolist() == expected.tolist()
    with pytest.raises(ValueError, match=r"'pose' is for a canvas of \(12, 20\)"):
        FLIP(PLANES[:, :5], pose=sample["pose"])


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "CMYK", "I;16", "F"])
def test_a_pillow_image_comes_back_as_one(mode):
    picture = Image.fromarray(MASK if mode in ("I;16", "F") else IMAGE).convert(mode)
    result = FLIP(picture)
    assert result.mode == mode
    assert result.tobytes() == picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).tobytes()


def test_a_pillow_image_with_labels():
    indexed = Image.fromarray(IMAGE).quantize(8)
    boxes = tv_tensors.BoundingBoxes([BOX], format="XYXY", canvas_size=SIZE)
    image, mask, moved = Augment([FLIP, af.Resize((24, 40))])(indexed, indexed, boxes)
    assert (image.mode, mask.mode, mask.getpalette()) == ("RGB", "P", indexed.getpalette())
    assert_same_bytes(np.asarray(mask)[::2, ::2], np.asarray(indexed)[:, ::-1])
    assert (moved.tolist(), moved.canvas_size) == ([[30, 4, 38, 16]], (24, 40))
    normalized = af.Normalize(0, 1, layout="CHW")(Image.fromarray(IMAGE))
    assert_close(normalized, PLANES.numpy() / 255, 1e-6)


@fronts.needs_dali
def test_in_dali_a_node_needs_a_role_and_one_operator_serves_all():
    from nvidia import dali

    @dali.pipeline_def(batch_size=1, num_threads=1, device_id=None, enable_conditionals=True)
    def pipeline(roles=None):
        labels = {"mask": fronts.feed([MASK]), "boxes": fronts.feed([[BOX]])}
        result = af.Compose([FLIP], roles=roles)(
            fronts.feed([IMAGE]), extra=fronts.feed([MASK]), **labels
        )
        assert len({result[name].source.name for name in ("image", "mask", "boxes")}) == 1
        return result["extra"], result["boxes"]

    extra, boxes = pipeline({"extra": "mask"}).run()
    assert_same_bytes(extra.as_array()[0], MASK[:, ::-1])
    assert boxes.as_array().tolist() == [[FLIPPED_BOX]]
    with pytest.raises(Exception, match="'extra' would not follow"):
        pipeline()


@pytest.mark.parametrize("tail", [[], [af.RandomAffine(0, p=1)]])
@pytest.mark.parametrize(("shorter", "size"), [(256, (10, 2000)), (200, (4000, 9))])
def test_a_banner_is_resized_only_where_the_crop_looks(front, shorter, size, tail, rng):
    recipe = af.Compose([af.Resize(shorter), af.CenterCrop(224), *tail], mask_fill=1)
    image, centre = noise(rng, (1, *size, 1)), np.float32([[[size[1] - 1, size[0] - 1]]]) / 2
    result = front.recipe(recipe, image, mask=image, keypoints=centre)
    drawn = recipe.draws(size, ids=[0], epoch=0)[0][:2]
    stretch, crop = chain.all_moves(drawn, size)
    positions = crop.back(operators.pixel_grid((224, 224)))
    inside = ((positions >= 0) & (positions < stretch.size[::-1])).all(-1, keepdims=True)
    expected = operators.sample(image[0], stretch.back(positions), border="replicate")
    assert_close(result["image"][0], expected * inside, 1)
    assert_close(result["keypoints"], [[[111.5, 111.5]]], 0.51)
    assert_same_bytes(result["mask"][0, 112, 112], image[0, size[0] // 2, size[1] // 2])
    with pytest.raises(fronts.ERRORS, match="past the limit of 32768"):
        front.recipe(af.Compose([af.Resize(shorter), *tail]), image)


Objects = namedtuple("Objects", "boxes labels")


@dataclass
class Target:
    mask: object


@pytest.mark.parametrize(
    ("target", "path"),
    [
        ((3, MASK), "label"),
        ([7, {"bbox": BOX}], "label.bbox"),
        (Objects(np.array([BOX]), np.array([1])), "label.boxes"),
        (Target(MASK), "label.mask"),
        (SimpleNamespace(joints=[[1, 2]]), "label.joints"),
        (np.array([{"bbox": BOX}]), "label.bbox"),
        ({"bbox.npy": BOX}, "bbox.npy"),
        ({"xmin": 4}, "xmin"),
    ],
)
def test_no_kind_of_record_hides_a_label(target, path):
    with pytest.raises(ValueError, match=f"'{path}' would not follow"):
        FLIP(IMAGE, target)


def test_rows_may_be_tensors_and_tables_may_differ():
    assert FLIP(PLANES, boxes=[torch.tensor(BOX)] * 2)["boxes"].tolist() == [FLIPPED_BOX] * 2
    polygons = FLIP(IMAGE, keypoints=[[[0, 0]], [[1, 0], [2, 0]]])["keypoints"]
    assert [polygon.tolist() for polygon in polygons] == [[[19, 0]], [[18, 0], [17, 0]]]


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_a_tone_step_means_the_colours_that_a_pillow_image_shows(mode):
    picture, brighter = Image.new("RGB", (4, 4), (100,) * 3), af.RandomBrightness((1.2, 1.2))
    assert brighter(picture.convert(mode)).getpixel((0, 0)) == (151,) * 3
    with pytest.raises(ValueError, match="alpha"):
        brighter(picture.convert("RGBA"))
