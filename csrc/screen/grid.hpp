// Quantisation: mapping points to a screen's narrow type. The centre and scale affect only speed,
// unless the bound forbids clipping.
#pragma once

#include "base/doubles.hpp"
#include "base/memory.hpp"
#include "base/rows.hpp"

namespace {

constexpr double kMaxFloatCoordinate = 0x1p40;

// What the bounds need to know of a narrow point.
struct Narrowed {
  double squared_norm;
  double residual;       // its distance from the point before rounding
  double overshoot = 0;  // how far clipping moved it; for queries alone
};

// A point p is centred, scaled and clipped to a box, and then rounded.
template <class D>
class Grid {
 public:
  // A grid of whole numbers in [-half_levels, half_levels - 1], or of floats if that is 0.
  bool fit(const fnn_rows& rows, double half_levels, bool wants_small_norms = false) {
    width_ = rows.width;
    Buffer<double> scratch((2 * kGroups + 3) * width_);
    if (!centre_.allocate(width_) || !scratch) return false;
    const Extremes all{scratch, scratch + width_},
        groups{all.highs + width_, scratch + (2 + kGroups) * width_};
    const bool whole = sample(rows, all, groups, groups.highs + kGroups * width_);
    const Extremes bulk = typical(groups);

    // Outliers must not stretch the grid: it extends beyond a feature's typical range only by an
    // amount that grows with the grid's number of levels.
    double widest = 0, span = 0;
    for (int64_t j = 0; j < width_; ++j) widest = greater(widest, bulk.highs[j] - bulk.lows[j]);
    const double spare = widest > 0 ? widest * sqrt(half_levels / 128) : kInfinity;
    for (int64_t j = 0; j < width_; ++j) {
      const double low = greater(all.lows[j], bulk.lows[j] - spare);
      const double high = lesser(all.highs[j], bulk.highs[j] + spare);
      centre_[j] = (low + high) / 2;
      span = greater(span, high - low);
    }
    if (half_levels > 2048) span *= 1.4;  // a fine grid can leave room for rows outside the sample
    // The floor keeps the scale under 1e135, so no scaled value overflows, and what a key loses to
    // underflow (1e-300) stays far below one step.
    scale_ = (half_levels ? 2 * half_levels - 1 : 1) / (span > 0 ? greater(span, 1e-130) : 1);
    if (whole && scale_ >= 1) {
      // Whole numbers then lie on the grid, and leave no residual.
      scale_ = floor(scale_);
      // Features of a few values would otherwise lie at its very edges.
      if (wants_small_norms && 0 < span && span <= 4) scale_ = lesser(scale_, floor(40 / span));
      for (int64_t j = 0; j < width_; ++j) centre_[j] = ceil(centre_[j] * scale_) / scale_;
    }
    low_ = half_levels ? -half_levels : -kMaxFloatCoordinate;
    high_ = half_levels ? half_levels - 1 : kMaxFloatCoordinate;
    return true;
  }

  int64_t width() const { return width_; }
  double highest() const { return high_; }
  double scale() const { return scale_; }
  const double* centre() const { return centre_; }
  void set_scale(double scale) { scale_ = scale; }

  // Writes the coordinates of the narrow point, as doubles. Its residual and overshoot are
  // Euclidean, or else sums of absolute values.
  template <bool kWhole, bool kEuclidean, bool kIsQuery>
  FNN_INLINE Narrowed narrow(const double* point, double* coordinates) const {
    Narrowed sums{0, 0, 0};
    const int64_t in_vectors = width_ - width_ % D::kLanes;
    if (in_vectors) {
      narrow_part<D, kWhole, kEuclidean, kIsQuery>(point, {0, in_vectors}, coordinates, sums);
    }
    narrow_part<OneDouble, kWhole, kEuclidean, kIsQuery>(point, {in_vectors, width_}, coordinates,
                                                         sums);
    if (!kEuclidean) return sums;
    return {sums.squared_norm, sqrt(sums.residual), kIsQuery ? sqrt(sums.overshoot) : 0};
  }

 private:
  static constexpr int64_t kGroups = 8, kGroupRows = 12, kMaxSampleRows = 768;
  struct Extremes {
    double *lows, *highs;
  };

