// Why an inner product screen never drops a neighbour. bound.hpp defines the terms.
//
// With c the grid's centre and s its scale, x' = s (x - c), and the grid is wide enough to clip no
// row. Each query has a scale t of its own: q' = t q. So t s (q.x - q.c) = q'.x', the score is
// about q^.x^, and by Cauchy-Schwarz
//     q'.x' - q^.x^ = (q' - q^).x^ + q'.(x' - x^) <= |q' - q^| |x^| + |q'| |x' - x^|.
// `rounding` is that, with the largest norm and residual of any row. In whole numbers the residuals
// are measured, from computed points that are within 3 u of the exact ones, relatively. In floats
// each is under 2^-24 of its point's norm, and the d products and sums add (d + 1) 2^-24 |q^| |x^|,
// or 1/15 more, in any order; underflow adds under d 2^-120.
//
// A key is within (d + 1) u sum |q_j x_j| + 1e-300 of -q.x, and that sum is at most
// sum |q_j c_j| + |q'| |x'| / (t s). The computed q.c errs by (d + 1) u sum |q_j c_j| too. So
// `offset_error` covers the parts in c, and 1e-8 |q'| |x'| covers the other, the computed points
// and norms, and the roundings of the cutoff, which matter only where it is within the range of
// scores.
#pragma once

#include "screen/bound.hpp"

namespace {

template <class Scores>
struct ProductBound : Scores {
  using Metric = InnerProduct;
  using Score = typename Scores::Score;
  static constexpr bool kClips = false;

  struct Query {
    double scale, norm, residual;
    double offset, offset_error;  // q.c
  };

  template <class D>
  static FNN_INLINE Narrowed narrow_row(const Grid<D>& grid, const double* point, double* out) {
    return grid.template narrow<Scores::kWhole, true, false>(point, out);
  }

  template <class D>
  static Query narrow_query(const Grid<D>& grid, const double* point, double* out) {
    const int64_t width = grid.width();
    double largest = 1e-130, squares = 1e-260, offset = 0, offset_sizes = 0, residuals = 0;
    for (int64_t j = 0; j < width; ++j) {
      const double product = point[j] * grid.centre()[j];
      largest = greater(largest, fabs(point[j])), squares += point[j] * point[j];
      offset += product, offset_sizes += fabs(product);
    }
    // Any scale that keeps the query on the grid is right. A moderate norm suits 16-bit sums.
    const double high = Scores::kWhole ? grid.highest() : 1;
    const double scale = high / greater(largest, 4 * sqrt(squares / double(width)));
    for (int64_t j = 0; j < width; ++j) {
      const double moved = point[j] * scale;
      out[j] = Scores::kWhole ? moved + 0x1.8p52 - 0x1.8p52 : moved;
      residuals += (moved - out[j]) * (moved - out[j]);
    }
    const double offset_error = offset_sizes * (2 * double(width) + 8) * 0x1p-52 + 1e-300;
    return {scale, sqrt(squares) * scale, sqrt(residuals), offset, offset_error};
  }

  static Score bias(Narrowed, int64_t) { return 0; }

  static Score certain_cutoff(double threshold, const Query& query, const RowSummary& rows) {
    const double centred = -threshold - query.offset - query.offset_error;
    return Scores::keeping(centred * query.scale * rows.scale - rounding(query, rows));
  }

  // Rounding errors point in unrelated directions, and so mostly cancel.
  static Score likely_cutoff(Score score, const Query& query, const RowSummary& rows, bool tight) {
    const double most = rounding(query, rows);
    const double noise = tight ? most * lesser(1.0, 2 / sqrt(double(rows.width))) : most;
    return Scores::keeping(score - noise - most -
                           2 * query.offset_error * query.scale * rows.scale);
  }

 private:
  static double rounding(const Query& query, const RowSummary& rows) {
    const double norm = sqrt(rows.squared_norm), terms = double(rows.width);
    const double relative = Scores::kWhole ? 1e-8 : (1.25 * terms + 8) * 0x1p-24;
    return query.residual * norm + query.norm * rows.residual +
           relative * (query.norm + query.residual) * (norm + rows.residual) + terms * 0x1p-120;
  }
};

}  // namespace
