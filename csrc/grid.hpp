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
    Buffer<double> scratch((2 * kGroups + 1) * width_);
    if (!centre_.allocate(width_) || !scratch) return false;
    double *lows = scratch, *highs = lows + kGroups * width_;
    const bool whole = sample_extremes(rows, lows, highs, highs + kGroups * width_);

    // A few outliers must not stretch the grid. The bulk of a feature ends at the third most
    // extreme group, and the grid goes beyond it only as far as its resolution can afford.
    double bulk = 0, span = 0;
    for (int64_t j = 0; j < width_; ++j) {
      bulk = greater(bulk, highs[2 * width_ + j] - lows[2 * width_ + j]);
    }
    const double spare = bulk > 0 ? bulk * half_levels / 600 : half_levels ? kInfinity : 0;
    for (int64_t j = 0; j < width_; ++j) {
      const double low = greater(lows[j], lows[2 * width_ + j] - spare);
      const double high = lesser(highs[j], highs[2 * width_ + j] + spare);
      centre_[j] = whole ? ceil((low + high) / 2) : (low + high) / 2;
      span = greater(span, half_levels ? high - low : highs[j] - lows[j]);
    }
    if (half_levels > 128) span *= 2;  // a fine grid can leave room for rows outside the sample
    if (!half_levels && bulk > 0) span = bulk;
    scale_ = (half_levels ? 2 * half_levels - 1 : 1) / (span > 0 ? greater(span, 1e-130) : 1);
    // Whole numbers then lie on the grid, and leave no residual.
    if (whole && scale_ >= 1) scale_ = floor(scale_);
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
    if (in_vectors) narrow_part<D, kWhole>(point, {0, in_vectors}, narrow_point, squares, residuals);
    narrow_part<OneDouble, kWhole>(point, {in_vectors, width_}, narrow_point, squares, residuals);
    return {squares, sqrt(residuals)};
  }

 private:
  static constexpr int64_t kGroups = 8, kLargestGroup = 96;
  struct Features {
    int64_t begin, end;
  };

  // Fills row g of `lows` and `highs` with each feature's g-th most extreme group value, for g < 3.
  // Returns whether the sample holds only whole numbers.
  bool sample_extremes(const fnn_matrix& rows, double* __restrict lows, double* __restrict highs,
                       double* __restrict point) const {
    const int64_t width = width_;
    const int64_t count = kGroups * clamped<int64_t>(rows.count / 32, 8, kLargestGroup);
    for (int64_t j = 0; j < kGroups * width; ++j) lows[j] = kInfinity, highs[j] = -kInfinity;
    bool whole = true;
    for (int64_t i = 0; i < count; ++i) {
      read_row(rows, i * rows.count / count, point);
      const int64_t group = i % kGroups * width;
      for (int64_t j = 0; j < width; ++j) {
        lows[group + j] = lesser(lows[group + j], point[j]);
        highs[group + j] = greater(highs[group + j], point[j]);
      }
      for (int64_t j = 0; whole && i % 8 == 0 && j < width; ++j) whole = point[j] == floor(point[j]);
    }
    for (int64_t g = 0; g < 3 * width; g += width) {
      for (int64_t other = g + width; other < kGroups * width; other += width) {
        for (int64_t j = 0; j < width; ++j) {
          const double low = lows[g + j], high = highs[g + j];
          lows[g + j] = lesser(low, lows[other + j]);
          lows[other + j] = greater(low, lows[other + j]);
          highs[g + j] = greater(high, highs[other + j]);
          highs[other + j] = lesser(high, highs[other + j]);
        }
      }
    }
    return whole;
  }

  template <class L, bool kWhole, class T>
  FNN_INLINE void narrow_part(const T* point, Features part, double* narrow_point, double& squares,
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
