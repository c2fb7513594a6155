#!/usr/bin/env bash
# Installs the committed augfuse as strangers would, in clean environments outside the checkout and
# with no CUDA toolkit on PATH. It needs about 25 GB of disk. With no arguments it runs every step:
#
#   git         pip install "augfuse[all] @ git+file://...", then the demo
#   cpu_only    builds the sdist, and from it without CUDA, torch or DALI; then adds a CPU-only torch
#   wheel       `make wheel` for the oldest and the newest Python, which the next steps use
#   bare        those in an old Debian without a compiler, with the oldest and the newest torch
#               (needs root and debootstrap)
#   all         a wheel with a CUDA torch 2.14 and DALI for CUDA 12; the demo, and the manual's code
#   torch_only  a wheel with a CPU-only torch and no DALI
#   dali_only   a wheel with DALI for CUDA 13 and no torch, then the demo
#   dali_2_3    the wheel beside DALI 2.3, and scripts/build-here.sh against that
#   cuda_12     the wheel for CUDA 12
#
# It needs micromamba. For a CPU-only torch, set PIP_EXTRA_INDEX_URL to torch's index.
set -euo pipefail
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=${WORK:-$(mktemp -d)}
python=$(${PYTHON:-python3} -c 'import sys; print(sys._base_executable)')
unset PYTHON # or build-here.sh would install into that environment
micromamba=$(command -v micromamba)
oldest=3.11 newest=3.14
cpu_torch=torch==2.13.0+cpu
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
try() { # front, or "loader"
  python - "$1" <<'PY'
import sys
import numpy as np
import augfuse as af

image, darken = np.full((3, 3, 3), 1000, np.uint16), af.RandomGamma(2)
if sys.argv[1] == "torch":
    import torch
    result = darken(torch.from_numpy(image)).numpy()
elif sys.argv[1] == "loader":
    from pathlib import Path
    photos = [path.read_bytes() for path in Path(af.__file__).with_name("photos").glob("*.jpg")]
    (batch,) = af.Loader(photos, 8, af.presets.imagenet())
    assert batch["image"].shape == (5, 3, 224, 224) and 0.5 < batch["image"].std() < 2
    (batch,) = af.Loader([image], 1, darken)
    result = batch["image"].numpy()
else:
    from nvidia.dali import Pipeline, fn
    with Pipeline(1, 1, None) as pipeline:
        pipeline.set_outputs(darken(fn.external_source(lambda: [image], layout="HWC")))
    result = pipeline.run()[0].at(0)
assert (result == 15).all()
PY
}
wheel() { # Python's release, or else the active one's; a local version
  local release=${1:-$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')}
  echo "$work"/source/dist/augfuse-*[0-9]"${2:-}-cp${release/./}"-*.whl | tr ' ' '\n' | grep "${2:-^[^+]*$}"
}
make_wheel() { PATH=$PATH:$(dirname "$micromamba") make --no-print-directory -C source wheel "$@"; }

step_git() {
  enter everything
  pip install --quiet "augfuse[all] @ git+file://$checkout"
  augfuse demo
}

step_cpu_only() {
  enter builder
  pip install --quiet 'scikit-build-core>=0.11'
  (cd source && python -c 'from scikit_build_core.build import build_sdist; build_sdist("../sdist")')
  enter cpu-only
  local began=$SECONDS
  AUGFUSE_CPU_ONLY=1 pip install --verbose sdist/augfuse-*.tar.gz >cpu-only.log 2>&1
  echo "the CPU-only build took $((SECONDS - began)) s"
  if grep -E 'Collecting (nvidia|torch)' cpu-only.log; then exit 1; fi
  says 'pip install torch' python -c 'import augfuse.torch'
  pip install --quiet "$cpu_torch" pillow
  try torch
  try loader
  augfuse selftest | tail -1
}

step_wheel() {
  make_wheel PYTHONS="$oldest $newest"
  ls -l source/dist
}

in_bare_system() { # Python's release, torch
  local inside=/opt/$1
  "$micromamba" create --quiet --yes --always-copy --prefix "$work/debian$inside" \
    --channel conda-forge "python=$1" pip >/dev/null
  "$work/debian$inside/bin/pip" install --quiet "$(wheel "$1")" "$2" pillow
  rm -f "debian$inside"/lib/lib{stdc++,gcc_s}.so* # so that the system's own are used
  python() { chroot debian "$inside/bin/python" "$@"; }
  python -c 'import sys, torch; print(sys.version, torch.__version__)'
  python -m augfuse selftest | tail -1
  try loader
  unset -f python
}

step_bare() {
  export PATH=/usr/sbin:/usr/bin:/bin
  [ -f debian/etc/debian_version ] ||
    debootstrap --variant=minbase "${DEBIAN:-bullseye}" debian ${MIRROR:+"$MIRROR"} | tail -1
  if chroot debian sh -c 'command -v cc gcc g++ nvcc'; then exit 1; fi
  chroot debian ldd --version | sed -n 1p
  mount --types proc proc debian/proc
  trap 'umount "$work/debian/proc"' EXIT
  in_bare_system $oldest 'torch==2.11.*'
  in_bare_system $newest torch
  in_bare_system $oldest "$cpu_torch"
}

step_all() {
  enter everything
  pip uninstall --quiet --yes augfuse
  pip install --quiet "$(wheel)[all]" 'torch==2.14.*'
  says 'torch 2.14' augfuse info
  try torch
  augfuse demo
  pip install --quiet "$(wheel)[dev]"
  # The host build of the CUDA kernels is the tests' own, and in no wheel.
  (cd source && pytest -q -p no:cacheprovider -k 'not cuda_bodies' tests/test_{docs,cli}.py)
}

step_torch_only() {
  enter torch-only
  pip install --quiet "$(wheel)[torch,loader]" "$cpu_torch"
  says 'pip install nvidia-dali-cuda120' python -c 'import augfuse.dali'
  try torch
  try loader
  augfuse selftest | tail -1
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
  augfuse selftest | tail -1
  augfuse check source/python/augfuse/photos
  CUDAARCHS=90 source/scripts/build-here.sh --quiet
  says 'nvidia.dali 2.3.0' augfuse info
  try dali
}

step_cuda_12() {
  enter dali-only
  make_wheel CUDA=12
  pip uninstall --quiet --yes augfuse
  pip install --quiet "$(wheel '' +cu12)[dali-cuda130]"
  says 'CUDA build       12.' augfuse info
  try dali
}

steps=("$@")
[ $# -gt 0 ] || steps=(git cpu_only wheel bare all torch_only dali_only dali_2_3 cuda_12)
for step in "${steps[@]}"; do
  SECONDS=0
  "step_$step"
  echo "$step: passed in $SECONDS s"
done
