// The clock and the OpenMP runtime.
#include <chrono>

#include "fastnn.h"

#ifdef _OPENMP
#include <omp.h>

bool fnn_has_openmp() { return true; }
int fnn_max_threads() {
  // The count of processors follows the affinity mask as it is now.
  const int limit = omp_get_max_threads(), processors = omp_get_num_procs();
  return limit < processors ? limit : processors;
}
#else
bool fnn_has_openmp() { return false; }
int fnn_max_threads() { return 1; }
#endif

void fnn_release_workers() {
  // Only GCC's runtime needs this: LLVM's restarts itself in the child, and Windows cannot fork.
#if defined(_OPENMP) && defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 9
  omp_pause_resource_all(omp_pause_soft);
#endif
}

double fnn_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}
