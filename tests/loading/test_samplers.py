"""No epoch loses or repeats a sample, whatever draws its order."""

import itertools
import json
import os

import numpy as np
import pytest

import augfuse as af
from helpers import run_python
from loading.data import column

TINY = np.zeros((4, 4, 3), np.uint8)


def numbers(count):
    return [(TINY, index) for index in range(count)]


class OwnGenerator:
    def __init__(self, seed=0):
        self.generator = np.random.default_rng(seed)

    def __len__(self):
        return 30

    def __iter__(self):
        return iter(self.generator.permutation(30).tolist())


def test_asking_about_an_epoch_does_not_use_up_a_draw():
    loaders = [
        af.Loader(numbers(30), 4, sampler=OwnGenerator(), rank=r, world_size=2) for r in (0, 1)
    ]
    orders = []
    for _ in range(3):
        assert len(loaders[0]) == 4 and list(loaders[0].sampler)
        orders.append(column(loaders[0]) + column(loaders[1]))
        assert sorted(orders[-1]) == list(range(30))
    assert orders[0] != orders[1] != orders[2]


def test_a_sampler_with_a_generator_resumes_or_refuses():
    loader = af.Loader(numbers(30), 5, sampler=OwnGenerator())
    list(loader)
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), column(batches)
    alike, other = (af.Loader(numbers(30), 5, sampler=OwnGenerator(seed)) for seed in (0, 1))
    for each in (alike, other):
        each.load_state_dict(json.loads(json.dumps(state)))
    assert column(alike) == rest
    with pytest.raises(ValueError, match="does not draw this epoch as it did"):
        list(other)


@pytest.mark.parametrize("kind", ["sampler", "batch_sampler"])
def test_an_endless_sampler_is_refused(kind):
    class Endless:
        def __iter__(self):
            return itertools.repeat(0 if kind == "sampler" else [0] * 64)

    with pytest.raises(ValueError, match="goes on after"):
        list(af.Loader(numbers(3), **{kind: Endless()}))


def test_without_a_group_a_share_that_may_be_a_subset_is_asked_about():
    ranks = {"sampler": list(range(1, 30, 2)), "rank": 1, "world_size": 2}
    with pytest.raises(ValueError, match="sampler_is_sharded"):
        list(af.Loader(numbers(30), **ranks))
    assert column(af.Loader(numbers(30), sampler_is_sharded=True, **ranks)) == [*range(1, 30, 2)]
    assert column(af.Loader(numbers(30), sampler_is_sharded=False, **ranks)) == [*range(3, 30, 4)]


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_grown_dataset_and_a_new_recipe_count_from_the_next_epoch(num_workers):
    dataset = numbers(5)
    loader = af.Loader(dataset, 4, af.Resize(8), num_workers=num_workers, persistent_workers=True)
    assert column(loader) == [*range(5)]
    dataset += numbers(4)
    assert len(loader) == 3 and column(loader) == [*range(9)]
    loader.recipe = [af.Resize(6)]
    assert {batch["image"].shape[-1] for batch in loader} == {6}
    with pytest.raises(AttributeError):
        loader.batch_size = 2


def launched(script, folder):
    """What each of two ranks put into `found`."""
    (folder / "train.py").write_text(f"""
import itertools, json, os, pathlib, numpy as np, torch, augfuse as af
TINY, rank, found = np.zeros((4, 4, 3), np.uint8), int(os.environ["RANK"]), {{}}
DATA = [(TINY, index) for index in range(21)]
def labels(loader): return [x for batch in loader for x in batch["label"][batch["valid"]].tolist()]
{script}
pathlib.Path(__file__).with_name(f"{{rank}}.json").write_text(json.dumps(found))
torch.distributed.barrier()
torch.distributed.destroy_process_group()
""")
    options = ["--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    run_python("-m", "torch.distributed.run", *options, folder / "train.py", env=environment)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


IN_A_GROUP = """
torch.distributed.init_process_group("gloo")
class Plain:
    def __init__(self, ids): self.ids = list(ids)
    def __len__(self): return len(self.ids)
    def __iter__(self): return iter(self.ids)
class Misleading(Plain):
    num_replicas = world_size = 2
class Stream:
    def __init__(self, *share): self.share = share
    def __iter__(self): return itertools.islice(DATA, *self.share)
for name, source, sampler in [
    ("own share", DATA, Plain(range(rank, 21, 2))),
    ("whole", DATA, Plain(range(21))),
    ("whole, with a sharded one's attributes", DATA, Misleading(range(21))),
    ("torch's", DATA, torch.utils.data.DistributedSampler(DATA)),
    ("own share of a stream", Stream(rank, None, 2), None),
    ("own order", DATA, Plain(np.roll(range(21), rank).tolist())),
    ("whole stream", Stream(None), None),
]:
    try:
        loader = af.Loader(source, 5, sampler=sampler)
        found[name] = [sampler and len(loader), labels(loader)]
    except ValueError as error:
        found[name] = str(error)
"""


def test_ranks_compare_what_they_drew(tmp_path):
    first, second = launched(IN_A_GROUP, tmp_path)
    for found in (first, second):
        assert "an order of its own" in found.pop("own order")
        assert "every rank gets the same samples" in found.pop("whole stream")
    for name, (steps, labels) in first.items():
        assert steps == second[name][0], name
        both = labels + second[name][1]
        # torch's sampler itself repeats an id to even out the ranks.
        assert set(both) == set(range(21)) and len(both) == 21 + (name == "torch's"), name


UNDER_ACCELERATE = """
from accelerate import Accelerator
accelerator = Accelerator(cpu=True)
loader = accelerator.prepare(af.Loader(DATA, 4, shuffle=True))
for epoch in (0, 1):
    gathered = [accelerator.gather_for_metrics(batch["label"]) for batch in loader]
    found[epoch] = torch.cat(gathered).tolist()
"""


def test_accelerate_gathers_each_sample_once(tmp_path):
    pytest.importorskip("accelerate")
    first, second = launched(UNDER_ACCELERATE, tmp_path)
    assert first == second and first["0"] != first["1"]
    assert sorted(first["0"]) == sorted(first["1"]) == list(range(21))
