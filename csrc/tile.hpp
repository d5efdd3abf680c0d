// The inner loop: a few queries against panels of rows, with every score kept in a register.
//
// Narrow points are cut into 32-bit words of 4, 2 or 1 features. A panel holds kLanes * kVectors
// rows: first each row's bias, then each row's first word, and so on. A tile's traits give
//   Element                 int8_t, int16_t or float
//   Vec, kLanes             a vector of words or scores, and how many it holds
//   kQueries, kVectors      the shape of the tile, which must fit in the registers
//   load, store, broadcast  of words or scores
//   multiply_add(s, q, x)   s plus, in each lane, the dot product of the words q and x
//   max(a, b), above(a, b)  lane by lane; `above` returns a bit mask
//   kHalfLevels             integers only: the most that multiply_add takes without saturating
//   kUnsignedQueries        whether a query's coordinates must be shifted to start at 0
//   kFeaturesACycle         a rough speed, for the planner
#pragma once

#include "support.hpp"

namespace {

// The rows that passed one query's bar, by their positions in the packed order.
template <class Score>
struct Hits {
  Score* scores;
  int32_t* positions;
  int64_t count;
};

// `queries` holds kQueries points of `words` words each. The caller leaves room in `hits` for every
// row of the panels.
template <class Tile, int kQueries, class Score>
FNN_NOINLINE void scan_panels(const uint32_t* panel, int64_t words, int64_t first_position,
                              int64_t end_position, const uint32_t* queries, const Score* bars,
                              Hits<Score>* hits) {
  constexpr int kLanes = Tile::kLanes, kVectors = Tile::kVectors, kRows = kLanes * kVectors;
  using Vec = typename Tile::Vec;
  for (int64_t position = first_position; position < end_position; position += kRows) {
    Vec scores[kQueries][kVectors];
    FNN_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec bias = Tile::load(panel + v * kLanes);
      FNN_UNROLL
      for (int q = 0; q < kQueries; ++q) scores[q][v] = bias;
    }
    panel += kRows;

    int64_t word = 0;
    do {
      Vec rows[kVectors];
      FNN_UNROLL
      for (int v = 0; v < kVectors; ++v) rows[v] = Tile::load(panel + v * kLanes);
      FNN_UNROLL
      for (int q = 0; q < kQueries; ++q) {
        const Vec query = Tile::broadcast(queries + q * words + word);
        FNN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          scores[q][v] = Tile::multiply_add(scores[q][v], query, rows[v]);
        }
      }
      panel += kRows;
    } while (++word < words);

    FNN_UNROLL
    for (int q = 0; q < kQueries; ++q) {
      const Vec bar = Tile::broadcast(bars + q);
      Vec best = scores[q][0];
      FNN_UNROLL
      for (int v = 1; v < kVectors; ++v) best = Tile::max(best, scores[q][v]);
      if (FNN_RARELY(Tile::above(best, bar))) {
        // No call here: it would push the other queries' scores out of their registers.
        alignas(kCacheLine) Score spilled[kRows];
        uint64_t passed = 0;
        FNN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Tile::store(spilled + v * kLanes, scores[q][v]);
          passed |= uint64_t(Tile::above(scores[q][v], bar)) << v * kLanes;
        }
        Hits<Score> list = hits[q];
        do {
          const int lane = lowest_bit(passed);
          list.scores[list.count] = spilled[lane];
          list.positions[list.count++] = int32_t(position + lane);
        } while (passed &= passed - 1);
        hits[q].count = list.count;
      }
    }
  }
}

}  // namespace
