// NEON as every AArch64 CPU has it. Cortex-A53 and A72 have no more.
// The speeds are llvm-mca's for Cortex-A72, doubled so that the float tile's is as in neon.hpp.
#include "isa/neon.hpp"

namespace {

// Two products are summed in 16 bits, which hold 2 * 127^2 but not 2 * 128^2. The even and odd
// bytes of each side are separated once for the whole tile.
struct Int8Tile : IntegerTile {
  using Element = int8_t;
#ifdef __clang__
  static constexpr int kQueries = 3;  // it interleaves the queries' steps, and four would spill
#else
  static constexpr int kQueries = 4;
#endif
  static constexpr int kHalfLevels = 127, kFeaturesPerCycle = 16;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static int8x8_t even(Vec words) { return vmovn_s16(vreinterpretq_s16_s32(words)); }
  static int8x8_t odd(Vec words) { return vshrn_n_s16(vreinterpretq_s16_s32(words), 8); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return vpadalq_s16(sum, vmlal_s8(vmull_s8(even(query), even(rows)), odd(query), odd(rows)));
  }
};

struct ManhattanTile : ComplementedTile {
  static constexpr int kFeaturesPerCycle = 20;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return vpadalq_s16(sum, vreinterpretq_s16_u16(vpaddlq_u8(differences(query, rows))));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_neon =
    kernels_of<Doubles, Int8Tile, Int16Tile, FloatTile, ManhattanTile>("neon");
