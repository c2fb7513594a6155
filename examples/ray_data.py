"""Augments inside Ray Data: python examples/ray_data.py FOLDER

Each draw follows its sample's id, so the results do not depend on how Ray cuts or places the work.
"""

import sys
from typing import Any

import numpy as np
import ray

import augfuse as af

RECIPE = af.presets.imagenet()


def augment(rows: dict[str, Any], source: af.sources.Source, epoch: int) -> dict[str, Any]:
    samples = [source[index] for index in rows["id"].tolist()]
    images = RECIPE.decode([sample["image"] for sample in samples], ids=rows["id"], epoch=epoch)
    return {"id": rows["id"], "image": images, "label": np.array([x["label"] for x in samples])}


def main(folder: str) -> None:
    # Every node must see this folder. For a cluster, use WebDataset with the URL of packed shards.
    source = af.sources.ImageFolder(folder)
    ray.init(include_dashboard=False)
    for epoch in range(2):
        ids = ray.data.range(len(source)).random_shuffle(seed=epoch)
        augmented = ids.map_batches(augment, batch_size=32, fn_args=(source, epoch))
        count = 0
        for batch in augmented.iter_batches(batch_size=64):
            index, count = int(batch["id"][0]), count + len(batch["id"])
            alone = RECIPE.decode(source[index]["image"], ids=index, epoch=epoch)
            assert np.array_equal(batch["image"][0], alone)
        print(f"epoch {epoch}: {count} images, with the draws that one process would make")


if __name__ == "__main__":
    main(sys.argv[1])
