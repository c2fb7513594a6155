import json
from itertools import islice

import numpy as np
import pytest
import torch
from torch.utils import data

import augfuse as af
from augfuse.sources import ImageFolder
from helpers import assert_same_bytes, run_python
from loading.data import assert_same_batches, column, numbered

EVERY_ID = list(range(23))
WARP = af.RandomAffine(30, 0.2, p=1)


@pytest.fixture
def source(folder):
    return ImageFolder(folder)


def test_each_loop_is_the_next_epoch(source):
    loader = af.Loader(source, 5, shuffle=True)
    first, second = column(loader), column(loader)
    assert (
        sorted(first) == sorted(second) == EVERY_ID
        and len({*map(tuple, (first, second, EVERY_ID))}) == 3
    )
    loader.set_epoch(0)
    assert column(loader) == first != column(af.Loader(source, 5, shuffle=True, seed=1))
    assert column(af.Loader(source, 5)) == EVERY_ID


def test_a_loop_after_a_break_is_a_fresh_epoch(source):
    loader, unbroken = (af.Loader(source, 5, WARP, shuffle=True) for _ in range(2))
    for _ in loader:
        break
    unbroken.set_epoch(1)
    assert_same_batches(loader, unbroken)


def test_batches_stay_valid_and_can_be_replayed(source, device):
    loader = af.Loader(source, 4, WARP, shuffle=True, seed=7, device=device)
    for epoch, batches in enumerate([list(loader), list(loader)]):
        for batch in batches:
            assert batch["image"].is_contiguous() and batch["image"].device.type == device
            pixels = np.stack([numbered(i) for i in batch["id"].tolist()])
            originals = torch.from_numpy(pixels).permute(0, 3, 1, 2)
            assert torch.equal(
                batch["image"], loader.recipe(originals.to(device), ids=batch["id"], epoch=epoch)
            )
            assert torch.equal(batch["label"], batch["id"] * 3 // 23)
    assert column(af.Loader(source, 4, WARP), "image") != column(
        af.Loader(source, 4, WARP, seed=1), "image"
    )


@pytest.mark.parametrize(("world_size", "batch_size"), [(1, 5), (2, 11), (3, 4), (4, 1), (30, 2)])
@pytest.mark.parametrize("drop_last", [False, True])
def test_ranks_take_equal_steps_and_each_sample_once(source, world_size, batch_size, drop_last):
    options = {"shuffle": True, "world_size": world_size, "drop_last": drop_last}
    loaders = [af.Loader(source, batch_size, rank=rank, **options) for rank in range(world_size)]
    epochs = [list(loader) for loader in loaders]
    assert len({*map(len, epochs), *map(len, loaders)}) == 1
    for batch in (batch for epoch in epochs for batch in epoch):
        assert len(batch["id"]) == batch_size if drop_last else len(batch["id"]) > 0
        assert batch["image"][:, 0, 0, 0].tolist() == batch["id"].tolist()
    ids = sorted(i for epoch in epochs for i in column(epoch))
    assert len(set(ids)) == len(ids) == (23 - 23 % (world_size * batch_size) if drop_last else 23)


def test_two_torchrun_processes(folder, tmp_path):
    (tmp_path / "ranks.py").write_text(f"""
import json, torch, torch.distributed as dist, augfuse as af
dist.init_process_group("gloo")
options = dict(device="cpu", cache={str(tmp_path / "cache")!r})
loader = af.Loader(af.sources.ImageFolder({str(folder)!r}), 4, shuffle=True, **options)
seen = torch.zeros(23)
for _ in range(2):
    for batch in loader:
        step = torch.zeros(23).index_add_(0, batch["id"], batch["valid"].float())
        dist.all_reduce(step)
        seen += step
if dist.get_rank() == 0:
    print(json.dumps([len(loader), seen.tolist()]))
dist.destroy_process_group()
""")
    launch = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
    )
    assert json.loads(run_python(*launch, tmp_path / "ranks.py").splitlines()[-1]) == [3, [2] * 23]


def samplers(source):
    paddle = pytest.importorskip("paddle")
    weights = np.linspace(0.1, 1, 23)
    return {
        "sequential": lambda: {"sampler": data.SequentialSampler(source), "batch_size": 4},
        "random": lambda: {"sampler": data.RandomSampler(source), "batch_size": 4},
        "generator": lambda: {
            "sampler": data.RandomSampler(source, generator=torch.Generator()),
            "batch_size": 4,
        },
        "weighted": lambda: {
            "sampler": data.WeightedRandomSampler(weights, 23, False),
            "batch_size": 4,
        },
        "batches": lambda: {
            "batch_sampler": data.BatchSampler(data.RandomSampler(source), 5, False)
        },
        "lists": lambda: {"batch_sampler": [EVERY_ID[:2], [], EVERY_ID[2:20], EVERY_ID[20:]]},
        "paddle-weighted": lambda: {
            "sampler": paddle.io.WeightedRandomSampler(weights, 23, False),
            "batch_size": 4,
        },
        "paddle-subset": lambda: {
            "sampler": paddle.io.SubsetRandomSampler(EVERY_ID),
            "batch_size": 4,
        },
        "paddle-batches": lambda: {
            "batch_sampler": paddle.io.BatchSampler(source, shuffle=True, batch_size=5)
        },
    }


