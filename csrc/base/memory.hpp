// Allocation that reports failure rather than throws.
#pragma once

#include <stdlib.h>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "base/support.hpp"

namespace {

// A base for classes whose `new` returns null when memory runs out.
struct Allocated {
  static void* operator new(size_t bytes) noexcept { return malloc(bytes); }
  static void operator delete(void* memory) noexcept { free(memory); }
};

// An uninitialised array on a cache line boundary; null if memory ran out.
template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count) { allocate(count); }
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { free(memory_); }
  operator T*() const { return items_; }

  bool allocate(int64_t count) {
    constexpr size_t kHugePage = 2 << 20;
    release();
    const size_t bytes = size_t(count) * sizeof(T);
    const size_t alignment = bytes >= kHugePage / 2 ? kHugePage : kCacheLine;
    const size_t rounded = (bytes + alignment - 1) / alignment * alignment;
    memory_ = malloc(rounded + alignment);
    if (!memory_) return false;
    char* start = static_cast<char*>(memory_);
    start += (alignment - reinterpret_cast<uintptr_t>(start) % alignment) % alignment;
#ifdef MADV_HUGEPAGE
    // Faulting small pages in would cost more than filling them.
    if (alignment == kHugePage) madvise(start, rounded, MADV_HUGEPAGE);
#endif
    items_ = reinterpret_cast<T*>(start);
    return true;
  }

  void release() {
    free(memory_);
    memory_ = items_ = nullptr;
  }

 private:
  void* memory_ = nullptr;
  T* items_ = nullptr;
};

}  // namespace
