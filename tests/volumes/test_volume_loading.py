import gzip
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

import augfuse as af
from augfuse import cli
from augfuse import volumes as v
from augfuse.calls.devices import OnGpu
from augfuse.loader import BadSample
from augfuse.loader.batches import frameworks
from augfuse.sources import Volumes
from gpu_branch import GpuBranch
from helpers import ROOT
from reference.volumes import blobs

AFFINE = np.array([[-0.7, 0, 0, 90], [0, 0.8, 0, -120], [0, 0, 3, -70], [0, 0, 0, 1]])
SHIPPED = Path(nibabel.__file__).parent / "tests/data"
RECIPE = af.presets.nnunet((6, 12, 10), foreground=0.5)


def save(path, array, affine=AFFINE, dtype=None):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npy":
        return np.save(path, array)
    nibabel.save(nibabel.Nifti1Image(array.T, affine, dtype=dtype or array.dtype), path)


def write(root, form, rng):
    """Three cases of different sizes. Returns the source, and each case's arrays."""
    cases = [blobs((2, 9 + i, 20 - i, 17), 4, rng) for i in range(3)]
    for i, (image, mask) in enumerate(cases):
        if form == "decathlon":
            save(root / f"images/BRATS_00{i}.nii.gz", image)
            (root / f"images/._BRATS_00{i}.nii.gz").write_bytes(b"\0\5\26\7")
            save(root / f"masks/BRATS_00{i}.nii.gz", mask)
        elif form == "nnunet":
            for channel, values in enumerate(image):  # which nibabel scales into int16
                save(root / f"images/case_000{i}_000{channel}.nii", values, dtype=np.int16)
            save(root / f"masks/case_000{i}.nii", mask.astype(np.float32), dtype=np.int16)
        else:
            save(root / f"images/case_000{i}.npy", image)
            save(root / f"images/case_000{i}_seg.npy", mask[None].astype(np.int8))
    if form == "npy":
        return Volumes(
            root / "images", root / "images", suffix="_seg", spacing=(3, 0.8, 0.7)
        ), cases
    return Volumes(root / "images", root / "masks"), cases


FORMS = pytest.mark.parametrize("form", ["decathlon", "nnunet", "npy"])


@FORMS
def test_each_form_gives_the_same_cases(form, tmp_path, rng):
    source, cases = write(tmp_path, form, rng)
    assert len(source) == 3
    for sample, (image, mask) in zip(source, cases, strict=True):
        assert np.abs(sample["image"] - image).max() < 1e-3 and (sample["mask"] == mask).all()
        assert sample["mask"].dtype.kind in "iu" and sample["spacing"] == pytest.approx(
            (3, 0.8, 0.7)
        )


def require_replay(loader, source, epochs=8):
    for epoch in range(epochs):
        for batch in loader:
            assert batch.keys() == {"image", "mask", "spacing", "id", "valid"}
            for row, index in enumerate(batch["id"].tolist()):
                expected = loader.recipe(source[index], ids=index, epoch=epoch)
                assert np.abs(np.asarray(batch["image"][row]) - expected["image"]).max() < 1e-3
                assert (np.asarray(batch["mask"][row]) != expected["mask"]).mean() < 5e-3


@FORMS
@pytest.mark.parametrize("is_cached", [False, True])
def test_the_loader_gives_what_a_call_on_the_whole_case_does(form, is_cached, tmp_path, rng):
    source, _ = write(tmp_path, form, rng)
    for _ in range(1 + is_cached):
        cache = tmp_path / "cache" if is_cached else None
        require_replay(
            af.Loader(source, 2, RECIPE, shuffle=True, device="cpu", cache=cache), source
        )


