"""Runs the manual's code, and checks its links and the package's docstrings."""

import re
import shutil

import nibabel
import numpy as np
import pytest

import augfuse
import augfuse.numpy
import augfuse.torch
import fronts
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def write_labelled_data(root):
    from loading import data

    image = data.encode(data.numbered(0))
    for name, content in {
        "images/1.png": image,
        "masks/1.png": data.encode(data.numbered(0)[..., 0]),
        "labels/1.txt": b"0 0.5 0.5 0.4 0.4",
    }.items():
        (root / name).parent.mkdir(parents=True)
        (root / name).write_bytes(content)
    for name in ("imagesTr/a_0000", "imagesTr/a_0001", "labelsTr/a"):
        (root / name).parent.mkdir(exist_ok=True)
        volume = nibabel.Nifti1Image(np.arange(60, dtype=np.uint8).reshape(3, 4, 5), np.eye(4))
        nibabel.save(volume, root / f"{name}.nii.gz")
    objects = [{"segmentation": [[0, 0, 2, 0, 2, 2]]}]
    data.write_coco(root / "coco.json", {"1.png": ((12, 16), objects)})
    for shard in range(2):
        data.write_tar(root / f"shard-{shard}.tar", {"1.png": image, "1.cls": b"1"})


@fronts.needs_dali_builtins
@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    for name in ("first", "second"):
        shutil.copytree(ROOT / "python/augfuse/photos", tmp_path / "train" / name)
    write_labelled_data(tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in code_of(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = "".join(page.read_text().split("```")[::2])
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert [
        target for target in targets if not ("://" in target or (page.parent / target).exists())
    ] == []


@fronts.needs_dali_builtins
def test_public_names_have_docstrings():
    for module in (
        augfuse,
        augfuse.numpy,
        augfuse.torch,
        augfuse.dali,
        augfuse.sources,
        augfuse.presets,
        augfuse.volumes,
    ):
        for name in module.__all__:
            docstring = getattr(module, name).__doc__
            assert docstring and not docstring.startswith(f"{name}("), name
    assert "max_value" in fronts.fn.augfuse.gamma.__doc__


@pytest.mark.parametrize("page", ["steps.md", "gallery.md"])
def test_every_step_and_preset_is_shown(page):
    text = (ROOT / "docs" / page).read_text()
    steps = [name for name in augfuse.__all__ if name[0].isupper() and name != "Step"]
    assert [name for name in steps + augfuse.presets.__all__ if f"{name}(" not in text] == []


@pytest.mark.parametrize("page", ["volumes.md", "gallery.md"])
def test_every_step_for_volumes_is_shown(page):
    text = (ROOT / "docs" / page).read_text()
    prefix = "volumes." if page == "gallery.md" else "`"
    steps = [name for name in augfuse.volumes.__all__ if name[0].isupper()]
    assert [name for name in steps if f"{prefix}{name}(" not in text] == []
