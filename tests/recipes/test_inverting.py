import itertools

import numpy as np
import pytest
import torch
from torchvision import tv_tensors

import augfuse as af
from helpers import assert_close, assert_same_bytes, coordinate_image

SIZE, IDS = (90, 131), np.arange(8)
WHO = {"ids": IDS, "epoch": 2, "view": 1}
RIGID = {
    "letterbox": [af.Letterbox((64, 64))],
    "crop-and-flips": [
        af.RandomResizedCrop((70, 50), (0.4, 1)),
        af.RandomHorizontalFlip(),
        af.RandomVerticalFlip(),
    ],
    "pad-and-crop": [af.Pad((3, 5, 7, 2), padding_mode="reflect"), af.RandomCrop((64, 100))],
    "padded-centre": [af.CenterCrop((101, 80))],
    "turn": [af.RandomRotate90(p=1), af.Resize((80, 80))],
    "affine": [af.RandomAffine(40, 0.1, (0.8, 1.3), 10, p=1), af.RandomHorizontalFlip()],
    "perspective": [af.RandomPerspective(0.4, p=1), af.Resize(120)],
    "roll": [af.RandomRoll((0.3, 0.3), p=1)],
    "policy": [af.RandomResize(70, 140), af.RandAugment(3, 12), af.CenterCrop(80)],
    "past-other-steps": [
        af.ColorJitter(0.3, 0.3),
        af.Lambda(lambda image, generator: image),
        af.RandomLowResolution((0.5, 0.9), p=1),
        af.OneOf([af.RandomAffine(20, p=1), af.RandomHorizontalFlip(p=1)]),
        af.Normalize(0.5, 0.2),
        af.RandomErasing(),
    ],
}
BENDING = {
    "spline": [af.RandomThinPlateSpline(0.15, p=1), af.RandomResizedCrop(64, (0.5, 1))],
    "elastic": [af.RandomAffine(15, p=1), af.RandomElastic(24, 6, p=1)],
}
IMAGES = np.zeros((len(IDS), *SIZE, 3), np.uint8)
POSITIONS = np.stack([coordinate_image(SIZE)] * len(IDS))


@pytest.mark.parametrize("steps", (RIGID | BENDING).values(), ids=RIGID | BENDING)
def test_points_come_back(steps, rng):
    recipe = af.Compose(steps, seed=4, keypoint_flip=np.roll(np.arange(50), 1))
    points = rng.uniform((1, 1), (SIZE[1] - 2, SIZE[0] - 2), (len(IDS), 50, 2))
    there = recipe(IMAGES, keypoints=points, **WHO)
    flagged = np.dstack([there["keypoints"], there["keypoints_visible"]])
    back = recipe.invert(SIZE, keypoints=flagged, **WHO)
    seen = back["keypoints_visible"]
    assert seen.sum() == there["keypoints_visible"].sum() > 100
    assert_close(back["keypoints"][seen][:, :2], points[seen], 0.05)


@pytest.mark.parametrize("steps", BENDING.values(), ids=BENDING)
def test_an_output_pixel_goes_back_to_where_it_was_read(steps):
    recipe = af.Compose(steps, roles={"where": "map"})
    read_at = recipe(IMAGES, where=POSITIONS, **WHO)["where"][:, 25:40, 25:40]
    pixels = np.stack([coordinate_image((40, 40))[25:, 25:]] * len(IDS))
    assert_close(recipe.invert(SIZE, keypoints=pixels, **WHO)["keypoints"], read_at, 0.1)


