import os
import re

# Idle OpenMP and BLAS threads spin, which starves the other test workers.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("NO_ALBUMENTATIONS_UPDATE", "1")  # or it asks a server on import
# For the few graphs compiled here, the header takes longer to build than it saves.
os.environ.setdefault("TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS", "0")

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

import fronts

OPTIONAL_PACKAGES = {
    *(
        "nvidia",
        "torchvision",
        "kornia",
        "albumentations",
        "cv2",
        "cykooz_resizer",
        "matplotlib",
        "timm",
        "sklearn",
    ),
    *("PIL", "tifffile", "imagecodecs", "netpbmfile", "av", "yaml", "tqdm"),
    *("msgspec", "pycocotools", "pydicom", "braceexpand", "monai"),
    *("pytorch_lightning", "accelerate", "paddle", "transformers", "variopinta"),
    *("obstore", "pyarrow", "datasets", "webdataset", "moto", "boto3", "ray"),
    *("nibabel", "batchgeneratorsv2"),
}

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail GPU tests if there is no GPU")
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_collection_modifyitems(config, items):
    """Without a GPU its tests are deselected, so that any skip means that something is missing."""
    if torch.cuda.is_available() or config.getoption("--require-gpu"):
        return
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("gpu")])
    items[:] = [item for item in items if not item.get_closest_marker("gpu")]


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """Skips a file that needs a package which is not installed, as on an offline GPU host."""
    report = yield
    missing = report.failed and re.search(r"No module named '([\w.]+)'", report.longreprtext)
    if missing and missing[1].split(".")[0] in OPTIONAL_PACKAGES:
        report.outcome, report.longrepr = "skipped", (report.nodeid, 0, f"{missing[1]} is missing")
    return report


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.fail("this test needs a GPU, and torch finds none", pytrace=False)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which --no-skips forbids.", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(params=fronts.NUMPY_FRONTS + fronts.FRAMEWORK_FRONTS)
def front(request):
    return request.param


@pytest.fixture(params=fronts.NUMPY_FRONTS + fronts.TORCH_FRONTS)
def dense_front(request):
    """The fronts whose batch is one array, which unlike DALI's may be empty."""
    return request.param


@pytest.fixture(params=fronts.NUMPY_FRONTS)
def numpy_front(request):
    """The fronts that hand an array's own strides to the kernels."""
    return request.param


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def dali_device(request):
    return request.param


@pytest.fixture(params=[np.uint8, np.uint16, np.float16, np.float32])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
