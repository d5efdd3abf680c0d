// Why a screen never drops a neighbour.
//
// A screen maps each point p to a narrow point p^: it subtracts a centre, multiplies by `scale`,
// clips to a box and rounds. It scores a row x for a query q by about q^.x^ - |x^|^2 / 2, which is
// (|q^|^2 - |q^ - x^|^2) / 2, so higher is nearer. A *bar* is a score: rows at or below it are
// dropped. `certain_bar` is proved to keep every row whose key is within a limit. `likely_bar` only
// guesses, and a search stands only if the bar it used was no higher than the certain bar of its
// final k-th key.
//
// Two facts serve both bounds, with d <= 2^20 features and p' the point p centred, scaled and
// clipped in exact arithmetic:
//  (1) Clipping moves no two points apart, so |q' - x'| <= scale |q - x|. Outliers need no care.
//  (2) A key is within (d + 2) 2^-53 < 1e-9 of |q - x|^2, relatively, plus under 1e-300 from
//      underflow. So a row whose key is within a limit has |q' - x'|^2 <= squared_reach(limit).
#pragma once

#include "support.hpp"

namespace {

// What the bounds need to know of a narrow point.
struct Narrowed {
  double squared_norm;
  double residual;       // its distance from the point before rounding
  double overshoot = 0;  // how far clipping moved it; for queries alone
};

inline double squared_reach(double limit, double scale) {
  return (greater(limit, 0.0) + 1e-300) * (1 + 2e-9) * scale * scale;
}

// Without VNNI, x86 adds byte products in pairs, saturating at 16 bits. A shifted query is at most
// 2h - 1 and a row at most h in size, and 2 (2h - 1) h <= 32767 holds up to this h.
[[maybe_unused]] constexpr int kHalfLevelsOfPairedBytes = 90;

// Coordinates are whole numbers in [-h, h - 1], and the score is q^.x^ - floor(|x^|^2 / 2).
struct IntegerBound {
  using Score = int32_t;
  static constexpr Score kLowest = INT32_MIN, kHighest = INT32_MAX;

  // The score lies in [-1.5 d h^2, 0.5 d h^2 + 1], which this h keeps strictly inside 32 bits. The
  // tile's additions wrap rather than saturate, so partial sums may leave that range unharmed.
  static double half_levels(int64_t width, int of_type) {
    return lesser<double>(of_type, floor(sqrt((INT32_MAX - 2) / (1.5 * double(width)))));
  }

  static Score bias(Narrowed row, int64_t) { return Score(-(int64_t(row.squared_norm) / 2)); }

  // By the triangle inequality |q^ - x^| <= |q' - x'| + |q^ - q'| + |x^ - x'|. The residuals were
  // measured from the computed p', which is within 3 h sqrt(d) 2^-53 < 2e-8 of the exact one, and
  // their own relative error is below 1e-9; `radius` is widened by more than both, and more than
  // its own rounding. |q^ - x^|^2 is whole, so it is at most floor(radius^2), and the score is at
  // least (|q^|^2 - floor(radius^2)) / 2. The bar is the whole number below that.
  static Score certain_bar(double limit, double scale, Narrowed query, double row_residual,
                           int64_t) {
    const double residuals = query.residual + row_residual;
    return bar_at(sqrt(squared_reach(limit, scale)) + residuals, query);
  }

  // The certain bar for the key that a row with this score probably has. Rounding moves a distance
  // by about 0.4 steps in any dimension, and never by more than the residuals.
  static Score likely_bar(Score score, Narrowed query, double row_residual, int64_t, bool hopeful) {
    const double residuals = query.residual + row_residual;
    const double noise =
        hopeful ? lesser(residuals, 0.9) + 0.7 * query.overshoot : residuals + query.overshoot;
    const double distance = sqrt(query.squared_norm - 2.0 * score + 1);
    return bar_at(distance * (1 + 1e-8) + noise + residuals, query);
  }

 private:
  static Score bar_at(double distance, Narrowed query) {
    const double radius = distance * (1 + 1e-8) + 1e-6;
    const double lowest_kept = ceil((query.squared_norm - floor(radius * radius)) / 2);
    return Score(greater<double>(lowest_kept - 1, kLowest));
  }
};

// Coordinates are floats of at most 2^40, and the score is q^.x^ - (1 - slack) |x^|^2 / 2.
//
// With u = 2^-24, t products and N = |q^|^2 + |x^|^2, exact arithmetic would give
//     (1 - slack) |q^|^2 - 2 score = |q^ - x^|^2 - slack N,
// and rounding adds at most
//  - 5 u N from narrowing: each coordinate moves by at most 1.01 u of itself, so |q^ - x^| exceeds
//    |q' - x'| by at most 1.01 u (|q^| + |x^|), and |q^ - x^| <= |q^| + |x^| <= sqrt(2 N);
//  - 2 (t + 1) u N / (1 - (t + 1) u) from the score, in any order, with or without FMA, because the
//    magnitudes of its terms sum to at most N;
//  - 4 u N from the bias and the two norms, which are summed in float64 before narrowing.
// For t <= kMostTerms that is less than slack N, so the left side is at most |q' - x'|^2.
// Underflow, even flushed to zero, moves a coordinate or a product by under 2^-126, and so the
// whole by under t 2^-84 < kUnderflow. A row and a query may each use the slack of their own count
// of terms, as neither is below the count of products.
struct FloatBound {
  using Score = float;
  static constexpr Score kLowest = -HUGE_VALF, kHighest = HUGE_VALF;
  static constexpr double kLargestCoordinate = 0x1p40;
  static constexpr int64_t kMostTerms = 1 << 20;

  static Score bias(Narrowed row, int64_t terms) {
    return Score((slack(terms) - 1) * row.squared_norm / 2);
  }

  static Score certain_bar(double limit, double scale, Narrowed query, double, int64_t terms) {
    const double reach = squared_reach(limit, scale) + kUnderflow;
    return float_below(((1 - slack(terms)) * query.squared_norm - reach) / 2);
  }

  static Score likely_bar(Score score, Narrowed query, double, int64_t terms, bool) {
    // N <= 3 |q^|^2 + 2 |q^ - x^|^2.
    const double squared_distance = greater(query.squared_norm - 2.0 * score, 0.0);
    const double size = 3 * query.squared_norm + 2 * squared_distance;
    return float_below(score - 1.25 * slack(terms) * size - 2 * kUnderflow);
  }

 private:
  static constexpr double kUnderflow = 0x1p-63;
  static double slack(int64_t terms) { return (2.25 * double(terms) + 16) * 0x1p-24; }
  // Strictly below: converting moves a value by at most 2^-24 of itself, or by under FLT_MIN.
  static Score float_below(double value) {
    return value < -1e38 ? kLowest : Score(value - fabs(value) * 0x1p-23 - 2.0 * FLT_MIN);
  }
};

}  // namespace
