#!/usr/bin/env bash
# Builds and installs augfuse against the torch and DALI in the active Python, whatever their
# releases, and leaves out the binding of one that is absent. Arguments go to pip.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

has() { "$python" -c "import $1" 2>/dev/null && echo ON || echo OFF; }

if [ -z "${OFFLINE:-}" ]; then
  "$python" scripts/build_requirements.py torch nvidia-dali ${CUDACXX:+nvidia} |
    xargs -d '\n' "$python" -m pip install --quiet numpy
fi
"$python" -m pip install --no-build-isolation --no-deps --force-reinstall \
  -C cmake.define.AUGFUSE_TORCH="$(has torch)" -C cmake.define.AUGFUSE_DALI="$(has nvidia.dali)" \
  "$@" .