def test_samplers_are_seeded_alike_and_sharded(source):
    for name, options in samplers(source).items():
        loaders, epochs = (
            [af.Loader(source, rank=rank, world_size=2, **options()) for rank in range(2)],
            [],
        )
        for rank, loader in enumerate(loaders):
            torch.manual_seed(rank)
            np.random.seed(rank)
            state = torch.get_rng_state()
            epochs.append(list(loader))
            assert torch.equal(torch.get_rng_state(), state)
        assert len({*map(len, epochs), *map(len, loaders)}) == 1, name
        assert sorted(column(epochs[0]) + column(epochs[1])) == EVERY_ID, name
        assert (column(loaders[0]) == column(epochs[0])) == (name in ("sequential", "lists")), name


def test_a_distributed_sampler_is_used_as_given_and_its_epoch_counts_at_once(source):
    def expected(epoch):
        twin = data.DistributedSampler(source, 2, 1)
        twin.set_epoch(epoch)
        return list(twin)

    sampler = data.DistributedSampler(source, 2, 1)
    loader = af.Loader(source, 5, sampler=sampler, rank=1, world_size=2)
    assert [column(loader), column(loader), len(loader)] == [expected(0), expected(1), 3]
    for epoch in (7, 7, 2):
        sampler.set_epoch(epoch)
        assert column(loader) == expected(epoch)
    loader.set_epoch(4)
    assert column(loader) == expected(4)


def test_paddles_distributed_batch_sampler(source):
    paddle = pytest.importorskip("paddle")
    ours, twin = (
        paddle.io.DistributedBatchSampler(source, 5, 2, 1, shuffle=True) for _ in range(2)
    )
    loader = af.Loader(source, batch_sampler=ours, rank=1, world_size=2)
    for epoch in range(2):
        twin.set_epoch(epoch)
        assert len(loader) == len(twin) and [batch["id"].tolist() for batch in loader] == list(twin)


def test_a_sample_drawn_twice_is_augmented_twice(source):
    ranks = [
        af.Loader(source, 2, WARP, sampler=[3, 3, 3, 3, 3], rank=r, world_size=2) for r in range(2)
    ]
    assert len({str(image) for loader in ranks for image in column(loader, "image")}) == 5
    ranks = [
        af.Loader(source, 9, WARP, sampler=data.DistributedSampler(source, 2, r)) for r in range(2)
    ]
    assert len({str(image) for loader in ranks for image in column(loader, "image")}) == 24


@pytest.mark.parametrize("taken", [0, 2, 5])
@pytest.mark.parametrize("sets_epoch", [False, True])
def test_a_state_resumes_with_identical_batches(source, taken, sets_epoch):
    def make():
        return af.Loader(
            source, 5, WARP, sampler=data.WeightedRandomSampler([1.0] * 23, 23), seed=3
        )

    loader = make()
    list(loader)
    batches = iter(loader)
    list(islice(batches, taken))
    state = json.loads(json.dumps(loader.state_dict()))
    expected = [*batches, *loader]
    resumed = make()
    resumed.load_state_dict(state)
    actual = []
    for epoch in (1, 2) if sets_epoch or taken < 5 else (2,):
        if sets_epoch:
            resumed.set_epoch(epoch)
        actual += list(resumed)
    assert_same_batches(actual, expected)


def test_a_state_of_format_1_resumes_as_it_did(source):
    loader = af.Loader(
        source, 5, af.RandomContrast((0, 1)), shuffle=True, seed=9, framework="numpy"
    )
    state = {
        "format": "augfuse-loader-state",
        "version": 1,
        "epoch": 4,
        "batches_done": 3,
        "samples": 23,
        "batch_size": 5,
        "shuffle": True,
        "drop_last": False,
        "seed": 9,
        "world_size": 1,
        "has_sampler": False,
    }
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    batch = next(iter(loader))
    assert batch["id"].tolist() == [16, 0, 10, 13, 1]
    assert_same_bytes(batch["image"][:, 0, -1, 1], np.uint8([21, 56, 162, 131, 165]))
    for change, message in (
        ({"seed": 1}, "seed=1"),
        ({"batch_size": 4}, "batch_size=4"),
        ({"version": 2}, "newer"),
        ({"epoch": None}, "not a state"),
    ):
        with pytest.raises(ValueError, match=message):
            loader.load_state_dict(state | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"shuffle": True, "sampler": [0]}, "shuffle must be False"),
        ({"batch_size": 2, "batch_sampler": [[0]]}, "batch_sampler excludes"),
        ({"sampler": [0, 23]}, "gave id 23, but the source has 23"),
        ({"sampler": iter([0])}, "not an iterator"),
        ({"sampler": [[0, 1]]}, "whole-number ids"),
        ({"rank": 2, "world_size": 2}, "rank must be"),
        ({"device": "tpu"}, "device must be"),
        ({"device": "cuda", "framework": "numpy"}, "numpy can use no GPU"),
        ({"dtype": "int8"}, "dtype must be"),
        ({"on_error": "ignore"}, "on_error must be"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(ValueError, match=message):
        list(af.Loader(source, **options))
