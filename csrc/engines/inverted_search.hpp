// Sparse search: score every row in float32, measure the k best, then measure whichever others pass
// the certain cutoff of what has been found.
#pragma once

#include "base/doubles.hpp"
#include "collect/task.hpp"
#include "screen/inverted.hpp"

namespace {

// Columns that both rows lack would add zero, so these are the bits of the dense sum.
template <class Metric>
FNN_INLINE double sparse_key(const fnn_csr& left, int64_t left_row, const fnn_csr& right,
                             int64_t right_row) {
  int64_t a = left.starts[left_row], b = right.starts[right_row];
  const int64_t a_end = left.starts[left_row + 1], b_end = right.starts[right_row + 1];
  double total = 0;
  const auto add = [&](double one, double other) {
    total = Metric().template step<OneDouble>(total, one, other);
  };
  while (a < a_end && b < b_end) {
    // Multiplying by 0 or 1 is exact, and avoids a branch that cannot be predicted.
    const int in_left = left.columns[a] <= right.columns[b];
    const int in_right = right.columns[b] <= left.columns[a];
    add(left.values[a] * in_left, right.values[b] * in_right);
    a += in_left, b += in_right;
  }
  for (; a < a_end; ++a) add(left.values[a], 0);
  for (; b < b_end; ++b) add(0, right.values[b]);
  return total;
}

template <class D, class Tile>
class InvertedSearch {
  using Index = InvertedIndex<Tile>;

 public:
  static bool search(void* job, int64_t number) {
    const Task task(job, number);
    InvertedSearch search(task);
    if (!search.all_scores_ || !search.frequent_ || !search.seed_keys_ || !search.seeds_ ||
        !search.columns_) {
      return false;
    }
    if (search.in_lanes_) {
      memset(search.columns_, 0, size_t(search.width_) * D::kLanes * sizeof(double));
    }
    for (int64_t first = 0; first < task.size() && !task.should_stop(); first += search.group_) {
      const Range group{first, lesser(first + search.group_, task.size())};
      search.score_frequent(group);
      // A query's scores are used while they are in the cache.
      for (int64_t i = first, size = search.in_lanes_ ? D::kLanes : 1; i < group.end; i += size) {
        search.answer({i, lesser(i + size, group.end)}, i - first);
      }
    }
    return true;
  }

 private:
  static constexpr int64_t kMaxGroupSize = 16, kMaxScores = 1 << 21, kMaxWidthInLanes = 1 << 18;
  struct Frequent {
    int32_t slot;
    float weight;
  };

  explicit InvertedSearch(const Task& task)
      : task_(task),
        index_(*static_cast<const Index*>(task.job.engine)),
        queries_(task.job.sparse_queries),
        group_(clamped<int64_t>(kMaxScores / index_.padded, 1, lesser(kMaxGroupSize, task.size()))),
        all_scores_(group_ * index_.padded),
        frequent_(group_ * index_.dense_count),
        width_(index_.rows.width),
        is_full_(width_ && index_.rows.starts[index_.rows.count] / width_ == index_.rows.count),
        in_lanes_(is_full_ && !index_.by_product && width_ <= kMaxWidthInLanes && task.size() > 1),
        columns_(in_lanes_ ? width_ * D::kLanes : 0),
        seed_keys_(task.k()),
        seeds_(task.k() * D::kLanes) {}

  struct Query {
    int64_t number, terms;
    double scale;
    Narrowed narrowed;
    float* scores;
    Collector collector;
  };

  void answer(Range members, int64_t place_in_group) {
    const int64_t k = task_.k();
    Query queries[D::kLanes];
    for (int64_t n = 0; n < members.size(); ++n) {
      start(queries[n], members.begin + n, place_in_group + n, seeds_ + n * k);
    }
    for (int64_t place = 0; place < k; ++place) {
      if (in_lanes_) {
        measure_seeds_in_lanes(queries, members.size(), place);
        continue;
      }
      for (int64_t n = 0; n < members.size(); ++n) {
        if (seeds_[n * k + place] >= 0) measure(queries[n], seeds_[n * k + place]);
      }
    }
    for (int64_t n = 0; n < members.size(); ++n)
      task_.report(members.begin + n, finish(queries[n]));
  }

