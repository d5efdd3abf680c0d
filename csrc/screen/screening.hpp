// A block of queries on their way through a screen: their cutoffs, candidates and collectors.
//
// As the scan proceeds, each query's cutoff is raised by guessing. Its candidate list always holds
// every row seen so far that is above the cutoff and not yet measured. The answer is accepted if
// the cutoff never exceeded the certain cutoff of the final threshold (see bound.hpp). Otherwise
// the query is left unanswered.
#pragma once

#include "metrics/measure.hpp"
#include "screen/candidates.hpp"

namespace {

// What a thread needs to run a tile: a list for each of its queries, and room for a point.
template <class Tile>
struct Workspace {
  using Score = typename Panels<Tile>::Score;

  bool allocate(int64_t list_length, int64_t width) {
    const int64_t length = list_length + 16;
    if (!scores_.allocate(kMaxQueries<Tile> * length) ||
        !positions_.allocate(kMaxQueries<Tile> * length)) {
      return false;
    }
    for (int q = 0; q < kMaxQueries<Tile>; ++q) {
      found.lists[q] = {scores_ + q * length, positions_ + q * length, 0};
    }
    return point.allocate(width);
  }

  AboveCutoffs<Tile> found;
  Buffer<double> point;

 private:
  Buffer<Score> scores_;
  Buffer<int32_t> positions_;
};

template <class D, class AnyScreen>
class Screening : public Allocated {
 public:
  using Tile = typename AnyScreen::Tile;
  using Bound = typename AnyScreen::Bound;
  using Score = typename Bound::Score;
  using Word = typename Tile::Word;

  // Each query keeps at most `capacity` candidates waiting.
  Screening(const Task& task, const AnyScreen& screen, int64_t capacity)
      : task_(task),
        job_(task.job),
        screen_(screen),
        count_(task.size()),
        capacity_(lesser(capacity, screen.rows.count)),
        first_room_(lesser(capacity_, 3 * task.k() + 45)) {}

  ~Screening() {
    for (int64_t i = 0; i < started_; ++i) release_list(queries_[i]);
  }

  bool start() {
    if (!queries_.allocate(count_) || !tile_cutoffs_.allocate(count_) ||
        !first_lists_.allocate(count_ * 2 * first_room_) ||
        !words_.allocate(count_ * screen_.query_words())) {
      return false;
    }
    return screen_.encode_queries(
        job_.queries, count_, [&](int64_t i) { return task_.query(i); }, words_,
        [&](int64_t i, const typename AnyScreen::Query& narrowed) {
          if (i + 4 < count_) task_.prefetch_query(i + 4);
          int32_t* list = first_lists_ + i * 2 * first_room_;
          queries_[i] = {0, 0, 1, int32_t(first_room_), list, 0, narrowed, task_.collector(i)};
          started_ = i + 1;
          set_cutoff(i, screen_.certain_cutoff(task_.threshold(i), narrowed));
        });
  }

  // Allocates `space` for scans of at most this many positions.
  bool prepare(Workspace<Tile>& space, int64_t most_positions) const {
    return space.allocate(lesser(most_positions + capacity_, screen_.rows.count), job_.rows.width);
  }

  int64_t size() const { return count_; }
  const Word* words(int64_t i) const { return words_ + i * screen_.query_words(); }
  const auto& tile_query(int64_t i) const { return AnyScreen::tile_query(queries_[i].narrowed); }
  Score tile_cutoff(int64_t i) const { return tile_cutoffs_[i]; }
  bool is_given_up(int64_t i) const { return tile_cutoffs_[i] == Bound::kHighest; }

  // Scores the rows at `positions` for `count` queries, the n-th being query_at(n). Each one's
  // `rank`-th best score so far is taken as a guess at its k-th best in the end.
  template <class QueryAt>
  void scan(int64_t count, QueryAt query_at, Range positions, int64_t rank,
            Workspace<Tile>& space) {
    const int64_t most = screen_.tiled().panels.queries_per_tile(count, positions.size());
    int64_t members[kMaxQueries<Tile>], size = 0;
    for (int64_t n = 0; n < count; ++n) {
      members[size] = query_at(n);
      size += !is_given_up(members[size]);
      if (size < most) continue;
      scan_tile(members, size, positions, rank, space);
      size = 0;
    }
    if (size > 2) return scan_tile(members, size, positions, rank, space);
    for (int64_t q = 0; q < size; ++q) scan_tile(members + q, 1, positions, rank, space);
  }

