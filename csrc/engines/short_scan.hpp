// A screened scan of so few rows that all of a query's scores stay in the cache.
//
// It needs none of the running guesses of screened_scan.hpp, which cost more than a short scan
// does. It measures the rows that look nearest, and then any others above the certain cutoff of the
// threshold that those give. So the first guess affects speed alone.
#pragma once

#include "engines/screened_scan.hpp"

namespace {

// The rows are in their own order, so a position is a row.
template <class D, class AnyScreen>
class ShortScan : public ScreenedScan<D, AnyScreen> {
  using Tile = typename AnyScreen::Tile;
  using Bound = typename AnyScreen::Bound;
  using Score = typename Bound::Score;
  using Query = typename AnyScreen::Query;
  static constexpr int64_t kGroup = Tile::kQueries, kMaxBuckets = 64;

 public:
  bool prepare(fnn_source source) {
    source.in_order = true;
    return ScreenedScan<D, AnyScreen>::prepare(source);
  }

  static bool search(void* context, int64_t number) {
    const Task task(context, number);
    const AnyScreen& screen = static_cast<const ShortScan*>(task.job.engine)->screen;
    const int64_t stride = round_up(screen.panels.count * Panels<Tile>::kRows, kMaxBuckets);
    Buffer<typename Tile::Word> words(task.size() * screen.query_words());
    Buffer<Query> queries(task.size());
    Buffer<Score> scores(kGroup * stride);
    Buffer<int32_t> chosen(stride + Tile::kLanes);
    Buffer<double> room(screen.rows.width);
    if (!words || !queries || !scores || !chosen || !room ||
        !screen.encode_queries(
            task.job.queries, task.size(), [&](int64_t i) { return task.query(i); }, words,
            [&](int64_t i, const Query& query) { queries[i] = query; })) {
      return false;
    }
    for (int64_t first = 0; first < task.size(); first += kGroup) {
      const int64_t size = lesser(kGroup, task.size() - first);
      const typename Tile::Word* group[kGroup];
      for (int64_t q = 0; q < kGroup; ++q) {
        group[q] = words + (first + lesser(q, size - 1)) * screen.query_words();
      }
      AllScores<Tile> consumer{scores, stride};
      score_panels<Tile, kGroup>(screen.panels, {0, screen.count}, group, consumer);
      // Each step is done for the whole group, so that the CPU can overlap the queries' work.
      Score cutoffs[kGroup];
      for (int64_t q = 0; q < size; ++q) {
        cutoffs[q] =
            first_cutoff(task, first + q, screen, queries[first + q], scores + q * stride, stride);
      }
      for (int64_t q = 0; q < size; ++q) {
        answer(task, first + q, screen, queries[first + q], cutoffs[q], scores + q * stride, stride,
               chosen, room);
      }
      if (first % (16 * kGroup) == 15 * kGroup && task.should_stop()) break;
    }
    return true;
  }

 private:
  // Gives filtered-out rows the lowest score, and guesses a cutoff from the other rows.
  static FNN_INLINE Score first_cutoff(const Task& task, int64_t i, const AnyScreen& screen,
                                       const Query& query, Score* scores, int64_t stride) {
    for (int64_t row = screen.count; row < stride; ++row) scores[row] = Bound::kLowest;
    if (task.is_filtered()) task.filter(i).mark_left_out(scores, screen.count, Bound::kLowest);
    const Score kth = below_kth_best(scores, stride, task.k());
    const Score guess = kth > Bound::kLowest ? screen.likely_cutoff(kth, query, true) : kth;
    return task.job.thresholds ? greater(guess, screen.certain_cutoff(task.threshold(i), query))
                               : guess;
  }