@pytest.mark.parametrize("steps", RIGID.values(), ids=RIGID)
def test_maps_and_masks_come_back_where_the_output_saw_them(dense_front, steps):
    recipe = af.Compose(steps, mask_fill=-1)
    size = recipe(IMAGES, **WHO).shape[1:3]
    landed = recipe(IMAGES, keypoints=POSITIONS, **WHO)
    # Each output pixel says where it is, so each input pixel should say where it went.
    own_place = np.stack([coordinate_image(size)] * len(IDS))
    labels = {"map": own_place, "mask": own_place[..., 0].astype(np.int32)}
    if device := getattr(dense_front, "device", None):
        labels = {name: torch.from_numpy(x).to(device) for name, x in labels.items()}
        back = {k: v.cpu().numpy() for k, v in recipe.invert(SIZE, **labels, **WHO).items()}
    else:
        with dense_front.active():
            back = recipe.invert(SIZE, **labels, **WHO)

    covered, went = back["covered"], landed["keypoints"]
    assert covered.dtype == bool and (covered != landed["keypoints_visible"]).mean() < 0.02
    inner = covered & (went > 3).all(-1) & (went < np.subtract(size[::-1], 4)).all(-1)
    inner[:, :3] = inner[:, -3:] = inner[:, :, :3] = inner[:, :, -3:] = False
    assert inner.mean() > 0.2
    assert_close(back["map"][inner], went[inner], 0.15)
    assert_close(back["mask"][inner], went[inner][:, 0], 1.01)
    assert (back["mask"][~covered] == -1).all() and (back["map"][~covered] == 0).all()


EXACT = [
    af.RandomRotate90(p=1),
    af.RandomHorizontalFlip(),
    af.RandomCrop(16, pad_if_needed=True),
    af.CenterCrop(20),
    af.Pad(3),
    af.RandomRoll(p=1),
]


@pytest.mark.parametrize("dtype", [np.uint8, np.int64])
def test_every_short_chain_of_whole_moves_gives_back_what_it_kept(numpy_front, dtype):
    numbered = np.tile(np.arange(1, 226).reshape(15, 15), (len(IDS), 1, 1)).astype(dtype)
    for steps in itertools.product(EXACT, repeat=3):
        recipe = af.Compose(steps)
        there = recipe(IMAGES[:, :15, :15], mask=numbered, **WHO)["mask"]
        with numpy_front.active():
            back = recipe.invert((15, 15), mask=there, map=there.astype(np.float32), **WHO)
        kept = np.stack(list(map(np.isin, numbered, there)))
        assert_same_bytes(back["covered"], kept)
        assert_same_bytes(back["mask"], numbered * kept)
        assert_close(back["map"], numbered * kept, 0)


def test_a_map_does_not_fade_at_the_edge_of_what_was_seen():
    recipe = af.Compose(RIGID["affine"] + RIGID["crop-and-flips"])
    back = recipe.invert(SIZE, map=np.ones((len(IDS), 70, 50), np.float32), **WHO)
    assert_close(back["map"], back["covered"], 1e-6)


def test_letterboxed_boxes_return_to_the_photo():
    recipe = af.Compose([af.Letterbox((640, 640)), af.Normalize(0, 1)], box_format="xywh")
    found = [[0, 140, 640, 360], [100, 100, 50, 90], [10, 10, 50, 50]]
    back = recipe.invert((720, 1280), boxes=found)
    assert_close(back["boxes"][:2], [[0, 0, 1280, 720], [200, 0, 100, 100]], 1e-9)
    assert back["boxes_visible"].tolist() == [True, True, False]
    assert back.keys() == {"boxes", "boxes_visible"}


def test_flips_and_turns_lose_nothing(rng):
    recipe = af.Compose([af.RandomRotate90(p=1), af.RandomHorizontalFlip()], roles={"x": "map"})
    scores = torch.from_numpy(rng.random((8, 5, 32, 32), np.float32))
    there = recipe(scores[:, :3], x=scores, **WHO)["x"]
    back = recipe.invert((32, 32), map=there, **WHO)
    assert back["covered"].all()
    assert_same_bytes(back["map"].numpy(), scores.numpy())


def test_one_sample_a_ragged_batch_and_torchvisions_boxes_agree():
    recipe = af.Compose(RIGID["crop-and-flips"])
    boxes = [torch.tensor([[5.0, 6, 30, 40]] * count).view(-1, 4) for count in (2, 0, 1)]
    together = recipe.invert(SIZE, boxes=boxes, ids=[7, 8, 9], epoch=0)["boxes"]
    typed = tv_tensors.BoundingBoxes(boxes[2], format="XYXY", canvas_size=(70, 50))
    alone = recipe.invert(SIZE, boxes=typed, ids=9, epoch=0)["boxes"]
    assert [len(own) for own in together] == [2, 0, 1] and alone.canvas_size == SIZE
    assert alone.tolist() == together[2].tolist() != together[0][:1].tolist()


