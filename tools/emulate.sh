#!/usr/bin/env bash
# Builds the core for CPUs and systems that are not at hand, and runs the tests on the nearest thing
# that an x86-64 Linux machine with AVX2 has. Usage, after `python3 run.py test` has made .venv:
#
#   tools/emulate.sh TARGET [PYTEST_ARGUMENTS]
#
#   old-x86  CPUs with AVX2 alone and with no AVX, under QEMU     qemu-user
#   new-x86  AVX-512 and VNNI, with SIMDe for their instructions  libsimde-dev
#   arm      AArch64 with and without dot products, under QEMU    qemu-user g++-aarch64-linux-gnu
#                                                                 mmdebstrap, and root
#   windows  Windows' Python and NumPy 1.26, under Wine           g++-mingw-w64-x86-64-posix wine
#                                                                 wine64, and micromamba
#   macos    Links for both CPUs; runs only the choice of backend llvm
#
# The last column lists the Debian packages needed. OPTIMISE=-O1 shortens the builds.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?usage: emulate.sh old-x86|new-x86|arm|windows|macos [PYTEST_ARGUMENTS]}
shift
work=$PWD/build/emulate/$target
[ ! -d .venv ] || PATH=$PWD/.venv/bin:$PATH
python=$(python3 -c 'import sys; print(sys.executable)')
tests=(tests/kernels tests/search/test_search.py tests/search/test_radius.py)
[ "$target" != windows ] || tests=(tests --ignore tests/system/test_docs.py)
[ $# = 0 ] || tests=("$@")
mkdir -p "$work"

# build NAME CMAKE_ARGUMENTS...: leaves the package in $work/NAME/package.
build() {
  local folder=$work/$1 modules
  modules=$("$python" -c 'import cython_cmake; print(*cython_cmake.__path__)')/cmake
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_FLAGS_RELEASE="${OPTIMISE:--O3} -DNDEBUG" -DCMAKE_MODULE_PATH="$modules" \
    -DPython_EXECUTABLE="$python" "${@:2}"
  cmake --build "$folder"
  rm -rf "$folder/package"
  mkdir "$folder/package"
  tar -c -C src --exclude '*.so' --exclude __pycache__ fastnn | tar -x -C "$folder/package"
  cmake --install "$folder" --prefix "$folder/package" >/dev/null
}

# install_packages PIP_ARGUMENTS...: those of the tests, once, in $work/packages.
install_packages() {
  [ -d "$work/packages" ] || "$python" -m pip install -q --target "$work/packages" \
    --python-version 3.11 --only-binary :all: pytest pytest-benchmark hypothesis threadpoolctl "$@"
}

# check BACKENDS SELECTION COMMAND...: COMMAND starts a Python whose compiled backends must match the
# pattern BACKENDS. SELECTION is for pytest's -k.
check() {
  echo "== ${*:3}"
  "${@:3}" -c "
import re, sys, fastnn, pytest
assert re.fullmatch('$1 numpy', ' '.join(fastnn.available_backends())), fastnn.available_backends()
sys.exit(pytest.main(['-q', '--hypothesis-profile=brief', '-k', '$2', *sys.argv[1:]]))" "${tests[@]}"
}

case $target in
old-x86)
  build core
  export PYTHONPATH=$work/core/package
  # QEMU 7.2 gets NumPy's own AVX2 argsort wrong, so NumPy (2.4 or later) is kept to its baseline.
  NPY_DISABLE_CPU_FEATURES=X86_V3 check "avx2 portable" avx2 \
    qemu-x86_64 -cpu Haswell-v4,check=off "$python"
  check portable portable qemu-x86_64 -cpu Nehalem "$python"
  ;;
new-x86)
  build core -DCMAKE_PROJECT_INCLUDE="$PWD/tools/simde/replace.cmake"
  PYTHONPATH=$work/core/package check "avx512_vnni avx512 avx_vnni" avx "$python"
  ;;
arm)
  [ -d "$work/root" ] || mmdebstrap --quiet --variant=extract --arch=arm64 \
    --include=python3,libgomp1,libstdc++6 bookworm "$work/root"
  install_packages --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 numpy
  # An abi3 module needs only Python's headers, which are the same for both CPUs.
  build core -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
  export PYTHONPATH=$work/core/package:$work/packages
  emulated=(-L "$work/root" "$work/root/usr/bin/python3.11")
  check "neon portable" neon qemu-aarch64 -cpu cortex-a53 "${emulated[@]}"
  check "neon_dotprod neon portable" dotprod qemu-aarch64 -cpu neoverse-n1 "${emulated[@]}"
  ;;
windows)
  [ -d "$work/python" ] || CONDA_OVERRIDE_WIN=10 micromamba create -qy -p "$work/python" \
    --platform win-64 -c conda-forge python=3.11
  # In NumPy 1.26 on Windows, the default integer has 32 bits.
  install_packages --platform win_amd64 numpy==1.26.4 scikit-learn pandas tqdm colorama tzdata \
    matplotlib numpydoc tblib
  build core -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix \
    -DPython_INCLUDE_DIR="$work/python/include" -DPython_SABI_LIBRARY="$work/python/libs/python3.lib"
  for library in libgomp-1 libwinpthread-1 libstdc++-6 libgcc_s_seh-1; do
    cp "$(x86_64-w64-mingw32-g++-posix -print-file-name=$library.dll)" "$work/python"
  done
  export WINEPREFIX=$work/wine WINEDEBUG=-all PYTHONPATH="Z:$work/core/package;Z:$work/packages"
  # Under Wine, joblib's worker processes hang even without fastnn. MinGW links a pow of its own,
  # so Minkowski distances differ from the NumPy backend's in the last bit.
  left_out="not worker and not (pickle_loads_under_another_backend and numpy)"
  # Wine's console wants pipes.
  true | check ".*avx2 portable" "$left_out" wine "$work/python/python.exe" 2>&1 | cat
  ;;
macos)
  mkdir -p "$work/include/sys"
  touch "$work/include/sys/sysctl.h"
  g++ -std=c++17 -Icsrc -I"$work/include" tools/darwin_dispatch.cpp -o "$work/dispatch"
  "$work/dispatch"
  [ -d "$work/zig" ] || "$python" -m pip install -q --target "$work/zig" ziglang
  # Zig's linker crashes on the flags that CMake gives a macOS module.
  echo 'set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)' >"$work/link.cmake"
  for cpu in aarch64 x86_64; do
    OPTIMISE=${OPTIMISE:--O0} build $cpu -DCMAKE_SYSTEM_NAME=Darwin -DCMAKE_INSTALL_NAME_TOOL=true \
      -DCMAKE_AR="$(command -v llvm-ar)" -DCMAKE_RANLIB="$(command -v llvm-ranlib)" \
      -DCMAKE_PROJECT_INCLUDE="$work/link.cmake" \
      -DCMAKE_CXX_COMPILER="$work/zig/ziglang/zig;c++;-target;$cpu-macos.11.0"
    llvm-objdump --macho --private-headers "$work/$cpu"/package/fastnn/_backends/native/core*.so |
      grep -E 'minos|\.dylib'
  done
  ;;
*)
  echo "unknown target: $target" >&2
  exit 2
  ;;
esac
