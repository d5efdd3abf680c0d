// The engine that scores every pair in a narrow type and measures only each query's shortlist.
//
// A query's bar rises as rows go by, by guesses, and its shortlist always holds every row seen that
// is above the bar. At the end the shortlist is measured exactly. The answer stands if the bar
// never passed the certain bar of the k-th key (see bounds.hpp); otherwise the query is given back.
#pragma once

#include "metrics.hpp"
#include "packed.hpp"
#include "shortlist.hpp"

namespace {

template <class D, class Tile>
class ScreenedScan {
  using Packed = PackedRows<D, Tile>;
  using Bound = typename Packed::Bound;
  using Score = typename Packed::Score;
  static constexpr int64_t kQueries = Tile::kQueries, kPanelRows = Packed::kPanelRows;
  // A chunk of panels stays in the L2 cache while all of a task's queries pass over it.
  static constexpr int64_t kChunkBytes = 192 << 10, kMostChunkRows = 8192;

 public:
  static bool search(void* job, int64_t number) {
    ScreenedScan scan(Task(job, number));
    if (!scan.start()) return false;
    if (scan.screen()) {
      with_type(scan.job_.rows, [&](auto type) { scan.template measure<decltype(type)>(); });
    }
    return true;
  }

 private:
  struct Query {
    Narrowed narrowed;
    Hits<Score> shortlist;
    int64_t next_review;  // the length of shortlist at which the bar is worth raising
  };

  explicit ScreenedScan(const Task& task)
      : task_(task),
        job_(task.job),
        packed_(*static_cast<const Packed*>(task.job.engine)),
        count_(task.size()),
        padded_(divide_up(count_, kQueries) * kQueries),
        share_(task.share_of(packed_.panels)),
        chunk_(clamped<int64_t>(kChunkBytes / (4 * packed_.panel_words()), 1,
                                kMostChunkRows / kPanelRows)),
        scratch_(packed_) {}

  bool start() {
    // Each of a tile's lists of new hits has room for a chunk, and for the shortlist besides.
    const int64_t rows = share_.size() * kPanelRows, budget = lesser(job_.budget, rows);
    const int64_t room = lesser(chunk_ * kPanelRows + budget, rows) + 16;
    const int64_t total = kQueries * room + count_ * budget;
    if (!scratch_.ready() || !queries_.allocate(count_) || !bars_.allocate(padded_) ||
        !words_.allocate(padded_ * packed_.words) || !scores_.allocate(total) ||
        !positions_.allocate(total)) {
      return false;
    }
    const auto list_at = [&](int64_t at) { return Hits<Score>{scores_ + at, positions_ + at, 0}; };
    for (int64_t q = 0; q < kQueries; ++q) fresh_[q] = list_at(q * room);
    memset(words_, 0, size_t(4 * padded_ * packed_.words));
    for (int64_t i = 0; i < count_; ++i) {
      uint32_t* words = words_ + i * packed_.words;
      const Narrowed narrowed = packed_.pack_query(job_.queries, task_.query(i), scratch_, words);
      queries_[i] = {narrowed, list_at(kQueries * room + i * budget), 1};
      bars_[i] = certain_bar(i, task_.bound(i));
    }
    for (int64_t i = count_; i < padded_; ++i) bars_[i] = Bound::kHighest;
    return true;
  }

  // Returns false if it was interrupted.
  bool screen() {
    const Range gap = skipped_panels();
    for (int64_t seen = 0, total = share_.size() - gap.size(); seen < total;) {
      if (task_.should_stop()) return false;
      const bool past_gap = share_.begin + seen >= gap.begin;
      const int64_t begin = share_.begin + seen + (past_gap ? gap.size() : 0);
      // Chunks start small, because bars rise only between them.
      const int64_t length = lesser(chunk_, greater(2 * seen, 64 / kPanelRows));
      const int64_t end = lesser(begin + length, past_gap ? share_.end : gap.begin);
      seen += end - begin;
      const double fraction = double(seen) / double(total);
      const int64_t rank = hopeful() ? likely_rank(job_.k, fraction) : job_.k;
      for (int64_t first = 0; first < count_; first += kQueries) {
        const int64_t size = lesser(kQueries, count_ - first);
        int64_t active = 0;
        for (int64_t q = 0; q < size; ++q) active += !swamped(first + q);
        if (active > 2) scan<kQueries>(first, 0, {begin, end});
        for (int64_t q = 0; q < size; ++q) {
          if (active <= 2 && !swamped(first + q)) scan<1>(first, q, {begin, end});
          if (fresh_[q].count) absorb(first + q, fresh_[q], rank);
        }
      }
    }
    return true;
  }

