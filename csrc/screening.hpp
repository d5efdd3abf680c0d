// One task's queries on their way through a screen: their bars, shortlists and exact lists.
//
// A query's bar rises as rows go by, by guesses, and its shortlist always holds every row seen that
// is above the bar and not yet measured. The answer stands if the bar never passed the certain bar
// of the final k-th key (see bounds.hpp); otherwise the query is given back.
#pragma once

#include "metrics.hpp"
#include "packed.hpp"
#include "shortlist.hpp"

namespace {

template <class D, class Tile>
class Screening {
  using Packed = PackedRows<D, Tile>;
  using Bound = typename Packed::Bound;
  using Score = typename Packed::Score;
  static constexpr int64_t kQueries = Tile::kQueries, kPanelRows = Packed::kPanelRows;

 public:
  Screening(const Task& task, const Packed& packed)
      : task_(task), job_(task.job), packed_(packed), count_(task.size()), scratch_(packed) {}

  // No call of `scan` may touch more than `most_panels`.
  bool start(int64_t most_panels) {
    // Each of a tile's lists of new hits has room for those, and for the shortlist besides.
    const int64_t rows = packed_.panels * kPanelRows, budget = lesser(job_.budget, rows);
    const int64_t room = lesser(most_panels * kPanelRows + budget, rows) + 16;
    const int64_t total = kQueries * room + count_ * budget;
    if (!scratch_.ready() || !queries_.allocate(count_) || !scores_.allocate(total) ||
        !words_.allocate((kQueries + count_) * packed_.words) || !positions_.allocate(total)) {
      return false;
    }
    const auto list_at = [&](int64_t at) { return Hits<Score>{scores_ + at, positions_ + at, 0}; };
    for (int64_t q = 0; q < kQueries; ++q) fresh_[q] = list_at(q * room);
    memset(words_, 0, size_t(4 * kQueries * packed_.words));
    for (int64_t i = 0; i < count_; ++i) {
      const Narrowed narrowed =
          packed_.pack_query(job_.queries, task_.query(i), scratch_, words_of(i));
      const Score bar = packed_.certain_bar(task_.bound(i), narrowed);
      queries_[i] = {bar, narrowed, list_at(kQueries * room + i * budget), 1, task_.nearest(i)};
    }
    return true;
  }

  // Scores the rows at `positions` for `count` queries, the n-th being query_at(n). Each one's
  // `rank`-th best score so far is taken as a guess at its k-th best in the end.
  template <class QueryAt>
  void scan(int64_t count, QueryAt query_at, Range positions, int64_t rank) {
    int64_t members[kQueries], size = 0;
    for (int64_t n = 0; n < count; ++n) {
      members[size] = query_at(n);
      size += !swamped(members[size]);
      if (size < kQueries) continue;
      scan_tile<kQueries>(members, size, positions, rank);
      size = 0;
    }
    if (size > 2) return scan_tile<kQueries>(members, size, positions, rank);
    for (int64_t q = 0; q < size; ++q) scan_tile<1>(members + q, 1, positions, rank);
  }

  // Empties the shortlists into the exact lists.
  void measure() {
    const int32_t* order = packed_.order;
    for (int64_t i = 0; i < count_; ++i) {
      Hits<Score>& shortlist = queries_[i].shortlist;
      if (shortlist.count > job_.k + 2) review(i, shortlist, job_.k);
      for (int64_t place = 0; place < shortlist.count; ++place) {
        shortlist.positions[place] = order[shortlist.positions[place]];
      }
    }
    with_type(job_.rows, [&](auto type) {
      for (int64_t i = 0; i < count_; ++i) this->template measure<decltype(type)>(i);
    });
  }

  void finish() {
    measure();
    for (int64_t i = 0; i < count_; ++i) {
      Query& query = queries_[i];
      const bool certain = query.bar <= packed_.certain_bar(limit(i), query.narrowed);
      query.nearest.finish();
      task_.report(i, certain ? 0 : swamped(i) ? FNN_SWAMPED : FNN_MISJUDGED);
    }
  }

