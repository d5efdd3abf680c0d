// The traits that AVX2 has with or without VNNI.
#pragma once

#include <immintrin.h>

#include "isa/kernels.hpp"

namespace {

struct Doubles {
  using Vec = __m256d;
  static constexpr int kLanes = 4;
  static Vec load(const double* values) { return _mm256_loadu_pd(values); }
  static Vec load(const float* values) { return _mm256_cvtps_pd(_mm_loadu_ps(values)); }
  static Vec load(const uint8_t* values) {
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(read_as<int32_t>(values))));
  }
  static void load_two_columns(const double* const* rows, int64_t j, Vec& first, Vec& second) {
    const auto two_rows = [&](int low, int high) {
      return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(rows[low] + j)),
                                  _mm_loadu_pd(rows[high] + j), 1);
    };
    const Vec even = two_rows(0, 2), odd = two_rows(1, 3);
    first = _mm256_unpacklo_pd(even, odd), second = _mm256_unpackhi_pd(even, odd);
  }
  static void store(double* values, Vec a) { _mm256_storeu_pd(values, a); }
  static Vec all(double value) { return _mm256_set1_pd(value); }
  static Vec add(Vec a, Vec b) { return _mm256_add_pd(a, b); }
  static Vec sub(Vec a, Vec b) { return _mm256_sub_pd(a, b); }
  static Vec mul(Vec a, Vec b) { return _mm256_mul_pd(a, b); }
  static Vec min(Vec a, Vec b) { return _mm256_min_pd(a, b); }
  static Vec max(Vec a, Vec b) { return _mm256_max_pd(a, b); }
  // The instruction gives its second operand if either is NaN.
  static Vec positive_part(Vec a) { return _mm256_max_pd(a, all(0)); }
  static Vec one_if_unequal(Vec a, Vec b) {
    return _mm256_and_pd(_mm256_cmp_pd(a, b, _CMP_NEQ_OQ), all(1));
  }
  static Vec abs(Vec a) { return _mm256_andnot_pd(all(-0.0), a); }
  static Vec root(Vec a) { return _mm256_sqrt_pd(a); }
  static double sum(Vec a) {
    const __m128d halves = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(halves, _mm_unpackhi_pd(halves, halves)));
  }
  static unsigned at_most(Vec a, Vec b) {
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
  }
};

struct FloatTile {
  using Element = float;
  using Word = uint32_t;
  using Vec = __m256;
  static constexpr int kLanes = 8, kQueries = 6, kVectors = 2, kFeaturesPerCycle = 15;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec load(const void* words) { return _mm256_loadu_ps(static_cast<const float*>(words)); }
  static void store(float* scores, Vec a) { _mm256_storeu_ps(scores, a); }
  static Vec all(float score) { return _mm256_set1_ps(score); }
  static Vec broadcast(const void* word) { return all(read_as<float>(word)); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return _mm256_fmadd_ps(query, rows, sum);
  }
  static Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
  static unsigned above(Vec a, Vec b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ));
  }
};

struct IntegerTile {
  using Word = uint32_t;
  using Raw = __m256i;
  FNN_VECTOR(Vec, int32_t, Raw);
  static constexpr int kLanes = 8, kQueries = 6, kVectors = 2;
  static Vec load(const void* words) {
    return Vec(_mm256_loadu_si256(static_cast<const Raw*>(words)));
  }
  static void store(int32_t* scores, Vec a) {
    _mm256_storeu_si256(reinterpret_cast<Raw*>(scores), Raw(a));
  }
  static Vec all(int32_t score) { return Vec(_mm256_set1_epi32(score)); }
  // AMD broadcasts a float in the load unit alone, but spends a vector pipe on an integer.
  static Vec broadcast(const void* word) {
    return Vec(_mm256_castps_si256(_mm256_broadcast_ss(static_cast<const float*>(word))));
  }
  static Vec add(Vec a, Vec b) { return Vec(_mm256_add_epi32(Raw(a), Raw(b))); }
  static Vec max(Vec a, Vec b) { return Vec(_mm256_max_epi32(Raw(a), Raw(b))); }
  static unsigned above(Vec a, Vec b) {
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(Raw(a), Raw(b))));
  }
};

// Eight bytes are summed in each 64-bit lane, whose low half is the score.
struct ManhattanTile : IntegerTile {
  using Element = int8_t;
  using Word = uint64_t;
  static constexpr int kLanes = 4, kVectors = 2, kHalfLevels = 128, kFeaturesPerCycle = 48;
  static constexpr Unsigned kUnsigned = Unsigned::kBoth;
  static void store(int32_t* scores, Vec a) {
    const Raw packed =
        _mm256_permutevar8x32_epi32(Raw(a), _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(scores), _mm256_castsi256_si128(packed));
  }
  static Vec broadcast(const void* word) {
    return Vec(_mm256_castpd_si256(_mm256_broadcast_sd(static_cast<const double*>(word))));
  }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm256_sub_epi32(Raw(sum), _mm256_sad_epu8(Raw(query), Raw(rows))));
  }
  static unsigned above(Vec a, Vec b) {
    const Raw lanes = _mm256_slli_epi64(_mm256_cmpgt_epi32(Raw(a), Raw(b)), 32);
    return _mm256_movemask_pd(_mm256_castsi256_pd(lanes));
  }
};

}  // namespace
