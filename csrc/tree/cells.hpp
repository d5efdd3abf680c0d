// Dividing a Euclidean screen's rows into compact cells, by a few rounds of k-means on its grid.
//
// Centres are points of the grid, scored by the tile like any row, and each row joins the cell
// whose centre scores highest for it. That is all that `distance_bounds` needs: how good the
// centres are affects speed alone.
#pragma once

#include "screen/euclidean_bound.hpp"
#include "screen/screen.hpp"

namespace {

template <class D, class Tile>
class Cells {
  using Bound = WholeEuclideanBound;
  using Tiled = Screen<D, Tile, Bound>;
  using Word = typename Tile::Word;
  static constexpr int64_t kPanelRows = Panels<Tile>::kRows;

 public:
  bool prepare(const Tiled& screen, int64_t wanted) {
    const int64_t rows = screen.rows.count;
    screen_ = &screen, width_ = screen.rows.width;
    count = clamped<int64_t>(wanted, 1, rows);
    sample_ = lesser(rows, kSampleACell * count);
    centres.shape(width_, screen.panels.half_levels, screen.panels.run_words);
    if (!centres.allocate(count)) return false;
    stride = centres.count * kPanelRows;
    if (!points_.allocate(count * width_) || !squared_norms_.allocate(stride) ||
        !cell_of_.allocate(rows) || !squared_distances_.allocate(rows) ||
        !positions.allocate(count) || !radii_.allocate(stride) ||
        !per_separation_.allocate(count * stride)) {
      return false;
    }
    for (int64_t c = 0; c < count; ++c) {
      screen.narrow(screen.rows, sample_row(c * sample_ / count, sample_), points_ + c * width_);
    }
    return true;
  }

  // Rounds on a sample move the centres, and the last assigns all the rows.
  int64_t next_round() {
    if (round_ > kMoves) return 0;
    if ((round_ && !move_centres()) || !pack_centres()) return -1;
    assigned_ = ++round_ > kMoves ? screen_->rows.count : sample_;
    return divide_up(assigned_, kRowsATask);
  }

  bool run(int64_t task) {
    const int64_t begin = task * kRowsATask, total = lesser(kRowsATask, assigned_ - begin);
    Buffer<Word> words(total * centres.query_words);
    double squared_norms[kRowsATask];
    return words &&
           screen_->encode_queries(
               screen_->rows, total, [&](int64_t n) { return sample_row(begin + n, assigned_); },
               words,
               [&](int64_t n, const Narrowed& row) { squared_norms[n] = row.squared_norm; }) &&
           for_each_nearest(words, centres.query_words, total,
                            [&](int64_t n, int32_t cell, const int32_t* scores) {
                              cell_of_[begin + n] = cell;
                              squared_distances_[begin + n] =
                                  float(squared_norms[n] - 2.0 * scores[cell] + 1);
                            });
  }

  // Gives each cell whole panels of the screen, with cells that are near each other close together.
  bool lay_out(Tiled& screen) {
    Buffer<int64_t> sizes(count);
    if (!sizes || !measure_separations()) return false;
    memset(sizes, 0, size_t(count) * sizeof(int64_t));
    memset(radii_, 0, size_t(stride) * sizeof(float));
    for (int64_t row = 0; row < assigned_; ++row) {
      ++sizes[cell_of_[row]];
      radii_[cell_of_[row]] = greater(radii_[cell_of_[row]], squared_distances_[row]);
    }
    int64_t end = 0;
    for (int64_t cell = 0; cell >= 0;) {
      radii_[cell] = sqrtf(radii_[cell]) * (1 + kMargin);
      positions[cell] = {end, end};
      end += round_up(sizes[cell], kPanelRows), sizes[cell] = -1;
      const float* closeness = per_separation_ + cell * stride;
      cell = -1;
      for (int64_t c = 0; c < count; ++c) {
        if (sizes[c] >= 0 && (cell < 0 || closeness[c] > closeness[cell])) cell = c;
      }
    }
    if (end > INT32_MAX || !screen.lay_out(end)) return false;
    memset(screen.order, -1, size_t(end) * sizeof(int32_t));
    for (int32_t row = 0; row < assigned_; ++row)
      screen.order[positions[cell_of_[row]].end++] = row;
    points_.release(), cell_of_.release(), squared_distances_.release();
    return true;
  }

  // Calls take(n, nearest cell, scores of all cells) for each point whose words are `step` apart.
  template <class Take>
  FNN_INLINE bool for_each_nearest(const Word* words, int64_t step, int64_t total,
                                   Take take) const {
    Buffer<int32_t> scores(Tile::kQueries * stride);
    for (int64_t first = 0; scores && first < total; first += Tile::kQueries) {
      const int64_t size = lesser<int64_t>(Tile::kQueries, total - first);
      score_all(centres, words + first * step, step, size, scores);
      for (int64_t q = 0; q < size; ++q)
        take(first + q, nearest(scores + q * stride), scores + q * stride);
    }
    return scores;
  }

