"""Which share of the data a process takes, under each launcher."""

import json
import os

import numpy as np
import pytest

import augfuse as af
from augfuse.loader.placement import launchers_gpu
from helpers import run_python
from loading.data import column

IMAGES = [np.zeros((4, 4, 3), np.uint8)] * 8
SBATCH = {"SLURM_NTASKS": "2", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
SRUN = SBATCH | {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_ID": "0"}


@pytest.fixture
def launch(monkeypatch):
    return lambda variables: [monkeypatch.setenv(*pair) for pair in variables.items()]


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, range(8)),
        (SBATCH, range(8)),
        (SRUN | {"SLURM_STEP_NUM_TASKS": "1"}, range(8)),
        ({"RANK": "-1", "WORLD_SIZE": "1"}, range(8)),
        (SRUN | {"RANK": "1", "WORLD_SIZE": "4"}, [1, 5]),
        ({"PADDLE_TRAINER_ID": "1", "PADDLE_TRAINERS_NUM": "2"}, [1, 3, 5, 7]),
    ],
)
def test_the_environment_is_read_when_the_loop_starts(launch, variables, expected):
    loader = af.Loader(IMAGES, 2)
    launch(variables)
    assert column(loader) == list(expected) and len(loader) == len(expected) / 2


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        (SRUN, {}),
        ({"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}, {}),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, {"rank": 1}),
        ({"WORLD_SIZE": "2", "LOCAL_RANK": "1"}, {}),
        ({"RANK": "1"}, {}),
        ({}, {"world_size": 2}),
    ],
)
def test_an_unclear_share_is_an_error_that_says_what_to_pass(launch, variables, options):
    launch(variables)
    loader = af.Loader(IMAGES, 2, **options)
    with pytest.raises(ValueError, match="pass rank= and world_size="):
        next(iter(loader))
    assert column(af.Loader(IMAGES, 2, rank=1, world_size=2)) == [1, 3, 5, 7]
    assert column(af.Loader(IMAGES, 2, world_size=1)) == list(range(8))


def test_paddles_selected_gpu_counts_and_not_its_local_rank(launch):
    launch({"FLAGS_selected_gpus": "6", "PADDLE_LOCAL_RANK": "1"})
    assert launchers_gpu("paddle", 8) == 6


def test_a_state_is_held_to_the_world_size_of_the_loop(launch):
    state = af.Loader(IMAGES, 2, rank=0, world_size=2).state_dict() | {"batches_done": 1}
    loader = af.Loader(IMAGES, 2)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    with pytest.raises(ValueError, match="world_size=2"):
        list(loader)
    launch({"RANK": "0", "WORLD_SIZE": "2"})
    assert column(loader) == [4, 6]


def assert_each_sample_once_an_epoch(folder, epochs):
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]
    assert len(ranks[0]) == len(ranks[1]) == 3 * epochs
    orders = [
        [index for steps in ranks for step in steps[3 * epoch : 3 * epoch + 3] for index in step]
        for epoch in range(epochs)
    ]
    assert all(sorted(order) == list(range(11)) for order in orders)
    assert len(set(map(tuple, orders))) == epochs


PRELUDE = """
import json, pathlib, sys, numpy as np, torch, augfuse as af
folder, steps = pathlib.Path(__file__).parent, []
loader = af.Loader([np.zeros((4, 4, 3), np.uint8)] * 11, 2, shuffle=True, device="cpu")
"""


def test_a_loader_built_before_the_process_group(tmp_path):
    (tmp_path / "train.py").write_text(f"""{PRELUDE}
def train(rank, loader):
    store = f"file://{{folder}}/store"
    torch.distributed.init_process_group("gloo", init_method=store, rank=rank, world_size=2)
    for batch in [*loader, *loader]:
        torch.distributed.barrier()
        steps.append(batch["id"][batch["valid"]].tolist())
    (folder / f"{{rank}}.json").write_text(json.dumps(steps))
    torch.distributed.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(train, (loader,), 2)
""")
    run_python(tmp_path / "train.py")
    assert_each_sample_once_an_epoch(tmp_path, 2)


def test_lightnings_ddp(tmp_path):
    (tmp_path / "train.py").write_text(f"""{PRELUDE}
import pytorch_lightning as lightning
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
    def training_step(self, batch, index):
        steps.append(batch["id"][batch["valid"]].tolist())
        return self.layer(torch.ones(1)).sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

len(loader)
trainer = lightning.Trainer(
    accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, default_root_dir=folder
)
trainer.fit(Model(), loader)
(folder / f"{{trainer.global_rank}}.json").write_text(json.dumps(steps))
trainer.strategy.barrier()
""")
    run_python(tmp_path / "train.py", env=os.environ | {"MASTER_ADDR": "127.0.0.1"})
    assert_each_sample_once_an_epoch(tmp_path, 2)
