// Sparse search: score every row in float32, measure the k best, then measure whichever others pass
// the certain bar of what has been found.
#pragma once

#include "inverted.hpp"
#include "nearest.hpp"

namespace {

// Columns that both rows lack would add zero, so these are the bits of the dense sum.
inline double sparse_key(const fnn_csr& left, int64_t left_row, const fnn_csr& right,
                         int64_t right_row) {
  int64_t a = left.starts[left_row], b = right.starts[right_row];
  const int64_t a_end = left.starts[left_row + 1], b_end = right.starts[right_row + 1];
  double total = 0;
  while (a < a_end && b < b_end) {
    // Multiplying by 0 or 1 is exact, and avoids a branch that cannot be predicted.
    const int in_left = left.columns[a] <= right.columns[b];
    const int in_right = right.columns[b] <= left.columns[a];
    const double gap = left.values[a] * in_left - right.values[b] * in_right;
    total += gap * gap;
    a += in_left, b += in_right;
  }
  for (; a < a_end; ++a) total += left.values[a] * left.values[a];
  for (; b < b_end; ++b) total += right.values[b] * right.values[b];
  return total;
}

template <class Tile>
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
  static constexpr int64_t kLargestGroup = 16, kMostScores = 1 << 21;
  struct Frequent {
    int32_t slot;
    float weight;
  };

  explicit InvertedSearch(const Task& task)
      : task_(task),
        index_(*static_cast<const Index*>(task.job.engine)),
        queries_(task.job.sparse_queries),
        group_(
            clamped<int64_t>(kMostScores / index_.padded, 1, lesser(kLargestGroup, task.size()))),
        all_scores_(group_ * index_.padded),
        frequent_(group_ * index_.dense_count),
        seed_keys_(task.job.k),
        seeds_(task.job.k) {}

  void answer(int64_t i, int64_t place_in_group) {
    scores_ = all_scores_ + place_in_group * index_.padded;
    const int64_t query = task_.query(i), k = task_.job.k;
    const Range entries{queries_.starts[query], queries_.starts[query + 1]};
    Narrowed narrowed{0, 0};
    for (int64_t e = entries.begin; e < entries.end; ++e) {
      narrowed.squared_norm += weight(e) * weight(e);
    }
    score_rest(entries);
    const Range skipped = task_.skipped(i);
    for (int64_t row = greater<int64_t>(skipped.begin, 0); row < lesser(skipped.end, index_.padded);
         ++row) {
      scores_[row] = FloatBound::kLowest;
    }

    Nearest likeliest(seed_keys_, seeds_, k, kInfinity);
    for_rows_above(FloatBound::kLowest, [&](int64_t row) {
      likeliest.offer(-scores_[row], row);
      return float(-likeliest.limit());
    });
    likeliest.finish();

    Nearest nearest = task_.nearest(i);
    const auto bar = [&] {
      if (entries.size() > FloatBound::kMostTerms) return FloatBound::kLowest;
      return FloatBound::certain_bar(nearest.limit(), index_.scale, narrowed, 0, entries.size());
    };
    const auto measure = [&](int64_t row) {
      nearest.offer(sparse_key(queries_, query, index_.rows, row), row);
      scores_[row] = FloatBound::kLowest;
      return bar();
    };
    for (int64_t place = 0; place < k && seeds_[place] >= 0; ++place) measure(seeds_[place]);
    for_rows_above(bar(), measure);
    nearest.finish();
  }

  double weight(int64_t entry) const {
    constexpr double kLargest = FloatBound::kLargestCoordinate;
    return clamped(queries_.values[entry] * index_.scale, -kLargest, kLargest);
  }

  void score_rest(Range entries) {
    float* __restrict scores = scores_;
    for (int64_t e = entries.begin; e < entries.end; ++e) {
      const int64_t term = queries_.terms[e];
      if (term < 0) continue;
      const float factor = float(weight(e));
      const auto* end = index_.postings + index_.starts[term + 1];
      for (const auto* posting = index_.postings + index_.starts[term]; posting < end; ++posting) {
        scores[posting->row] += factor * posting->value;
      }
    }
    const float* bias = index_.bias;
    const float unshared = index_.overlapping_only ? FloatBound::kLowest : 0;
    for (int64_t row = 0, end = index_.padded; row < end; ++row) {
      const float dot = scores[row] == 0 ? unshared : scores[row];
      scores[row] = dot + bias[row];
    }
  }

  // Starts the scores from the frequent terms. The group shares each strip while it is in the
  // cache.
  void score_frequent(Range group) {
    int64_t starts[kLargestGroup + 1] = {}, count = 0;
    for (int64_t place = 0; place < group.size(); starts[++place] = count) {
      const int64_t query = task_.query(group.begin + place);
      for (int64_t e = queries_.starts[query]; e < queries_.starts[query + 1]; ++e) {
        const int64_t term = queries_.terms[e];
        if (term < 0 || index_.dense_slot[term] < 0) continue;
        frequent_[count++] = {index_.dense_slot[term], float(weight(e))};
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
    constexpr float kZero = 0;
    typename Tile::Vec sums[kVectors];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[v] = Tile::broadcast(&kZero);
    for (const Frequent* term = frequent_ + terms.begin; term < frequent_ + terms.end; ++term) {
      const auto factor = Tile::broadcast(&term->weight);
      const float* column = strip + term->slot * Index::kStrip;
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[v] = Tile::multiply_add(sums[v], factor, Tile::load(column + v * Tile::kLanes));
      }
    }
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) Tile::store(scores + v * Tile::kLanes, sums[v]);
  }

  // `action` takes a row and returns the bar from then on.
  template <class Action>
  FNN_INLINE void for_rows_above(float bar, Action action) {
    const float* scores = scores_;
    for (int64_t first = 0, end = index_.padded; first < end; first += Tile::kLanes) {
      unsigned passed = Tile::above(Tile::load(scores + first), Tile::broadcast(&bar));
      for (; passed; passed &= passed - 1) bar = action(first + lowest_bit(passed));
    }
  }

  const Task& task_;
  const Index& index_;
  const fnn_csr& queries_;
  const int64_t group_;  // how many queries are scored together
  Buffer<float> all_scores_;
  float* scores_ = nullptr;  // of the query being answered
  Buffer<Frequent> frequent_;
  Buffer<double> seed_keys_;
  Buffer<int64_t> seeds_;
};

}  // namespace