  // Completes a query's scores, and finds its *seeds*: the k rows that score best.
  void start(Query& query, int64_t i, int64_t place_in_group, int64_t* seeds) {
    const int64_t number = task_.query(i);
    const Range entries{queries_.starts[number], queries_.starts[number + 1]};
    query = {number,
             entries.size(),
             scales_[place_in_group],
             {0, 0},
             all_scores_ + place_in_group * index_.padded,
             task_.collector(i)};
    for (int64_t e = entries.begin; e < entries.end; ++e) {
      query.narrowed.squared_norm += weight(e, query.scale) * weight(e, query.scale);
    }
    score_rest(entries, query.scale, query.scores);
    task_.filter(i).mark_left_out(query.scores, index_.rows.count, FloatScores::kLowest);
    if (!task_.k()) return;
    const float cutoff = certain_cutoff(query);
    Nearest likeliest(seed_keys_, seeds, task_.k(), -double(cutoff));
    for_rows_above(query.scores, cutoff, [&](int64_t row) {
      likeliest.offer(-query.scores[row], row);
      return float(-likeliest.threshold());
    });
    likeliest.finish<D>();
  }

  // Measures the other rows that pass the certain cutoff, and returns the query's outcome.
  int64_t finish(Query& query) {
    constexpr int64_t kMeasuredBeforeCounting = 64;
    float cutoff = certain_cutoff(query);
    int64_t outcome = 0;
    for_rows_above(query.scores, cutoff, [&](int64_t row) {
      if (outcome < 0) return FloatScores::kHighest;
      const double threshold = query.collector.threshold();
      measure(query, row);
      if (query.collector.threshold() < threshold) cutoff = certain_cutoff(query);
      if (++outcome == kMeasuredBeforeCounting && task_.job.budget) {
        int64_t left = 0;
        for (int64_t other = row; other < index_.rows.count; ++other)
          left += query.scores[other] > cutoff;
        if (left > task_.job.budget) outcome = FNN_OVER_BUDGET;
      }
      return cutoff;
    });
    query.collector.template finish<D>();
    return outcome;
  }

  float certain_cutoff(const Query& query) const {
    const double threshold = query.collector.threshold();
    if (threshold == -kInfinity) return FloatScores::kHighest;
    if (query.terms > FNN_MAX_SCREENED_FEATURES) return FloatScores::kLowest;
    if (index_.by_product)
      return SparseProductBound::certain_cutoff(threshold, query.scale, index_.scale);
    return FloatEuclideanBound::certain_cutoff(threshold, query.narrowed,
                                               {index_.scale, query.terms});
  }

  void measure(Query& query, int64_t row) {
    query.collector.offer(key(query.number, row), row);
    query.scores[row] = FloatScores::kLowest;
  }

  double key(int64_t query, int64_t row) const {
    if (!index_.by_product) return sparse_key<SquaredEuclidean>(queries_, query, index_.rows, row);
    if (!is_full_) return sparse_key<InnerProduct>(queries_, query, index_.rows, row);
    // The columns that the query lacks would add zero.
    const double* values = index_.rows.values + row * width_;
    double total = 0;
    for (int64_t e = queries_.starts[query]; e < queries_.starts[query + 1]; ++e) {
      total =
          InnerProduct().step<OneDouble>(total, queries_.values[e], values[queries_.columns[e]]);
    }
    return total;
  }

  // For rows that store every column, such as cluster centres. A key then takes a step per column,
  // so each lane holds one query, made dense in `columns_`, and its seed at this place.
  void measure_seeds_in_lanes(Query* queries, int64_t count, int64_t place) {
    const auto fill = [&](double factor) {
      for (int64_t n = 0; n < count; ++n) {
        for (int64_t e = queries_.starts[queries[n].number], end = e + queries[n].terms; e < end;
             ++e) {
          columns_[queries_.columns[e] * D::kLanes + n] = factor * queries_.values[e];
        }
      }
    };
    const double* rows[D::kLanes];
    for (int64_t n = 0; n < D::kLanes; ++n) {
      rows[n] = index_.rows.values +
                greater<int64_t>(n < count ? seeds_[n * task_.k() + place] : 0, 0) * width_;
    }
    fill(1);
    const SquaredEuclidean metric;
    const double* columns = columns_;
    auto sums = D::all(0);
    for (int64_t j = 0; j + 1 < width_; j += 2) {
      typename D::Vec ones, others;
      D::load_two_columns(rows, j, ones, others);
      sums = metric.step<D>(sums, ones, D::load(columns + j * D::kLanes));
      sums = metric.step<D>(sums, others, D::load(columns + (j + 1) * D::kLanes));
    }
    double keys[D::kLanes];
    D::store(keys, sums);
    for (int64_t n = 0, last = width_ - 1; n < count; ++n) {
      const int64_t row = seeds_[n * task_.k() + place];
      if (row < 0) continue;
      if (width_ % 2)
        keys[n] = metric.step<OneDouble>(keys[n], rows[n][last], columns[last * D::kLanes + n]);
      queries[n].collector.offer(keys[n], row);
      queries[n].scores[row] = FloatScores::kLowest;
    }
    fill(0);
  }

