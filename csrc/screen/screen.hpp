// A screen: a grid that narrows the rows, a bound that says which scores matter, and a tile.
//
// An engine builds it in three steps: the rounds of `next_round`, `lay_out` with an order of its
// choice, and the tasks of `pack`. head.hpp has another screen with the same interface.
#pragma once

#include "screen/bound.hpp"
#include "screen/candidates.hpp"

namespace {

template <class D, class TileTraits, class BoundTraits>
class Screen {
 public:
  using Tile = TileTraits;
  using Bound = BoundTraits;
  using Word = typename Tile::Word;
  using Score = typename Bound::Score;
  using Query = typename Bound::Query;
  static constexpr int64_t kPanelRows = Panels<Tile>::kRows;
  static constexpr int64_t kMaxFeatures = FNN_MAX_SCREENED_FEATURES;

  bool prepare(const fnn_source& source) {
    rows = source.rows;
    if constexpr (Bound::kWhole) half_levels_ = Bound::half_levels(rows.width, Tile::kHalfLevels);
    panels_per_task_ = 1 + (1 << 16) / (kPanelRows * (rows.width + 16));
    if (source.threads > 1 && rows.count * rows.width >= kMinValuesToShare) {
      panels_per_task_ =
          lesser(panels_per_task_, divide_up(rows.count, source.threads * kPanelRows));
    }
    const int64_t tasks = divide_up(rows.count, panels_per_task_ * kPanelRows);
    if (!grid_.fit(rows, half_levels_, Panels<Tile>::kSumsInHalves)) return false;
    if (Bound::kClips) return settle_grid();
    unmeasured_ = tasks;
    return extents_.allocate(tasks);
  }

  // A grid that may not clip is scaled to the farthest value, which takes a pass over the rows.
  int64_t next_round() {
    if (unmeasured_) return measured_ = unmeasured_, unmeasured_ = 0, measured_;
    if (Bound::kClips) return 0;
    double extent = 1e-130;
    for (int64_t task = 0; task < measured_; ++task) extent = greater(extent, extents_[task]);
    grid_.set_scale((half_levels_ ? grid_.highest() : 1) * (1 - 1e-9) / extent);
    return settle_grid() ? 0 : -1;
  }

  bool run(int64_t task) {
    Buffer<double> room(2 * rows.width);
    if (!room) return false;
    double* __restrict extents = room + rows.width;
    memset(extents, 0, size_t(rows.width) * sizeof(double));
    const int64_t size = panels_per_task_ * kPanelRows, width = rows.width;
    for (int64_t row = task * size; row < lesser((task + 1) * size, rows.count); ++row) {
      const double *point = read_row(rows, row, room), *centre = grid_.centre();
      for (int64_t j = 0; j < width; ++j)
        extents[j] = greater(extents[j], fabs(point[j] - centre[j]));
    }
    extents_[task] = 0;
    for (int64_t j = 0; j < width; ++j) extents_[task] = greater(extents_[task], extents[j]);
    return true;
  }

  // The screen whose panels the tile reads.
  Screen& tiled() { return *this; }
  const Screen& tiled() const { return *this; }

  // Makes room for `order`, which the caller then fills: with each row once, and -1 for padding.
  bool lay_out(int64_t positions) {
    count = positions;
    return order.allocate(count) && panels.allocate(count) && largest_.allocate(pack_tasks());
  }

  int64_t pack_tasks() const { return divide_up(panels.count, panels_per_task_); }

  bool pack(int64_t task) {
    Buffer<double> room(rows.width);
    if (!room) return false;
    const Range part{task * panels_per_task_, lesser((task + 1) * panels_per_task_, panels.count)};
    const int64_t end = lesser(part.end * kPanelRows, count), ahead = rows.width > 64 ? 2 : 12;
    Narrowed largest{0, 0};
    const bool filled = panels.fill(part, [&](int64_t position, Score& bias) -> const double* {
      if (position >= end || order[position] < 0) return nullptr;
      if (position + ahead < end && order[position + ahead] >= 0) {
        prefetch_row(rows, order[position + ahead]);
      }
      const Narrowed row = Bound::narrow_row(grid_, read_row(rows, order[position], room), room);
      largest = {greater(largest.squared_norm, row.squared_norm),
                 greater(largest.residual, row.residual)};
      bias = Bound::bias(row, summary_.additions);
      return room;
    });
    largest_[task] = largest;
    return filled;
  }

