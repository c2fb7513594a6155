"""The spline and gamma with both us and OpenCV held to AVX2.

OpenCV reads its limits as it loads, so this suite runs alone: `python -m benchmarks avx2`.
"""

from collections.abc import Iterator

import cv2

from augfuse import _native
from benchmarks import operators
from benchmarks.harness import Case

CV_CPU_AVX512_SKX = 256


def cases() -> Iterator[Case]:
    if cv2.checkHardwareSupport(CV_CPU_AVX512_SKX) or _native.active_isa() != "avx2":
        raise RuntimeError("run this suite alone, on a processor with AVX2")
    yield operators.spline_uint8("AVX2: spline, uint8 HWC, 4x4 points", 1.2)
    yield operators.gamma_uint8("AVX2: gamma, uint8 HWC")
