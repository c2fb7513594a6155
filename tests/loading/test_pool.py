"""Mosaics, padding and mixed objects in the loader."""

import collections
import weakref

import numpy as np
import pytest
import torch

import augfuse as af
from augfuse.loader.batches import frameworks, pooling
from detection.painting import assert_labels_land, columns_of, rows_of, scene
from gpu_branch import GpuBranch
from loading.data import encode

COUNT = 22


class Scenes:
    def __init__(self, bad=(), count=COUNT):
        self.bad, self.count, self.reads = dict(bad), count, collections.Counter()

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.reads[index] += 1
        given = scene(index)
        return given | {"image": encode(given["image"])} | self.bad.get(index, {})


def recipe_of(pool=8, *more, **options):
    steps = [
        af.Mosaic(90, pool=pool),
        af.RandomAffine(10, 0.1, (0.8, 1.2), p=1),
        af.CenterCrop(100),
    ]
    return af.Compose([*steps, *more], **{"drop_hidden": True} | options)


def loader_of(source=None, batch_size=3, recipe=None, **options):
    options = {"framework": "numpy", "shuffle": True} | options
    return af.Loader(source or Scenes(), batch_size, recipe or recipe_of(), **options)


def samples_of(batches):
    return [sample for batch in batches for sample in rows_of(batch)]


