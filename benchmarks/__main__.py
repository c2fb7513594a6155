import argparse
import importlib
import json
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

SUITES = (
    "ordinary",
    "presets",
    "converted",
    "operators",
    "dali_operators",
    "recipes",
    "tiles",
    "loading",
    "shards",
    "detection",
    "volumes",
    "interfaces",
    "single_steps",
    "limits",
)
ON_A_GPU = ("gpu_loading", "gpu")  # these also run by default, if there is one
ON_REQUEST = ("steps", "compiled")
SELECTIVE = (
    "steps",
    "loading",
    "shards",
    "detection",
    "interfaces",
)  # which make only the inputs that are asked for
NUMPY_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"
OPENCV_AVX512 = "AVX512-SKX,AVX512-CLX,AVX512-ICL"
INCOMPLETE = 3  # the exit status if a peer is missing


class Run:
    """Saves its results after every row, so that a run which is cut short keeps them."""

    def __init__(self, options: argparse.Namespace) -> None:
        from benchmarks import harness, report

        self.harness, self.report, self.options = harness, report, options
        self.record: dict[str, Any] = {"machine": report.machine(), "missing": [], "failed": []}
        self.record |= {"results": [], "figures": []}
        options.output.parent.mkdir(parents=True, exist_ok=True)
        print(json.dumps(self.record["machine"]), report.HEADER, sep="\n\n", flush=True)

    def add(self, kind: str, entry: Any, text: str) -> None:
        self.record[kind].append(entry)
        partial = self.options.output.with_suffix(".partial")
        partial.write_text(json.dumps(self.record, indent=1) + "\n")
        partial.replace(self.options.output)
        if text:
            print(text, flush=True)

    def note_failure(self, what: str, error: Exception) -> None:
        traceback.print_exception(error)
        self.add("failed", f"{what}: {error!r}", f"Failed: {what}: {error!r}")

    def note_missing(self, what: str) -> None:
        if what not in self.record["missing"]:
            self.add("missing", what, f"Missing: {what}")

    def suite(self, name: str) -> None:
        suite, options = importlib.import_module(f"benchmarks.{name}"), self.options
        has_summary = hasattr(suite, "summary")  # for a suite too long to read in order
        arguments = [options.only] if name in SELECTIVE else []
        if options.rehearse and name in ON_A_GPU:
            arguments = ["cpu", 2]
        for case in suite.cases(*arguments):
            if isinstance(case, self.harness.Missing):
                self.note_missing(case.what)
            elif isinstance(case, self.harness.Figure):
                figure = vars(case) | {"value": float(f"{case.value:.4g}")}
                self.add("figures", figure, self.report.figure_row(case))
            elif re.search(options.only, case.name):
                try:
                    row = self.harness.measure(case, options.seconds or case.seconds or 1.0)
                except Exception as error:
                    self.note_failure(case.name, error)
                    continue
                text = "" if has_summary else self.report.table_rows(row)
                self.add("results", {"suite": name, **row}, text)
        if has_summary:
            rows = [row for row in self.record["results"] if row["suite"] == name]
            print("", suite.summary(rows), sep="\n")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "suites",
        nargs="*",
        help=f"default: {' '.join(SUITES)}; also {' '.join(ON_A_GPU + ON_REQUEST)}",
    )
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    parser.add_argument("--seconds", type=float, help="per contender")
    parser.add_argument("--avx2", action="store_true", help="hold us, OpenCV and torch to AVX2")
    parser.add_argument("--rehearse", action="store_true", help="run GPU suites small, on the CPU")
    parser.add_argument("--output", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()

    # One thread for everyone. BLAS reads this as it loads, so the imports follow it.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    if options.avx2:
        os.environ.update(AUGFUSE_ISA="avx2", OPENCV_CPU_DISABLE=OPENCV_AVX512, OPENCV_IPP="avx2")
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", NPY_DISABLE_CPU_FEATURES=NUMPY_AVX512)
    import cv2
    import torch

    cv2.setNumThreads(1)
    run = Run(options)
    for name in options.suites or SUITES + ON_A_GPU * torch.cuda.is_available():
        try:
            run.suite(name)
        except ImportError as error:
            run.note_missing(f"the rest of {name}, since {error}")
        except Exception as error:
            run.note_failure(f"the rest of {name}", error)
    counts = {kind: len(run.record[kind]) for kind in ("results", "missing", "failed")}
    print(f"\nWrote {options.output}:", ", ".join(f"{n} {kind}" for kind, n in counts.items()))
    return 1 if counts["failed"] else INCOMPLETE if counts["missing"] else 0


if __name__ == "__main__":
    sys.exit(main())
