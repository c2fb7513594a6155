import os

# Idle OpenMP and BLAS threads spin, which starves the other test workers.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# For the few graphs compiled here, the header takes longer to build than it saves.
os.environ.setdefault("TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS", "0")

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

import fronts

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


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        if item.config.getoption("--require-gpu"):
            pytest.fail("this test needs a GPU, and torch finds none", pytrace=False)
        pytest.skip("no GPU")


@pytest.fixture(params=fronts.NUMPY_FRONTS + fronts.FRAMEWORK_FRONTS)
def front(request):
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
