"""The C++ tests, which run under ASan and UBSan, and checks on the compiled code itself."""

import os
import platform
import re
import subprocess
import sys

import pytest

from augfuse import _native
from fronts import BUILD
from helpers import ROOT

sys.path.append(str(ROOT / "scripts"))


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=280, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "name",
    [
        "fuzz",
        "fuzz_files",
        "fuzz_objects",
        "fuzz_volumes",
        "guard_pages",
        "threads",
        "cubic_bound",
        "races",
        "arithmetic",
    ],
)
def test_native(name):
    if name == "fuzz_files" and not (_native.LIBJPEG_VERSION and _native.LIBPNG_VERSION):
        pytest.skip("this build lacks libjpeg-turbo or libpng")
    environment = {**os.environ, "UBSAN_OPTIONS": "print_stacktrace=1"}
    assert (
        output_of(BUILD / "tests/native/native_tests", name, "3000", env=environment) == "passed\n"
    )


def test_no_function_built_for_one_instruction_set_can_stand_in_for_another():
    objects = list(BUILD.glob("CMakeFiles/augfuse_cpu_avx*.dir/**/*.o"))
    assert objects or platform.machine() != "x86_64"
    for path in objects:
        namespace = re.search(r"augfuse_cpu_(\w+)\.dir", str(path))[1]
        shared = re.findall(r" [TW] (.*)", output_of("nm", "--demangle", path))
        assert shared and [name for name in shared if f"augfuse::{namespace}::" not in name] == []


def test_includes_are_checked(tmp_path):
    from check_includes import violations

    for name, header in (
        ("core/a.h", '"cpu/isa.h"'),
        ("ops/b.h", "<torch/x.h>"),
        ("ops/c.h", '"cpu/isa.h"'),
        ("kernels/d.h", '"ops/gamma.h"'),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#include {header}\n")
    assert [line.split()[-1] for line in violations(tmp_path)] == [
        "cpu/isa.h",
        "ops/gamma.h",
        "torch/x.h",
    ]
