// AVX-512 without VNNI: Intel Skylake servers.
#include "avx512.hpp"

namespace {

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kHalfLevels = kHalfLevelsOfPairedBytes, kFeaturesACycle = 36;
  static constexpr bool kUnsignedQueries = true;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    const Raw pairs = _mm512_maddubs_epi16(Raw(query), Raw(rows));
    return Vec(_mm512_add_epi32(Raw(sum), _mm512_madd_epi16(pairs, _mm512_set1_epi16(1))));
  }
};

struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kHalfLevels = 32768, kFeaturesACycle = 28;
  static constexpr bool kUnsignedQueries = false;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm512_add_epi32(Raw(sum), _mm512_madd_epi16(Raw(query), Raw(rows))));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_avx512 =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile>("avx512");
