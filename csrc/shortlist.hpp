// Narrowing a query's hits by their scores, so that only a few rows are ever measured.
#pragma once

#include "tile.hpp"

namespace {

// How many of the k nearest rows lie within the first `fraction` of a shuffled order: a count that
// is exceeded about once in a thousand times.
inline int64_t likely_rank(int64_t k, double fraction) {
  const double expected = double(k) * fraction;
  return lesser(k, int64_t(expected + 2.9 * sqrt(expected * (1 - fraction)) + 2.6));
}

// A score that at least `rank` of the hits reach, and not many more. Bisecting on the value counts
// in vectors, and is several times faster than a selection that branches on each element.
template <class Score>
Score score_of_rank(const Hits<Score>& hits, int64_t rank) {
  const Score* scores = hits.scores;
  const int32_t count = int32_t(hits.count);
  Score low = scores[0], high = scores[0];
  for (int32_t i = 0; i < count; ++i) low = lesser(low, scores[i]), high = greater(high, scores[i]);
  if (rank == 1) return high;
  for (int32_t reached = count; reached > rank + rank / 16;) {
    const Score middle = Score(high - (double(high) - low) / 2);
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

// Keeps the hits for which keep(score, position) holds.
template <class Score, class Keep>
FNN_INLINE void filter(Hits<Score>& hits, Keep keep) {
  const Hits<Score> all = hits;
  int64_t kept = 0;
  for (int64_t i = 0; i < all.count; ++i) {
    const Score score = all.scores[i];
    const int32_t position = all.positions[i];
    all.scores[kept] = score, all.positions[kept] = position;
    kept += keep(score, position);
  }
  hits.count = kept;
}

template <class Score>
FNN_INLINE void append(Hits<Score>& hits, const Hits<Score>& more) {
  memcpy(hits.scores + hits.count, more.scores, size_t(more.count) * sizeof(Score));
  memcpy(hits.positions + hits.count, more.positions, size_t(more.count) * sizeof(int32_t));
  hits.count += more.count;
}

}  // namespace
