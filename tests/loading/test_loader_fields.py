"""Roles in the loader, and the form of each field in a batch."""

import numpy as np
import pytest
import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

import augfuse as af
from helpers import assert_close, assert_same_bytes
from loading.data import assert_same_batches, encode, numbered

SIZE = (12, 16)
MASK = np.arange(192, dtype=np.uint8).reshape(SIZE)
IMAGE, FLIP = np.dstack([MASK] * 3), af.RandomHorizontalFlip(1)
BOX, FLIPPED_BOX = [1.0, 2, 5, 8], [11, 2, 15, 8]


def first(samples, recipe=FLIP, framework="numpy", **options):
    return next(iter(af.Loader(samples, len(samples), recipe, framework=framework, **options)))


@pytest.mark.parametrize("image", [IMAGE, encode(IMAGE)])
@pytest.mark.parametrize(
    "mask", [MASK, encode(MASK), torch.from_numpy(MASK), MASK / 1, MASK.tolist()]
)
def test_a_target_of_the_images_size_is_its_mask(image, mask):
    assert first([(image, mask)])["mask"][0].tolist() == MASK[:, ::-1].tolist()


@pytest.mark.parametrize(
    ("sample", "path"),
    [
        ({"image": IMAGE, "seg": MASK}, "seg"),
        ({"image": encode(IMAGE), "right": encode(IMAGE)}, "right"),
        ({"image": IMAGE, "target": {"boxes": [BOX]}}, "target.boxes"),
        ((IMAGE, [{"bbox": BOX}]), "label.bbox"),
        ((IMAGE, 3, MASK), "field2"),
    ],
)
@pytest.mark.parametrize("make", [list, iter])
def test_nothing_spatial_stays_behind_even_when_skipping(sample, path, make):
    with pytest.raises(ValueError, match=rf"'{path}' would not follow"):
        list(af.Loader(make([sample]), 1, FLIP, on_error="skip"))
    assert first([sample], af.RandomGamma())["valid"].all()


