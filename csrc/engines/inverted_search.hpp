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
    if (!search.all_scores_ || !search.frequent_ || !search.seed_keys_ || !search.seeds_) {
      return false;
    }
    for (int64_t first = 0; first < task.size() && !task.should_stop(); first += search.group_) {
      const Range group{first, lesser(first + search.group_, task.size())};
      search.score_frequent(group);
      for (int64_t i = first; i < group.end; ++i) search.answer(i, i - first);
    }
    return true;
  }

 private:
  static constexpr int64_t kMaxGroupSize = 16, kMaxScores = 1 << 21;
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
        seed_keys_(task.k()),
        seeds_(task.k()) {}

  void answer(int64_t i, int64_t place_in_group) {
    scores_ = all_scores_ + place_in_group * index_.padded;
    const int64_t query = task_.query(i), k = task_.k();
    const Range entries{queries_.starts[query], queries_.starts[query + 1]};
    const double scale = scales_[place_in_group];
    Narrowed narrowed{0, 0};
    for (int64_t e = entries.begin; e < entries.end; ++e) {
      narrowed.squared_norm += weight(e, scale) * weight(e, scale);
    }
    score_rest(entries, scale);
    leave_out(task_.filter(i));

    Collector collector = task_.collector(i);
    const auto certain_cutoff = [&] {
      const double threshold = collector.threshold();
      if (entries.size() > FNN_MAX_SCREENED_FEATURES) return FloatScores::kLowest;
      if (index_.by_product)
        return SparseProductBound::certain_cutoff(threshold, scale, index_.scale);
      return FloatEuclideanBound::certain_cutoff(threshold, narrowed,
                                                 {index_.scale, entries.size()});
    };
    float cutoff = certain_cutoff();
    const auto measure = [&](int64_t row) {
      const double threshold = collector.threshold();
      collector.offer(index_.by_product
                          ? sparse_key<InnerProduct>(queries_, query, index_.rows, row)
                          : sparse_key<SquaredEuclidean>(queries_, query, index_.rows, row),
                      row);
      scores_[row] = FloatScores::kLowest;
      return collector.threshold() < threshold ? cutoff = certain_cutoff() : cutoff;
    };
    if (k) {
      Nearest likeliest(seed_keys_, seeds_, k, -double(cutoff));
      for_rows_above(cutoff, [&](int64_t row) {
        likeliest.offer(-scores_[row], row);
        return float(-likeliest.threshold());
      });
      likeliest.finish<D>();
      for (int64_t place = 0; place < k && seeds_[place] >= 0; ++place) measure(seeds_[place]);
    }
    for_rows_above(cutoff, measure);
    collector.finish<D>();
    task_.report(i, 0);
  }

  void leave_out(Filter filter) {
    float* __restrict scores = scores_;
    const int64_t count = index_.rows.count;
    for (int64_t row = greater<int64_t>(filter.skipped.begin, 0);
         row < lesser(filter.skipped.end, count); ++row) {
      scores[row] = FloatScores::kLowest;
    }
    for (int64_t row = 0; (filter.allowed || filter.groups) && row < count; ++row) {
      scores[row] = filter.passes(row) ? scores[row] : FloatScores::kLowest;
    }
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

  void score_rest(Range entries, double scale) {
    float* __restrict scores = scores_;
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
        score_strip(index_.dense + first * index_.dense_count, {starts[place], starts[place + 1]},
                    all_scores_ + place * index_.padded + first);
      }
    }
  }

  FNN_INLINE void score_strip(const float* strip, Range terms, float* scores) {
    constexpr int kVectors = Index::kStripVectors;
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
  FNN_INLINE void for_rows_above(float cutoff, Action action) {
    const float* scores = scores_;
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
  float* scores_ = nullptr;  // of the query being answered
  double scales_[kMaxGroupSize];
  Buffer<Frequent> frequent_;
  Buffer<double> seed_keys_;
  Buffer<int64_t> seeds_;
};

}  // namespace
