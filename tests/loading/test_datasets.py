"""Users' own datasets, and the three frameworks."""

import io
import os
import random

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils import data

import augfuse as af
from augfuse.sources import ImageFolder
from helpers import assert_close, assert_same_bytes, noise, run_python
from loading.data import assert_same_batches, column, encode, numbered

PIXELS = np.stack([numbered(i) for i in range(7)])
PLANES = np.ascontiguousarray(PIXELS.transpose(0, 3, 1, 2))


class Annotated:
    def __len__(self):
        return 7

    def __getitem__(self, i):
        return {
            "image": encode(numbered(i, (20 + i, 30))),
            "mask": encode(numbered(i, (20 + i, 30))[..., 1] // 64),
            "keypoints": [[3 + i, 4], [20, 10]],
            "boxes": np.array([[2, 3, 10 + k, 12] for k in range(i % 3)]),
            "label": i,
            "path": f"猫{i}",
            "weight": np.float32(i / 2),
        }


def shard_of(framework):
    worker = framework.get_worker_info()
    for i in range(worker.id, 7, worker.num_workers) if worker else range(7):
        yield encode(numbered(i)), i


class TorchStream(data.IterableDataset):
    def __iter__(self):
        return shard_of(data)


@pytest.mark.parametrize(
    "convert",
    [
        encode,
        np.asarray,
        Image.fromarray,
        lambda x: torch.from_numpy(x).permute(2, 0, 1),
        lambda x: np.frombuffer(encode(x), np.uint8),
    ],
)
def test_kinds_of_image(convert):
    (batch,) = af.Loader([(convert(image), i) for i, image in enumerate(PIXELS)], 7)
    assert_same_bytes(batch["image"].numpy(), PLANES)
    assert batch["label"].tolist() == list(range(7))


@pytest.mark.parametrize("num_workers", [0, 2])
def test_labels_follow_and_other_fields_pass_through(num_workers, device):
    steps = [af.Resize((16, 24)), af.standard_recipe()]
    loader = af.Loader(Annotated(), 4, steps, num_workers=num_workers, device=device)
    for batch in loader:
        for row, i in enumerate(batch["id"].tolist()):
            item, image = Annotated()[i], numbered(i, (20 + i, 30))
            labels = {
                "mask": image[..., 1] // 64,
                "keypoints": item["keypoints"],
                "boxes": item["boxes"],
            }
            expected = loader.recipe(image, **labels, ids=i, epoch=0)
            expected["image"] = expected["image"].transpose(2, 0, 1)
            for key, value in expected.items():
                assert_close(
                    batch[key][row].cpu().numpy(),
                    value,
                    2 if (key, device) == ("image", "cuda") else 1e-5,
                )
            assert (batch["path"][row], batch["weight"][row]) == (f"猫{i}", i / 2)


def test_torch_wrappers(folder):
    tensors = data.TensorDataset(torch.from_numpy(PLANES), torch.arange(7))
    joined = data.ConcatDataset([data.Subset(tensors, [5, 1]), tensors])
    assert column(af.Loader(joined, 4), "label") == [5, 1, *range(7)]
    (folder / "class2" / "020.png").write_bytes(b"")
    with pytest.raises(ValueError, match=r"020\.png"):
        list(af.Loader(data.Subset(ImageFolder(folder), [3, 20]), num_workers=1))
    for workers in (0, 3):
        chained = af.Loader(
            data.ChainDataset([TorchStream(), TorchStream()]), 4, num_workers=workers
        )
        assert (
            sorted(column(chained, "label"))
            == sorted([*range(7)] * 2)
            == sorted(column(chained, "label"))
        )


def test_paddle_wrappers():
    paddle = pytest.importorskip("paddle")
    io = paddle.io

    class Stream(io.IterableDataset):
        def __iter__(self):
            return shard_of(io)

    images, labels = (io.TensorDataset([paddle.to_tensor(x)]) for x in (PLANES, np.arange(7)))
    composed = io.ComposeDataset([images, labels])
    (batch,) = af.Loader(
        io.ConcatDataset([io.Subset(composed, [5, 1]), composed]), 9, framework="paddle"
    )
    assert isinstance(batch["image"], paddle.Tensor) and batch["label"].tolist() == [
        5,
        1,
        *range(7),
    ]
    assert_same_bytes(batch["image"].numpy()[2:], PLANES)
    for workers in (0, 2):
        chained = af.Loader(
            io.ChainDataset([Stream(), Stream()]), 4, num_workers=workers, framework="paddle"
        )
        assert sorted(column(chained, "label")) == sorted([*range(7)] * 2)


def test_iterables_refuse_what_needs_random_access(tmp_path):
    for options in ({"shuffle": True}, {"sampler": [0]}, {"cache": tmp_path, "cache_key": "a"}):
        with pytest.raises(ValueError, match="an iterable dataset"):
            af.Loader(TorchStream(), **options)
    stream = af.Loader(TorchStream())
    stream.load_state_dict(stream.state_dict() | {"epoch": 3})
    next(iter(stream))
    stream.load_state_dict(stream.state_dict())
    with pytest.raises(TypeError, match="cannot resume in mid-epoch"):
        list(stream)
    with pytest.raises(ValueError, match="each worker would repeat"):
        af.Loader(iter(PIXELS), num_workers=2)
    assert column(af.Loader(iter(PIXELS), 3, drop_last=True)) == list(range(6))


class Noisy:
    def __len__(self):
        return 6

    def __getitem__(self, i):
        return PIXELS[i], np.array([random.random(), np.random.rand(), torch.rand(1).item()])


def test_randomness_inside_a_dataset_is_fresh_and_repeatable():
    loader = af.Loader(Noisy(), 2, num_workers=2)
    epochs = [list(loader), list(loader)]
    assert len(np.unique([column(epoch, "label") for epoch in epochs])) == 36
    assert_same_batches(af.Loader(Noisy(), 2), epochs[0])


@pytest.mark.parametrize("framework", ["numpy", "torch", "paddle"])
def test_frameworks(framework, dtype, rng):
    module, images = pytest.importorskip(framework), noise(rng, (6, 5, 4, 3), dtype)
    masks = noise(rng, (6, 5, 4, 2))
    items = [{"image": image, "mask": mask} for image, mask in zip(images, masks, strict=True)]
    batches = list(af.Loader(items, 2, framework=framework))
    assert all(
        isinstance(value, getattr(module, "Tensor", np.ndarray)) for value in batches[0].values()
    )
    for key, expected in (("image", images), ("mask", masks)):
        actual = np.concatenate([np.asarray(batch[key]) for batch in batches])
        assert_close(actual if framework == "numpy" else actual.transpose(0, 2, 3, 1), expected, 0)
    batches[0]["image"][0] = 0


def test_output_steps():
    steps = [af.Normalize(0, 1, dtype=torch.bfloat16), af.GridSplit(1, 2)]
    left, right = next(iter(af.Loader(PIXELS, 7, steps)))["image"]
    assert torch.equal(torch.cat([left, right], -1), (torch.from_numpy(PLANES) / 255).bfloat16())
    packed = next(iter(af.Loader(PIXELS, 7, af.Normalize(0, 1, dtype="uint8", layout="HWC"))))
    assert_same_bytes(packed["image"].numpy(), PIXELS)


def test_a_forked_worker_leaves_the_parents_garbage_alone():
    script = """
import gc, signal, numpy as np, augfuse as af
signal.alarm(60)
class Collecting(list):
    def __getitem__(self, i):
        gc.collect()
        return super().__getitem__(i)
images = [np.zeros((4, 4, 3), np.uint8)] * 9
gc.disable()
cycle = [iter(af.Loader(images, framework="numpy"))]
next(cycle[0])
cycle.append(cycle)
del cycle  # a pipeline whose threads a child would wait for in vain
print(len(list(af.Loader(Collecting(images), num_workers=1, framework="numpy"))))
"""
    assert run_python("-c", script).strip() == "9"


def test_masks_as_other_libraries_give_them():
    tv = pytest.importorskip("torchvision.tv_tensors")
    classes, flip = np.arange(12 * 16).reshape(12, 16) % 5, af.RandomHorizontalFlip(1)
    big_endian = Image.frombytes("I;16B", (16, 12), classes.astype(">u2").tobytes())
    for item, expected in (
        ((PIXELS[0], tv.Mask(classes)), classes),
        ((PIXELS[0], Image.fromarray(classes.astype(np.uint8))), classes),
        ({"image": PIXELS[0], "mask": encode(big_endian, "TIFF")}, classes),
        ({"image": PIXELS[0], "mask": encode(classes > 2)}, classes > 2),
        ({"image": PIXELS[0], "mask": torch.tensor(np.stack([classes] * 2))}, [classes] * 2),
    ):
        (batch,) = af.Loader([item], 1, flip)
        assert (batch["mask"][0] * 1).tolist() == np.flip(expected, -1).tolist()


def test_a_type_that_would_rescale_under_max_value_is_refused():
    scans, recipe = (
        [np.full((2, 2), 4095, np.uint16)],
        af.Compose([af.Normalize(0, 1)], max_value=4095),
    )
    assert next(iter(af.Loader(scans, 1, recipe)))["image"].unique().tolist() == [1]
    with pytest.raises(ValueError, match=r"max_value; .* leave dtype unset"):
        list(af.Loader(scans, 1, recipe, dtype="float32"))


def test_loops_over_an_iterable_are_separate_and_an_iterator_serves_one():
    loader = af.Loader(TorchStream(), 1)
    assert [
        (a["label"].item(), b["label"].item()) for a, b in zip(loader, loader, strict=True)
    ] == [(i, i) for i in range(7)]
    loader = af.Loader(iter(PIXELS))
    assert len(column(loader)) == 7
    with pytest.raises(ValueError, match="used up"):
        list(loader)


class Failing(list):
    def __getitem__(self, index):
        return os._exit(7) if super().__getitem__(index) else {}["key"]


def test_a_workers_error_or_death_is_reported():
    with pytest.raises(ValueError, match="sample 0 of Failing: KeyError") as caught:
        list(af.Loader(Failing([False]), num_workers=1))
    assert "in __getitem__" in caught.value.__notes__[0]
    with pytest.raises(RuntimeError, match=r"exited with code 7"):
        list(af.Loader(Failing([True]), num_workers=1))


def test_an_iterable_that_yields_more_than_its_length_warns():
    class Unsharded(data.IterableDataset):
        def __len__(self):
            return 7

        def __iter__(self):
            return iter(PIXELS)

    with pytest.warns(UserWarning, match="has a length of 7, but yields more"):
        assert len(column(af.Loader(Unsharded(), 2, num_workers=2))) == 14


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_dataset_may_fill_the_same_objects_again(num_workers):
    image, boxes, meta = np.zeros((20, 20, 3), np.uint8), torch.zeros(1, 4), {}

    class Thrifty:
        def __len__(self):
            return 6

        def __getitem__(self, index):
            image[...], boxes[0, 2:], meta["n"] = index, 5 + index, index
            return {"image": image, "boxes": boxes, "meta": meta}

    for batch in af.Loader(Thrifty(), 3, framework="numpy", num_workers=num_workers):
        assert batch["image"][:, 0, 0, 0].tolist() == batch["id"].tolist()
        assert batch["meta"]["n"].tolist() == batch["id"].tolist()
        assert [rows[0, 2] - 5 for rows in batch["boxes"]] == batch["id"].tolist()


@pytest.mark.parametrize("is_opened", [False, True])
def test_a_stream_skips_the_truncated_files_that_it_opens_with(is_opened, rng):
    good = encode(rng.integers(0, 255, (64, 64, 3), np.uint8), "JPEG")
    files = [good[:900], good[:900], good, good[:900], good]
    stream = (Image.open(io.BytesIO(data)) if is_opened else data for data in files)
    valid = [batch["valid"].item() for batch in af.Loader(stream, 1, on_error="skip")]
    assert valid == [False, False, True, False, True]


def test_clips_of_unequal_length_are_named():
    clips = [np.zeros((2 + (index == 3), 4, 4, 3), np.uint8) for index in range(4)]
    with pytest.raises(ValueError, match=r"sample 2 .* \(2, 8, 8\) and sample 3 .* \(3, 8, 8\)"):
        list(af.Loader(clips, 2, af.Resize((8, 8))))
