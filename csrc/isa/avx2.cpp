// AVX2 with FMA: Intel from Haswell, AMD from Zen.
#include "isa/avx2.hpp"

namespace {

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kHalfLevels = kHalfLevelsOfPairedBytes, kFeaturesPerCycle = 48;
  static constexpr Unsigned kUnsigned = Unsigned::kRows;
  FNN_VECTOR(Halves, uint16_t, Raw);
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return add_halves(sum, Halves(_mm256_maddubs_epi16(Raw(rows), Raw(query))));
  }
  static Halves add_pair_products(Halves halves, Vec query, Vec rows) {
    return Halves(_mm256_add_epi16(Raw(halves), _mm256_maddubs_epi16(Raw(rows), Raw(query))));
  }
  static Vec add_halves(Vec sum, Halves halves) {
    return add(sum, Vec(_mm256_madd_epi16(Raw(halves), _mm256_set1_epi16(1))));
  }
  static Halves add_pair_squares(Halves halves, Vec rows, Vec middle) {
    const Raw sizes = _mm256_abs_epi8(_mm256_sub_epi8(Raw(rows), Raw(middle)));
    return Halves(_mm256_adds_epu16(Raw(halves), _mm256_maddubs_epi16(sizes, sizes)));
  }
};

struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kHalfLevels = 32768, kFeaturesPerCycle = 27;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm256_add_epi32(Raw(sum), _mm256_madd_epi16(Raw(query), Raw(rows))));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_avx2 =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile, ManhattanTile>("avx2");
