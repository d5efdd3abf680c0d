// Plain C++ for any CPU, in short loops that compilers turn into whatever vectors they have.
#include "isa/kernels.hpp"

namespace {

struct FloatTile {
  using Element = float;
  using Word = uint32_t;
  static constexpr int kLanes = 4, kQueries = 3, kVectors = 4, kFeaturesPerCycle = 6;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
#ifdef __GNUC__
  typedef float Vec __attribute__((vector_size(4 * kLanes)));
  static Vec multiply_add(Vec sum, Vec query, Vec rows) { return sum + query * rows; }
#else
  struct Vec {
    float lanes[kLanes];
    float& operator[](int lane) { return lanes[lane]; }
  };
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    for (int lane = 0; lane < kLanes; ++lane) sum[lane] += query[lane] * rows[lane];
    return sum;
  }
#endif
  static Vec load(const void* words) { return read_as<Vec>(words); }
  static void store(float* scores, Vec a) { memcpy(scores, &a, sizeof a); }
  static Vec all(float score) { return Vec{score, score, score, score}; }
  static Vec broadcast(const void* word) { return all(read_as<float>(word)); }
  static Vec max(Vec a, Vec b) {
    for (int lane = 0; lane < kLanes; ++lane) a[lane] = greater<float>(a[lane], b[lane]);
    return a;
  }
  static unsigned above(Vec a, Vec b) {
    unsigned bits = 0;
    for (int lane = 0; lane < kLanes; ++lane) bits |= unsigned(a[lane] > b[lane]) << lane;
    return bits;
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_portable =
    kernels_of<OneDouble, NoTile, NoTile, FloatTile, NoTile>("portable");
