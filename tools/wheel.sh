#!/usr/bin/env bash
# Builds the sdist, a wheel from that, and repairs and audits the wheel. Run by `run.py wheel`.
set -euo pipefail
export FASTNN_REQUIRE_CORE=1

# A wheel runs on no glibc older than the one it was built against, so borrow an old one.
if command -v micromamba >/dev/null && [ "$(uname -m)" = x86_64 ]; then
  toolchain=$PWD/build/toolchain
  [ -d "$toolchain" ] ||
    micromamba create -qy -p "$toolchain" -c conda-forge gxx_linux-64=13 sysroot_linux-64=2.28
  export CXX=$toolchain/bin/x86_64-conda-linux-gnu-g++
  # This compiler's C++ library is newer than those of old systems.
  export LDFLAGS="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL"
else
  echo "Using the system's compiler: the wheel will need this machine's glibc or a newer one."
fi

rm -rf build/unrepaired dist
python -m build --outdir build/unrepaired
auditwheel repair --wheel-dir dist build/unrepaired/*.whl
mv build/unrepaired/*.tar.gz dist
abi3audit --strict --summary dist/*.whl
ls dist
