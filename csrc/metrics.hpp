// The arithmetic that defines each metric's key. The build turns FMA contraction off.
//
// A metric folds the features' gaps, first to last, with `step`. Lanes hold different pairs of
// points, never different features, so the bits do not depend on the vector width. If kExact, the
// total is the key. Otherwise the total only rules pairs out, and `key` gives the rest theirs.
#pragma once

#include "nearest.hpp"

namespace {

struct ExactMetric {
  static constexpr bool kExact = true;
  // The largest total of a pair whose key is within `key`.
  double reach(double key) const { return key; }
  template <class T>
  double key(double total, const double*, const T*, int64_t) const {
    return total;
  }
};

struct SquaredEuclidean : ExactMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec gap) const {
    return D::add(total, D::mul(gap, gap));
  }
};

struct Manhattan : ExactMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec gap) const {
    return D::add(total, D::abs(gap));
  }
};

struct Chebyshev : ExactMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec gap) const {
    return D::max(total, D::abs(gap));
  }
};

// There is no vector pow, so the total is a sum of |gap|^P, where P is p rounded up to eighths and
// needs only products and roots. Past kLargestPower, P is infinite: the total is the widest gap.
class Minkowski {
 public:
  static constexpr bool kExact = false;
  explicit Minkowski(double p) : p_(p), eighths_(p > kLargestPower ? 0 : unsigned(ceil(8 * p))) {}

  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec gap) const {
    const auto size = D::abs(gap);
    if (!eighths_) return D::max(total, size);
    auto term = size, root = size;
    for (unsigned whole = eighths_ / 8; whole > 1; --whole) term = D::mul(term, size);
    for (unsigned fraction = eighths_ % 8; fraction; fraction = fraction * 2 % 8) {
      root = D::root(root);
      if (fraction & 4) term = D::mul(term, root);
    }
    return D::add(total, term);
  }

  // Norms fall as the power rises, so |gaps|_P <= |gaps|_p. With d features and u = 2^-53, `key`
  // is within (d + 1000) u of |gaps|_p, the 1000 covering pow and the rounding of 1/p, and the
  // total is within (d + 40) u of |gaps|_P^P: together far below 1e-6 for any d that fits in
  // memory. Underflow moves a term by under 1e-320. If the total overflows, so does the reach.
  double reach(double key) const {
    const double widened = greater(key, 0.0) * (1 + 1e-6);
    return (eighths_ ? pow(widened, eighths_ / 8.0) : widened) + 1e-300;
  }

  template <class T>
  double key(double, const double* point, const T* row, int64_t width) const {
    const auto sum_in = [&](double unit) {
      double sum = 0;
      for (int64_t j = 0; j < width; ++j) sum += pow(fabs(point[j] - row[j]) / unit, p_);
      return sum;
    };
    const double sum = sum_in(1);
    if (sum >= 1e-280 && sum <= 1e280) return pow(sum, 1 / p_);
    // The sum has overflowed or lost terms, which it cannot in units of the widest gap.
    double widest = 0;
    for (int64_t j = 0; j < width; ++j) widest = greater(widest, fabs(point[j] - row[j]));
    return widest > 0 ? widest * pow(sum_in(widest), 1 / p_) : 0;
  }

 private:
  static constexpr double kLargestPower = 32;
  double p_;
  unsigned eighths_;
};

template <class Action>
FNN_INLINE auto with_metric(double power, Action action) {
  if (power == 2) return action(SquaredEuclidean());
  if (power == 1) return action(Manhattan());
  if (power == kInfinity) return action(Chebyshev());
  return action(Minkowski(power));
}

// The totals from one point to kVectors * D::kLanes others, whose feature j starts at
// columns[j * stride].
template <class D, int kVectors, class Metric, class P, class C>
FNN_INLINE void measure_columns(const Metric& metric, const P* point, const C* columns,
                                int64_t stride, int64_t width, typename D::Vec* totals) {
  FNN_UNROLL
  for (int v = 0; v < kVectors; ++v) totals[v] = D::all(0);
  for (int64_t j = 0; j < width; ++j, columns += stride) {
    const auto value = D::all(point[j]);
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const auto gap = D::sub(D::load(columns + v * D::kLanes), value);
      totals[v] = metric.template step<D>(totals[v], gap);
    }
  }
}

// Offers `count` rows, the i-th being row_at(i). Four sums run side by side to hide their latency.
template <class D, class T, class Metric, class RowAt>
void measure_rows(const Metric& metric, const double* point, const fnn_matrix& rows, int64_t count,
                  RowAt row_at, Range skipped, Nearest& nearest) {
  constexpr int kSideBySide = 4, kAhead = 8;
  Pairs pairs;
  double reach = metric.reach(nearest.limit());
  for (int64_t first = 0; first < count; first += kSideBySide) {
    const T* values[kSideBySide];
    double totals[kSideBySide] = {};
    FNN_UNROLL
    for (int i = 0; i < kSideBySide; ++i) {
      values[i] = row_of<T>(rows, row_at(lesser(first + i, count - 1)));
      if (first + i + kAhead < count) prefetch_row<T>(rows, row_at(first + i + kAhead));
    }
    for (int64_t j = 0; j < rows.width; ++j) {
      FNN_UNROLL
      for (int i = 0; i < kSideBySide; ++i) {
        totals[i] = metric.template step<OneDouble>(totals[i], point[j] - values[i][j]);
      }
    }
    for (int i = 0; i < kSideBySide && first + i < count; ++i) {
      if (totals[i] > reach) continue;
      const int64_t row = row_at(first + i);
      const double key = metric.key(totals[i], point, values[i], rows.width);
      pairs.add(key, row, key <= nearest.limit() && !skipped.holds(row));
    }
    if (pairs.count > lesser<int64_t>(2 * nearest.k() + 24, Pairs::kMost - kSideBySide)) {
      nearest.offer_all<D>(pairs);
      reach = metric.reach(nearest.limit());
    }
  }
  nearest.offer_all<D>(pairs);
}

}  // namespace