def test_a_recipe_without_draws_takes_a_batch_without_ids():
    recipe, scores = af.Letterbox((64, 64)), torch.rand(4, 2, 64, 64)
    back = recipe.invert(SIZE, map=scores)
    assert back["covered"].shape == (4, *SIZE)
    assert torch.equal(back["map"][3], recipe.invert(SIZE, map=scores[3])["map"])


def test_each_view_has_its_own_way_back():
    recipe, point = af.Views([[af.RandomResizedCrop(32, (0.8, 1))]] * 2), [[60.0, 40.0]]
    results = recipe(IMAGES[0], keypoints=point, ids=3, epoch=0)
    for view, there in zip(recipe.views, results, strict=True):
        back = view.invert(SIZE, keypoints=there["keypoints"], ids=3, epoch=0)
        assert_close(back["keypoints"], point, 1e-4)


MASK, ONE = np.zeros(SIZE, np.uint8), {"ids": 0, "epoch": 0}


@pytest.mark.parametrize(
    ("recipe", "arguments", "message"),
    [
        (af.RandomHorizontalFlip(), {"mask": MASK}, "ids and epoch"),
        (af.RandomThinPlateSpline(p=0.1), {"mask": MASK, **ONE}, "boxes and keypoints can"),
        (af.RandomElastic(24, 6), {"map": MASK, **ONE}, "boxes and keypoints can"),
        (af.Resize((32, 32)), {"mask": MASK}, "32"),
        (af.Resize((32, 32)), {}, "needs boxes"),
        (af.Resize((32, 32)), {"boxes": [[0.1, 0.1, 0.5, 0.5]]}, "look normalised"),
        (af.GridSplit(), {"mask": MASK}, "tile and merge"),
        (af.Views([[], []]), {"mask": MASK}, r"views\[i\]"),
    ],
)
def test_what_cannot_go_back_is_refused(recipe, arguments, message):
    with pytest.raises(ValueError, match=message):
        recipe.invert(SIZE, **arguments)


POSES = af.Compose([af.RandomHorizontalFlip(), af.RandomVerticalFlip()], keypoint_flip=[1, 2, 0, 3])
JOINTS = np.float32([[3, 4], [50, 60], [120, 7], [64, 80]])


def heat_maps_of(points):
    maps = np.zeros((*SIZE, len(points)), np.float32)
    maps[points[:, 1].astype(int), points[:, 0].astype(int), range(len(points))] = 1
    return maps


@pytest.mark.parametrize("form", ["array", "tensor", "list", "one"])
def test_heat_maps_come_back_to_their_own_joints(form):
    there = POSES(IMAGES, keypoints=np.stack([JOINTS] * len(IDS)), **WHO)["keypoints"]
    maps = np.stack(list(map(heat_maps_of, there)))
    if form == "one":
        back = [POSES.invert(SIZE, heat_maps=maps[i], **WHO | {"ids": i})["heat_maps"] for i in IDS]
    elif form == "tensor":
        planes = torch.from_numpy(maps).permute(0, 3, 1, 2)
        back = POSES.invert(SIZE, heat_maps=planes, **WHO)["heat_maps"].permute(0, 2, 3, 1).numpy()
    else:
        given = list(maps) if form == "list" else maps
        back = POSES.invert(SIZE, heat_maps=given, **WHO)["heat_maps"]
    assert_same_bytes(np.stack(back), np.stack([heat_maps_of(JOINTS)] * len(IDS)))


def test_heat_maps_are_not_taken_for_a_plain_map():
    maps = np.stack([heat_maps_of(JOINTS)] * len(IDS))
    with pytest.raises(ValueError, match="Pass it as heat_maps="):
        POSES.invert(SIZE, map=maps, **WHO)
    with pytest.raises(ValueError, match="4 entries, for 3 heat map"):
        POSES.invert(SIZE, heat_maps=maps[..., :3], **WHO)
    forwards = POSES.changed(roles={"heat": "map"})
    with pytest.raises(ValueError, match="Draw heat maps from the moved keypoints"):
        forwards(IMAGES, heat=maps)
    named = forwards.changed(keypoint_flip={"keypoints": [1, 2, 0, 3]})
    assert named(IMAGES, heat=maps)["heat"].sum() == maps.sum()
