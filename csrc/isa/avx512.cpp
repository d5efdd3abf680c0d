// AVX-512 without VNNI: Intel Skylake servers.
#include "isa/avx512.hpp"

namespace {

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kHalfLevels = kHalfLevelsOfPairedBytes, kFeaturesPerCycle = 62;
  static constexpr Unsigned kUnsigned = Unsigned::kRows;
  FNN_VECTOR(Halves, uint16_t, Raw);
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return add_halves(sum, Halves(_mm512_maddubs_epi16(Raw(rows), Raw(query))));
  }
  static Halves add_pair_products(Halves halves, Vec query, Vec rows) {
    return Halves(_mm512_add_epi16(Raw(halves), _mm512_maddubs_epi16(Raw(rows), Raw(query))));
  }
  static Vec add_halves(Vec sum, Halves halves) {
    return add(sum, Vec(_mm512_madd_epi16(Raw(halves), _mm512_set1_epi16(1))));
  }
  static Halves add_pair_squares(Halves halves, Vec rows, Vec middle) {
    const Raw sizes = _mm512_abs_epi8(_mm512_sub_epi8(Raw(rows), Raw(middle)));
    return Halves(_mm512_adds_epu16(Raw(halves), _mm512_maddubs_epi16(sizes, sizes)));
  }
};

struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kHalfLevels = 32768, kFeaturesPerCycle = 33;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm512_add_epi32(Raw(sum), _mm512_madd_epi16(Raw(query), Raw(rows))));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_avx512 =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile, ManhattanTile>("avx512");
