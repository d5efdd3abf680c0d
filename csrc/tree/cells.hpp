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
  bool prepare(const Tiled& screen, int64_t wanted, int64_t threads) {
    const int64_t rows = screen.rows.count;
    screen_ = &screen, width_ = screen.rows.width;
    count = clamped<int64_t>(wanted, 1, rows);
    sample_ = lesser(rows, kSampleRowsPerCell * count);
    centres.shape(width_, screen.panels.half_levels, screen.panels.run_words);
    if (!centres.allocate(count)) return false;
    stride = centres.count * kPanelRows;
    tables_ = clamped<int64_t>(kMaxLeads / (count * stride), 1, threads);
    if (!points_.allocate(count * width_) || !squared_norms_.allocate(stride) ||
        !cell_of_.allocate(rows) || !positions.allocate(count) ||
        !leads_.allocate(tables_ * count * stride) || !planes_.allocate(2 * count * stride)) {
      return false;
    }
    for (int64_t c = 0; c < count; ++c) {
      screen.narrow(screen.rows, sample_row(c * sample_ / count, sample_), points_ + c * width_);
    }
    return true;
  }

  // Rounds on a sample move the centres. Later ones assign all the rows, a part at a time, with a
  // task for each table of leads.
  int64_t next_round() {
    if (moves_ <= kMoves) {
      if ((moves_ && !move_centres()) || !pack_centres()) return -1;
      if (++moves_ <= kMoves) return divide_up(sample_, kGroup);
    }
    const int64_t size = tables_ * round_up(1 + kWorkPerTask / (stride * (width_ + 16)), kGroup);
    part_ = {part_.end, lesser(part_.end + size, screen_->rows.count)};
    return part_.size() ? tables_ : 0;
  }

  bool run(int64_t task) {
    if (moves_ <= kMoves) {
      return assign({task * kGroup, lesser((task + 1) * kGroup, sample_)}, sample_, nullptr);
    }
    int32_t* leads = leads_ + task * count * stride;
    for (int64_t i = 0, end = part_.begin ? 0 : count * stride; i < end; ++i) leads[i] = INT32_MAX;
    const auto start = [&](int64_t n) { return part_.begin + part_.size() * n / tables_; };
    return assign({start(task), start(task + 1)}, screen_->rows.count, leads);
  }

  // Gives each cell whole panels of the screen, with cells that are near each other close together.
  bool lay_out(Tiled& screen) {
    const int64_t rows = screen.rows.count;
    Buffer<int64_t> sizes(count);
    if (!sizes || !place_planes()) return false;
    memset(sizes, 0, size_t(count) * sizeof(int64_t));
    for (int64_t row = 0; row < rows; ++row) ++sizes[cell_of_[row]];
    int64_t end = 0;
    for (int64_t cell = 0; cell >= 0;) {
      positions[cell] = {end, end};
      end += round_up(sizes[cell], kPanelRows), sizes[cell] = -1;
      const float* closeness = planes_ + 2 * cell * stride;
      float closest = -1;
      cell = -1;
      for (int64_t c = 0; c < count; ++c) {
        if (FNN_RARELY((closeness[c] > closest) & (sizes[c] >= 0))) closest = closeness[cell = c];
      }
    }
    if (end > INT32_MAX || !screen.lay_out(end)) return false;
    memset(screen.order, -1, size_t(end) * sizeof(int32_t));
    for (int32_t row = 0; row < rows; ++row) screen.order[positions[cell_of_[row]].end++] = row;
    points_.release(), cell_of_.release(), leads_.release();
    return true;
  }

  // Calls take(n, nearest cell, scores of all cells) for each point whose words are `step` apart.
  template <class Take>
  FNN_INLINE bool for_each_nearest(const Word* words, int64_t step, int64_t total,
                                   Take take) const {
    const int64_t most = centres.queries_per_tile(total, stride);
    Buffer<int32_t> scores(most * stride);
    for (int64_t first = 0; scores && first < total; first += most) {
      const int64_t size = lesser(most, total - first);
      score_all(centres, words + first * step, step, size, scores);
      for (int64_t q = 0; q < size; ++q)
        take(first + q, nearest(scores + q * stride), scores + q * stride);
    }
    return scores;
  }

  // From a query's scores, writes for each cell a lower bound on |q^ - x^| over its rows x.
  //
  // Let a be the query's nearest cell and c the row's. The difference f(p) of a point's scores for
  // a and for c is p.(a - c) plus a constant. The *lead* of c over a is the least -f(x^) of its
  // rows. So f(q^) + lead <= (q^ - x^).(a - c), and |q^ - x^| >= (f(q^) + lead) / |a - c|: the
  // distance to a plane that touches the cell. f is half a difference of squared distances, give or
  // take 1, so it fits 32 bits. Both terms are exact and not negative, and then take under eight
  // roundings of 2^-24, which kMargin covers.
  FNN_INLINE void distance_bounds(const int32_t* __restrict scores, int32_t own,
                                  float* __restrict bounds) const {
    const float *slopes = planes_ + 2 * own * stride, *offsets = slopes + stride;
    const int32_t best = scores[own];
    for (int64_t c = 0, end = count; c < end; ++c) {
      bounds[c] = float(best - scores[c]) * slopes[c] + offsets[c];
    }
  }

  static constexpr float kMargin = 1e-5f;
  int64_t count, stride;  // of cells, and the same rounded up to whole panels
  Panels<Tile> centres;
  Buffer<Range> positions;  // of each cell's rows in the screen

 private:
  static constexpr int64_t kSampleRowsPerCell = 10, kMoves = 3, kGroup = 40 * Tile::kQueries;
  static constexpr int64_t kMaxLeads = 1 << 22, kWorkPerTask = 1 << 29;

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

  // Assigns these of `total` evenly spread rows to cells, and lowers the cells' leads if given.
  bool assign(Range part, int64_t total, int32_t* leads) {
    Buffer<Word> words(kGroup * centres.query_words);
    const auto take = [&](int64_t n, int32_t cell, const int32_t* __restrict scores) {
      cell_of_[part.begin + n] = cell;
      if (!leads) return;
      int32_t* __restrict row = leads + cell * stride;
      const int32_t best = scores[cell];
      for (int64_t a = 0, end = count; a < end; ++a) row[a] = lesser(row[a], best - scores[a]);
    };
    const auto row_of = [&](int64_t n) {
      return leads ? part.begin + n : sample_row(part.begin + n, total);
    };
    for (; words && part.size() > 0; part.begin += kGroup) {
      const int64_t size = lesser(kGroup, part.size());
      if (!screen_->encode_queries(screen_->rows, size, row_of, words, [](int64_t, Narrowed) {}) ||
          !for_each_nearest(words, centres.query_words, size, take)) {
        return false;
      }
    }
    return words;
  }

  // |a|^2 - 2 score + 1 is at least |a - c|^2. Equal centres have equal scores and a lead of 0, so
  // for them any finite slope will do.
  bool place_planes() {
    Buffer<Word> words(count * centres.query_words);
    for (int64_t a = 0; words && a < count; ++a) {
      centres.encode_query(points_ + a * width_, words + a * centres.query_words);
    }
    for (int64_t table = 1, size = count * stride; table < tables_; ++table) {
      int32_t* __restrict leads = leads_, * __restrict others = leads_ + table * size;
      for (int64_t i = 0; i < size; ++i) leads[i] = lesser(leads[i], others[i]);
    }
    const auto take = [&](int64_t a, int32_t, const int32_t* scores) {
      const double squared_norm = squared_norms_[a];
      float* __restrict slopes = planes_ + 2 * a * stride, * __restrict offsets = slopes + stride;
      for (int64_t c = 0, end = count; c < end; ++c) {
        slopes[c] = (1 - kMargin) / sqrtf(float(greater(squared_norm - 2.0 * scores[c] + 1, 1.0)));
      }
      for (int64_t c = 0; c < count; ++c) offsets[c] = float(leads_[c * stride + a]) * slopes[c];
    };
    return words && for_each_nearest(words, centres.query_words, count, take);
  }

  const Tiled* screen_;
  int64_t width_, sample_, tables_, moves_ = 0;
  Range part_ = {0, 0};
  Buffer<double> points_, squared_norms_;  // of the centres
  Buffer<int32_t> cell_of_;
  Buffer<int32_t> leads_;  // tables with a row for each cell: its leads over the others
  Buffer<float> planes_;   // for each cell a, 1 / |a - c| and then lead / |a - c| for all c
};

}  // namespace