  void finish_packing() {
    for (int64_t task = 0; task < pack_tasks(); ++task) {
      summary_.residual = greater(summary_.residual, largest_[task].residual);
      summary_.squared_norm = greater(summary_.squared_norm, largest_[task].squared_norm);
    }
  }

  // A query takes this many words, of which the tile reads the first.
  int64_t query_words() const { return panels.query_words; }

  // Leaves the point's coordinates in `room`.
  Query narrow(const fnn_rows& points, int64_t number, double* room) const {
    return Bound::narrow_query(grid_, read_row(points, number, room), room);
  }

  // Narrows `total` of the points, the n-th being number_of(n), and calls take(n, Query) for each.
  template <class NumberOf, class Take>
  bool encode_queries(const fnn_rows& points, int64_t total, NumberOf number_of, Word* words,
                      Take take) const {
    Buffer<double> room(rows.width);
    for (int64_t n = 0; room && n < total; ++n) {
      if (n + 4 < total) prefetch_row(points, number_of(n + 4));
      take(n, narrow(points, number_of(n), room));
      panels.encode_query(room, words + n * query_words());
    }
    return room;
  }

  Score certain_cutoff(double threshold, const Query& query) const {
    return Bound::certain_cutoff(threshold, query, summary_);
  }
  Score likely_cutoff(Score score, const Query& query, bool tight) const {
    return Bound::likely_cutoff(score, query, summary_, tight);
  }

  // Here the tile's scores are final.
  Score tile_cutoff(Score cutoff, const Query&) const { return cutoff; }
  static const Query& tile_query(const Query& query) { return query; }
  void rescore(Candidates<Score>&, const Word*, Score) const {}

  fnn_rows rows;
  int64_t count;          // of positions
  Buffer<int32_t> order;  // the row at each position
  Panels<Tile> panels;

 private:
  static constexpr int64_t kMinValuesToShare = 8192;

  bool settle_grid() {
    summary_ = {grid_.scale(), rows.width};
    summary_.additions = float_additions(rows.width);
    const int64_t run_words = Panels<Tile>::kSumsInHalves ? longest_safe_run() : 1;
    panels.shape(rows.width, int32_t(half_levels_), run_words);
    return run_words;
  }

  // The longest run, in words, that 16-bit sums can hold for nearly all sampled rows; 0 if memory
  // ran out.
  int64_t longest_safe_run() const {
    constexpr int kSample = 16, kLengths = 4, kShortest = 4;
    Buffer<double> room(rows.width);
    if (!room) return 0;
    int unsafe[kLengths] = {};
    for (int i = 0; i < kSample; ++i) {
      Bound::narrow_row(grid_, read_row(rows, i * rows.count / kSample, room), room);
      double halves[kLengths][2] = {}, largest[kLengths] = {};
      for (int64_t first = 0, piece = 0; first < rows.width; first += 4 * kShortest, ++piece) {
        double squares[2] = {};
        for (int64_t j = first; j < lesser(first + 4 * kShortest, rows.width); ++j) {
          squares[j / 2 % 2] += room[j] * room[j];
        }
        for (int length = 0; length < kLengths; ++length) {
          for (int half = 0; half < 2; ++half) {
            double& sum = halves[length][half];
            sum = (piece % (1 << length) ? sum : 0) + squares[half];
            largest[length] = greater(largest[length], sum);
          }
        }
      }
      for (int length = 0; length < kLengths; ++length) unsafe[length] += largest[length] > 26000;
    }
    int length = kLengths - 1;
    while (length && unsafe[length] > 1) --length;
    return kShortest << length;
  }

  Grid<D> grid_;
  RowSummary summary_;
  double half_levels_ = 0;
  int64_t panels_per_task_, unmeasured_ = 0, measured_ = 0;
  Buffer<double> extents_;    // for each task of the pass
  Buffer<Narrowed> largest_;  // for each task of `pack`
};

}  // namespace
