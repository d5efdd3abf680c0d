// Small tools for the kernels.
//
// The kernel headers are compiled once for each instruction set. They keep everything in an
// anonymous namespace and use no standard templates, or the linker could hand the AVX copy of a
// shared function to a CPU without AVX.
#pragma once

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fastnn.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define FNN_INLINE __forceinline
#define FNN_NOINLINE __declspec(noinline)
#define FNN_UNROLL
#define FNN_RARELY(condition) (condition)
#else
#define FNN_INLINE inline __attribute__((always_inline))
#define FNN_NOINLINE __attribute__((noinline))
#define FNN_UNROLL _Pragma("GCC unroll 16")
#define FNN_RARELY(condition) __builtin_expect(bool(condition), 0)
#endif

namespace {

constexpr double kInfinity = HUGE_VAL;
constexpr int64_t kCacheLine = 64;

template <class T>
constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
constexpr T greater(T a, T b) {
  return a > b ? a : b;
}
template <class T>
constexpr T clamped(T value, T low, T high) {
  return lesser(greater(value, low), high);
}
constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

#if defined(_MSC_VER) && !defined(__clang__)
FNN_INLINE int lowest_bit(uint64_t bits) {
  unsigned long place;
  _BitScanForward64(&place, bits);
  return int(place);
}
FNN_INLINE int count_bits(unsigned byte) {
  return int((byte * 0x08040201u >> 3 & 0x11111111u) * 0x11111111u >> 28);
}
FNN_INLINE void prefetch([[maybe_unused]] const void* address) {
#ifdef _M_X64
  _mm_prefetch(static_cast<const char*>(address), _MM_HINT_T0);
#endif
}
#else
FNN_INLINE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
FNN_INLINE int count_bits(unsigned byte) { return __builtin_popcount(byte); }
FNN_INLINE void prefetch(const void* address) { __builtin_prefetch(address); }
#endif

template <class T>
FNN_INLINE T read_as(const void* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
  bool holds(int64_t place) const { return (begin <= place) & (place < end); }
  bool overlaps(Range other) const { return (begin < other.end) & (other.begin < end); }
};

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

template <class T>
FNN_INLINE const T* row_of(const fnn_matrix& matrix, int64_t row) {
  return reinterpret_cast<const T*>(matrix.data + row * matrix.stride);
}

// The hardware follows a long row by itself once its start is on the way.
template <class T>
FNN_INLINE void prefetch_row(const fnn_matrix& matrix, int64_t row) {
  const char* start = row_of<char>(matrix, row);
  const int64_t bytes = lesser<int64_t>(matrix.width * sizeof(T), 16 * kCacheLine);
  for (int64_t offset = 0; offset < bytes; offset += kCacheLine) prefetch(start + offset);
  prefetch(start + bytes - 1);
}

// Calls `action` with a value of the matrix's element type.
template <class Action>
FNN_INLINE auto with_type(const fnn_matrix& matrix, Action action) {
  if (matrix.type == FNN_FLOAT64) return action(double());
  if (matrix.type == FNN_FLOAT32) return action(float());
  return action(uint8_t());
}

inline void read_row(const fnn_matrix& matrix, int64_t row, double* __restrict point) {
  with_type(matrix, [&](auto type) {
    const auto* values = row_of<decltype(type)>(matrix, row);
    for (int64_t j = 0, width = matrix.width; j < width; ++j) point[j] = values[j];
  });
}

// A vector of 32-bit lanes that casts to and from x86's integer vector type. That type has
// 64-bit lanes, and GCC spills a tile's accumulators over the casts between the two.
#ifdef __GNUC__
#define FNN_INT32_VECTOR(name, native) \
  typedef int32_t name __attribute__((vector_size(sizeof(native))))
#else
#define FNN_INT32_VECTOR(name, native) using name = native
#endif

// One lane, for the ends of rows and for arithmetic that must stay in order.
struct OneDouble {
  using Vec = double;
  static constexpr int kLanes = 1;
  template <class T>
  static Vec load(const T* values) {
    return *values;
  }
  static void store(double* values, Vec a) { *values = a; }
  static Vec all(double value) { return value; }
  static Vec add(Vec a, Vec b) { return a + b; }
  static Vec sub(Vec a, Vec b) { return a - b; }
  static Vec mul(Vec a, Vec b) { return a * b; }
  static Vec min(Vec a, Vec b) { return lesser(a, b); }
  static Vec max(Vec a, Vec b) { return greater(a, b); }
  static Vec abs(Vec a) { return fabs(a); }
  static Vec root(Vec a) { return sqrt(a); }
  static double sum(Vec a) { return a; }
  static unsigned at_most(Vec a, Vec b) { return a <= b; }
};

}  // namespace
