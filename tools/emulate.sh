#!/usr/bin/env bash
# Runs the kernels against the oracle on emulated CPUs: the wheel in dist/ on older x86, and a cross
# build on AArch64. Needs root, and Debian's qemu-user, g++-aarch64-linux-gnu and mmdebstrap.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$PWD/build/emulate
python=$(python3 -c 'import sys; print(sys.executable)')
install() { "$python" -m pip install -q --upgrade --target "$@"; }

# check BACKEND PACKAGES COMMAND...: COMMAND starts a Python, whose best backend must be BACKEND.
check() {
  echo "== ${*:3}"
  PYTHONPATH=$2 "${@:3}" -S -c "
import sys, fastnn, pytest
assert fastnn.available_backends()[0] == '$1', fastnn.available_backends()
sys.exit(pytest.main(['-q', '--hypothesis-profile=brief', '-k', '$1', 'tests/test_engines.py',
                      'tests/test_search.py', 'tests/test_radius.py', 'tests/test_documents.py']))"
}
tests=(numpy pytest pytest-benchmark hypothesis)

install "$work/x86" dist/*.whl "${tests[@]}"
# QEMU 7.2 gets NumPy's own AVX2 argsort wrong, so NumPy (2.4 or later) is kept to its baseline.
NPY_DISABLE_CPU_FEATURES=X86_V3 check avx2 "$work/x86" qemu-x86_64 -cpu Haswell-v4,check=off "$python"
check portable "$work/x86" qemu-x86_64 -cpu Nehalem "$python"

[ -d "$work/root" ] || mmdebstrap --quiet --variant=extract --arch=arm64 \
  --include=python3,libgomp1,libstdc++6 bookworm "$work/root"
install "$work/arm" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
  --python-version 3.11 --only-binary :all: "${tests[@]}"
# An abi3 module needs only Python's headers, which are the same for both CPUs.
CXX=aarch64-linux-gnu-g++ FASTNN_REQUIRE_CORE=1 install "$work/arm" --no-deps .
for cpu in cortex-a53 neoverse-n1; do # without and with dot products
  check neon "$work/arm" qemu-aarch64 -cpu $cpu -L "$work/root" "$work/root/usr/bin/python3.11"
done
