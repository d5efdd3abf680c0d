// A Euclidean screen in two stages: the tile scores a short *head* of each row (a PCA projection),
// and only the rows that pass are scored at full width, in bytes.
//
// Let A hold the axes: any whole numbers, but an axis longer than 32767 is taken as zero. Let s^2
// be at least the largest eigenvalue of A A'. Then M = I - A'A / s^2 is positive semidefinite, and
// for narrow points p^ the head is
//     H(p^) = (A p^ / s, sqrt(p^' M p^)),    where p^' M p^ = |p^|^2 - |A p^|^2 / s^2.
// As |z|^2 = |A z|^2 / s^2 + z' M z, and sqrt(z' M z) obeys the triangle inequality,
//     |H(q^) - H(x^)| <= |q^ - x^|.
// So axes that are inaccurate, skewed or repeated only cost time. s^2 is Gershgorin's bound: the
// largest sum of absolute values in a row of A A', whose entries are exact.
//
// A p^ is exact too: by Cauchy-Schwarz it is under 2^15 * 128 sqrt(d) < 2^31 for d <= kMaxFeatures.
// Let there be h <= 1024 axes. The h + 1 coordinates then take a few roundings in float64,
// and one to float32. The last is the root of a difference that errs by under (h + 4) u |p^|^2, so
// it errs by under 4e-7 |p^|, and the whole head by under 5e-7 |p^|, where |p^| <= 128 sqrt(d).
// `head_error_` allows for two such errors: the query's and the row's.
//
// A row above the full-width cutoff has |q^ - x^| <= sqrt(farthest_above), so its computed head is
// within that plus `head_error_` of the query's, and passes the heads' certain cutoff for it.
#pragma once

#include "screen/euclidean_bound.hpp"
#include "screen/screen.hpp"

namespace {

template <class D, class ByteTile, class AxesTile>
class HeadScreen {
  using Heads = Screen<D, ByteTile, WholeEuclideanBound>;

 public:
  using Tile = ByteTile;
  using Bound = WholeEuclideanBound;
  using Word = typename Tile::Word;
  using Score = typename Bound::Score;
  static constexpr int64_t kMaxFeatures = 1 << 17;
  struct Query {
    Narrowed full, head;
  };

  bool prepare(const fnn_source& source) {
    rows = source.rows;
    axis_count_ = source.axis_count;
    row_words_ = round_up(divide_up(rows.width, 4), Tile::kLanes);
    half_levels_ = Bound::half_levels(rows.width, Tile::kHalfLevels);
    head_error_ = 1e-6 * 128 * sqrt(double(rows.width));
    if (!grid_.fit(rows, half_levels_) || !lay_out_axes(source.axes)) return false;
    summary_ = {grid_.scale(), rows.width};
    return words_.allocate(rows.count * row_words_) && biases_.allocate(rows.count) &&
           head_values_.allocate(rows.count * (axis_count_ + 1)) && residuals_.allocate(tasks());
  }

  int64_t next_round() {
    if (!started_) return started_ = true, tasks();
    for (int64_t task = 0; task < tasks(); ++task) {
      summary_.residual = greater(summary_.residual, residuals_[task]);
    }
    fnn_source heads = {};
    heads.rows = head_rows(head_values_, rows.count);
    return heads_.prepare(heads) ? 0 : -1;
  }

  bool run(int64_t task) {
    const int64_t first = task * kRowsPerTask, count = lesser(kRowsPerTask, rows.count - first);
    double residual = 0;
    const bool done = project<Unsigned::kRows>(
        rows, count, [first](int64_t n) { return first + n; },
        head_values_ + first * (axis_count_ + 1), words_ + first * row_words_, row_words_,
        [&](int64_t n, Narrowed row, int32_t unshift) {
          biases_[first + n] = uint32_t(Bound::bias(row, rows.width)) + uint32_t(unshift);
          residual = greater(residual, row.residual);
        });
    residuals_[task] = residual;
    return done;
  }

