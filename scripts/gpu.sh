#!/usr/bin/env bash
# Checks augfuse on a machine with a GPU, without a network. With no arguments it runs every step:
#
#   build     for this GPU alone, into build/gpu; the Python environment is left as it is
#   test      `augfuse selftest` and the GPU tests, which fail rather than skip if there is no GPU
#   sanitize  some of them again under compute-sanitizer
#   bench     the GPU benchmark, into benchmarks/results/
#
# The Python is .venv's if there is one, else $PYTHON. PYTHONPATH may supply any of its packages.
#
#   build     nvcc, CMake, ninja, scikit-build-core, pybind11, nlohmann-json, NumPy and torch
#   test      also pytest, pytest-xdist, Hypothesis and SciPy
#   bench     also Kornia with kornia-rs, torchvision and OpenCV
#
# A test that needs more is skipped, and the summary says for want of what: DALI, the packages of the
# `loader` extra, torchvision, Kornia, PyYAML, Lightning, Accelerate or Paddle.
set -euo pipefail
cd "$(dirname "$0")/.."
[ -x .venv/bin/python ] && export PATH=$PWD/.venv/bin:$PATH PYTHON=$PWD/.venv/bin/python
export PYTHON=${PYTHON:-python3}
export AUGFUSE_BUILD_DIR=$PWD/build/gpu

if "$PYTHON" -m pip show --quiet augfuse 2>/dev/null; then
  target=(--editable)  # an installed copy would shadow the new build, so replace it
else
  target=(--upgrade --target "$AUGFUSE_BUILD_DIR/site")
  export PYTHONPATH=$AUGFUSE_BUILD_DIR/site${PYTHONPATH:+:$PYTHONPATH}
fi

step_build() {
  local capability='import torch; print("%d%d" % torch.cuda.get_device_capability() if torch.cuda.is_available() else 90)'
  CUDAARCHS=${CUDAARCHS:-$("$PYTHON" -c "$capability")} OFFLINE=1 \
    scripts/build-here.sh --quiet --no-index -C build-dir="$AUGFUSE_BUILD_DIR" "${target[@]}"
}

step_test() {
  "$PYTHON" -m augfuse selftest
  "$PYTHON" -m pytest -q -m gpu --require-gpu -n 4 -rfEs --tb=short
}

step_sanitize() {
  # Without torch's caching allocator, each tensor has bounds of its own.
  for tool in memcheck racecheck initcheck; do
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 timeout 100 compute-sanitizer --tool $tool --error-exitcode 1 \
      --kernel-name kns=augfuse "$PYTHON" -m pytest -q --require-gpu tests/cuda/test_device.py \
      -k every_kernel
  done
}

step_bench() {
  local name='import re, torch; print(re.sub(r"\W+", "-", torch.cuda.get_device_name().lower()))'
  results=benchmarks/results/$("$PYTHON" -c "$name")
  "$PYTHON" -m benchmarks gpu --seconds 0.3 --output "$results.json"
  # Compiling Kornia can take minutes, so it gets what is left of ten.
  timeout $((SECONDS < 570 ? 580 - SECONDS : 10)) \
    "$PYTHON" -m benchmarks compiled --output "$results-compiled.json" ||
    echo "No figure for compiled Kornia; run: python -m benchmarks compiled" >&2
}

steps=("$@")
[ $# -gt 0 ] || steps=(build test sanitize bench)
for step in "${steps[@]}"; do "step_$step"; done
