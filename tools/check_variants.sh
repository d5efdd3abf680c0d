#!/usr/bin/env bash
# Installs fastnn in the less usual ways and checks each. Needs the wheel in dist/, and clang++ with
# libomp. The arguments are other Python interpreters to try the wheel on.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# check PYTHON EXPECTED PIP_ARGUMENTS...
check() {
  echo "== $*"
  "$1" -m venv --clear "$work"
  "$work/bin/pip" install -q --no-cache-dir pytest pytest-benchmark pytest-xdist hypothesis threadpoolctl "${@:3}"
  "$work/bin/python" tools/check_install.py --expect "$2"
}

for python in "$@"; do check "$python" full dist/*.whl; done
CXX=clang++ check python3 no-openmp "git+file://$PWD"
CXX=clang++ check python3 full --config-settings=cmake.define.FASTNN_OPENMP=ON dist/*.tar.gz
check python3 no-openmp --config-settings=cmake.define.FASTNN_OPENMP=OFF dist/*.tar.gz
CXX=no-such-compiler check python3 numpy dist/*.tar.gz

# The whole suite on the oldest versions that pyproject.toml allows (pandas 2.2.0 warns on import).
check python3 full dist/*.whl numpy==1.26.1 scikit-learn==1.6.0 pandas==2.2.1 tqdm==4.66.0 \
  matplotlib==3.8.0 'pyparsing<3.3' 'pillow<11.3' 'dask[array,distributed]==2024.8.0' \
  scipy==1.13.1 numpydoc sybil
"$work/bin/python" -m pytest -q -n auto --hypothesis-profile=brief