@pytest.mark.parametrize(("batch_size", "pool"), [(3, 8), (4, 8), (20, 6), (5, 100)])
def test_partners_come_from_the_samples_own_block(batch_size, pool):
    samples = samples_of(loader_of(None, batch_size, recipe_of(pool)))
    ids = [sample["id"] for sample in samples]
    assert sorted(ids) == list(range(COUNT))
    for row, sample in enumerate(samples):
        block = set(ids[row - row % pool :][:pool]) - {sample["id"]}
        assert set(sample["partners"]) <= block and len(set(sample["partners"])) == min(
            len(block), 3
        )
        assert set(sample["box_labels"] // 10) <= {sample["id"], *sample["partners"]}
        assert_labels_land(sample)


def test_the_batch_size_changes_no_sample():
    np.testing.assert_equal(
        samples_of(loader_of(batch_size=3)), samples_of(loader_of(batch_size=16))
    )


def test_each_sample_is_read_once_an_epoch():
    loader = loader_of(source := Scenes())
    list(loader)
    source.reads.clear()
    list(loader)
    assert source.reads == dict.fromkeys(range(COUNT), 1)


def test_a_row_is_replayed_from_its_partners():
    loader = loader_of(
        recipe=af.Compose(
            [
                af.Mosaic(70, pool=8, p=0.7),
                af.RandomAffine(9),
                af.RandomCrop(80, max_class_share=0.8),
            ],
            drop_hidden=True,
        ),
        seed=5,
    )
    samples = samples_of(loader)
    assert 0 < sum(sample["partners"][0] < 0 for sample in samples) < COUNT / 2
    for sample in samples:
        ids = [sample["id"], *sample["partners"][sample["partners"] >= 0]]
        again = rows_of(loader.recipe(columns_of(list(map(scene, ids))), ids=ids, epoch=0))[0]
        np.testing.assert_equal(again, {name: sample[name] for name in again})


@pytest.mark.parametrize("done", range(1, 8))
def test_resume_is_exact_within_a_block(done):
    first, second = loader_of(), loader_of()
    batches = iter(first)
    for _ in range(done):
        next(batches)
    second.load_state_dict(first.state_dict())
    np.testing.assert_equal(list(second), list(batches))


def test_ranks_keep_to_their_own_rows_and_padding_is_no_partner():
    seen = []
    for rank in range(4):
        samples = samples_of(loader_of(rank=rank, world_size=4))
        own = {sample["id"] for sample in samples if sample["valid"]}
        assert {partner for sample in samples for partner in sample["partners"]} <= own
        seen += own
    assert sorted(seen) == list(range(COUNT))


BAD = {
    3: {"image": encode(scene(3)["image"])[:-40]},
    6: {"boxes": np.float32([[9, 9, 2, 2]])},
    7: {"box_labels": np.arange(5)},
    **{index: {"image": b"nothing"} for index in (15, 16, 17)},
}


@pytest.mark.parametrize("more", [[], [af.CopyPaste(1)]])
def test_a_bad_sample_is_no_partner(more):
    loader = loader_of(Scenes(BAD), 3, recipe_of(8, *more), shuffle=False, on_error="skip")
    samples = samples_of(loader)
    assert loader.skipped.keys() == BAD.keys()
    assert [sample["id"] for sample in samples if sample["valid"]] == [
        x for x in range(COUNT) if x not in BAD
    ]
    for sample in samples:
        assert not {*sample["partners"], *sample["box_labels"] // 10} & BAD.keys()
        assert_labels_land(sample)


def test_a_bad_sample_is_raised_only_when_its_batch_is_due():
    batches = iter(loader_of(Scenes(BAD), shuffle=False))
    assert next(batches)["id"].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="sample 3 of Scenes"):
        next(batches)


def test_the_pool_holds_one_block_at_the_mosaics_scale(monkeypatch):
    held, most, add = weakref.WeakValueDictionary(), [], pooling.Pool.add

    def counting(pool, piece, loaded):
        add(pool, piece, loaded)
        for sample in piece.good.values():
            held[id(sample.image)] = sample.image
            assert max(sample.image.shape) == 90
            assert all(
                max(x.value.shape) == 90 for x in sample.fields if x.path in ("mask", "masks")
            )
        most.append(len(held))

    monkeypatch.setattr(pooling.Pool, "add", counting)
    list(loader_of())
    assert max(most) == 8


def test_the_cache_holds_scaled_images_and_changes_no_batch(tmp_path):
    recipe = af.presets.yolo(60, mosaic_until=1)
    plain, cached = (
        loader_of(recipe=recipe, **x) for x in ({}, {"cache": tmp_path, "cache_key": "a"})
    )
    for epoch in range(2):
        batches = list(cached)
        np.testing.assert_equal(batches, list(plain))
        assert (batches[0]["partners"] >= 0).all() == (epoch == 0)
    (shapes,) = tmp_path.glob("*/0.shapes.npy")
    assert (np.load(shapes).max(1) == 60).all()


def test_streams_workers_and_torch_give_the_same_batches():
    expected = list(loader_of(shuffle=False))
    stream = (Scenes()[index] for index in range(COUNT))
    np.testing.assert_equal(list(loader_of(stream, shuffle=False)), expected)
    np.testing.assert_equal(list(loader_of(shuffle=False, num_workers=2)), expected)
    first = next(iter(loader_of(shuffle=False, framework="torch", device="cpu")))
    assert torch.equal(first["image"].movedim(1, -1), torch.tensor(expected[0]["image"]))
    assert torch.equal(first["polygons"][1][0][0], torch.tensor(expected[0]["polygons"][1][0][0]))


def test_a_lambda_and_names_of_objects_go_through_the_pool():
    source = [x | {"names": [str(n) for n in x["box_labels"]]} for x in map(scene, range(COUNT))]
    recipe = recipe_of(8, af.Lambda(lambda image, _: image), roles={"names": "object"})
    for sample in samples_of(loader_of(source, recipe=recipe)):
        assert_labels_land(sample)
        assert sample["names"] == list(map(str, sample["box_labels"]))


def test_images_without_objects_may_lack_their_fields():
    source = [
        x if len(x["boxes"]) else {"image": x["image"], "mask": x["mask"]}
        for x in map(scene, range(COUNT))
    ]
    for sample in samples_of(loader_of(source)):
        assert_labels_land(sample)


def test_the_route_to_a_gpu_gives_what_the_cpu_does(monkeypatch):
    from augfuse.calls.devices import OnGpu

    class OnHost(frameworks.Numpy):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.engine, self.working = OnGpu(torch.device("cpu"), 2, uses_dali=False), GpuBranch

        def deliver(self, batch, mark):
            return frameworks.delivered(lambda leaf: np.asarray(leaf.array), batch)

    recipes = [
        recipe_of(8, af.CopyPaste(1)),
        recipe_of(8, af.RandomCrop(60, foreground=1)),
        RANDOM_SIZE,
    ]
    expected = [samples_of(loader_of(recipe=recipe, pad_to=16)) for recipe in recipes]
    monkeypatch.setitem(frameworks.FRAMEWORKS, "numpy", OnHost)
    for recipe, wanted in zip(recipes, expected, strict=True):
        for actual, sample in zip(
            samples_of(loader_of(recipe=recipe, pad_to=16)), wanted, strict=True
        ):
            assert np.abs(actual.pop("image").astype(int) - sample.pop("image")).max() <= 1
            assert (actual.pop("mask") != sample.pop("mask")).mean() < 1e-3
            np.testing.assert_equal(actual, sample)


RANDOM_SIZE = af.Compose([af.RandomShortestSize((50, 71, 90))], drop_hidden=True, mask_fill=255)


@pytest.mark.parametrize("opening", [[], [af.Mosaic(60, pool=4), af.RandomSizeCrop(50, 100)]])
def test_random_sizes_come_as_lists_or_padded(opening):
    recipe = af.Compose([*opening, RANDOM_SIZE])
    for listed, padded in zip(
        loader_of(recipe=recipe), loader_of(recipe=recipe, pad_to=32), strict=True
    ):
        sizes = np.array([image.shape[:2] for image in listed["image"]])
        assert np.array_equal(padded["content_size"], sizes) and "content_size" not in listed
        assert np.array_equal(padded["image"].shape[1:3], -(-sizes.max(0) // 32) * 32)
        for row, margins in enumerate(
            np.stack([0 * sizes, padded["image"].shape[1:3] - sizes], -1).tolist()
        ):
            assert np.array_equal(
                padded["image"][row], np.pad(listed["image"][row], [*margins, (0, 0)])
            )
            assert np.array_equal(
                padded["masks"][row], np.pad(listed["masks"][row], [(0, 0), *margins])
            )
            assert np.array_equal(
                padded["mask"][row], np.pad(listed["mask"][row], margins, constant_values=255)
            )
        np.testing.assert_equal(padded["boxes"], listed["boxes"])


@pytest.mark.parametrize("pad_to", [None, 8])
def test_a_bad_row_among_random_sizes_gets_a_stand_in(pad_to):
    loader = loader_of(
        Scenes(BAD), recipe=RANDOM_SIZE, shuffle=False, on_error="skip", pad_to=pad_to
    )
    for sample in samples_of(loader):
        assert_labels_land(sample)
    assert loader.skipped.keys() == BAD.keys()


def test_pad_to_also_takes_images_of_unequal_sizes():
    with pytest.raises(ValueError, match="or pass pad_to="):
        list(loader_of(recipe=af.Resize(40), shuffle=False))
    assert {
        batch["image"].shape[1] % 10 for batch in loader_of(recipe=af.Resize(40), pad_to=10)
    } == {0}


def test_a_class_cannot_stand_for_a_mosaic():
    with pytest.raises(ValueError, match="'label' would not follow"):
        list(loader_of([(scene(index)["image"], index) for index in range(4)]))
