// Candidates: the rows that score above a query's cutoff. Lists are pruned, so few are measured.
#pragma once

#include "screen/tile.hpp"

namespace {

// Rows, by their positions in the panels.
template <class Score>
struct Candidates {
  Score* scores;
  int32_t* positions;
  int64_t count;
};

// A consumer of a tile's scores that adds the rows at `wanted` positions above each query's cutoff
// to its list, which has room for them all.
template <class Tile>
struct AboveCutoffs {
  using Score = typename Panels<Tile>::Score;
  Range wanted;
  Score cutoffs[kMaxQueries<Tile>];
  Candidates<Score> lists[kMaxQueries<Tile>];

  // A bit for each row of the panel at this position that is wanted.
  FNN_INLINE uint64_t wanted_rows(int64_t position) const {
    const int64_t first = greater<int64_t>(wanted.begin - position, 0);
    return UINT64_MAX << first & UINT64_MAX >> (64 - lesser<int64_t>(wanted.end - position, 64));
  }

  template <int kQueries>
  FNN_INLINE void take(int64_t position, TileScores<Tile, kQueries>& tile) {
    constexpr int kLanes = Tile::kLanes, kVectors = Tile::kVectors;
    FNN_UNROLL
    for (int q = 0; q < kQueries; ++q) {
      const auto cutoff = Tile::all(cutoffs[q]);
      auto best = tile.at[q][0];
      FNN_UNROLL
      for (int v = 1; v < kVectors; ++v) best = Tile::max(best, tile.at[q][v]);
      if (FNN_RARELY(Tile::above(best, cutoff))) {
        // No call here: it would push the other queries' scores out of their registers.
        alignas(kCacheLine) Score spilled[kLanes * kVectors];
        uint64_t passed = 0;
        FNN_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Tile::store(spilled + v * kLanes, tile.at[q][v]);
          passed |= uint64_t(Tile::above(tile.at[q][v], cutoff)) << v * kLanes;
        }
        Candidates<Score> list = lists[q];
        for (passed &= wanted_rows(position); passed; passed &= passed - 1) {
          const int lane = lowest_bit(passed);
          list.scores[list.count] = spilled[lane];
          list.positions[list.count++] = int32_t(position + lane);
        }
        lists[q].count = list.count;
      }
    }
  }
};

// How many of the k nearest rows lie within the first `fraction` of a shuffled order: a count that
// is exceeded about once in a thousand times.
inline int64_t likely_rank(int64_t k, double fraction) {
  const double expected = double(k) * fraction;
  return lesser(k, int64_t(expected + 2.9 * sqrt(expected * (1 - fraction)) + 2.6));
}

inline int32_t halfway(int32_t low, int32_t high) { return int32_t((int64_t(low) + high) >> 1); }
inline float halfway(float low, float high) { return float(high - (double(high) - low) / 2); }

// A score that at least `rank` of these reach, and not many more. Bisecting on the value counts in
// vectors, and is several times faster than a selection that branches on each element.
template <class Score>
FNN_INLINE Score bisect(const Score* scores, int32_t count, Score low, Score high, int64_t rank) {
  for (int32_t reached = count; reached > rank + rank / 16;) {
    const Score middle = halfway(low, high);
    int32_t reaching = 0;
    const bool adjacent = middle == low || middle == high;
    const Score trial = adjacent ? high : middle;
    for (int32_t i = 0; i < count; ++i) reaching += scores[i] >= trial;
    if (adjacent) return reaching >= rank ? high : low;
    const bool enough = reaching >= rank;
    low = enough ? trial : low;
    high = enough ? high : trial;
    reached = enough ? reaching : reached;
  }
  return low;
}

// The same for a list. A short one is padded to kPadded scores, so that no loop has a remainder.
template <int kPadded, class Score>
FNN_INLINE Score score_of_rank_in(const Candidates<Score>& list, int64_t rank) {
  const Score* scores = list.scores;
  const int32_t count = int32_t(list.count), length = kPadded ? kPadded : count;
  Score padded[kPadded + 1], low = scores[0], high = scores[0];
  for (int32_t i = 0; i < kPadded; ++i) padded[i] = i < count ? scores[i] : low;
  if (kPadded) scores = padded;
  for (int32_t i = 0; i < length; ++i)
    low = lesser(low, scores[i]), high = greater(high, scores[i]);
  for (int32_t i = 0; i < kPadded; ++i) padded[i] = i < count ? padded[i] : low;
  return rank == 1 ? high : bisect(scores, length, low, high, rank);
}

template <class Score>
Score score_of_rank(const Candidates<Score>& list, int64_t rank) {
  if (list.count <= 32) return score_of_rank_in<32>(list, rank);
  return list.count <= 64 ? score_of_rank_in<64>(list, rank) : score_of_rank_in<0>(list, rank);
}

// Keeps the candidates for which keep(score, position) holds.
template <class Score, class Keep>
FNN_INLINE void keep_if(Candidates<Score>& list, Keep keep) {
  const Candidates<Score> all = list;
  int64_t kept = 0;
  for (int64_t i = 0; i < all.count; ++i) {
    const Score score = all.scores[i];
    const int32_t position = all.positions[i];
    all.scores[kept] = score, all.positions[kept] = position;
    kept += keep(score, position);
  }
  list.count = kept;
}

template <class Score>
FNN_INLINE void append(Candidates<Score>& list, const Candidates<Score>& more) {
  if (more.count == 1) {  // as is usual, and far quicker than a call
    list.scores[list.count] = more.scores[0], list.positions[list.count++] = more.positions[0];
    return;
  }
  memcpy(list.scores + list.count, more.scores, size_t(more.count) * sizeof(Score));
  memcpy(list.positions + list.count, more.positions, size_t(more.count) * sizeof(int32_t));
  list.count += more.count;
}

}  // namespace