  Heads& tiled() { return heads_; }
  const Heads& tiled() const { return heads_; }

  void finish_packing() {
    heads_.finish_packing();
    head_values_.release();
  }

  // The head's words, then where a full-width sum starts, then the full-width words.
  int64_t query_words() const { return heads_.query_words() + 1 + row_words_; }

  template <class NumberOf, class Take>
  bool encode_queries(const fnn_rows& points, int64_t total, NumberOf number_of, Word* words,
                      Take take) const {
    Buffer<float> values(total * (axis_count_ + 1));
    Buffer<Narrowed> full(total);
    Buffer<double> room(axis_count_ + 1);
    const int64_t stride = query_words(), start = heads_.query_words();
    if (!values || !full || !room ||
        !project<Unsigned::kQueries>(points, total, number_of, values, words + start + 1, stride,
                                     [&](int64_t n, Narrowed query, int32_t unshift) {
                                       full[n] = query, words[n * stride + start] = Word(unshift);
                                     })) {
      return false;
    }
    for (int64_t n = 0; n < total; ++n) {
      take(n, Query{full[n], heads_.narrow(head_rows(values, total), n, room)});
      heads_.panels.encode_query(room, words + n * stride);
    }
    return true;
  }

  Score certain_cutoff(double threshold, const Query& query) const {
    return Bound::certain_cutoff(threshold, query.full, summary_);
  }
  Score likely_cutoff(Score score, const Query& query, bool tight) const {
    return Bound::likely_cutoff(score, query.full, summary_, tight);
  }

  Score tile_cutoff(Score cutoff, const Query& query) const {
    if (cutoff == Bound::kLowest) return cutoff;
    const double farthest = sqrt(greater(Bound::farthest_above(cutoff, query.full), 0.0));
    return heads_.certain_cutoff((farthest + head_error_) * (farthest + head_error_), query.head);
  }
  static const Narrowed& tile_query(const Query& query) { return query.head; }

  // Gives the candidates their full-width scores, and keeps those above the cutoff.
  void rescore(Candidates<Score>& list, const Word* words, Score cutoff) const {
    const Word* query = words + heads_.query_words() + 1;
    int64_t first = 0;
    for (; first + 4 <= list.count; first += 4) rescore_some<4>(list, first, query);
    if (first + 2 <= list.count) rescore_some<2>(list, first, query), first += 2;
    if (first < list.count) rescore_some<1>(list, first, query);
    keep_if(list, [cutoff](Score score, int32_t) { return score > cutoff; });
  }

  fnn_rows rows;

 private:
  static constexpr int64_t kRowsPerTask = 40 * AxesTile::kQueries;
  int64_t tasks() const { return divide_up(rows.count, kRowsPerTask); }

