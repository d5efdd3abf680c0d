#!/usr/bin/env bash
# Fails unless each instruction set's object file exports its table and nothing else. The linker
# could otherwise give the AVX copy of a shared function to a CPU without AVX.
set -euo pipefail
for object in "${1:?usage: check_symbols.sh BUILD_FOLDER}"/csrc/CMakeFiles/kernels.dir/isa/*.o; do
  [ "$(basename "$object")" != dispatch.cpp.o ] || continue
  exported=$(nm --defined-only --extern-only --format=just-symbols "$object")
  echo "$(basename "$object") exports: $exported"
  [ "$exported" = "fnn_$(basename "$object" .cpp.o)" ]
done
