#!/usr/bin/env bash
# The slow robustness checks. With no arguments it runs every step:
#
#   fuzz     libFuzzer on the operators and the decoders, under ASan and UBSan (clang 16 or newer)
#   parsers  Atheris on the parsers of records, lists, labels, shards, DICOM and the cache
#   threads  ThreadSanitizer on the threaded paths
#   arm      the portable path built for AArch64, run under QEMU
#   soak     20,000 batches through a DALI pipeline and the loader, with flat memory
#
# Run `make dev` first. On Debian: apt install clang-16 libclang-rt-16-dev g++-aarch64-linux-gnu qemu-user
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.venv/bin:$PATH
seconds=${FUZZ_SECONDS:-300}

build() { # name, target, compiler, flags, further CMake arguments
  cmake -S tests/native -B "build/$1" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER="$3" \
    -DAUGFUSE_TEST_FLAGS="$4" "${@:5}" >/dev/null
  cmake --build "build/$1" --target "$2" -- --quiet
}

step_fuzz() {
  for target in fuzz_operators fuzz_objects fuzz_volumes fuzz_files; do
    build fuzz $target "${CLANGXX:-clang++-16}" \
      '-O1;-fsanitize=fuzzer-no-link,address,undefined;-fno-sanitize-recover=all' \
      -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON # clang 16 rejects its own, with the intrinsics in them
    mkdir -p build/fuzz/corpus/$target
    build/fuzz/$target build/fuzz/corpus/$target -max_len=600 -len_control=0 -timeout=20 \
      -max_total_time="$seconds" -artifact_prefix=build/fuzz/ -verbosity=0 -print_funcs=0 \
      -print_final_stats=1
  done
}

step_parsers() {
  pip install --quiet atheris
  PYTHONPATH=tests python -m loading.fuzz_parsers -max_total_time="$seconds" -verbosity=0 \
    -artifact_prefix=build/ -print_final_stats=1
}

step_threads() {
  build tsan native_tests g++ '-O1;-fsanitize=thread'
  # Older sanitizer runtimes cannot cope with the address randomisation of newer kernels.
  TSAN_OPTIONS=halt_on_error=1 setarch -R build/tsan/native_tests threads
}

step_arm() {
  build arm native_tests aarch64-linux-gnu-g++ -O1 -DAUGFUSE_DECODERS=OFF \
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64
  for test in arithmetic guard_pages fuzz; do
    qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm/native_tests $test 200
  done
}

step_soak() {
  python scripts/soak.py
}

steps=("$@")
[ $# -gt 0 ] || steps=(fuzz parsers threads arm soak)
for step in "${steps[@]}"; do "step_$step"; done
