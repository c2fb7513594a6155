import pytest

from augfuse import _install, _native
from fronts import needs_dali


def test_missing_package_gives_the_command():
    with pytest.raises(ImportError, match=r"not installed\. Run: pip install some-package$"):
        _install.require("not_a_package.module", "this test", "some-package")


@needs_dali
def test_other_dali_release_gives_both_commands():
    with pytest.raises(ImportError, match=r"DALI 2\.1\.0 is installed.*pip install.*build-here"):
        _install.require_dali_version("2.1.0")


def test_old_driver_gives_the_command():
    assert "580 or newer" in _native.driver_problem(13000, 12080)
    assert "CUDACXX=/usr/local/cuda-12/bin/nvcc pip install" in _native.driver_problem(13000, 12080)
    assert _native.driver_problem(12090, 12020) == _native.driver_problem(12090, 13000) == ""
