// AVX2 with FMA: Intel from Haswell, AMD from Zen.
#include <immintrin.h>

#include "../kernels.hpp"

namespace {

struct Doubles {
  using Vec = __m256d;
  static constexpr int kLanes = 4;
  static Vec load(const double* values) { return _mm256_loadu_pd(values); }
  static Vec load(const float* values) { return _mm256_cvtps_pd(_mm_loadu_ps(values)); }
  static Vec load(const uint8_t* values) {
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(read_as<int32_t>(values))));
  }
  static void store(double* values, Vec a) { _mm256_storeu_pd(values, a); }
  static Vec all(double value) { return _mm256_set1_pd(value); }
  static Vec add(Vec a, Vec b) { return _mm256_add_pd(a, b); }
  static Vec sub(Vec a, Vec b) { return _mm256_sub_pd(a, b); }
  static Vec mul(Vec a, Vec b) { return _mm256_mul_pd(a, b); }
  static Vec min(Vec a, Vec b) { return _mm256_min_pd(a, b); }
  static Vec max(Vec a, Vec b) { return _mm256_max_pd(a, b); }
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
  using Vec = __m256;
  static constexpr int kLanes = 8, kQueries = 6, kVectors = 2, kFeaturesACycle = 15;
  static constexpr bool kUnsignedQueries = false;
  static Vec load(const void* words) { return _mm256_loadu_ps(static_cast<const float*>(words)); }
  static void store(float* scores, Vec a) { _mm256_storeu_ps(scores, a); }
  static Vec broadcast(const void* word) { return _mm256_set1_ps(read_as<float>(word)); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return _mm256_fmadd_ps(query, rows, sum);
  }
  static Vec max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
  static unsigned above(Vec a, Vec b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ));
  }
};

struct IntegerTile {
  using Raw = __m256i;
  FNN_INT32_VECTOR(Vec, Raw);
  static constexpr int kLanes = 8, kQueries = 4, kVectors = 2;
  static Vec load(const void* words) {
    return Vec(_mm256_loadu_si256(static_cast<const Raw*>(words)));
  }
  static void store(int32_t* scores, Vec a) {
    _mm256_storeu_si256(reinterpret_cast<Raw*>(scores), Raw(a));
  }
  static Vec broadcast(const void* word) { return Vec(_mm256_set1_epi32(read_as<int32_t>(word))); }
  static Vec max(Vec a, Vec b) { return Vec(_mm256_max_epi32(Raw(a), Raw(b))); }
  static unsigned above(Vec a, Vec b) {
    return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpgt_epi32(Raw(a), Raw(b))));
  }
};

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kHalfLevels = kHalfLevelsOfPairedBytes, kFeaturesACycle = 32;
  static constexpr bool kUnsignedQueries = true;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    const Raw pairs = _mm256_maddubs_epi16(Raw(query), Raw(rows));
    return Vec(_mm256_add_epi32(Raw(sum), _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
  }
};

struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kHalfLevels = 32768, kFeaturesACycle = 26;
  static constexpr bool kUnsignedQueries = false;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm256_add_epi32(Raw(sum), _mm256_madd_epi16(Raw(query), Raw(rows))));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_avx2 =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile>("avx2");
