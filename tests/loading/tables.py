"""Tables as Hugging Face's `datasets` writes them."""

import datasets


def dataset_of(photos):
    samples = [photos[index] for index in range(len(photos))]
    features = {
        "image": datasets.Image(decode=False),
        "label": datasets.ClassLabel(names=photos.classes),
    }
    columns = {"image": [{"bytes": x["image"], "path": None} for x in samples]}
    columns["label"] = [sample["label"] for sample in samples]
    return datasets.Dataset.from_dict(columns, datasets.Features(features))


def write_like_a_hub(folder, photos, files, rows_in_a_group):
    folder.mkdir(parents=True)
    for number in range(files):
        part = dataset_of(photos).shard(files, number, contiguous=True)
        part.to_parquet(folder / f"{number}.parquet", batch_size=rows_in_a_group)
