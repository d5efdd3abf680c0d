// Sparse rows as an inverted index in float32: the screen of the sparse search.
#pragma once

#include "screen/euclidean_bound.hpp"

namespace {

// Under the inner product, a row's score is q^.x^ + slack |x^|, with the query scaled to a norm of
// at most 1 and u = 2^-24. Narrowing, and t <= 2^20 products and sums in any order, move q^.x^ by
// under 1.1 (t + 4) u |q^| |x^|, and the key's own rounding is 2^29 times less; t is at most the
// row's number of terms. So the score is at least the scaled product, less under 2^-100 from
// underflow, and less 1e-300, before scaling, that the key may lose in the same way.
struct SparseProductBound : FloatScores {
  static Score bias(Narrowed row, int64_t terms) {
    return Score((1.25 * double(terms) + 8) * 0x1p-24 * sqrt(row.squared_norm));
  }
  static Score certain_cutoff(double threshold, double query_scale, double row_scale) {
    return keeping((-threshold - 1e-300) * query_scale * row_scale - 0x1p-100);
  }
};

// Distances use FloatEuclideanBound with a centre of 0. Rows are scaled to at most 1, so clipping
// the query to 2^40 leaves them inside the box; its norm counts the terms that no row has.
template <class Tile>
class InvertedIndex : public Allocated {
 public:
  static constexpr int64_t kStripVectors = 8, kStrip = kStripVectors * Tile::kLanes;
  struct Posting {
    int32_t row;
    float value;
  };

  bool prepare(const fnn_source& source) {
    rows = source.sparse_rows, term_count_ = source.term_count;
    overlapping_only = source.overlapping_only, by_product = Key(source.key) == Key::kProduct;
    padded = divide_up(rows.count, kStrip) * kStrip;
    return starts.allocate(term_count_ + 2) && dense_slot.allocate(term_count_) &&
           bias.allocate(padded);
  }

  int64_t next_round() { return started_ ? 0 : (started_ = true); }

  bool run(int64_t) {
    const int64_t entries = rows.starts[rows.count];
    int64_t* counts = starts + 2;
    memset(starts, 0, size_t(term_count_ + 2) * sizeof(int64_t));
    double largest = 1e-130;
    for (int64_t e = 0; e < entries; ++e) {
      ++counts[rows.terms[e]];
      largest = greater(largest, fabs(rows.values[e]));
    }
    scale = 1 / largest;
    // Once a column is a tenth full, a dense vector loop is faster than scattering its postings.
    for (int64_t term = 0; term < term_count_; ++term) {
      const bool frequent = counts[term] * 10 > padded;
      dense_slot[term] = frequent ? int32_t(dense_count++) : -1;
      counts[term] = counts[term - 1] + (frequent ? 0 : counts[term]);
    }
    if (!postings.allocate(starts[term_count_ + 1]) || !dense.allocate(dense_count * padded)) {
      return false;
    }
    memset(dense, 0, size_t(dense_count * padded) * sizeof(float));
    for (int64_t row = 0; row < rows.count; ++row) add_row(row);
    for (int64_t row = rows.count; row < padded; ++row) bias[row] = FloatScores::kLowest;
    return true;
  }

  fnn_csr rows;
  bool overlapping_only, by_product;
  int64_t padded, dense_count = 0;
  double scale;
  Buffer<int64_t> starts;  // of each term's postings
  Buffer<Posting> postings;
  Buffer<int32_t> dense_slot;  // a frequent term's column of `dense`; -1 for the others
  Buffer<float> dense;         // strip by strip, each with its part of every column
  Buffer<float> bias;

 private:
  void add_row(int64_t row) {
    double squares = 0;
    for (int64_t e = rows.starts[row]; e < rows.starts[row + 1]; ++e) {
      const int64_t term = rows.terms[e];
      const double value = rows.values[e] * scale;
      squares += value * value;
      if (dense_slot[term] >= 0) {
        dense[(row / kStrip * dense_count + dense_slot[term]) * kStrip + row % kStrip] =
            float(value);
      } else {
        // Each term's cursor ends where the next term starts.
        postings[starts[term + 1]++] = {int32_t(row), float(value)};
      }
    }
    const int64_t terms = rows.starts[row + 1] - rows.starts[row];
    // A row too long for the bound passes every cutoff.
    bias[row] = terms > FNN_MAX_SCREENED_FEATURES ? FloatScores::kHighest
                : by_product                      ? SparseProductBound::bias({squares, 0}, terms)
                                                  : FloatEuclideanBound::bias({squares, 0}, terms);
  }

  int64_t term_count_;
  bool started_ = false;
};

}  // namespace
