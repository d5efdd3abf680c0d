// The traits that AVX-512 has with or without VNNI.
#pragma once

// GCC 12 warns of the deliberately undefined vectors in its own header.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "../kernels.hpp"

namespace {

struct Doubles {
  using Vec = __m512d;
  static constexpr int kLanes = 8;
  static Vec load(const double* values) { return _mm512_loadu_pd(values); }
  static Vec load(const float* values) { return _mm512_cvtps_pd(_mm256_loadu_ps(values)); }
  static Vec load(const uint8_t* values) {
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read_as<int64_t>(values))));
  }
  static void store(double* values, Vec a) { _mm512_storeu_pd(values, a); }
  static Vec all(double value) { return _mm512_set1_pd(value); }
  static Vec add(Vec a, Vec b) { return _mm512_add_pd(a, b); }
  static Vec sub(Vec a, Vec b) { return _mm512_sub_pd(a, b); }
  static Vec mul(Vec a, Vec b) { return _mm512_mul_pd(a, b); }
  static Vec min(Vec a, Vec b) { return _mm512_min_pd(a, b); }
  static Vec max(Vec a, Vec b) { return _mm512_max_pd(a, b); }
  static Vec abs(Vec a) { return _mm512_abs_pd(a); }
  static Vec root(Vec a) { return _mm512_sqrt_pd(a); }
  static double sum(Vec a) { return _mm512_reduce_add_pd(a); }
  static unsigned at_most(Vec a, Vec b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
};

struct FloatTile {
  using Element = float;
  using Vec = __m512;
  static constexpr int kLanes = 16, kQueries = 6, kVectors = 4, kFeaturesACycle = 16;
  static constexpr bool kUnsignedQueries = false;
  static Vec load(const void* words) { return _mm512_loadu_ps(words); }
  static void store(float* scores, Vec a) { _mm512_storeu_ps(scores, a); }
  static Vec broadcast(const void* word) { return _mm512_set1_ps(read_as<float>(word)); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return _mm512_fmadd_ps(query, rows, sum);
  }
  static Vec max(Vec a, Vec b) { return _mm512_max_ps(a, b); }
  static unsigned above(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
};

struct IntegerTile {
  using Raw = __m512i;
  FNN_INT32_VECTOR(Vec, Raw);
  static constexpr int kLanes = 16, kQueries = 6, kVectors = 4;
  static Vec load(const void* words) { return Vec(_mm512_loadu_si512(words)); }
  static void store(int32_t* scores, Vec a) { _mm512_storeu_si512(scores, Raw(a)); }
  static Vec broadcast(const void* word) { return Vec(_mm512_set1_epi32(read_as<int32_t>(word))); }
  static Vec max(Vec a, Vec b) { return Vec(_mm512_max_epi32(Raw(a), Raw(b))); }
  static unsigned above(Vec a, Vec b) { return _mm512_cmpgt_epi32_mask(Raw(a), Raw(b)); }
};

}  // namespace
