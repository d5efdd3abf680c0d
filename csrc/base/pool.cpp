#include "pool.h"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <memory>
#include <mutex>
#include <new>
#include <thread>

#include "clock.h"

#ifdef _WIN32
#include <process.h>
#include <windows.h>
#else
#include <pthread.h>
#include <sys/resource.h>
#endif

namespace {

// Some systems give a thread only 128 or 512 KiB unless asked.
constexpr unsigned kStackBytes = 2 << 20;

// Workers poll briefly before they sleep, so that they stay awake between consecutive loops.
const double seconds_of_polling = [] {
  const char* policy = std::getenv("OMP_WAIT_POLICY");
  return policy && (*policy == 'p' || *policy == 'P') ? 0 : 0.0003;  // "passive"
}();

// Where one thread waits for a condition on sequentially consistent atomics. Either the waiter sees
// the change, or whoever made it then sees `asleep_`.
class Waiter {
 public:
  template <class Condition>
  void wait(Condition ready, bool yielding) {
    for (const double end = fnn_seconds() + seconds_of_polling; fnn_seconds() < end;) {
      if (ready()) return;
      if (yielding) std::this_thread::yield();
    }
    std::unique_lock<std::mutex> lock(mutex_);
    for (asleep_ = true; !ready(); asleep_ = true) woken_.wait(lock);
    asleep_ = false;
  }

  void wake() {
    if (!asleep_.exchange(false)) return;
    // Once the lock can be had, the waiter has either gone to sleep or seen the change.
    mutex_.lock();
    mutex_.unlock();
    woken_.notify_one();
  }

 private:
  std::atomic<bool> asleep_{false};
  std::mutex mutex_;
  std::condition_variable woken_;
};

// The workers that serve one caller at a time. They last as long as the process.
class Team {
 public:
  Team* next = nullptr;
  std::atomic<bool> taken{true};

  void run(void (*work)(void*), void* shared, int helpers) {
    work_ = work, shared_ = shared;
    counts_ = uint32_t(helpers) * kVacancy;
    Worker** worker = &workers_;
    for (int i = 0; i < helpers && (*worker || (*worker = start_worker())); ++i) {
      (*worker)->waiter.wake();
      worker = &(*worker)->next;
    }
    work(shared);
    close();
    // The caller does not yield: that could hand another process a whole time slice.
    caller_.wait([&] { return counts_ == 0; }, false);
  }

 private:
  struct Worker {
    Team* team;
    Worker* next = nullptr;
    Waiter waiter{};
  };

  // The high 16 bits of `counts_` count the places open to workers (vacancies), and the low 16
  // count the running workers. So one atomic update both takes a place and makes the caller wait.
  // `work_` and `shared_` change only while it is 0.
  static constexpr uint32_t kVacancy = 1 << 16;
  std::atomic<uint32_t> counts_{0};
  void (*work_)(void*) = nullptr;
  void* shared_ = nullptr;
  Worker* workers_ = nullptr;
  Waiter caller_;

  void close() { counts_ &= kVacancy - 1; }

  [[noreturn]] void serve(Waiter& waiter) {
    for (;;) {
      waiter.wait([&] { return counts_ >= kVacancy; }, true);
      uint32_t seen = counts_;
      if (seen < kVacancy || !counts_.compare_exchange_weak(seen, seen - kVacancy + 1)) continue;
      work_(shared_);
      close();
      if (--counts_ == 0) caller_.wake();
    }
  }

  // Null if the system refuses.
  Worker* start_worker() {
    std::unique_ptr<Worker> worker(new (std::nothrow) Worker{this});
    return worker && start_thread(worker.get()) ? worker.release() : nullptr;
  }

#ifdef _WIN32
  static unsigned __stdcall enter(void* worker) {
    static_cast<Worker*>(worker)->team->serve(static_cast<Worker*>(worker)->waiter);
  }

  static bool start_thread(Worker* worker) {
    const uintptr_t thread =
        _beginthreadex(nullptr, kStackBytes, enter, worker, STACK_SIZE_PARAM_IS_A_RESERVATION, 0);
    if (thread) CloseHandle(reinterpret_cast<HANDLE>(thread));
    return thread != 0;
  }
#else
  static void* enter(void* worker) {
    static_cast<Worker*>(worker)->team->serve(static_cast<Worker*>(worker)->waiter);
  }

  static bool start_thread(Worker* worker) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, kStackBytes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    const bool started = pthread_create(&thread, &attributes, enter, worker) == 0;
    pthread_attr_destroy(&attributes);
    return started;
  }
#endif
};

// A linked list, which grows to the largest number of simultaneous callers.
std::atomic<Team*> teams{nullptr};

#ifndef _WIN32
// A child has none of the workers, and their locks may be held, so it starts afresh.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { teams = nullptr; });
#endif

Team* take_team() {
  for (Team* team = teams; team; team = team->next) {
    if (!team->taken.exchange(true)) return team;
  }
  Team* team = new (std::nothrow) Team;
  while (team && !teams.compare_exchange_weak(team->next, team)) {
  }
  return team;
}

}  // namespace

void fnn_run_in_pool(void (*work)(void*), void* shared, int helpers) {
  Team* team = take_team();
  if (!team) return work(shared);
  team->run(work, shared, helpers);
  team->taken = false;
}

#ifdef _WIN32
bool fnn_can_start_threads(int) { return true; }  // Windows has no such limits by default
#else
bool fnn_can_start_threads(int count) {
  // Under a memory limit a trial proves nothing: a later allocation may use up the stacks' space.
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit cap;
    if (getrlimit(resource, &cap) == 0 && cap.rlim_cur != RLIM_INFINITY) return false;
  }
  // Twice as many are tried, since a thread counts against a limit for a moment after its join.
  const int wanted = 2 * count;
  const std::unique_ptr<pthread_t[]> threads(new (std::nothrow) pthread_t[wanted]);
  std::mutex gate;
  const auto pass_gate = [](void* mutex) -> void* {
    const std::lock_guard<std::mutex> lock(*static_cast<std::mutex*>(mutex));
    return nullptr;
  };
  int started = 0;
  gate.lock();
  while (threads && started < wanted && !pthread_create(&threads[started], 0, pass_gate, &gate)) {
    ++started;
  }
  gate.unlock();
  for (int i = 0; i < started; ++i) pthread_join(threads[i], nullptr);
  return started == wanted;
}
#endif