  double limit(int64_t i) const { return queries_[i].nearest.limit(); }
  bool hopeful() const { return job_.guessing == FNN_HOPEFUL; }

 private:
  struct Query {
    Score bar;
    Narrowed narrowed;
    Hits<Score> shortlist;
    int64_t next_review;  // the length of shortlist at which the bar is worth raising
    Nearest nearest;
  };

  // The first kQueries places are the tile's.
  uint32_t* words_of(int64_t i) const { return words_ + (kQueries + i) * packed_.words; }
  bool swamped(int64_t i) const { return queries_[i].bar == Bound::kHighest; }

  template <int kTileQueries>
  void scan_tile(const int64_t* members, int64_t size, Range positions, int64_t rank) {
    const int64_t words = packed_.words, panel = positions.begin / kPanelRows;
    Score bars[kTileQueries];
    for (int64_t q = 0; q < kTileQueries; ++q) {
      bars[q] = q < size ? queries_[members[q]].bar : Bound::kHighest;
      if (q < size) memcpy(words_ + q * words, words_of(members[q]), size_t(4 * words));
    }
    scan_panels<Tile, kTileQueries, Score>(packed_.panel(panel), words, panel * kPanelRows,
                                           positions.end, words_, bars, fresh_);
    for (int64_t q = 0; q < size; ++q) {
      if (fresh_[q].count) absorb(members[q], fresh_[q], positions, rank);
    }
  }

  void absorb(int64_t i, Hits<Score>& fresh, Range positions, int64_t rank) {
    Hits<Score>& shortlist = queries_[i].shortlist;
    if (positions.begin % kPanelRows || positions.end % kPanelRows) {
      filter(fresh, [=](Score, int32_t position) { return positions.holds(position); });
    }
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
        queries_[i].bar = Bound::kHighest;
      }
    }
    fresh.count = 0;
  }

  void review(int64_t i, Hits<Score>& hits, int64_t rank) {
    if (hits.count < rank || (job_.guessing == FNN_RELUCTANT && task_.bound(i) < kInfinity)) return;
    const Score bar = Bound::likely_bar(score_of_rank(hits, rank), queries_[i].narrowed,
                                        packed_.residual, job_.rows.width, hopeful());
    if (bar > queries_[i].bar) {
      queries_[i].bar = bar;
      filter(hits, [bar](Score score, int32_t) { return score > bar; });
    }
    queries_[i].next_review = hits.count + 2 + hits.count / 2;
  }

  template <class T>
  void measure(int64_t i) {
    for (int64_t next = i + 1, place = 0;
         next < count_ && place < lesser<int64_t>(queries_[next].shortlist.count, 8); ++place) {
      prefetch_row<T>(job_.rows, queries_[next].shortlist.positions[place]);
    }
    Query& query = queries_[i];
    if (!query.shortlist.count) return;
    const int32_t* rows = query.shortlist.positions;
    read_row(job_.queries, task_.query(i), scratch_.point);
    measure_rows<D, T>(
        SquaredEuclidean(), scratch_.point, job_.rows, query.shortlist.count,
        [rows](int64_t place) { return rows[place]; }, Range{0, 0}, query.nearest);
    query.bar = greater(query.bar, packed_.certain_bar(limit(i), query.narrowed));
    query.shortlist.count = 0, query.next_review = 1;
  }

  const Task& task_;
  const fnn_job& job_;
  const Packed& packed_;
  const int64_t count_;
  typename Packed::Scratch scratch_;
  Buffer<Query> queries_;
  Buffer<Score> scores_;
  Buffer<uint32_t> words_;
  Buffer<int32_t> positions_;
  Hits<Score> fresh_[kQueries];
};

}  // namespace
