// A screened scan of the rows against each other that scores each pair once.
//
// The rows are cut into blocks, each with a Screening of its rows as queries. A block first scans
// itself. Then the blocks meet in pairs, as in a round-robin tournament: a tile of one's queries
// against the other's panels serves both, and no block is in two tasks of a round, so none needs a
// lock. Every query is thus offered every row's score, as in the plain scan, and the same check of
// its cutoff decides whether its answer stands.
//
// With b(p) = -floor(|p^|^2 / 2), the score of x for q is q^.x^ + b(x), so that of q for x is that
// plus b(q) - b(x). Rows and queries are narrowed alike, so this is exactly the plain scan's score.
#pragma once

#include "engines/screened_scan.hpp"
#include "screen/euclidean_bound.hpp"

namespace {

// A consumer of a tile's scores that also keeps the pairs above the rows' own cutoffs.
template <class Tile>
struct AboveEitherCutoff {
  struct Pair {
    int32_t position, query;  // the row's position, and the query's place in the tile
    int32_t mutual;           // q^.x^ + b(x) + b(q), which is about -|q^ - x^|^2 / 2
  };

  AboveCutoffs<Tile>& of_queries;
  int32_t query_biases[kMaxQueries<Tile>];
  const int32_t* row_cutoffs;  // on `mutual`, for the wanted positions and the rest of their panels
  Pair* pairs;
  int64_t count;

  template <int kQueries>
  FNN_INLINE void take(int64_t position, TileScores<Tile, kQueries>& tile) {
    constexpr int kLanes = Tile::kLanes;
    of_queries.take(position, tile);
    FNN_UNROLL
    for (int v = 0; v < Tile::kVectors; ++v) {
      const int64_t first = position + v * kLanes;
      const int32_t* cutoffs = row_cutoffs + (first - of_queries.wanted.begin);
      typename Tile::Vec mutual[kQueries];
      FNN_UNROLL
      for (int q = 0; q < kQueries; ++q) {
        mutual[q] = Tile::add(tile.at[q][v], Tile::all(query_biases[q]));
      }
      auto best = mutual[0];
      FNN_UNROLL
      for (int q = 1; q < kQueries; ++q) best = Tile::max(best, mutual[q]);
      unsigned passed = Tile::above(best, Tile::load(cutoffs));
      if (FNN_RARELY(passed)) {
        alignas(kCacheLine) int32_t spilled[kQueries][kLanes];
        FNN_UNROLL
        for (int q = 0; q < kQueries; ++q) Tile::store(spilled[q], mutual[q]);
        int64_t total = count;
        do {
          const int lane = lowest_bit(passed);
          const int32_t cutoff = cutoffs[lane];
          FNN_UNROLL
          for (int q = 0; q < kQueries; ++q) {
            pairs[total] = {int32_t(first + lane), q, spilled[q][lane]};
            total += spilled[q][lane] > cutoff;
          }
        } while (passed &= passed - 1);
        count = total;
      }
    }
  }
};

template <class D, class AnyScreen>
class SymmetricScan : public Allocated {
  using Engine = ScreenedScan<D, AnyScreen>;
  using Tile = typename AnyScreen::Tile;
  using Block = Screening<D, AnyScreen>;
  using Bound = WholeEuclideanBound;
  static constexpr int kQueries = kMaxQueries<Tile>;
  static constexpr int64_t kMaxWaiting = 4 << 20;

 public:
  ~SymmetricScan() {
    for (int64_t b = 0; b < block_count_; ++b) delete blocks_[b];
  }

  // The job's `block` is rounded up to whole panels.
  bool prepare(const fnn_job& job) {
    engine_ = static_cast<const Engine*>(job.engine);
    job_ = job;
    job_.block = round_up(job.block, Panels<Tile>::kRows);
    const int64_t count = job.rows.count, blocks = divide_up(count, job_.block);
    if (!order_.allocate(count) || !blocks_.allocate(blocks)) return false;
    for (int64_t position = 0; position < count; ++position) {
      order_[position] = engine_->screen.order[position];
    }
    job_.pending = order_;
    for (; block_count_ < blocks; ++block_count_) blocks_[block_count_] = nullptr;
    return true;
  }

  // Round 0 starts the blocks, the next `meetings()` pair them, and the last finishes them.
  int64_t next_round() {
    ++round_;
    if (round_ == 0 || round_ == meetings() + 1) return block_count_;
    return round_ <= meetings() ? block_count_ / 2 : 0;
  }

  bool run(int64_t task) {
    if (round_ == 0) return start(task);
    if (round_ > meetings()) return finish(task);
    // The circle method. The block at the round's own number meets the one outside the circle, or
    // rests if there is none.
    const int64_t circle = meetings(), step = task + 1, own = round_ - 1;
    if (2 * step > circle) return meet(own, circle);
    return meet((own + step) % circle, (own + circle - step) % circle);
  }

