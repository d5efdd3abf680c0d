// The arithmetic that defines each metric's key. The build turns FMA contraction off.
//
// A metric folds two points' features, first to last, with `step`, from a total of 0. Lanes hold
// different pairs of points, never different features, so the bits do not depend on the vector
// width. If kExact, the total is the key. Otherwise the total only rules pairs out, and `key`
// computes the keys of the remaining pairs. `step` gives the same bits with its two features
// swapped.
#pragma once

#include "base/support.hpp"

namespace {

// The defaults: the total is the key, and it never decreases, either with a step or as a difference
// grows.
struct GrowingMetric {
  static constexpr bool kExact = true, kGrows = true;
  // A tree can search it: no point of a box has a smaller total than the nearest point does.
  static constexpr bool kAllowsTree = true;
  // The largest total of a pair whose key is within `key`.
  double reach(double key) const { return key; }
  double key(double total, const double*, const double*, int64_t) const { return total; }
};

struct SquaredEuclidean : GrowingMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    const auto difference = D::sub(a, b);
    return D::add(total, D::mul(difference, difference));
  }
};

struct Manhattan : GrowingMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    return D::add(total, D::abs(D::sub(a, b)));
  }
};

struct Chebyshev : GrowingMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    return D::max(total, D::abs(D::sub(a, b)));
  }
};

struct Hamming : GrowingMetric {
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    return D::add(total, D::one_if_unequal(a, b));
  }
};

// Rounding is symmetric, so subtracting each product gives the bits of 0 minus their sum.
struct InnerProduct : GrowingMetric {
  static constexpr bool kGrows = false, kAllowsTree = false;
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    return D::sub(total, D::mul(a, b));
  }
};

// The total is the sum over the features that both points have. The key scales it up to the full
// width.
struct NanEuclidean : GrowingMetric {
  static constexpr bool kExact = false, kAllowsTree = false;
  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    const auto difference = D::sub(a, b);
    return D::add(total, D::positive_part(D::mul(difference, difference)));
  }

  // The key is the total times at least 1, with two roundings, of which the first may underflow.
  double reach(double key) const { return key * (1 + 1e-15) + 1e-300; }

  double key(double total, const double* point, const double* row, int64_t width) const {
    int64_t shared = 0;
    for (int64_t j = 0; j < width; ++j) shared += (point[j] == point[j]) & (row[j] == row[j]);
    return shared ? total / double(shared) * double(width) : kInfinity;
  }
};

// There is no vector pow, so the total is a sum of |difference|^P, where P is p rounded up to
// eighths and needs only products and roots. Past kMaxFinitePower, P is infinite: the total is the
// widest difference.
class Minkowski : public GrowingMetric {
 public:
  static constexpr bool kExact = false;
  explicit Minkowski(double p) : p_(p), eighths_(p > kMaxFinitePower ? 0 : unsigned(ceil(8 * p))) {}

  template <class D>
  FNN_INLINE typename D::Vec step(typename D::Vec total, typename D::Vec a,
                                  typename D::Vec b) const {
    const auto size = D::abs(D::sub(a, b));
    if (!eighths_) return D::max(total, size);
    auto term = size, root = size;
    for (unsigned whole = eighths_ / 8; whole > 1; --whole) term = D::mul(term, size);
    for (unsigned fraction = eighths_ % 8; fraction; fraction = fraction * 2 % 8) {
      root = D::root(root);
      if (fraction & 4) term = D::mul(term, root);
    }
    return D::add(total, term);
  }

  // Norms fall as the power rises, so |differences|_P <= |differences|_p. With d features and u =
  // 2^-53, `key` is within (d + 1000) u of |differences|_p, the 1000 covering pow and the rounding
  // of 1/p, and the total is within (d + 40) u of |differences|_P^P: together far below 1e-6 for
  // any d that fits in memory. Underflow moves a term by under 1e-320. If the total overflows, so
  // does the reach.
  double reach(double key) const {
    const double widened = greater(key, 0.0) * (1 + 1e-6);
    return (eighths_ ? pow(widened, eighths_ / 8.0) : widened) + 1e-300;
  }

  double key(double, const double* point, const double* row, int64_t width) const {
    const auto sum_in = [&](double unit) {
      double sum = 0;
      for (int64_t j = 0; j < width; ++j) sum += pow(fabs(point[j] - row[j]) / unit, p_);
      return sum;
    };
    const double sum = sum_in(1);
    if (sum >= 1e-280 && sum <= 1e280) return pow(sum, 1 / p_);
    // The sum has overflowed or lost terms, which it cannot in units of the widest difference.
    double widest = 0;
    for (int64_t j = 0; j < width; ++j) widest = greater(widest, fabs(point[j] - row[j]));
    return widest > 0 ? widest * pow(sum_in(widest), 1 / p_) : 0;
  }

 private:
  static constexpr double kMaxFinitePower = 32;
  double p_;
  unsigned eighths_;
};

// To add a key, give it a struct above, a name here, and a case below.
enum class Key { kSquared, kManhattan, kChebyshev, kMinkowski, kHamming, kProduct, kNanEuclidean };
constexpr const char* kKeyNames[] = {"sqeuclidean", "manhattan",     "chebyshev",     "minkowski",
                                     "hamming",     "inner_product", "nan_euclidean", nullptr};

template <class Action>
FNN_INLINE void with_metric(fnn_metric metric, Action action) {
  switch (Key(metric.key)) {
    case Key::kSquared:
      return action(SquaredEuclidean());
    case Key::kManhattan:
      return action(Manhattan());
    case Key::kChebyshev:
      return action(Chebyshev());
    case Key::kMinkowski:
      return action(Minkowski(metric.power));
    case Key::kHamming:
      return action(Hamming());
    case Key::kProduct:
      return action(InnerProduct());
    case Key::kNanEuclidean:
      return action(NanEuclidean());
  }
}

}  // namespace