  // From a query's scores, writes for each cell a number that |q^ - x^| reaches for all its rows x.
  //
  // Let a be the query's nearest cell and c the row's. The difference f(p) of a point's scores for
  // a and for c is p.(a - c) plus a constant, and f(x^) <= 0. So f(q^) <= (q^ - x^).(a - c), and
  // |q^ - x^| >= f(q^) / |a - c|: the distance to the plane between the cells. Also, by the
  // triangle inequality, |q^ - x^| >= |q^ - c| - radius, where |q^ - c|^2 >= |q^|^2 - 2 score. The
  // whole numbers are exact, and each term has under six roundings of 2^-24, which kMargin covers.
  FNN_INLINE void distance_bounds(const int32_t* __restrict scores, int32_t own,
                                  double squared_norm, float* __restrict bounds) const {
    const float *per_separation = per_separation_ + own * stride, *radii = radii_;
    const double best = scores[own];
    for (int64_t c = 0, end = count; c < end; ++c) {
      const float to_plane = float(best - scores[c]) * per_separation[c];
      const float to_centre = sqrtf(greater(float(squared_norm - 2.0 * scores[c]), 0.0f));
      bounds[c] = greater(to_plane * (1 - kMargin), to_centre * (1 - kMargin) - radii[c]);
    }
  }

  static constexpr float kMargin = 1e-5f;
  int64_t count, stride;  // of cells, and the same rounded up to whole panels
  Panels<Tile> centres;
  Buffer<Range> positions;  // of each cell's rows in the screen

 private:
  static constexpr int64_t kSampleACell = 10, kMoves = 3, kRowsATask = 40 * Tile::kQueries;

  int64_t sample_row(int64_t n, int64_t total) const { return n * screen_->rows.count / total; }

  // The first cell with the highest of a point's scores.
  FNN_INLINE int32_t nearest(int32_t* scores) const {
    for (int64_t c = count; c < stride; ++c) scores[c] = INT32_MIN;
    int32_t best = INT32_MIN;
    for (int64_t c = 0, end = stride; c < end; ++c) best = greater(best, scores[c]);
    for (int32_t first = 0;; first += Tile::kLanes) {
      const unsigned found = Tile::above(Tile::load(scores + first), Tile::all(best - 1));
      if (found) return first + lowest_bit(found);
    }
  }

  bool pack_centres() {
    return centres.fill({0, centres.count}, [&](int64_t c, int32_t& bias) -> const double* {
      if (c >= count) return nullptr;
      const double* point = points_ + c * width_;
      double squares = 0;
      for (int64_t j = 0; j < width_; ++j) squares += point[j] * point[j];
      squared_norms_[c] = squares, bias = Bound::bias({squares, 0}, width_);
      return point;
    });
  }

  bool move_centres() {
    Buffer<double> sums(count * (width_ + 1)), room(width_);
    if (!sums || !room) return false;
    memset(sums, 0, size_t(count * (width_ + 1)) * sizeof(double));
    for (int64_t n = 0; n < sample_; ++n) {
      if (n + 4 < sample_) prefetch_row(screen_->rows, sample_row(n + 4, sample_));
      screen_->narrow(screen_->rows, sample_row(n, sample_), room);
      double* __restrict sum = sums + cell_of_[n] * (width_ + 1);
      for (int64_t j = 0, width = width_; j < width; ++j) sum[j] += room[j];
      ++sum[width_];
    }
    for (int64_t c = 0; c < count; ++c) {
      const double* sum = sums + c * (width_ + 1);
      for (int64_t j = 0; sum[width_] && j < width_; ++j) {
        points_[c * width_ + j] = floor(sum[j] / sum[width_] + 0.5);
      }
    }
    return true;
  }

  // 1 / |a - c| for each pair of centres, or less. Equal centres have equal scores, so for them any
  // finite value will do.
  bool measure_separations() {
    Buffer<Word> words(count * centres.query_words);
    for (int64_t a = 0; words && a < count; ++a) {
      centres.encode_query(points_ + a * width_, words + a * centres.query_words);
    }
    return words && for_each_nearest(words, centres.query_words, count,
                                     [&](int64_t a, int32_t, const int32_t* scores) {
                                       const double squared_norm = squared_norms_[a];
                                       float* __restrict row = per_separation_ + a * stride;
                                       for (int64_t c = 0, end = count; c < end; ++c) {
                                         row[c] =
                                             1 / sqrtf(float(squared_norm - 2.0 * scores[c] + 1));
                                       }
                                     });
  }

  const Tiled* screen_;
  int64_t width_, sample_, assigned_, round_ = 0;
  Buffer<double> points_, squared_norms_;  // of the centres
  Buffer<int32_t> cell_of_;
  Buffer<float> squared_distances_;  // from each row to its centre, or 1 more
  Buffer<float> radii_, per_separation_;
};

}  // namespace