@FORMS
def test_a_gpu_is_sent_only_what_is_read(form, tmp_path, rng, monkeypatch):
    sent = []

    class Engine(OnGpu):
        def run(self, call):
            sent.append(call.arrays[0].numel())
            with GpuBranch():
                return super().run(call)

    def framework_for(name, recipe, gpu, threads):
        framework = frameworks.Numpy(recipe, None, threads)
        framework.engine = Engine(torch.device("cpu"), threads, uses_dali=False)
        return framework

    monkeypatch.setattr("augfuse.loader.loader.framework_for", framework_for)
    source, _ = write(tmp_path, form, rng)
    require_replay(af.Loader(source, 2, RECIPE, device="cpu"), source)
    assert np.median(sent) == 2 * 6 * 12 * 10


def test_foreground_is_found_once_for_each_case(tmp_path, rng, monkeypatch):
    source, found = write(tmp_path, "npy", rng)[0], []
    counting = lambda mask: found.append(1) or v.find_foreground(mask)  # noqa: E731
    monkeypatch.setattr("augfuse.sources.volumes.find_foreground", counting)
    loader = af.Loader(source, 3, RECIPE, device="cpu")
    assert [len(list(loader)) for _ in range(3)] == [1] * 3 and len(found) == 3


def test_a_dataset_of_ones_own_and_whole_volumes(tmp_path, rng):
    source, cases = write(tmp_path, "npy", rng)
    pairs = [(torch.from_numpy(image[0]), mask) for image, mask in cases]
    (batch,) = af.Loader(pairs, 3, RECIPE, num_workers=1, device="cpu")
    assert batch["image"].shape == (3, 1, 6, 12, 10) and batch["mask"].shape == (3, 6, 12, 10)
    (batch,) = af.Loader([(image, 1) for image, _ in cases], 3, v.Resize(4), framework="numpy")
    assert batch["image"].shape == (3, 2, 4, 4, 4) and batch["label"].tolist() == [1] * 3
    for batch, (image, _) in zip(af.Loader(source, framework="numpy"), cases, strict=True):
        assert (batch["image"][0] == image).all()
    with pytest.raises(ValueError, match=r"one size.*volumes\.RandomPatch"):
        list(af.Loader(source, 2))


@pytest.mark.parametrize("name", ["anatomical.nii", "example4d.nii.gz", "example_nifti2.nii.gz"])
def test_the_preset_on_a_real_mri(name):
    file, sample = nibabel.load(SHIPPED / name), Volumes(SHIPPED / name)[0]
    assert (sample["image"] == file.get_fdata().T.reshape(sample["image"].shape)).all()
    assert sample["spacing"] == pytest.approx(file.header.get_zooms()[2::-1], rel=1e-4)
    sample["mask"] = (sample["image"][0] > np.quantile(sample["image"], 0.9)).astype(np.uint8)
    recipe = af.Compose([v.ZScore(), af.presets.nnunet((16, 32, 32), 1)])
    for index in range(30):
        result = recipe(sample, ids=index, epoch=0)
        image, bright = result["image"][0], result["mask"] == 1
        assert np.abs(image).max() < 12 and image[bright].mean() > image[~bright].mean() + 0.2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path, mask: save(path, mask[1:]), r"is \(9, 19, 17\), but the image is"),
        (lambda path, mask: save(path, mask, AFFINE * [-1, 1, 1, 1]), "another grid"),
        (lambda path, mask: save(path, mask / 3), "whole numbers"),
        (lambda path, _: path.write_bytes(path.read_bytes()[:200]), "no sound NIfTI"),
        (lambda path, _: path.write_bytes(b"not gzip"), "no sound NIfTI"),
    ],
)
def test_a_bad_case_is_named_or_skipped(damage, message, tmp_path, rng):
    source, cases = write(tmp_path, "decathlon", rng)
    damage(tmp_path / "masks/BRATS_001.nii.gz", cases[1][1])
    with pytest.raises(BadSample, match=f"BRATS_001.*{message}"):
        list(af.Loader(source, 3, RECIPE))
    (batch,) = af.Loader(source, 3, RECIPE, on_error="skip")
    assert batch["valid"].tolist() == [True, False, True]


def test_rounding_in_a_header_is_no_other_grid(tmp_path, rng):
    source, cases = write(tmp_path, "decathlon", rng)
    save(
        tmp_path / "masks/BRATS_001.nii.gz",
        cases[1][1],
        AFFINE * np.diag([1.00001] * 3 + [1]).sum(0),
    )
    assert (source[1]["mask"] == cases[1][1]).all()


