import argparse
import importlib
import json
import os
import re
from pathlib import Path

SUITES = ("operators", "dali_operators", "recipes", "loading", "limits", "gpu")
ON_REQUEST = ("avx2", "compiled")
OPENCV_AVX512 = "AVX512-SKX,AVX512-CLX,AVX512-ICL"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "suites", nargs="*", help=f"default: {' '.join(SUITES)}; also {' '.join(ON_REQUEST)}"
    )
    parser.add_argument("--only", default="", help="run the cases whose name matches this pattern")
    parser.add_argument("--seconds", type=float, default=1.0, help="per contender")
    parser.add_argument("--output", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()

    # One thread for everyone. BLAS reads this as it loads, so the imports follow it.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NO_ALBUMENTATIONS_UPDATE="1")
    if options.suites == ["avx2"]:
        os.environ.update(AUGFUSE_ISA="avx2", OPENCV_CPU_DISABLE=OPENCV_AVX512, OPENCV_IPP="avx2")
    import cv2

    from benchmarks import harness, report

    cv2.setNumThreads(1)
    machine, results, skipped = report.machine(), [], {}
    print(json.dumps(machine), report.HEADER, sep="\n\n", flush=True)
    for name in options.suites or SUITES:
        try:
            suite = importlib.import_module(f"benchmarks.{name}")
            for case in suite.cases():
                if re.search(options.only, case.name):
                    results.append({"suite": name, **harness.measure(case, options.seconds)})
                    print(report.table_rows(results[-1]), flush=True)
        except ImportError as error:
            skipped[name] = str(error)

    options.output.parent.mkdir(parents=True, exist_ok=True)
    record = {"machine": machine, "skipped": skipped, "results": results}
    options.output.write_text(json.dumps(record, indent=1) + "\n")
    for name, reason in skipped.items():
        print(f"\nSkipped {name}: {reason}")
    print(f"\nWrote {options.output}")


if __name__ == "__main__":
    main()
