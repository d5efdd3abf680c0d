// AArch64 NEON. It has no integer screens, which have not been timed on Arm hardware.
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

struct FloatTile {
  using Element = float;
  using Word = uint32_t;
  using Vec = float32x4_t;
  static constexpr int kLanes = 4, kQueries = 5, kVectors = 4, kFeaturesACycle = 8;
  static constexpr Unsigned kUnsigned = Unsigned::kNeither;
  // Loaded as bytes, which may alias the packed words.
  static Vec load(const void* words) {
    return vreinterpretq_f32_u8(vld1q_u8(static_cast<const uint8_t*>(words)));
  }
  static void store(float* scores, Vec a) { vst1q_f32(scores, a); }
  static Vec all(float score) { return vdupq_n_f32(score); }
  static Vec broadcast(const void* word) { return all(read_as<float>(word)); }
  static Vec multiply_add(Vec sum, Vec query, Vec rows) { return vfmaq_f32(sum, query, rows); }
  static Vec max(Vec a, Vec b) { return vmaxq_f32(a, b); }
  static unsigned above(Vec a, Vec b) {
    const uint32_t bits[] = {1, 2, 4, 8};
    return vaddvq_u32(vandq_u32(vcgtq_f32(a, b), vld1q_u32(bits)));
  }
};

}  // namespace

extern "C" constexpr fnn_kernels fnn_neon =
    kernels_of<Doubles, NoTile, NoTile, FloatTile, NoTile>("neon");
