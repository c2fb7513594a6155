"""A fault belongs to whoever made it, and only a sample's own is skipped."""

import errno

import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from augfuse.loader import BadSample
from loading.data import encode, numbered

FILES = [encode(numbered(index), "JPEG") for index in range(4)]


@pytest.mark.parametrize("kind", [ValueError, RuntimeError, KeyError])
def test_an_error_in_a_lambda_is_raised_as_it_is(kind):
    def fails(image, _):
        raise kind("mine")

    with pytest.raises(kind, match="mine") as caught:
        list(af.Loader(FILES, 2, af.Lambda(fails), on_error="skip"))
    assert not isinstance(caught.value, BadSample)


def test_a_lambda_gets_the_kind_of_array_that_the_dataset_gave():
    seen = []

    def note(image, _):
        seen.append((type(image), tuple(image.shape)))
        return image

    for item in (FILES[0], torch.from_numpy(numbered(0)).permute(2, 0, 1)):
        list(af.Loader([item], 1, af.Lambda(note), device="cpu"))
    assert seen == [(np.ndarray, (12, 16, 3)), (torch.Tensor, (3, 12, 16))]


@pytest.mark.parametrize("num_workers", [0, 1])
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.EMFILE, "Too many open files"),
        RuntimeError("CUDA error: an illegal memory access was encountered"),
        torch.OutOfMemoryError("CUDA out of memory"),
    ],
    ids=repr,
)
def test_the_machines_faults_are_never_skipped(error, num_workers):
    class Failing(list):
        def __getitem__(self, index):
            if index == 2:
                raise error
            return super().__getitem__(index)

    with pytest.raises(type(error)):
        list(af.Loader(Failing(FILES), 2, on_error="skip", num_workers=num_workers))


def test_a_lack_of_memory_while_decoding_is_not_the_files_fault(monkeypatch):
    def fails(*_):
        raise MemoryError

    monkeypatch.setattr(Image.Image, "load", fails)
    with pytest.raises(MemoryError):
        list(af.Loader([encode(numbered(0), "WEBP")] * 2, 2, on_error="skip"))


def test_alpha_is_not_taken_for_a_colour():
    files = [encode(np.dstack([numbered(0), numbered(9)[..., :1]]))]
    with pytest.raises(ValueError, match="alpha"):
        list(af.Loader(files, 1, af.RandomGamma(), channels=4, on_error="skip"))
    (batch,) = af.Loader(files, 1, af.RandomHorizontalFlip(), channels=4)
    assert (batch["image"][:, 3] == 9).all()