  // Distances need the rows' scale. Products allow any, and their bound wants a norm of at most 1.
  double scale_of(int64_t query) const {
    if (!index_.by_product) return index_.scale;
    double squares = 1e-260;
    for (int64_t e = queries_.starts[query]; e < queries_.starts[query + 1]; ++e) {
      squares += queries_.values[e] * queries_.values[e];
    }
    return 1 / sqrt(squares);
  }

  double weight(int64_t entry, double scale) const {
    return clamped(queries_.values[entry] * scale, -kMaxFloatCoordinate, kMaxFloatCoordinate);
  }

  void score_rest(Range entries, double scale, float* __restrict scores) {
    for (int64_t e = entries.begin; e < entries.end; ++e) {
      const int64_t term = queries_.terms[e];
      if (term < 0) continue;
      const float factor = float(weight(e, scale));
      const auto* end = index_.postings + index_.starts[term + 1];
      for (const auto* posting = index_.postings + index_.starts[term]; posting < end; ++posting) {
        scores[posting->row] += factor * posting->value;
      }
    }
    const float* bias = index_.bias;
    // A sum of 0 means no shared column if values are positive and their products do not underflow
    // in float32, as is true of documents.
    const float unshared = index_.overlapping_only ? FloatScores::kLowest : 0;
    for (int64_t row = 0, end = index_.padded; row < end; ++row) {
      const float dot = scores[row] == 0 ? unshared : scores[row];
      scores[row] = dot + bias[row];
    }
  }

  // Starts the scores from the frequent terms. The group shares each strip while it is in the
  // cache.
  void score_frequent(Range group) {
    int64_t starts[kMaxGroupSize + 1] = {}, count = 0;
    for (int64_t place = 0; place < group.size(); starts[++place] = count) {
      const int64_t query = task_.query(group.begin + place);
      scales_[place] = scale_of(query);
      for (int64_t e = queries_.starts[query]; e < queries_.starts[query + 1]; ++e) {
        const int64_t term = queries_.terms[e];
        if (term < 0 || index_.dense_slot[term] < 0) continue;
        frequent_[count++] = {index_.dense_slot[term], float(weight(e, scales_[place]))};
      }
    }
    for (int64_t first = 0; first < index_.padded; first += Index::kStrip) {
      for (int64_t place = 0; place < group.size(); ++place) {
        const float* strip = index_.dense + first * index_.dense_count;
        const Range terms{starts[place], starts[place + 1]};
        float* scores = all_scores_ + place * index_.padded + first;
        if (index_.rows.count - first > Index::kStrip / 4) {
          score_strip<Index::kStripVectors>(strip, terms, scores);
        } else {
          memset(scores, 0, Index::kStrip * sizeof(float));
          score_strip<Index::kStripVectors / 4>(strip, terms, scores);
        }
      }
    }
  }

  template <int kVectors>
  FNN_INLINE void score_strip(const float* strip, Range terms, float* scores) {
    typename Tile::Vec sums[kVectors];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = Tile::all(0);
    for (const Frequent* term = frequent_ + terms.begin; term < frequent_ + terms.end; ++term) {
      const auto factor = Tile::all(term->weight);
      const float* column = strip + term->slot * Index::kStrip;
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = Tile::multiply_add(sums[v], factor, Tile::load(column + v * Tile::kLanes));
      }
    }
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) Tile::store(scores + v * Tile::kLanes, sums[v]);
  }

  // `action` takes a row and returns the cutoff from then on.
  template <class Action>
  FNN_INLINE void for_rows_above(const float* scores, float cutoff, Action action) {
    for (int64_t first = 0, end = index_.padded; first < end; first += Tile::kLanes) {
      unsigned passed = Tile::above(Tile::load(scores + first), Tile::all(cutoff));
      for (; passed; passed &= passed - 1) cutoff = action(first + lowest_bit(passed));
    }
  }

  const Task& task_;
  const Index& index_;
  const fnn_csr& queries_;
  const int64_t group_;  // how many queries are scored together
  Buffer<float> all_scores_;
  double scales_[kMaxGroupSize];
  Buffer<Frequent> frequent_;
  const int64_t width_;
  const bool is_full_;      // every row stores every column
  const bool in_lanes_;     // see measure_seeds_in_lanes
  Buffer<double> columns_;  // zero between uses
  Buffer<double> seed_keys_;
  Buffer<int64_t> seeds_;
};

}  // namespace
