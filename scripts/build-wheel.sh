#!/usr/bin/env bash
# Builds manylinux_2_28 wheels into dist/, with conda-forge's compilers. It needs micromamba.
#
#   PYTHONS="3.11 3.14"   the releases to build for; by default that of python3
#   CUDA=12               for drivers older than 580; its wheels are named augfuse-VERSION+cu12
set -euo pipefail
cd "$(dirname "$0")/.."
pythons=${PYTHONS:-$(python3 -c 'import sys; print("%d.%d" % sys.version_info[:2])')}
case ${CUDA:-13} in
  12) cuda=12.9 tag=+cu12 most_bytes=30000000 ;;
  13) cuda=13.0 tag= most_bytes=20000000 ;;
  *) echo "CUDA must be 12 or 13" >&2 && exit 2 ;;
esac
work=$PWD/build/wheel tools=$PWD/build/wheel/tools-$cuda

provide() { # folder, packages
  [ -f "$1/ready" ] && return
  rm -rf "$1"
  micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$@" >/dev/null
  touch "$1/ready"
}

provide "$tools" gxx_impl_linux-64=12 sysroot_linux-64=2.28 libjpeg-turbo libpng zlib \
  cuda-{nvcc-impl,cudart-static,cudart-dev}=$cuda python=3.12 pip auditwheel patchelf wheel
# The oldest C++ library that the wheel must run with. What it lacks is linked in.
provide "$work/libstdc++" --no-deps libstdcxx-ng=8.5
if [ ! -d "$work/headers" ]; then
  "$tools/bin/python" scripts/build_requirements.py | grep -E '^(torch|nvidia-dali)' |
    xargs -d '\n' "$tools/bin/pip" install --quiet --no-deps --target "$work/headers"
fi

export CXX=$tools/bin/x86_64-conda-linux-gnu-g++ CUDACXX=$tools/bin/nvcc
export CUDAHOSTCXX=$CXX CMAKE_PREFIX_PATH=$tools
libraries="$work/libstdc++/lib/libstdc++.so.6 $("$CXX" -print-file-name=libstdc++.a)"

copy_licence() { # a conda package's name, a folder
  local package
  package=$("$tools/bin/python" -c 'import json, sys; print(json.load(sys.stdin)["link"]["source"])' \
    <"$(echo "$tools/conda-meta/$1"-[0-9]*.json)")
  cp -r "$package/info/licenses" "$2/$1"
}

for release in $pythons; do
  python=$work/python-$release/bin/python
  provide "$work/python-$release" "python=$release" pip
  "$python" scripts/build_requirements.py torch nvidia | xargs -d '\n' "$python" -m pip install --quiet
  stage=$work/stage && rm -rf "$stage"
  PATH=$(dirname "$python"):$PATH PYTHONPATH=$work/headers "$python" -m pip wheel --quiet --no-deps \
    --no-build-isolation --wheel-dir "$stage" -C build-dir="$work/objects-$cuda" \
    -C cmake.define.CMAKE_CXX_STANDARD_LIBRARIES="$libraries" .

  "$tools/bin/wheel" unpack --dest "$stage/tree" "$stage"/*.whl >/dev/null
  rm "$stage"/*.whl
  about=$(echo "$stage"/tree/*/*.dist-info)
  licences=$about/licenses
  for name in libjpeg-turbo libpng cuda-cudart-static; do copy_licence $name "$licences"; done
  cp -r "$tools/share/licenses/libstdc++" "$licences"
  for name in pybind11 nlohmann_json; do
    mkdir "$licences/$name"
    find "$work/python-$release" -ipath "*/$name-*.dist-info/*LICEN*" -type f \
      -exec cp {} "$licences/$name" \;
    [ -n "$(ls "$licences/$name")" ] || { echo "$name has no licence file" >&2 && exit 1; }
  done
  if [ -n "$tag" ]; then
    sed -i "s/^Version: .*/&$tag/" "$about/METADATA"
    mv "$about" "${about%.dist-info}$tag.dist-info"
  fi
  "$tools/bin/wheel" pack --dest-dir "$stage" "$stage"/tree/* >/dev/null

  # Each framework is loaded before its binding is.
  PATH=$tools/bin:$PATH LD_LIBRARY_PATH=$tools/lib auditwheel repair --plat manylinux_2_28_x86_64 \
    --only-plat --exclude 'libtorch*' --exclude 'libdali*' --wheel-dir "$stage/repaired" "$stage"/*.whl
  bytes=$(stat --format=%s "$stage"/repaired/*.whl)
  [ "$bytes" -lt $most_bytes ] || { echo "the wheel has $bytes bytes" >&2 && exit 1; }
  mkdir -p dist && mv --verbose "$stage"/repaired/*.whl dist
done