def annotated(i):
    image = numbered(i, (20 + i, 30))
    return {
        "image": encode(image),
        "right": encode(image[::-1].copy()),
        "depth": image[..., 1] / 7,
        "seg": encode(image[..., 2] // 64),
        "instances": np.moveaxis(image, -1, 0)[: i % 4] > 99,
        "pose": np.float32([[[3 + i, 4, 2], [20, 10, 0]]] * (i % 2)),
        "boxes": [[2, 3, 10 + k, 12] for k in range(i % 3)],
        "boxes_visible": [k > 0 for k in range(i % 3)],
        "labels": np.arange(i % 3),
        "still": image[:2, :2],
    }


ROLES = {"right": "image", "depth": "map", "seg": "mask", "instances": "mask", "pose": "keypoints"}
ROLES["still"] = None
STEPS = [af.Resize((16, 24)), af.standard_recipe()]


@pytest.mark.parametrize("num_workers", [0, 2])
def test_every_role_moves_as_in_a_direct_call(num_workers):
    items = list(map(annotated, range(7)))
    recipe = af.Compose(STEPS, keypoint_flip=[1, 0], box_format="xywh")
    loader = af.Loader(items, 3, recipe, roles=ROLES, framework="numpy", num_workers=num_workers)
    for batch in loader:
        lists = {key for key, value in batch.items() if isinstance(value, list)}
        assert lists == {"instances", "pose", "pose_visible", "boxes", "boxes_visible", "labels"}
        for row, i in enumerate(batch["id"].tolist()):
            image = numbered(i, (20 + i, 30))
            decoded = {"image": image, "right": image[::-1], "seg": image[..., 2] // 64}
            for key, value in loader.recipe(items[i] | decoded, ids=i, epoch=0).items():
                if np.size(value) or key == "instances":
                    assert_close(batch[key][row], value, 1e-5)
                else:
                    assert batch[key][row].size == 0


@pytest.mark.parametrize("framework", ["numpy", "torch"])
def test_every_role_can_be_cached(tmp_path, framework):
    items, options = list(map(annotated, range(7))), {"roles": ROLES, "framework": framework}
    expected = list(af.Loader(items, 3, STEPS, **options))
    for _ in ("building", "reading"):
        cached = af.Loader(items, 3, STEPS, cache=tmp_path, cache_key="a", **options)
        assert_same_batches(cached, expected)


def test_a_datasets_own_flags_are_honoured_and_permuted():
    sample = {"image": IMAGE, "keypoints": [[1, 1], [3, 0]], "keypoints_visible": [True, False]}
    batch = first([sample], af.Compose([FLIP], keypoint_flip=[1, 0]))
    assert batch["keypoints"].tolist() == [[[12, 0], [14, 1]]]
    assert batch["keypoints_visible"].tolist() == [[False, True]]


def test_what_goes_with_objects_is_a_list_even_when_counts_agree():
    target = {"boxes": [BOX] * 2, "labels": [4, 5], "mask": np.stack([MASK] * 2), "size": [1, 2, 3]}
    batch = first([(IMAGE, target)] * 3, framework="torch")
    assert {key for key in target if isinstance(batch[key], list)} == {"boxes", "labels", "mask"}
    assert batch["boxes"][2].tolist() == [FLIPPED_BOX] * 2
    assert batch["mask"][2].tolist() == [MASK[:, ::-1].tolist()] * 2
    assert first([(IMAGE, torch.from_numpy(MASK)[None])], framework="torch")["mask"].shape == (
        1,
        1,
        *SIZE,
    )


@pytest.mark.parametrize("stack", [list, lambda masks: np.moveaxis(masks, 0, -1)])
def test_instance_masks_of_differing_counts(stack):
    items = [{"image": IMAGE, "mask": stack(np.tile(MASK, (n, 1, 1)))} for n in (0, 2, 1, 1)]
    masks = [mask for batch in af.Loader(items, 2, FLIP) for mask in batch["mask"]]
    assert [mask.shape for mask in masks] == [(n, *SIZE) for n in (0, 2, 1, 1)]
    assert_same_bytes(masks[1][1].numpy(), MASK[:, ::-1])


@pytest.mark.parametrize("name", ["tokens", "keypoints"])
def test_a_rare_shape_never_changes_a_fields_type(name):
    items = [{"image": IMAGE, name: np.ones((2 + (i == 1), 2))} for i in range(200)]
    with pytest.raises(ValueError, match=rf'sample 1 of list has \(3, 2\).*ragged=\["{name}"\]'):
        list(af.Loader(items, 100))
    assert all(isinstance(batch[name], list) for batch in af.Loader(items, 100, ragged=[name]))


def test_nested_fields_and_records():
    def item(count):
        records = [{"bbox": BOX, "region": MASK, "kind": k} for k in range(count)]
        return {"image": IMAGE, "target": {"boxes": [BOX], "weight": 2.0}, "objects": records}

    roles = {"target.boxes": "boxes", "objects.bbox": "boxes", "objects.region": "mask"}
    batch = first([item(0), item(2)], roles=roles)
    assert [boxes.tolist() for boxes in batch["target"]["boxes"]] == [[FLIPPED_BOX]] * 2
    assert batch["target"]["weight"].tolist() == [2, 2] and len(batch["objects"][0]) == 0
    record = batch["objects"][1][1]
    assert (record["bbox"].tolist(), record["bbox_visible"], record["kind"]) == (
        FLIPPED_BOX,
        True,
        1,
    )
    assert_same_bytes(record["region"], MASK[:, ::-1])


@pytest.mark.parametrize("is_cached", [False, True])
def test_torchvisions_types_survive(tmp_path, is_cached):
    target = {
        "where": tv_tensors.BoundingBoxes([[1.0, 2, 4, 6]], format="XYWH", canvas_size=SIZE),
        "masks": tv_tensors.Mask(MASK[None]),
        "seg": tv_tensors.Mask(MASK),
    }
    image = tv_tensors.Image(IMAGE.transpose(2, 0, 1))
    options = {"cache": tmp_path, "cache_key": "a"} if is_cached else {}
    batch = first([(image, target)], af.Resize((24, 32)), "torch", **options)
    flipped = v2.RandomHorizontalFlip(1)(batch)
    assert (flipped["where"][0].tolist(), flipped["where"][0].canvas_size) == (
        [[22, 4, 8, 12]],
        (24, 32),
    )
    for mask in (flipped["seg"][0], flipped["masks"][0][0]):
        assert mask[::2, ::2].tolist() == MASK[:, ::-1].tolist()
    assert type(batch["image"]) is tv_tensors.Image


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("name", ["mask", "masks"])
def test_as_many_instances_as_a_square_image_has_rows(tmp_path, name, is_cached):
    stacks = [np.arange(16 * count).reshape(count, 4, 4) for count in (4, 1, 2)]
    items = [{"image": IMAGE[:4, :4], name: stack} for stack in stacks]
    options = {"cache": tmp_path, "cache_key": "a"} if is_cached else {}
    masks = first(items, roles={name: "mask"}, **options)[name]
    assert [mask.tolist() for mask in masks] == [stack[..., ::-1].tolist() for stack in stacks]


def test_masks_in_records_are_split_with_their_image():
    item = {"image": IMAGE, "objects": [{"m": MASK + k} for k in range(3)]}
    batch = first([item], af.GridSplit(1, 2, stack=True), roles={"objects.m": "mask"})
    assert_same_bytes(batch["objects"][0][2]["m"], np.stack(np.hsplit(MASK + 2, 2)))


def test_an_empty_list_takes_the_type_of_its_field():
    items = [(IMAGE, {"records": [{"c": 1}] * n, "labels": [5] * n}) for n in (0, 1)]
    batch = first(items)
    assert batch["records"] == [[], [{"c": 1}]] and batch["labels"][0].dtype == np.int64


def test_people_may_first_appear_late_in_a_stream():
    items = [
        {"image": IMAGE, "keypoints": [[[1, 1, 2], [2, 2, 0]]] * (i == 99)} for i in range(100)
    ]
    *_, last = af.Loader(iter(items), 10, FLIP)
    assert last["keypoints"][9].tolist() == [[[14, 1, 2], [13, 2, 0]]]


def test_a_misspelt_name_is_refused():
    for options in ({"roles": {"psoe": "keypoints"}}, {"ragged": ["psoe"]}):
        with pytest.raises(
            ValueError, match=r"'psoe', but the samples have only \['image', 'pose'"
        ):
            first([{"image": IMAGE, "pose": [1, 2]}], **options)
