"""Epochs under Lightning and Accelerate."""

import pytest
import pytorch_lightning as lightning
import torch
from accelerate import Accelerator

import augfuse as af
from loading.data import assert_same_batches, column, numbered

ITEMS = [(numbered(i), i) for i in range(12)]


def make_loader(source=ITEMS, **options):
    return af.Loader(source, 4, af.RandomContrast((0, 1)), device="cpu", **options)


def steps_of(loader, epochs):
    return [batch["image"].sum((1, 2, 3)).tolist() for _ in range(epochs) for batch in loader]


class Stream(torch.utils.data.IterableDataset):
    def __len__(self):
        return len(ITEMS)

    def __iter__(self):
        return iter(ITEMS)


class Model(lightning.LightningModule):
    def __init__(self, make, steps):
        super().__init__()
        self.layer, self.make, self.steps = torch.nn.Linear(1, 1), make, steps

    def training_step(self, batch, index):
        self.steps.append(batch["image"].sum((1, 2, 3)).tolist())
        return self.layer(torch.ones(1)).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def train_dataloader(self):
        return self.make()


def test_an_iterator_that_is_never_advanced_costs_no_epoch():
    loader = make_loader(shuffle=True)
    iter(loader)
    assert steps_of(loader, 2) == steps_of(make_loader(shuffle=True), 2)


def test_what_trainers_look_for():
    loader = make_loader(shuffle=True, rank=1, world_size=2)
    assert (loader.dataset, loader.batch_size, len(loader.sampler)) == (ITEMS, 4, 6)
    loader.sampler.set_epoch(5)
    assert (loader.epoch, list(loader.sampler)) == (5, column(loader))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("reloads", [0, 1])
@pytest.mark.parametrize(
    ("make", "stop"),
    [
        (lambda: make_loader(shuffle=True), {"max_epochs": 2}),
        (lambda: make_loader(shuffle=True), {"max_steps": 4}),
        (lambda: make_loader(Stream()), {"max_epochs": 2}),
    ],
)
def test_lightning_reloads_and_resumes_as_one_unbroken_run(tmp_path, make, stop, reloads):
    steps, saved = [], tmp_path / "saved.ckpt"
    options = {
        "accelerator": "cpu",
        "logger": False,
        "enable_progress_bar": False,
        "default_root_dir": tmp_path,
        "reload_dataloaders_every_n_epochs": reloads,
    }
    every = {"every_n_train_steps": 4} if "max_steps" in stop else {}
    saver = lightning.callbacks.ModelCheckpoint(tmp_path, saved.stem, **every)
    lightning.Trainer(**stop, **options, callbacks=saver).fit(Model(make, steps))
    lightning.Trainer(max_epochs=4, **options).fit(Model(make, steps), ckpt_path=saved)
    assert steps == steps_of(make(), 4)


def test_accelerate_resumes_from_its_checkpoint_or_by_skipping(tmp_path):
    whole = make_loader(shuffle=True)
    expected = [*whole, *whole, *whole]

    accelerator = Accelerator(cpu=True)
    loader = accelerator.prepare(make_loader(shuffle=True))
    accelerator.register_for_checkpointing(loader)
    list(loader)
    next(iter(loader))
    accelerator.save_state(tmp_path)
    list(loader)
    accelerator.load_state(tmp_path)
    assert_same_batches([*loader, *loader], expected[4:])

    loader = make_loader(shuffle=True)
    loader.set_epoch(1)
    assert_same_batches([*accelerator.skip_first_batches(loader, 1), *loader], expected[4:])
