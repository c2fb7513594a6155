#!/usr/bin/env bash
# Checks augfuse on a machine with a GPU, without a network. With no arguments it runs these steps,
# the most valuable first. Each has a share of the time, and a failure does not stop the rest.
#
#   build     for this GPU alone, into build/gpu; the Python environment is left as it is
#   selftest  every kernel beside the CPU's
#   bench     the GPU benchmarks
#   test      the GPU tests, which fail rather than skip if there is no GPU
#   sanitize  some of them again under compute-sanitizer
#
# These run only if named:
#
#   compiled  the benchmark beside compiled Kornia, which takes minutes to warm up
#   gather    on a machine with a network, fetches into EXTRAS what such a host usually lacks
#
#   RESULTS        gets summary.txt, each step's log and each benchmark row, as they come
#                  (build/gpu-results)
#   TIME_LIMIT     seconds for all the steps together (570)
#   EXTRAS         wheels, Debian packages and tar archives to use beside the host's own packages
#                  (build/gpu-extras); copy it there with the source
#   HOST_PYTHON    the release of Python to gather for (3.12)
#   PYTHON         the Python to use (.venv's if there is one, else python3)
#   REHEARSE=1     runs the benchmarks small and on the CPU, to try this script without a GPU
#
# The host itself needs nvcc, CMake, ninja, scikit-build-core, pybind11, NumPy, torch, torchvision,
# OpenCV, Pillow, pytest, pytest-xdist, Hypothesis and SciPy. A test or a peer that needs more is
# named in the summary.
set -uo pipefail
script=$(realpath "$0")
cd "$(dirname "$script")/.."
if [ -z "${PYTHON:-}" ]; then
  [ -x .venv/bin/python ] && PYTHON=$PWD/.venv/bin/python PATH=$PWD/.venv/bin:$PATH || PYTHON=python3
fi
export PYTHON PYTHONUNBUFFERED=1 AUGFUSE_BUILD_DIR=$PWD/build/gpu
export RESULTS=${RESULTS:-build/gpu-results} EXTRAS=${EXTRAS:-build/gpu-extras}
site=$AUGFUSE_BUILD_DIR/site system=$AUGFUSE_BUILD_DIR/system
declare -A shares=([build]=12 [selftest]=2 [bench]=6 [test]=5 [sanitize]=2 [compiled]=6 [gather]=1)
incomplete=3 # the benchmarks' status when a peer is missing

step_gather() {
  mkdir -p "$EXTRAS"
  "$PYTHON" -m pip download --quiet --no-deps --only-binary=:all: --dest "$EXTRAS" \
    --python-version "${HOST_PYTHON:-3.12}" --platform=manylinux{_2_28,_2_27,_2_17,2014}_x86_64 \
    nlohmann-json kornia==0.10.0 kornia-rs msgspec pycocotools braceexpand netpbmfile pydicom \
    imagecodecs nibabel &&
    (cd "$EXTRAS" && apt-get download libjpeg62-turbo libjpeg62-turbo-dev) && du -sh "$EXTRAS"
}

unpack_extras() {
  mkdir -p "$site" "$system"
  for file in "$EXTRAS"/*; do
    case $file in
      *.whl) "$PYTHON" -m zipfile -e "$file" "$site" ;;
      *.deb) dpkg -x "$file" "$system" ;;
      *.tar*) tar -C "$site" -xf "$file" ;;
    esac || return
  done
}

step_build() {
  unpack_extras || return
  local capability='import torch; print("%d%d" % torch.cuda.get_device_capability() if torch.cuda.is_available() else 90)'
  local target=(--upgrade --target "$site")
  # An editable copy would shadow the new build, so it is replaced.
  "$PYTHON" -m pip show augfuse 2>/dev/null | grep -q ^Editable && target=(--editable)
  export CMAKE_PREFIX_PATH=$system/usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
  CUDAARCHS=${CUDAARCHS:-$("$PYTHON" -c "$capability")} OFFLINE=1 scripts/build-here.sh \
    --verbose --no-index -C build-dir="$AUGFUSE_BUILD_DIR" "${target[@]}"
}

step_selftest() {
  "$PYTHON" -m augfuse selftest &&
    "$PYTHON" -c 'import sys, torch; torch.cuda.is_available() or sys.exit("FAILED: there is no GPU")'
}

step_bench() {
  "$PYTHON" -m benchmarks gpu_loading gpu --seconds 0.3 --output "$RESULTS/bench.json" \
    ${REHEARSE:+--rehearse}
}

step_compiled() { "$PYTHON" -m benchmarks compiled --output "$RESULTS/compiled.json"; }

step_test() { "$PYTHON" -m pytest -v -m gpu --require-gpu -n auto --maxprocesses 6 --tb=short; }

step_sanitize() {
  local status=0
  for tool in memcheck racecheck initcheck; do
    # Without torch's caching allocator, each tensor has bounds of its own.
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $tool --error-exitcode 1 \
      --kernel-name kns=augfuse "$PYTHON" -m pytest -q --require-gpu tests/cuda/test_device.py \
      -k every_kernel || status=1
  done
  return $status
}

# Each step runs as this script again, so that `timeout` can stop it with all that it started.
if [ "${1:-}" = --alone ]; then
  export PYTHONPATH=$site${PYTHONPATH:+:$PYTHONPATH}
  "step_$2"
  exit
fi

steps=("$@")
[ $# -gt 0 ] || steps=(build selftest bench test sanitize)
shares_left=0
for step in "${steps[@]}"; do
  [ -n "${shares[$step]:-}" ] || { echo "There is no step $step; see the top of $0." >&2 && exit 2; }
  shares_left=$((shares_left + shares[$step]))
done

mkdir -p "$RESULTS" && : >"$RESULTS/summary.txt" || exit
all_passed=true
for step in "${steps[@]}"; do
  # Time that a step leaves over goes to those after it.
  allowed=$(((${TIME_LIMIT:-570} - SECONDS) * shares[$step] / shares_left))
  shares_left=$((shares_left - shares[$step])) start=$SECONDS log=$RESULTS/$step.log
  timeout --kill-after 3 $((allowed > 0 ? allowed : 1)) "$script" --alone "$step" >"$log" 2>&1 &
  trap "kill $!; exit 130" INT TERM
  wait $!
  case $step:$? in
    *:0) verdict=passed ;;
    *:124 | *:137) verdict="STOPPED at its limit" ;;
    bench:$incomplete | compiled:$incomplete) verdict=INCOMPLETE ;;
    *) verdict=FAILED ;;
  esac
  [ "$verdict" = passed ] || all_passed=false
  {
    echo "$step: $verdict, after $((SECONDS - start)) s"
    { grep -E '^(Missing|Failed|SKIPPED)' "$log" | head -n 20; tail -n 1 "$log"; } | uniq | sed 's/^/    /'
  } | tee -a "$RESULTS/summary.txt"
done
$all_passed
