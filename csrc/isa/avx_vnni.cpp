// AVX2 with VNNI: Intel from Alder Lake, AMD from Zen 5.
// The speeds are a little under llvm-mca's for Alder Lake (tools/tile_costs.py).
#include "isa/avx2.hpp"

namespace {

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kHalfLevels = 128, kFeaturesPerCycle = 60;
  static constexpr Unsigned kUnsigned = Unsigned::kQueries;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm256_dpbusd_avx_epi32(Raw(sum), Raw(query), Raw(rows)));
  }
};

struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kHalfLevels = 32768, kFeaturesPerCycle = 30;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm256_dpwssd_avx_epi32(Raw(sum), Raw(query), Raw(rows)));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_avx_vnni =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile, ManhattanTile>("avx_vnni");