  // Takes in, and empties, one of the workspace's lists of rows above the query's tile cutoff.
  FNN_NOINLINE void absorb(int64_t i, Candidates<Score>& fresh, int64_t rank, double* room) {
    Query& query = queries_[i];
    if (task_.is_filtered()) {
      const Filter filter = task_.filter(i);
      const int32_t* order = screen_.tiled().order;
      keep_if(fresh, [=](Score, int32_t position) { return filter.passes(order[position]); });
    }
    screen_.rescore(fresh, words(i), query.cutoff);
    Candidates<Score> list = candidates(i);
    const Count* count = query.collector.as_count();
    if (count && list.count + fresh.count >= count->lacking()) {
      // These may complete the count, and the query can then leave the scan.
      append(fresh, list);
      list.count = 0;
      complete_count(i, to_rows(fresh), room);
    } else if (list.count + fresh.count <= query.room) {
      append(list, fresh);
      if (list.count >= query.next_guess) guess(i, list, rank);
    } else {
      append(fresh, list);
      guess(i, fresh, rank);
      list.count = query.waiting = 0;
      if (make_room(query, fresh.count)) {
        append(list = candidates(i), fresh);
      } else if (task_.k() && query.measured + fresh.count > job_.budget) {
        give_up(i);
      } else {
        measure(i, to_rows(fresh), room);
        if (query.measured - 2 * query.collector.settled() > job_.budget) give_up(i);
      }
    }
    query.waiting = int32_t(list.count);
    fresh.count = 0;
  }

  void prefetch_state(int64_t i) const { prefetch(queries_ + i); }
  void prefetch_list(int64_t i) const {
    const Candidates<Score> list = candidates(i);
    prefetch(list.scores + list.count), prefetch(list.positions + list.count);
  }

  // Like `absorb`, for one row with its final score. `spare` is an empty list of the workspace.
  FNN_INLINE void absorb_one(int64_t i, Score score, int32_t position, int64_t rank,
                             Candidates<Score>& spare, double* room) {
    Query& query = queries_[i];
    if (score <= query.cutoff) return;
    if (query.waiting + 1 < lesser(query.room, query.next_guess)) {
      const Candidates<Score> list = candidates(i);
      list.scores[list.count] = score, list.positions[list.count] = position;
      query.waiting +=
          !task_.is_filtered() || task_.filter(i).passes(screen_.tiled().order[position]);
    } else {
      spare.scores[0] = score, spare.positions[0] = position, spare.count = 1;
      absorb(i, spare, rank, room);
    }
  }

  void finish(double* room) {
    for (int64_t i = 0; i < count_; ++i) {
      Candidates<Score> list = candidates(i);
      if (list.count > task_.k() + 2) guess(i, list, task_.k());
      queries_[i].waiting = int32_t(to_rows(list).count);
    }
    for (int64_t i = 0; i < count_; ++i) {
      if (i % 16 == 15 && task_.should_stop()) return;
      if (i + 1 < count_) {
        const Candidates<Score> next = candidates(i + 1);
        for (int64_t place = 0; place < lesser<int64_t>(next.count, 8); ++place) {
          prefetch_row(job_.rows, next.positions[place]);
        }
      }
      Query& query = queries_[i];
      if (query.waiting) measure(i, candidates(i), room);
      const bool is_certain = query.cutoff <= certain_cutoff(i);
      query.collector.template finish<D>();
      const bool wants_nothing = query.collector.threshold() == -kInfinity;
      task_.report(i, wants_nothing    ? query.measured
                      : is_given_up(i) ? FNN_OVER_BUDGET
                      : is_certain     ? query.measured
                                       : FNN_WRONG_GUESS);
    }
  }

 private:
  struct Query {
    Score cutoff;
    int32_t waiting;     // the number of its candidates
    int32_t next_guess;  // the number at which the cutoff is worth raising
    int32_t room;        // how many its list can hold
    int32_t* list;       // that many scores, and then as many positions
    int32_t measured;
    typename AnyScreen::Query narrowed;
    Collector collector;
  };

  Candidates<Score> candidates(int64_t i) const {
    const Query& query = queries_[i];
    return {static_cast<Score*>(static_cast<void*>(query.list)), query.list + query.room,
            query.waiting};
  }

  // Lists start short, since few ever need their capacity. One that grows loses its contents.
  bool make_room(Query& query, int64_t count) {
    const int64_t room = lesser(capacity_, 3 * count);
    if (count + count / 4 <= query.room || room <= query.room) return count <= query.room;
    void* list = count <= room ? malloc(size_t(2 * room) * sizeof(int32_t)) : nullptr;
    if (list)
      release_list(query), query.list = static_cast<int32_t*>(list), query.room = int32_t(room);
    return count <= query.room;
  }
  void release_list(Query& query) {
    if (query.room > first_room_) free(query.list);
  }

