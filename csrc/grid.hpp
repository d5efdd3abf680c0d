// Mapping points to a screen's narrow type. The centre and scale affect speed alone.
#pragma once

#include "bounds.hpp"

namespace {

template <class D>
class Grid {
 public:
  // A grid of whole numbers in [-half_levels, half_levels - 1], or of floats if that is 0.
  bool fit(const fnn_matrix& rows, double half_levels) {
    width_ = rows.width;
    Buffer<double> scratch((2 * kGroups + 3) * width_);
    if (!centre_.allocate(width_) || !scratch) return false;
    const Extremes all{scratch, scratch + width_},
        groups{all.highs + width_, scratch + (2 + kGroups) * width_};
    const bool whole = sample(rows, all, groups, groups.highs + kGroups * width_);
    const Extremes bulk = typical(groups);

    // Outliers must not stretch the grid: it goes beyond the bulk of a feature only as far as its
    // resolution can afford.
    double widest = 0, span = 0;
    for (int64_t j = 0; j < width_; ++j) widest = greater(widest, bulk.highs[j] - bulk.lows[j]);
    const double spare = widest > 0 ? widest * sqrt(half_levels / 128) : kInfinity;
    for (int64_t j = 0; j < width_; ++j) {
      const double low = greater(all.lows[j], bulk.lows[j] - spare);
      const double high = lesser(all.highs[j], bulk.highs[j] + spare);
      centre_[j] = (low + high) / 2;
      span = greater(span, high - low);
    }
    if (half_levels > 128) span *= 2;  // a fine grid can leave room for rows outside the sample
    scale_ = (half_levels ? 2 * half_levels - 1 : 1) / (span > 0 ? greater(span, 1e-130) : 1);
    if (whole && scale_ >= 1) {
      // Whole numbers then lie on the grid, and leave no residual.
      scale_ = floor(scale_);
      for (int64_t j = 0; j < width_; ++j) centre_[j] = ceil(centre_[j] * scale_) / scale_;
    }
    low_ = half_levels ? -half_levels : -FloatBound::kLargestCoordinate;
    high_ = half_levels ? half_levels - 1 : FloatBound::kLargestCoordinate;
    return true;
  }

  double scale() const { return scale_; }

  // Writes the coordinates of the narrow point, as doubles.
  template <bool kWhole, class T>
  FNN_INLINE Narrowed narrow(const T* point, double* narrow_point) const {
    double squares = 0, residuals = 0;
    const int64_t in_vectors = width_ - width_ % D::kLanes;
    if (in_vectors)
      narrow_part<D, kWhole>(point, {0, in_vectors}, narrow_point, squares, residuals);
    narrow_part<OneDouble, kWhole>(point, {in_vectors, width_}, narrow_point, squares, residuals);
    return {squares, sqrt(residuals)};
  }

  // How far clipping moves a point.
  template <class T>
  double overshoot(const T* point) const {
    double squares = 0;
    for (int64_t j = 0; j < width_; ++j) {
      const double moved = (point[j] - centre_[j]) * scale_;
      if (FNN_RARELY(moved < low_ || moved > high_)) {
        const double excess = moved - clamped(moved, low_, high_);
        squares += excess * excess;
      }
    }
    return sqrt(squares);
  }

 private:
  static constexpr int64_t kGroups = 8, kGroupRows = 12, kLargestSample = 768;
  struct Extremes {
    double *lows, *highs;
  };

  // Finds each feature's extremes in a sample, and in kGroups small parts of it. Returns whether
  // those parts hold only whole numbers.
  bool sample(const fnn_matrix& rows, Extremes all, Extremes groups, double* point) const {
    constexpr int64_t kGrouped = kGroups * kGroupRows;
    const int64_t each =
        clamped<int64_t>(rows.count / (4 * kGrouped), 1, kLargestSample / kGrouped);
    for (int64_t j = 0; j < width_; ++j) all.lows[j] = kInfinity, all.highs[j] = -kInfinity;
    for (int64_t j = 0; j < kGroups * width_; ++j) {
      groups.lows[j] = kInfinity, groups.highs[j] = -kInfinity;
    }
    bool whole = true;
    for (int64_t i = 0; i < each * kGrouped; ++i) {
      read_row(rows, i * rows.count / (each * kGrouped), point);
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

  // The medians of the groups' extremes, which up to one wild row in twenty does not move.
  Extremes typical(Extremes groups) const {
    const int64_t width = width_, middle = (kGroups / 2 - 1) * width;
    for (int64_t g = 0; g <= middle; g += width) {
      for (int64_t other = g + width; other < kGroups * width; other += width) {
        sort_pairs(groups.lows + g, groups.lows + other);
        sort_pairs(groups.highs + other, groups.highs + g);
      }
    }
    return {groups.lows + middle, groups.highs + middle};
  }

  void sort_pairs(double* __restrict smaller, double* __restrict larger) const {
    for (int64_t j = 0, width = width_; j < width; ++j) {
      const double a = smaller[j], b = larger[j];
      smaller[j] = lesser(a, b), larger[j] = greater(a, b);
    }
  }

  template <class L, bool kWhole, class T>
  FNN_INLINE void narrow_part(const T* point, Range part, double* narrow_point, double& squares,
                              double& residuals) const {
    // Adding and subtracting 1.5 * 2^52 rounds to a whole number.
    const auto shift = L::all(0x1.8p52), scale = L::all(scale_);
    const auto low = L::all(low_), high = L::all(high_);
    const double* centre = centre_;
    auto square_sums = L::all(0), residual_sums = L::all(0);
    for (int64_t j = part.begin; j < part.end; j += L::kLanes) {
      const auto moved = L::mul(L::sub(L::load(point + j), L::load(centre + j)), scale);
      const auto clipped = L::min(L::max(moved, low), high);
      const auto rounded = kWhole ? L::sub(L::add(clipped, shift), shift) : clipped;
      const auto residual = L::sub(clipped, rounded);
      L::store(narrow_point + j, rounded);
      square_sums = L::add(square_sums, L::mul(rounded, rounded));
      residual_sums = L::add(residual_sums, L::mul(residual, residual));
    }
    squares += L::sum(square_sums);
    residuals += L::sum(residual_sums);
  }

  int64_t width_;
  Buffer<double> centre_;
  double scale_, low_, high_;
};

}  // namespace
