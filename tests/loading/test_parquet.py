import datasets
import numpy as np
import pyarrow.parquet
import pytest
import torch

import augfuse as af
from augfuse import cli, sources
from loading import data, labelled, tables

FLIP = af.RandomHorizontalFlip(1)


@pytest.fixture
def photos(tmp_path):
    data.image_folder(tmp_path / "photos", 23)
    return sources.ImageFolder(tmp_path / "photos")


@pytest.fixture
def groups_read(monkeypatch):
    """Notes each row group that pyarrow reads."""
    noted, read = [], pyarrow.parquet.ParquetFile.read_row_group

    def noting(file, number, *rest, **options):
        noted.append(number)
        return read(file, number, *rest, **options)

    monkeypatch.setattr(pyarrow.parquet.ParquetFile, "read_row_group", noting)
    return noted


def loaded(source, batch_size=4, recipe=FLIP, **options):
    return af.Loader(source, batch_size, recipe, framework="numpy", **options)


def test_files_and_datasets_give_what_the_folder_does(photos, tmp_path):
    tables.write_like_a_hub(tmp_path / "table", photos, files=3, rows_in_a_group=3)
    table, dataset = sources.Parquet(tmp_path / "table"), tables.dataset_of(photos)
    assert table.classes == photos.classes
    paths = datasets.Dataset.from_dict(
        {"image": list(photos.files()), "label": list(dataset["label"])}
    )
    paths = paths.cast_column("image", datasets.Image(decode=False))
    for source in (table, dataset, paths, dataset.with_transform(lambda rows: rows)):
        data.assert_same_batches(loaded(source), loaded(photos))
    backwards = range(22, -1, -1)
    data.assert_same_batches(
        loaded(dataset.select(backwards)), loaded(torch.utils.data.Subset(photos, backwards))
    )
    assert cli.main(["pack", str(tmp_path / "table"), str(tmp_path / "packed")]) == 0
    data.assert_same_batches(loaded(sources.WebDataset(tmp_path / "packed")), loaded(photos))


@pytest.mark.parametrize("is_by_object", [False, True])
def test_nested_objects_and_masks_follow_the_image(is_by_object, tmp_path):
    one = {"bbox": datasets.List(datasets.Value("float32"), 4), "category": datasets.Value("int64")}
    one["name"] = datasets.Value("string")
    objects = [
        [{"bbox": [1, 2, 3, 4], "category": 7, "name": "cat"}] * count for count in (2, 0, 1)
    ]
    if not is_by_object:
        objects = [{key: [each[key] for each in own] for key in one} for own in objects]
    kinds = datasets.List(one) if is_by_object else {k: datasets.List(x) for k, x in one.items()}
    images = [{"bytes": labelled.png(i, (12, 16)), "path": f"{i}.png"} for i in range(3)]
    masks = [{"bytes": data.encode(np.eye(12, 16, dtype=np.uint8)), "path": None}] * 3
    features = {"img": datasets.Image(), "annotation": datasets.Image(), "objects": kinds}
    columns = {"img": images, "annotation": masks, "objects": objects}
    datasets.Dataset.from_dict(columns, datasets.Features(features)).to_parquet(
        tmp_path / "a.parquet"
    )

    with pytest.raises(ValueError, match="pass image_key="):
        sources.Parquet(tmp_path)
    source = sources.Parquet(tmp_path, image_key="img")
    with pytest.raises(ValueError, match="would not follow the image"):
        list(loaded(source))
    roles = {"annotation": "mask", "objects.bbox": "boxes"}
    (batch,) = loaded(source, 3, af.Compose([FLIP], roles=roles, box_format="xywh"))
    assert [x.tolist() for x in batch["objects"]["bbox"]] == [
        [[12, 2, 3, 4]] * n for n in (2, 0, 1)
    ]
    assert [list(x) for x in batch["objects"]["category"]] == [[7, 7], [], [7]]
    assert batch["objects"]["name"] == [["cat", "cat"], [], ["cat"]]
    assert (batch["annotation"] == np.eye(12, 16)[:, ::-1]).all()
    assert sources.Parquet(tmp_path, image_key="img", columns=[])[1].keys() == {"image"}


def write_numbered(path, count=2000, rows_in_a_group=20):
    table = pyarrow.table({"jpg": [labelled.png()] * count, "number": range(count)})
    pyarrow.parquet.write_table(table, path, rows_in_a_group, use_dictionary=False)
    return pyarrow.parquet.read_metadata(path).row_group(0).total_byte_size


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_shuffle_reads_each_group_about_once_over_all_ranks(ranks, groups_read, tmp_path):
    group_bytes, seen, batches = write_numbered(tmp_path / "a.parquet"), [], []
    for rank in range(ranks):
        source = sources.Parquet(tmp_path, shuffle_bytes=16 * group_bytes, label_key="number")
        for batch in loaded(source, 32, shuffle=True, rank=rank, world_size=ranks):
            assert (batch["id"] == batch["label"]).all()
            seen += batch["id"][batch["valid"]].tolist()
            batches.append(len(set(batch["id"] // 20)))
    assert sorted(seen) == list(range(2000))
    assert len(groups_read) <= 100 * 1.15
    assert np.median(batches) > 10 and abs(np.corrcoef(seen, range(2000))[0, 1]) < 0.4


def test_a_subset_keeps_to_the_groups_and_a_sampler_that_does_not_is_told(
    groups_read, tmp_path, caplog, rng
):
    group_bytes = write_numbered(tmp_path / "a.parquet")
    source = sources.Parquet(tmp_path, shuffle_bytes=4 * group_bytes)
    part = rng.permutation(2000)[:1500]
    numbers = data.column(loaded(torch.utils.data.Subset(source, part), 16, shuffle=True), "number")
    assert sorted(numbers) == sorted(part) and len(groups_read) < 150 and not caplog.text
    list(loaded(source, 16, sampler=part.tolist()))
    assert caplog.text.count("read for nothing") == 1


def test_damage_costs_only_its_row_group(tmp_path):
    write_numbered(tmp_path / "a.parquet", 60)
    content = bytearray((tmp_path / "a.parquet").read_bytes())
    start = (
        pyarrow.parquet.read_metadata(tmp_path / "a.parquet")
        .row_group(1)
        .column(0)
        .data_page_offset
    )
    content[start : start + 30] = b"\xff" * 30
    (tmp_path / "a.parquet").write_bytes(content)
    loader = loaded(sources.Parquet(tmp_path), 8, on_error="skip")
    assert data.column(loader) == [*range(20), *range(40, 60)]
    assert "row group 1, row 0: its row group is damaged" in loader.skipped[20]
    (tmp_path / "a.parquet").write_bytes(content[:-9])
    with pytest.raises(ValueError, match="not a Parquet file"):
        sources.Parquet(tmp_path)