  // Finds each feature's extremes in a sample, and in kGroups small parts of it. Returns whether
  // those parts hold only whole numbers.
  bool sample(const fnn_rows& rows, Extremes all, Extremes groups, double* room) const {
    constexpr int64_t kGrouped = kGroups * kGroupRows;
    const int64_t each =
        clamped<int64_t>(rows.count / (4 * kGrouped), 1, kMaxSampleRows / kGrouped);
    for (int64_t j = 0; j < width_; ++j) all.lows[j] = kInfinity, all.highs[j] = -kInfinity;
    for (int64_t j = 0; j < kGroups * width_; ++j) {
      groups.lows[j] = kInfinity, groups.highs[j] = -kInfinity;
    }
    bool whole = true;
    for (int64_t i = 0; i < each * kGrouped; ++i) {
      const double* point = read_row(rows, i * rows.count / (each * kGrouped), room);
      widen(all.lows, all.highs, point);
      if (i % each) continue;
      const int64_t group = i / each % kGroups * width_;
      widen(groups.lows + group, groups.highs + group, point);
      for (int64_t j = 0; whole && j < width_; ++j) whole = point[j] == floor(point[j]);
    }
    return whole;
  }

  void widen(double* __restrict lows, double* __restrict highs, const double* point) const {
    for (int64_t j = 0, width = width_; j < width; ++j) {
      lows[j] = lesser(lows[j], point[j]), highs[j] = greater(highs[j], point[j]);
    }
  }

  // The medians of the groups' extremes, which a few outliers do not move. If a code such as
  // -9999 is common enough to reach half of the groups, the narrowest groups still lack it.
  Extremes typical(Extremes groups) const {
    constexpr double kMaxStretch = 128;
    const int64_t width = width_, middle = (kGroups / 2 - 1) * width, last = (kGroups - 1) * width;
    for (int64_t g = 0; g < last; g += width) {
      for (int64_t other = g + width; other <= last; other += width) {
        sort_pairs(groups.lows + g, groups.lows + other);
        sort_pairs(groups.highs + other, groups.highs + g);
      }
    }
    double *lows = groups.lows + middle, *highs = groups.highs + middle;
    for (int64_t j = 0; j < width; ++j) {
      const double low = groups.lows[last + j], high = groups.highs[last + j];
      if (low < high && highs[j] - lows[j] > kMaxStretch * (high - low))
        lows[j] = low, highs[j] = high;
    }
    return {lows, highs};
  }

  void sort_pairs(double* __restrict smaller, double* __restrict larger) const {
    for (int64_t j = 0, width = width_; j < width; ++j) {
      const double a = smaller[j], b = larger[j];
      smaller[j] = lesser(a, b), larger[j] = greater(a, b);
    }
  }

  template <class L, bool kWhole, bool kEuclidean, bool kIsQuery>
  FNN_INLINE void narrow_part(const double* point, Range part, double* coordinates,
                              Narrowed& sums) const {
    using Vec = typename L::Vec;
    const auto size = [](Vec difference) {
      return kEuclidean ? L::mul(difference, difference) : L::abs(difference);
    };
    // Adding and subtracting 1.5 * 2^52 rounds to a whole number.
    const Vec shift = L::all(0x1.8p52), scale = L::all(scale_);
    const Vec low = L::all(low_), high = L::all(high_);
    const double* centre = centre_;
    Vec squares = L::all(0), residuals = L::all(0), overshoots = L::all(0);
    for (int64_t j = part.begin; j < part.end; j += L::kLanes) {
      const Vec moved = L::mul(L::sub(L::load(point + j), L::load(centre + j)), scale);
      const Vec clipped = L::min(L::max(moved, low), high);
      const Vec rounded = kWhole ? L::sub(L::add(clipped, shift), shift) : clipped;
      L::store(coordinates + j, rounded);
      if (kEuclidean) squares = L::add(squares, L::mul(rounded, rounded));
      if (kWhole) residuals = L::add(residuals, size(L::sub(clipped, rounded)));
      if (kIsQuery) overshoots = L::add(overshoots, size(L::sub(moved, clipped)));
    }
    sums.squared_norm += L::sum(squares);
    sums.residual += L::sum(residuals);
    sums.overshoot += L::sum(overshoots);
  }

  int64_t width_;
  Buffer<double> centre_;
  double scale_, low_, high_;
};

}  // namespace