  // The panels that all the task's queries skip: in cross-validation, their own fold.
  Range skipped_panels() const {
    Range gap = share_;
    for (int64_t i = 0; i < count_; ++i) {
      const Range rows = packed_.positions_are_rows ? task_.skipped(i) : Range{0, 0};
      gap = {greater(gap.begin, divide_up(rows.begin, kPanelRows)),
             lesser(gap.end, rows.end / kPanelRows)};
    }
    return gap.size() > 0 ? gap : Range{share_.end, share_.end};
  }

  template <int kTileQueries>
  void scan(int64_t first, int64_t q, Range panels) {
    scan_panels<Tile, kTileQueries, Score>(packed_.panel(panels.begin), packed_.words,
                                           panels.begin * kPanelRows, panels.end * kPanelRows,
                                           words_ + (first + q) * packed_.words, bars_ + first + q,
                                           fresh_ + q);
  }

  void absorb(int64_t i, Hits<Score>& fresh, int64_t rank) {
    Hits<Score>& shortlist = queries_[i].shortlist;
    if (job_.skip) {
      const Range skipped = task_.skipped(i);
      const int32_t* order = packed_.order;
      filter(fresh, [=](Score, int32_t position) { return !skipped.holds(order[position]); });
    }
    if (shortlist.count + fresh.count <= job_.budget) {
      append(shortlist, fresh);
      if (shortlist.count >= queries_[i].next_review) review(i, shortlist, rank);
    } else {
      append(fresh, shortlist);
      review(i, fresh, rank);
      shortlist.count = 0;
      if (fresh.count <= job_.budget) {
        append(shortlist, fresh);
      } else {
        bars_[i] = Bound::kHighest;
      }
    }
    fresh.count = 0;
  }

  void review(int64_t i, Hits<Score>& hits, int64_t rank) {
    if (hits.count < rank || (job_.guessing == FNN_RELUCTANT && task_.bound(i) < kInfinity)) return;
    const Score bar = Bound::likely_bar(score_of_rank(hits, rank), queries_[i].narrowed,
                                        packed_.residual, job_.rows.width, hopeful());
    if (bar > bars_[i]) {
      bars_[i] = bar;
      filter(hits, [bar](Score score, int32_t) { return score > bar; });
    }
    queries_[i].next_review = hits.count + 2 + hits.count / 2;
  }

  template <class T>
  void measure() {
    const int32_t* order = packed_.order;
    for (int64_t i = 0; i < count_; ++i) {
      Hits<Score>& shortlist = queries_[i].shortlist;
      if (shortlist.count > job_.k + 2) review(i, shortlist, job_.k);
      for (int64_t place = 0; place < shortlist.count; ++place) {
        shortlist.positions[place] = order[shortlist.positions[place]];
      }
    }
    for (int64_t i = 0; i < count_; ++i) {
      for (int64_t next = i + 1, place = 0;
           next < count_ && place < lesser<int64_t>(queries_[next].shortlist.count, 8); ++place) {
        prefetch_row<T>(job_.rows, queries_[next].shortlist.positions[place]);
      }
      const Hits<Score>& shortlist = queries_[i].shortlist;
      const int32_t* rows = shortlist.positions;
      Nearest nearest = task_.nearest(i);
      read_row(job_.queries, task_.query(i), scratch_.point);
      measure_rows<D, T>(
          SquaredEuclidean(), scratch_.point, job_.rows, shortlist.count,
          [rows](int64_t place) { return rows[place]; }, Range{0, 0}, nearest);
      const bool certain = bars_[i] <= certain_bar(i, nearest.limit());
      nearest.finish();
      const int64_t failure = swamped(i) ? FNN_SWAMPED : FNN_MISJUDGED;
      task_.report(i, certain ? shortlist.count : failure);
    }
  }

  bool hopeful() const { return job_.guessing == FNN_HOPEFUL; }
  bool swamped(int64_t i) const { return bars_[i] == Bound::kHighest; }

  Score certain_bar(int64_t i, double limit) const {
    return Bound::certain_bar(limit, packed_.grid.scale(), queries_[i].narrowed, packed_.residual,
                              job_.rows.width);
  }

  const Task task_;
  const fnn_job& job_;
  const Packed& packed_;
  const int64_t count_, padded_;
  const Range share_;
  const int64_t chunk_;
  typename Packed::Scratch scratch_;
  Buffer<Query> queries_;
  Buffer<Score> bars_, scores_;
  Buffer<uint32_t> words_;
  Buffer<int32_t> positions_;
  Hits<Score> fresh_[kQueries];
};

}  // namespace