 private:
  int64_t meetings() const { return block_count_ == 1 ? 0 : block_count_ - 1 + block_count_ % 2; }
  Range positions(int64_t block) const {
    return {block * job_.block, lesser((block + 1) * job_.block, job_.rows.count)};
  }

  bool start(int64_t number) {
    const Task task(&job_, number);
    // All rows hold candidate lists at once, so lists are short. One that overflows is measured
    // early.
    const int64_t least = 2 * task.k() + 16 + job_.rows.width / 8;
    const int64_t capacity = lesser(job_.budget, greater(least, kMaxWaiting / job_.rows.count));
    Block* block = blocks_[number] = new Block(task, engine_->screen, capacity);
    Workspace<Tile> space;
    if (!block || !block->start() || !block->prepare(space, job_.block)) return false;
    const Range own = positions(number);
    engine_->scan(task, *block, own, {own.end, own.end}, job_.rows.count, space);
    return true;
  }

  bool finish(int64_t number) {
    Buffer<double> room(job_.rows.width);
    if (room) blocks_[number]->finish(room);
    return room;
  }

  static int32_t bias(const Block& block, int64_t i) { return Bound::bias(block.tile_query(i), 0); }

  // The mutual score is at least -|q^ - x^|^2 / 2, which is above the lowest whole number, and at
  // most 1. So clamping to 32 bits changes no comparison.
  static int32_t mutual_cutoff(const Block& block, int64_t i) {
    return int32_t(greater<int64_t>(int64_t(block.tile_cutoff(i)) + bias(block, i), INT32_MIN));
  }

  bool meet(int64_t one, int64_t other) {
    Block &asking = *blocks_[one], &scanned = *blocks_[other];
    const Range rows = positions(other);
    const int64_t rank =
        Engine::guessing_rank(job_, double((round_ + 1) * job_.block) / double(job_.rows.count));
    Workspace<Tile> space;
    Buffer<int32_t> cutoffs(job_.block);
    Buffer<typename AboveEitherCutoff<Tile>::Pair> pairs(kQueries * job_.block + 1);
    if (!asking.prepare(space, job_.block) || !cutoffs || !pairs) return false;
    for (int64_t i = 0; i < job_.block; ++i) {
      cutoffs[i] = i < rows.size() ? mutual_cutoff(scanned, i) : Bound::kHighest;
    }
    AboveCutoffs<Tile>& found = space.found;
    AboveEitherCutoff<Tile> consumer{found, {}, cutoffs, pairs, 0};
    found.wanted = rows;
    const int64_t most = engine_->screen.panels.queries_per_tile(asking.size(), rows.size());
    for (int64_t first = 0; first < asking.size(); first += most) {
      if (first % (16 * most) == 0 && job_.should_stop(job_.watch)) break;
      const int64_t size = lesser(most, asking.size() - first);
      const typename Tile::Word* queries[kQueries];
      for (int64_t q = 0; q < kQueries; ++q) {
        const int64_t i = first + lesser(q, size - 1);
        queries[q] = asking.words(i), consumer.query_biases[q] = bias(asking, i);
        found.cutoffs[q] = q < size ? asking.tile_cutoff(i) : Bound::kHighest;
      }
      for (int64_t q = 0; q < size; ++q) asking.prefetch_list(first + q);
      consumer.count = 0;
      score_tile(engine_->screen.panels, rows, size, queries, consumer);
      for (int64_t n = 0; n < consumer.count; ++n)
        scanned.prefetch_state(pairs[n].position - rows.begin);
      for (int64_t q = 0; q < size; ++q) {
        if (found.lists[q].count) asking.absorb(first + q, found.lists[q], rank, space.point);
      }
      for (int64_t n = 0; n < consumer.count; ++n)
        scanned.prefetch_list(pairs[n].position - rows.begin);
      for (const auto* pair = pairs + 0; pair < pairs + consumer.count; ++pair) {
        if (pair->query >= size) continue;
        const int64_t i = pair->position - rows.begin;
        const int32_t position = int32_t(positions(one).begin + first + pair->query);
        scanned.absorb_one(i, pair->mutual - bias(scanned, i), position, rank, found.lists[0],
                           space.point);
        cutoffs[i] = mutual_cutoff(scanned, i);
      }
    }
    return true;
  }

  const Engine* engine_;
  fnn_job job_;
  Buffer<int64_t> order_;
  Buffer<Block*> blocks_;
  int64_t block_count_ = 0, round_ = -1;
};

}  // namespace
