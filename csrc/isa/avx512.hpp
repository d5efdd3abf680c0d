// The traits that AVX-512 has with or without VNNI.
#pragma once

// GCC 12 warns of the deliberately undefined vectors in its own header.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

#include "isa/kernels.hpp"

namespace {

// GCC 12 fuses a comparison with the widening of its mask, and if it then spills the result, stores
// only the mask's own bytes, so that the rest are stale. The empty statement keeps the two apart.
template <class Mask>
FNN_INLINE unsigned widened(Mask mask) {
#if defined(__GNUC__) && !defined(__clang__) && defined(__AVX512F__)
  asm("" : "+k"(mask));
#endif
  return mask;
}

struct Doubles {
  using Vec = __m512d;
  static constexpr int kLanes = 8;
  static Vec load(const double* values) { return _mm512_loadu_pd(values); }
  static Vec load(const float* values) { return _mm512_cvtps_pd(_mm256_loadu_ps(values)); }
  static Vec load(const uint8_t* values) {
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(read_as<int64_t>(values))));
  }
  static void load_two_columns(const double* const* rows, int64_t j, Vec& first, Vec& second) {
    const auto four_rows = [&](int low) {
      Vec pairs = _mm512_castpd128_pd512(_mm_loadu_pd(rows[low] + j));
      pairs = _mm512_insertf64x2(pairs, _mm_loadu_pd(rows[low + 2] + j), 1);
      pairs = _mm512_insertf64x2(pairs, _mm_loadu_pd(rows[low + 4] + j), 2);
      return _mm512_insertf64x2(pairs, _mm_loadu_pd(rows[low + 6] + j), 3);
    };
    const Vec even = four_rows(0), odd = four_rows(1);
    first = _mm512_unpacklo_pd(even, odd), second = _mm512_unpackhi_pd(even, odd);
  }
  static void store(double* values, Vec a) { _mm512_storeu_pd(values, a); }
  static Vec all(double value) { return _mm512_set1_pd(value); }
  static Vec add(Vec a, Vec b) { return _mm512_add_pd(a, b); }
  static Vec sub(Vec a, Vec b) { return _mm512_sub_pd(a, b); }
  static Vec mul(Vec a, Vec b) { return _mm512_mul_pd(a, b); }
  static Vec min(Vec a, Vec b) { return _mm512_min_pd(a, b); }
  static Vec max(Vec a, Vec b) { return _mm512_max_pd(a, b); }
  static Vec positive_part(Vec a) {
    return _mm512_max_pd(a, all(0));
  }  // the second if either is NaN
  static Vec one_if_unequal(Vec a, Vec b) {
    return _mm512_maskz_mov_pd(_mm512_cmp_pd_mask(a, b, _CMP_NEQ_OQ), all(1));
  }
  static Vec abs(Vec a) { return _mm512_abs_pd(a); }
  static Vec root(Vec a) { return _mm512_sqrt_pd(a); }
  static double sum(Vec a) { return _mm512_reduce_add_pd(a); }
  static unsigned at_most(Vec a, Vec b) { return widened(_mm512_cmp_pd_mask(a, b, _CMP_LE_OQ)); }
};

struct FloatTile {
  using Element = float;
  using Word = uint32_t;
  using Vec = __m512;
  static constexpr int kLanes = 16, kQueries = 6, kVectors = 4, kFeaturesPerCycle = 22;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec load(const void* words) { return _mm512_loadu_ps(words); }
  static void store(float* scores, Vec a) { _mm512_storeu_ps(scores, a); }
  static Vec all(float score) { return _mm512_set1_ps(score); }
  static Vec broadcast(const void* word) { return all(read_as<float>(word)); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return _mm512_fmadd_ps(query, rows, sum);
  }
  static Vec max(Vec a, Vec b) { return _mm512_max_ps(a, b); }
  static unsigned above(Vec a, Vec b) { return widened(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ)); }
};

struct IntegerTile {
  using Word = uint32_t;
  using Raw = __m512i;
  FNN_VECTOR(Vec, int32_t, Raw);
  static constexpr int kLanes = 16, kQueries = 6, kVectors = 4;
  static Vec load(const void* words) { return Vec(_mm512_loadu_si512(words)); }
  static void store(int32_t* scores, Vec a) { _mm512_storeu_si512(scores, Raw(a)); }
  static Vec all(int32_t score) { return Vec(_mm512_set1_epi32(score)); }
  static Vec broadcast(const void* word) { return all(read_as<int32_t>(word)); }
  static Vec add(Vec a, Vec b) { return Vec(_mm512_add_epi32(Raw(a), Raw(b))); }
  static Vec max(Vec a, Vec b) { return Vec(_mm512_max_epi32(Raw(a), Raw(b))); }
  static unsigned above(Vec a, Vec b) { return widened(_mm512_cmpgt_epi32_mask(Raw(a), Raw(b))); }
};

// Eight bytes are summed in each 64-bit lane, which holds the score in its low half and 0 above.
struct ManhattanTile : IntegerTile {
  using Element = int8_t;
  using Word = uint64_t;
  static constexpr int kLanes = 8, kHalfLevels = 128, kFeaturesPerCycle = 56;
  static constexpr Unsigned kUnsigned = Unsigned::kBoth;
  static void store(int32_t* scores, Vec a) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(scores), _mm512_cvtepi64_epi32(Raw(a)));
  }
  static Vec broadcast(const void* word) { return Vec(_mm512_set1_epi64(read_as<int64_t>(word))); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm512_sub_epi32(Raw(sum), _mm512_sad_epu8(Raw(query), Raw(rows))));
  }
  static unsigned above(Vec a, Vec b) {
    return _pext_u32(widened(_mm512_cmpgt_epi32_mask(Raw(a), Raw(b))), 0x5555);
  }
};

}  // namespace
