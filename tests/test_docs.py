"""Runs the manual's code, and checks its links and the package's docstrings."""

import re
import shutil

import pytest

import augfuse
import augfuse.numpy
import augfuse.torch
import fronts
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@fronts.needs_dali_builtins
@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_code_runs(page, tmp_path, monkeypatch):
    for name in ("first", "second"):
        shutil.copytree(ROOT / "python/augfuse/photos", tmp_path / "train" / name)
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in code_of(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = "".join(page.read_text().split("```")[::2])
    targets = re.findall(r"\]\(([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@fronts.needs_dali_builtins
def test_public_names_have_docstrings():
    for module in (augfuse, augfuse.numpy, augfuse.torch, augfuse.dali, augfuse.sources):
        for name in module.__all__:
            docstring = getattr(module, name).__doc__
            assert docstring and not docstring.startswith(f"{name}("), name
    assert "max_value" in fronts.fn.augfuse.gamma.__doc__
