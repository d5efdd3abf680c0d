// Why the Manhattan screen never drops a neighbour. bound.hpp defines the terms.
#pragma once

#include "screen/bound.hpp"

namespace {

// The score is -|q^ - x^|, and all norms here are sums of absolute values.
struct ManhattanBound : OnOneGrid<WholeScores, false> {
  using Metric = Manhattan;

  static double half_levels(int64_t, int of_tile) { return of_tile; }  // 255 d fits in 32 bits
  static Score bias(Narrowed, int64_t) { return 0; }

  // With p' the point p centred, scaled and clipped in exact arithmetic, |q' - x'| <= scale |q - x|
  // and |q^ - x^| <= |q' - x'| + |q^ - q'| + |x^ - x'|. A key is within d u < 1e-9 of |q - x|,
  // relatively; differences and sums do not underflow. The residuals were measured from the
  // computed p', which is within 3 h d u < 1e-7 of the exact one, and their own relative error is
  // below 1e-9. `cutoff_at` widens the distance by more than all of these.
  static Score certain_cutoff(double threshold, const Query& query, const RowSummary& rows) {
    return cutoff_at(greater(threshold, 0.0) * rows.scale + query.residual + rows.residual);
  }

  // Rounding moves a distance by about sqrt(d / 6) steps, and never by more than the residuals.
  static Score likely_cutoff(Score score, const Query& query, const RowSummary& rows, bool tight) {
    const double residuals = query.residual + rows.residual;
    const double noise = tight ? lesser(residuals, sqrt(double(rows.width))) : residuals;
    return cutoff_at(-double(score) * (1 + 1e-8) + noise + query.overshoot + residuals);
  }

 private:
  static Score cutoff_at(double distance) { return keeping(-(distance * (1 + 1e-8) + 1e-6)); }
};

}  // namespace