  template <int kCount>
  FNN_INLINE void rescore_some(Candidates<Score>& list, int64_t first, const Word* query) const {
    int64_t numbers[kCount];
    typename Tile::Vec sums[kCount];
    FNN_UNROLL
    for (int i = 0; i < kCount; ++i) {
      numbers[i] = heads_.order[list.positions[first + i]], sums[i] = Tile::all(0);
    }
    for (int64_t word = 0; word < row_words_; word += Tile::kLanes) {
      const auto part = Tile::load(query + word);
      FNN_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const auto row = Tile::load(words_ + numbers[i] * row_words_ + word);
        sums[i] = Tile::multiply_add(sums[i], part, row);
      }
    }
    FNN_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Score lanes[Tile::kLanes];
      Tile::store(lanes, sums[i]);
      uint32_t score = biases_[numbers[i]] + query[-1];
      for (const Score lane : lanes) score += uint32_t(lane);
      list.scores[first + i] = Score(score);
    }
  }

  fnn_rows head_rows(const float* values, int64_t count) const {
    const int64_t width = axis_count_ + 1;
    return {reinterpret_cast<const char*>(values),
            count,
            width,
            width * int64_t(sizeof(float)),
            FNN_FLOAT32,
            nullptr,
            nullptr};
  }

  bool lay_out_axes(const int16_t* axes) {
    const int64_t width = rows.width;
    axes_.shape(width, 0, 1);
    if (!axes_.allocate(axis_count_)) return false;
    const int64_t stride = axes_.count * axes_.kRows;
    Buffer<double> room(width);
    Buffer<Word> words(axis_count_ * axes_.query_words);
    Buffer<Score> products(round_up(axis_count_, AxesTile::kQueries) * stride);
    if (!room || !words || !products) return false;
    const bool filled =
        axes_.fill({0, axes_.count}, [&](int64_t axis, Score& bias) -> const double* {
          if (axis >= axis_count_) return nullptr;
          double squares = 0;
          for (int64_t j = 0; j < width; ++j) {
            room[j] = axes[axis * width + j], squares += room[j] * room[j];
          }
          if (squares > 32767.0 * 32767) memset(room, 0, size_t(width) * sizeof(double));
          axes_.encode_query(room, words + axis * axes_.query_words);
          return bias = 0, room;
        });
    if (!filled) return false;
    score_all(axes_, words, axes_.query_words, axis_count_, products);
    double largest = 1;
    for (int64_t axis = 0; axis < axis_count_; ++axis) {
      double sum = 0;
      for (int64_t other = 0; other < axis_count_; ++other) {
        sum += fabs(double(products[axis * stride + other]));
      }
      largest = greater(largest, sum);
    }
    per_length_ = 1 / sqrt(largest * (1 + 1e-9));
    return true;
  }

  // Writes the points' heads and full-width words, and calls take(n, Narrowed, unshift) for each.
  template <Unsigned kSide, class NumberOf, class Take>
  bool project(const fnn_rows& points, int64_t total, NumberOf number_of, float* heads, Word* words,
               int64_t word_stride, Take take) const {
    constexpr int64_t kGroup = AxesTile::kQueries;
    const int64_t stride = axes_.count * axes_.kRows;
    Buffer<double> room(rows.width);
    Buffer<Word> wide_words(kGroup * axes_.query_words);
    Buffer<Score> products(kGroup * stride);
    if (!room || !wide_words || !products) return false;
    for (int64_t first = 0; first < total; first += kGroup) {
      const int64_t count = lesser(kGroup, total - first);
      double squared_norms[kGroup];
      for (int64_t i = 0, n = first; i < count; ++i, ++n) {
        if (n + 1 < total) prefetch_row(points, number_of(n + 1));
        const Narrowed narrowed = grid_.template narrow<true, true, kSide == Unsigned::kQueries>(
            read_row(points, number_of(n), room), room);
        auto* bytes = reinterpret_cast<int8_t*>(words + n * word_stride);
        take(n, narrowed,
             Encoding<Tile>::template encode<kSide>(room, rows.width, 4 * row_words_,
                                                    int32_t(half_levels_), bytes));
        axes_.encode_query(room, wide_words + i * axes_.query_words);
        squared_norms[i] = narrowed.squared_norm;
      }
      score_all(axes_, wide_words, axes_.query_words, count, products);
      for (int64_t i = 0; i < count; ++i) {
        float* head = heads + (first + i) * (axis_count_ + 1);
        double rest = squared_norms[i];
        for (int64_t axis = 0; axis < axis_count_; ++axis) {
          const double coordinate = products[i * stride + axis] * per_length_;
          head[axis] = float(coordinate), rest -= coordinate * coordinate;
        }
        head[axis_count_] = float(sqrt(greater(rest, 0.0)));
      }
    }
    return true;
  }

  Grid<D> grid_;
  RowSummary summary_;
  Panels<AxesTile> axes_;
  Heads heads_;
  int64_t axis_count_, row_words_;
  double half_levels_, head_error_;
  double per_length_;  // 1 / s
  bool started_ = false;
  Buffer<Word> words_;  // of each row at full width, one row after another
  Buffer<uint32_t> biases_;
  Buffer<float> head_values_;
  Buffer<double> residuals_;
};

}  // namespace
