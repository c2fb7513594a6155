#!/usr/bin/env bash
# Installs the committed augfuse as strangers would, in clean environments outside the checkout and
# with no CUDA toolkit on PATH. It needs about 25 GB of disk. With no arguments it runs every step:
#
#   git         pip install "augfuse[all] @ git+file://...", then the demo
#   wheel       builds the sdist, and from it the wheel that the next steps use
#   all         that wheel with a CUDA torch 2.14 and DALI for CUDA 12, then the demo
#   torch_only  that wheel with a CPU-only torch 2.13 and no DALI, then the demo
#               (set PIP_EXTRA_INDEX_URL to torch's)
#   dali_only   that wheel with DALI for CUDA 13 and no torch, then the demo
#   dali_2_3    the message under DALI 2.3, and scripts/build-here.sh against it
#   cuda_12     compiles with CUDA 12's nvcc, from conda-forge (needs micromamba)
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=${WORK:-$(mktemp -d)}
python=$(${PYTHON:-python3} -c 'import sys; print(sys._base_executable)')
unset PYTHON # or build-here.sh would install into that environment
micromamba=$(command -v micromamba || true)
mkdir -p "$work" && cd "$work"
[ -d source ] || git clone --quiet "$checkout" source

enter() { # an environment, made if it is new
  [ -d "$1" ] || "$python" -m venv --upgrade-deps "$1" >/dev/null
  export PATH=$work/$1/bin:/usr/bin:/bin
  if command -v nvcc; then echo "nvcc must not be on PATH" >&2 && exit 1; fi
}
says() { # text, command
  local output
  output=$("${@:2}" 2>&1) || true
  grep -F -- "$1" <<<"$output" || { echo "expected '$1' in: $output" >&2 && exit 1; }
}
try() { # front
  python - "$1" <<'PY'
import sys
import numpy as np
import augfuse as af

image, darken = np.full((3, 3, 3), 1000, np.uint16), af.RandomGamma(2)
if sys.argv[1] == "torch":
    import torch
    result = darken(torch.from_numpy(image)).numpy()
else:
    from nvidia.dali import Pipeline, fn
    with Pipeline(1, 1, None) as pipeline:
        pipeline.set_outputs(darken(fn.external_source(lambda: [image], layout="HWC")))
    result = pipeline.run()[0].at(0)
assert (result == 15).all()
PY
}
wheel() { echo "$work"/dist/augfuse-*.whl; }

step_git() {
  enter everything
  pip install --quiet "augfuse[all] @ git+file://$checkout"
  augfuse demo
}

step_wheel() {
  enter builder
  pip install --quiet 'scikit-build-core>=0.11'
  (cd source && python -c 'from scikit_build_core.build import build_sdist; build_sdist("../dist")')
  pip wheel --quiet --no-deps --wheel-dir dist dist/augfuse-*.tar.gz
  ls -lh dist
}

step_all() {
  enter everything
  pip uninstall --quiet --yes augfuse
  pip install --quiet "$(wheel)[all]" 'torch==2.14.*'
  says 'torch 2.14' augfuse info
  try torch
  augfuse demo
}

step_torch_only() {
  enter torch-only
  pip install --quiet "$(wheel)[torch,loader]" torch==2.13.0+cpu opencv-python-headless
  says 'pip install nvidia-dali-cuda120' python -c 'import augfuse.dali'
  try torch
  augfuse demo
}

step_dali_only() {
  enter dali-only
  pip install --quiet "$(wheel)[dali-cuda130,loader]" opencv-python-headless
  says 'pip install torch' python -c 'import augfuse.torch'
  try dali
  augfuse demo
}

step_dali_2_3() {
  enter dali-only
  pip install --quiet "$(wheel)[loader]" nvidia-dali-cuda130==2.3.0
  says 'scripts/build-here.sh' python -c 'import augfuse.dali'
  CUDAARCHS=90 source/scripts/build-here.sh --quiet
  says 'nvidia.dali 2.3.0' augfuse info
  try dali
}

step_cuda_12() {
  "$micromamba" create --quiet --yes --prefix "$work/cuda-12" --channel conda-forge \
    'cuda-nvcc-impl=12.*' 'cuda-cudart-static=12.*' 'cuda-cudart-dev=12.*' >/dev/null
  enter dali-only
  CUDAARCHS='75;90' CUDACXX=$work/cuda-12/bin/nvcc source/scripts/build-here.sh --quiet
  says 'CUDA build       12.' augfuse info
  try dali
}

steps=("$@")
[ $# -gt 0 ] || steps=(git wheel all torch_only dali_only dali_2_3 cuda_12)
for step in "${steps[@]}"; do
  SECONDS=0
  "step_$step"
  echo "$step: passed in $SECONDS s"
done
