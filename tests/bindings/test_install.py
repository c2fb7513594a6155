import subprocess
import sys

import numpy as np
import pytest

import augfuse as af
from augfuse import _install, _native
from augfuse.loader import placement
from fronts import needs_dali
from helpers import ROOT


def test_missing_package_gives_the_command():
    with pytest.raises(ImportError, match=r"not installed\. Run: pip install some-package$"):
        _install.require("not_a_package.module", "this test", "some-package")


@needs_dali
def test_other_dali_release_gives_both_commands():
    with pytest.raises(ImportError, match=r"DALI 2\.1\.0 is installed.*pip install.*build-here"):
        _install.require_dali_version("2.1.0")


def test_old_driver_gives_the_command():
    assert "580 or newer" in _native.driver_problem(13000, 12080)
    assert "make wheel CUDA=12" in _native.driver_problem(13000, 12080)
    assert _native.driver_problem(12090, 12020) == _native.driver_problem(12090, 13000) == ""


def test_with_an_old_driver_the_loader_says_so_once_and_uses_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(_native, "cuda_versions", lambda: (13000, 12020))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    placement._say_once.cache_clear()
    images = [np.zeros((4, 4, 3), np.uint8)]
    assert [next(iter(af.Loader(images)))["image"].is_cpu for _ in range(2)] == [True] * 2
    assert len(caplog.messages) == 1 and "uses the CPU" in caplog.text and "580" in caplog.text
    with pytest.raises(ValueError, match="make wheel CUDA=12"):
        list(af.Loader(images, device="cuda"))


def test_cpu_tensors_work_without_the_torch_binding():
    script = """
import sys, pytest
from augfuse import _install
_install.binding_path = lambda name, find=_install.binding_path: name == "dali" and find(name)
status = pytest.main(sys.argv[1:])
sys.exit(status or "libaugfuse_torch" in open("/proc/self/maps").read())
"""
    tests = ["tests/operators/test_gamma.py", "tests/recipes/test_lists.py"]
    command = [sys.executable, "-c", script, "-qx", *tests, "-k", "torch"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=280)
    assert result.returncode == 0, result.stdout
