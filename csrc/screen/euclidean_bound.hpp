// Why a Euclidean screen never drops a neighbour. bound.hpp defines the terms.
//
// A row x scores about q^.x^ - |x^|^2 / 2 for a query q, which is (|q^|^2 - |q^ - x^|^2) / 2. Two
// facts serve both bounds, with p' the point p centred, scaled and clipped in exact arithmetic:
//  (1) Clipping moves no two points apart, so |q' - x'| <= scale |q - x|. Outliers need no care.
//  (2) A key is within (d + 2) u < 1e-9 of |q - x|^2, relatively, plus under 1e-300 from underflow.
//      So a row whose key is within a threshold has |q' - x'|^2 <= squared_reach(threshold).
#pragma once

#include "screen/bound.hpp"

namespace {

inline double squared_reach(double threshold, double scale) {
  return (greater(threshold, 0.0) + 1e-300) * (1 + 2e-9) * scale * scale;
}

// The score is q^.x^ - floor(|x^|^2 / 2).
struct WholeEuclideanBound : OnOneGrid<WholeScores, true> {
  using Metric = SquaredEuclidean;

  static Score bias(Narrowed row, int64_t) { return Score(-(int64_t(row.squared_norm) / 2)); }

  // By the triangle inequality |q^ - x^| <= |q' - x'| + |q^ - q'| + |x^ - x'|. The residuals were
  // measured from the computed p', which is within 3 h sqrt(d) u < 2e-8 of the exact one, and their
  // own relative error is below 1e-9; `radius` is widened by more than both, and more than its own
  // rounding. |q^ - x^|^2 is whole, so it is at most floor(radius^2), and the score is at least
  // (|q^|^2 - floor(radius^2)) / 2.
  static Score certain_cutoff(double threshold, const Query& query, const RowSummary& rows) {
    const double reach = sqrt(squared_reach(threshold, rows.scale));
    return cutoff_at(reach + query.residual + rows.residual, query);
  }

  // Rounding moves a distance by about 0.4 steps in any dimension, and never by more than the
  // residuals.
  static Score likely_cutoff(Score score, const Query& query, const RowSummary& rows, bool tight) {
    const double residuals = query.residual + rows.residual;
    const double noise =
        tight ? lesser(residuals, 0.9) + 0.7 * query.overshoot : residuals + query.overshoot;
    const double distance = sqrt(query.squared_norm - 2.0 * score + 1);
    return cutoff_at(distance * (1 + 1e-8) + noise + residuals, query);
  }

  // No row above the cutoff has a larger |q^ - x^|^2, which is |q^|^2 - 2 score, or 1 more.
  static double farthest_above(Score cutoff, const Query& query) {
    return query.squared_norm - 2.0 * cutoff - 1;
  }

 private:
  static Score cutoff_at(double distance, const Query& query) {
    const double radius = distance * (1 + 1e-8) + 1e-6;
    return keeping((query.squared_norm - floor(radius * radius)) / 2);
  }
};

// Coordinates are floats of at most 2^40, and the score is q^.x^ - (1 - slack) |x^|^2 / 2.
//
// Let u = 2^-24 here, N = |q^|^2 + |x^|^2, and let no product pass through more than t additions.
// Exact arithmetic would give
//     (1 - slack) |q^|^2 - 2 score = |q^ - x^|^2 - slack N,
// and rounding adds at most
//  - 5 u N from narrowing: each coordinate moves by at most 1.01 u of itself, so |q^ - x^| exceeds
//    |q' - x'| by at most 1.01 u (|q^| + |x^|), and |q^ - x^| <= |q^| + |x^| <= sqrt(2 N);
//  - 2 (t + 1) u N / (1 - (t + 1) u) from the score, in any order, with or without FMA, because the
//    magnitudes of its terms sum to at most N;
//  - 4 u N from the bias and the two norms, which are summed in float64 before narrowing.
// For t <= 2^20 that is less than slack N, so the left side is at most |q' - x'|^2.
// Underflow, even flushed to zero, moves a coordinate or a product by under 2^-126, and so the
// whole by under d 2^-84 < kUnderflow. A sparse row and query may each take their own count of
// terms for t, as neither is below the count of products.
struct FloatEuclideanBound : OnOneGrid<FloatScores, true> {
  using Metric = SquaredEuclidean;

  static Score bias(Narrowed row, int64_t terms) {
    return Score((slack(terms) - 1) * row.squared_norm / 2);
  }

  static Score certain_cutoff(double threshold, const Query& query, const RowSummary& rows) {
    const double reach = squared_reach(threshold, rows.scale) + kUnderflow;
    return keeping(((1 - slack(rows.additions)) * query.squared_norm - reach) / 2);
  }

  // The slack is for the worst case, and scores are really far more accurate.
  static Score likely_cutoff(Score score, const Query& query, const RowSummary& rows, bool) {
    // N <= 3 |q^|^2 + 2 |q^ - x^|^2.
    const double squared_distance = greater(query.squared_norm - 2.0 * score, 0.0);
    const double size = 3 * query.squared_norm + 2 * squared_distance;
    const double most = lesser(size, query.squared_norm + rows.squared_norm);
    return keeping(score - 0.7 * slack(rows.additions) * most - 0x1p-20 * size - 2 * kUnderflow);
  }

 private:
  static constexpr double kUnderflow = 0x1p-63;
  static double slack(int64_t terms) { return (2.25 * double(terms) + 16) * 0x1p-24; }
};

}  // namespace
