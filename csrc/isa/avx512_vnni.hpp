// The integer tiles of AVX-512 with VNNI.
#pragma once

#include "isa/avx512.hpp"

namespace {

struct Int8Tile : IntegerTile {
  using Element = int8_t;
  static constexpr int kHalfLevels = 128, kFeaturesPerCycle = 84;
  static constexpr Unsigned kUnsigned = Unsigned::kQueries;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm512_dpbusd_epi32(Raw(sum), Raw(query), Raw(rows)));
  }
};

struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kHalfLevels = 32768, kFeaturesPerCycle = 42;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    return Vec(_mm512_dpwssd_epi32(Raw(sum), Raw(query), Raw(rows)));
  }
};

}  // namespace