  static FNN_INLINE void answer(const Task& task, int64_t i, const AnyScreen& screen,
                                const Query& query, Score cutoff, Score* scores, int64_t stride,
                                int32_t* chosen, double* room) {
    Collector collector = task.collector(i);
    const double* point = read_row(task.job.queries, task.query(i), room);
    int64_t measured = 0;
    for (;;) {
      const int64_t count = take_above(cutoff, scores, stride, chosen);
      if (task.k() && (measured += count) > task.job.budget) {
        measured = FNN_OVER_BUDGET;
        break;
      }
      measure_rows<D>(typename Bound::Metric(), point, task.job.rows, chosen, 0, count, Filter(),
                      task.k(), collector, nullptr);
      const Score certain = screen.certain_cutoff(collector.threshold(), query);
      if (certain >= cutoff) break;
      cutoff = certain;
    }
    collector.template finish<D>();
    task.report(i, measured);
  }

  // Lists the rows above the cutoff, and clears their scores so that none is taken twice.
  static FNN_INLINE int64_t take_above(Score cutoff, Score* scores, int64_t stride, int32_t* rows) {
    int64_t count = 0;
    for (int64_t first = 0; first < stride; first += 64) {
      uint64_t above = 0;
      FNN_UNROLL
      for (int lane = 0; lane < 64; lane += Tile::kLanes) {
        above |= uint64_t(Tile::above(Tile::load(scores + first + lane), Tile::all(cutoff)))
                 << lane;
      }
      // Most masks have at most one bit set, so the first row is taken without a branch.
      rows[count] = int32_t(first + lowest_bit(above | uint64_t(1) << 63));
      count += above != 0;
      for (above &= above - 1; above; above &= above - 1) {
        rows[count++] = int32_t(first + lowest_bit(above));
      }
    }
    for (int64_t n = 0; n < count; ++n) scores[rows[n]] = Bound::kLowest;
    return count;
  }

  // A score that at least k rows reach, and not many more; kLowest if k is 0 or large.
  static FNN_INLINE Score below_kth_best(Score* scores, int64_t stride, int64_t k) {
    if (!k || k > kMaxBuckets) return Bound::kLowest;
    if (k <= 3) return kth_of_buckets<16>(scores, stride, k);
    if (k <= 10) return kth_of_buckets<32>(scores, stride, k);
    return kth_of_buckets<kMaxBuckets>(scores, stride, k);
  }

  // Deals the rows into buckets, and returns the k-th highest of the buckets' best scores.
  template <int kBuckets>
  static FNN_INLINE Score kth_of_buckets(const Score* scores, int64_t stride, int64_t k) {
    constexpr int kLanes = Tile::kLanes, kVectors = kBuckets / kLanes, kChains = 64 / kLanes;
    typename Tile::Vec highest[kChains];
    FNN_UNROLL
    for (int v = 0; v < kChains; ++v) highest[v] = Tile::load(scores + v * kLanes);
    for (int64_t first = 64; first < stride; first += 64) {
      FNN_UNROLL
      for (int v = 0; v < kChains; ++v) {
        highest[v] = Tile::max(highest[v], Tile::load(scores + first + v * kLanes));
      }
    }
    FNN_UNROLL
    for (int v = kVectors; v < kChains; ++v) {
      highest[v % kVectors] = Tile::max(highest[v % kVectors], highest[v]);
    }
    alignas(kCacheLine) Score best[kBuckets];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) Tile::store(best + v * kLanes, highest[v]);
    if (k == 1) {
      FNN_UNROLL
      for (int half = kBuckets / 2; half; half /= 2) {
        FNN_UNROLL
        for (int b = 0; b < half; ++b) best[b] = greater(best[b], best[b + half]);
      }
      return best[0];
    }
    // Count, without branches, how many buckets beat each one. The k-th highest is the lowest of
    // those that fewer than k beat.
    int32_t higher[kBuckets] = {};
    for (int other = 0; other < kBuckets; ++other) {
      FNN_VECTORISE
      for (int b = 0; b < kBuckets; ++b) higher[b] += best[other] > best[b];
    }
    FNN_VECTORISE
    for (int b = 0; b < kBuckets; ++b) best[b] = higher[b] < int32_t(k) ? best[b] : Bound::kHighest;
    FNN_UNROLL
    for (int half = kBuckets / 2; half; half /= 2) {
      FNN_UNROLL
      for (int b = 0; b < half; ++b) best[b] = lesser(best[b], best[b + half]);
    }
    return best[0];
  }
};

}  // namespace
