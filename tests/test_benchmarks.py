"""The harness's own checks. Nothing here depends on a time."""

import json

import numpy as np
import pytest
import torch

pytest.importorskip("kornia")

from benchmarks import gpu, gpu_loading, harness, publishing, steps
from benchmarks.publishing import tables
from benchmarks.steps.work import all_work


def test_contenders_that_disagree_are_not_timed():
    contenders = {
        harness.OURS: harness.Contender(lambda: [np.zeros(4)], list),
        "peer": harness.Contender(lambda: [np.array([0, 0, 0, 2])], list),
    }
    with pytest.raises(AssertionError, match="peer differs by up to 2"):
        harness.measure(harness.Case("zeros", 1, contenders, (1, 1)), 0)


def test_the_gpu_suite_runs_and_agrees_on_the_cpu_too():
    compared, names = [], set()
    for case in gpu.cases("cpu", 2):
        compared += harness.require_agreement(case)
        names |= case.contenders.keys()
        for name, contender in case.contenders.items():
            result = contender.run()
            for output in result if isinstance(result, (list, tuple)) else [result]:
                is_dali = hasattr(output, "as_array")
                pixels = torch.tensor(output.as_array()) if is_dali else output.float()
                assert len(pixels) == 2 and pixels.isfinite().all() and pixels.std() > 0, name
    assert compared == ["Kornia", "Kornia", "interpolate"]
    assert {"DALI's own operators", "torchvision, a draw for each image"} < names


def test_every_step_is_timed_beside_a_peer_that_agrees_with_it():
    cases = list(steps.cases("NumPy, uint8, 224x224$"))
    assert [case.name.split(",")[0] for case in cases] == [work.name for work in all_work()]
    assert {"RandomRoll", "Normalize", "gamma"} < {work.name for work in all_work()}
    for case in cases:
        assert harness.require_agreement(case), case.name


def test_a_row_leads_with_its_strongest_peer():
    ratios = {harness.OURS: 1, harness.FLOOR: 0.1, "ours by hand": 0.5, "slow": 65.4, "strong": 0.8}
    contenders = {name: {"ratio": ratio, "ms_per_image": 2} for name, ratio in ratios.items()}
    record = {"results": [{"name": "gamma", "suite": "operators", "contenders": contenders}]}
    page = tables.filled("<!-- operators -->\nstale\n<!-- end -->", record)
    assert "| gamma | 2.0 | strong | **0.80x** | slow: 65x |" in page and "stale" not in page


@pytest.mark.parametrize("page", publishing.PAGES, ids=lambda page: page.name)
def test_the_published_figures_are_those_of_the_results_file(page):
    text = page.read_text()
    assert "<!-- end -->" in text
    assert tables.filled(text, json.loads(publishing.RESULTS.read_text())) == text


def test_every_contender_in_loading_for_a_gpu_makes_the_same_batches():
    compared = []
    for case in gpu_loading.cases("cpu", 2):
        compared += [contender.run() for contender in case.contenders.values()]
    assert compared == [[(2, 3, 224, 224)] * gpu_loading.STEPS] * 4
