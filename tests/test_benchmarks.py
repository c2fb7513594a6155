"""The harness's own checks. Nothing here depends on a time."""

import numpy as np
import pytest

pytest.importorskip("kornia")

from benchmarks import gpu, harness


def test_contenders_that_disagree_are_not_timed():
    contenders = {
        harness.OURS: harness.Contender(lambda: [np.zeros(4)], list),
        "peer": harness.Contender(lambda: [np.array([0, 0, 0, 2])], list),
    }
    with pytest.raises(AssertionError, match="peer differs by up to 2"):
        harness.measure(harness.Case("zeros", 1, contenders, (1, 1)), 0)


def test_the_gpu_suite_runs_and_agrees_on_the_cpu_too():
    compared = []
    for case in gpu.cases("cpu", 2):
        compared += harness.require_agreement(case)
        for name, contender in case.contenders.items():
            result = contender.run()
            for output in result if isinstance(result, (list, tuple)) else [result]:
                pixels = output.float()
                assert len(pixels) == 2 and pixels.isfinite().all() and pixels.std() > 0, name
    assert compared == ["Kornia", "Kornia", "interpolate"]
