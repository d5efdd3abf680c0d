// Stands in for isa/dispatch.cpp.
#include "fastnn.h"

extern "C" const fnn_kernels fnn_avx512_vnni, fnn_avx512, fnn_avx_vnni;

const fnn_kernels* fnn_supported(int rank) {
  const fnn_kernels* const sets[] = {&fnn_avx512_vnni, &fnn_avx512, &fnn_avx_vnni};
  return rank < 3 ? sets[rank] : nullptr;
}
