// NEON with the dot-product extension: Apple's chips, Neoverse, and Cortex from A55 and A75.
// The speeds, here and in neon.hpp, are llvm-mca's for Neoverse N1 (tools/tile_costs.py).
#include "isa/neon.hpp"

namespace {

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kQueries = 6, kHalfLevels = 128, kFeaturesPerCycle = 26;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(query), vreinterpretq_s8_s32(rows));
  }
};

struct ManhattanTile : ComplementedTile {
  static constexpr int kFeaturesPerCycle = 14;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    const uint32x4_t lanes = vreinterpretq_u32_s32(sum);
    return vreinterpretq_s32_u32(vdotq_u32(lanes, differences(query, rows), vdupq_n_u8(1)));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_neon_dotprod =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile, ManhattanTile>("neon_dotprod");
