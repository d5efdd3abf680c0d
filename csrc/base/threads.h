// Runs numbered tasks on threads: OpenMP's, or those of pool.h where OpenMP is absent or would do
// harm. This is linked once, into the Python module; the kernels know nothing of threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>

enum fnn_outcome { FNN_COMPLETE, FNN_INTERRUPTED, FNN_OUT_OF_MEMORY };

// Lets the tasks of one run learn that they should stop. fnn_run fills it in.
struct fnn_watch {
  std::atomic<fnn_outcome> outcome;
  bool (*interrupted)();
  std::thread::id caller;
  double next_check;
};

// Calls task(context, 0) to task(context, count - 1), on at most `threads` threads, of which the
// caller's is one. A task returns false when memory runs out. `interrupted` is called now and then,
// on the caller's thread alone.
fnn_outcome fnn_run(bool (*task)(void*, int64_t), void* context, int64_t count, int threads,
                    fnn_watch* watch, bool (*interrupted)());

// Takes an fnn_watch. Long tasks call this now and then.
bool fnn_should_stop(void* watch);

// How long the calling thread has spent in parallel loops. Benchmarks find the serial share by it.
double fnn_parallel_seconds();

bool fnn_has_openmp();

// The lesser of the calling thread's limit and the processors that it may use now.
int fnn_max_threads();

// The limit starts as OMP_NUM_THREADS, and belongs to the calling thread.
int fnn_thread_limit();
void fnn_set_thread_limit(int limit);

// Call before a fork. It ends OpenMP's idle workers, for which another library that shares the
// runtime would wait forever in the child.
void fnn_release_workers();