  Score certain_cutoff(int64_t i) const {
    return screen_.certain_cutoff(queries_[i].collector.threshold(), queries_[i].narrowed);
  }
  void set_cutoff(int64_t i, Score cutoff) {
    queries_[i].cutoff = cutoff;
    tile_cutoffs_[i] = screen_.tile_cutoff(cutoff, queries_[i].narrowed);
  }
  void give_up(int64_t i) { queries_[i].cutoff = tile_cutoffs_[i] = Bound::kHighest; }

  void scan_tile(const int64_t* members, int64_t size, Range positions, int64_t rank,
                 Workspace<Tile>& space) {
    AboveCutoffs<Tile>& found = space.found;
    const Word* queries[kMaxQueries<Tile>];
    found.wanted = positions;
    const int64_t filled = size == 1                ? 1
                           : size <= Tile::kQueries ? Tile::kQueries
                                                    : kMaxQueries<Tile>;
    for (int64_t q = 0; q < filled; ++q) {
      queries[q] = words(members[lesser(q, size - 1)]);
      found.cutoffs[q] = q < size ? tile_cutoffs_[members[q]] : Bound::kHighest;
    }
    if (size == 1) {
      score_panels<Tile, 1>(screen_.tiled().panels, positions, queries, found);
    } else {
      score_tile(screen_.tiled().panels, positions, size, queries, found);
    }
    for (int64_t q = 0; q < size; ++q) {
      if (found.lists[q].count) absorb(members[q], found.lists[q], rank, space.point);
    }
  }

  void guess(int64_t i, Candidates<Score>& list, int64_t rank) {
    Query& query = queries_[i];
    const bool keeps = job_.guessing == FNN_KEEP_THRESHOLD && task_.threshold(i) < kInfinity;
    if (!task_.k() || keeps) return void(query.next_guess = INT32_MAX);
    if (list.count < rank) return void(query.next_guess = int32_t(list.count + 1));
    const Score cutoff = screen_.likely_cutoff(score_of_rank(list, rank), query.narrowed,
                                               job_.guessing == FNN_EXTRAPOLATE);
    if (cutoff > query.cutoff) {
      set_cutoff(i, cutoff);
      keep_if(list, [cutoff](Score score, int32_t) { return score > cutoff; });
    }
    query.next_guess = int32_t(lesser<int64_t>(list.count + 2 + list.count / 2, INT32_MAX));
  }

  // Replaces positions by row numbers.
  Candidates<Score> to_rows(Candidates<Score> list) const {
    const int32_t* order = screen_.tiled().order;
    for (int64_t place = 0; place < list.count; ++place) {
      list.positions[place] = order[list.positions[place]];
    }
    return list;
  }

  void measure(int64_t i, Candidates<Score> rows, double* room) {
    Query& query = queries_[i];
    measure_rows<D>(typename Bound::Metric(), read_row(job_.queries, task_.query(i), room),
                    job_.rows, rows.positions, 0, rows.count, Filter(), task_.k(), query.collector,
                    nullptr);
    query.measured += int32_t(rows.count), query.next_guess = 1;
    if (const Score cutoff = certain_cutoff(i); cutoff > query.cutoff) set_cutoff(i, cutoff);
  }

  // Measures these rows a few at a time, until the count has enough.
  void complete_count(int64_t i, Candidates<Score> rows, double* room) {
    const Count& count = *queries_[i].collector.as_count();
    while (rows.count && count.lacking()) {
      const int64_t size = lesser(rows.count, round_up(count.lacking(), kSideBySide<D>));
      measure(i, {rows.scores, rows.positions, size}, room);
      rows.positions += size, rows.count -= size;
    }
    if (!count.lacking() || queries_[i].measured - 2 * count.settled() > job_.budget) give_up(i);
  }

  const Task task_;
  const fnn_job& job_;
  const AnyScreen& screen_;
  const int64_t count_, capacity_, first_room_;
  int64_t started_ = 0;
  Buffer<Query> queries_;
  Buffer<Score> tile_cutoffs_;
  Buffer<int32_t> first_lists_;
  Buffer<Word> words_;
};

// A radius search measures every candidate in the end, so it need not keep many waiting.
inline int64_t candidates_to_keep(const fnn_job& job) {
  return job.output.k ? job.budget : lesser<int64_t>(job.budget, 256);
}

// A chunk of this many positions stays in the L2 cache while a block of queries passes over it.
// The CPUs that have a matrix unit have a large one.
template <class Tile>
int64_t positions_per_chunk(const Panels<Tile>& panels) {
  constexpr int64_t kBytes = (kMatrixSpeed<Tile> ? 640 : 192) << 10, kCapacity = 8192,
                    kRows = Panels<Tile>::kRows;
  const int64_t panel_bytes = panels.panel_words() * sizeof(typename Tile::Word);
  return clamped<int64_t>(kBytes / panel_bytes, 1, kCapacity / kRows) * kRows;
}

}  // namespace
