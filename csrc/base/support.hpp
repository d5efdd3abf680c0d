// Small tools for the kernels.
//
// The kernel headers are compiled once for each instruction set. They keep everything in an
// anonymous namespace and use no standard templates, or the linker could hand the AVX copy of a
// shared function to a CPU without AVX.
#pragma once

#include <float.h>
#include <math.h>
#include <string.h>

#include "fastnn.h"

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#define FNN_INLINE __forceinline
#define FNN_INLINE_LAMBDA
#define FNN_NOINLINE __declspec(noinline)
#define FNN_UNROLL
#define FNN_VECTORISE
#define FNN_RARELY(condition) (condition)
#else
#define FNN_INLINE inline __attribute__((always_inline))
#define FNN_INLINE_LAMBDA __attribute__((always_inline))
#define FNN_NOINLINE __attribute__((noinline))
#define FNN_UNROLL _Pragma("GCC unroll 16")
// GCC unrolls a short loop before it looks for vectors, and then finds none.
#define FNN_VECTORISE _Pragma("GCC unroll 1")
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
constexpr int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }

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

FNN_INLINE int count_all_bits(uint64_t bits) {
#if defined(_MSC_VER) && !defined(__clang__)
  int count = 0;
  for (; bits; bits >>= 8) count += count_bits(uint8_t(bits));
  return count;
#else
  return __builtin_popcountll(bits);
#endif
}

template <class T>
FNN_INLINE T read_as(const void* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

// Prefetches only the start of a long range. The hardware prefetcher fetches the rest.
FNN_INLINE void prefetch_bytes(const void* address, int64_t count) {
  const char* start = static_cast<const char*>(address);
  const int64_t bytes = lesser(count, 16 * kCacheLine);
  for (int64_t offset = 0; offset < bytes; offset += kCacheLine) prefetch(start + offset);
  prefetch(start + bytes - 1);
}

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
  bool holds(int64_t place) const { return (begin <= place) & (place < end); }
  bool overlaps(Range other) const { return (begin < other.end) & (other.begin < end); }
};

// A vector of narrower lanes that casts to and from x86's integer vector type. That type has
// 64-bit lanes, and GCC spills a tile's accumulators over the casts between the two.
#ifdef __GNUC__
#define FNN_VECTOR(name, lane, native) \
  typedef lane name __attribute__((vector_size(sizeof(native))))
#else
#define FNN_VECTOR(name, lane, native) using name = native
#endif

}  // namespace
