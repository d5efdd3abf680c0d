// OpenMP runs the tasks, except in four cases, which go to the pool:
//   - The build has no OpenMP.
//   - This is a forked child. The runtime may still count on workers that exist only in the parent.
//   - A thread might fail to start, and an OpenMP runtime would then end the process.
//   - A worker was late a moment ago. A parallel region cannot end until every worker has passed
//     through it, so on a busy machine each one costs a time slice, however little work it holds.
#include "threads.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "clock.h"
#include "float_mode.h"
#include "pool.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __linux__
#include <sched.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif

namespace {

constexpr double kSecondsBetweenChecks = 0.05;
thread_local double parallel_seconds = 0;

struct Loop {
  bool (*task)(void*, int64_t);
  void* context;
  int64_t count;
  fnn_watch* watch;
  std::atomic<int64_t> next{0};
};

void take_tasks(void* shared) {
  Loop& loop = *static_cast<Loop*>(shared);
  const fnn_float_mode mode = fnn_enter_default_float_mode();
  for (int64_t number; (number = loop.next++) < loop.count && !fnn_should_stop(loop.watch);) {
    if (!loop.task(loop.context, number)) {
      // Do not overwrite an interruption, since Python holds an exception for it.
      fnn_outcome expected = FNN_COMPLETE;
      loop.watch->outcome.compare_exchange_strong(expected, FNN_OUT_OF_MEMORY);
    }
  }
  fnn_restore_float_mode(mode);
}

#ifdef _OPENMP

// Longer than waking a worker on an idle core, but shorter than another process's time slice.
constexpr double kSecondsLate = 0.0007;
constexpr double kSecondsPerThreadStart = 0.0001;
// Long enough that the time slices lost by each new try of OpenMP come to under 1%.
constexpr double kSecondsBeforeRetry = 2;

// A fork handler cannot see a fork that happened before this module was loaded, but Linux records
// it: the ninth field of /proc/self/stat has the flag PF_FORKNOEXEC until the process calls exec.
bool was_forked_before_loading() {
  constexpr unsigned kForkedWithoutExec = 0x40;
  char line[256] = "";
  if (FILE* file = std::fopen("/proc/self/stat", "r")) {
    line[std::fread(line, 1, sizeof line - 1, file)] = 0;
    std::fclose(file);
  }
  const char* after_name = std::strrchr(line, ')');
  unsigned flags = 0;
  if (after_name) std::sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags);
  return flags & kForkedWithoutExec;
}

std::atomic<double> avoid_openmp_until{0};
bool is_forked_child = was_forked_before_loading();
// The runtime keeps the workers of each calling thread's last team, and no more.
thread_local int last_team_size = 1;

#ifndef _WIN32
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { is_forked_child = true; });
#endif

// OMP_PROC_BIND ties the caller to one core, and the pool's workers would inherit that.
bool threads_are_bound() {
#if _OPENMP >= 201307
  return omp_get_proc_bind() != omp_proc_bind_false;
#else
  return false;
#endif
}

void raise_to(std::atomic<double>& latest, double time) {
  for (double seen = latest; seen < time && !latest.compare_exchange_weak(seen, time);) {
  }
}

// Returns false, with nothing run, if the pool should run the loop.
bool run_with_openmp(Loop& loop, int threads) {
  if (is_forked_child || fnn_seconds() < avoid_openmp_until) return false;
  const int new_threads = std::max(threads - last_team_size, 0);
  if (new_threads && !fnn_can_start_threads(new_threads)) {
    avoid_openmp_until = fnn_seconds() + kSecondsBeforeRetry;
    return false;
  }
  last_team_size = threads;

  const double start = fnn_seconds();
  std::atomic<double> last_arrival{start}, last_finish{start};
#pragma omp parallel num_threads(threads)
  {
    raise_to(last_arrival, fnn_seconds());
    take_tasks(&loop);
    raise_to(last_finish, fnn_seconds());
  }
  const double end = fnn_seconds(), delay = (last_arrival - start) + (end - last_finish);
  if (delay > kSecondsLate + new_threads * kSecondsPerThreadStart && !threads_are_bound()) {
    avoid_openmp_until = end + kSecondsBeforeRetry;
  }
  return true;
}

int processor_count() { return omp_get_num_procs(); }

#else

bool run_with_openmp(Loop&, int) { return false; }

int processor_count() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  static const int count = std::max(int(std::thread::hardware_concurrency()), 1);
  return count;
}

const int initial_limit = [] {
  const char* text = std::getenv("OMP_NUM_THREADS");
  const int limit = text ? std::atoi(text) : 0;
  return limit > 0 ? limit : processor_count();
}();
thread_local int chosen_limit = 0;

#endif

}  // namespace

fnn_outcome fnn_run(bool (*task)(void*, int64_t), void* context, int64_t count, int threads,
                    fnn_watch* watch, bool (*interrupted)()) {
  watch->outcome.store(FNN_COMPLETE, std::memory_order_relaxed);
  watch->interrupted = interrupted;
  watch->caller = std::this_thread::get_id();
  const double start = fnn_seconds();
  watch->next_check = start + kSecondsBetweenChecks;
#if defined(_OPENMP) && _OPENMP >= 200805
  if (threads > 1) threads = std::min(threads, omp_get_thread_limit());
#endif
  Loop loop{task, context, count, watch};
  if (threads <= 1 || count <= 1) {
    take_tasks(&loop);
    return watch->outcome;
  }
  if (!run_with_openmp(loop, threads)) {
    fnn_run_in_pool(take_tasks, &loop, int(std::min<int64_t>(threads, count)) - 1);
  }
  parallel_seconds += fnn_seconds() - start;
  return watch->outcome;
}

double fnn_parallel_seconds() { return parallel_seconds; }

bool fnn_should_stop(void* context) {
  fnn_watch& watch = *static_cast<fnn_watch*>(context);
  if (watch.outcome != FNN_COMPLETE) return true;
  if (std::this_thread::get_id() != watch.caller || fnn_seconds() < watch.next_check) return false;
  if (watch.interrupted()) watch.outcome = FNN_INTERRUPTED;
  watch.next_check = fnn_seconds() + kSecondsBetweenChecks;
  return watch.outcome != FNN_COMPLETE;
}

int fnn_max_threads() { return std::min(fnn_thread_limit(), processor_count()); }

#ifdef _OPENMP
bool fnn_has_openmp() { return true; }
int fnn_thread_limit() { return omp_get_max_threads(); }
void fnn_set_thread_limit(int limit) { omp_set_num_threads(limit); }
#else
bool fnn_has_openmp() { return false; }
int fnn_thread_limit() { return chosen_limit ? chosen_limit : initial_limit; }
void fnn_set_thread_limit(int limit) { chosen_limit = std::max(limit, 1); }
#endif

void fnn_release_workers() {
  // Only in GCC's runtime does a pause end the workers and keep the limits.
#if defined(_OPENMP) && defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 9
  if (is_forked_child) return;
  omp_pause_resource_all(omp_pause_soft);
  last_team_size = 1;
#endif
}

// threadpoolctl tells this module from others of the same file name by an exported symbol.
#ifdef _WIN32
extern "C" __declspec(dllexport) void fnn_marker() {}
#else
extern "C" __attribute__((visibility("default"))) void fnn_marker() {}
#endif
