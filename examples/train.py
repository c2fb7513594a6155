"""Trains a small network on `root/class/image.jpg`, on any number of GPUs or CPU processes.

torchrun --standalone --nproc-per-node=2 examples/train.py images/
"""

import os
import sys

import torch
from torch import distributed, nn

import augfuse as af

EPOCHS = 8

on_gpu = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
distributed.init_process_group("nccl" if on_gpu else "gloo", device_id=device if on_gpu else None)
torch.manual_seed(0)

source = af.sources.ImageFolder(sys.argv[1])
recipe = [af.Resize((32, 32)), af.standard_recipe(), af.Normalize(0.5, 0.25)]
loader = af.Loader(source, batch_size=16, recipe=recipe, shuffle=True, device=device)

layers = [nn.Conv2d(3, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()]
head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(source.classes))]
model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers, *head).to(device))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for epoch in range(EPOCHS):
    total = torch.zeros((), device=device)
    for batch in loader:
        with torch.autocast(device.type, torch.bfloat16):
            losses = nn.functional.cross_entropy(
                model(batch["image"]), batch["label"], reduction="none"
            )
        losses = losses * batch["valid"]  # rows that only keep the ranks in step count for nothing
        optimizer.zero_grad()
        losses.mean().backward()
        optimizer.step()
        total += losses.detach().sum()
    distributed.all_reduce(total)
    if distributed.get_rank() == 0:
        print(f"epoch {epoch}: loss {total.item() / len(source):.4f}")

distributed.barrier()  # or a thread of gloo may abort, by freeing a tensor as Python exits
distributed.destroy_process_group()
