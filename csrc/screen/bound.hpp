// What every screen's bound provides.
//
// A screen is a quantised prefilter. It maps each point p to a *narrow* (quantised) point p^, and
// scores pairs of those: higher is nearer. A *cutoff* is a score at or below which rows are
// dropped. The other rows are *measured*: re-ranked by their exact keys. A bound has
//   Score, kLowest, kHighest    the type of a score, and cutoffs that all and that no rows pass
//   Metric                      whose keys it bounds
//   kClips                      whether it allows for rows that the grid clips
//   narrow_row, narrow_query    which write a point's coordinates and say what the bound must know
//   bias                        a row's share of its scores
//   certain_cutoff              proved to keep every row whose key is within a threshold
//   likely_cutoff               a guess: the certain cutoff of a row's probable key, given its
//                               score, if `tight`, and otherwise of the most that its key can be
// A search's answer is accepted only if the cutoff that it used was no higher than the certain
// cutoff of its final threshold. The proofs assume d <= 2^20 features, and write u for 2^-53.
#pragma once

#include "metrics/metrics.hpp"
#include "screen/grid.hpp"

namespace {

// What a bound knows of all the rows.
struct RowSummary {
  double scale = 1;
  int64_t width = 0;
  double residual = 0, squared_norm = 0;  // the largest of any row
  int64_t additions = width;  // the most that any product of a float score passes through
};

// Without VNNI, x86 adds byte products in pairs, saturating at 16 bits. A shifted row is at most
// 2h - 1 and a query at most h in size, and 2 (2h - 1) h <= 32767 holds up to this h.
[[maybe_unused]] constexpr int kHalfLevelsOfPairedBytes = 90;

// Coordinates are whole numbers in [-h, h - 1], and scores are exact.
struct WholeScores {
  using Score = int32_t;
  static constexpr bool kWhole = true;
  static constexpr Score kLowest = INT32_MIN, kHighest = INT32_MAX;

  // No score, nor half a squared distance, exceeds 2 d h^2 in size, which this h keeps strictly
  // inside 32 bits. The tile's additions wrap, so partial sums may leave that range unharmed.
  static double half_levels(int64_t width, int of_tile) {
    return lesser<double>(of_tile, floor(sqrt((INT32_MAX - 4) / (2.0 * double(width)))));
  }

  // The cutoff that keeps every score of at least `lowest`.
  static Score keeping(double lowest) {
    return Score(clamped<double>(ceil(lowest) - 1, kLowest, kHighest - 1));
  }
};

struct FloatScores {
  using Score = float;
  static constexpr bool kWhole = false;
  static constexpr Score kLowest = -HUGE_VALF, kHighest = HUGE_VALF;

  // Strictly below: converting moves a value by at most 2^-24 of itself, or by under FLT_MIN.
  static Score keeping(double lowest) {
    if (!(lowest > -1e38)) return kLowest;
    return Score(lesser(lowest, 1e38) - fabs(lesser(lowest, 1e38)) * 0x1p-23 - 2.0 * FLT_MIN);
  }
};

// For the bounds that treat rows and queries alike, on the grid as it is.
template <class Scores, bool kEuclidean>
struct OnOneGrid : Scores {
  using Query = Narrowed;
  static constexpr bool kClips = true;

  template <class D>
  static FNN_INLINE Narrowed narrow_row(const Grid<D>& grid, const double* point, double* out) {
    return grid.template narrow<Scores::kWhole, kEuclidean, false>(point, out);
  }
  template <class D>
  static FNN_INLINE Query narrow_query(const Grid<D>& grid, const double* point, double* out) {
    return grid.template narrow<Scores::kWhole, kEuclidean, true>(point, out);
  }
};

}  // namespace
