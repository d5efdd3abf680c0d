#!/usr/bin/env bash
# Runs the property tests under GCC's AddressSanitizer and UBSan. Run by `run.py sanitize`.
set -euo pipefail
target=$PWD/build/sanitized
launcher=$PWD/build/sanitize-launcher
rm -rf "$target"
mkdir -p build

# Instrumenting an instruction set takes a minute, so those that this CPU cannot run go without.
lacking=$(g++ -march=native -Q --help=target | awk '/-mavx.*disabled/ { printf "|%s", $1 }')
cat >"$launcher" <<END
#!/bin/sh
for word; do
  case \$word in -mnone$lacking) set -- "\$@" -O0 -fno-sanitize=all ;; esac
done
exec ${CMAKE_CXX_COMPILER_LAUNCHER:-} "\$@"
END
chmod +x "$launcher"

CXX=g++ FASTNN_REQUIRE_CORE=1 python -m pip install -q --no-deps --no-build-isolation \
  --target "$target" --config-settings=build-dir=build/sanitize \
  --config-settings=cmake.define.CMAKE_CXX_COMPILER_LAUNCHER="$launcher" \
  --config-settings=cmake.define.FASTNN_SANITIZE=ON --config-settings=install.strip=false .

# Python itself is not instrumented, so the runtime is loaded first, and Python's leaks are ignored.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc PYTHONPATH=$target \
  python -m pytest -q --capture=sys -k "not numpy" \
  tests/inputs/test_damaged_sparse.py tests/kernels tests/documents/test_words.py tests/learn/test_loops.py \
  tests/search/test_{collectors,copies,metrics,radius,search,spanning_tree,sparse}.py "$@"
