// The traits that NEON has with or without the dot-product extension.
#pragma once

#include <arm_neon.h>

#include "isa/kernels.hpp"

namespace {

struct Doubles {
  using Vec = float64x2_t;
  static constexpr int kLanes = 2;
  static Vec load(const double* values) { return vld1q_f64(values); }
  static Vec load(const float* values) { return vcvt_f64_f32(vld1_f32(values)); }
  static Vec load(const uint8_t* values) { return vsetq_lane_f64(values[1], all(values[0]), 1); }
  static void load_two_columns(const double* const* rows, int64_t j, Vec& first, Vec& second) {
    const Vec one = load(rows[0] + j), other = load(rows[1] + j);
    first = vzip1q_f64(one, other), second = vzip2q_f64(one, other);
  }
  static void store(double* values, Vec a) { vst1q_f64(values, a); }
  static Vec all(double value) { return vdupq_n_f64(value); }
  static Vec add(Vec a, Vec b) { return vaddq_f64(a, b); }
  static Vec sub(Vec a, Vec b) { return vsubq_f64(a, b); }
  static Vec mul(Vec a, Vec b) { return vmulq_f64(a, b); }
  static Vec min(Vec a, Vec b) { return vminq_f64(a, b); }
  static Vec max(Vec a, Vec b) { return vmaxq_f64(a, b); }
  static Vec positive_part(Vec a) { return vbslq_f64(vcgtzq_f64(a), a, all(0)); }
  static Vec one_if_unequal(Vec a, Vec b) { return vbslq_f64(vceqq_f64(a, b), all(0), all(1)); }
  static Vec abs(Vec a) { return vabsq_f64(a); }
  static Vec root(Vec a) { return vsqrtq_f64(a); }
  static double sum(Vec a) { return vaddvq_f64(a); }
  static unsigned at_most(Vec a, Vec b) {
    const uint64x2_t lanes = vcleq_f64(a, b);
    return unsigned((vgetq_lane_u64(lanes, 0) & 1) | (vgetq_lane_u64(lanes, 1) & 2));
  }
};

// Bytes may alias the packed words.
FNN_INLINE uint8x16_t load_bytes(const void* words) {
  return vld1q_u8(static_cast<const uint8_t*>(words));
}

FNN_INLINE unsigned bit_mask(uint32x4_t lanes) {
  const uint32_t bits[] = {1, 2, 4, 8};
  return vaddvq_u32(vandq_u32(lanes, vld1q_u32(bits)));
}

struct FloatTile {
  using Element = float;
  using Word = uint32_t;
  using Vec = float32x4_t;
  static constexpr int kLanes = 4, kQueries = 5, kVectors = 4, kFeaturesPerCycle = 8;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec load(const void* words) { return vreinterpretq_f32_u8(load_bytes(words)); }
  static void store(float* scores, Vec a) { vst1q_f32(scores, a); }
  static Vec all(float score) { return vdupq_n_f32(score); }
  static Vec broadcast(const void* word) { return all(read_as<float>(word)); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) { return vfmaq_f32(sum, query, rows); }
  static Vec max(Vec a, Vec b) { return vmaxq_f32(a, b); }
  static unsigned above(Vec a, Vec b) { return bit_mask(vcgtq_f32(a, b)); }
};

struct IntegerTile {
  using Word = uint32_t;
  using Vec = int32x4_t;
  static constexpr int kLanes = 4, kVectors = 4;
  static Vec load(const void* words) { return vreinterpretq_s32_u8(load_bytes(words)); }
  static void store(int32_t* scores, Vec a) { vst1q_s32(scores, a); }
  static Vec all(int32_t score) { return vdupq_n_s32(score); }
  static Vec broadcast(const void* word) { return all(read_as<int32_t>(word)); }
  static Vec add(Vec a, Vec b) {
    return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
  }
  static Vec max(Vec a, Vec b) { return vmaxq_s32(a, b); }
  static unsigned above(Vec a, Vec b) { return bit_mask(vcgtq_s32(a, b)); }
};

// The rows are split into their two features once for all the tile's queries. Only the query's
// first word is read, so it must be a broadcast.
struct Int16Tile : IntegerTile {
  using Element = int16_t;
  static constexpr int kQueries = 5, kHalfLevels = 32768, kFeaturesPerCycle = 4;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  static Vec multiply_add(Vec sum, Vec query, Vec rows) {
    const int16x4_t features = vget_low_s16(vreinterpretq_s16_s32(query));
    sum = vmlal_lane_s16(sum, vmovn_s32(rows), features, 0);
    return vmlal_lane_s16(sum, vshrn_n_s32(rows, 16), features, 1);
  }
};

// NEON sums bytes into a lane only by adding, so a lane holds its score's complement, -score - 1.
struct ComplementedTile : IntegerTile {
  using Element = int8_t;
  static constexpr int kQueries = 5, kHalfLevels = 128;
  static constexpr Unsigned kUnsigned = Unsigned::kBoth;
  static constexpr bool kComplemented = true;
  static void store(int32_t* scores, Vec a) { vst1q_s32(scores, vmvnq_s32(a)); }
  static Vec all(int32_t score) { return vdupq_n_s32(~score); }
  static Vec max(Vec a, Vec b) { return vminq_s32(a, b); }
  static unsigned above(Vec a, Vec b) { return bit_mask(vcltq_s32(a, b)); }
  static uint8x16_t differences(Vec query, Vec rows) {
    return vabdq_u8(vreinterpretq_u8_s32(query), vreinterpretq_u8_s32(rows));
  }
};

}  // namespace
