import argparse
import importlib
import json
import os
import re
from pathlib import Path

SUITES = (
    "ordinary",
    "presets",
    "operators",
    "dali_operators",
    "recipes",
    "tiles",
    "loading",
    "single_steps",
    "limits",
    "gpu",
)
ON_REQUEST = ("steps", "compiled")
SELECTIVE = ("steps", "loading")  # which make only the inputs that are asked for
NUMPY_AVX512 = "X86_V4 AVX512_ICL AVX512_SPR"
OPENCV_AVX512 = "AVX512-SKX,AVX512-CLX,AVX512-ICL"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "suites", nargs="*", help=f"default: {' '.join(SUITES)}; also {' '.join(ON_REQUEST)}"
    )
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    parser.add_argument("--seconds", type=float, help="per contender")
    parser.add_argument("--avx2", action="store_true", help="hold us, OpenCV and torch to AVX2")
    parser.add_argument("--output", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()

    # One thread for everyone. BLAS reads this as it loads, so the imports follow it.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1")
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    if options.avx2:
        os.environ.update(AUGFUSE_ISA="avx2", OPENCV_CPU_DISABLE=OPENCV_AVX512, OPENCV_IPP="avx2")
        os.environ.update(ATEN_CPU_CAPABILITY="avx2", NPY_DISABLE_CPU_FEATURES=NUMPY_AVX512)
    import cv2

    from benchmarks import harness, report

    cv2.setNumThreads(1)
    machine, results, figures, skipped = report.machine(), [], [], {}
    print(json.dumps(machine), report.HEADER, sep="\n\n", flush=True)
    for name in options.suites or SUITES:
        try:
            suite = importlib.import_module(f"benchmarks.{name}")
            has_summary = hasattr(suite, "summary")  # for a suite too long to read in order
            for case in suite.cases(options.only) if name in SELECTIVE else suite.cases():
                if isinstance(case, harness.Figure):
                    figures.append(vars(case) | {"value": float(f"{case.value:.4g}")})
                    print(report.figure_row(case), flush=True)
                elif re.search(options.only, case.name):
                    seconds = options.seconds or case.seconds or 1.0
                    results.append({"suite": name, **harness.measure(case, seconds)})
                    if not has_summary:
                        print(report.table_rows(results[-1]), flush=True)
            if has_summary:
                print("", suite.summary([row for row in results if row["suite"] == name]), sep="\n")
        except ImportError as error:
            skipped[name] = str(error)

    options.output.parent.mkdir(parents=True, exist_ok=True)
    record = {"machine": machine, "skipped": skipped, "results": results, "figures": figures}
    options.output.write_text(json.dumps(record, indent=1) + "\n")
    for name, reason in skipped.items():
        print(f"\nSkipped {name}: {reason}")
    print(f"\nWrote {options.output}")


if __name__ == "__main__":
    main()