def test_a_huge_header_is_refused_before_anything_is_read(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000)), header.set_data_offset(352)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(ValueError, match=r"2\^30"):
        Volumes(tmp_path)[0]


def test_names_that_number_cases_are_not_channels(tmp_path):
    for name in ("images/ct_0000", "images/ct_0001", "masks/ct_0000", "masks/ct_0001"):
        save(tmp_path / f"{name}.npy", np.zeros((2, 2, 2), np.uint8))
    assert len(Volumes(tmp_path / "images", tmp_path / "masks")) == 2
    with pytest.raises(ValueError, match="one case's channels or 2 cases"):
        Volumes(tmp_path / "images")
    assert Volumes([sorted(tmp_path.glob("images/*"))])[0]["image"].shape == (2, 2, 2, 2)
    (tmp_path / "masks/ct_0001.npy").unlink()
    with pytest.raises(ValueError, match=r"no partner.*ct_0001"):
        Volumes(tmp_path / "images", tmp_path / "masks")
    assert len(Volumes(tmp_path / "images", tmp_path / "masks", allow_unpaired=True)) == 1


def test_a_missing_channel_is_named(tmp_path, rng):
    write(tmp_path, "nnunet", rng)
    (tmp_path / "images/case_0001_0000.nii").unlink()
    with pytest.raises(ValueError, match=r"lack one of the 2 channels.*case_0001"):
        Volumes(tmp_path / "images", tmp_path / "masks")


def test_preview_and_check(tmp_path, rng, capsys):
    write(tmp_path, "decathlon", rng)
    data, sheet = [str(tmp_path / "images"), "--masks", str(tmp_path / "masks")], tmp_path / "a.png"
    assert not cli.main(["preview", *data, "--count", "8", "--output", str(sheet)])
    assert np.ptp(np.asarray(Image.open(sheet), int), axis=2).max() > 50  # the masks are tinted
    assert not cli.main(["check", *data]) and "3 samples, 0 bad" in capsys.readouterr().out


def test_the_example_reports_both_scores():
    command = [sys.executable, ROOT / "examples/train_volumes.py", "--steps", "2", "--seeds", "1"]
    printed = subprocess.check_output(command, text=True, timeout=200)
    assert "augfuse" in printed and "batchgeneratorsv2" in printed and printed.count("Dice") == 2


def test_a_cache_holds_cases_of_any_types(tmp_path):
    for index in range(6):
        save(
            tmp_path / f"images/{index}.nii", np.full((2, 2, 2), 0.5 if index == 1 else np.int16(3))
        )
    (batch,) = af.Loader(Volumes(tmp_path / "images"), 6, cache=tmp_path / "cache", device="cpu")
    assert batch["image"][:, 0, 0, 0, 0].tolist() == [3, 0.5, 3, 3, 3, 3]


def test_spacing_comes_from_whichever_field_states_it(tmp_path):
    for name, affine, zooms in (
        ("a", np.diag([1, 2, 3, 1]), (1, 1, 1)),
        ("b", np.eye(4), (1, 2, 3)),
    ):
        file = nibabel.Nifti1Image(np.zeros((2, 2, 2), np.uint8), affine)
        file.header.set_zooms(zooms)
        nibabel.save(file, tmp_path / f"{name}.nii")
    assert [x["spacing"].tolist() for x in Volumes(tmp_path)] == [[3, 2, 1]] * 2


def test_a_stray_file_does_not_split_the_channels(tmp_path, rng):
    write(tmp_path, "nnunet", rng)
    save(tmp_path / "images/stray.nii", np.zeros((2, 2, 2), np.uint8))
    with pytest.raises(ValueError, match=r"lack one of the 2 channels.*stray"):
        Volumes(tmp_path / "images")
    source = Volumes(tmp_path / "images", tmp_path / "masks", allow_unpaired=True)
    assert [len(x["image"]) for x in source] == [2] * 3
